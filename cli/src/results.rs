use std::path::Path;

use paddlebench_report::Verdict;
use paddlebench_results::{Folder, Row};

use crate::Error;

/// A results folder. Read a row's values with [`Row::get`] and the constants in [`crate::column`].
#[derive(Debug)]
pub struct Results {
    folder: Folder,
    verdict: Verdict,
}

impl Results {
    /// Opens the folder of an earlier run.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = Folder::open(path.as_ref())?;
        Ok(Self { verdict: Verdict::stored_in(&folder)?, folder })
    }

    /// Where the CSV files and `report.html` are.
    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// Whether the budgets passed. It is never a pass if a trial stayed invalid or was not run.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// One row for each point on each network, merged over its valid repeats, as in
    /// `comparison.csv`.
    pub fn comparison(&self) -> Vec<Row> {
        self.folder.comparison()
    }

    /// The last attempt at each trial, as in `summary.csv`. Check `column::VALID` before you use
    /// its figures.
    pub fn trials(&self) -> impl Iterator<Item = &Row> {
        self.folder.finished()
    }

    /// One row for each trial, sender and receiver, as in `pairs.csv`.
    pub fn pairs(&self) -> &[Row] {
        &self.folder.pairs
    }

    /// One row for each trial and direction that it used, as in `links.csv`.
    pub fn links(&self) -> &[Row] {
        &self.folder.links
    }

    /// One row for each trial and second, as in `timeline.csv`.
    pub fn timeline(&self) -> &[Row] {
        &self.folder.timeline
    }
}
