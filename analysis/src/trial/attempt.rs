//! The rows and files that one attempt at a trial adds to a results folder.

use std::time::{Duration, SystemTime};

use crate::histograms::Histograms;
use crate::{InvalidReason, Row, column};

/// One attempt at a trial, ready to be stored.
pub struct Attempt {
    /// Its row of `summary.csv`.
    pub summary: Row,
    /// Why it is invalid. It is empty for a valid one.
    pub reasons: Vec<InvalidReason>,
    pub(crate) pairs: Vec<Row>,
    pub(crate) links: Vec<Row>,
    pub(crate) access: Vec<Row>,
    pub(crate) hosts: Vec<Row>,
    pub(crate) timeline: Vec<Row>,
    pub(crate) replay: Vec<Row>,
    pub(crate) flows: Vec<Row>,
    pub(crate) custom: Vec<Row>,
    pub(crate) edges: Vec<Row>,
    /// The arrivals for `tune`, compressed in a temporary file.
    pub(crate) arrivals: Option<std::fs::File>,
    /// The raw samples, likewise.
    pub(crate) samples: Option<std::fs::File>,
    /// The timeline in steps of 100 ms, likewise.
    pub(crate) steps: Option<std::fs::File>,
    pub(crate) histograms: Histograms,
    pub(crate) started: SystemTime,
    pub(crate) duration: Duration,
}

impl Attempt {
    /// Whether this is the trial's last attempt. Most invalid first attempts are followed by a second.
    pub fn is_final(&self) -> bool {
        self.summary.is_final()
    }
}

impl Row {
    /// Whether this row of `summary.csv` is its trial's last.
    pub fn is_final(&self) -> bool {
        self.is_true(column::VALID)
            || self.is_true(column::PROGRAM_FAILED)
            || self.is_true(column::TOO_LARGE)
            || self.cell(column::ATTEMPT) != "1"
    }
}
