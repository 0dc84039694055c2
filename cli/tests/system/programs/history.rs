//! `trend` and the exports, on simulated runs of a repository's commits.

use serde_json::json;

use crate::rig::TestDir;

const SCENARIO: &str = "hosts: 3
networks: { wan: { delay: 40ms, jitter: 4ms, loss: 1% } }
workloads: [{ protocol: probe, transport: udp }]
duration: 1s
repeats: 3
budgets: [latency_p50 < 50ms, undelivered_share < 10%]";

/// Twenty commits, each run with a seed of its own. `edit` may use `$n`, which counts from 1.
fn history(edit: &str) -> TestDir {
    let dir = TestDir::new(&[SCENARIO]);
    dir.sh(&format!(
        "git init -qb main .; git add s.yaml
        for n in $(seq 20); do
            {edit}
            git commit -qam $n --allow-empty
            $PB run s.yaml --backend sim --seed $n --label \"=<b>$n\" --out runs/$((n * 7 % 20))
        done"
    ));
    dir
}

#[test]
#[ignore = "needs git"]
fn trend_finds_the_commit_of_a_step_and_none_in_a_flat_series() {
    let flat = history(":");
    flat.run("trend runs").assert_exit_code(0).assert_output_contains("No step was found in 20");
    // Three metrics of each run.
    for row in flat.n_rows::<60>("results/trend/trend.csv") {
        assert_eq!((row.text("comparable"), row.text("step_to")), ("true", ""));
    }

    let dir = history("[ $n != 13 ] || sed -i s/40ms/44ms/ s.yaml");
    let commits = dir.sh("git rev-list --reverse HEAD");
    let commits = Vec::from_iter(commits.lines());
    dir.run("trend runs --metric latency_p50 --out trend")
        .assert_exit_code(0)
        .assert_output_contains(&format!("at {:.7} (=<b>13), where the set-up", commits[12]))
        .assert_output_contains("is not comparable. The run before it has other links on wan");
    let rows = dir.rows("trend/trend.csv");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.text("commit"))), commits);
    for (position, row) in rows.iter().enumerate() {
        assert_eq!(row.text("step_to").is_empty(), position != 12);
        let run = &dir.rows(&format!("{}/comparison.csv", row.text("folder")))[0];
        assert_eq!(row.number("value"), run.number("latency_p50_ms"));
        row.has("ci95", 0.0..3.0).has("limit", 50.0..=50.0).assert_contains("label", "'=<b>");
    }
    rows[12].has("step_from", 40.2..41.0).has("step_to", 44.2..45.0);
    assert!(!dir.read("trend/trend.html").contains("<b>"));
    dir.run("trend .git").assert_exit_code(2).assert_output_contains("is no results folder");
}

#[test]
#[ignore = "needs git"]
fn a_run_records_its_commit_branch_changes_and_label() {
    let dir = TestDir::new(&[SCENARIO]);
    let run = "$PB run s.yaml --backend sim --out";
    dir.sh(&format!(
        "{run} none --label 'a b'; git init -qb 'fix/$(x)' .; git add s.yaml; git commit -qm 1
        {run} clean; echo >>s.yaml; {run} dirty"
    ));
    let commit = dir.sh("git rev-parse HEAD");
    for (folder, expected) in [
        ("none", json!([null, null, null, "a b"])),
        ("clean", json!([commit.trim(), "fix/$(x)", false, null])),
        ("dirty", json!([commit.trim(), "fix/$(x)", true, null])),
    ] {
        let run = dir.json(&format!("{folder}/run.json"));
        assert_eq!(json!([run["commit"], run["branch"], run["dirty"], run["label"]]), expected);
    }
}
