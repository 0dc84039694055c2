//! Lends this process's terminal to a program on a host.

use std::io::{self, IsTerminal};

use paddlebench_control::internal::job::TerminalSize;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

use super::terminal;

/// While it exists, every key goes to the program, whose own terminal handles it. Dropping it
/// restores the settings.
pub(super) struct RawTerminal(Termios);

impl RawTerminal {
    /// `None` if any stream is redirected, since a terminal would merge and change the bytes, or if
    /// this process is in the background.
    pub(super) fn enter() -> Option<Self> {
        let is_all_terminal = io::stdout().is_terminal() && io::stderr().is_terminal();
        let before =
            tcgetattr(io::stdin()).ok().filter(|_| is_all_terminal && terminal::is_foreground())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Drain, &raw).ok().map(|()| Self(before))
    }

    /// Its size and its `TERM`.
    pub(super) fn describe(&self) -> (TerminalSize, String) {
        (Self::size(), std::env::var("TERM").unwrap_or("dumb".to_owned()))
    }

    pub(super) fn size() -> TerminalSize {
        let (rows, columns) = tcgetwinsize(io::stdin()).map_or((0, 0), |it| (it.ws_row, it.ws_col));
        TerminalSize { rows, columns }
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}
