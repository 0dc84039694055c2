use std::collections::HashMap;
use std::ops::Deref;

use crate::{Row, column};

/// A file's rows with an index by trial, so that work on one trial does not grow with the others.
#[derive(Debug)]
pub struct RowsByTrial {
    rows: Vec<Row>,
    positions: HashMap<String, Vec<usize>>,
}

impl RowsByTrial {
    pub(super) fn new(rows: Vec<Row>) -> Self {
        let mut positions: HashMap<String, Vec<usize>> = HashMap::new();
        for (position, row) in rows.iter().enumerate() {
            positions.entry(row.cell(column::TRIAL).to_owned()).or_default().push(position);
        }
        Self { rows, positions }
    }

    /// The rows of the trials that these rows of `summary.csv` are of.
    pub fn of(&self, trials: &[&Row]) -> Vec<&Row> {
        let positions =
            trials.iter().filter_map(|trial| self.positions.get(trial.cell(column::TRIAL)));
        positions.flatten().map(|position| &self.rows[*position]).collect()
    }
}

impl Deref for RowsByTrial {
    type Target = [Row];

    fn deref(&self) -> &[Row] {
        &self.rows
    }
}
