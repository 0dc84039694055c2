use super::{RUN, simulate};
use crate::rig::{TestDir, zip};

const SEVEN: &str = "hosts: 7\nnetworks: { wan: { delay: 25ms } }\nduration: 2s";

#[test]
fn order_error_follows_the_reference_curve_and_games_agree_when_it_is_zero() {
    let dir = TestDir::new(&[]);
    dir.run("run arrow-timeout --backend sim --out out").assert_exit_code(0);
    let reference = [0.94, 0.90, 0.85, 0.68, 0.36, 0.25, 0.05, 0.0];
    for (point, expected) in zip(dir.n_rows("out/comparison.csv"), reference) {
        point.has("order_error", expected - 0.1..expected + 0.1);
    }
    for trial in dir.n_trials::<48>("out") {
        trial.assert_contains("bound_held", "true").has("measured_tmax_ms", 100.4..=100.4);
        match trial.text("flush_timeout_ms") {
            "200" => trial.has("divergence_trivial", ..=0.0).has("divergence_score", ..=0.0),
            "0" => trial.has("divergence_began_ms", 0.0..),
            _ => trial.has("entropy_max", 1.0..),
        };
    }
}

#[test]
fn the_parts_of_latency_add_up_to_it() {
    let [at_once, held] =
        simulate(&[SEVEN, "workloads: [{ protocol: arrow, aggregate: [0ms, 10ms] }]"]);
    for trial in [&at_once, &held] {
        let parts: f64 = ["aggregation", "find", "flood", "queue"]
            .iter()
            .map(|part| trial.number(&format!("{part}_mean_ms")))
            .sum();
        trial
            .has("latency_mean_ms", parts - 0.1..parts + 0.1)
            .has("find_mean_ms", 5.0..100.0)
            .has("flood_mean_ms", 25.0..100.0);
    }
    at_once.has("aggregation_mean_ms", ..=0.0);
    held.has("aggregation_mean_ms", 10.0..60.0).has("up_kbps", ..0.7 * at_once.number("up_kbps"));
}

#[test]
fn auto_aggregates_only_on_a_congested_edge() {
    let [wide, narrow] = simulate(&[
        "hosts: 4\nnetworks: { wide: { delay: 5ms }, narrow: { delay: 5ms, bandwidth: 100kbit } }",
        "workloads: [{ protocol: arrow, aggregate: auto }]",
    ]);
    wide.assert_contains("aggregate_rule", "auto").has("aggregation_mean_ms", ..=0.0);
    narrow.has("aggregation_mean_ms", 1.0..);
}

#[test]
fn timeout_rules_and_queue_options_do_what_they_say() {
    let [auto, min_gap, paper, tails, discard, window] = simulate(&[
        SEVEN,
        "workloads:
  - { protocol: arrow, flush_timeout: [auto, min-gap] }
  - { protocol: arrow, flush_timeout: 100ms, queue: [paper, tails] }
  - { protocol: arrow, flush_timeout: 100ms, on_flush: discard }
  - { protocol: arrow, flush_timeout: min-gap, predecessor_window: 8 }",
    ]);
    auto.assert_contains("flush_timeout_rule", "auto")
        .has("flush_timeout_ms", 200.1..210.0)
        .has("order_error", ..=0.0);
    min_gap.has("flush_timeout_ms", 16.6..16.7).has("order_error", 0.8..);
    tails.has("order_error", ..paper.number("order_error"));
    discard
        .has("discarded", 100.0..)
        .has("undelivered", 100.0..)
        .has("order_error", paper.number("order_error")..=paper.number("order_error"));
    window.has("up_kbps", min_gap.number("up_kbps") + 1.0..);
}

#[test]
fn tune_predicts_runs_with_other_timeouts_and_policies() {
    let dir = TestDir::new(&[
        SEVEN,
        "workloads:
  - { protocol: arrow, flush_timeout: [150ms, 40ms, 110ms], queue: [paper, tails], flush: [all, stale, partial] }",
    ]);
    dir.run(RUN).assert_exit_code(0);
    dir.run("run s.yaml --backend sim --out one --only point=arrow/quic").assert_exit_code(0);
    dir.run("tune one --max-order-error 0%")
        .assert_exit_code(0)
        .assert_output_contains("least timeout");
    assert!(dir.read("one/tune.html").contains("flush_timeout (ms)"));
    let curves = dir.rows("one/tune.csv");
    for trial in dir.n_trials::<18>("out") {
        let is_its = |row: &&crate::rig::Row| {
            ["queue", "flush", "flush_timeout_ms"]
                .iter()
                .all(|key| row.text(key) == trial.text(key))
        };
        let predicted = curves.iter().find(is_its).unwrap();
        for (column, within) in
            [("order_error", 0.01), ("reordered", 0.01), ("latency_p99_ms", 1.0)]
        {
            trial.has(column, predicted.number(column) - within..predicted.number(column) + within);
        }
    }
    dir.write("one/arrivals/trial-1.gz", "cut");
    dir.run("tune one")
        .assert_exit_code(2)
        .assert_output_contains("trial-1.gz is truncated or damaged");
}

#[test]
fn games_that_discard_most_inputs_still_count_as_diverged() {
    let [trial] = simulate(&[
        &SEVEN.replace("2s", "5s\nwarmup: 3s\ncountdown: 0.1s"),
        "workloads: [{ protocol: arrow, flush_timeout: 25ms, on_flush: discard }]",
    ]);
    trial.has("order_error", 0.7..).has("divergence_trivial", 1.0..);
}
