//! Which of two cells has the lower value of a metric.

use paddlebench_model::{Metric, Unit};

use super::estimate::{self, Case, Estimate};
use super::interval::Looks;
use super::{Caveat, Span};
use crate::Cell;

/// One metric of two cells, each on its worst edge.
pub struct Contrast {
    /// Each cell's value.
    pub values: [Span; 2],
    /// The mean difference between their repeats, and the radius of its 95% confidence interval.
    pub difference: Option<(f64, f64)>,
    /// What the difference shows.
    pub lower: Lower,
}

/// Whether one of two cells is lower, beyond noise, lateness and clock error. A number is a position
/// in [`Contrast::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lower {
    /// This one is.
    Side(usize),
    /// This one is in what arrived, but clearly more of its operations failed.
    DeliversLess(usize),
    /// Neither is.
    CannotTell,
    /// There is no confidence interval.
    TooFewRepeats,
    /// A percentile lacks samples.
    TooFewSamples,
}

impl Contrast {
    /// `None` if a cell lacks the metric, or if it is a count that is zero in both.
    pub fn of(cells: [&Cell; 2], metric: &'static Metric) -> Option<Self> {
        let unit = cells[0].folder.scenario.unit_of(metric);
        let parts =
            [cells[0].worst_part(metric, unit).ok()?, cells[1].worst_part(metric, unit).ok()?];
        let treatments =
            [0, 1].map(|at| parts[at].treatment().beside(&parts[at], &parts[1 - at], Looks::One));
        let [a, b] = [0, 1].map(|at| {
            Estimate::paired_with(&parts[at], cells[1 - at], treatments[at], Looks::One).ok()
        });
        let (a, b) = (a?, b?);
        if [a.high.pooled, b.high.pooled] == [0.0; 2] && metric.unit == Unit::Count {
            return None;
        }
        let is_below = |this: &Case, other: &Case| {
            let least = other
                .difference_interval(1.0, this)
                .map(|it| it.centre - it.radius)
                .or((this.is_finite() && other.pooled == f64::INFINITY).then_some(f64::INFINITY));
            least.is_some_and(|least| {
                least.min(other.pooled - this.pooled)
                    > other.lateness + this.clock_error + other.clock_error
            })
        };
        let side = |at: usize| {
            if treatments[at].late > 0.0 { Lower::DeliversLess(at) } else { Lower::Side(at) }
        };
        let interval = b.high.difference_interval(1.0, &a.high);
        let lower = match interval {
            _ if a.too_few.is_some() || b.too_few.is_some() => Lower::TooFewSamples,
            _ if is_below(&a.high, &b.low) => side(0),
            _ if is_below(&b.high, &a.low) => side(1),
            None if a.high.is_finite() && b.high.is_finite() => Lower::TooFewRepeats,
            _ => Lower::CannotTell,
        };
        let values = [a, b].map(|it| Span { low: it.low.pooled, high: it.high.pooled });
        Some(Self { values, difference: interval.map(|it| (it.centre, it.radius)), lower })
    }
}

/// The repeats that `other`, called `name`, lacks for a [`Contrast`] with all of `cell`.
pub fn missing_repeats(cell: &Cell, other: &Cell, name: &str) -> Option<Caveat> {
    estimate::missing_repeats(cell, other, name, Looks::One)
}
