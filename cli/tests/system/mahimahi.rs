//! iperf3 saturates a link that replays a Mahimahi trace, and must get the trace's rate. netem has no
//! slots, so it gets the same rates as a table.

use serde_json::Value;

use crate::rig::{LAB_LIMITS, TestDir};

const SCENARIO: &str = "hosts: 2
networks:
  path: { delay: 2ms, links: [{ from: h1, queue: 100, trace: link.down }] }
  downlink: { delay: 2ms, access: { h2: { down: { queue: 100, trace: link.down } } } }";

const SCRIPT: &str = r#"for network in path downlink; do
paddlebench lab s.yaml --network $network --shaper SHAPER -- sh -ec '
paddlebench exec h2 -- iperf3 -s -1 -J >$0.json &
sleep 0.3
paddlebench exec h1 -- iperf3 -c $PADDLEBENCH_ADDR_h2 -u -b 15M -l 1472 -t 7 >/dev/null
wait' $network
done"#;

/// The trace lasts five seconds, so the test sees it start again.
const PACKETS_BY_SECOND: [u64; 5] = [500, 1000, 80, 650, 200];

fn milliseconds() -> Vec<u64> {
    let second =
        |(at, packets): (u64, u64)| (1..=packets).map(move |it| 1000 * at + 1000 * it / packets);
    (0..).zip(PACKETS_BY_SECOND).flat_map(second).collect()
}

fn with_trace(dir: TestDir) -> TestDir {
    dir.write("link.down", &String::from_iter(milliseconds().iter().map(|it| format!("{it}\n"))));
    dir
}

fn each_second_has_the_traces_rate(dir: &TestDir) {
    let round = milliseconds();
    let allowed = Vec::from_iter(round.iter().copied().chain(round.iter().map(|it| it + 5000)));
    for file in ["path.json", "downlink.json"] {
        let output = dir.json(file);
        let seconds = &output["intervals"].as_array().unwrap()[..7];
        let worst_error = |start_ms: u64| {
            let error = |second: &Value| {
                let [from, to] = ["start", "end"].map(|key| {
                    let time = start_ms + (second["sum"][key].as_f64().unwrap() * 1e3) as u64;
                    allowed.partition_point(|it| *it <= time)
                });
                (second["sum"]["bytes"].as_f64().unwrap() / 1472.0 / (to - from) as f64 - 1.0).abs()
            };
            seconds.iter().map(error).fold(0.0, f64::max)
        };
        // iperf3 does not say how long after the trace it started.
        let error = (300..900).map(worst_error).fold(f64::MAX, f64::min);
        println!("{file}: {:.1}% off in the worst second", 100.0 * error);
        assert!(error < 0.05, "{seconds:?}");
    }
}

mod programs {
    use super::*;

    #[test]
    #[ignore = "needs iperf3"]
    fn timed_the_user_space_shaper() {
        let dir = with_trace(TestDir::new(&[SCENARIO, LAB_LIMITS]));
        dir.sh(&SCRIPT.replace("SHAPER", "userspace").replace("paddlebench lab", "$PB lab"));
        each_second_has_the_traces_rate(&dir);
    }
}

mod guest {
    use super::*;
    use crate::rig::guest::Guest;

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem() {
        let dir = TestDir::new(&[SCENARIO]);
        let rows = (0..10)
            .zip(PACKETS_BY_SECOND.iter().cycle())
            .map(|(second, packets)| format!("{second},{}\n", 12 * packets));
        dir.write("link.down", &format!("time_s,bandwidth_kbit\n{}", String::from_iter(rows)));
        let script = &SCRIPT.replace("SHAPER", "netem");
        Guest { programs: "$PB iperf3", script, ..Guest::USUAL }.run(&dir);
        each_second_has_the_traces_rate(&dir);
    }
}
