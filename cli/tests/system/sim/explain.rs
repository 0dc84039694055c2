//! `explain`, on networks whose causes are known.

use serde_json::Value;

use crate::rig::TestDir;

/// The answers for two probing hosts on the network `net`.
fn explain(network: &str, more: &str) -> (TestDir, Vec<Value>) {
    let scenario = format!(
        "hosts: 2\nnetworks: {{ net: {network} }}\nworkloads: [{{ protocol: probe, {more} }}]"
    );
    let dir = TestDir::new(&[&scenario]);
    let printed = dir.run("explain s.yaml --backend sim --json --out out").assert_exit_code(0);
    let answers = serde_json::from_str(&printed.stdout).unwrap();
    (dir, answers)
}

fn ms(answer: &Value, cause: &str) -> f64 {
    let causes = answer["causes"].as_array().unwrap();
    causes.iter().find(|it| it["cause"] == cause).unwrap()["ms"].as_f64().unwrap()
}

#[test]
fn each_factor_gets_what_it_adds() {
    for (network, options, cause, range) in [
        ("{ delay: 80ms, jitter: 1ms }", "transport: udp", "delay", 79.9..80.2),
        ("{ delay: 30ms, jitter: 20ms, reorder: true }", "transport: udp", "jitter", 38.0..55.0),
        ("{ delay: 10ms, loss: 10% }", "transport: quic", "loss", 25.0..200.0),
        (
            "{ delay: 10ms, bandwidth: 160kbit }",
            "transport: udp, input_size: 150B",
            "queue",
            200.0..1500.0,
        ),
        (
            "{ delay: 10ms, schedule: [{ at: 1s, for: 1s, spike: 200ms }] }",
            "transport: udp",
            "events",
            199.0..201.0,
        ),
    ] {
        let (_, answers) = explain(network, options);
        let [answer] = &answers[..] else { panic!("{answers:?}") };
        assert_eq!([&answer["network"], &answer["metric"]], ["net", "latency_p99"]);
        assert_eq!(answer["causes"][0]["cause"], cause, "{answer}");
        assert!(range.contains(&ms(answer, cause)), "{answer}");
        assert!(answer["is_clear"] == true && !answer.to_string().contains("program"), "{answer}");
    }
}

#[test]
fn causes_that_hide_each_other_are_each_tried_alone() {
    // Either of these alone keeps more than a hundredth from ever arriving.
    let network = "{ delay: 10ms, loss: 5%, schedule: [{ at: 1s, for: 2s, outage: true }] }";
    let (dir, answers) = explain(network, "transport: udp");
    let causes = answers[0]["causes"].as_array().unwrap();
    assert_eq!(Vec::from_iter(causes.iter().map(|it| &it["cause"])), ["events", "loss", "delay"]);
    assert_eq!([ms(&answers[0], "events"), ms(&answers[0], "loss")], [f64::MAX; 2]);
    assert!(dir.read("out/report.html").contains("fail or never arrive because of it"));
}

#[test]
fn the_failed_budgets_are_explained_in_a_folder_that_other_commands_read() {
    let dir = TestDir::new(&["hosts: 3
networks: { lan: { delay: 1ms }, wan: { rtt: [20ms, 200ms] } }
workloads: [{ protocol: client-server }]
budgets: [latency_p50 < 100ms, latency_p90 < lan + 500ms]"]);
    let printed = dir.run("explain s.yaml --backend sim --out out").assert_exit_code(0).stdout;
    assert_eq!(printed.matches("latency_p50 is").count(), 1, "{printed}");
    for part in [
        "on wan rtt=200ms",
        "its budget is 100 ms",
        " ms  delay",
        "waiting for a tick or a snapshot",
    ] {
        assert!(printed.contains(part), "{part}: {printed}");
    }
    let [perfect] = crate::rig::exactly(
        dir.rows("out/comparison.csv")
            .into_iter()
            .filter(|row| row.text("net_without") == "delay")
            .collect(),
    );
    perfect.has("latency_min_ms", ..17.0).has("valid_repeats", 3.0..);
    let again = dir.run("report out").assert_exit_code(0).stdout;
    assert!(again.contains("wan rtt=200ms without=delay"), "{again}");
    dir.run("explain s.yaml --backend sim --network moon").assert_exit_code(2);
    dir.run("explain s.yaml --backend sim --network lan --metric call_p99").assert_exit_code(4);
}

#[test]
fn a_slow_stretch_names_the_drops_and_the_event_beside_it() {
    let dir = TestDir::new(&["hosts: 2
networks: { wan: { delay: 10ms, schedule: [{ at: 2s, for: 200ms, outage: true, name: tunnel }] } }
workloads: [{ protocol: probe }]
budgets: [latency_p99 < 50ms]"]);
    let printed = dir.run("run s.yaml --backend sim --out out").assert_exit_code(1).stdout;
    let words = Vec::from_iter(printed.split_whitespace()).join(" ");
    for part in [" 2.0 to 2.", "packets were dropped (h", "the schedule had \"tunnel\""] {
        assert!(words.contains(part), "{part}: {printed}");
    }
    // Every drop that the links counted is on the timeline, during the outage.
    let drops = dir.sh("zcat out/timelines/trial-1.csv.gz | awk -F, '$2 == \"drops\" && $1 >= 1900 && $1 <= 2200 { n += $6 } END { print n }'");
    assert_eq!(drops.trim(), dir.trials("out")[0].text("packets_lost"));
}
