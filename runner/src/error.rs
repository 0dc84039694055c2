use std::io;
use std::path::Path;

use paddlebench_scenario::{Diagnostic, InputError};

use crate::programs::output::ProgramError;

/// Why a run or a lab could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A scenario or an inventory has mistakes.
    #[error(transparent)]
    File(#[from] InputError),
    /// The request cannot be carried out as it was made.
    #[error(transparent)]
    Usage(#[from] Diagnostic),
    /// The hosts could not be created, or an agent failed.
    #[error(transparent)]
    Lab(#[from] paddlebench_lab::Error),
    /// A results folder could not be read or written.
    #[error(transparent)]
    Results(#[from] paddlebench_results::Error),
    /// The machines or the network between them failed in another way.
    #[error("{0}")]
    Environment(String),
}

impl Error {
    /// Whether the caller's input is at fault, as opposed to the environment.
    pub fn is_input(&self) -> bool {
        match self {
            Self::File(_) | Self::Usage(_) => true,
            Self::Lab(error) => matches!(error, paddlebench_lab::Error::Usage(_)),
            Self::Results(error) => error.is_input(),
            Self::Environment(_) => false,
        }
    }

    /// For `map_err`, where a trial's records or logs are written to `folder`.
    pub(crate) fn storing_in(folder: &Path) -> impl Fn(io::Error) -> Self {
        move |error| {
            Self::Environment(format!(
                "cannot keep a trial's records in {}: {error}",
                folder.display()
            ))
        }
    }
}

/// Why an attempt at a trial ended early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TrialError {
    /// The harness cannot vouch for this attempt, but another may succeed.
    #[error("{0}")]
    Invalid(String),
    /// It was stopped, since the machine had more work than it could do.
    #[error("{0}")]
    Overloaded(paddlebench_results::InvalidReason),
    /// One of the user's programs failed.
    #[error("{0}")]
    Program(String),
    #[error(transparent)]
    Lab(#[from] paddlebench_lab::Error),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl TrialError {
    pub(crate) fn too_large(trial: &paddlebench_scenario::Trial, hosts: usize) -> Self {
        let has_ticks = !trial.point.is_plain();
        Self::Overloaded(paddlebench_results::InvalidReason::TooLarge { hosts, has_ticks })
    }
}

impl From<ProgramError> for TrialError {
    fn from(error: ProgramError) -> Self {
        match error {
            ProgramError::Program(cause) => Self::Program(cause),
            ProgramError::Disk(error) => Self::Disk(error),
        }
    }
}

impl From<TrialError> for Error {
    fn from(error: TrialError) -> Self {
        match error {
            TrialError::Lab(error) => Self::Lab(error),
            other => Self::Environment(other.to_string()),
        }
    }
}
