//! A run at a glance: the networks side by side, the harness's health, and what to be wary of.

use paddlebench_scenario::Unit;

pub use super::warnings::warnings;
use crate::{Cell, Folder, Row, Table, figure};

/// A tail that rests on fewer losses than this moves a lot from run to run.
const FEW_LOSSES: f64 = 30.0;
const LISTED: usize = 5;

pub fn table(cells: &[Cell]) -> Table {
    let titles =
        ["workload", "network", "p50", "p99", "max", "p50 change", "undelivered", "order error"];
    let mut table = Table::new(&titles, 2);
    for group in cells.chunk_by(|a, b| a.point.name == b.point.name) {
        for (index, cell) in group.iter().enumerate() {
            let get = |column| cell.merged.number(column);
            let change = get("latency_p50_ms").zip(group[0].merged.number("latency_p50_ms"));
            let change = change.filter(|_| index > 0).map(|(this, first)| this - first);
            let sign = if change.is_some_and(|change| change >= 0.0) { "+" } else { "" };
            table.rows.push(vec![
                if index == 0 { cell.point.label.clone() } else { String::new() },
                cell.network.name.clone(),
                figure(get("latency_p50_ms"), Unit::Millis),
                figure(get("latency_p99_ms"), Unit::Millis),
                figure(get("latency_max_ms"), Unit::Millis)
                    + if rests_on_few_losses(cell) { "*" } else { "" },
                sign.to_owned() + &figure(change, Unit::Millis),
                figure(get("undelivered"), Unit::Count),
                figure(get("order_error"), Unit::Share),
            ]);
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
    let invalid: Vec<&Row> = folder.finished().filter(|row| !row.is("valid")).collect();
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
