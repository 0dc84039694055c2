//! The answer for each workload, in a short sentence, and grids as text.

use paddlebench_model::Metric;
use paddlebench_results::{Boundary, Cell, Folder, Limit, Outcome, Tried};
use paddlebench_scenario::SweepKey;

use super::headline;
use crate::sweep::{Axis, Sweep, WorstChecks};
use crate::text::shortfall::{ShortfallText, shortfall_footnote, shortfall_mark};
use crate::{Table, Verdict, describe_boundary, figure};

/// A workload with more points or facets than this gets one sentence for them all.
const MAX_SENTENCES: usize = 4;
/// The most columns and rows of a grid that are printed.
const MAX_GRID: (usize, usize) = (12, 40);

/// Each answer as what it is about, and what is said of that.
pub(crate) fn answers(
    folder: &Folder,
    sweeps: &[Sweep],
    checks: &WorstChecks,
) -> Vec<(String, String)> {
    let limits = folder.limits();
    if !limits.is_empty() {
        return limits
            .chunk_by(|a, b| (&a.point, &a.network) == (&b.point, &b.network))
            .map(of_search)
            .collect();
    }
    let mut answers = Vec::new();
    for sweep in sweeps {
        let points = Vec::from_iter(sweep.cells.chunk_by(|a, b| a.point.name == b.point.name));
        let facets = sweep.facets(&Vec::from_iter(&sweep.numeric));
        if sweep.numeric.is_empty() && points.len() <= MAX_SENTENCES {
            answers.extend(
                points
                    .iter()
                    .map(|cells| (cells[0].point.label.clone(), headline::sentence(cells))),
            );
        } else if !sweep.numeric.is_empty() && facets.len() <= MAX_SENTENCES {
            answers.extend(
                facets
                    .into_iter()
                    .map(|(title, cells)| (title, of_cells(sweep, &cells, &sweep.numeric, checks))),
            );
        } else {
            answers.push((
                sweep.cells[0].point.workload.clone(),
                of_cells(sweep, &sweep.cells, &[], checks),
            ));
        }
    }
    answers
}

fn of_search(lines: &[Limit]) -> (String, String) {
    let (first, key) = (&lines[0], SweepKey::new(&lines[0].key));
    let at = |line: &Limit| {
        let (name, value) = line.at.first_key_value()?;
        Some(format!("{}={}", SweepKey::new(name).short_name(), SweepKey::new(name).show(*value)))
    };
    let passing =
        Vec::from_iter(lines.iter().filter_map(|it| Some((it.boundary.passes?, at(it)?))));
    let sentence = match &passing[..] {
        _ if first.at.is_empty() => format!("It {}.", first.answer),
        [] => "It passes at none of the values that were tried.".to_owned(),
        [(value, at), rest @ ..] => {
            let last = rest.last().map(|(value, at)| format!(", and {} at {at}", key.show(*value)));
            format!(
                "It passes as far as {}={} at {at}{}.",
                key.short_name(),
                key.show(*value),
                last.unwrap_or_default()
            )
        }
    };
    (format!("{} on {}", first.point, first.network), sentence)
}

/// `axes` are the numbers in which the cells differ.
fn of_cells(sweep: &Sweep, cells: &[&Cell], axes: &[Axis], checks: &WorstChecks) -> String {
    let judged = Vec::from_iter(cells.iter().filter_map(|cell| Some((*cell, checks.get(cell)?))));
    match axes {
        _ if judged.is_empty() => extremes(sweep, cells),
        [axis] => {
            let tried = |(cell, check): &(&Cell, &crate::Check)| {
                let (budget, seen) = (check.budget.clone(), check.seen.clone());
                Some(Tried {
                    value: axis.number(cell)?,
                    outcome: check.outcome,
                    budget,
                    seen,
                    repeats: cell.planned,
                    cpu_cores: Default::default(),
                })
            };
            let mut tried = Vec::from_iter(judged.iter().filter_map(tried));
            tried.sort_by(|a, b| a.value.total_cmp(&b.value));
            format!("It {}.", describe_boundary(&Boundary::of(axis.key, &tried), axis.key, &tried))
        }
        _ => {
            let passing = Vec::from_iter(
                judged.iter().filter(|it| it.1.outcome == Outcome::Passed).map(|it| it.0),
            );
            let bounds = Vec::from_iter(axes.iter().filter_map(|axis| bound(axis, &passing)));
            let bounds = if bounds.is_empty() {
                String::new()
            } else {
                format!(", and at none {}", bounds.join(" or "))
            };
            let open = match judged.iter().filter(|it| it.1.outcome == Outcome::NoVerdict).count() {
                0 => String::new(),
                count => format!("; there is no verdict at {count}"),
            };
            format!(
                "It meets the budgets at {} of {} settings{bounds}{open}.",
                passing.len(),
                judged.len()
            )
        }
    }
}

/// Such as `above rtt=200ms`, unless the axis's worst value passes somewhere.
fn bound(axis: &Axis, passing: &[&Cell]) -> Option<String> {
    let positions = passing.iter().filter_map(|cell| axis.position(cell));
    let (word, furthest, end) = if axis.key.is_worse_when_lower() {
        ("below", positions.min()?, 0)
    } else {
        ("above", positions.max()?, axis.values.len() - 1)
    };
    (furthest != end).then(|| format!("{word} {}={}", axis.key.short_name(), axis.values[furthest]))
}

fn extremes(sweep: &Sweep, cells: &[&Cell]) -> String {
    let describe = |metric: &'static Metric| {
        let values = || cells.iter().filter_map(|cell| Some((cell.span(metric)?.high, *cell)));
        let ends = [
            values().min_by(|a, b| a.0.total_cmp(&b.0))?,
            values().max_by(|a, b| a.0.total_cmp(&b.0))?,
        ];
        let [least, most] = ends.map(|(value, cell)| {
            let differing = sweep
                .numeric
                .iter()
                .chain(&sweep.others)
                .filter(|it| cells.iter().any(|other| it.value(other) != it.value(cell)));
            let place = differing
                .filter_map(|it| Some(format!(" {}={}", it.key.short_name(), it.value(cell)?)));
            let missing = cell.leading_series().map(|it| cell.shortfall(it).as_suffix());
            format!(
                "{} at{}{}",
                figure(Some(value), metric.unit),
                String::from_iter(place),
                missing.unwrap_or_default()
            )
        });
        Some(format!("Its {} goes from {least} to {most}.", metric.name()))
    };
    sweep.metrics().into_iter().find_map(describe).unwrap_or(headline::NO_ANSWER.to_owned())
}

/// What a terminal shows of a run's sweeps.
#[derive(Default)]
pub struct SweepText {
    /// A table for each grid of two numbers, with its title.
    pub grids: Vec<(String, Table)>,
    /// For each cell, whether a grid stands for it.
    pub is_in_grid: Vec<bool>,
    /// The answer for each workload.
    pub sentences: Vec<String>,
}

impl SweepText {
    /// It is empty if only protocols' options are swept.
    pub fn of(folder: &Folder, cells: &[Cell], verdict: &Verdict) -> Self {
        let mut text = Self { is_in_grid: vec![false; cells.len()], ..Self::default() };
        if folder.scenario.swept_keys().is_empty() && folder.search.is_none() {
            return text;
        }
        let (sweeps, checks) = (Sweep::all(cells), WorstChecks::of(verdict));
        let mut shown = std::collections::BTreeSet::new();
        for sweep in sweeps.iter().filter(|_| folder.search.is_none()) {
            let ([across, down, ..], [metric, ..]) = (&sweep.numeric[..], &sweep.metrics()[..])
            else {
                continue;
            };
            shown.extend(sweep.cells.iter().map(|cell| cell.title()));
            for (title, cells) in sweep.facets(&[across, down]) {
                if across.values.len() <= MAX_GRID.0 && down.values.len() <= MAX_GRID.1 {
                    text.grids.push((
                        format!(
                            "{title}: {}{}{}",
                            metric.name(),
                            shortfall_footnote(&cells),
                            checks.legend(&cells)
                        ),
                        grid(&cells, [across, down], metric, &checks),
                    ));
                }
            }
        }
        text.is_in_grid = cells.iter().map(|cell| shown.contains(&cell.title())).collect();
        text.sentences = answers(folder, &sweeps, &checks)
            .into_iter()
            .map(|(about, said)| format!("{about}: {said}"))
            .collect();
        text
    }
}

fn grid(
    cells: &[&Cell],
    [across, down]: [&Axis; 2],
    metric: &'static Metric,
    checks: &WorstChecks,
) -> Table {
    let corner = format!("{} \\ {}", down.key.short_name(), across.key.short_name());
    let mut table = Table::new(
        &Vec::from_iter([&corner].into_iter().chain(&across.values).map(String::as_str)),
        1,
    );
    table.rows = down
        .values
        .iter()
        .map(|value| [vec![value.clone()], vec![String::new(); across.values.len()]].concat())
        .collect();
    for cell in cells {
        if let Some((column, row)) = across.position(cell).zip(down.position(cell)) {
            let mark =
                checks.get(cell).map(|check| format!(" {}", crate::verdict::mark(check.outcome)));
            table.rows[row][column + 1] = super::span(cell.span(metric), metric.unit)
                + if cell.has_few_losses() { "*" } else { "" }
                + shortfall_mark(cell)
                + &mark.unwrap_or_default();
        }
    }
    table
}
