use std::collections::BTreeSet;

use super::dir;
use crate::rig::{WIDE_LIMITS, exactly, limits};

#[test]
#[ignore = "needs ENet"]
fn timed_heavy_limit_finds_a_servers_known_capacity() {
    let dir = dir(&[], "game");
    // 60 inputs a second, of 3 ms each, fill a core at 5.56 players.
    let scenario = "hosts: [hub]
networks: { players: { delay: 10ms } }
warmup: 1s
duration: 1s
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: ./game server 3, ready: { udp: 7777 } }
    bots: { count: 2, after: server, command: ./game player hub $PADDLEBENCH_INDEX }
budgets: [latency_p50 < 100ms]\n";
    dir.write("s.yaml", &[scenario, limits()].concat());
    dir.run("limit s.yaml --backend netns --vary count=2..200 --repeats 2 --out out")
        .assert_exit_code(0)
        .assert_output_contains("CPU of server");
    let answer = dir.json("out/limit.json");
    assert_eq!([&answer[0]["passes"], &answer[0]["fails"]], [5.0, 6.0], "{answer}");
    let tried = answer[0]["tried"].as_array().unwrap();
    let at_four = tried.iter().find(|it| it["value"] == 4.0).unwrap();
    assert!(
        (at_four["cpu_cores"]["server"].as_f64().unwrap() / 0.72 - 1.0).abs() < 0.1,
        "{answer}"
    );
}

#[test]
#[ignore = "needs ENet"]
fn each_preset_of_a_mix_has_its_figures_and_its_budgets() {
    let scenario = "hosts: [hub]
networks: { players: { access: [{ hosts: bots, mix: { wifi: 50%, satellite: 50% } }] } }
warmup: 0.3s
duration: 1s
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: ./game server, ready: { udp: 7777 } }
    bots: { count: 4, after: server, command: ./game player hub $PADDLEBENCH_INDEX }
budgets:
  - { require: round_trip_p50 < 300ms, where: { preset: wifi } }
  - { require: round_trip_p50 < 300ms, where: { preset: satellite } }";
    let dir = dir(&[scenario, WIDE_LIMITS], "game");
    dir.run("run s.yaml --backend netns --out out")
        .assert_exit_code(1)
        .assert_output_contains("wifi");
    assert_eq!(dir.outcomes("out"), ["passed", "failed"]);
    let done = |series: &str, preset: &str| {
        let mut rows = dir.rows("out/edges.csv");
        rows.retain(|it| [it.text("series"), it.text("preset")] == [series, preset]);
        let [row] = exactly(rows);
        row.number("done")
    };
    for (series, whole) in [("round_trip", 240.0), ("latency", 720.0)] {
        assert_eq!(done(series, "wifi") + done(series, "satellite"), done(series, ""));
        assert!((done(series, "") / whole - 1.0).abs() < 0.1);
    }
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn bots_join_over_time_each_from_an_address_of_its_own() {
    let scenario = "networks: { lan: {} }
warmup: 0s
duration: 0.3s
workloads:
  protocol: command
  roles: { bots: { count: 4, join: 4s, command: python3 actor.py join, ready: { log: . } } }";
    let dir = dir(&[scenario, WIDE_LIMITS], "");
    dir.run("run s.yaml --backend netns --out out").assert_output_contains("1 of 1 trials valid");
    let logs = dir.sh("cat out/logs/trial-1/*.log");
    let (times, addresses): (Vec<_>, BTreeSet<_>) =
        logs.lines().map(|it| it.split_once(' ').unwrap()).unzip();
    let times: [f64; 4] = exactly(times.iter().map(|it| it.parse().unwrap()).collect());
    assert!(times.is_sorted() && (2.5..4.5).contains(&(times[3] - times[0])), "{times:?}");
    assert_eq!(addresses.len(), 4);
}

#[test]
#[ignore = "needs ENet"]
fn timed_heavy_bots_that_run_out_of_cpu_give_no_verdict() {
    let scenario = "hosts: [hub]
networks: { lan: {} }
warmup: 0s
duration: 1s
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: ./game server, ready: { udp: 7777 } }
    bots: { count: 3, after: server, command: \"timeout 60 sh -c 'while :; do :; done'\", ready: started }
    last: { hosts: hub, after: bots, command: sleep 60, ready: started }
budgets: [{ require: cpu_cores < 0.5, where: { from: server } }]";
    let dir = dir(&[scenario, WIDE_LIMITS], "game");
    dir.run("run s.yaml --backend netns --out out")
        .assert_exit_code(4)
        .assert_output_contains("the bots ran out of CPU");
}
