//! A pseudo-terminal for a program that a person works with, or whose lines are timed.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use paddlebench_control::TerminalSize;
use rustix::process::{ioctl_tiocsctty, setsid};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

/// Makes a new terminal the command's stdio and its controlling terminal, and returns our end of it.
pub(super) fn attach(command: &mut Command, size: TerminalSize) -> io::Result<OwnedFd> {
    let (ours, theirs) = open()?;
    resize(&ours, size)?;
    command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs.try_clone()?);
    let take_control = move || {
        setsid()?;
        Ok(ioctl_tiocsctty(&theirs)?)
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(take_control) };
    Ok(ours)
}

/// Makes a terminal that changes no byte the command's stdout, and returns our end of it.
pub(super) fn attach_output(command: &mut Command) -> io::Result<OwnedFd> {
    let (ours, theirs) =
        open().map_err(|error| io::Error::other(format!("`extract` needs a terminal: {error}")))?;
    let mut settings = tcgetattr(&theirs)?;
    settings.make_raw();
    tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    resize(&ours, TerminalSize { rows: 1000, columns: 1000 })?;
    command.stdout(theirs).envs([("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat")]);
    Ok(ours)
}

/// Our end of a new terminal, and the program's.
pub(super) fn open() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    Ok((ours, theirs))
}

pub(super) fn resize(terminal: &OwnedFd, size: TerminalSize) -> io::Result<()> {
    let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(tcsetwinsize(terminal, size)?)
}
