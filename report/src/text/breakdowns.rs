//! A cell's leading time broken down: by the hosts' access presets, and by the stages of a message.

use std::collections::BTreeMap;

use paddlebench_model::{Metric, Statistic, Unit};
use paddlebench_results::{Cell, MessageStage, Span, StagedDeliveries};
use paddlebench_scenario::EdgeSelector;

use super::{figure, series_name};
use crate::Table;

/// A delivery that follows its last stage by less than this many milliseconds is the same moment.
const SAME_MOMENT_MS: f64 = 0.1;

/// What the hosts of each preset get, on the edge where that is worst.
pub fn presets(cells: &[Cell]) -> Table {
    let mut table = Table::new(
        &["workload", "network", "preset", "measured", "p50", "p99", "max", "missing"],
        4,
    );
    for (cell, series) in cells.iter().filter_map(|it| Some((it, it.leading_series()?))) {
        let times = [500, 990, 1000].map(|it| Metric::of_series(series, Statistic::PerMille(it)));
        let metrics = Vec::from_iter(
            times.into_iter().chain(Metric::of_column(series.counts().failed_share.name)),
        );
        let mut worst: BTreeMap<String, [Option<Span>; 4]> = BTreeMap::new();
        for (at, metric) in metrics.iter().enumerate() {
            for (edge, span) in cell.spans(metric, &EdgeSelector::every_preset()) {
                let known = &mut worst.entry(edge.preset.unwrap_or_default()).or_default()[at];
                *known = known.filter(|it| it.high > span.high).or(Some(span));
            }
        }
        for (index, (preset, spans)) in worst.into_iter().enumerate() {
            let once = |name: String| if index == 0 { name } else { String::new() };
            let names = [
                once(cell.point.label.clone()),
                once(cell.network.label()),
                preset,
                series_name(series).to_owned(),
            ];
            let figures = spans
                .into_iter()
                .zip(&metrics)
                .map(|(span, metric)| super::span(span, metric.unit));
            table.rows.push(names.into_iter().chain(figures).collect());
        }
    }
    table
}

pub(super) fn is_notable(stage: &&MessageStage) -> bool {
    stage.name != StagedDeliveries::DELIVERY || stage.p99_ms >= SAME_MOMENT_MS
}

/// The time from each stage of a message to the next.
pub fn stages(cells: &[Cell]) -> Table {
    let mut table = Table::new(
        &["workload", "network", "edge", "until", "mean", "p99", "in the slowest 1%", "known for"],
        4,
    );
    for cell in cells {
        for (edge, stages) in cell.message_stages() {
            for (index, stage) in stages.iter().filter(is_notable).enumerate() {
                let names = [cell.point.label.clone(), cell.network.label(), edge.to_string()];
                let names = names.map(|name| if index == 0 { name } else { String::new() });
                let times = [stage.mean_ms, stage.p99_ms, stage.slowest_ms]
                    .map(|ms| figure(Some(ms), Unit::Millis));
                let share = figure(Some(stage.share).filter(|it| *it < 0.99), Unit::Share);
                table.rows.push(
                    [&names[..], std::slice::from_ref(&stage.name), &times, &[share]].concat(),
                );
            }
        }
    }
    table
}
