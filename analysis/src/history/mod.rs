//! Metrics over many runs.
mod steps;
mod trend;

use paddlebench_model::Metric;
use paddlebench_scenario::metric_named;

pub use self::steps::Step;
pub use self::trend::{Entry, Trend, TrendSeries};
use crate::{Cell, Folder};

/// The metrics that are followed unless the user names others: the usual ones, and those with a
/// budget.
pub fn followed_metrics(folder: &Folder) -> Vec<&'static Metric> {
    let cells = folder.cells();
    // A time that failures have made infinite cannot be exported, but their share can.
    let failed = |cell: &Cell| metric_named(cell.leading_series()?.counts().failed_share.name).ok();
    let usual =
        cells.iter().flat_map(|cell| cell.usual_metrics(&[]).into_iter().chain(failed(cell)));
    let budgeted = folder.scenario.budgets.iter().map(|budget| budget.requirement.metric);
    let mut metrics = Vec::new();
    for metric in usual.chain(budgeted) {
        if !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    metrics
}
