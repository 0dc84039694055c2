//! Which of two cells has the lower value of a metric.

use paddlebench_model::{Metric, Unit};

use super::estimate::{Estimate, Missing};
use super::interval::Looks;
use super::{Caveat, missing_data};
use crate::Cell;

/// One metric of two cells.
pub struct Contrast {
    /// Each cell's value.
    pub values: [Option<f64>; 2],
    /// The radius of the 95% confidence interval of their difference.
    pub radius: Option<f64>,
    /// What the difference shows.
    pub lower: Lower,
}

/// Whether one of two cells is lower, beyond noise, lateness and clock error. A number is a position
/// in [`Contrast::values`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lower {
    /// This one is.
    Side(usize),
    /// This one is, but delivers less.
    DeliversLess(usize),
    /// This one is, but has a source with no samples.
    LacksSamples(usize),
    /// Neither is.
    CannotTell,
    /// There is no confidence interval.
    TooFewRepeats,
    /// A percentile lacks samples.
    TooFewSamples,
}

impl Contrast {
    /// `None` if a cell lacks the metric, or if it is a count that is zero in both.
    pub fn of(cells @ [a, b]: [&Cell; 2], metric: &'static Metric) -> Option<Self> {
        let estimates = [(a, b), (b, a)].map(|(cell, other)| {
            Estimate::paired_with(cell, other, metric, Missing::AsLost, Looks::One)
        });
        let [Ok(a), Ok(b)] = estimates else {
            let values = cells.map(|cell| cell.merged.number(metric.column));
            return (!values.contains(&None)).then_some(Self {
                values,
                radius: None,
                lower: Lower::TooFewSamples,
            });
        };
        if [a.pooled, b.pooled] == [0.0; 2] && metric.unit == Unit::Count {
            return None;
        }
        let side = |at: usize| {
            if missing_data::delivers_less(cells[at], cells[1 - at], metric) {
                Lower::DeliversLess(at)
            } else if missing_data::source_without_samples(cells[at], metric).is_some() {
                Lower::LacksSamples(at)
            } else {
                Lower::Side(at)
            }
        };
        let interval = b.difference_interval(1.0, &a);
        let (change, clocks) = (b.pooled - a.pooled, a.clock_error + b.clock_error);
        let lower = match interval {
            Some(it) if change.min(it.centre - it.radius) > b.lateness + clocks => side(0),
            Some(it) if -change.max(it.centre + it.radius) > a.lateness + clocks => side(1),
            None if a.is_finite() && b.is_finite() => Lower::TooFewRepeats,
            _ => Lower::CannotTell,
        };
        Some(Self {
            values: [Some(a.pooled), Some(b.pooled)],
            radius: interval.map(|it| it.radius),
            lower,
        })
    }
}

/// The repeats that `other`, called `name`, lacks for a [`Contrast`] with all of `cell`.
pub fn missing_repeats(cell: &Cell, other: &Cell, name: &str) -> Option<Caveat> {
    missing_data::missing_repeats(cell, other, name, Looks::One)
}
