//! The results folder.

mod by_trial;
pub mod columns;
pub mod csv_file;
mod edges;
mod hdr;
mod hlog;
mod long_form;
mod origin;
mod replace;
mod run_info;
mod table;
mod upgrade;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use paddlebench_netcode::HostId;
use paddlebench_scenario::{Budget, Program, Scenario, Selector, Trial};

pub use self::by_trial::RowsByTrial;
pub use self::origin::{Code, Origin};
pub use self::replace::replace_file;
use self::run_info::Manifest;
pub use self::run_info::{HostInfo, RunInfo, RunOptions};
pub(crate) use self::table::Table;
pub use self::writer::Writer;
use crate::column::{ATTEMPT, NETWORK, POINT, REPEAT, TRIAL, VALID};
use crate::histograms::{HistogramId, Histograms};
use crate::{Error, Row, column};

const SUMMARY: &str = "summary.csv";
const COMPARISON: &str = "comparison.csv";
const METRICS: &str = "metrics.csv";
/// The file that holds a run's verdict.
pub const VERDICT: &str = "verdict.json";
/// The file that holds its report.
pub const REPORT: &str = "report.html";

const LATENCY: &str = "latency.hlog";
const DETAIL: &str = "detail.hlog";

/// A results folder, read whole and checked.
#[derive(Debug)]
pub struct Folder {
    /// Where it is.
    pub path: PathBuf,
    /// What was run, where and with which version.
    pub run: RunInfo,
    /// The scenario, as the run resolved it.
    pub scenario: Scenario,
    /// Which of the scenario's trials the run selected.
    pub only: Selector,
    /// Which version of the user's code was measured.
    pub origin: Origin,
    /// The rows of `summary.csv`: one for every attempt.
    pub summary: Vec<Row>,
    /// What `limit` was asked for, if it made the folder. Only the points and networks that have trials then
    /// count.
    pub search: Option<serde_json::Value>,
    /// The rows of `pairs.csv`.
    pub pairs: RowsByTrial,
    /// The rows of `edges.csv`.
    pub edges: RowsByTrial,
    /// The rows of `retried.csv`.
    retried: RowsByTrial,
    edge_index: edges::EdgeIndex,
    /// The rows of `links.csv`.
    pub links: RowsByTrial,
    /// The rows of `access.csv`.
    pub access: RowsByTrial,
    /// The rows of `hosts.csv`.
    pub hosts: RowsByTrial,
    /// The names of the programs' custom metrics.
    pub custom_metrics: BTreeSet<String>,
    /// The rows of `timeline.csv`.
    pub timeline: Vec<Row>,
    /// The rows of `replay.csv`.
    pub replay: Vec<Row>,
    /// The rows of `flows.csv`.
    pub flows: RowsByTrial,
    pub(crate) custom: RowsByTrial,
    histograms: BTreeMap<u32, Vec<hlog::Stored>>,
    /// What the run was started with, beside its scenario and its hosts.
    pub options: RunOptions,
}

impl Folder {
    /// Reads and checks every file of the folder.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let Manifest { run, origin, rows, options, search, .. } = Manifest::read(path)?;
        let manifest = path.join(run_info::FILE);
        let scenario = Scenario::from_json("its scenario", &run.scenario);
        let scenario = scenario.map_err(|error| Error::damaged(&manifest, error))?;
        let only =
            Selector::parse(&run.only, &scenario).map_err(|e| Error::damaged(&manifest, e))?;
        let load = |file: &str| {
            let uncounted = || Error::damaged(&manifest, format!("it has no row count for {file}"));
            let count = *rows.get(file).ok_or_else(uncounted)?;
            let path = path.join(file);
            // A run may have ended before it had made all its files.
            let bytes = if count == 0 { Ok(Vec::new()) } else { fs::read(&path) };
            bytes.map_err(|error| Error::damaged(&path, error)).map(|bytes| (path, bytes, count))
        };
        let read = |file: &str, needed: &[&str]| {
            let (path, bytes, count) = load(file)?;
            let needed = if count == 0 { &[] } else { needed };
            csv_file::decode(&bytes, count, needed).map_err(|cause| Error::damaged(&path, cause))
        };
        let mut histograms: BTreeMap<u32, Vec<hlog::Stored>> = BTreeMap::new();
        for file in [LATENCY, DETAIL] {
            let (path, bytes, count) = load(file)?;
            for stored in
                hlog::decode(&bytes, count).map_err(|cause| Error::damaged(&path, cause))?
            {
                histograms.entry(stored.trial).or_default().push(stored);
            }
        }
        let summary = read(
            SUMMARY,
            &[TRIAL.name, POINT.name, NETWORK.name, REPEAT.name, ATTEMPT.name, VALID.name],
        )?;
        let table = |it: Table| read(&it.file(), &[&[TRIAL.name], it.needed()].concat());
        let by_trial = |it| table(it).map(RowsByTrial::new);
        let mut folder = Self {
            edge_index: Default::default(),
            custom_metrics: columns::custom_metrics_in(&summary),
            summary,
            search,
            pairs: by_trial(Table::Pairs)?,
            edges: by_trial(Table::Edges)?,
            retried: by_trial(Table::Retried)?,
            options,
            links: by_trial(Table::Links)?,
            timeline: table(Table::Timeline)?,
            replay: table(Table::Replay)?,
            access: by_trial(Table::Access)?,
            hosts: by_trial(Table::Hosts)?,
            flows: by_trial(Table::Flows)?,
            custom: by_trial(Table::Custom)?,
            path: path.to_owned(),
            run,
            origin,
            scenario,
            only,
            histograms,
        };
        upgrade::folder(&mut folder);
        folder.edge_index = edges::EdgeIndex::of(&folder);
        Ok(folder)
    }

    /// How many trials the run set out to do.
    pub fn planned_trials(&self) -> usize {
        self.planned_repeats().into_iter().sum::<u32>() as usize
    }

    /// The last attempt of each trial that was finished.
    pub fn finished(&self) -> impl Iterator<Item = &Row> {
        self.summary.iter().filter(|row| row.is_final())
    }

    /// The scenario's budgets, or none if the run was started with `--no-budgets`.
    pub fn budgets(&self) -> &[Budget] {
        if self.options.no_budgets { &[] } else { &self.scenario.budgets }
    }

    /// Writes `comparison.csv` and `metrics.csv`.
    pub fn write_merged_files(&self) -> Result<(), Error> {
        let comparison = self.comparison();
        let header = columns::comparison(&self.custom_metrics, &columns::swept_in(&comparison));
        replace_file(&self.path.join(COMPARISON), &csv_file::whole(&header, &comparison)[..])?;
        replace_file(&self.path.join(METRICS), &self.long_form()[..])
    }

    /// The merged histograms of the trials that these summary rows are of.
    pub fn histograms(&self, trials: &[&Row]) -> Histograms {
        self.histograms_where(trials, |_| true)
    }

    /// The same, but only those that are wanted, since unpacking is slow.
    pub(crate) fn histograms_where(
        &self,
        trials: &[&Row],
        is_wanted: impl Fn(HistogramId) -> bool,
    ) -> Histograms {
        let mut merged = Histograms::default();
        let stored = trials
            .iter()
            .filter_map(|row| self.histograms.get(&row.cell(column::TRIAL).parse().ok()?));
        for stored in stored.flatten().filter(|stored| is_wanted(stored.of)) {
            merged.add(stored.of, &stored.unpack().unwrap_or_default());
        }
        merged
    }
}

/// What a program's log and its artifacts are named after: its host, and its role unless it is
/// the only one there that owes reports.
pub fn program_file_name(trial: &Trial, host: HostId, program: &Program) -> String {
    let name = unique_file_name(trial.scenario.hosts.name(host), host.index());
    let instances = trial.point.instances(&trial.scenario.hosts);
    let is_shared = instances.iter().filter(|(own, it)| *own == host && !it.is_plain()).count() > 1;
    let Some(role) = program.role.as_ref().filter(|_| program.is_plain() || is_shared) else {
        return name;
    };
    let position = trial.point.programs().iter().position(|it| it == program);
    format!("{name}.{}", unique_file_name(role, position.unwrap_or(0)))
}

/// Like [`file_name`], for one of several names. One that had to be changed gets its `position`, so
/// that no two are the same.
pub fn unique_file_name(name: &str, position: usize) -> String {
    let safe = file_name(name);
    if safe == name { safe } else { format!("{safe}.{}", position + 1) }
}

/// Turns a name that a user chose into one that is safe for a file.
pub fn file_name(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().take(50).map(safe).collect()
}
