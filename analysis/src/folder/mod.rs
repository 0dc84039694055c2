//! The results folder.

mod by_trial;
pub(crate) mod columns;
pub(crate) mod csv_file;
mod hdr;
mod hlog;
mod long_form;
mod origin;
mod replace;
mod run_info;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use paddlebench_scenario::{Budget, Scenario, Selector};

use self::by_trial::RowsByTrial;
pub use self::origin::Origin;
pub(crate) use self::replace::replace_file;
use self::run_info::Manifest;
pub use self::run_info::{HostInfo, RunInfo};
pub use self::writer::Writer;
use crate::column::{
    ATTEMPT, FRAME, FROM, HOST, NAME, NETWORK, OK, POINT, REPEAT, SAMPLES, SECOND, TO, TRIAL,
    VALID, WAY,
};
use crate::histograms::{HistogramId, Histograms};
use crate::{Error, Row, Verdict, column, report};

const SUMMARY: &str = "summary.csv";
const COMPARISON: &str = "comparison.csv";
const METRICS: &str = "metrics.csv";
const VERDICT: &str = "verdict.json";
const REPORT: &str = "report.html";
const PAIRS: &str = "pairs.csv";
const LINKS: &str = "links.csv";
const ACCESS: &str = "access.csv";
const TIMELINE: &str = "timeline.csv";
const REPLAY: &str = "replay.csv";
const FLOWS: &str = "flows.csv";
const CUSTOM: &str = "custom.csv";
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
    #[doc(hidden)]
    pub origin: Origin,
    /// The rows of `summary.csv`: one for every attempt.
    pub summary: Vec<Row>,
    /// What `limit` was asked for, if it made the folder. Only the points and networks that have trials then
    /// count.
    #[doc(hidden)]
    pub search: Option<serde_json::Value>,
    pub(crate) pairs: RowsByTrial,
    /// By trial, one sender and receiver between which inputs were due and none arrived.
    pub(crate) empty_pairs: BTreeMap<String, (String, String)>,
    pub(crate) links: Vec<Row>,
    pub(crate) access: Vec<Row>,
    /// The names of the programs' custom metrics.
    pub(crate) custom_metrics: BTreeSet<String>,
    pub(crate) timeline: Vec<Row>,
    pub(crate) replay: Vec<Row>,
    pub(crate) flows: RowsByTrial,
    pub(crate) custom: RowsByTrial,
    histograms: BTreeMap<u32, Vec<hlog::Stored>>,
    skips_budgets: bool,
}

impl Folder {
    /// Reads and checks every file of the folder.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let Manifest { run, origin, rows, no_budgets, search, .. } = Manifest::read(path)?;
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
        let table = |file, needed: &[&str]| {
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
        // Folders from earlier releases lack some files.
        let optional = |file, needed| {
            if rows.contains_key(file) { table(file, needed) } else { Ok(Vec::new()) }
        };
        let summary = table(
            SUMMARY,
            &[TRIAL.name, POINT.name, NETWORK.name, REPEAT.name, ATTEMPT.name, VALID.name],
        )?;
        let pairs = table(PAIRS, &[TRIAL.name, FROM.name, TO.name])?;
        let mut empty_pairs = BTreeMap::new();
        for pair in &pairs {
            if pair.float(column::EXPECTED) > Some(0.0)
                && pair.float(column::DELIVERED) == Some(0.0)
            {
                let [trial, from, to] =
                    [pair.cell(TRIAL), pair.cell(FROM), pair.cell(TO)].map(str::to_owned);
                empty_pairs.entry(trial).or_insert((from, to));
            }
        }
        Ok(Self {
            custom_metrics: columns::custom_metrics_in(&summary),
            summary,
            search,
            pairs: RowsByTrial::new(pairs),
            empty_pairs,
            skips_budgets: no_budgets,
            links: table(LINKS, &[TRIAL.name, FROM.name, TO.name, OK.name])?,
            timeline: table(TIMELINE, &[TRIAL.name, SECOND.name])?,
            replay: optional(REPLAY, &[TRIAL.name, FRAME.name])?,
            access: optional(ACCESS, &[TRIAL.name, HOST.name, WAY.name])?,
            flows: RowsByTrial::new(optional(FLOWS, &[TRIAL.name, FROM.name, TO.name])?),
            custom: RowsByTrial::new(optional(CUSTOM, &[TRIAL.name, NAME.name, SAMPLES.name])?),
            path: path.to_owned(),
            run,
            origin,
            scenario,
            only,
            histograms,
        })
    }

    /// How many trials the run set out to do.
    pub fn planned_trials(&self) -> usize {
        self.planned_repeats().into_iter().sum::<u32>() as usize
    }

    /// The last attempt of each trial that was finished.
    pub fn finished(&self) -> impl Iterator<Item = &Row> {
        self.summary.iter().filter(|row| row.is_final())
    }

    /// The rows of `pairs.csv`.
    pub fn pairs(&self) -> &[Row] {
        &self.pairs
    }

    /// The rows of `links.csv`.
    pub fn links(&self) -> &[Row] {
        &self.links
    }

    /// The rows of `timeline.csv`.
    pub fn timeline(&self) -> &[Row] {
        &self.timeline
    }

    /// The rows of `flows.csv`.
    pub fn flows(&self) -> &[Row] {
        &self.flows
    }

    /// The scenario's budgets, or none if the run was started with `--no-budgets`.
    #[doc(hidden)]
    pub fn budgets(&self) -> &[Budget] {
        if self.skips_budgets { &[] } else { &self.scenario.budgets }
    }

    /// The stored verdict, which may have used a baseline. If there is none, the folder is judged
    /// on its own.
    pub fn verdict(&self) -> Result<Verdict, Error> {
        let path = self.path.join(VERDICT);
        match fs::read(&path) {
            Ok(bytes) => {
                serde_json::from_slice(&bytes).map_err(|error| Error::damaged(&path, error))
            }
            Err(_) => Ok(Verdict::of(self, self.budgets(), None)),
        }
    }

    /// Writes `comparison.csv`, `metrics.csv`, `verdict.json` and `report.html`, and returns the report's path.
    pub fn publish(&self, verdict: &Verdict) -> Result<PathBuf, Error> {
        let comparison = self.comparison();
        let header = columns::comparison(&self.custom_metrics, &columns::swept_in(&comparison));
        for (file, bytes) in [
            (COMPARISON, csv_file::whole(&header, &comparison)),
            (METRICS, self.long_form()),
            (VERDICT, serde_json::to_vec_pretty(verdict).expect("the keys are strings")),
            (REPORT, report::page(self, verdict).into_bytes()),
        ] {
            replace_file(&self.path.join(file), &bytes[..])?;
        }
        Ok(self.path.join(REPORT))
    }

    /// The merged histograms of the trials that these summary rows are of.
    pub(crate) fn histograms(&self, trials: &[&Row]) -> Histograms {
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

/// Like [`file_name`], for one of several names. One that had to be changed gets its `position`, so
/// that no two are the same.
pub(crate) fn unique_file_name(name: &str, position: usize) -> String {
    let safe = file_name(name);
    if safe == name { safe } else { format!("{safe}.{}", position + 1) }
}

/// Turns a name that a user chose into one that is safe for a file.
pub fn file_name(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().take(50).map(safe).collect()
}
