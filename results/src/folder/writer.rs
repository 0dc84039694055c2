use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use paddlebench_scenario::Series;

use super::run_info::Manifest;
use super::{COMPARISON, DETAIL, LATENCY, LINKS, PAIRS, SUMMARY, TIMELINE, columns, hlog, sheet};
use crate::histograms::Of;
use crate::{Attempt, Distribution, Error, Folder, Row, RunInfo};

/// Adds to a results folder trial by trial, so that whatever ends the run loses no finished one.
pub struct Writer {
    path: PathBuf,
    manifest: Manifest,
    /// Those that `summary.csv` has columns for.
    numbers: BTreeSet<String>,
    _lock: File,
}

impl Writer {
    /// Fails as `create` would, so that the user hears of it before anything starts.
    pub fn check_vacant(path: &Path) -> Result<(), Error> {
        let vacant =
            !path.exists() || fs::read_dir(path).is_ok_and(|mut files| files.next().is_none());
        vacant.then_some(()).ok_or_else(|| Error::Exists(path.to_owned()))
    }

    pub fn create(path: &Path, run: RunInfo) -> Result<Self, Error> {
        fs::create_dir_all(path).map_err(Error::writing(path))?;
        let lock = lock(path)?;
        Self::check_vacant(path)?;
        let mut manifest = Manifest::new(run);
        for (file, header) in headers() {
            super::replace_file(&path.join(file), &header[..])?;
            manifest.rows.insert(file.to_owned(), 0);
        }
        manifest.write(path)?;
        Ok(Self { path: path.to_owned(), manifest, numbers: BTreeSet::new(), _lock: lock })
    }

    /// Opens a folder to add the trials that it lacks.
    pub fn resume(path: &Path) -> Result<(Self, Folder), Error> {
        Manifest::read(path)?;
        let lock = lock(path)?;
        let folder = Folder::open(path)?;
        // Writing the files anew drops what was never committed, and adds any newer columns.
        for (file, columns, rows) in [
            (SUMMARY, columns::summary(&folder.numbers), &folder.summary),
            (super::ACCESS, columns::access(), &folder.access),
            (PAIRS, columns::pairs(), &folder.pairs),
            (LINKS, columns::links(), &folder.links),
            (TIMELINE, columns::timeline(), &folder.timeline),
            (super::REPLAY, columns::replay(), &folder.replay),
        ] {
            super::replace_file(&path.join(file), &sheet::whole(&columns, rows)[..])?;
        }
        let manifest = Manifest::read(path)?;
        for file in [LATENCY, DETAIL] {
            let path = path.join(file);
            let text = fs::read_to_string(&path).map_err(|error| Error::damaged(&path, error))?;
            let lines =
                text.lines().filter(|line| line.starts_with("Tag=")).take(manifest.rows[file]);
            let kept: String = lines.flat_map(|line| [line, "\n"]).collect();
            super::replace_file(&path, (hlog::HEADER.to_owned() + &kept).as_bytes())?;
        }
        Ok((
            Self { path: path.to_owned(), manifest, numbers: folder.numbers.clone(), _lock: lock },
            folder,
        ))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `summary.csv` takes every attempt, the other files only a trial's last.
    pub fn append(&mut self, attempt: &Attempt) -> Result<(), Error> {
        self.widen(&attempt.summary)?;
        let table = |file, columns: Vec<String>, rows: &[_]| {
            (file, sheet::encode(&columns, rows), rows.len())
        };
        let mut additions = vec![table(
            SUMMARY,
            columns::summary(&self.numbers),
            std::slice::from_ref(&attempt.summary),
        )];
        if attempt.is_final() {
            additions.push(table(PAIRS, columns::pairs(), &attempt.pairs));
            additions.push(table(LINKS, columns::links(), &attempt.links));
            additions.push(table(super::ACCESS, columns::access(), &attempt.access));
            additions.push(table(TIMELINE, columns::timeline(), &attempt.timeline));
            additions.push(table(super::REPLAY, columns::replay(), &attempt.replay));
            additions.extend(histogram_lines(attempt));
            if let Some(arrivals) = &attempt.arrivals {
                let path = crate::arrivals::path(&self.path, attempt.summary.text("trial"));
                path.parent().map_or(Ok(()), fs::create_dir_all).map_err(Error::writing(&path))?;
                super::replace_file(&path, arrivals)?;
            }
        }
        // They would be out of date if the run never got to write them again.
        for derived in [COMPARISON, super::VERDICT, super::REPORT] {
            let _ = fs::remove_file(self.path.join(derived));
        }

        let mut manifest = self.manifest.clone();
        let mut grown = Vec::new();
        let outcome = additions.into_iter().try_for_each(|(file, bytes, rows)| {
            *manifest.rows.entry(file.to_owned()).or_default() += rows;
            let path = self.path.join(file);
            extend(&path, &bytes, &mut grown).map_err(Error::writing(&path))
        });
        match outcome.and_then(|()| manifest.write(&self.path)) {
            Ok(()) => self.manifest = manifest,
            Err(error) => {
                // A full disk must not leave half a row behind.
                grown
                    .into_iter()
                    .for_each(|(file, length): (File, u64)| drop(file.set_len(length)));
                return Err(error);
            }
        }
        Ok(())
    }

    /// A program's own numbers are known only once it has run, and each gets its columns then.
    fn widen(&mut self, row: &Row) -> Result<(), Error> {
        let numbers = &self.numbers | &columns::numbers_in([row]);
        if numbers != self.numbers {
            let path = self.path.join(SUMMARY);
            let bytes = fs::read(&path).map_err(Error::writing(&path))?;
            let rows = sheet::decode(&bytes, self.manifest.rows[SUMMARY], &[])
                .map_err(|why| Error::damaged(&path, why))?;
            super::replace_file(&path, &sheet::whole(&columns::summary(&numbers), &rows)[..])?;
            self.numbers = numbers;
        }
        Ok(())
    }
}

fn headers() -> [(&'static str, Vec<u8>); 8] {
    [
        (SUMMARY, sheet::header(&columns::summary(&BTreeSet::new()))),
        (super::ACCESS, sheet::header(&columns::access())),
        (PAIRS, sheet::header(&columns::pairs())),
        (LINKS, sheet::header(&columns::links())),
        (TIMELINE, sheet::header(&columns::timeline())),
        (super::REPLAY, sheet::header(&columns::replay())),
        (LATENCY, hlog::HEADER.into()),
        (DETAIL, hlog::HEADER.into()),
    ]
}

fn histogram_lines(attempt: &Attempt) -> [(&'static str, Vec<u8>, usize); 2] {
    const MAIN: Of = Of::All(Series::Latency);
    let line = |of: Of, distribution: &Distribution| {
        hlog::encode(
            attempt.summary.text("trial"),
            of,
            distribution,
            attempt.started,
            attempt.duration,
        )
    };
    let latency = attempt.histograms.series(Series::Latency).cloned().unwrap_or_default();
    let others = attempt.histograms.0.iter().filter(|(of, _)| **of != MAIN);
    let details: Vec<Vec<u8>> = others.map(|(of, distribution)| line(*of, distribution)).collect();
    [(LATENCY, line(MAIN, &latency), 1), (DETAIL, details.concat(), details.len())]
}

fn extend(path: &Path, bytes: &[u8], grown: &mut Vec<(File, u64)>) -> io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    let length = file.metadata()?.len();
    let written = file.write_all(bytes);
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
