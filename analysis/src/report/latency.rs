//! Each workload's leading time by percentile, and along each swept option.

use std::collections::{BTreeMap, BTreeSet};

use maud::Markup;
use paddlebench_netcode::Value;
use paddlebench_scenario::units;

use super::chart::{Plot, Stroke, Trace};
use crate::timing::Timing;
use crate::{Cell, column};

/// What each of the times in [`by_percentile`] is.
pub(super) fn meanings(cells: &[Cell]) -> BTreeSet<&'static str> {
    let meaning = |cell: &Cell| {
        Some(match cell.leading_timing()? {
            _ if !cell.point.protocol.runs_programs => {
                "From when an input was due until another player's game applied it"
            }
            Timing::Latency | Timing::Own => {
                "Latency runs from when a message was due until it was delivered"
            }
            Timing::RoundTrip => {
                "A round trip runs from when a message was due until it was confirmed"
            }
            Timing::Response => {
                "A response time runs from a TCP request's first byte to its reply's first byte, at the client"
            }
            Timing::Call => "A call time runs from when the command was due until it exited",
        })
    };
    cells.iter().filter_map(meaning).collect()
}

/// On HdrHistogram's axis, where each step to the right adds a nine.
pub(super) fn by_percentile(cells: &[Cell]) -> Vec<Markup> {
    const STEPS: [&str; 7] = ["0%", "90%", "99%", "99.9%", "99.99%", "99.999%", "99.9999%"];
    const PER_NINE: u32 = 16;
    let trace = |cell: &Cell, timing: Timing| {
        let histograms = cell.folder.histograms(&cell.valid);
        let latency = histograms.series(timing)?;
        let count = latency.count() as f64;
        let nines = (0..=6 * PER_NINE).map(|step| f64::from(step) / f64::from(PER_NINE));
        let at = |nines: f64| {
            Some((
                nines,
                latency.at_rank((count * (1.0 - 0.1f64.powf(nines))).ceil().max(1.0) as u64)?,
            ))
        };
        let points = nines.take_while(|nines| *nines <= count.log10()).filter_map(at).collect();
        Some(Trace {
            name: cell.network.name.clone() + &cell.shortfall(timing).as_suffix(),
            colour: cell.network_index(),
            stroke: Stroke::Line,
            points,
        })
    };
    let plot = |group: &[Cell]| {
        let timing = group.iter().find_map(Cell::leading_timing)?;
        let traces: Vec<Trace> = group.iter().filter_map(|cell| trace(cell, timing)).collect();
        let farthest = traces
            .iter()
            .filter_map(|trace| trace.points.last())
            .fold(1.0, |far, point| point.0.max(far));
        let steps =
            STEPS.iter().take(farthest.ceil() as usize + 1).map(|step| step.to_string()).collect();
        Plot {
            title: group[0].point.label.clone(),
            x: "percentile",
            y: &format!("{} (ms)", timing.name()),
            steps,
            traces,
        }
        .render()
    };
    cells.chunk_by(|a, b| a.point.name == b.point.name).filter_map(plot).collect()
}

pub(super) fn by_option(cells: &[Cell]) -> Vec<Markup> {
    // Keyed by workload, option, and the values of the other swept options.
    let mut sweeps: BTreeMap<(&str, &str, String), Vec<&Cell>> = BTreeMap::new();
    for workload in cells.chunk_by(|a, b| a.point.workload == b.point.workload) {
        let varies = |key: &&str| {
            let mut values = workload.iter().filter_map(|cell| cell.point.options.get(key));
            values.next().is_some_and(|first| values.any(|value| value != first))
        };
        let swept: Vec<&str> =
            workload[0].point.protocol.options().map(|spec| spec.key).filter(varies).collect();
        for (cell, key) in
            workload.iter().flat_map(|cell| swept.iter().map(move |key| (cell, *key)))
        {
            let setting = |other: &&str| {
                Some(format!(
                    ", {other}={}",
                    cell.point.option(other, &cell.folder.scenario.hosts)?
                ))
            };
            let rest = swept.iter().filter(|other| **other != key).filter_map(setting).collect();
            sweeps.entry((&cell.point.workload, key, rest)).or_default().push(cell);
        }
    }
    sweeps
        .iter()
        .flat_map(|((workload, key, rest), cells)| sweep(&format!("{workload}{rest}"), key, cells))
        .collect()
}

fn sweep(title: &str, key: &str, cells: &[&Cell]) -> Vec<Markup> {
    let (mut steps, mut unit) = (Vec::new(), "");
    let mut by_network: BTreeMap<usize, Vec<(f64, &Cell)>> = BTreeMap::new();
    let number = |value: &Value| match value {
        Value::Time(time) => Some((units::millis(*time), " (ms)")),
        Value::Rate(rate) => Some((rate.hertz(), " (Hz)")),
        Value::Count(count) => {
            Some((*count as f64, if key.ends_with("_size") { " (bytes)" } else { "" }))
        }
        _ => None,
    };
    let values = || cells.iter().filter_map(|cell| Some((*cell, cell.point.options.get(key)?)));
    // A rule such as `auto` has no place among numbers, so beside one they all become steps.
    let is_numeric = values().all(|(_, value)| number(value).is_some());
    for (cell, value) in values() {
        let (x, its_unit) = match number(value).filter(|_| is_numeric) {
            Some(place) => place,
            None => {
                let word = cell.point.option(key, &cell.folder.scenario.hosts).unwrap_or_default();
                steps.extend((!steps.contains(&word)).then(|| word.clone()));
                (steps.iter().position(|step| *step == word).unwrap_or(0) as f64, "")
            }
        };
        unit = its_unit;
        by_network.entry(cell.network_index()).or_default().push((x, cell));
    }
    by_network.retain(|_, line| line.len() > 1);
    for line in by_network.values_mut() {
        line.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    let traces = |column: column::Column<f64>, suffix: &'static str, scale: f64, stroke| {
        by_network.iter().map(move |(colour, line)| Trace {
            name: format!("{}{suffix}", line[0].1.network.name),
            colour: *colour,
            stroke,
            points: line
                .iter()
                .filter_map(|(x, cell)| Some((*x, scale * cell.merged.get(column)?)))
                .collect(),
        })
    };
    let timing = cells.iter().find_map(|cell| cell.leading_timing()).unwrap_or(Timing::Latency);
    let [p50, p99] = timing.percentiles();
    let times =
        traces(p50, " p50", 1.0, Stroke::Line).chain(traces(p99, " p99", 1.0, Stroke::Dashed));
    let x = format!("{key}{unit}");
    let plot = |what: &str, y: &str, traces| {
        Plot { title: format!("{title}: {what} by {key}"), x: &x, y, steps: steps.clone(), traces }
            .render()
    };
    let plots = [
        plot(timing.name(), &format!("{} (ms)", timing.name()), times.collect()),
        plot(
            "undelivered",
            "undelivered (%)",
            traces(column::UNDELIVERED_SHARE, "", 100.0, Stroke::Line).collect(),
        )
        .filter(|_| cells.iter().any(|cell| cell.shortfall(Timing::Latency).missing > 0.0)),
        plot(
            "order error",
            "order error (%)",
            traces(column::ORDER_ERROR, "", 100.0, Stroke::Line).collect(),
        ),
    ];
    plots.into_iter().flatten().collect()
}
