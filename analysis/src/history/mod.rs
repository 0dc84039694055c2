//! Metrics over many runs.
mod steps;
mod trend;

use paddlebench_model::{Metric, Series};

pub use self::steps::Step;
pub use self::trend::{Entry, Trend, TrendSeries};
use crate::gate::estimate::{Estimate, Missing};
use crate::gate::interval::Looks;
use crate::gate::missing_data::source_without_samples;
use crate::{Caveat, Cell, Folder};

/// The metrics that are followed unless the user names others: the usual ones, and those with a
/// budget.
pub fn followed_metrics(folder: &Folder) -> Vec<&'static Metric> {
    let cells = folder.cells();
    let usual = cells.iter().flat_map(|cell| cell.usual_metrics(&["undelivered_share"]));
    let budgeted = folder.scenario.budgets.iter().map(|budget| budget.requirement.metric);
    let mut metrics = Vec::new();
    for metric in usual.chain(budgeted) {
        if !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    metrics
}

/// One metric of one point on one network, in one run.
pub struct Reading {
    /// The value that a budget would be judged on, if there is one.
    pub value: Option<f64>,
    /// The radius of its 95% confidence interval.
    pub radius: Option<f64>,
    /// How many repeats it rests on.
    pub valid_repeats: usize,
    /// What is missing from the value, or why there is none.
    pub caveats: Vec<Caveat>,
}

impl Reading {
    /// Reads one metric of a cell.
    pub fn of(cell: &Cell, metric: &'static Metric) -> Self {
        let valid_repeats = cell.valid.len();
        let timing = metric.series().filter(|_| cell.point.kind.is_programs());
        let shortfall = cell.shortfall(timing.unwrap_or(Series::Latency));
        let mut caveats = Vec::from_iter(
            (shortfall.missing > 0.0).then_some(Caveat::Missing { shortfall, are_late: false }),
        );
        caveats.extend(source_without_samples(cell, metric));
        if valid_repeats < cell.planned as usize {
            caveats.push(Caveat::InvalidRepeats { valid: valid_repeats, planned: cell.planned });
        }
        let (value, radius) = match Estimate::of(cell, metric, Missing::AsLost, Looks::One) {
            Ok(estimate) => (Some(estimate.pooled), estimate.interval().map(|it| it.radius)),
            Err(why) => {
                caveats.push(why);
                (None, None)
            }
        };
        Self { value, radius, valid_repeats, caveats }
    }

    /// Its value, unless that is infinite.
    pub fn finite_value(&self) -> Option<f64> {
        self.value.filter(|value| value.is_finite())
    }
}
