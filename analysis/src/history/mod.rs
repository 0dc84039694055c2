//! Metrics over many runs.
mod steps;
mod trend;

use paddlebench_model::Metric;

pub use self::steps::Step;
pub use self::trend::{Entry, Trend, TrendSeries};
use crate::Folder;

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
