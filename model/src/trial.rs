//! The rules of a trial that both a scenario and an agent have to know.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How late or inexact the harness may be before a trial is invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validity {
    /// How late ticks and packet releases may be at p99.
    pub late_p99: Duration,
    /// How late any one of them may be.
    pub late_max: Duration,
    /// How far a probed delay may be from the model's, in addition to the sampling noise.
    pub link_tolerance: Duration,
}

/// What a fault does to users' programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultAction {
    /// Sends SIGKILL.
    Kill,
    /// Starts them again, after killing any that still run.
    Restart,
    /// Sends SIGSTOP.
    Pause,
    /// Sends SIGCONT.
    Resume,
}
