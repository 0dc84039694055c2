//! Other people's programs: irtt, iperf3, ping and Python.

mod capture;
mod command;
mod explain;
mod gate;
mod history;
mod lab;
mod missing;
mod retries;
mod samples;
mod schema;

use crate::rig::TestDir;

pub(crate) const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

/// With the examples beside it.
pub(crate) fn dir(scenario: &[&str]) -> TestDir {
    let dir = TestDir::new(scenario);
    dir.sh(&format!("cp {EXAMPLES}/*.py {EXAMPLES}/*.yaml ."));
    dir
}
