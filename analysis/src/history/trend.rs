//! Each metric over the commits of many runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use paddlebench_scenario::Metric;

use super::steps::{self, Step};
use super::{Reading, followed_metrics};
use crate::folder::Origin;
use crate::gate::differences;
use crate::{Cell, Error, Folder};

/// Metrics over runs, with the commits at which they stepped.
pub struct Trend {
    /// Oldest commit first.
    pub(super) runs: Vec<Run>,
    pub(super) series: Vec<TrendSeries>,
}

pub(super) struct Run {
    pub(super) path: PathBuf,
    pub(super) origin: Origin,
    pub(super) started: String,
    /// How the previous run of the same scenario was set up otherwise.
    pub(super) differences: Vec<String>,
}

/// One metric of one point on one network.
pub(super) struct TrendSeries {
    pub(super) scenario: String,
    pub(super) point: String,
    pub(super) network: String,
    pub(super) metric: &'static Metric,
    pub(super) entries: Vec<Entry>,
}

pub(super) struct Entry {
    /// The position in [`Trend::runs`].
    pub(super) run: usize,
    pub(super) reading: Reading,
    /// That run's budgets on the metric, as written, and the tightest absolute limit among them.
    pub(super) budgets: Vec<String>,
    pub(super) limit: Option<f64>,
    pub(super) step: Option<Step>,
}

impl Run {
    pub(super) fn name(&self) -> String {
        let folder = self.path.file_name().unwrap_or(self.path.as_os_str());
        self.origin.describe().unwrap_or_else(|| folder.to_string_lossy().into_owned())
    }
}

impl Trend {
    /// Reads results folders. With no `metrics`, it follows the usual ones and those with a budget.
    pub fn of(paths: &[PathBuf], metrics: &[&'static Metric]) -> Result<Self, Error> {
        // Each folder is read twice, so that a long history is never in memory at once.
        let (mut ordered, mut followed) = (Vec::new(), metrics.to_vec());
        for path in paths {
            let folder = Folder::open(path)?;
            for metric in followed_metrics(&folder) {
                if metrics.is_empty() && !followed.contains(&metric) {
                    followed.push(metric);
                }
            }
            let Folder { origin, run, .. } = folder;
            let time = origin.commit_time.unwrap_or(run.started.clone());
            // Where nothing else orders them, run-9 comes before run-10.
            ordered.push((time, origin.commit_count, run.started, path.as_os_str().len(), path));
        }
        ordered.sort();

        let mut trend = Self { runs: Vec::new(), series: Vec::new() };
        let mut previous: BTreeMap<String, Folder> = BTreeMap::new();
        for (.., path) in ordered {
            let folder = Folder::open(path)?;
            trend.add(&folder, previous.get(&folder.scenario.name), &followed);
            previous.insert(folder.scenario.name.clone(), folder);
        }
        trend.series.retain(|series| series.entries.iter().any(|it| it.reading.value.is_some()));
        trend.series.iter_mut().for_each(TrendSeries::find_steps);
        Ok(trend)
    }

    fn add(&mut self, folder: &Folder, previous: Option<&Folder>, metrics: &[&'static Metric]) {
        let run = self.runs.len();
        let differences = previous.map(|previous| {
            let mut found = differences::in_conditions(folder, previous, "The run before it");
            if folder.run.scenario["workloads"] != previous.run.scenario["workloads"] {
                found.push("The run before it has other workloads or commands.".to_owned());
            }
            found
        });
        self.runs.push(Run {
            path: folder.path.clone(),
            origin: folder.origin.clone(),
            started: folder.run.started.clone(),
            differences: differences.unwrap_or_default(),
        });
        for cell in &folder.cells() {
            for metric in metrics {
                self.series_of(cell, metric).entries.push(Entry::of(run, cell, metric));
            }
        }
    }

    fn series_of(&mut self, cell: &Cell, metric: &'static Metric) -> &mut TrendSeries {
        let key = (&cell.folder.scenario.name, &cell.point.name, &cell.network.label(), metric);
        let known = self
            .series
            .iter()
            .position(|it| (&it.scenario, &it.point, &it.network, it.metric) == key);
        let position = known.unwrap_or_else(|| {
            let [scenario, point, network] = [key.0, key.1, key.2].map(String::clone);
            self.series.push(TrendSeries { scenario, point, network, metric, entries: Vec::new() });
            self.series.len() - 1
        });
        &mut self.series[position]
    }
}

impl Entry {
    fn of(run: usize, cell: &Cell, metric: &'static Metric) -> Self {
        let scenario = &cell.folder.scenario;
        let (mut budgets, mut limit) = (Vec::new(), None);
        for budget in &scenario.budgets {
            let requirement = &budget.requirement;
            if requirement.metric != metric
                || !budget.selector.matches(cell.network, cell.point, scenario)
            {
                continue;
            }
            budgets.push(budget.text.clone());
            if requirement.reference.is_none() {
                let tighter = if requirement.is_ceiling { f64::min } else { f64::max };
                limit = Some(tighter(limit.unwrap_or(requirement.offset), requirement.offset));
            }
        }
        Self { run, reading: Reading::of(cell, metric), budgets, limit, step: None }
    }
}

impl TrendSeries {
    pub(super) fn title(&self) -> String {
        format!("{}: {} of {} on {}", self.scenario, self.metric.name(), self.point, self.network)
    }

    fn find_steps(&mut self) {
        let mut measured = Vec::from_iter(self.entries.iter_mut());
        measured.retain(|entry| entry.reading.finite_value().is_some());
        let values = Vec::from_iter(measured.iter().filter_map(|entry| entry.reading.value));
        for step in steps::find(&values, measured.last().and_then(|entry| entry.reading.radius)) {
            measured[step.at].step = Some(step);
        }
    }
}
