//! A pseudo-terminal for a program that a person works with.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use paddlebench_control::TerminalSize;
use rustix::process::{ioctl_tiocsctty, setsid};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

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
