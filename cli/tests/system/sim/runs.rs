use super::simulate;
use crate::rig::{Desk, LOPSIDED};

#[test]
fn one_seed_gives_byte_identical_csv_and_another_does_not() {
    let desk = Desk::new(&["hosts: 4
networks: { wan: { delay: 30ms, jitter: 5ms, loss: 3%, bandwidth: 1Mbit } }
workloads:
  - { protocol: arrow, aggregate: auto }
  - { protocol: client-server, transport: [quic-streams, quic-datagram, udp] }
duration: 2s"]);
    let csv = |folder: &str, seed| {
        desk.run(&format!("run s.yaml --backend sim --out {folder} --seed {seed}"))
            .exits(0)
            .says("results are simulated");
        ["summary", "comparison", "pairs", "links", "timeline", "replay"]
            .map(|file| desk.read(&format!("{folder}/{file}.csv")))
    };
    let first = csv("a", 1);
    assert_eq!(csv("b", 1), first);
    assert_ne!(csv("c", 2)[0], first[0]);
    desk.trials("a")[0]
        .says("backend", "sim")
        .has("packets_lost", 10.0..)
        .has("undelivered", ..=0.0);
    let report = desk.read("a/report.html");
    assert!(
        report.contains("results are simulated")
            && report.contains(r#"<animate attributeName="cx""#)
    );
}

#[test]
fn it_refuses_what_it_cannot_run_exactly() {
    for (option, why) in
        [("transport: tcp", "TCP is the kernel's"), ("congestion: bbr", "no seed controls")]
    {
        let desk = Desk::new(&[LOPSIDED, &format!("workloads: [{{ protocol: probe, {option} }}]")]);
        desk.run(super::RUN).exits(2).says(why);
    }
}

#[test]
fn each_baseline_costs_what_its_design_says() {
    let [sequencer, flood, lockstep, delayed] = simulate(&["hosts: 4\nnetworks: { wan: { delay: 40ms } }
workloads: [{ protocol: sequencer }, { protocol: flood }, { protocol: lockstep, input_delay: [0ms, 100ms] }]"]);
    sequencer.has("latency_min_ms", 39.9..40.1).has("latency_max_ms", 80.0..80.1);
    flood.has("latency_max_ms", 40.0..40.1).has("self_latency_p99_ms", ..0.001);
    flood
        .has("disagreement", 0.1..)
        .has("divergence_trivial", 100.0..)
        .has("divergence_began_ms", 0.0..1000.0);
    lockstep
        .has("latency_min_ms", 39.9..)
        .has("latency_max_ms", ..56.8)
        .has("stall_mean_ms", 40.0..56.7);
    delayed.has("stall_max_ms", ..=0.0).has("self_latency_p50_ms", 100.0..100.1);
    for ordered in [sequencer, lockstep, delayed] {
        ordered
            .has("disagreement", ..=0.0)
            .has("divergence_trivial", ..=0.0)
            .has("divergence_score", ..=0.0);
        assert_eq!([ordered.text("divergence_began_ms"), ordered.text("order_error")], ["", ""]);
    }
}
