//! Metrics as users name them.

use paddlebench_model::{METRICS, Metric};

use crate::{Diagnostic, units};

/// Looks a metric up by its column's name, with or without the unit suffix.
pub fn metric_named(text: &str) -> Result<&'static Metric, Diagnostic> {
    let is_it =
        |metric: &&Metric| units::keyword("metric", text, &[metric.column, metric.name()]).is_ok();
    let found = METRICS.iter().find(is_it).or_else(|| Metric::of_column(text));
    found.ok_or_else(|| Diagnostic::unknown("metric", text, METRICS.iter().map(Metric::name)))
}

/// The same, but the name of a series, such as `packet_gap`, stands for its p99.
pub(crate) fn headline_named(text: &str) -> Result<&'static Metric, Diagnostic> {
    metric_named(text).or_else(|error| metric_named(&format!("{text}_p99")).map_err(|_| error))
}

/// Checks that a program's custom metric has a name that a column can hold.
pub fn check_custom_name(name: &str) -> Result<(), Diagnostic> {
    let refusal =
        || Diagnostic::new("this cannot name a number", "use 1 to 60 letters, digits and `_`");
    Metric::is_custom_name(name).then_some(()).ok_or_else(refusal)
}
