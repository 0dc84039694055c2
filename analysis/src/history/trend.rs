//! Each metric over the commits of many runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use paddlebench_model::{Metric, Scale};

use super::followed_metrics;
use super::steps::{self, Step};
use crate::folder::Origin;
use crate::{Cell, Difference, Error, Folder, Reading};

/// Metrics over runs, with the commits at which they stepped.
pub struct Trend {
    /// Oldest commit first.
    pub runs: Vec<Run>,
    /// Each metric that any run has.
    pub series: Vec<TrendSeries>,
}

/// One run of a trend.
pub struct Run {
    /// Its results folder.
    pub path: PathBuf,
    /// What it measured.
    pub origin: Origin,
    /// When it started.
    pub started: String,
    /// How the previous run of the same scenario was set up otherwise.
    pub differences: Vec<Difference>,
}

/// One metric of one point on one network.
pub struct TrendSeries {
    /// The scenario's name.
    pub scenario: String,
    /// The point's name.
    pub point: String,
    /// The network's label.
    pub network: String,
    /// The metric.
    pub metric: &'static Metric,
    /// A custom metric's unit in the first run that gives one.
    pub unit: Option<String>,
    /// One for each run that has the point and the network.
    pub entries: Vec<Entry>,
}

/// One run's part of a series.
pub struct Entry {
    /// The position in [`Trend::runs`].
    pub run: usize,
    /// What it measured.
    pub reading: Reading,
    /// That run's budgets on the metric, as written.
    pub budgets: Vec<String>,
    /// The tightest absolute limit among them.
    pub limit: Option<f64>,
    /// The step that starts here, if one does.
    pub step: Option<Step>,
}

impl Run {
    /// Its commit and label, or else its folder's name.
    pub fn name(&self) -> String {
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
            let mut found = Difference::in_conditions(folder, previous);
            let workloads =
                |it: &Folder| it.scenario.without_secrets().to_json()["workloads"].take();
            if workloads(folder) != workloads(previous) {
                found.push(Difference::Workloads);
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
                let series = self.series_of(cell, metric);
                series.unit =
                    series.unit.take().or(folder.scenario.unit_of(metric).map(str::to_owned));
                series.entries.push(Entry::of(run, cell, metric, series.unit.as_deref()));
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
            self.series.push(TrendSeries {
                scenario,
                point,
                network,
                metric,
                unit: None,
                entries: Vec::new(),
            });
            self.series.len() - 1
        });
        &mut self.series[position]
    }
}

impl Entry {
    fn of(run: usize, cell: &Cell, metric: &'static Metric, unit: Option<&str>) -> Self {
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
        let scale =
            Scale::factor(scenario.unit_of(metric).unwrap_or_default(), unit.unwrap_or_default());
        Self {
            run,
            reading: Reading::of(cell, metric, unit),
            budgets,
            limit: limit.zip(scale).map(|(limit, scale)| limit * scale),
            step: None,
        }
    }
}

impl TrendSeries {
    /// All that identifies it.
    pub fn title(&self) -> String {
        format!("{}: {} of {} on {}", self.scenario, self.metric.name(), self.point, self.network)
    }

    fn find_steps(&mut self) {
        let mut measured = Vec::from_iter(self.entries.iter_mut());
        measured.retain(|entry| entry.reading.finite_value().is_some());
        let values = Vec::from_iter(measured.iter().filter_map(|entry| entry.reading.value));
        for step in steps::find(&values, measured.last().and_then(|entry| entry.reading.radius())) {
            measured[step.at].step = Some(step);
        }
    }
}
