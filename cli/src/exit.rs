use std::process::ExitCode;

use paddlebench_scenario::{Fault, InputError};

pub(crate) const HELP: &str = "\
Examples:
  paddlebench run                  Compare a LAN with a WAN
  paddlebench plan mine.yaml       Check a scenario and list its trials

Exit codes:
  0 fine, 1 a budget failed, 2 bad input, 3 the environment failed, 4 no verdict, 130 interrupted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Fine = 0,
    BudgetFailed = 1,
    BadInput = 2,
    Environment = 3,
    NoVerdict = 4,
    Interrupted = 130,
}

impl Exit {
    pub(crate) fn of_error(error: &anyhow::Error) -> Self {
        let is_input = error.is::<InputError>()
            || error.is::<Fault>()
            || error.downcast_ref().is_some_and(paddlebench_results::Error::is_input)
            || matches!(error.downcast_ref(), Some(paddlebench_lab::Error::Usage(_)));
        if is_input { Self::BadInput } else { Self::Environment }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
