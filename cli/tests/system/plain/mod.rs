//! Programs that print no JSON lines: Redis, etcd, Chocolate Doom, and scripts with known timings.

pub(crate) mod delays;
mod examples;
mod faults;
mod load_tools;
mod packets;
mod roles;
mod verdicts;

use crate::rig::{Row, TestDir};

pub(crate) const REDIS: &str = include_str!("../../../../examples/redis.yaml");

/// With `peer.py` beside it.
pub(crate) fn dir(scenario: &[&str]) -> TestDir {
    let dir = TestDir::new(scenario);
    dir.write("peer.py", include_str!("peer.py"));
    dir
}

/// The one row of `flows.csv` that `which` names as `TRIAL FROM TO PROTOCOL PORT`.
#[track_caller]
pub(crate) fn flow(dir: &TestDir, folder: &str, which: &str) -> Row {
    let mut rows = dir.rows(&format!("{folder}/flows.csv"));
    let columns = ["trial", "from", "to", "protocol", "server_port"];
    let all = format!("{rows:?}");
    rows.retain(|row| columns.map(|column| row.text(column)).join(" ").trim() == which);
    assert_eq!(rows.len(), 1, "{which} in {all}");
    rows.remove(0)
}

/// Compares a run of the Redis example with what redis-benchmark itself printed.
#[track_caller]
pub(crate) fn check_redis(dir: &TestDir, folder: &str, requests: f64) {
    for trial in dir.n_trials::<2>(folder) {
        let number = trial.text("trial");
        let log = dir.read(&format!("{folder}/logs/trial-{number}/app.load.log"));
        let cells = log.lines().last().unwrap().split(',').skip(1);
        let own: Vec<f64> = cells.map(|cell| cell.trim_matches('"').parse().unwrap()).collect();
        let (per_second, median) = (own[0], own[3]);
        trial
            .assert_contains("valid", "true")
            .has("response_p50_ms", median - 1.0..median + 1.0)
            // It asks for the server's settings first.
            .has("response_expected", requests + 1.0..=requests + 1.0)
            .has("response_unanswered", ..=0.0)
            .has("custom_ops_per_s_p50", per_second..=per_second)
            .has("run_time_ms", 1e3 * requests / per_second - 1.0..)
            .has("up_kbps", 1.0..);
        flow(dir, folder, &format!("{number} app db tcp 6379")).has("connections", 5.0..=5.0);
    }
}
