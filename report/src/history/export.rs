//! One run in the formats of Bencher and of github-action-benchmark.

use paddlebench_model::Metric;
use paddlebench_results::{Caveat, Cell, Folder, Reading, followed_metrics};
use paddlebench_scenario::units;
use serde_json::{Map, Value, json};

use crate::text::Describe;

/// A JSON file, and a warning for each value that it lacks or that lacks samples.
type Export = (Value, Vec<String>);

/// The run in Bencher Metric Format, version 0 or 1. Each point on each network is a benchmark,
/// and each metric a measure.
pub fn bencher_json(folder: &Folder, version: u8) -> Export {
    let (mut benchmarks, mut warnings) = (Map::new(), Vec::new());
    for cell in &folder.cells() {
        let mut measures = Map::new();
        for (metric, value, reading) in finite_readings(cell, &mut warnings) {
            let mut measure = json!({ "value": value });
            if let Some([low, high]) = reading.bounds {
                (measure["lower_value"], measure["upper_value"]) = (json!(low), json!(high));
            }
            // The format has no place for a unit but the measure's name.
            let unit = folder
                .scenario
                .unit_of(metric)
                .map(|unit| format!("-{}", unit.replace('/', "-per-")))
                .unwrap_or_default();
            measures.insert(metric.column.replace('_', "-") + &unit, measure);
        }
        if !measures.is_empty() {
            let entry =
                if version == 0 { json!(measures) } else { json!([{ "measures": measures }]) };
            benchmarks.insert(benchmark_name(cell), entry);
        }
    }
    (benchmarks.into(), warnings)
}

/// The run for github-action-benchmark's tool `customSmallerIsBetter`. A metric that is better when
/// larger is left out.
pub fn github_benchmark_json(folder: &Folder) -> Export {
    let (mut entries, mut warnings) = (Vec::new(), Vec::new());
    for cell in &folder.cells() {
        for (metric, value, reading) in finite_readings(cell, &mut warnings) {
            if cell.is_better_when_larger(metric) {
                continue;
            }
            let repeats = format!("valid repeats: {}", reading.valid_repeats);
            let mut entry = json!({
                "name": format!("{}: {}", benchmark_name(cell), metric.name()),
                "unit": folder.scenario.unit_of(metric).unwrap_or(metric.unit.name()),
                "value": value,
                "extra": ([vec![repeats], reading.caveats.iter().map(Caveat::describe).collect()].concat().join("\n")),
            });
            if let Some(radius) = reading.radius() {
                entry["range"] = json!(format!("± {}", units::decimal(radius, 6)));
            }
            entries.push(entry);
        }
    }
    (entries.into(), warnings)
}

/// JSON has no number for a value that is infinite or unknown, so those become warnings.
fn finite_readings(
    cell: &Cell,
    warnings: &mut Vec<String>,
) -> Vec<(&'static Metric, f64, Reading)> {
    let mut readings = Vec::new();
    for metric in followed_metrics(cell.folder) {
        let reading = Reading::of(cell, metric, cell.folder.scenario.unit_of(metric));
        match reading.finite_value() {
            Some(value) => readings.push((metric, value, reading)),
            None => warnings.push(format!(
                "{} of {} is not exported: {}.",
                metric.name(),
                cell.title(),
                reading.caveats.describe()
            )),
        }
    }
    readings
}

/// It uses the point's full name, which stays the same when other workloads are added.
fn benchmark_name(cell: &Cell) -> String {
    format!("{}: {} on {}", cell.folder.scenario.name, cell.point.name, cell.network.label())
}
