//! The search for the breaking point.

use serde_json::Value;

use crate::rig::TestDir;

const LIMIT: &str = "limit s.yaml --backend sim --network wan";
const NETWORKS: &str = "networks: { lan: {}, wan: { delay: 20ms } }\nwarmup: 0.2s\nduration: 1s";
const PROBE: &str =
    "hosts: 2\nworkloads: [{ protocol: probe, transport: udp }]\nbudgets: [latency_p50 < 60ms]";

fn search(dir: &TestDir, arguments: &str) -> Vec<Value> {
    serde_json::from_str(&dir.sh(&format!("$PB {LIMIT} --json {arguments} 2>log"))).unwrap()
}

fn bracket(limit: &Value) -> [f64; 2] {
    ["passes", "fails"].map(|key| limit[key].as_f64().unwrap_or_else(|| panic!("{limit}")))
}

#[test]
fn the_known_round_trip_is_bracketed_within_1_percent_in_15_values() {
    let dir = TestDir::new(&[NETWORKS, PROBE]);
    let [found] = &search(&dir, "--vary rtt=10ms..500ms --out out")[..] else { panic!() };
    let [passes, fails] = bracket(found);
    assert!(passes < 119.8 && 119.8 <= fails && fails < 1.01 * passes, "{found}");
    assert_eq!([&found["point"], &found["budget"]], ["probe/udp", "latency_p50 < 60ms"]);
    assert!(dir.rows("out/comparison.csv").len() <= 15);
    dir.run("report out").assert_exit_code(0).assert_output_contains("passes up to rtt=119");
}

#[test]
fn a_range_with_no_boundary_and_a_bad_request_are_named() {
    let dir = TestDir::new(&[NETWORKS, PROBE]);
    for (vary, code, says) in [
        ("rtt=10ms..50ms", 0, "passes over the whole range"),
        ("rtt=200ms..500ms", 1, "fails over the whole range"),
        ("rtt=10ms..500ms --vary delay=1ms..20ms", 2, "the same setting"),
        ("rt=10ms..50ms", 2, "rtt"),
        ("rtt=10..50", 2, "`10ms` or `10s`"),
        ("rtt=10ms", 2, "is not a range"),
        ("players=2..9", 2, "hosts"),
    ] {
        dir.run(&format!("{LIMIT} --vary {vary}"))
            .assert_exit_code(code)
            .assert_output_contains(says);
    }
}

/// Each player sends its 60 inputs per second to each other one.
#[test]
fn players_are_searched_for_each_point() {
    let workloads =
        "hosts: 12\nworkloads: [{ protocol: probe, transport: udp }]\ntick_rate: [30Hz, 60Hz]";
    let dir = TestDir::new(&[NETWORKS, workloads, "budgets: [expected < 2000]"]);
    let found = search(&dir, "--vary players=2..12");
    assert_eq!(Vec::from_iter(found.iter().map(bracket)), [[8.0, 9.0], [6.0, 7.0]]);
}

/// A short timeout gives up early, and a long one never fires. In between, messages wait for it.
#[test]
fn arrows_timeout_is_not_monotonic() {
    let arrow = "hosts: 4\nworkloads: [{ protocol: arrow }]\nnetworks: { wan: { delay: 20ms, jitter: 5ms } }";
    let dir = TestDir::new(&[arrow, "budgets: [latency_p99 < 120ms]"]);
    let found = search(&dir, "--vary flush_timeout=5ms..150ms --out out");
    let timeouts = dir.rows("out/comparison.csv");
    assert!(timeouts.is_sorted_by_key(|row| row.number("flush_timeout_ms")));
    assert_eq!(found[0]["monotonic"], false, "{found:?}");
}

#[test]
fn two_keys_trace_the_boundary_and_a_killed_search_resumes_to_the_same_bytes() {
    // The median is that of the delay, and the 90th percentile is 1.28 deviations above it.
    let jitter = "hosts: 2\nnetworks: { wan: { delay: 20ms, reorder: true } }\nduration: 8s";
    let dir = TestDir::new(&[
        jitter,
        "workloads: [{ protocol: probe, transport: udp }]\nbudgets: [latency_p90 < 60ms]",
    ]);
    let vary = "--vary delay=20ms..100ms --vary jitter=0ms..20ms";
    let found = search(&dir, &format!("{vary} --out whole"));
    assert!(found.len() >= 5 && dir.rows("whole/comparison.csv").len() < 60);
    for line in &found {
        let ([passes, fails], jitter) = (bracket(line), line["at"]["net_jitter"].as_f64().unwrap());
        let truth = 59.9 - 1.2816 * jitter;
        assert!(passes < truth && truth <= fails && fails - passes < 4.0, "{line}");
    }

    let mut killed = dir.start(&format!("{LIMIT} {vary} --out out"));
    killed.wait_for("jitter=5ms");
    crate::rig::signal(killed.pid(), rustix::process::Signal::KILL);
    killed.finish();
    assert!(!dir.path("out/limit.json").exists());
    dir.run(&format!("{LIMIT} --vary delay=1ms..2ms --out out --resume")).assert_exit_code(2);
    dir.run("run s.yaml --out out --resume").assert_exit_code(2);
    assert_eq!(search(&dir, &format!("{vary} --out out --resume")), found);
    assert_eq!(dir.read("out/summary.csv"), dir.read("whole/summary.csv"));
}
