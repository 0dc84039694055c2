use std::path::PathBuf;

use paddlebench_report::{bencher_json, github_benchmark_json};
use paddlebench_results::Folder;

use super::{terminal, verdict_args};

/// Files for services that keep a history of benchmarks.
#[derive(clap::Args)]
#[command(next_help_heading = "Export")]
pub(super) struct ExportArgs {
    /// Also write the results in Bencher Metric Format
    #[arg(long, value_name = "FILE")]
    bencher: Option<PathBuf>,
    /// The version of that format that your Bencher project uses
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..=1), value_name = "0|1")]
    bmf_version: u8,
    /// Also write them for github-action-benchmark, as its tool customSmallerIsBetter
    #[arg(long, value_name = "FILE")]
    github_benchmark: Option<PathBuf>,
}

impl ExportArgs {
    pub(super) fn write(&self, folder: &Folder) -> anyhow::Result<()> {
        let exports = [
            self.bencher.as_ref().map(|path| (path, bencher_json(folder, self.bmf_version))),
            self.github_benchmark.as_ref().map(|path| (path, github_benchmark_json(folder))),
        ];
        for (path, (json, warnings)) in exports.into_iter().flatten() {
            verdict_args::write(path, format!("{json:#}\n").as_bytes())?;
            for warning in warnings {
                terminal::warn(&format!("{}: {warning}", path.display()));
            }
        }
        Ok(())
    }
}
