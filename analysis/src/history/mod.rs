//! Metrics over many runs: our own trend, and files for services that keep such histories.

mod export;
mod output;
mod steps;
mod trend;

use paddlebench_scenario::Metric;

pub use self::export::{bencher_json, github_benchmark_json};
pub use self::trend::Trend;
use crate::gate::estimate::{Estimate, Missing};
use crate::gate::interval::Looks;
use crate::gate::missing_data::source_without_samples;
use crate::timing::Timing;
use crate::{Cell, Folder};

/// The metrics that are followed unless the user names others: the usual ones, and those with a
/// budget.
fn followed_metrics(folder: &Folder) -> Vec<&'static Metric> {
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
struct Reading {
    /// The value that a budget would be judged on, if there is one.
    value: Option<f64>,
    /// The radius of its 95% confidence interval.
    radius: Option<f64>,
    valid_repeats: usize,
    /// What is missing from the value, or why there is none.
    caveats: Vec<String>,
}

impl Reading {
    fn of(cell: &Cell, metric: &Metric) -> Self {
        let valid_repeats = cell.valid.len();
        let timing =
            Timing::of(metric).map(|it| it.0).filter(|_| cell.point.protocol.runs_programs);
        let mut caveats = Vec::from_iter(
            cell.shortfall(timing.unwrap_or(Timing::Latency)).describe_with_counts(),
        );
        caveats.extend(source_without_samples(cell, metric));
        if valid_repeats < cell.planned as usize {
            caveats.push(format!("{valid_repeats} of {} repeats are valid", cell.planned));
        }
        let (value, radius) = match Estimate::of(cell, metric, Missing::AsLost, Looks::One) {
            Ok(estimate) => (Some(estimate.pooled), estimate.interval().map(|it| it.radius)),
            Err(why) => {
                caveats.push(why.seen);
                (None, None)
            }
        };
        Self { value, radius, valid_repeats, caveats }
    }

    fn finite_value(&self) -> Option<f64> {
        self.value.filter(|value| value.is_finite())
    }
}
