//! Turns results and judgements into terminal text, HTML, Markdown, JUnit and exports. It decides
//! nothing, and writes only into the folders that it is given.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

mod history;
mod limit;
mod page;
mod perfetto;
mod sweep;
mod text;
mod tune;
mod verdict;

use std::path::PathBuf;

pub use history::{TrendReport, bencher_json, github_benchmark_json};
pub use limit::{capacity_table, describe_boundary, tried};
use paddlebench_results::folder::{REPORT, VERDICT, replace_file};
use paddlebench_results::{Error, Folder};
pub use perfetto::{TRACE_START, write_trace};
pub use text::answers::SweepText;
pub use text::explanation::ExplanationText;
pub use text::headline::trial_in_brief;
pub use text::network::{
    describe_gateway, describe_link, describe_network, describe_networks, swept_values,
};
pub use text::stretches::slow_stretches;
pub use text::{Align, Table, figure, overview, rough_time};
pub use tune::TuningReport;
pub use verdict::{Check, Comparison, ComparisonSide, Verdict, mark};

/// Writes `comparison.csv`, `metrics.csv`, `verdict.json` and `report.html`, and returns the report's
/// path.
pub fn publish(folder: &Folder, verdict: &Verdict) -> Result<PathBuf, Error> {
    folder.write_merged_files()?;
    let json = serde_json::to_vec_pretty(verdict).expect("the keys are strings");
    replace_file(&folder.path.join(VERDICT), &json[..])?;
    replace_file(&folder.path.join(REPORT), page::page(folder, verdict).as_bytes())?;
    Ok(folder.path.join(REPORT))
}
