use super::RUN;
use crate::rig::{ASYMMETRIC, TestDir, WIDE_LIMITS, limits, zip};

#[test]
#[ignore = "needs network namespaces"]
fn timed_every_transport_sees_30_ms_one_way_and_10_back() {
    let transports = "workloads: [{ protocol: probe, transport: [quic, quic-streams, quic-datagram, tcp, udp] }]";
    // With no warm-up, a connection or neighbour set up in the window would show in the tail.
    let dir =
        TestDir::new(&[&ASYMMETRIC.replace("warmup: 0.2s", "warmup: 0s"), transports, limits()]);
    dir.run(RUN).assert_exit_code(0);
    let pairs = dir.rows("out/pairs.csv");
    assert_eq!(pairs.len(), 10);
    for pair in pairs {
        let delay = if pair.text("from") == "h1" { 30.0 } else { 10.0 };
        pair.has("latency_min_ms", delay - 0.05..).has("latency_p50_ms", ..delay + 0.5);
        pair.has("latency_p90_ms", ..delay + 9.0).has("delivered", 60.0..=60.0);
    }
    for trial in dir.trials("out") {
        // A set-up would add a round trip to the first input. A stall is the machine's, and is
        // known.
        trial.has("latency_max_ms", ..50.0 + trial.number("late_max_ms"));
        trial
            .has("round_trip_p50_ms", 40.0..41.0)
            .has("clock_error_ms", ..=0.0)
            .has("rejected", ..=0.0);
        assert_eq!([trial.text("order_error"), trial.text("self_latency_p50_ms")], ["", ""]);
    }
    // Two packets of 41 IP bytes a tick: an input and an echo.
    dir.trials("out")[4].has("up_kbps", 38.0..41.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn loss_costs_udp_a_tenth_and_gives_tcp_and_quic_a_tail() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { lossy: { delay: 20ms, loss: 10% } }\nwarmup: 0.2s\nduration: 4s",
        "workloads: [{ protocol: probe, transport: [udp, quic-datagram, tcp, quic, quic-streams] }]",
        WIDE_LIMITS,
    ]);
    dir.run(RUN).assert_exit_code(0);
    let trials = dir.n_trials::<5>("out");
    for unreliable in &trials[..2] {
        unreliable
            .has("expected", 480.0..=480.0)
            .has("undelivered", 22.0..78.0)
            .has("latency_p50_ms", ..35.0);
    }
    for reliable in &trials[2..] {
        reliable
            .has("undelivered", ..=0.0)
            .has("latency_p99_ms", 55.0..)
            .has("packets_lost", 15.0..);
    }
    trials[3].has("reordered", ..=0.0);
    trials[4].has("reordered", 0.01..);
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_jitter_reorders_only_when_asked_and_a_bottleneck_is_a_result() {
    let dir = TestDir::new(&[
        "hosts: 2\nwarmup: 0.5s\nduration: 2s
networks:
  bare: {}
  ordered: { delay: 60ms, jitter: 15ms }
  shuffled: { delay: 60ms, jitter: 15ms, reorder: true }
  modem: { delay: 20ms, bandwidth: 48kbit, queue: 10 }
workloads: [{ protocol: probe, transport: udp, input_size: 161 }]",
        limits(),
    ]);
    dir.run(RUN).assert_exit_code(0);
    let [bare, ordered, shuffled, modem] = &dir.trials("out")[..] else { panic!() };
    assert_eq!([bare.text("shaper"), bare.text("packets_lost")], ["none", ""]);
    ordered.has("reordered", ..=0.0).has("latency_p90_ms", 70.0..);
    shuffled.has("reordered", 0.05..);
    modem
        .has("down_kbps", 46.0..50.0)
        .has("undelivered", 50.0..)
        .has("latency_p50_ms", 300.0..370.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn a_trial_in_which_nothing_arrives_fails_and_is_not_tried_again() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { cut: { loss: 100% } }\nwarmup: 0s\nduration: 0.3s",
        "workloads: [{ protocol: probe, transport: udp }]",
        crate::rig::WIDE_LIMITS,
    ]);
    dir.run(RUN).assert_exit_code(1).assert_output_contains("nothing arrived in the window");
    assert_eq!(dir.rows("out/summary.csv").len(), 1);
    let merged = &dir.rows("out/comparison.csv")[0];
    assert_eq!([merged.text("valid_repeats"), merged.text("latency_p50_ms")], ["1", ""]);
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_after_a_partition_arrow_delivers_everything_and_the_timeline_shows_the_gap() {
    let dir = TestDir::new(&[
        "hosts: 4\nwarmup: 0.2s\nduration: 6s\nworkloads: [{ protocol: arrow, transport: [quic, tcp] }]
networks: { wan: { delay: 10ms, schedule: [{ at: 1s, for: 2s, partition: [[h1, h2], [h3, h4]] }] } }",
        limits(),
    ]);
    dir.run(RUN).assert_exit_code(0).assert_output_contains("time to recover");
    let timeline = dir.n_rows::<12>("out/timeline.csv");
    for (trial, seconds) in zip(dir.n_trials("out"), [&timeline[..6], &timeline[6..]]) {
        trial
            .has("undelivered", ..=0.0)
            .has("recovery_ms", ..2900.0)
            .has("latency_max_ms", 1900.0..);
        seconds[1].assert_contains("event", "partition at 1s").has("latency_max_ms", 1900.0..);
        seconds[2].has("arrived", ..=300.0).has("delivered", 720.0..=720.0);
        seconds[3].assert_contains("event", "partition ends at 3s");
    }
}
