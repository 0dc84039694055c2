//! What never arrived must not flatter a figure or pass a budget.

use super::RUN;
use crate::rig::TestDir;

const FAR_PLAYER: &str = "delay: 10ms, links: [{ between: [h1, h3], delay: 150ms }, { between: [h2, h3], delay: 150ms }]";

#[test]
fn cutting_the_far_player_off_is_stated_beside_each_latency_and_passes_nothing() {
    let dir = TestDir::new(&[
        "hosts: 3\nduration: 2s\nrepeats: 3\nworkloads: [{ protocol: flood, transport: udp }]\nnetworks:",
        &format!("  good: {{ {FAR_PLAYER} }}"),
        &format!("  cut: {{ {FAR_PLAYER}, schedule: [{{ at: 0s, outage: h3 }}] }}"),
        &format!("  cut-later: {{ {FAR_PLAYER}, schedule: [{{ at: 0.1s, outage: h3 }}] }}"),
        "budgets:
  - { require: latency_p50 < network good, where: { network: [cut, cut-later] } }
  - { require: worst_player_p99 < 50ms, where: { network: cut } }
  - { require: latency_p50 < 50ms, where: { network: cut-later } }",
    ]);
    dir.run(RUN)
        .assert_exit_code(1)
        .assert_output_contains("cut ∞ ∞ ∞ 1440 (66.7%)")
        .assert_output_contains("1440 of 2160 undelivered (66.7%), which count as infinitely late")
        .assert_output_contains("clearly more failed than in good (0%)");
    assert_eq!(dir.outcomes("out"), ["failed"; 4]);
    dir.rows("out/comparison.csv")[1].has("undelivered_share", 0.666..0.667);
    dir.run("compare out:good out:cut --metric latency_p99")
        .assert_exit_code(0)
        .assert_output_contains("latency_p99 150 ms ∞ +∞ A undelivered_share 0% 66.7%");

    dir.run("run s.yaml --backend sim --out two --only network=good --only network=cut");
    let report = dir.read("two/report.html");
    assert!(!report.contains("on cut, 10.1 ms"));
    assert!(report.contains("cut, 66.7% undelivered"));
}

#[test]
fn an_event_that_outlasts_the_window_is_recovered_from_only_if_it_does_no_harm() {
    let networks = [
        ("{ at: 2s, outage: true }", "failed"),
        ("{ at: 2s, for: 5s, outage: true }", "failed"),
        ("{ at: 2.9s, from: h1, loss: 100% }", "failed"),
        ("{ at: 2s, spike: 100ms }", "failed"),
        ("{ at: 0.5s, bandwidth: 10Mbit }, { at: 2.9s, outage: true }", "failed"),
        ("{ at: 2s, bandwidth: 10Mbit }", "passed"),
        ("{ at: 2s, for: 200ms, outage: true }", "passed"),
    ];
    let mut scenario = "hosts: 2\nduration: 3s\nworkloads: [{ protocol: flood, transport: udp }]
budgets: [recovery < 1s]\nnetworks:\n"
        .to_owned();
    for (number, (events, _)) in networks.iter().enumerate() {
        let spike = "{ at: 1s, for: 100ms, spike: 30ms }";
        scenario += &format!("  n{number}: {{ delay: 20ms, schedule: [{spike}, {events}] }}\n");
    }
    let dir = TestDir::new(&[&scenario]);
    dir.run(RUN).assert_exit_code(1).assert_output_contains("n0: ∞; it never recovered");
    assert_eq!(dir.outcomes("out"), networks.map(|(_, outcome)| outcome));
}

#[test]
fn quics_own_reordered_datagrams_are_not_rejected() {
    let [trial] = super::simulate(&[
        "hosts: 3\nnetworks: { rough: { delay: 2s, jitter: 2s, reorder: true } }
workloads: [{ protocol: flood }]\nduration: 2s",
    ]);
    trial.has("rejected", ..=0.0);
}

/// Draws numbers from a seed, with Knuth's linear congruential generator.
struct Draws(u64);

impl Draws {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((self.0 >> 32) * limit) >> 32
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len() as u64) as usize]
    }
}

/// The networks of one scenario hold some packets back for longer and longer: at first within the
/// drain, then past it, and at last for good.
#[test]
fn more_delay_never_turns_a_failed_budget_into_a_passed_one() {
    const EXTRA: [&str; 6] =
        ["spike: 1ms", "spike: 400ms", "spike: 900ms", "spike: 3s", "spike: 40s", "outage: true"];
    const METRICS: [&str; 6] = [
        "latency_p99",
        "latency_max",
        "latency_mean",
        "worst_player_p99",
        "round_trip_p99",
        "self_latency_p99",
    ];
    let mut failures_followed = 0;
    for seed in 0..24 {
        let mut draw = Draws(seed);
        let workload = draw.pick(&[
            "flood, transport: udp",
            "probe, transport: udp",
            "probe, transport: quic-datagram",
            "flood, transport: quic",
            "client-server, transport: udp, players: 2",
            "lockstep",
        ]);
        let (ends, at) =
            (draw.pick(&["from: h1", "to: h2", "from: h2, to: h3"]), 100 * draw.below(15));
        let length = draw.pick(&["for: 300ms,", "for: 1s,", ""]);
        let mut scenario = format!(
            "hosts: 3\nseed: {seed}\nwarmup: 0.2s\nduration: 2s\n{}\nworkloads: [{{ protocol: {workload} }}]\nbudgets: [{} < 200ms]\nnetworks:\n",
            draw.pick(&["drain: 100ms", "drain: 1s", ""]),
            METRICS.join(" < 200ms, "),
        );
        for (number, extra) in EXTRA.iter().enumerate() {
            scenario += &format!(
                "  n{number}: {{ delay: 10ms, schedule: [{{ at: {at}ms, {length} {ends}, {extra} }}] }}\n"
            );
        }
        let dir = TestDir::new(&[&scenario]);
        dir.run(RUN);
        let verdict = dir.json("out/verdict.json");
        let checks = verdict["checks"].as_array().unwrap();
        assert_eq!(checks.len(), METRICS.len() * EXTRA.len(), "seed {seed}:\n{scenario}");
        assert_eq!(checks[0]["outcome"], "passed", "seed {seed}:\n{scenario}");
        for of_one_budget in checks.chunks(EXTRA.len()) {
            let first_failure = of_one_budget.iter().position(|check| check["outcome"] == "failed");
            let Some((lost_for_good, after_failing)) =
                first_failure.and_then(|at| of_one_budget[at..].split_last())
            else {
                continue;
            };
            for check in after_failing {
                assert_ne!(check["outcome"], "passed", "seed {seed}: {check}\n{scenario}");
                failures_followed += 1;
            }
            // Where nothing is sent again, a loss is no delay. It may pass, but never in silence.
            let is_repaired = !workload.contains("probe") && workload != "flood, transport: udp";
            let is_stated = lost_for_good["seen"].as_str().unwrap().contains("%)");
            assert!(
                lost_for_good["outcome"] != "passed" || is_repaired || is_stated,
                "seed {seed}: {lost_for_good}\n{scenario}"
            );
        }
    }
    assert!(failures_followed > 100, "{failures_followed}");
}

/// The baseline is cut short after some of its repeats, or never had as many.
#[test]
fn a_baseline_that_lacks_repeats_gives_no_verdict_and_names_them() {
    for seed in 0..8 {
        let mut draw = Draws(seed);
        let (kept, repeats) = (2 + draw.below(3), 6 + draw.below(4));
        let dir = TestDir::new(&[&format!(
            "hosts: 2\nnetworks: {{ wan: {{ delay: 10ms }} }}\nworkloads: [{{ protocol: flood }}]\nduration: 1s
seed: {seed}\nrepeats: {repeats}\nbudgets: [latency_max < baseline + 10%]"
        )]);
        let record = "run s.yaml --backend sim --no-budgets --out";
        dir.run(&format!("{record} whole")).assert_exit_code(0);
        dir.run(&format!("{record} fewer --repeats {kept}")).assert_exit_code(0);
        dir.run(&format!("{record} short --repeats {kept} --seed 99")).assert_exit_code(0);
        let manifest = dir.read("short/run.json");
        dir.write(
            "short/run.json",
            &manifest.replace(&format!("\"repeats\": {kept}"), &format!("\"repeats\": {repeats}")),
        );

        dir.run(&format!("{RUN} --baseline whole")).assert_exit_code(0);
        let missing = format!("is missing repeats {} to {repeats}", kept + 1);
        for baseline in ["fewer", "short"] {
            dir.run(&format!("check out --baseline {baseline}"))
                .assert_exit_code(4)
                .assert_output_contains(&format!("baseline {missing}"));
            dir.run(&format!("compare out {baseline}"))
                .assert_exit_code(0)
                .assert_output_contains(&format!("B {missing}"));
        }
    }
}
