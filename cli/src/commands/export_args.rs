use std::path::PathBuf;

use paddlebench_report::{bencher_json, github_benchmark_json};
use paddlebench_results::Folder;

use super::{terminal, verdict_args};

use paddlebench_report::{TRACE_START, write_trace};
use std::fs::File;
use std::io::Read;

/// Files for other tools.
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
    /// Also write the timelines in the Chrome trace format, for Perfetto [default: trace.json in the results folder]
    #[arg(long, value_name = "FILE", num_args = 0..=1, value_parser = trace_path)]
    perfetto: Option<Option<PathBuf>>,
}

/// The flag's value is optional, so a scenario that follows it would be overwritten.
fn trace_path(text: &str) -> Result<PathBuf, String> {
    let mut start = Vec::new();
    let read =
        File::open(text).map(|file| file.take(TRACE_START.len() as u64).read_to_end(&mut start));
    match read {
        Ok(Err(_) | Ok(1..)) if start != TRACE_START.as_bytes() => {
            Err("it exists, and is no trace; name another file, or put this flag last".to_owned())
        }
        _ => Ok(text.into()),
    }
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
        if let Some(named) = &self.perfetto {
            let (path, mut trace) =
                (named.clone().unwrap_or(folder.path.join("trace.json")), Vec::new());
            write_trace(folder, &mut trace)?;
            verdict_args::write(&path, &trace)?;
            super::terminal::note(&format!("Trace:   {}", path.display()));
        }
        Ok(())
    }
}
