//! Finds what differs between a workload's cells, so that they can be shown along it.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_model::Metric;
use paddlebench_results::{Cell, Outcome};
use paddlebench_scenario::{Selector, SweepKey};

use crate::{Check, Verdict};

/// One workload on one grid, or on all the networks that are no grid.
pub(crate) struct Sweep<'a> {
    pub(crate) cells: Vec<&'a Cell<'a>>,
    /// Those whose values are all numbers, and the others.
    pub(crate) numeric: Vec<Axis>,
    pub(crate) others: Vec<Axis>,
}

/// Something that has several values among the cells.
#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) key: SweepKey,
    /// Numbers are in order.
    pub(crate) values: Vec<String>,
}

impl<'a> Sweep<'a> {
    pub(crate) fn all(cells: &'a [Cell<'a>]) -> Vec<Self> {
        let (mut positions, mut groups) = (BTreeMap::new(), Vec::<Vec<&Cell>>::new());
        for cell in cells {
            let grid = (!cell.network.coordinates.is_empty()).then_some(&cell.network.name);
            let position = *positions.entry((&cell.point.workload, grid)).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push(cell);
        }
        groups.into_iter().map(Self::of).collect()
    }

    fn of(cells: Vec<&'a Cell<'a>>) -> Self {
        let mut names = Vec::new();
        for cell in &cells {
            let swept = cell.network.coordinates.iter().chain(cell.point.coordinates.iter());
            for name in
                swept.map(|(key, _)| key.name()).chain(cell.point.chosen_options.iter().copied())
            {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        let axes = names
            .into_iter()
            .chain(["network"])
            .filter_map(|name| Axis::of(SweepKey::new(name), &cells));
        let (numeric, others) = axes.partition(Axis::is_numeric);
        Self { cells, numeric, others }
    }

    /// Splits the cells by their values on all axes but `kept`. Each part has a title.
    pub(crate) fn facets(&self, kept: &[&Axis]) -> Vec<(String, Vec<&'a Cell<'a>>)> {
        let is_kept = |name: &str| kept.iter().any(|it| it.key.name() == name);
        let mut facets: Vec<(String, Vec<&Cell>)> = Vec::new();
        for &cell in &self.cells {
            let mut title = cell.point.workload.clone();
            for axis in self.others.iter().chain(&self.numeric).filter(|it| !is_kept(it.key.name()))
            {
                match (axis.key.short_name(), axis.value(cell)) {
                    ("network", _) | (_, None) => {}
                    ("transport", Some(value)) => {
                        title.insert_str(cell.point.workload.len(), &format!("/{value}"))
                    }
                    (name, Some(value)) => title += &format!(" {name}={value}"),
                }
            }
            if !is_kept("network") {
                title += &format!(" on {}", cell.network.name);
            }
            match facets.iter_mut().rfind(|(known, _)| *known == title) {
                Some((_, cells)) => cells.push(cell),
                None => facets.push((title, vec![cell])),
            }
        }
        facets
    }

    /// What to draw: the metrics that have a budget here, and then the usual ones.
    pub(crate) fn metrics(&self) -> Vec<&'static Metric> {
        let folder = self.cells[0].folder;
        let budgeted = folder.budgets().iter().filter(|budget| {
            self.cells.iter().any(|it| budget.covers(it.network, it.point, &folder.scenario))
        });
        let measured = self.cells.iter().find(|cell| !cell.valid.is_empty());
        let usual = measured.map(|cell| cell.usual_metrics(&["undelivered_share", "order_error"]));
        let mut metrics = Vec::new();
        for metric in budgeted.map(|it| it.requirement.metric).chain(usual.into_iter().flatten()) {
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        metrics
    }
}

impl Axis {
    fn of(key: SweepKey, cells: &[&Cell]) -> Option<Self> {
        let (mut axis, mut seen) = (Self { key, values: Vec::new() }, BTreeSet::new());
        axis.values = cells
            .iter()
            .filter_map(|cell| axis.value(cell))
            .filter(|it| seen.insert(it.clone()))
            .collect();
        if axis.is_numeric() {
            let number = |text: &String| key.parse(text).unwrap_or_default();
            axis.values.sort_by(|a, b| number(a).total_cmp(&number(b)));
        }
        (axis.values.len() > 1).then_some(axis)
    }

    pub(crate) fn is_numeric(&self) -> bool {
        self.values.iter().all(|value| self.key.parse(value).is_ok())
    }

    pub(crate) fn value(&self, cell: &Cell) -> Option<String> {
        Selector::value(self.key.name(), cell.network, cell.point, &cell.folder.scenario)
    }

    /// In the unit of the key's column.
    pub(crate) fn number(&self, cell: &Cell) -> Option<f64> {
        self.key.parse(&self.value(cell)?).ok()
    }

    pub(crate) fn position(&self, cell: &Cell) -> Option<usize> {
        let value = self.value(cell)?;
        self.values.iter().position(|it| *it == value)
    }
}

/// The worst check of each cell.
pub(crate) struct WorstChecks<'a>(BTreeMap<&'a str, &'a Check>);

impl<'a> WorstChecks<'a> {
    pub(crate) fn of(verdict: &'a Verdict) -> Self {
        let mut worst: BTreeMap<&str, &Check> = BTreeMap::new();
        for check in &verdict.checks {
            let known = worst.entry(&check.subject).or_insert(check);
            *known = if check.outcome > known.outcome { check } else { known };
        }
        Self(worst)
    }

    /// Such as `; ✗ fails latency_p99 < 1s`, since a grid may show another metric than the one that failed.
    pub(crate) fn legend(&self, cells: &[&Cell]) -> String {
        let with = |outcome| {
            let checks =
                cells.iter().filter_map(|cell| self.get(cell)).filter(|it| it.outcome == outcome);
            Vec::from_iter(BTreeSet::from_iter(checks.map(|it| &it.budget[..]))).join(" or ")
        };
        let (mut legend, broken) = (String::new(), with(Outcome::Failed));
        if !broken.is_empty() {
            legend += &format!("; ✗ fails {broken}");
        }
        if !with(Outcome::NoVerdict).is_empty() {
            legend += "; ? has no verdict";
        }
        legend
    }

    /// The metric of the cell's failed budget, or else its headline.
    pub(crate) fn metric_of(&self, cell: &Cell) -> Option<&'static Metric> {
        self.get(cell)
            .filter(|it| it.outcome == Outcome::Failed)
            .and_then(Check::metric)
            .or_else(|| cell.headline())
    }

    pub(crate) fn get(&self, cell: &Cell) -> Option<&'a Check> {
        self.0.get(&cell.title()[..]).copied()
    }
}
