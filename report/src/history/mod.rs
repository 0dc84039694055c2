//! Metrics over many runs: our own trend, and files for services that keep such histories.

mod export;
mod output;

pub use self::export::{bencher_json, github_benchmark_json};
pub use self::output::TrendReport;
