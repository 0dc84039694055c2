use std::collections::BTreeMap;

use serde_json::Value;

use super::dir;
use crate::plain::delays::edge;
use crate::programs::EXAMPLES;
use crate::rig::{ROOT, WIDE_LIMITS, limits};

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[test]
#[ignore = "needs ENet and Mono"]
fn timed_the_game_agrees_with_its_own_log_in_each_language() {
    let dir = dir(&[], "all");
    let traced = dir.read("games.yaml").replace("roles:", "env: { TRACE: 1 }\n    roles:");
    dir.write("s.yaml", &(traced + limits()));
    dir.run("run s.yaml --backend netns --samples --out out").assert_exit_code(0);
    for (trial, file) in dir.n_trials::<3>("out").iter().zip(["game.c", "game.py", "Game.cs"]) {
        assert!(dir.read(file).to_lowercase().matches("paddlebench").count() < 10);
        trial.has("undelivered", ..=0.0).has("expected", 1070.0..1090.0);
        let number = trial.text("trial");
        // By `sent` or `saw`, the host that logged it and the player: each tick and its time.
        let mut logs = BTreeMap::<_, Vec<(u32, f64)>>::new();
        for host in ["bots-1", "bots-2", "bots-3"] {
            for line in dir.sh(&format!("cat out/logs/trial-{number}/{host}*.log")).lines() {
                if let [what, player, tick, time] = Vec::from_iter(line.split(' '))[..] {
                    let times = logs.entry([what, host, player].join(" ")).or_default();
                    times.push((tick.parse().unwrap(), 1e3 * time.parse::<f64>().unwrap()));
                }
            }
        }
        dir.sh(&format!("gunzip out/samples/trial-{number}.csv.gz"));
        let (mut own, mut errors) = (Vec::new(), Vec::new());
        for row in dir.rows(&format!("out/samples/trial-{number}.csv")) {
            if row.text("kind") == "message" {
                let (player, tick) = row.text("id").split_once('/').unwrap();
                let first = |what: &str, host: &str| {
                    let times = &logs[&[what, row.text(host), player].join(" ")];
                    times.iter().find(|it| it.0 >= tick.parse().unwrap()).unwrap().1
                };
                let logged = first("saw", "to") - first("sent", "from");
                own.push(logged);
                errors.push(
                    ((row.number("delivered_ns") - row.number("due_ns")) / 1e6 - logged).abs(),
                );
            }
        }
        assert_eq!(own.len() as f64, trial.number("expected"));
        let mean = own.iter().sum::<f64>() / own.len() as f64;
        trial.has("latency_mean_ms", mean - 0.1..mean + 0.1);
        let error = median(errors);
        println!("{file}: mean {mean} and {}; median error {error}", trial.text("latency_mean_ms"));
        assert!(error < 0.1);
    }
}

#[test]
#[ignore = "needs a C and a C++ compiler"]
fn the_header_is_clean_c_and_cpp_and_threads_neither_block_nor_mix_their_lines() {
    let dir = dir(&[], "paddlebench.h");
    dir.write("threads.c", include_str!("threads.c"));
    let printed =
        dir.sh("flags='-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -O2 -pthread'
        c++ -x c++ -std=c++11 $flags threads.c
        cc -std=c99 $flags -U__linux__ threads.c
        cc -std=c99 $flags threads.c
        ./a.out
        mkfifo pipe
        export PADDLEBENCH_REPORT=pipe
        timeout 60 ./a.out
        timeout 60 python3 -c 'import paddlebench; [paddlebench.send(1, id) for id in range(9999)]'
        cat pipe >lines & ./a.out; wait $!");
    assert_eq!(printed, "");
    let lines = Vec::from_iter(dir.read("lines").lines().map(|it| it.parse::<Value>().unwrap()));
    let late = lines.iter().find(|it| it["to"] == "a \"b\"\\").unwrap();
    assert_eq!(late["time_ns"].as_i64().unwrap() - late["due_ns"].as_i64().unwrap(), 500_000_000);
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn timed_stages_split_a_latency_in_the_table_the_page_and_explain() {
    let scenario = "hosts: [a, hub, b]
networks: { wan: { delay: 10ms, links: [{ from: hub, delay: 30ms }] } }
warmup: 0.2s
duration: 1s
workloads:
  protocol: command
  roles:
    screen: { hosts: b, command: python3 actor.py show 7000 }
    server: { hosts: hub, command: python3 actor.py relay 7000 b, ready: { udp: 7000 } }
    keys: { hosts: a, command: python3 actor.py talk 1 hub 7000, ready: started, after: [server, screen] }";
    let dir = dir(&[scenario, limits()], "");
    let run = dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    let [trial] = dir.n_trials("out");
    trial.has("undelivered", ..=0.0).has("latency_p50_ms", 60.0..62.0);
    for (stage, ms) in [("server", 10.0), ("arrival", 45.0), ("delivery", 5.0)] {
        edge(&dir, "out", &format!("1 stage_{stage} keys")).has("p50", ms..ms + 1.0);
        assert!(run.stdout.contains(stage) && dir.read("out/report.html").contains(stage));
    }
    let answer = dir
        .run("explain s.yaml --backend netns --metric latency_p50 --repeats 2 --json --out why")
        .assert_exit_code(0);
    let stages = &answer.stdout.parse::<Value>().unwrap()[0]["stages"];
    assert_eq!(
        [0, 1, 2].map(|at| &stages[at]["name"]),
        ["server", "arrival", "delivery"],
        "{stages}"
    );
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn roles_that_share_a_host_each_report_for_themselves() {
    let scenario = "hosts: [a, b]
networks: { wan: { delay: 20ms } }
warmup: 0.2s
duration: 1s
workloads:
  protocol: command
  roles:
    screen: { hosts: b, command: python3 actor.py show 7000 }
    first: { hosts: a, command: python3 actor.py talk 1 b 7000, after: screen }
    second: { hosts: a, command: python3 actor.py talk 2 b 7000, after: screen, ready: { log: joined } }";
    let dir = dir(&[scenario, WIDE_LIMITS], "");
    dir.write(
        "actor.py",
        &dir.read("actor.py").replace("send(sender, tick)", "send(sender, tick, 'screen')"),
    );
    dir.run("run s.yaml --backend netns --samples --perfetto --out out").assert_exit_code(0);
    for role in ["first", "second"] {
        let row = edge(&dir, "out", &format!("1 latency {role}"));
        row.has("done", 10.0..=21.0).has("failed", ..=0.0).has("min", 25.0..35.0);
    }
    assert_eq!(dir.sh("cat out/logs/trial-1/a.*"), "{Player 1} joined\n".repeat(2));
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_spectator_that_hears_nothing_is_not_taken_for_a_server() {
    let workload = |name: &str, server: &str, eyes: &str| {
        format!(
            "  - protocol: command
    name: {name}
    roles:
      screen: {{ hosts: b, command: python3 actor.py show 7000 }}
      server: {{ hosts: hub, command: python3 actor.py {server}, ready: {{ udp: 7000 }} }}
      eyes: {{ hosts: {eyes}, command: python3 actor.py watch hub 7000, after: server }}
      keys: {{ hosts: a, command: python3 actor.py talk 1 hub 7000, after: [eyes, screen] }}"
        )
    };
    let scenario = [
        "hosts: [a, hub, b, c]\nnetworks: { n: {} }\nwarmup: 0s\nduration: 0.5s\ndrain: 0.2s\nworkloads:",
        &workload("apart", "relay 7000 b", "c"),
        &workload("beside", "relay 7000 b", "hub"),
        &workload("delivered", "show 7000", "c"),
        WIDE_LIMITS,
    ];
    let dir = dir(&scenario, "");
    dir.run("run s.yaml --backend netns --out out");
    let mut rows = dir.rows("out/edges.csv");
    rows.retain(|it| it.text("series") == "latency" && it.text("to") == "eyes");
    for row in crate::rig::exactly::<_, 3>(rows) {
        row.has("done", ..=0.0).has("failed", 5.0..);
    }
}

#[test]
#[ignore = "needs ENet, KCP and aioquic"]
fn every_transport_echoes_every_message() {
    let dir = dir(&[], "");
    dir.sh(&format!("cp {EXAMPLES}/transports/*.* ."));
    dir.write("s.yaml", &(dir.read("transports.yaml").replace("5%", "1%") + WIDE_LIMITS));
    dir.sh(&format!(
        "PATH={ROOT}/target/rig/transports/bin:$PATH $PB run s.yaml --backend netns --duration 0.5s --repeats 1 --out out"
    ));
    for trial in dir.n_trials::<7>("out") {
        let row = edge(&dir, "out", &format!("{} round_trip client", trial.text("trial")));
        row.has("done", 24.0..=26.0).has("failed", ..=0.0).has("min", 60.0..);
    }
}
