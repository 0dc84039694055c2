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

/// Makes the command's stdin its controlling terminal.
pub(super) fn take_control(command: &mut Command) {
    let take_control = || {
        setsid()?;
        Ok(ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(take_control) };
}

/// What a program is told beside a terminal that is only its stdout.
pub(super) const PLAIN_VARIABLES: [(&str, &str); 3] =
    [("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat")];

/// Like [`open`], for a terminal that changes no byte.
pub(super) fn open_raw() -> io::Result<(OwnedFd, OwnedFd)> {
    let (ours, theirs) =
        open().map_err(|error| io::Error::other(format!("`extract` needs a terminal: {error}")))?;
    let mut settings = tcgetattr(&theirs)?;
    settings.make_raw();
    tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    resize(&ours, TerminalSize { rows: 1000, columns: 1000 })?;
    Ok((ours, theirs))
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
