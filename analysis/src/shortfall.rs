//! The samples that are missing from a latency series. A percentile covers only what arrived, so
//! this is shown beside it and taken into account by budgets.

use paddlebench_model::{Column, Series};
use paddlebench_scenario::Point;

use crate::{Caveat, Cell, Row, column};

/// One side delivers clearly less if its missing share is higher by this much, and by this many
/// standard errors.
const CLEAR_DIFFERENCE: f64 = 0.005;
const STANDARD_ERRORS: f64 = 3.0;

pub(crate) struct Columns {
    pub(crate) expected: Column<u64>,
    pub(crate) missing: Column<u64>,
    /// The column of how many missing samples can have been lost.
    pub(crate) explained: Column<u64>,
}

pub(crate) fn columns(series: Series) -> Columns {
    let (expected, missing) = match series {
        Series::Latency => (column::EXPECTED, column::UNDELIVERED),
        Series::Own => (column::SELF_EXPECTED, column::SELF_UNDELIVERED),
        Series::RoundTrip => (column::ROUND_TRIP_EXPECTED, column::UNCONFIRMED),
        Series::Response => (column::RESPONSE_EXPECTED, column::RESPONSE_UNANSWERED),
        Series::Call => (column::CALL_COUNT, column::CALL_ERRORS),
    };
    let explained = if series == Series::Latency {
        column::EXPLAINED_BY_LOSS
    } else {
        column::RETURNS_EXPLAINED_BY_LOSS
    };
    Columns { expected, missing, explained }
}

/// Whether a missing sample counts as infinitely late. A failed call or request always does.
pub(crate) fn counts_as_late(point: &Point, series: Series) -> bool {
    matches!(series, Series::Response | Series::Call) || point.delivers_everything()
}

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
        let Columns { expected, missing, .. } = columns(series);
        let count = |column| row.float(column).unwrap_or(0.0);
        Self { series, missing: count(missing), expected: count(expected) }
    }

    /// The columns that count what is expected of a series, and what is missing.
    pub fn columns(series: Series) -> [Column<u64>; 2] {
        [columns(series).expected, columns(series).missing]
    }

    /// The column that counts what is missing.
    pub fn column(self) -> Column<u64> {
        columns(self.series).missing
    }

    /// The missing share.
    pub fn share(self) -> f64 {
        self.missing / self.expected.max(1.0)
    }

    /// Whether its share is higher than `other`'s, beyond chance.
    pub fn is_clearly_more_than(self, other: Self) -> bool {
        let variance = |it: Self| it.share() * (1.0 - it.share()) / it.expected.max(1.0);
        let noise = STANDARD_ERRORS * (variance(self) + variance(other)).sqrt();
        self.share() - other.share() > CLEAR_DIFFERENCE.max(noise)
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

    /// Counts the connections that failed, if any did.
    pub fn failed_connections(&self) -> Option<Caveat> {
        self.merged
            .get(column::FAILED_CONNECTIONS)
            .filter(|count| *count > 0)
            .map(Caveat::FailedConnections)
    }

    /// Names a sender that did not finish the window in some repeat, so that even the counts are
    /// short.
    pub fn unfinished_sender(&self) -> Option<Caveat> {
        self.first_text(column::UNFINISHED_SENDERS).map(Caveat::UnfinishedSenders)
    }

    /// Names a pair or a sender that is wholly absent from `series` in some repeat.
    pub fn absent_from(&self, series: Series) -> Option<Caveat> {
        let empty_pairs = &self.folder.empty_pairs;
        let pair = self.valid.iter().find_map(|row| empty_pairs.get(row.cell(column::TRIAL)));
        let sender =
            self.first_text(column::UNCONFIRMED_SENDERS).filter(|_| series == Series::RoundTrip);
        let pair = pair.map(|(from, to)| Caveat::NothingReached(from.clone(), to.clone()));
        pair.or(sender.map(Caveat::NothingConfirmed))
    }

    fn first_text(&self, column: Column<String>) -> Option<String> {
        self.valid.iter().find_map(|row| row.get(column))
    }
}
