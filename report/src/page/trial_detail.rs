//! One trial up close: its pairs and its timeline.

use std::collections::BTreeMap;

use maud::{Markup, html};
use paddlebench_model::{Series, Unit};
use paddlebench_results::{Cell, Row, Shortfall, column};
use paddlebench_scenario::units;
use plotters::prelude::*;
use plotters::style::colors::colormaps::ViridisRGB;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{self, Canvas, Drawn, Hints, Plot, Stroke, Trace};
use super::topology;
use crate::figure;
use crate::text::series_name;
use crate::text::shortfall::ShortfallText;

/// Squares of all heat maps together, which is what decides the page's size.
const MAX_SQUARES: usize = 40_000;
const MAX_TRIAL_DETAILS: usize = 60;
/// A grid has charts of its own, so fewer of its trials are shown.
const MAX_TRIAL_DETAILS_OF_A_GRID: usize = 8;
const MAX_SECONDS: usize = 300;
const MAX_NAMED_MARKS: usize = 6;

/// One section for each cell, or for the slowest if not all fit. Also returns how many were left
/// out.
pub(super) fn sections(cells: &[Cell]) -> (Vec<(String, Vec<Markup>)>, usize) {
    let mut shown: Vec<&Cell> = cells.iter().filter(|cell| !cell.valid.is_empty()).collect();
    let players = shown.iter().map(|cell| cell.point.options.count("players")).max().unwrap_or(1);
    let has_grid = shown.iter().any(|cell| !cell.network.coordinates.is_empty());
    let most = if has_grid { MAX_TRIAL_DETAILS_OF_A_GRID } else { MAX_TRIAL_DETAILS };
    let (all, room) = (shown.len(), (MAX_SQUARES / players.pow(2)).clamp(1, most));
    if all > room {
        let p99 = |cell: &Cell| {
            cell.leading_series().and_then(|it| cell.merged.get(it.percentiles()[1])).unwrap_or(0.0)
        };
        shown.sort_by(|a, b| p99(b).total_cmp(&p99(a)));
        shown.truncate(room);
    }
    (shown.iter().map(|cell| section(cell)).collect(), all - shown.len())
}

fn section(cell: &Cell) -> (String, Vec<Markup>) {
    let trial = cell.valid[0];
    let of_trial = |rows: &'_ [Row]| {
        rows.iter()
            .filter(|row| row.cell(column::TRIAL) == trial.cell(column::TRIAL))
            .cloned()
            .collect()
    };
    let [pairs, seconds, links]: [Vec<Row>; 3] =
        [&cell.folder.pairs[..], &cell.folder.timeline, &cell.folder.links].map(of_trial);
    // A long trial is downsampled by keeping the worst second of each group.
    let trace = |name: &str, column, scale: f64, colour, stroke| {
        let points: Vec<(f64, f64)> = seconds
            .iter()
            .filter_map(|row| {
                Some((
                    row.float(column::SECOND)? + 0.5,
                    scale * row.number(column).unwrap_or(f64::NAN),
                ))
            })
            .collect();
        let worse = if column == column::ARRIVED.name { -1.0 } else { 1.0 };
        let stretches = points.chunks(points.len().div_ceil(MAX_SECONDS).max(1));
        let worst = |stretch: &[(f64, f64)]| {
            let measured = stretch.iter().copied().filter(|point| !point.1.is_nan());
            measured.max_by(|a, b| (worse * a.1).total_cmp(&(worse * b.1))).unwrap_or(stretch[0])
        };
        let points = stretches.map(worst).collect();
        Trace { name: name.to_owned(), colour, stroke, points }
    };
    let event_labels = || {
        let mut event_labels = cell.network.event_labels();
        let window_ms =
            trial.get(column::RUN_TIME_MS).unwrap_or(units::millis(cell.folder.scenario.duration));
        event_labels.retain(|(at, _)| units::millis(*at) <= window_ms);
        let named = event_labels
            .iter()
            .take(MAX_NAMED_MARKS)
            .map(|(at, what)| format!("{what} at {}", units::show_time(*at)));
        let name = named
            .chain((event_labels.len() > MAX_NAMED_MARKS).then(|| "…".to_owned()))
            .collect::<Vec<_>>()
            .join(", ");
        let points =
            event_labels.iter().take(MAX_SECONDS).map(|(at, _)| (at.as_secs_f64(), 0.0)).collect();
        Trace { name, colour: chart::GREY, stroke: Stroke::Marks, points }
    };
    let arrivals = vec![
        trace("due", column::EXPECTED.name, 1.0, 0, Stroke::Dashed),
        trace("arrived", column::ARRIVED.name, 1.0, 2, Stroke::Line),
    ];
    let changes = links.iter().any(|link| link.float(column::CHANGES) > Some(0.0));
    let over_time = |title: &str, y: &str, mut traces: Vec<Trace>| {
        traces.push(event_labels());
        Plot { title: title.to_owned(), x: "time (s)", y, steps: Vec::new(), traces }.render()
    };
    let timing = cell.leading_series().unwrap_or(Series::Latency);
    let [p50, p99] = timing.percentiles();
    let times = vec![
        trace("p50", p50.name, 1.0, 0, Stroke::Line),
        trace("p99", p99.name, 1.0, 1, Stroke::Dashed),
    ];
    let (title, requests) = match timing {
        Series::Call => ("Call time over time", "Calls"),
        Series::Response => ("Response time over time", "Requests"),
        _ => ("Latency over time", ""),
    };
    let (paddlebench_model::Counts { expected, missing, .. }, word) =
        (timing.counts(), crate::text::shortfall::word(timing));
    let outcomes = vec![
        trace("all", expected.name, 1.0, 0, Stroke::Dashed),
        trace(word, missing.name, 1.0, 3, Stroke::Line),
    ];
    let is_short = trial.float(column::UNDELIVERED) > Some(0.0);
    let order = vec![
        trace("order error", column::ORDER_ERROR.name, 100.0, 2, Stroke::Line),
        trace("reordered", column::REORDERED.name, 100.0, 3, Stroke::Dashed),
    ];
    let figures = [
        heat_map(cell, &pairs),
        Some(topology::figure(cell, trial, &links)),
        over_time(title, &format!("{} (ms)", series_name(timing)), times),
        over_time(&format!("{requests} over time"), "per second", outcomes)
            .filter(|_| !requests.is_empty()),
        over_time("Deliveries over time", "deliveries a second", arrivals)
            .filter(|_| changes || is_short),
        over_time("Order over time", "share of deliveries (%)", order),
        over_time(
            "Entropy over time",
            "sequences queued",
            vec![
                trace("mean", column::ENTROPY_MEAN.name, 1.0, 0, Stroke::Line),
                trace("most", column::ENTROPY_MAX.name, 1.0, 1, Stroke::Dashed),
            ],
        ),
    ];
    (
        format!(
            "{}, repeat {}{}",
            cell.title(),
            trial.cell(column::REPEAT),
            Shortfall::of(trial, timing).as_suffix()
        ),
        figures.into_iter().flatten().collect(),
    )
}

fn heat_map(cell: &Cell, pairs: &[Row]) -> Option<Markup> {
    let medians: BTreeMap<(&str, &str), f64> = pairs
        .iter()
        .filter_map(|pair| {
            Some((
                (pair.cell(column::FROM), pair.cell(column::TO)),
                pair.get(column::LATENCY_P50_MS)?,
            ))
        })
        .collect();
    let hosts = cell.folder.scenario.hosts.all().iter().map(|host| &host.name[..]);
    let takes_part = |host: &&str| {
        pairs
            .iter()
            .any(|pair| [column::FROM, column::TO].iter().any(|end| pair.cell(*end) == *host))
    };
    let players: Vec<&str> = hosts.filter(takes_part).collect();
    let highest = medians.values().copied().reduce(f64::max)?;
    let note = html! { "Rows send, columns receive. Dark is 0 ms, yellow " (figure(Some(highest), Unit::Millis)) "." };
    let size = (chart::SIZE.0, if players.len() > 12 { 460 } else { chart::SIZE.1 });
    let picture = chart::svg_with_hints(size, |canvas, hints| {
        draw_squares(canvas, hints, &players, &medians, highest)
    });
    Some(chart::figure("Median latency of each pair", note, picture))
}

fn draw_squares(
    canvas: &Canvas,
    hints: &mut Hints,
    players: &[&str],
    medians: &BTreeMap<(&str, &str), f64>,
    highest: f64,
) -> Drawn {
    const MARGIN: (i32, i32) = (76, 24);
    const LABELS: usize = 8;
    let ((width, height), count) = (canvas.dim_in_pixel(), players.len() as i32);
    let corner = |column: usize, row: usize| {
        let (x, y) = (
            column as i32 * (width as i32 - MARGIN.0 - 16) / count,
            row as i32 * (height as i32 - MARGIN.1) / count,
        );
        (MARGIN.0 + x, MARGIN.1 + y)
    };
    let middle = |column, row| {
        let (near, far) = (corner(column, row), corner(column + 1, row + 1));
        (near.0.midpoint(far.0), near.1.midpoint(far.1))
    };
    let centred = chart::font().pos(Pos::new(HPos::Center, VPos::Center));
    for (row, from) in players.iter().enumerate() {
        if row % players.len().div_ceil(LABELS) == 0 {
            let name = topology::short(from);
            canvas.draw_text(&name, &centred, (middle(row, 0).0, MARGIN.1 / 2))?;
            canvas.draw_text(
                &name,
                &centred.pos(Pos::new(HPos::Right, VPos::Center)),
                (MARGIN.0 - 6, middle(0, row).1),
            )?;
        }
        for (column, median) in players
            .iter()
            .enumerate()
            .filter_map(|(at, to)| Some((at, *medians.get(&(*from, *to))?)))
        {
            let heat = if highest > 0.0 { median / highest } else { 0.0 };
            canvas.draw(&Rectangle::new(
                [corner(column, row), corner(column + 1, row + 1)],
                ViridisRGB::get_color(heat).filled(),
            ))?;
            if players.len() <= 4 * LABELS {
                let text = format!(
                    "{from} to {}: {}",
                    players[column],
                    figure(Some(median), Unit::Millis)
                );
                hints.push(([corner(column, row), corner(column + 1, row + 1)], text));
            }
            if players.len() <= LABELS {
                let ink = if heat > 0.5 { BLACK } else { WHITE };
                canvas.draw_text(
                    &figure(Some(median), Unit::Millis),
                    &centred.color(&ink),
                    middle(column, row),
                )?;
            }
        }
    }
    Ok(())
}
