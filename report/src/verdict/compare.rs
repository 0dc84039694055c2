//! Two runs, or the values of one option, side by side.

use std::collections::BTreeSet;

use paddlebench_model::{Metric, Series, Unit};
use paddlebench_results::{Cell, Contrast, Difference, Folder, Lower, missing_repeats};
use paddlebench_scenario::{Diagnostic, Selector, SweepKey};

use crate::text::Describe;
use crate::text::network::describe_difference;
use crate::{Table, figure};

/// One side of a [`Comparison`]: a results folder, or one network of it.
pub struct ComparisonSide<'a> {
    /// What to call this side in the output.
    pub name: String,
    /// Its results.
    pub folder: &'a Folder,
    /// The one network to use, or `None` for all.
    pub network: Option<&'a str>,
}

/// Two runs, or the values of one option, side by side.
pub struct Comparison {
    /// One row for each point and metric.
    pub table: Table,
    /// Sentences that explain the table, and how the two sides' set-ups differ.
    pub notes: Vec<String>,
}

impl Comparison {
    /// Compares each point that both sides have. With no `metrics`, each gets its usual ones.
    pub fn of_runs(
        a: &ComparisonSide,
        b: &ComparisonSide,
        metrics: &[&'static Metric],
    ) -> Result<Self, Diagnostic> {
        let (ours, theirs) = (a.cells()?, b.cells()?);
        let has_one_network =
            |cells: &[Cell]| cells.iter().all(|cell| cell.network.name == cells[0].network.name);
        let any_network = has_one_network(&ours) && has_one_network(&theirs);
        let is_single = |cells: &[Cell]| cells.iter().all(|cell| cell.has_network_of(&cells[0]));
        let mut comparison = Self::new(["A", "B"]);
        // One network is compared with each of a grid's, and two grids are compared place by place.
        let (is_ours_single, is_theirs_single) = (is_single(&ours), is_single(&theirs));
        let places =
            Vec::from_iter(theirs.iter().filter(|it| it.point.name == theirs[0].point.name));
        let mut wanted = Vec::new();
        for cell in &ours {
            if any_network && (is_ours_single || is_theirs_single) {
                wanted.extend(places.iter().map(|it| (cell, &it.network.coordinates)));
            } else {
                wanted.push((cell, &cell.network.coordinates));
            }
        }
        for (cell, place) in wanted {
            let beside = theirs.iter().filter(|other| {
                (any_network || other.network.name == cell.network.name)
                    && other.network.coordinates == *place
            });
            if let Some(other) = cell.matching_cell(beside) {
                let title = match (any_network && is_ours_single, is_theirs_single) {
                    (true, true) => cell.point.label.clone(),
                    (true, false) => other.title(),
                    (false, _) => cell.title(),
                };
                comparison.add(title, [(cell, "A"), (other, "B")], metrics);
                let unlike =
                    format!("Where A ran {}, B ran {}.", cell.point.name, other.point.name);
                if cell.point.name != other.point.name && !comparison.notes.contains(&unlike) {
                    comparison.notes.push(unlike);
                }
            }
        }
        if comparison.table.rows.is_empty() {
            let help = "name a network on each side, as in `DIR:lan DIR:wan`, and check that both ran the same workloads";
            return Err(Diagnostic::new(
                "these runs have no valid workload and network in common",
                help,
            ));
        }
        comparison.notes.extend([format!("A is {}; B is {}.", a.name, b.name)]);
        comparison.notes.extend(
            Difference::between(a.folder, b.folder)
                .iter()
                .map(|it| describe_difference("B", it) + "."),
        );
        Ok(comparison)
    }

    /// Compares each value of the option `key` with its first value.
    pub fn along(
        folder: &Folder,
        key: &str,
        metrics: &[&'static Metric],
    ) -> Result<Self, Diagnostic> {
        let (key, scenario, cells) =
            (Selector::key_in(key, &folder.scenario)?, &folder.scenario, folder.cells());
        let value = |cell: &Cell| Selector::value(key, cell.network, cell.point, scenario);
        let mut comparison = Self::new(["first", "other"]);
        for cell in &cells {
            let spans_workloads = ["workload", "protocol"].contains(&key);
            let spans_networks = !SweepKey::new(key).is_of_network();
            let mut candidates = cells.iter().filter(|other| {
                (spans_workloads || other.point.workload == cell.point.workload)
                    && (spans_networks || other.network.name == cell.network.name)
            });
            let (Some(first), Some(this)) = (candidates.find_map(value), value(cell)) else {
                continue;
            };
            let Some((network, point)) =
                scenario.counterpart((cell.network, cell.point), key, &first)
            else {
                continue;
            };
            let reference = cells.iter().find(|other| {
                std::ptr::eq(other.network, network) && std::ptr::eq(other.point, point)
            });
            if let Some(reference) = reference.filter(|_| first != this) {
                let subject = match key {
                    "network" if !cell.network.coordinates.is_empty() => cell.title(),
                    _ if SweepKey::is_column(key) => reference.title().replacen(
                        &format!(" {}={first}", SweepKey::new(key).short_name()),
                        "",
                        1,
                    ),
                    _ => reference.title(),
                };
                comparison.add(
                    format!("{subject}: {first} against {this}"),
                    [(reference, &first), (cell, &this)],
                    metrics,
                );
            }
        }
        if comparison.table.rows.is_empty() {
            return Err(Diagnostic::new(
                format!("no valid trials of this run differ in `{key}` alone"),
                "choose an option that it sweeps",
            ));
        }
        Ok(comparison)
    }

    fn new([a, b]: [&str; 2]) -> Self {
        let note = "A difference is the mean over repeats, with its 95% interval. A side is named as lower only if the overall difference and that whole interval exceed the harness's lateness and the clock error.";
        Self {
            table: Table::new(&["workload", "metric", a, b, "difference", "lower"], 2),
            notes: vec![note.to_owned()],
        }
    }

    fn add(
        &mut self,
        mut title: String,
        [(a, a_name), (b, b_name)]: [(&Cell, &str); 2],
        metrics: &[&'static Metric],
    ) {
        let usual = a.usual_metrics(&["undelivered", "order_error"]);
        let metrics = if metrics.is_empty() { &usual[..] } else { metrics };
        let (rows_before, subject) = (self.table.rows.len(), title.clone());
        for metric in metrics {
            let Some(Contrast { values, difference, lower }) = Contrast::of([a, b], metric) else {
                continue;
            };
            let names = [a_name, b_name];
            // The interval is that of the repeats' own mean difference.
            let (change, radius) = match difference {
                _ if lower == Lower::TooFewSamples => (f64::NAN, None),
                Some((mean, radius)) => (mean, Some(radius)),
                None => (values[1].high - values[0].high, None),
            };
            let lower = match lower {
                Lower::Side(at) => names[at].to_owned(),
                Lower::DeliversLess(at) => format!("{} delivers less", names[at]),
                Lower::CannotTell => "cannot tell".to_owned(),
                Lower::TooFewRepeats => "too few repeats".to_owned(),
                Lower::TooFewSamples => "too few samples".to_owned(),
            };
            let [first, second] = values.map(|value| crate::text::span(Some(value), metric.unit));
            let difference = crate::text::change(change, radius, metric.unit);
            self.table.rows.push(vec![
                std::mem::take(&mut title),
                metric.name().to_owned(),
                first,
                second,
                difference,
                lower,
            ]);
        }
        if self.table.rows.len() == rows_before {
            return;
        }
        let timed = metrics.iter().filter(|metric| metric.unit == Unit::Millis);
        let all_series = timed.map(|metric| metric.series().unwrap_or(Series::Latency));
        for series in BTreeSet::from_iter(all_series) {
            let [a, b] = [a, b].map(|cell| cell.shortfall(series).share());
            if a > 0.0 || b > 0.0 {
                let name = series.counts().failed_share.name.to_owned();
                let [first, second] = [a, b].map(|share| figure(Some(share), Unit::Share));
                let difference = crate::text::change(b - a, None, Unit::Share);
                self.table.rows.push(vec![
                    String::new(),
                    name,
                    first,
                    second,
                    difference,
                    String::new(),
                ]);
            }
        }
        for (cell, other, name) in [(a, b, b_name), (b, a, a_name)] {
            let missing = missing_repeats(cell, other, name).map(|it| it.describe());
            self.notes.extend(missing.map(|missing| format!("For {subject}, {missing}.")));
        }
    }
}

impl ComparisonSide<'_> {
    fn cells(&self) -> Result<Vec<Cell<'_>>, Diagnostic> {
        let mut cells = self.folder.cells();
        if let Some(name) = self.network {
            let scenario = &self.folder.scenario;
            if !scenario.network_names().contains(&name) {
                scenario.network(name)?;
            }
            cells.retain(|cell| cell.network.name == name || cell.network.label() == name);
        }
        Ok(cells)
    }
}
