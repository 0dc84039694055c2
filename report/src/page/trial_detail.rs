//! One trial up close: its timeline, its pairs and its topology.

use std::collections::BTreeMap;

use maud::{Markup, html};
use paddlebench_model::{Series, Unit};
use paddlebench_results::{Cell, Outcome, Row, Shortfall, column};

use super::chart::{self, Plot, Stroke, Trace};
use super::squares::{self, Square};
use super::{timeline, topology, with_code};
use crate::figure;
use crate::sweep::WorstChecks;
use crate::text::shortfall::ShortfallText;
use crate::text::{series_name, stretches};

/// What decides the page's size: the squares of all heat maps, and the entries of all timelines.
const MAX_SQUARES: usize = 40_000;
const MAX_ENTRIES: usize = 100_000;
const MAX_TRIAL_DETAILS: usize = 60;
/// A grid has charts of its own, so fewer of its trials are shown.
const MAX_TRIAL_DETAILS_OF_A_GRID: usize = 8;
const MAX_SECONDS: usize = 300;
/// With more players, a pair's value does not show on hover.
const MAX_HINTED_PLAYERS: usize = 32;

/// A title and a section for each cell that fits, and how many were left out. Those that fail a budget
/// come first, and then the slowest.
pub(super) fn sections(cells: &[Cell], checks: &WorstChecks) -> (Vec<(String, Markup)>, usize) {
    let mut shown: Vec<&Cell> = cells.iter().filter(|cell| !cell.valid.is_empty()).collect();
    let players = shown.iter().map(|cell| cell.point.options.count("players")).max().unwrap_or(1);
    let has_grid = shown.iter().any(|cell| !cell.network.coordinates.is_empty());
    let most = if has_grid { MAX_TRIAL_DETAILS_OF_A_GRID } else { MAX_TRIAL_DETAILS };
    let all = shown.len();
    shown.sort_by_cached_key(|cell| {
        let p99 = cell.leading_series().and_then(|it| cell.merged.get(it.percentiles()[1]));
        let has_failed = checks.get(cell).is_some_and(|it| it.outcome == Outcome::Failed);
        std::cmp::Reverse((
            cell.network.removed_factors().is_empty(),
            has_failed,
            (1e3 * p99.unwrap_or(0.0)) as u64,
        ))
    });
    shown.truncate((MAX_SQUARES / players.pow(2)).clamp(1, most));
    let pairs = shown.iter().flat_map(|cell| cell.folder.pairs.of(&cell.valid));
    let highest_ms = pairs.filter_map(|pair| pair.get(column::LATENCY_P50_MS)).fold(0.0, f64::max);
    let (mut sections, mut entries) = (Vec::new(), 0);
    for cell in shown {
        if entries < MAX_ENTRIES {
            sections.push(section(cell, checks, highest_ms, &mut entries));
        }
    }
    let left_out = all - sections.len();
    (sections, left_out)
}

/// The cell's worst repeat. All heat maps of pairs share one scale, which ends at `highest_ms`.
fn section(
    cell: &Cell,
    checks: &WorstChecks,
    highest_ms: f64,
    entries: &mut usize,
) -> (String, Markup) {
    let metric = checks.metric_of(cell);
    let trial = metric.and_then(|it| cell.worst_repeat(it)).unwrap_or(cell.valid[0]);
    let steps = cell.folder.timeline_of(trial).unwrap_or_default();
    *entries += steps.lines.values().map(Vec::len).sum::<usize>();
    let slowest = metric.map(|it| stretches::slowest(cell, &steps, it)).unwrap_or_default();
    let seconds = Vec::from_iter(
        cell.folder
            .timeline
            .iter()
            .filter(|row| row.cell(column::TRIAL) == trial.cell(column::TRIAL)),
    );
    let over_time =
        |title: &str, y: &str, scale: f64, columns: [(&str, column::Column<f64>); 2]| {
            let trace = |(colour, (name, column)): (usize, (&str, _))| Trace {
                name: name.to_owned(),
                colour,
                stroke: Stroke::Line,
                points: by_second(&seconds, column, scale),
            };
            let mut traces = Vec::from_iter(columns.into_iter().enumerate().map(trace));
            traces.retain(|trace| trace.points.iter().any(|point| point.1 > 0.0));
            Plot { title: title.to_owned(), x: "time (s)", y, steps: Vec::new(), traces }.render()
        };
    let timing = cell.leading_series().unwrap_or(Series::Latency);
    let ([p50, p99], time_title) = (timing.percentiles(), format!("{} (ms)", series_name(timing)));
    let links = Vec::from_iter(cell.folder.links.of(&[trial]).into_iter().cloned());
    let figures = [
        over_time("Second by second", &time_title, 1.0, [("p50", p50), ("p99", p99)])
            .filter(|_| steps.lines.is_empty()),
        pair_map(cell, &cell.folder.pairs.of(&[trial]), highest_ms),
        // Programs choose whom they talk to, and the table of flows shows that.
        (!cell.point.kind.is_programs()).then(|| topology::figure(cell, trial, &links)),
        over_time(
            "Order over time",
            "share of deliveries (%)",
            100.0,
            [("order error", column::ORDER_ERROR), ("reordered", column::REORDERED)],
        ),
        over_time(
            "Entropy over time",
            "sequences queued",
            1.0,
            [("mean", column::ENTROPY_MEAN), ("most", column::ENTROPY_MAX)],
        ),
    ];
    let body = html! {
        @if !slowest.is_empty() {
            ul.stretches { @for stretch in &slowest { li { (with_code(&stretches::describe(cell, stretch))) } } }
        }
        (timeline::draw(cell, &steps, metric, &slowest).unwrap_or_default())
        (super::charts(&Vec::from_iter(figures.into_iter().flatten())))
    };
    let missing = Shortfall::of(trial, timing).as_suffix();
    (format!("{}, repeat {}{missing}", cell.title(), trial.cell(column::REPEAT)), body)
}

/// A long trial is thinned out by keeping the worst second of each group.
fn by_second(seconds: &[&Row], column: column::Column<f64>, scale: f64) -> Vec<(f64, f64)> {
    let worst = |group: &[&Row]| {
        let value = group.iter().filter_map(|row| row.get(column)).fold(f64::NAN, f64::max);
        Some((group[0].float(column::SECOND)? + 0.5, scale * value))
    };
    seconds.chunks(seconds.len().div_ceil(MAX_SECONDS).max(1)).filter_map(worst).collect()
}

fn pair_map(cell: &Cell, pairs: &[&Row], highest_ms: f64) -> Option<Markup> {
    let ends = |pair: &Row| {
        [column::TO, column::FROM].map(|end| cell.folder.scenario.hosts.find(pair.cell(end)).ok())
    };
    let mut places = BTreeMap::from_iter(
        pairs.iter().flat_map(|pair| ends(pair)).flatten().map(|host| (host, 0)),
    );
    places.values_mut().enumerate().for_each(|(at, place)| *place = at);
    let square = |pair: &&Row| {
        let ([to, from], median) = (ends(pair), pair.get(column::LATENCY_P50_MS)?);
        let hint = || {
            format!(
                "{} to {}: {}",
                pair.cell(column::FROM),
                pair.cell(column::TO),
                figure(Some(median), Unit::Millis)
            )
        };
        Some(Square {
            place: [places[&to?], places[&from?]],
            heat: median / highest_ms.max(f64::MIN_POSITIVE),
            value: figure(Some(median), Unit::Number),
            mark: String::new(),
            hint: (places.len() <= MAX_HINTED_PLAYERS).then(hint),
        })
    };
    let all =
        Some(Vec::from_iter(pairs.iter().filter_map(square))).filter(|all| !all.is_empty())?;
    let names = Vec::from_iter(
        places.keys().map(|host| topology::short(cell.folder.scenario.hosts.name(*host))),
    );
    let note = html! { "In ms. The strongest shade on this page is " (figure(Some(highest_ms), Unit::Millis)) "." };
    Some(chart::figure(
        "Median latency of each pair",
        note,
        squares::draw([names.clone(), names], ["receiver", "sender"], &all, ""),
    ))
}
