use super::simulate;
use crate::rig::{ASYMMETRIC, TestDir};

#[test]
fn one_seed_gives_byte_identical_csv_and_another_does_not() {
    let dir = TestDir::new(&["hosts: 4
networks: { wan: { delay: 30ms, jitter: 5ms, loss: 3%, bandwidth: 1Mbit } }
workloads:
  - { protocol: arrow, aggregate: auto }
  - { protocol: client-server, transport: [quic-streams, quic-datagram, udp] }
duration: 2s"]);
    let csv = |folder: &str, seed| {
        dir.run(&format!("run s.yaml --backend sim --out {folder} --seed {seed}"))
            .assert_exit_code(0)
            .assert_output_contains("results are simulated");
        ["summary", "comparison", "pairs", "links", "timeline", "replay"]
            .map(|file| dir.read(&format!("{folder}/{file}.csv")))
    };
    let first = csv("a", 1);
    assert_eq!(csv("b", 1), first);
    assert_ne!(csv("c", 2)[0], first[0]);
    dir.trials("a")[0]
        .assert_contains("backend", "sim")
        .has("packets_lost", 10.0..)
        .has("undelivered", ..=0.0);
    let report = dir.read("a/report.html");
    assert!(
        report.contains("results are simulated")
            && report.contains(r#"<animate attributeName="cx""#)
    );
}

#[test]
fn it_refuses_what_it_cannot_run_exactly() {
    for (option, why) in [
        ("transport: tcp", "TCP is implemented by the kernel"),
        ("congestion: bbr", "no seed controls"),
    ] {
        let dir =
            TestDir::new(&[ASYMMETRIC, &format!("workloads: [{{ protocol: probe, {option} }}]")]);
        dir.run(super::RUN).assert_exit_code(2).assert_output_contains(why);
    }
}

#[test]
fn each_baseline_costs_what_its_design_says() {
    let [sequencer, flood, lockstep, delayed] = simulate(&["hosts: 4\nnetworks: { wan: { delay: 40ms } }
workloads: [{ protocol: sequencer }, { protocol: flood }, { protocol: lockstep, input_delay: [0ms, 100ms] }]"]);
    sequencer.has("latency_min_ms", 40.05..40.15).has("latency_max_ms", 80.2..80.3);
    flood.has("latency_max_ms", 40.1..40.2).has("self_latency_p99_ms", ..0.001);
    flood
        .has("disagreement", 0.1..)
        .has("divergence_trivial", 100.0..)
        .has("divergence_began_ms", 0.0..1000.0);
    lockstep
        .has("latency_min_ms", 39.9..)
        .has("latency_max_ms", ..56.9)
        .has("stall_mean_ms", 40.1..56.8);
    delayed.has("stall_max_ms", ..=0.0).has("self_latency_p50_ms", 100.0..100.1);
    for ordered in [sequencer, lockstep, delayed] {
        ordered
            .has("disagreement", ..=0.0)
            .has("divergence_trivial", ..=0.0)
            .has("divergence_score", ..=0.0);
        assert_eq!([ordered.text("divergence_began_ms"), ordered.text("order_error")], ["", ""]);
    }
}

#[test]
fn bandwidth_is_exact_when_the_duration_is_no_whole_number_of_ticks() {
    let [trial] =
        simulate(&["hosts: 2\nnetworks: { wan: { delay: 1ms } }\ntick_rate: 2Hz\nduration: 1.1s
workloads: [{ protocol: probe, transport: udp, input_size: 211 }]"]);
    // An input and an echo of 250 IP bytes each, twice a second.
    trial.has("up_kbps", 8.0..=8.0).has("down_kbps", 8.0..=8.0);
}

#[test]
fn a_players_own_inputs_neither_validate_a_trial_nor_dilute_reordering() {
    let dir = TestDir::new(&["hosts: 2
networks: { cut: { loss: 100% }, shuffled: { delay: 60ms, jitter: 15ms, reorder: true } }
workloads: [{ protocol: flood, transport: udp }]"]);
    dir.run(super::RUN).assert_exit_code(1).assert_output_contains("nothing arrived in the window");
    let of_pairs = dir.n_rows::<4>("out/pairs.csv")[2..]
        .iter()
        .map(|pair| pair.number("reordered"))
        .sum::<f64>()
        / 2.0;
    dir.trials("out")[1].has("reordered", 0.1..).has("reordered", of_pairs - 1e-6..of_pairs + 1e-6);
}

#[test]
fn a_sweep_of_times_and_a_rule_gives_each_its_own_place_in_the_chart() {
    let dir =
        TestDir::new(&[ASYMMETRIC, "workloads: [{ protocol: arrow, aggregate: [0, 1ms, auto] }]"]);
    dir.run(super::RUN).assert_exit_code(0);
    let report = dir.read("out/report.html");
    let chart =
        report.split("latency p50 by aggregate").nth(1).unwrap().split("</svg>").next().unwrap();
    let texts = Vec::from_iter(chart.split(['<', '>']).map(str::trim));
    assert!(["0ms", "1ms", "auto"].iter().all(|label| texts.contains(label)), "{chart}");
}

#[test]
fn a_folder_with_only_its_manifest_resumes_and_report_cannot_disturb_a_live_run() {
    let dir = TestDir::new(&[
        ASYMMETRIC,
        "workloads: [{ protocol: flood, transport: udp }]\nrepeats: 60",
    ]);
    dir.run("run s.yaml --backend sim --out whole").assert_exit_code(0);
    let mut manifest = dir.json("whole/run.json");
    for count in manifest["rows"].as_object_mut().unwrap().values_mut() {
        *count = 0.into();
    }
    dir.write("out/run.json", &manifest.to_string());
    let mut reporter =
        dir.shell("while :; do $PB report out >/dev/null || echo failed >>faults; echo ran; done");
    reporter.wait_for("ran");
    dir.run("run --resume --out out").assert_exit_code(0);
    drop(reporter);
    assert!(!dir.path("faults").exists());
    assert_eq!(dir.read("out/summary.csv"), dir.read("whole/summary.csv"));
}

#[test]
fn resume_takes_the_scenarios_own_latest_folder_and_remembers_no_budgets() {
    let dir = TestDir::new(&[]);
    for name in ["wan", "wan-40", "wan-20991231-235959", "lan-vs-wan-40", "a b", "a_b"] {
        let scenario = format!(
            "name: {name}\n{ASYMMETRIC}workloads: [{{ protocol: flood }}]\nbudgets: [latency_p50 < 1ms]"
        );
        dir.write(&format!("{}.yaml", name.replace(' ', "+")), &scenario);
        dir.run(&format!("run {}.yaml --backend sim --no-budgets", name.replace(' ', "+")))
            .assert_exit_code(0);
    }
    for (file, name) in [("wan", "wan"), ("a+b", "a b")] {
        let printed = dir.run(&format!("run {file}.yaml --resume")).assert_exit_code(0).stdout;
        let folder = printed.lines().find_map(|line| line.strip_prefix("Results: ")).unwrap();
        let run = dir.json(&format!("{folder}/run.json"));
        assert_eq!(run["scenario"]["name"], name);
    }
    dir.run("run --resume")
        .assert_exit_code(2)
        .assert_output_contains("there is no run of lan-vs-wan");
}
