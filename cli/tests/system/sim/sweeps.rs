//! Grids, whose probe latency is known: half the round trip, and 0.1 ms.

use super::RUN;
use crate::rig::TestDir;

const GRID: &str = "
hosts: 2
networks: { lan: {}, wan: { rtt: [20ms, 80ms, 200ms], loss: { from: 0%, to: 2%, step: 2% } } }
workloads: [{ protocol: probe, transport: udp }]
warmup: 0s
duration: 1s";

#[test]
fn each_swept_value_is_a_column_and_was_applied() {
    let dir = TestDir::new(&[GRID, "tick_rate: [30Hz, 100Hz]"]);
    dir.run("plan s.yaml").assert_exit_code(0).assert_output_contains("14 trials");
    dir.run(RUN).assert_exit_code(0).assert_output_contains("(† some are missing; at worst, ");
    for rows in [dir.trials("out"), dir.rows("out/comparison.csv")] {
        assert_eq!(rows.iter().filter(|row| row.text("network") == "wan").count(), 12);
        for row in rows {
            let (median, sent) =
                (row.number("net_rtt_ms") / 2.0 + 0.1, 2.0 * row.number("tick_rate_hz"));
            row.has("latency_p50_ms", median - 0.1..median + 0.1).has("expected", sent..=sent);
            assert!(row.number("net_loss") > 0.0 || row.number("undelivered") == 0.0);
        }
    }

    for sides in ["out:lan out:wan", "out:wan out:lan", "out --by network"] {
        dir.run(&format!("compare {sides}"))
            .assert_exit_code(0)
            .assert_output_contains("on wan rtt=80ms loss=2%");
    }

    let long_form = dir.read("out/metrics.csv");
    assert!(long_form.lines().all(|line| line.split(',').all(|cell| !cell.is_empty())));
    let trials = dir.trials("out");
    for row in dir.rows("out/metrics.csv") {
        let trial = &trials[row.number("trial") as usize - 1];
        assert_eq!(row.text("value"), trial.text(row.text("metric")));
        assert_eq!(row.text("net_rtt_ms"), trial.text("net_rtt_ms"));
    }
    assert!(long_form.contains(",latency_p50_ms,40.1"), "{long_form}");
}

#[test]
fn swept_values_select_trials_budgets_and_comparisons() {
    let budgets = "repeats: 3\nbudgets:
  - { require: latency_p50 < 50ms, where: { network: wan } }
  - { require: latency_p50 < 11ms, where: { net_rtt: 20ms } }";
    let dir = TestDir::new(&[GRID, budgets]);
    dir.run(&format!("{RUN} --only net_loss=0% --only network=wan")).assert_exit_code(1);
    assert_eq!(dir.outcomes("out"), ["passed", "passed", "failed", "passed"]);
    dir.run("compare out --by net_rtt")
        .assert_exit_code(0)
        .assert_output_contains("on wan loss=0%: 20ms against 200ms");
    dir.run(&format!("{RUN}2 --only net_rtt=21ms")).assert_exit_code(2);
}

#[test]
fn one_core_gives_the_same_bytes_as_all() {
    let dir = TestDir::new(&[GRID, "repeats: 3"]);
    dir.sh(&format!("$PB {RUN} --samples; taskset -c 0 $PB {RUN}1 --samples"));
    dir.sh("diff -r -x run.json -x report.html out out1");
    assert!(dir.path("out/samples/trial-21.csv.gz").exists());
}
