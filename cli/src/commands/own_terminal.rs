//! Lends this process's terminal to a program on a host.

use std::io::{self, IsTerminal};

use paddlebench_control::TerminalSize;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

use super::terminal;

/// Its size and its `TERM`. `None` if any stream is redirected, since a terminal would merge and change
/// the bytes, or if this process is in the background.
pub(super) fn describe() -> Option<(TerminalSize, String)> {
    let is_ours = io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && io::stderr().is_terminal()
        && terminal::is_foreground();
    is_ours.then(|| (size(), std::env::var("TERM").unwrap_or("dumb".to_owned())))
}

pub(super) fn size() -> TerminalSize {
    let (rows, columns) = tcgetwinsize(io::stdin()).map_or((0, 0), |it| (it.ws_row, it.ws_col));
    TerminalSize { rows, columns }
}

/// While it exists, every key goes to the program, whose own terminal handles it. Dropping it restores
/// the settings.
pub(super) struct RawMode(Termios);

impl RawMode {
    pub(super) fn enter() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}
