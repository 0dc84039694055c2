use std::io;

use paddlebench_results::Trouble;

/// Why a trial did not reach its end.
#[derive(Debug, thiserror::Error)]
pub(super) enum Cut {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Program(String),
    #[error(transparent)]
    Lab(#[from] paddlebench_lab::Error),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl From<Trouble> for Cut {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Program(fault) => Self::Program(fault),
            Trouble::Disk(error) => Self::Disk(error),
        }
    }
}
