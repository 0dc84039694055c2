use super::RUN;
use crate::rig::{TestDir, WIDE_LIMITS, limits, zip};

#[test]
#[ignore = "needs network namespaces"]
fn timed_order_error_is_zero_above_twice_tmax_and_large_well_below() {
    let dir = TestDir::new(&[
        "hosts: 7\nnetworks: { wan: { delay: 25ms } }\nwarmup: 0.5s\nduration: 2s",
        "workloads: [{ protocol: arrow, transport: [quic, tcp], flush_timeout: [25ms, 300ms] }]",
        limits(),
    ]);
    dir.run(RUN).assert_exit_code(0);
    for trial in dir.n_trials::<4>("out") {
        trial
            .has("tmax_ms", 100.0..=100.0)
            .has("delivered", 5040.0..=5040.0)
            .has("latency_p50_ms", 50.0..150.0);
        for (column, large) in [("order_error", 0.7), ("reordered", 0.1), ("disagreement", 0.1)] {
            match trial.text("flush_timeout_ms") {
                "25" => trial.has(column, large..),
                _ => trial.has(column, ..=0.0),
            };
        }
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn clients_get_every_input_in_one_order_even_over_lossy_udp() {
    let dir = TestDir::new(&[
        "hosts: 5\nnetworks: { wan: { delay: 20ms, loss: 5% } }\nwarmup: 0.3s\nduration: 2s",
        "workloads: [{ protocol: client-server, transport: udp, players: 3, server: h2 }]",
        WIDE_LIMITS,
    ]);
    dir.run(RUN).assert_exit_code(0);
    let trial = &dir.trials("out")[0];
    trial.has("delivered", 720.0..=720.0).has("disagreement", ..=0.0).has("max_gap_ms", 49.0..);
    trial
        .has("latency_min_ms", 40.0..)
        .has("latency_p50_ms", 50.0..90.0)
        .has("round_trip_p50_ms", 50.0..90.0);
    let senders: Vec<String> =
        dir.rows("out/pairs.csv").iter().map(|pair| pair.text("from").into()).collect();
    assert_eq!(senders, ["h1", "h1", "h3", "h3", "h4", "h4"]);
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_the_simulator_and_tune_both_predict_real_runs() {
    let dir = TestDir::new(&[
        "hosts: 4\nnetworks: { wan: { delay: 40ms } }\nwarmup: 0.5s\nduration: 2s
workloads:
  - { protocol: arrow, flush_timeout: [200ms, 20ms, 60ms] }
  - { protocol: client-server }
  - { protocol: lockstep }",
        limits(),
    ]);
    dir.run(RUN).assert_exit_code(0);
    dir.run("run s.yaml --backend sim --out sim").assert_exit_code(0);
    dir.run("tune out").assert_exit_code(0);
    let (real, curves) = (dir.n_trials::<5>("out"), dir.rows("out/tune.csv"));
    for (real, simulated) in zip(real.each_ref(), dir.n_trials("sim")) {
        // Latencies come in clusters, and one late packet can move a median to the next.
        let mean = simulated.number("latency_mean_ms");
        real.has("latency_mean_ms", 0.9 * mean..1.2 * mean);
    }
    for (trial, step) in [(1, 4), (2, 12)] {
        assert_eq!(curves[step].text("flush_timeout_ms"), real[trial].text("flush_timeout_ms"));
        let predicted = curves[step].number("order_error");
        real[trial].has("order_error", predicted - 0.1..predicted + 0.1);
    }
    real[0].has("divergence_trivial", ..=0.0).has("measured_tmax_ms", 80.0..84.0);
}
