//! A run at a glance: the networks side by side, the harness's health, and what to be wary of.

use std::collections::BTreeMap;

use paddlebench_model::{Column, Kind, Metric, Series, Statistic, Unit};
use paddlebench_results::{Caveat, Cell, Edge, EdgeKey, Folder, Row, Tally, column};
use paddlebench_scenario::EdgeSelector;
use statrs::statistics::Statistics;
use strum::VariantArray;

pub use super::breakdowns::{presets, stages};
pub use super::warnings::warnings;
use crate::text::headline::flows_of;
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
            // Packets lead with both their series.
            let other =
                [Series::PacketDelay, Series::PacketGap].into_iter().find(|it| *it != timing);
            if let Some(other) = other.filter(|_| timing.is_of_packets()) {
                let names = [String::new(), String::new(), series_name(other).to_owned()];
                let [times @ .., _] = figures(cell, other, Some(&group[0]).filter(|_| index > 0));
                table.rows.push([&names[..], &times, &[String::new()]].concat());
            }
        }
    }
    table
}

/// A cell's p50, p99 and maximum, its change from the `first` network, and what is missing.
fn figures(cell: &Cell, timing: Series, first: Option<&Cell>) -> [String; 5] {
    let ([p50, _], missing) = (timing.percentiles(), cell.shortfall(timing));
    let median = |cell: &Cell| cell.value(Metric::of_series(timing, Statistic::PerMille(500)));
    let change = first.and_then(|first| Some(median(cell)? - median(first)?));
    let [median, tail, max] = [500, 990, 1000]
        .map(|share| super::span(super::percentile(cell, timing, share), Unit::Millis));
    [
        median,
        tail,
        max + if cell.has_few_losses() { "*" } else { "" },
        super::change(
            change.unwrap_or(f64::NAN),
            cell.uncertainty(p50, first.or(Some(cell))),
            Unit::Millis,
        ),
        match cell.merged.get(timing.counts().missing).map(|_| missing.missing) {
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
        let is_new = |it: &&Metric| {
            it.series().is_none()
                && Metric::custom_name(it.column).is_none()
                && it.column != column::RUN_TIME_MS.name
        };
        if let Some(metric) = cell.point.headline.filter(is_new) {
            let values =
                Vec::from_iter(cell.valid.iter().filter_map(|row| row.number(metric.column)));
            let figures = [(&values).mean(), Statistics::min(&values), Statistics::max(&values)];
            add(
                metric.name(),
                (!values.is_empty()).then(|| figures.map(|it| figure(Some(it), metric.unit))),
            );
        }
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
            let [_, mean, min, max, ..] = Metric::of_custom(name);
            let unit = cell
                .folder
                .scenario
                .custom_unit(name)
                .map(|unit| format!(" {unit}"))
                .unwrap_or_default();
            let show = |metric| super::span(cell.span(metric), Unit::Number) + &unit;
            add(name, cell.merged.number(mean.column).map(|_| [mean, min, max].map(show)));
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
            let [rate, bandwidth] = super::headline::arrived_rates(flow);
            let port =
                format!("{}/{}", flow.cell(column::PROTOCOL), flow.cell(column::SERVER_PORT));
            table.rows.push(vec![
                once(&cell.point.label),
                once(&cell.network.label()),
                format!("{} → {}", flow.cell(column::FROM), flow.cell(column::TO)),
                port.trim_end_matches('/').to_owned(),
                rate,
                bandwidth,
                figure(flow.float(column::DROPS), Unit::Count),
                figure(flow.get(column::LONGEST_SILENCE_MS), Unit::Millis),
            ]);
        }
    }
    table
}

/// What each role of these cells used.
pub fn resources<'a>(cells: impl Iterator<Item = &'a Cell<'a>>) -> Table {
    let mut table =
        Table::new(&["workload", "network", "role", "CPU", "waiting for a core", "memory"], 3);
    let metrics = [column::CPU_CORES, column::CPU_WAIT_CORES, column::MEMORY_MAX_MB]
        .map(|it| Metric::of_column(it.name));
    for cell in cells {
        let figures = metrics
            .into_iter()
            .flatten()
            .map(|metric| (metric.unit, cell.spans(metric, &EdgeSelector::every_edge())));
        let mut by_role: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (unit, spans) in figures {
            for (edge, span) in spans {
                by_role.entry(edge.from).or_default().push(super::span(Some(span), unit));
            }
        }
        for (index, (role, figures)) in by_role.into_iter().enumerate() {
            let once = |name: String| if index == 0 { name } else { String::new() };
            table.rows.push(
                [vec![once(cell.point.label.clone()), once(cell.network.label()), role], figures]
                    .concat(),
            );
        }
    }
    table
}

/// The flows of the plain programs that gave no time of their own.
pub fn leading_flows(cells: &[Cell]) -> Table {
    flows(cells.iter().filter(|cell| {
        cell.point.is_plain() && cell.leading_series().is_none_or(Series::is_of_packets)
    }))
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
        cautions.push(
            "* This maximum came with a lost packet, and too few were lost to show the worst; run longer.".to_owned(),
        );
    }
    let gaps: Vec<String> = cells.iter().filter_map(what_is_missing).collect();
    cautions.extend(gaps.iter().take(LISTED).cloned());
    if gaps.len() > LISTED {
        cautions.push(format!("{} more lack samples; see edges.csv.", gaps.len() - LISTED));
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
    let is_shown = |series: &&Series| is_shown(cell, **series);
    let times = Series::VARIANTS
        .iter()
        .filter(is_shown)
        .map(|it| (series_name(*it), Metric::of_series(*it, Statistic::Mean)));
    let custom =
        cell.folder.custom_metrics.iter().map(|name| (&name[..], Metric::of_custom(name)[1]));
    let mut gaps = Vec::new();
    for (name, metric) in times.chain(custom) {
        for (edge, gap) in cell.gaps(metric) {
            let edge = edge
                .filter(|_| cell.point.role_names().len() > 1)
                .map(|edge| format!(" of {edge}"))
                .unwrap_or_default();
            let is_in_table =
                matches!(gap, Caveat::Failed { series: Series::Latency, are_late: false, .. });
            gaps.extend((!is_in_table).then(|| format!("{name}{edge}: {}", gap.describe())));
        }
    }
    (!gaps.is_empty()).then(|| format!("{}: {}.", cell.title(), gaps.join("; ")))
}

/// Beside another time, packets show servers talking to each other as much as any client.
fn is_shown(cell: &Cell, series: Series) -> bool {
    match cell.leading_series() {
        leading if series.is_of_packets() => leading.is_some_and(Series::is_of_packets),
        leading => series != Series::Response || leading == Some(series),
    }
}

/// Each edge that has times, of the cells that have several or have responses.
pub fn edges(cells: &[Cell]) -> Table {
    let mut table = Table::new(
        &["workload", "network", "edge", "measured", "p99", "done/s", "failed", "unknown"],
        4,
    );
    for cell in cells.iter().filter(|cell| {
        cell.point.role_names().len() > 1 || cell.leading_series() == Some(Series::Response)
    }) {
        let mut by_key: BTreeMap<_, Vec<&Edge>> = BTreeMap::new();
        for edge in cell.valid.iter().flat_map(|trial| cell.folder.edges_of(trial)) {
            by_key.entry(&edge.key).or_default().push(edge);
        }
        by_key.retain(|key, _| !matches!(key.kind, Kind::Time(series) if series.is_of_packets() && !is_shown(cell, series)));
        let tails = Series::VARIANTS
            .iter()
            .map(|series| Metric::of_series(*series, Statistic::PerMille(990)));
        let tails = BTreeMap::from_iter(
            tails.flat_map(|metric| cell.spans(metric, &EdgeSelector::every_edge())),
        );
        // The main table has all that there is to say of a lone edge of deliveries.
        let is_timed = |key: &&&EdgeKey| matches!(key.kind, Kind::Time(_));
        if cell.leading_series() == Some(Series::Latency)
            && by_key.keys().filter(is_timed).count() == 1
        {
            continue;
        }
        let first_row = table.rows.len();
        for (key, edges) in by_key {
            let (Kind::Time(series), tally) =
                (&key.kind, edges.iter().map(|it| it.tally).sum::<Tally>())
            else {
                continue;
            };
            let rate = edges
                .iter()
                .filter_map(|it| it.row.get(column::RATE_PER_S))
                .reduce(|a, b| a + b)
                .map(|sum| sum / cell.valid.len() as f64);
            let once =
                |name: String| if table.rows.len() == first_row { name } else { String::new() };
            let count = |count: u64| if count == 0 { "-".to_owned() } else { count.to_string() };
            table.rows.push(vec![
                once(cell.point.label.clone()),
                once(cell.network.label()),
                key.to_string(),
                series_name(*series).to_owned(),
                super::span(tails.get(key).copied(), Unit::Millis),
                figure(rate, Unit::Number),
                count(tally.failed),
                count(tally.unknown),
            ]);
        }
    }
    table
}
