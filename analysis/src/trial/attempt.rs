//! The rows and files that one attempt at a trial adds to a results folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::folder::Table;
use crate::histograms::Histograms;
use crate::{InvalidReason, Row, column};

/// One attempt at a trial, ready to be stored.
pub struct Attempt {
    /// Its row of `summary.csv`.
    pub summary: Row,
    /// Why it is invalid. It is empty for a valid one.
    pub reasons: Vec<InvalidReason>,
    pub(crate) files: Files,
    pub(crate) histograms: Histograms,
    pub(crate) started: SystemTime,
    pub(crate) duration: Duration,
}

/// What is stored of a trial's last attempt. Of an earlier one, only the edges are.
#[derive(Default)]
pub(crate) struct Files {
    pub(crate) tables: BTreeMap<Table, Vec<Row>>,
    /// The arrivals for `tune`, compressed in a temporary file.
    pub(crate) arrivals: Option<File>,
    /// The raw samples, likewise.
    pub(crate) samples: Option<File>,
    /// The timeline in steps of 100 ms, likewise.
    pub(crate) steps: Option<File>,
}

impl Files {
    pub(crate) fn rows(&self, table: Table) -> &[Row] {
        self.tables.get(&table).map_or(&[], Vec::as_slice)
    }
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
