//! An import is right if a game gets the latency from it that it would have got from the real link.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::rig::{Row, TestDir, WIDE_LIMITS, limits};

/// Round trips in milliseconds, of which this share has a spike of up to `height`.
fn spiky_pings(base: f64, share: f64, height: f64) -> Vec<f64> {
    let even = |ping: u32, step: f64| (f64::from(ping) * step).fract();
    let spike = |ping| {
        if even(ping, 0.618_034) < share {
            height * (0.4 + 0.6 * even(ping, 0.754_878))
        } else {
            0.0
        }
    };
    (0..300)
        .map(|ping| base * (1.0 - 0.08 * (1.0 - even(ping, 0.414_214)).ln()) + spike(ping))
        .collect()
}

fn quantile(times: &[f64], share: f64) -> f64 {
    let mut times = times.to_vec();
    times.sort_by(f64::total_cmp);
    times[(share * times.len() as f64) as usize]
}

/// With the captured scenario as `captured.yaml`, less its tick rate.
fn capture(pings: &[f64]) -> TestDir {
    let dir = TestDir::new(&[]);
    let line = |(number, ms)| {
        format!("64 bytes from 192.0.2.7: icmp_seq={number} ttl=55 time={ms:.1} ms\n")
    };
    dir.write("ping.txt", &String::from_iter((1..).zip(pings).map(line)));
    dir.sh("$PB capture --ping ping.txt --out whole.yaml; grep -v ^tick_rate whole.yaml >captured.yaml");
    dir
}

#[track_caller]
fn assert_replays(trial: &Row, pings: &[f64]) {
    let [median, p95] = [0.5, 0.95].map(|share| quantile(pings, share));
    println!(
        "median {} for {median:.1}, p95 {} for {p95:.1}",
        trial.text("round_trip_p50_ms"),
        trial.text("round_trip_p95_ms")
    );
    trial
        .has("round_trip_p50_ms", 0.9 * median..1.1 * median)
        .has("round_trip_p95_ms", 0.8 * p95..1.2 * p95);
}

/// Each packet's departure in milliseconds, as `mm-link` works through its slots one by one.
fn mahimahi(trace: &[u32], arrivals: &[f64], size: u32) -> Vec<f64> {
    let period = trace[trace.len() - 1];
    let mut slots =
        (0..).flat_map(|round| trace.iter().map(move |ms| f64::from(round * period + ms)));
    let mut waiting = VecDeque::from_iter(arrivals.iter().map(|at| (*at, size)));
    let mut departures = Vec::new();
    while !waiting.is_empty() {
        let (now, mut room) = (slots.next().unwrap(), 1500);
        while let Some((_, unsent)) = waiting.front_mut().filter(|(at, _)| *at < now && room > 0) {
            let taken = room.min(*unsent);
            (room, *unsent) = (room - taken, *unsent - taken);
            if *unsent == 0 {
                waiting.pop_front();
                departures.push(now);
            }
        }
    }
    departures
}

/// Runs a game over the trace with no warm-up. Returns each message's latency from h1, and the model's.
fn replay_slots(
    dir: &TestDir,
    trace: &[u32],
    input_size: u32,
    flags: &str,
    hop_ms: f64,
) -> [Vec<f64>; 2] {
    dir.write("link.down", &String::from_iter(trace.iter().map(|ms| format!("{ms}\n"))));
    dir.sh(&format!(
        "echo 'workloads: {{ protocol: flood, transport: udp, input_size: {input_size} }}' >>s.yaml
        $PB run s.yaml {flags} --samples --out out; zcat out/samples/* | grep -E '^(from|h1,h2)' >messages.csv"
    ));
    let messages = dir.rows("messages.csv");
    let [due, delivered] = ["due_ns", "delivered_ns"]
        .map(|column| Vec::from_iter(messages.iter().map(|it| it.number(column) / 1e6)));
    let size = (dir.trials("out")[0].number("up_kbps") * 1e3 / 8.0 / 60.0).round() as u32;
    let modelled = mahimahi(trace, &Vec::from_iter(due.iter().map(|ms| ms + 10.0 + hop_ms)), size);
    [delivered, modelled]
        .map(|times| Vec::from_iter(times.iter().zip(&due).map(|(end, start)| end - start)))
}

const CELL: &str = "hosts: 2\nnetworks: { cell: { delay: 10ms, trace: link.down } }\nwarmup: 0s\nduration: 2s\nrepeats: 1";

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    /// With close to 5% of spikes, p95 is a coin toss in any two runs of ping too.
    #[test]
    fn a_ping_log_with_spikes_replays_alike_at_any_rate(
        base in 10.0..120.0,
        share in prop_oneof![0.005..0.025, 0.08..0.25],
        height in 50.0..600.0,
    ) {
        let pings = spiky_pings(base, share, height);
        let dir = capture(&pings);
        for (hertz, seconds) in [(1, 3000), (60, 400), (1000, 200)] {
            dir.sh(&format!("(cat captured.yaml; echo tick_rate: {hertz}Hz) >s.yaml
                $PB run s.yaml --backend sim --only transport=udp --duration {seconds}s --out {hertz}"));
            assert_replays(&dir.trials(&hertz.to_string())[0], &pings);
        }
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn each_packet_waits_for_its_slot_as_in_mahimahi(
        steps in prop::collection::vec(prop_oneof![8 => 0..3u32, 4 => 3..90u32, 1 => 90..1300u32], 1..60),
        input_size in prop_oneof![0..100u32, 100..1100u32],
    ) {
        let trace = Vec::from_iter(steps.iter().scan(1, |ms, step| { *ms += step; Some(*ms) }));
        let dir = TestDir::new(&[CELL, "drain: 200s\n"]);
        let [waits, modelled] = replay_slots(&dir, &trace, input_size, "--backend sim", 0.1);
        prop_assert_eq!(waits.len(), 120);
        prop_assert_eq!(waits, modelled);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_the_user_space_shaper_delivers_at_a_traces_slots() {
    let trace = Vec::from_iter(
        (1..=20).flat_map(|burst| [0, 0, 1, 7].map(|ms| 83 * burst + burst % 3 * 9 + ms)),
    );
    let dir = TestDir::new(&[CELL, limits()]);
    let [waits, modelled] = replay_slots(&dir, &trace, 700, "--backend netns --duration 4s", 0.0);
    for share in [0.5, 0.99] {
        let [found, wanted] = [&waits, &modelled].map(|it| quantile(it, share));
        println!("{found:.2} ms for {wanted:.2} at {share}");
        assert!((found - wanted).abs() < 2.0, "{found} ms for {wanted} at {share}");
    }
}

#[test]
fn a_presets_tail_does_not_grow_with_the_packet_rate() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { cell: { access: { h2: { preset: 4g, loss: 0 } } } }\nduration: 100s
workloads: { protocol: probe, transport: udp, tick_rate: [60Hz, 1000Hz] }",
    ]);
    dir.run("run s.yaml --backend sim --repeats 1 --out out").assert_exit_code(0);
    let [slow, fast] = dir.n_trials("out").map(|it| it.number("round_trip_p99_ms"));
    assert!(slow > 70.0 && (fast / slow - 1.0).abs() < 0.05, "{slow} and {fast}");
}

#[test]
fn a_tail_does_not_pass_on_too_few_draws() {
    let dir = TestDir::new(&["hosts: 2\nnetworks: { n: { distribution: { min: 10ms, p97: 12ms, p98: 300ms, max: 310ms } } }
workloads: { protocol: probe, transport: udp }\nrepeats: 1\nbudgets: [latency_p99 < 400ms]"]);
    dir.run("run s.yaml --backend sim --out short")
        .assert_exit_code(4)
        .assert_output_contains("so this tail needs repeats of");
    dir.run("run s.yaml --backend sim --duration 2500s --out long").assert_exit_code(0);
    dir.trials("long")[0].has("latency_p50_ms", 10.0..12.0).has("latency_p99_ms", 290.0..315.0);
}

#[test]
fn a_long_slow_spell_is_never_doubled_and_an_outage_keeps_its_length() {
    let pings = Vec::from_iter(
        spiky_pings(30.0, 0.0, 0.0)
            .into_iter()
            .zip(0..)
            .map(|(ms, at)| if at < 165 { ms } else { ms + 200.0 }),
    );
    let dir = capture(&pings);
    dir.run("run whole.yaml --backend sim --only transport=udp --duration 1000s --out out")
        .assert_exit_code(0);
    dir.trials("out")[0]
        .has("round_trip_p50_ms", 30.0..42.0)
        .has("round_trip_p99_ms", 230.0..250.0);

    dir.sh("sed -i 100,129d ping.txt; $PB capture --ping ping.txt --out outage.yaml; grep 'burst: 1800' outage.yaml");
}

/// Its spikes are low, so that half a minute has enough draws, and its delay hides a busy machine's.
fn log_for_real_shapers() -> (Vec<f64>, TestDir) {
    let pings = spiky_pings(120.0, 0.15, 160.0);
    let dir = capture(&pings);
    dir.write("s.yaml", &(dir.read("captured.yaml") + WIDE_LIMITS));
    (pings, dir)
}

const REAL_RUN: &str =
    "run s.yaml --backend netns --only transport=udp --duration 30s --out out --shaper";

#[test]
#[ignore = "needs network namespaces"]
fn a_ping_log_replays_on_the_user_space_shaper() {
    let (pings, dir) = log_for_real_shapers();
    dir.run(&format!("{REAL_RUN} userspace")).assert_exit_code(0);
    assert_replays(&dir.trials("out")[0], &pings);
}

mod guest {
    use super::*;
    use crate::rig::guest::Guest;

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn a_ping_log_replays_on_netem_and_bursts_outlast_the_draws() {
        let (pings, dir) = log_for_real_shapers();
        dir.write("bursts.yaml", &format!("hosts: 2\nduration: 8s\nrepeats: 1\ntick_rate: 200Hz\n{WIDE_LIMITS}
networks: {{ n: {{ delay: 20ms, jitter: 1ms, dwell: 20ms, loss: {{ rate: 30%, burst: 12 }}, bandwidth: 5Mbit }} }}
workloads: {{ protocol: flood, transport: udp }}"));
        let script = &format!(
            "paddlebench {REAL_RUN} netem; paddlebench run bursts.yaml --backend netns --shaper netem --out bursts"
        );
        Guest { script, ..Guest::USUAL }.run(&dir);
        assert_replays(dir.trials("out")[0].assert_contains("shaper", "netem"), &pings);
        for pair in dir.n_rows::<2>("bursts/pairs.csv") {
            pair.has("undelivered_burst", 7.0..20.0).has("latency_p50_ms", 19.5..21.5);
        }
    }
}
