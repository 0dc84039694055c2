//! A `distribution` that is given as `{ min: 10ms, p50: 12ms, p99: 40ms, max: 60ms }`.

use paddlebench_model::{DelayTable, Probability};
use serde_json::Value;

use crate::problem::Problem;
use crate::yaml::Node;
use crate::{Diagnostic, units};

const EXAMPLE: &str = "distribution: { min: 10ms, p50: 12ms, p99: 40ms, max: 60ms }";

pub(super) fn read(node: &Node) -> Result<DelayTable, Problem> {
    let mut percentiles = Vec::new();
    for (key, value) in node.entries(EXAMPLE)? {
        percentiles.push((key.value(share)?, value.value(units::time)?));
    }
    percentiles.sort();
    DelayTable::try_from(percentiles)
        .map_err(|cause| node.error(cause, format!("write them as in `{EXAMPLE}`")))
}

pub(super) fn write(table: &DelayTable) -> Value {
    let name = |share: Probability| match share.fraction() {
        0.0 => "min".to_owned(),
        1.0 => "max".to_owned(),
        share => format!("p{}", units::decimal(100.0 * share, 7)),
    };
    table
        .percentiles()
        .iter()
        .map(|(share, delay)| (name(*share), units::show_time(*delay)))
        .collect()
}

fn share(key: &str) -> Result<Probability, Diagnostic> {
    let percent = match &units::normalized(key)[..] {
        "min" => Some(0.0),
        "median" => Some(50.0),
        "max" => Some(100.0),
        key => key.strip_prefix('p').and_then(|percent| percent.parse().ok()),
    };
    percent.and_then(|percent| Probability::new(percent / 100.0)).ok_or_else(|| {
        Diagnostic::unknown("percentile", key, ["min", "p10", "p50", "p99.9", "max"])
    })
}
