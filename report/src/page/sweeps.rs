//! Metrics along what is swept: a line for one number, a heat map for two, and several of those for more.

use std::collections::BTreeMap;

use maud::Markup;
use paddlebench_model::{Merge, Metric, Unit};
use paddlebench_results::{Cell, Limit, Outcome, Reading};
use paddlebench_scenario::SweepKey;

use super::chart::{self, Plot, Stroke, Trace};
use super::heat_map::HeatMap;
use crate::sweep::{Axis, Sweep, WorstChecks};
use crate::text::shortfall::ShortfallText;

/// More charts of one metric and workload than this are left to the CSV files.
const MAX_FACETS: usize = 48;

/// For each metric that has any, its charts. The first metric is the most important. The heat maps of
/// `all` share their colours.
pub(super) fn charts(sweep: &Sweep, all: &[Sweep], checks: &WorstChecks) -> Vec<Vec<Markup>> {
    let of_metric = |metric: &'static Metric| -> Vec<Markup> {
        if sweep.cells.iter().filter_map(|cell| cell.span(metric)).all(|it| it.high == 0.0) {
            return Vec::new();
        }
        match (&sweep.numeric[..], &sweep.others[..]) {
            ([x, y, ..], _) => {
                let mapped = all.iter().filter(|it| it.numeric.len() >= 2).flat_map(|it| &it.cells);
                let values = mapped.filter_map(|cell| cell.value(metric));
                let map = HeatMap::new([x, y], metric, values, checks);
                sweep
                    .facets(&[x, y])
                    .iter()
                    .take(MAX_FACETS)
                    .filter_map(|(title, cells)| map.render(title, cells))
                    .collect()
            }
            ([x], _) => lines(sweep, x, metric),
            // The bars and the table are enough for two words, and for networks.
            ([], [x, ..]) if x.key.name() != "network" && x.values.len() > 2 => {
                lines(sweep, x, metric)
            }
            _ => Vec::new(),
        }
    };
    let mut metrics = sweep.metrics();
    let failed = Vec::from_iter(
        sweep
            .cells
            .iter()
            .filter_map(|cell| checks.get(cell))
            .filter(|it| it.outcome == Outcome::Failed),
    );
    metrics.sort_by_key(|metric| !failed.iter().any(|check| check.metric() == Some(metric)));
    metrics.into_iter().map(of_metric).filter(|charts| !charts.is_empty()).collect()
}

fn lines(sweep: &Sweep, axis: &Axis, metric: &'static Metric) -> Vec<Markup> {
    let (workload, is_numeric) = (&sweep.cells[0].point.workload, axis.is_numeric());
    let scale = if metric.unit == Unit::Share { 100.0 } else { 1.0 };
    let x_of = |cell: &Cell| {
        if is_numeric {
            Some(axis.number(cell)? * axis.key.axis_unit().1)
        } else {
            axis.position(cell).map(|it| it as f64)
        }
    };
    let chart = |series: &[(String, Vec<&Cell>)]| {
        let mut traces = Vec::new();
        for (index, (title, cells)) in series.iter().enumerate() {
            let mut cells =
                Vec::from_iter(cells.iter().filter_map(|cell| Some((x_of(cell)?, *cell))));
            cells.sort_by(|a, b| a.0.total_cmp(&b.0));
            let value = |cell: &Cell| cell.value(metric).map_or(f64::NAN, |it| scale * it);
            let unit = sweep.cells[0].folder.scenario.unit_of(metric);
            let bounds = Vec::from_iter(cells.iter().filter_map(|(x, cell)| {
                Some((
                    *x,
                    Reading::of(cell, metric, unit).bounds.filter(|_| {
                        !matches!(metric.merge, Merge::Sum | Merge::Min | Merge::Max)
                    })?,
                ))
            }));
            let edge = |sign: f64| {
                bounds.iter().map(move |(x, ends)| (*x, scale * ends[usize::from(sign > 0.0)]))
            };
            let shown = Vec::from_iter(cells.iter().map(|(_, cell)| *cell));
            let missing =
                Cell::worst_shortfall(&shown).map(|it| it.as_suffix().replacen(',', ", up to", 1));
            let name = title[workload.len()..].trim_start_matches([' ', '/']).to_owned()
                + &missing.unwrap_or_default();
            let colour = chart::SERIES[index];
            // Nothing lies between two words, such as `udp` and `tcp`.
            traces.extend(is_numeric.then(|| Trace {
                name: name.clone(),
                colour,
                stroke: Stroke::Band,
                points: edge(1.0).chain(edge(-1.0).rev()).collect(),
            }));
            traces.push(Trace {
                name,
                colour,
                stroke: if is_numeric { Stroke::Line } else { Stroke::Dots },
                points: cells.iter().map(|(x, cell)| (*x, value(cell))).collect(),
            });
        }
        let xs = sweep.cells.iter().filter_map(|cell| x_of(cell));
        let ends = [xs.clone().reduce(f64::min)?, xs.reduce(f64::max)?];
        traces.extend(budget_lines(&sweep.cells, |it| it == metric).into_iter().map(
            |(name, limit)| Trace {
                name,
                colour: chart::GREY,
                stroke: Stroke::Limit,
                points: ends.map(|x| (x, scale * limit)).to_vec(),
            },
        ));
        let title =
            format!("{workload}: {} by {}", metric.name().replace('_', " "), axis.key.short_name());
        let (steps, x) = if is_numeric {
            (Vec::new(), axis_title(axis.key))
        } else {
            (axis.values.clone(), axis.key.short_name().to_owned())
        };
        Plot { title, x: &x, y: &metric_title(metric), steps, traces }.render_with_fitting_scales()
    };
    sweep.facets(&[axis]).chunks(chart::SERIES.len()).take(MAX_FACETS).filter_map(chart).collect()
}

/// The CPU of each role that a crowd loads, by the crowd's count.
pub(super) fn servers_cpu(sweep: &Sweep) -> Option<Markup> {
    let axis = sweep.numeric.iter().find(|it| it.key.is_count())?;
    let mut lines: BTreeMap<String, Vec<(f64, f64)>> = BTreeMap::new();
    for (title, cells) in sweep.facets(&[axis]) {
        for cell in cells {
            for (role, cores) in cell.servers_cpu() {
                lines
                    .entry(format!("{role}, {title}"))
                    .or_default()
                    .extend(axis.number(cell).map(|x| (x, cores)));
            }
        }
    }
    let trace = |((name, mut points), colour): ((String, Vec<(f64, f64)>), _)| {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Trace { name, colour, stroke: Stroke::Line, points }
    };
    let traces = Vec::from_iter(lines.into_iter().zip(chart::SERIES).map(trace));
    let title = format!("{}: CPU by {}", sweep.cells[0].point.workload, axis.key.short_name());
    Plot { title, x: &axis_title(axis.key), y: "CPU (cores)", steps: Vec::new(), traces }
        .render_with_fitting_scales()
}

/// The text and the limit of each absolute budget that covers one of the cells, on a wanted metric.
pub(super) fn budget_lines(
    cells: &[&Cell],
    is_wanted: impl Fn(&Metric) -> bool,
) -> Vec<(String, f64)> {
    let folder = cells[0].folder;
    let mut lines = Vec::new();
    for budget in folder.budgets().iter().filter(|it| is_wanted(it.requirement.metric)) {
        let applies = cells.iter().any(|it| budget.covers(it.network, it.point, &folder.scenario));
        if applies && budget.requirement.reference.is_none() {
            lines.push((budget.text.clone(), budget.requirement.offset));
        }
    }
    lines
}

/// For a search along two keys: each value that was tried, and the boundary between them.
pub(super) fn boundary(lines: &[Limit]) -> Option<Markup> {
    let (x, y) = (SweepKey::new(&lines[0].key), SweepKey::new(lines[0].at.keys().next()?));
    let place = |line: &Limit, value: f64| {
        (value * x.axis_unit().1, line.at.values().sum::<f64>() * y.axis_unit().1)
    };
    let marks = |name: &str, outcome, colour, stroke| {
        let tried = lines.iter().flat_map(|line| line.tried.iter().map(move |it| (line, it)));
        let points =
            tried.filter(|it| it.1.outcome == outcome).map(|(line, it)| place(line, it.value));
        Trace { name: name.to_owned(), colour, stroke, points: points.collect() }
    };
    let last_passes = lines.iter().filter_map(|line| Some(place(line, line.boundary.passes?)));
    let traces = vec![
        Trace {
            name: "last that passes".to_owned(),
            colour: 2,
            stroke: Stroke::Line,
            points: last_passes.collect(),
        },
        marks("passes (dot)", Outcome::Passed, 0, Stroke::Dots),
        marks("fails (cross)", Outcome::Failed, 1, Stroke::Crosses),
        marks("no verdict", Outcome::NoVerdict, chart::GREY, Stroke::Dots),
    ];
    let title = format!("{} on {}: where the budgets pass", lines[0].point, lines[0].network);
    Plot { title, x: &axis_title(x), y: &axis_title(y), steps: Vec::new(), traces }
        .render_with_fitting_scales()
}

fn axis_title(key: SweepKey) -> String {
    with_unit(key.short_name(), key.axis_unit().0)
}

pub(super) fn metric_title(metric: &Metric) -> String {
    let unit = match metric.unit {
        Unit::Share => "%",
        Unit::Count | Unit::Number => "",
        other => other.name(),
    };
    with_unit(&metric.name().replace('_', " "), unit)
}

fn with_unit(name: &str, unit: &str) -> String {
    if unit.is_empty() { name.to_owned() } else { format!("{name} ({unit})") }
}
