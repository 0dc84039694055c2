//! Programs whose hosts share one agent must be measured as those that do not.

use std::collections::BTreeSet;

use super::RUN;
use crate::plain::delays::edge;
use crate::rig::{ROOT, TestDir, WIDE_LIMITS, exactly, limits};

/// With bench/bots.c built as `bots`.
fn dir(scenario: &[&str]) -> TestDir {
    let dir = TestDir::new(scenario);
    dir.sh(&format!("cc -O2 -I{ROOT}/cli/kit {ROOT}/bench/bots.c -o bots"));
    dir
}

const LOBBY: &str = "hosts: [hub, far]
networks: { wan: { delay: 10ms, links: [{ between: [hub, far], delay: 40ms }] } }
warmup: 0.5s
duration: 2s
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: ./bots server, ready: { udp: 7777 } }
    slow: { hosts: far, after: server, command: env BUSY_US=3000 ./bots hub 99 }
    bots: { count: 20, after: server, command: ./bots hub $PADDLEBENCH_INDEX }";

#[test]
#[ignore = "needs network namespaces"]
fn timed_heavy_each_packed_bot_has_its_own_link_and_cpu_time_and_only_used_links_are_probed() {
    let dir = dir(&[LOBBY, limits()]);
    dir.run(RUN).assert_exit_code(0).assert_output_contains("22 hosts into one agent");
    edge(&dir, "out", "1 round_trip bots").has("p50", 20.0..21.0).has("done", 2400.0..=2400.0);
    edge(&dir, "out", "1 round_trip slow").has("p50", 80.0..81.0);
    edge(&dir, "out", "1 resources slow").has("cpu_cores", 0.17..0.21);
    edge(&dir, "out", "1 resources server").has("cpu_cores", 0.0..0.1);
    let mut links = dir.rows("out/links.csv");
    links.retain(|it| it.text("attempt") == "1");
    assert_eq!(links.len(), 42);
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_heavy_stalls_of_the_bots_or_of_their_server_spoil_a_trial_unless_the_limit_allows_them() {
    let scenario = "hosts: [hub]
networks: { wan: { delay: 10ms } }
warmup: 0s
duration: 2s
validity: { late_p99: LIMIT, late_max: 2s, link_tolerance: 10ms }
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: taskset -c server-core ./bots server, ready: { udp: 7777 } }
    bots: { count: 4, after: server, command: taskset -c bots-core ./bots hub $PADDLEBENCH_INDEX }";
    let stall = "import time
for _ in range(60):
    time.sleep(0.44)
    end = time.monotonic() + 0.06
    while time.monotonic() < end:
        pass";
    for (stalled, limit) in [("bots", "15ms"), ("server", "15ms"), ("bots", "500ms")] {
        let scenario = scenario.replace("LIMIT", limit).replace(&format!("{stalled}-core"), "0");
        let dir = dir(&[&scenario.replace("server-core", "1").replace("bots-core", "1")]);
        dir.write("stall.py", stall);
        let _stalls = dir.shell("exec chrt -f 1 taskset -c 0 python3 stall.py");
        let run = dir.run(RUN);
        if limit == "15ms" {
            run.assert_exit_code(4).assert_output_contains(&format!("`{stalled}` waited too long"));
        } else {
            run.assert_exit_code(0);
            edge(&dir, "out", "1 round_trip bots").has("p99", 55.0..);
        }
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_heavy_an_overload_that_is_the_servers_own_fails_and_is_not_retried() {
    let scenario = "hosts: [hub]
networks: { wan: { delay: 10ms } }
warmup: 0s
duration: 2s
validity: { late_p99: 15ms, late_max: 2s, link_tolerance: 10ms }
budgets: [{ require: round_trip_p99 < 100ms }]
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: sh livelock.sh, ready: started }
    bots: { count: 4, after: server, command: ./bots hub $PADDLEBENCH_INDEX }";
    let dir = dir(&[scenario]);
    dir.write(
        "livelock.sh",
        "for _ in $(seq $((2 * $(nproc)))); do timeout 30 sh -c 'while :; do :; done' & done; wait",
    );
    dir.run(RUN).assert_exit_code(1);
    let [attempt] = dir.n_rows("out/summary.csv");
    attempt.assert_contains("valid", "true");
}

#[test]
#[ignore = "needs network namespaces"]
fn heavy_an_overload_is_not_blamed_on_bots_that_cannot_exit_in_time() {
    let scenario = "hosts: [hub]
networks: { lan: {} }
warmup: 0s
duration: 0.4s
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: ./bots server, ready: { udp: 7777 } }
    bots: { count: 8, after: server, until: exit, command: env BUSY_US=16000 taskset -c 0 ./bots hub $PADDLEBENCH_INDEX }";
    dir(&[scenario, WIDE_LIMITS])
        .run(RUN)
        .assert_exit_code(4)
        .assert_output_contains("the bots ran out of CPU");
}

/// The first bot pings the last.
const SIDE_TALK: &str = "hosts: [hub]
warmup: 0s
duration: 1s
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: ./bots server, ready: { udp: 7777 } }
    bots:
      count: 18
      after: server
      command: [sh, -c, '[ $PADDLEBENCH_HOST != bots-1 ] || ./bots bots-18 1 & exec ./bots server']
      ready: { udp: 7777 }";

#[test]
#[ignore = "needs network namespaces"]
fn a_link_between_bots_is_proved_once_it_has_carried_packets() {
    let dir = dir(&["networks: { wan: { delay: 30ms } }", SIDE_TALK, WIDE_LIMITS]);
    dir.run(RUN).assert_exit_code(0);
    let mut links = dir.rows("out/links.csv");
    links.retain(|it| it.text("from") != "hub" && it.text("to") != "hub");
    for (link, from) in crate::rig::zip(exactly(links), ["bots-1", "bots-18"]) {
        link.assert_contains("from", from)
            .has("measured_delay_ms", 20.0..40.0)
            .has("packets", 50.0..);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn packed_hosts_share_no_namespace_and_no_file_and_a_fault_hits_only_its_own() {
    let scenario = "hosts: 3
networks: { wan: { delay: 1ms, schedule: [{ at: 0.3s, kill: h2 }] } }
warmup: 0s
duration: 1.5s
workloads: { protocol: command, command: sh host.sh, ready: { log: net } }";
    let dir = TestDir::new(&[scenario, WIDE_LIMITS]);
    dir.write(
        "host.sh",
        "echo $PADDLEBENCH_HOST | tee -a here $TMPDIR/there >>/dev/shm/memory
        for kind in mnt uts ipc net; do readlink /proc/self/ns/$kind; done
        setsid sh -c 'sleep 1.2; echo alive $(hostname) $(cat here $TMPDIR/there /dev/shm/memory)' &
        exec sleep 60",
    );
    dir.run(&format!("{RUN} --pack 3")).assert_output_contains("1 of 1 trials valid");
    let logs = dir.sh("cat out/logs/trial-1/*.log");
    assert_eq!(
        BTreeSet::from_iter(logs.lines().filter(|it| it.contains(":["))).len(),
        12,
        "{logs}"
    );
    let alive = Vec::from_iter(logs.lines().filter(|it| it.starts_with("alive")));
    assert_eq!(alive, ["alive h1 h1 h1 h1", "alive h3 h3 h3 h3"]);
    assert!(!dir.path("here").exists());
}

#[test]
#[ignore = "needs network namespaces"]
fn a_report_that_was_read_late_for_want_of_a_time_spoils_the_trial() {
    let scenario = "hosts: 2
networks: { wan: { delay: 1ms } }
warmup: 0s
duration: 1.5s
workloads: { protocol: command, command: python3 report.py, ready: started }";
    let dir = TestDir::new(&[scenario, WIDE_LIMITS]);
    dir.write(
        "report.py",
        "import json, os, time
pipe = open(os.environ['PADDLEBENCH_REPORT'], 'w', buffering=1)
for tick in range(3000):
    line = {'send': tick, 'sender': os.getpid(), 'time_ns': time.monotonic_ns()}
    print(json.dumps(line), file=pipe)
    if tick > 50:
        print(json.dumps({'confirm': tick - 1, 'sender': os.getpid()}), file=pipe)
    time.sleep(0.015)",
    );
    dir.run(&format!("{RUN} --pack 2"))
        .assert_exit_code(4)
        .assert_output_contains("give it one too, or pass `--pack 1`");
}

#[test]
#[ignore = "needs network namespaces"]
fn plain_programs_have_no_ticks_to_be_late_for() {
    let scenario = "hosts: 2
warmup: 0s
duration: 2s
validity: { late_p99: 0.01us, late_max: 2s, link_tolerance: 10ms }
workloads:
  protocol: command
  roles:
    server: { hosts: h1, command: ./bots server, ready: { udp: 7777 } }
    client: { after: server, command: env -u PADDLEBENCH_REPORT ./bots h1 1, ready: started }";
    let dir = dir(&[scenario, "networks: { bare: {}, wan: { delay: 5ms } }"]);

    dir.run(RUN).assert_exit_code(4);
    let [bare, wan] = dir.n_trials("out");
    assert_eq!([bare.text("valid"), bare.text("tick_late_p99_ms")], ["true", ""]);
    wan.assert_contains("invalid_reason", "fewer hosts or more machines");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_daemon_with_no_environment_counts_for_its_packed_host_and_brief_calls_do_not_get_the_agents_memory()
 {
    let scenario = "hosts: 2
networks: { lan: {} }
warmup: 0s
duration: 1s
workloads:
  protocol: command
  roles:
    server: { hosts: h1, command: [sh, -c, '(env -i ./bots server &); exec sleep 60'], ready: { udp: 7777 } }
    brief: { after: server, command: 'true', every: 20ms }";
    for pack in [1, 2] {
        let dir = dir(&[scenario, WIDE_LIMITS]);
        dir.run(&format!("{RUN} --pack {pack}")).assert_output_contains("1 of 1 trials valid");
        edge(&dir, "out", "1 resources server").has("memory_max_mb", 1.0..10.0);
        let memory =
            edge(&dir, "out", "1 resources brief").text("memory_max_mb").parse().unwrap_or(0.0);
        assert!(memory < 10.0, "{memory}");
    }
}

#[test]
fn a_built_in_protocol_cannot_play_on_a_crowds_hosts() {
    let workloads = "workloads: [{ protocol: command, roles: { bots: { count: 2, command: a } } }, { protocol: client-server }]";
    let dir = TestDir::new(&["hosts: [hub]\nnetworks: { lan: {} }", workloads]);
    dir.run("plan s.yaml").assert_exit_code(2).assert_output_contains("needs two hosts");
}
