//! The manual's examples, each against the program's own account or tshark's.

use super::{REDIS, check_redis, flow};
use crate::rig::{TestDir, WIDE_LIMITS, limits};

#[test]
#[ignore = "needs Redis"]
fn timed_the_median_response_is_redis_benchmarks_own() {
    let dir = TestDir::new(&[REDIS, limits()]);
    let outcome = dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    check_redis(&dir, "out", 200.0);
    flow(&dir, "out", "2 app db tcp 6379")
        .has("connect_p50_ms", 80.0..81.0)
        .has("retransmissions", 1.0..);
    let report = dir.read("out/report.html");
    assert!(
        report.contains("On lan, a request is answered in a median of")
            && report.contains("app ↔ db")
    );
    for text in [&report, &outcome.stdout, &outcome.stderr] {
        assert!(["player", "input", "Hz"].iter().all(|word| !text.contains(word)), "{text}");
    }
    dir.run("compare out:lan out:wan").assert_exit_code(0).assert_output_contains("response_p50");
    assert!(!dir.path("dump.rdb").exists());
}

#[test]
#[ignore = "needs etcd"]
fn timed_failover_ends_just_after_etcd_logs_a_new_leader() {
    let dir = TestDir::new(&[include_str!("../../../../examples/etcd.yaml"), limits()]);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    let histograms = dir.read("out/latency.hlog");
    let window_start: f64 =
        histograms.lines().last().unwrap().split(',').nth(1).unwrap().parse().unwrap();
    let mut elections = Vec::new();
    for member in ["us", "eu", "jp"] {
        let log = dir.read(&format!("out/logs/trial-1/{member}.{member}.log"));
        for line in log.lines().filter(|line| line.contains("became leader")) {
            let entry: serde_json::Value = serde_json::from_str(line).unwrap();
            let time: jiff::Timestamp = entry["ts"].as_str().unwrap().parse().unwrap();
            elections.push(time.as_duration().as_secs_f64() - window_start);
        }
    }

    let timeline = dir.rows("out/timeline.csv");
    let failover = |second: usize, until: f64, label: &str| {
        let elected = elections.iter().copied().filter(|at| (second as f64..until).contains(at));
        let elected = elected.reduce(f64::max).map(|at| 1e3 * (at - second as f64));
        // A write then still has to reach the leader and a majority, in round trips of up to 234 ms.
        let least = elected.unwrap_or(0.0);
        timeline[second].assert_contains("event", label).has("failover_ms", least..least + 1000.0);
        (elected, timeline[second].number("failover_ms"))
    };
    let (after_kill, after_cut) = (failover(2, 9.0, "kill us"), failover(9, 18.0, "eu cut off"));
    assert!(after_kill.0.is_some(), "the member that was killed was not the leader: {elections:?}");
    timeline[7].assert_contains("event", "restart us");
    let longest = after_kill.1.max(after_cut.1);
    dir.trials("out")[0].has("failover_ms", longest..=longest).has("call_count", 180.0..=180.0);
    assert!(dir.read("out/logs/trial-1/us.us.log").contains("restarting local member"));
}

#[test]
#[ignore = "needs Chocolate Doom and tshark"]
fn dooms_flows_are_what_tshark_reads_in_the_capture() {
    let dir = TestDir::new(&[include_str!("../../../../examples/doom.yaml"), WIDE_LIMITS]);
    dir.run("run s.yaml --backend netns --pcap --duration 3s --out out")
        .assert_exit_code(0)
        .assert_output_contains("alice → server  udp/2342");
    flow(&dir, "out", "1 alice 255.255.255.255 udp 2342");
    for (from, to, filter) in
        [("alice", "server", "ip.dst == 198.18.0.1"), ("server", "bob", "ip.dst == 198.18.0.3")]
    {
        let fields = "-T fields -e frame.time_relative -e ip.len";
        let listed = dir.sh(&format!(
            "tshark -r out/pcap/trial-1/{from}.pcapng -Y '{filter} && udp && !icmp' {fields}"
        ));
        let cells: Vec<f64> = listed.split_whitespace().map(|it| it.parse().unwrap()).collect();
        let (packets, bytes) =
            (cells.len() as f64 / 2.0, cells.iter().skip(1).step_by(2).sum::<f64>());
        let seconds = cells[cells.len() - 2] - cells[0];
        let near = |value: f64| 0.999 * value..1.001 * value;
        flow(&dir, "out", &format!("1 {from} {to} udp 2342"))
            .has("packets", packets..=packets)
            .has("bytes", bytes..=bytes)
            .has("packets_per_s", near(packets / seconds))
            .has("kbps", near(0.008 * bytes / seconds))
            // The game runs at 35 Hz.
            .has("window_packets_per_s", 20.0..40.0);
    }
}
