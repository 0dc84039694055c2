//! The samples that are missing from a latency series. A percentile covers only what arrived, so
//! this is shown beside it and taken into account by budgets.

use paddlebench_scenario::{Column, Point, Unit};

use crate::timing::Timing;
use crate::{Cell, Row, column, figure};

/// One side delivers clearly less if its missing share is higher by this much, and by this many
/// standard errors.
const CLEAR_DIFFERENCE: f64 = 0.005;
const STANDARD_ERRORS: f64 = 3.0;

pub(crate) struct Columns {
    pub(crate) expected: Column<u64>,
    pub(crate) missing: Column<u64>,
    /// The column of how many missing samples can have been lost.
    pub(crate) explained: Column<u64>,
    /// What a missing sample is called.
    pub(crate) word: &'static str,
}

pub(crate) fn columns(series: Timing) -> Columns {
    let (expected, missing, word) = match series {
        Timing::Latency => (column::EXPECTED, column::UNDELIVERED, "undelivered"),
        Timing::Own => {
            (column::SELF_EXPECTED, column::SELF_UNDELIVERED, "undelivered to their sender")
        }
        Timing::RoundTrip => (column::ROUND_TRIP_EXPECTED, column::UNCONFIRMED, "unconfirmed"),
        Timing::Response => (column::RESPONSE_EXPECTED, column::RESPONSE_UNANSWERED, "unanswered"),
        Timing::Call => (column::CALL_COUNT, column::CALL_ERRORS, "failed"),
    };
    let explained = if series == Timing::Latency {
        column::EXPLAINED_BY_LOSS
    } else {
        column::RETURNS_EXPLAINED_BY_LOSS
    };
    Columns { expected, missing, explained, word }
}

/// Whether a missing message must still be on its way, and so counts as infinitely late and not as
/// lost.
pub(crate) fn delivers_everything(point: &Point) -> bool {
    point.is_reliable() || point.protocol.delivers_everything(point.options.transport())
}

/// Whether a missing sample counts as infinitely late. A failed call or request always does.
pub(crate) fn counts_as_late(point: &Point, series: Timing) -> bool {
    matches!(series, Timing::Response | Timing::Call) || delivers_everything(point)
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortfall {
    series: Timing,
    pub(crate) missing: f64,
    expected: f64,
}

impl Shortfall {
    pub(crate) fn of(row: &Row, series: Timing) -> Self {
        let Columns { expected, missing, .. } = columns(series);
        let count = |column| row.float(column).unwrap_or(0.0);
        Self { series, missing: count(missing), expected: count(expected) }
    }

    pub(crate) fn share(self) -> f64 {
        self.missing / self.expected.max(1.0)
    }

    pub(crate) fn is_clearly_more_than(self, other: Self) -> bool {
        let variance = |it: Self| it.share() * (1.0 - it.share()) / it.expected.max(1.0);
        let noise = STANDARD_ERRORS * (variance(self) + variance(other)).sqrt();
        self.share() - other.share() > CLEAR_DIFFERENCE.max(noise)
    }

    /// Such as `4 of 200 undelivered (2.00%)`; `None` if nothing is missing.
    pub(crate) fn describe_with_counts(self) -> Option<String> {
        let (word, share) = (columns(self.series).word, figure(Some(self.share()), Unit::Share));
        (self.missing > 0.0)
            .then(|| format!("{} of {} {word} ({share})", self.missing, self.expected))
    }

    /// Such as `, 2.00% undelivered`, to follow a latency; empty if nothing is missing.
    pub(crate) fn as_suffix(self) -> String {
        let (word, share) = (columns(self.series).word, figure(Some(self.share()), Unit::Share));
        if self.missing > 0.0 { format!(", {share} {word}") } else { String::new() }
    }
}

impl Cell<'_> {
    pub(crate) fn shortfall(&self, series: Timing) -> Shortfall {
        Shortfall::of(&self.merged, series)
    }

    /// What is missing from its leading time, if anything is.
    pub(crate) fn leading_shortfall(&self) -> Option<Shortfall> {
        Some(self.shortfall(self.leading_timing()?)).filter(|it| it.missing > 0.0)
    }

    /// `†` if anything is missing, for a grid that has no room to say more.
    pub(crate) fn shortfall_mark(&self) -> &'static str {
        if self.leading_shortfall().is_some() { "†" } else { "" }
    }

    pub(crate) fn worst_shortfall(cells: &[&Cell]) -> Option<Shortfall> {
        let shortfalls = cells.iter().filter_map(|cell| cell.leading_shortfall());
        shortfalls.max_by(|a, b| a.share().total_cmp(&b.share()))
    }

    /// Explains the marks of these cells; empty if none has one.
    pub(crate) fn shortfall_footnote(cells: &[&Cell]) -> String {
        let footnote =
            |worst: Shortfall| format!(" († some are missing; at worst{})", worst.as_suffix());
        Self::worst_shortfall(cells).map(footnote).unwrap_or_default()
    }

    /// Such as `3 connections failed`. Those made no request, so no response time shows them.
    pub(crate) fn describe_failed_connections(&self) -> Option<String> {
        let count = self.merged.get(column::FAILED_CONNECTIONS).filter(|count| *count > 0)?;
        Some(format!("{count} connection{} failed", if count == 1 { "" } else { "s" }))
    }

    /// Names a sender that did not finish the window in some repeat, so that even the counts are
    /// short.
    pub(crate) fn unfinished_sender(&self) -> Option<String> {
        let hosts = self.first_text(column::UNFINISHED_SENDERS)?;
        Some(format!("{hosts} had not finished sending the window's messages when the drain ended"))
    }

    /// Names a pair or a sender that is wholly absent from `series` in some repeat.
    pub(crate) fn absent_from(&self, series: Timing) -> Option<String> {
        let empty_pairs = &self.folder.empty_pairs;
        let pair = self.valid.iter().find_map(|row| empty_pairs.get(row.cell(column::TRIAL)));
        let sender =
            self.first_text(column::UNCONFIRMED_SENDERS).filter(|_| series == Timing::RoundTrip);
        let pair = pair.map(|(from, to)| format!("nothing from {from} reached {to}"));
        pair.or(sender.map(|hosts| format!("nothing from {hosts} was confirmed")))
    }

    fn first_text(&self, column: Column<String>) -> Option<&str> {
        self.valid.iter().map(|row| row.cell(column)).find(|text| !text.is_empty())
    }
}
