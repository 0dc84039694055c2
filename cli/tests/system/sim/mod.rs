//! The simulator, which needs nothing and has no noise, and so is where metrics are pinned down.

mod arrow;
mod client_server;
mod explain;
mod exports;
mod gate_script;
mod limit;
mod missing;
mod repeats;
mod runs;
mod sweeps;

use crate::rig::{Row, TestDir};

const RUN: &str = "run s.yaml --backend sim --out out";

fn simulate<const N: usize>(scenario: &[&str]) -> [Row; N] {
    let dir = TestDir::new(scenario);
    dir.run(RUN).assert_exit_code(0);
    dir.n_trials("out")
}
