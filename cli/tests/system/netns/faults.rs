use std::time::Instant;

use rustix::process::Signal;

use super::RUN;
use crate::rig::{ASYMMETRIC, TestDir, WIDE_LIMITS, eventually, pause, signal, sleep_ms};

/// h3 only relays, between the two players.
const RELAYED: &str = "hosts: 3\nnetworks: { wan: { delay: 5ms } }\nwarmup: 0.1s
workloads: [{ protocol: arrow, players: 2, tree: [[h1, h3], [h3, h2]], flush_timeout: 2s }]";

#[test]
#[ignore = "needs network namespaces"]
fn a_paused_player_or_relay_shows_in_the_tail_and_invalidates_the_trial() {
    for host in ["h1", "h3"] {
        // With the p99 rule out of the way, this is how a long trial looks.
        let dir = TestDir::new(&[RELAYED, "duration: 3s", "validity: { late_p99: 5s }"]);
        let mut run = dir.start(RUN);
        let agent = run.wait_for("back end").agent(host);
        sleep_ms(1200);
        pause(agent, 500);
        run.finish().assert_output_contains("trying once more");
        let attempts = dir.rows("out/summary.csv");
        attempts[0]
            .assert_contains("valid", "false")
            .assert_contains("invalid_reason", &format!("{host} stalled for"));
        // The pause held up 60 inputs. With no drain, only those in flight at the end are missing.
        attempts[0].has("latency_p99_ms", 400.0..).has("undelivered", ..20.0);
        attempts[1].assert_contains("attempt", "2");
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn a_killed_agent_ends_its_trial_at_once_by_name() {
    let dir = TestDir::new(&[RELAYED, "duration: 60s", WIDE_LIMITS]);
    let mut run = dir.start(RUN);
    run.wait_for("back end");
    let started = Instant::now();
    for said in ["trying once more", "Results:"] {
        sleep_ms(1500);
        signal(run.agent("h3"), Signal::KILL);
        run.wait_for(said);
    }
    run.finish()
        .assert_exit_code(4)
        .assert_output_contains("the agent on h3 died: killed by signal 9");
    assert!(started.elapsed().as_secs() < 30);
    assert_eq!(dir.trials("out")[0].text("latency_p50_ms"), "");
}

#[test]
#[ignore = "needs network namespaces"]
fn shaping_that_vanishes_invalidates_the_trial() {
    let dir = TestDir::new(&[
        ASYMMETRIC,
        "workloads: [{ protocol: probe, transport: udp }]",
        WIDE_LIMITS,
    ]);
    let mut run = dir.start(&format!("{RUN} --shaper userspace --duration 2s"));
    let agent = run.wait_for("back end").agent("h1");
    sleep_ms(1000);
    dir.sh(&format!("nsenter -t {agent} -n tc qdisc del dev eth0 clsact"));
    run.finish().assert_exit_code(0);
    dir.rows("out/summary.csv")[0]
        .assert_contains("invalid_reason", "on h1, the shaper's filter on eth0 was changed");
}

#[test]
#[ignore = "needs network namespaces"]
fn an_interrupted_run_keeps_its_trials_and_resumes() {
    for (death, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(130)), (Signal::KILL, None)]
    {
        let dir = TestDir::new(&[
            ASYMMETRIC,
            "workloads: [{ protocol: probe }]\nrepeats: 2",
            WIDE_LIMITS,
        ]);
        let mut run = dir.start("run s.yaml --backend netns --shaper userspace");
        let children = run.wait_for("[1/2]").descendants();
        assert_eq!(children.len(), 3);
        signal(run.agent("h1"), Signal::STOP);
        signal(run.pid(), death);
        assert_eq!(run.finish().code, code);
        // A namespace with no name goes with its last process.
        eventually(15, "every child's end", || {
            children.iter().all(|(pid, _)| !crate::rig::is_alive(*pid))
        });

        let folder =
            std::fs::read_dir(dir.path("results")).unwrap().next().unwrap().unwrap().path();
        let folder = folder.to_str().unwrap();
        let kept = dir.trials(folder);
        dir.run("run s.yaml --resume --seed 9")
            .assert_exit_code(2)
            .assert_output_contains("another scenario or other flags");
        dir.run("run s.yaml --resume")
            .assert_exit_code(0)
            .assert_output_contains("2 of 2 trials valid");
        assert_eq!(dir.trials(folder)[..1], kept);
    }
}
