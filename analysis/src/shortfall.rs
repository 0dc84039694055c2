//! How many of a series' operations failed, over all its edges. This is shown beside its times.

use paddlebench_model::{Counts, Series};

use crate::{Cell, Row, column};

/// How many of a series' samples are missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shortfall {
    /// The series.
    pub series: Series,
    /// The samples that never came.
    pub missing: f64,
    /// Those that were due.
    pub expected: f64,
}

impl Shortfall {
    /// As a row of one trial, or of several merged, has it.
    pub fn of(row: &Row, series: Series) -> Self {
        let Counts { expected, missing, .. } = series.counts();
        let count = |column| row.float(column).unwrap_or(0.0);
        Self {
            series,
            missing: count(missing)
                + if series == Series::Response { count(column::RESPONSE_ERRORS) } else { 0.0 },
            expected: count(expected),
        }
    }

    /// The missing share.
    pub fn share(self) -> f64 {
        self.missing / self.expected.max(1.0)
    }
}

impl Cell<'_> {
    /// What is missing from one series.
    pub fn shortfall(&self, series: Series) -> Shortfall {
        Shortfall::of(&self.merged, series)
    }

    /// What is missing from its leading time, if anything is.
    pub fn leading_shortfall(&self) -> Option<Shortfall> {
        Some(self.shortfall(self.leading_series()?)).filter(|it| it.missing > 0.0)
    }

    /// The largest share that is missing from the leading time of any of the cells.
    pub fn worst_shortfall(cells: &[&Cell]) -> Option<Shortfall> {
        let shortfalls = cells.iter().filter_map(|cell| cell.leading_shortfall());
        shortfalls.max_by(|a, b| a.share().total_cmp(&b.share()))
    }
}
