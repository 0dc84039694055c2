use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use paddlebench_control::Distribution;
use paddlebench_model::Series;

use super::run_info::Manifest;
use super::{COMPARISON, DETAIL, LATENCY, SUMMARY, Table, columns, csv_file, hlog};
use crate::histograms::HistogramId;
use crate::{Attempt, Error, Folder, Row, RunInfo, column};

/// Adds to a results folder trial by trial, so that whatever ends the run loses no finished one.
pub struct Writer {
    path: PathBuf,
    manifest: Manifest,
    /// The custom metrics and the swept values that `summary.csv` has columns for.
    custom_metrics: BTreeSet<String>,
    swept: BTreeSet<String>,
    _lock: File,
}

impl Writer {
    /// Checks that `path` is empty or absent, so that a run can be refused before it starts.
    pub fn check_vacant(path: &Path) -> Result<(), Error> {
        let vacant =
            !path.exists() || fs::read_dir(path).is_ok_and(|mut files| files.next().is_none());
        vacant.then_some(()).ok_or_else(|| Error::Exists(path.to_owned()))
    }

    /// Creates and locks a new results folder. It fails if `path` already holds anything.
    pub fn create(path: &Path, run: RunInfo) -> Result<Self, Error> {
        fs::create_dir_all(path).map_err(Error::writing(path))?;
        let lock = lock(path)?;
        Self::check_vacant(path)?;
        let mut manifest = Manifest::new(run);
        let files =
            Table::all().map(Table::file).chain([SUMMARY, LATENCY, DETAIL].map(String::from));
        manifest.rows.extend(files.map(|file| (file, 0)));
        // The manifest is written first, so that the folder can be resumed from here on.
        manifest.write(path)?;
        let writer = Self {
            path: path.to_owned(),
            manifest,
            custom_metrics: BTreeSet::new(),
            swept: BTreeSet::new(),
            _lock: lock,
        };
        writer.rewrite(None).map(|()| writer)
    }

    /// Opens a folder to add the trials that it lacks.
    pub fn resume(path: &Path) -> Result<(Self, Folder), Error> {
        Manifest::read(path)?;
        let lock = lock(path)?;
        let (folder, manifest) = (Folder::open(path)?, Manifest::read(path)?);

        let writer = Self {
            path: path.to_owned(),
            manifest,
            custom_metrics: folder.custom_metrics.clone(),
            swept: columns::swept_in(&folder.summary),
            _lock: lock,
        };
        writer.rewrite(Some(&folder))?;
        Ok((writer, folder))
    }

    /// Records the flags that a resumed run keeps.
    pub fn record_options(&mut self, options: super::RunOptions) -> Result<(), Error> {
        self.manifest.options = options;
        self.manifest.write(&self.path)
    }

    /// Records which version of the user's code is measured.
    pub fn record_origin(&mut self, origin: super::Origin) -> Result<(), Error> {
        self.manifest.origin = origin;
        self.manifest.write(&self.path)
    }

    /// Which version of the user's code is measured.
    pub fn origin(&self) -> &super::Origin {
        &self.manifest.origin
    }

    /// Adds to what the trials have run. It is stored with the next attempt.
    pub fn add_code(&mut self, code: super::Code) {
        self.manifest.origin.add_code(code);
    }

    /// Replaces the stored scenario, for a lab, whose events and length are known only at its end.
    pub fn record_scenario(
        &mut self,
        scenario: &paddlebench_scenario::Scenario,
    ) -> Result<(), Error> {
        self.manifest.run.scenario = scenario.without_secrets().to_json();
        self.manifest.write(&self.path)
    }

    /// Records what `limit` was asked for.
    pub fn record_search(&mut self, search: serde_json::Value) -> Result<(), Error> {
        self.manifest.search = Some(search);
        self.manifest.write(&self.path)
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Stores attempts with one commit. `summary.csv` gets every attempt, `retried.csv` the edges of a
    /// retried one, and the other files only a trial's last.
    pub fn append(&mut self, attempts: &[Attempt]) -> Result<(), Error> {
        self.add_columns(attempts)?;
        let mut additions: BTreeMap<String, (Vec<u8>, usize)> = BTreeMap::new();
        for attempt in attempts {
            for (file, bytes, rows) in self.encode(attempt) {
                let (all_bytes, all_rows) = additions.entry(file).or_default();
                all_bytes.extend(bytes);
                *all_rows += rows;
            }
            self.store_own_files(attempt)?;
        }
        // These are derived from the other files, and would be stale if the run ended before
        // rewriting them.
        for derived in [COMPARISON, super::METRICS, super::VERDICT, super::REPORT] {
            let _ = fs::remove_file(self.path.join(derived));
        }

        let mut manifest = self.manifest.clone();
        let mut grown = Vec::new();
        let outcome = additions.into_iter().try_for_each(|(file, (bytes, rows))| {
            let path = self.path.join(&file);
            *manifest.rows.entry(file).or_default() += rows;
            extend(&path, &bytes, &mut grown).map_err(Error::writing(&path))
        });
        match outcome.and_then(|()| manifest.write(&self.path)) {
            Ok(()) => self.manifest = manifest,
            Err(error) => {
                // A full disk must not leave half a row behind.
                for (file, length) in grown {
                    drop(file.set_len(length));
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// The bytes and the number of rows that an attempt adds to each file.
    fn encode(&self, attempt: &Attempt) -> Vec<(String, Vec<u8>, usize)> {
        let summary =
            csv_file::encode(&self.summary_columns(), std::slice::from_ref(&attempt.summary));
        let mut additions = vec![(SUMMARY.to_owned(), summary, 1)];
        let encode = |table: Table, rows: &[Row]| {
            (table.file(), csv_file::encode(&columns::names(table.columns()), rows), rows.len())
        };
        if attempt.is_final() {
            additions.extend(attempt.files.tables.iter().map(|(table, rows)| encode(*table, rows)));
            additions.extend(histogram_lines(attempt));
        } else {
            additions.push(encode(Table::Retried, attempt.files.rows(Table::Edges)));
        }
        additions
    }

    /// Stores the files that hold one trial each.
    fn store_own_files(&self, attempt: &Attempt) -> Result<(), Error> {
        let trial = attempt.summary.cell(column::TRIAL);
        for (file, path) in [
            (&attempt.files.arrivals, crate::arrivals::path(&self.path, trial)),
            (&attempt.files.steps, crate::timeline::path(&self.path, trial)),
            (&attempt.files.samples, self.path.join(format!("samples/trial-{trial}.csv.gz"))),
        ] {
            if let Some(file) = file.as_ref().filter(|_| attempt.is_final()) {
                path.parent().map_or(Ok(()), fs::create_dir_all).map_err(Error::writing(&path))?;
                super::replace_file(&path, file)?;
            }
        }
        Ok(())
    }

    fn summary_columns(&self) -> Vec<String> {
        columns::summary(&self.custom_metrics, &self.swept)
    }

    /// Writes the files with the rows of `folder`. That drops what was never committed, and adds any
    /// newer columns.
    fn rewrite(&self, folder: Option<&Folder>) -> Result<(), Error> {
        let write = |file: &str, columns: Vec<String>, rows: Option<&[Row]>| {
            super::replace_file(
                &self.path.join(file),
                &csv_file::whole(&columns, rows.unwrap_or_default())[..],
            )
        };
        write(SUMMARY, self.summary_columns(), folder.map(|it| &it.summary[..]))?;
        for table in Table::all() {
            write(&table.file(), columns::names(table.columns()), folder.map(|it| table.rows(it)))?;
        }
        for file in [LATENCY, DETAIL] {
            let (path, count) = (self.path.join(file), self.manifest.rows[file]);
            let text = if count == 0 { Ok(String::new()) } else { fs::read_to_string(&path) };
            let text = text.map_err(|error| Error::damaged(&path, error))?;
            let lines = text.lines().filter(|line| line.starts_with("Tag=")).take(count);
            let kept: String = lines.flat_map(|line| [line, "\n"]).collect();
            super::replace_file(&path, (hlog::HEADER.to_owned() + &kept).as_bytes())?;
        }
        Ok(())
    }

    /// Rewrites `summary.csv` with more columns if the attempts have new ones. The names of custom metrics
    /// are known only once a program has run.
    fn add_columns(&mut self, attempts: &[Attempt]) -> Result<(), Error> {
        let rows = || attempts.iter().map(|attempt| &attempt.summary);
        let custom_metrics = &self.custom_metrics | &columns::custom_metrics_in(rows());
        let swept = &self.swept | &columns::swept_in(rows());
        if (&custom_metrics, &swept) != (&self.custom_metrics, &self.swept) {
            let path = self.path.join(SUMMARY);
            let bytes = fs::read(&path).map_err(Error::writing(&path))?;
            let rows = csv_file::decode(&bytes, self.manifest.rows[SUMMARY], &[])
                .map_err(|why| Error::damaged(&path, why))?;
            super::replace_file(
                &path,
                &csv_file::whole(&columns::summary(&custom_metrics, &swept), &rows)[..],
            )?;
            (self.custom_metrics, self.swept) = (custom_metrics, swept);
        }
        Ok(())
    }
}

fn histogram_lines(attempt: &Attempt) -> [(String, Vec<u8>, usize); 2] {
    const MAIN: HistogramId = HistogramId::All(Series::Latency);
    let line = |of: HistogramId, distribution: &Distribution| {
        hlog::encode(
            attempt.summary.cell(column::TRIAL),
            of,
            distribution,
            attempt.started,
            attempt.duration,
        )
    };
    let latency = attempt.histograms.series(Series::Latency).cloned().unwrap_or_default();
    let others = attempt.histograms.0.iter().filter(|(of, _)| **of != MAIN);
    let details: Vec<Vec<u8>> = others.map(|(of, distribution)| line(*of, distribution)).collect();
    [(LATENCY.into(), line(MAIN, &latency), 1), (DETAIL.into(), details.concat(), details.len())]
}

fn extend(path: &Path, bytes: &[u8], grown: &mut Vec<(File, u64)>) -> io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    let length = file.metadata()?.len();
    // After a power cut, `run.json` must not count rows that never reached the disk.
    let written = file.write_all(bytes).and_then(|()| file.sync_data());
    grown.push((file, length));
    written
}

fn lock(path: &Path) -> Result<File, Error> {
    let folder = File::open(path).map_err(Error::writing(path))?;
    match folder.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Err(Error::InUse(path.to_owned())),
        // Some network and shared file systems have no locks.
        _ => Ok(folder),
    }
}
