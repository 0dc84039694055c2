use std::process::ExitCode;

use paddlebench_scenario::{Diagnostic, InputError};

pub(crate) const HELP: &str = "\
Examples:
  paddlebench run                  Compare a LAN with a WAN
  paddlebench plan mine.yaml       Check a scenario and list its trials

Exit codes:
  0 success, 1 a budget or your program failed, 2 bad input, 3 the environment failed, 4 no verdict,
  130 interrupted";

/// An error that means that no verdict can be had.
#[derive(Debug)]
pub(crate) struct Undecidable(pub(crate) String);

impl std::fmt::Display for Undecidable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "no verdict: {}", self.0)
    }
}

impl std::error::Error for Undecidable {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success,
    /// A budget, or one of the user's programs, failed.
    Failed,
    BadInput,
    Environment,
    NoVerdict,
    Interrupted,
    /// The code of a program that was run for the user.
    Program(u8),
}

impl Exit {
    /// This and the next function give the exit codes that a shell would.
    pub(crate) fn of_signal(signal: i32) -> Self {
        Self::Program(128 | signal as u8)
    }

    pub(crate) fn of_failed_start(not_found: bool) -> Self {
        Self::Program(if not_found { 127 } else { 126 })
    }

    pub(crate) fn of_error(error: &anyhow::Error) -> Self {
        let is_input = error.is::<InputError>()
            || error.is::<Diagnostic>()
            || error.downcast_ref().is_some_and(paddlebench_results::Error::is_input)
            || error.downcast_ref().is_some_and(crate::Error::is_input)
            || matches!(error.downcast_ref(), Some(paddlebench_lab::Error::Usage(_)));
        match is_input {
            _ if error.is::<Undecidable>() => Self::NoVerdict,
            true => Self::BadInput,
            false => Self::Environment,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failed => 1,
            Exit::BadInput => 2,
            Exit::Environment => 3,
            Exit::NoVerdict => 4,
            Exit::Interrupted => 130,
            Exit::Program(code) => code,
        })
    }
}
