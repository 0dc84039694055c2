//! A run at a glance: the networks side by side, the harness's health, and what to be wary of.

use paddlebench_scenario::{FEW_LOSSES, Metric, Unit};
use statrs::statistics::Statistics;

pub use super::warnings::warnings;
use crate::{Cell, Folder, Row, Table, figure};

const LISTED: usize = 5;

/// The first network against the slowest other one.
pub(crate) fn sentence(cells: &[Cell]) -> String {
    let median = |cell: &&Cell| cell.merged.number("latency_p50_ms");
    let mut measured = cells.iter().filter(|cell| median(cell).is_some());
    let Some(first) = measured.next() else {
        return "No trial was valid, so there is no answer.".to_owned();
    };
    let others = measured.filter(|cell| cell.network.name != first.network.name);
    let slowest =
        others.max_by(|a, b| median(a).unwrap_or(0.0).total_cmp(&median(b).unwrap_or(0.0)));
    let on = |network: &str| {
        let there = cells.iter().filter(|cell| cell.network.name == network);
        ["latency_p50_ms", "latency_p99_ms"].map(|column| {
            super::range(there.clone().filter_map(|cell| cell.merged.number(column)), Unit::Millis)
        })
    };
    let [p50, p99] = on(&first.network.name);
    let opening = format!(
        "On {}, an input reaches the other players in a median of {p50}, with a p99 of {p99}",
        first.network.name
    );
    let Some(slowest) = slowest else { return opening + "." };
    let [p50, p99] = on(&slowest.network.name);
    format!("{opening}; on {} it takes {p50}, with a p99 of {p99}.", slowest.network.name)
}

pub fn table(cells: &[Cell]) -> Table {
    let titles =
        ["workload", "network", "p50", "p99", "max", "p50 change", "undelivered", "order error"];
    let mut table = Table::new(&titles, 2);
    for group in cells.chunk_by(|a, b| a.point.name == b.point.name) {
        for (index, cell) in group.iter().enumerate() {
            let get = |column| cell.merged.number(column);
            let change = get("latency_p50_ms").zip(group[0].merged.number("latency_p50_ms"));
            let change = change.filter(|_| index > 0).map(|(this, first)| this - first);
            let radius = cell.uncertainty("latency_p50_ms", Some(&group[0]));
            table.rows.push(vec![
                if index == 0 { cell.point.label.clone() } else { String::new() },
                cell.network.name.clone(),
                figure(get("latency_p50_ms"), Unit::Millis),
                figure(get("latency_p99_ms"), Unit::Millis),
                figure(get("latency_max_ms"), Unit::Millis)
                    + if rests_on_few_losses(cell) { "*" } else { "" },
                super::change(change.unwrap_or(f64::NAN), radius, Unit::Millis),
                figure(get("undelivered"), Unit::Count),
                figure(get("order_error"), Unit::Share),
            ]);
        }
    }
    table
}

/// What only some runs have: the time to recover, and the programs' own numbers.
pub fn extras(cells: &[Cell]) -> Table {
    let mut table = Table::new(&["workload", "network", "what", "mean", "least", "most"], 3);
    for cell in cells {
        let mut add = |what: &str, figures: [String; 3]| {
            let names = [cell.point.label.clone(), cell.network.name.clone(), what.to_owned()];
            table.rows.push([names, figures].concat());
        };
        let judged = cell.valid.iter().filter(|row| row.number("unrecovered").is_some());
        let times: Vec<f64> =
            judged.map(|row| row.number("recovery_ms").unwrap_or(f64::INFINITY)).collect();
        if !times.is_empty() {
            add(
                "time to recover",
                [(&times).mean(), Statistics::min(&times), Statistics::max(&times)].map(|ms| {
                    figure(Some(if ms.is_nan() { f64::INFINITY } else { ms }), Unit::Millis)
                }),
            );
        }
        for name in &cell.folder.numbers {
            if let [Some(_), mean, least, most] =
                Metric::of_number(name).map(|it| cell.merged.number(it.column))
            {
                add(name, [mean, least, most].map(|value| figure(value, Unit::Number)));
            }
        }
    }
    table
}

/// How the harness itself did, over the valid trials.
pub fn health(folder: &Folder) -> Vec<String> {
    let valid = || folder.summary.iter().filter(|row| row.is("valid"));
    let worst = |column| valid().filter_map(|row| row.number(column)).reduce(f64::max);
    let retried = folder.summary.iter().filter(|row| !row.is_final()).count();
    let mut lines = vec![format!(
        "{} of {} trials valid, {retried} tried again; {} of {} links as asked",
        valid().count(),
        folder.planned_trials(),
        folder.links.iter().filter(|link| link.is("ok")).count(),
        folder.links.len(),
    )];
    let figures = [
        ("ticks late by", "tick_late_p99_ms", " at p99"),
        ("shaper late by", "shaper_late_p99_ms", " at p99"),
        ("clock error", "clock_error_ms", ""),
    ];
    let figures = figures.iter().filter_map(|(what, column, at)| {
        Some(format!("{what} {}{at}", figure(Some(worst(column)?), Unit::Millis)))
    });
    let figures: Vec<String> = figures.collect();
    if !figures.is_empty() {
        lines.push(format!("at worst: {}", figures.join(", ")));
    }
    lines
}

pub fn cautions(folder: &Folder, cells: &[Cell]) -> Vec<String> {
    let mut cautions = Vec::new();
    if cells.iter().any(rests_on_few_losses) {
        cautions.push(format!(
            "* This tail rests on fewer than {FEW_LOSSES} lost packets, so it is noisy; run longer to trust it."
        ));
    }
    // The verdict tells of a program that failed.
    let invalid: Vec<&Row> =
        folder.finished().filter(|row| !row.is("valid") && !row.is("program_failed")).collect();
    cautions.extend(invalid.iter().take(LISTED).map(|row| {
        let [trial, point, network, why] =
            ["trial", "point", "network", "invalid_reason"].map(|c| row.text(c));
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

fn rests_on_few_losses(cell: &Cell) -> bool {
    let lost = cell.merged.number("packets_lost");
    let lossy = !cell.network.usual_link().loss.is_zero();
    lost.is_some_and(|lost| lost < FEW_LOSSES && (lossy || lost > 0.0))
}
