use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use console::style;
use paddlebench_model::Metric;
use paddlebench_report::TrendReport;
use paddlebench_scenario::{Diagnostic, metric_named};

use super::exit::Exit;
use super::terminal;

/// The terminal shows this many of the latest runs. The files have all.
const SHOWN_RUNS: usize = 20;

/// Follow metrics over the commits of many runs, and find where they stepped
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench trend results
  paddlebench trend results/nightly-* --metric latency_p90")]
pub(crate) struct Trend {
    /// Results folders, or folders of them
    #[arg(value_name = "DIR", required = true)]
    dirs: Vec<PathBuf>,
    /// What to follow; may be repeated [default: latency_p50, latency_p99, undelivered_share, and each metric with a budget]
    #[arg(long, value_parser = metric_named)]
    metric: Vec<&'static Metric>,
    /// Where to write trend.csv and trend.html
    #[arg(long, value_name = "DIR", default_value = "results/trend")]
    out: PathBuf,
}

impl Trend {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let (mut folders, mut seen) = (Vec::new(), BTreeSet::new());
        for dir in &self.dirs {
            let found = results_folders(dir);
            // `results/*` also names the output of an earlier `trend`.
            if found.is_empty() && !dir.join("trend.csv").exists() {
                let cause = format!("{} is no results folder, and holds none", dir.display());
                return Err(
                    Diagnostic::new(cause, "name a folder that `run` or `gate` wrote").into()
                );
            }
            folders.extend(found.into_iter().filter(|path| seen.insert(path.canonicalize().ok())));
        }
        let trend = TrendReport(paddlebench_results::Trend::of(&folders, &self.metric)?);
        if trend.is_empty() {
            let cause = "no run has a value of these metrics";
            return Err(Diagnostic::new(cause, "choose another `--metric`, or other runs").into());
        }
        for (title, table) in trend.tables(SHOWN_RUNS) {
            terminal::print(&format!("{}\n{}\n", style(title).bold(), terminal::table(&table)))?;
        }
        terminal::print(&terminal::paragraphs(&trend.findings()))?;
        let [csv, page] = trend.publish(&self.out)?;
        terminal::print(&format!("\nData: {}\nPage: {}", csv.display(), page.display()))?;
        Ok(Exit::Success)
    }
}

/// `dir` itself if it is a results folder, and otherwise those directly in it.
fn results_folders(dir: &Path) -> Vec<PathBuf> {
    let is_results = |path: &PathBuf| path.join("run.json").exists();
    if is_results(&dir.to_owned()) {
        return vec![dir.to_owned()];
    }
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_results).collect()
}
