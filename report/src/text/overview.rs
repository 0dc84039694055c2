//! A run at a glance: the networks side by side, the harness's health, and what to be wary of.

use paddlebench_model::{Column, Metric, Series, Unit};
use paddlebench_results::{Cell, Folder, Row, column};
use paddlebench_scenario::FEW_LOSSES;
use statrs::statistics::Statistics;

pub use super::warnings::warnings;
use crate::text::headline::{custom_figure, flows_of};
use crate::text::shortfall::ShortfallText;
use crate::text::{Describe, series_name};
use crate::{Table, figure};

const LISTED: usize = 5;

/// The main table of a run: each point's leading time on each network. That is latency unless users'
/// programs measured something else.
pub fn table(cells: &[Cell]) -> Table {
    let is_of_latency = cells.iter().all(|cell| {
        cell.valid.is_empty() && !cell.point.is_plain()
            || cell.leading_series() == Some(Series::Latency)
    });
    let mut table = if is_of_latency {
        Table::new(
            &[
                "workload",
                "network",
                "p50",
                "p99",
                "max",
                "p50 change",
                "undelivered",
                "order error",
            ],
            2,
        )
    } else {
        Table::new(
            &["workload", "network", "measured", "p50", "p99", "max", "p50 change", "missing"],
            3,
        )
    };
    for group in cells.chunk_by(|a, b| a.point.name == b.point.name) {
        let timing = group.iter().find_map(Cell::leading_series);
        let Some(timing) = timing.or(is_of_latency.then_some(Series::Latency)) else { continue };
        for (index, cell) in group.iter().enumerate() {
            let label = if index == 0 { cell.point.label.clone() } else { String::new() };
            let mut row = vec![label, cell.network.label()];
            row.extend((!is_of_latency).then(|| series_name(timing).to_owned()));
            row.extend(figures(cell, timing, Some(&group[0]).filter(|_| index > 0)));
            row.extend(
                is_of_latency.then(|| figure(cell.merged.get(column::ORDER_ERROR), Unit::Share)),
            );
            table.rows.push(row);
        }
    }
    table
}

/// A cell's p50, p99 and maximum, its change from the `first` network, and what is missing.
fn figures(cell: &Cell, timing: Series, first: Option<&Cell>) -> [String; 5] {
    let ([p50, p99], missing) = (timing.percentiles(), cell.shortfall(timing));
    let change = first.and_then(|first| Some(cell.merged.get(p50)? - first.merged.get(p50)?));
    // The slowest messages may be the ones that are missing.
    let may_be_biased = change.is_some_and(|ms| ms < 0.0)
        && first.is_some_and(|first| missing.is_clearly_more_than(first.shortfall(timing)));
    let max = cell.highest(timing);
    [
        figure(cell.merged.get(p50), Unit::Millis),
        figure(cell.merged.get(p99), Unit::Millis),
        figure(max, Unit::Millis) + if cell.has_few_losses() { "*" } else { "" },
        if may_be_biased {
            "delivers less".to_owned()
        } else {
            let radius = cell.uncertainty(p50, first.or(Some(cell)));
            super::change(change.unwrap_or(f64::NAN), radius, Unit::Millis)
        },
        match cell.merged.float(missing.column()) {
            Some(count @ 1.0..) => {
                format!("{count} ({})", figure(Some(missing.share()), Unit::Share))
            }
            none => figure(none, Unit::Count),
        },
    ]
}

/// A table of what only some runs have, such as the time to recover and programs' custom metrics.
pub fn extras(cells: &[Cell]) -> Table {
    let mut table = Table::new(&["workload", "network", "what", "mean", "least", "most"], 3);
    for cell in cells {
        let mut add = |what: &str, figures: Option<[String; 3]>| {
            let names = [cell.point.label.clone(), cell.network.label(), what.to_owned()];
            table.rows.extend(figures.map(|figures| [names, figures].concat()));
        };
        add("run time", over_repeats(cell, column::RUN_TIME_MS, None));
        add(
            "failover",
            over_repeats(cell, column::FAILOVER_MS, Some(column::FAILOVERS_UNFINISHED)),
        );
        match cell.settled_level() {
            Some(_) => {
                add("settled at a new level", over_repeats(cell, column::SETTLED_LATENCY_MS, None))
            }
            None => add(
                "time to recover",
                over_repeats(cell, column::RECOVERY_MS, Some(column::UNRECOVERED)),
            ),
        }
        add("starting a call", over_repeats(cell, column::CALL_SPAWN_MS, None));
        for name in &cell.folder.custom_metrics {
            let [_, mean, min, max, ..] =
                Metric::of_custom(name).map(|it| cell.merged.number(it.column));
            let values = [mean, min, max];
            add(name, values[0].map(|_| values.map(|value| custom_figure(cell, name, value))));
        }
    }
    table
}

/// The mean, the least and the most of a time. It is infinite in a repeat that has any `unfinished`.
fn over_repeats(
    cell: &Cell,
    time: Column<f64>,
    unfinished: Option<Column<u64>>,
) -> Option<[String; 3]> {
    let value = |row: &&Row| match unfinished.and_then(|column| row.get(column)) {
        Some(1..) => Some(f64::INFINITY),
        _ => row.get(time),
    };
    let times: Vec<f64> = cell.valid.iter().filter_map(value).collect();
    let figures = [(&times).mean(), Statistics::min(&times), Statistics::max(&times)];
    (!times.is_empty()).then(|| {
        figures.map(|ms| figure(Some(if ms.is_nan() { f64::INFINITY } else { ms }), Unit::Millis))
    })
}

/// The largest flows of each of these cells, in its first valid repeat.
pub(crate) fn flows<'a>(cells: impl Iterator<Item = &'a Cell<'a>>) -> Table {
    const FLOWS_LISTED: usize = 8;
    let titles = [
        "workload",
        "network",
        "flow",
        "port",
        "packets/s",
        "bandwidth",
        "drops",
        "longest silence",
    ];
    let mut table = Table::new(&titles, 4);
    for cell in cells {
        for (index, flow) in flows_of(cell).into_iter().take(FLOWS_LISTED).enumerate() {
            let once = |name: &String| if index == 0 { name.clone() } else { String::new() };
            let port =
                format!("{}/{}", flow.cell(column::PROTOCOL), flow.cell(column::SERVER_PORT));
            table.rows.push(vec![
                once(&cell.point.label),
                once(&cell.network.label()),
                format!("{} → {}", flow.cell(column::FROM), flow.cell(column::TO)),
                port.trim_end_matches('/').to_owned(),
                figure(flow.get(column::WINDOW_PACKETS_PER_S), Unit::Number),
                figure(flow.get(column::WINDOW_KBPS), Unit::Kbps),
                figure(flow.float(column::DROPS), Unit::Count),
                figure(flow.get(column::LONGEST_SILENCE_MS), Unit::Millis),
            ]);
        }
    }
    table
}

/// The flows of the plain programs of which no time was measured, since that is all there is to show.
pub fn leading_flows(cells: &[Cell]) -> Table {
    flows(cells.iter().filter(|cell| cell.point.is_plain() && cell.leading_series().is_none()))
}

/// Sentences on how many trials were valid, and how late the harness was in them.
pub fn health(folder: &Folder) -> Vec<String> {
    let valid = || folder.summary.iter().filter(|row| row.is_true(column::VALID));
    let worst = |column| valid().filter_map(|row| row.get(column)).reduce(f64::max);
    let retried = folder.summary.iter().filter(|row| !row.is_final()).count();
    let mut lines = vec![format!(
        "{} of {} trials valid, {retried} tried again; {} of {} links as configured",
        valid().count(),
        folder.planned_trials(),
        folder.links.iter().filter(|link| link.is_true(column::OK)).count(),
        folder.links.len(),
    )];
    let figures = [
        ("ticks late by", column::TICK_LATE_P99_MS, " at p99"),
        ("shaper late by", column::SHAPER_LATE_P99_MS, " at p99"),
        ("clock error", column::CLOCK_ERROR_MS, ""),
    ];
    // Only the agents tick beside plain programs.
    let has_ticks = !folder.scenario.points.iter().all(|point| point.is_plain());
    let figures = figures
        .iter()
        .filter(|it| has_ticks || it.1.name != column::TICK_LATE_P99_MS.name)
        .filter_map(|(what, column, at)| {
            Some(format!("{what} {}{at}", figure(Some(worst(*column)?), Unit::Millis)))
        });
    let figures: Vec<String> = figures.collect();
    if !figures.is_empty() {
        lines.push(format!("at worst: {}", figures.join(", ")));
    }
    lines
}

/// Sentences about what is missing from the results, or too noisy to trust.
pub fn cautions(folder: &Folder, cells: &[Cell]) -> Vec<String> {
    let mut cautions = Vec::new();
    if cells.iter().any(Cell::has_few_losses) {
        cautions.push(format!(
            "* This tail rests on fewer than {FEW_LOSSES} lost packets, so it is noisy; run longer to trust it."
        ));
    }
    let gaps: Vec<String> = cells.iter().filter_map(what_is_missing).collect();
    cautions.extend(gaps.iter().take(LISTED).cloned());
    if gaps.len() > LISTED {
        cautions.push(format!(
            "{} more lack samples; see summary.csv and pairs.csv.",
            gaps.len() - LISTED
        ));
    }
    // A program that failed is reported by the verdict instead.
    let invalid: Vec<&Row> = folder
        .finished()
        .filter(|row| !row.is_true(column::VALID) && !row.is_true(column::PROGRAM_FAILED))
        .collect();
    cautions.extend(invalid.iter().take(LISTED).map(|row| {
        let [trial, point, network, why] = [
            row.cell(column::TRIAL),
            row.cell(column::POINT),
            row.cell(column::NETWORK_POINT),
            row.cell(column::INVALID_REASON),
        ];
        format!("Trial {trial} ({point} on {network}) is invalid: {why}.")
    }));
    if invalid.len() > LISTED {
        cautions
            .push(format!("{} more trials are invalid; see summary.csv.", invalid.len() - LISTED));
    }
    let (finished, planned) = (folder.finished().count(), folder.planned_trials());
    if finished < planned {
        cautions.push(format!("The run ended after {finished} of {planned} trials."));
    }
    cautions
}

/// What a cell lacks beyond the undelivered messages that the table shows.
fn what_is_missing(cell: &Cell) -> Option<String> {
    // Beside another time, packets show servers talking to each other as much as any client.
    let leads_with_responses = cell.leading_series() == Some(Series::Response);
    let gaps = [
        cell.unfinished_sender().map(|it| it.describe()),
        cell.absent_from(Series::RoundTrip).map(|it| it.describe()),
        cell.shortfall(Series::Own).describe_with_counts(),
        cell.shortfall(Series::RoundTrip).describe_with_counts(),
        cell.shortfall(Series::Call)
            .describe_with_counts()
            .map(|it| format!("of the calls, {it}, as the logs tell")),
        cell.shortfall(Series::Response)
            .describe_with_counts()
            .filter(|_| leads_with_responses)
            .map(|it| format!("of the requests, {it}")),
        cell.failed_connections()
            .map(|it| it.describe())
            .filter(|_| leads_with_responses || cell.leading_series().is_none()),
    ];
    let gaps: Vec<String> = gaps.into_iter().flatten().collect();
    (!gaps.is_empty()).then(|| format!("{}: {}.", cell.title(), gaps.join("; ")))
}
