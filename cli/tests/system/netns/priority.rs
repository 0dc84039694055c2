//! The agents' real-time priority, and runs that are far too large for it.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::RUN;
use crate::rig::{TestDir, WIDE_LIMITS, eventually, exactly, is_alive, signal};

/// Each host's program prints its niceness and its policy. It is static, so that it runs in a container.
pub(crate) fn dir_with_programs() -> TestDir {
    let scenario = "hosts: 3\nnetworks: { wan: { delay: 5ms } }\nwarmup: 0s\nduration: 0.3s
workloads: { protocol: command, command: ./show, files: [show], ready: { log: . } }";
    let dir = TestDir::new(&[scenario, WIDE_LIMITS]);
    dir.write(
        "show.c",
        r#"#include <sched.h>
#include <stdio.h>
#include <unistd.h>
int main(void) { dprintf(1, "%d %d\n", nice(0), sched_getscheduler(0)); sleep(60); }"#,
    );
    dir.sh("cc -static show.c -o show");
    dir
}

pub(crate) fn assert_only_the_agents_had_priority(dir: &TestDir) {
    let [trial] = dir.n_trials("out");
    // A thread that stalls have kept waiting steps down for a while.
    let stepped_down = trial.number("late_max_ms") > 25.0 && trial.text("priority") == "raised";
    trial.assert_contains("valid", "true");
    assert!(trial.text("priority") == "real-time" || stepped_down, "{trial:?}");
    assert_eq!(dir.sh("cat out/logs/trial-1/*.log"), "0 0\n".repeat(3));
}

#[test]
#[ignore = "needs network namespaces"]
fn programs_inherit_no_priority() {
    for pack in [1, 3] {
        let dir = dir_with_programs();
        dir.run(&format!("{RUN} --pack {pack}")).assert_output_contains("1 of 1 trials valid");
        assert_only_the_agents_had_priority(&dir);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn a_user_gets_what_the_limits_allow_and_doctor_says_how_to_get_more() {
    let dir = dir_with_programs();
    let script = format!("./pb doctor --backend netns; ./pb {RUN}");
    dir.as_ordinary_user(&format!("prlimit --rtprio=0 --nice=0 sh -c \"{script}\""))
        .assert_output_contains("✗ real-time priority: agents have ordinary priority")
        .assert_output_contains("rtprio 2");
    dir.trials("out")[0].assert_contains("priority", "ordinary");
    dir.run("doctor --backend netns").assert_output_contains("✓ real-time priority");
}

const PEERS: &str = "hosts: 128\nworkloads: [{ protocol: arrow }]";
const BOTS: &str = "hosts: [hub]
workloads:
  protocol: command
  roles:
    server: { hosts: hub, command: sleep 60, ready: started }
    bots: { count: 48, command: \"timeout 60 sh -c 'while :; do :; done'\", ready: started }";
const TIMES: &str = "networks: { wan: { delay: 20ms } }\nwarmup: 1s\nduration: 4s";

#[test]
#[ignore = "needs network namespaces"]
fn heavy_an_overload_ends_in_one_attempt_and_leaves_it_usable() {
    let never_all_started = BOTS.replace("48", "199");
    for (load, reason) in [
        (PEERS, "could not keep up with 128 hosts"),
        (BOTS, "the bots ran out of CPU"),
        (&never_all_started, "could not keep up with 200 hosts"),
    ] {
        let dir = TestDir::new(&[load, TIMES]);
        let (run, start) = (dir.shell(&format!("exec taskset -c 0 $PB {RUN}")), Instant::now());
        // An ordinary process on the same core, which a real-time thread that never rests would starve.
        let script = "for _ in $(seq 40); do sleep 0.1; date +%s%3N; done";
        let times = dir.sh(&format!("taskset -c 0 sh -c '{script}'"));
        let times = Vec::from_iter(times.lines().map(|it| it.parse::<u64>().unwrap()));
        run.finish().assert_exit_code(4).assert_output_contains(reason);
        let [attempt] = dir.n_rows("out/summary.csv");
        attempt.assert_contains("too_large", "true").assert_contains("invalid_reason", reason);
        assert!(!attempt.text("invalid_reason").contains("; the"), "{attempt:?}");
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] < 5000), "{times:?}");
        assert!(start.elapsed() < Duration::from_secs(90));
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn heavy_an_overload_that_never_gets_ready_is_stopped_too() {
    let script = format!(
        "sleep 3; for _ in $(seq {}); do timeout 40 sh -c 'while :; do :; done' & done; wait",
        cores() + 1
    );
    let bots = BOTS.replace("48", "96").replace(
        "\"timeout 60 sh -c 'while :; do :; done'\", ready: started",
        "sh spin.sh, ready: { log: never }",
    );
    let dir = TestDir::new(&[&bots, "  ready_timeout: 30s", TIMES]);
    dir.write("spin.sh", &script);
    dir.run(RUN).assert_exit_code(4).assert_output_contains("could not keep up with 97 hosts");
}

#[test]
#[ignore = "needs network namespaces"]
fn heavy_an_overload_while_it_loads_is_launched_in_turns() {
    let bots = BOTS.replace("48", "70").replace(
        "\"timeout 60 sh -c 'while :; do :; done'\", ready: started",
        "./load, ready: { log: . }",
    );
    let dir =
        TestDir::new(&[&bots, "networks: { lan: {} }\nwarmup: 0s\nduration: 0.3s", WIDE_LIMITS]);
    dir.write(
        "load.c",
        r#"#include <stdio.h>
#include <time.h>
#include <unistd.h>
int main(void) {
    int runnable;
    while (clock() < CLOCKS_PER_SEC / 5) continue;
    fscanf(fopen("/proc/loadavg", "r"), "%*f %*f %*f %d", &runnable);
    dprintf(1, "%d\n", runnable);
    sleep(60);
}"#,
    );
    dir.sh("cc load.c -o load");
    dir.run(RUN).assert_output_contains("1 of 1 trials valid");
    let logs = dir.sh("cat out/logs/trial-1/bots-*.log | sort -n");
    let counts: [usize; 70] = exactly(logs.lines().map(|it| it.parse().unwrap()).collect());
    assert!(counts[35] < 10 * cores(), "{counts:?}");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_crowd_that_the_cores_could_not_even_keep_asleep_is_refused() {
    let dir = TestDir::new(&[&BOTS.replace("48", "200"), TIMES]);
    let run = dir.shell(&format!("exec taskset -c 0 $PB {RUN}"));
    run.finish().assert_exit_code(2).assert_output_contains("201 hosts of programs are too many");
}

fn cores() -> usize {
    std::fs::read_to_string("/proc/stat").unwrap().matches("\ncpu").count()
}

#[test]
#[ignore = "needs network namespaces"]
fn heavy_an_overload_obeys_an_interrupt_and_leaves_no_bot() {
    let late_load =
        BOTS.replace("48", "96").replace("timeout 60 sh -c 'while :; do :; done'", "sh late.sh");
    let dir = TestDir::new(&[&late_load, &TIMES.replace("4s", "50s")]);
    dir.write("late.sh", "sleep 5; exec timeout 60 sh -c 'while :; do :; done'");
    let run = dir.start(RUN);
    let has_policy = |name| dir.sh(&format!("chrt -p {}", run.pid())).contains(name);
    eventually(60, "the controller to give way", || has_policy("SCHED_IDLE"));
    let bots = || {
        Vec::from_iter(
            run.descendants().into_iter().filter(|(_, line)| line.starts_with("sh -c while")),
        )
    };
    eventually(60, "the bots", || bots().len() == 96);
    let bots = bots();
    eventually(5, "it to take its priority back", || has_policy("SCHED_OTHER"));
    signal(run.pid(), Signal::INT);
    run.finish().assert_exit_code(130);
    eventually(10, "their end", || bots.iter().all(|(id, _)| !is_alive(*id)));
}
