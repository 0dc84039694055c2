use std::path::{Path, PathBuf};

use anyhow::Context;
use paddlebench_report::{Verdict, overview};
use paddlebench_results::{Folder, Origin, Outcome};

use crate::commands::exit::Exit;
use crate::commands::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Budgets")]
pub(super) struct BaselineArg {
    /// The results folder that `baseline` in a budget refers to
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

impl BaselineArg {
    pub(super) fn open(&self) -> anyhow::Result<Option<Folder>> {
        self.baseline.as_deref().map(Folder::open).transpose().context("--baseline")
    }
}

/// The results of the base, if `folder` holds those of a gate.
pub(super) fn base_of(folder: &Folder) -> anyhow::Result<Option<Folder>> {
    let open = |_| Folder::open(&folder.path.join(Origin::BASE_FOLDER));
    Ok(folder.origin.base.as_ref().map(open).transpose()?)
}

/// Where the verdict is written.
#[derive(clap::Args)]
#[command(next_help_heading = "Budgets")]
pub(super) struct VerdictArgs {
    /// Also write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write it as Markdown, for a job summary or a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

impl VerdictArgs {
    pub(super) fn announce(&self, folder: &Folder, verdict: &Verdict) -> anyhow::Result<Exit> {
        terminal::print(&terminal::verdict(verdict))?;
        if let Some(path) = &self.junit {
            write(path, &verdict.junit()?)?;
        }
        if let Some(path) = &self.markdown {
            write(path, verdict.markdown(&overview::table(&folder.cells())).as_bytes())?;
        }
        Ok(match verdict.outcome {
            Outcome::Passed => Exit::Success,
            Outcome::NoVerdict => Exit::NoVerdict,
            Outcome::Failed => Exit::Failed,
        })
    }
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let written = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}
