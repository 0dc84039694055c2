//! Killing, restarting and pausing programs, by a schedule and from inside a lab.

use super::{dir, flow};
use crate::rig::{LAB_LIMITS, Outcome, WIDE_LIMITS, limits};

pub(super) const LAB: &str =
    "hosts: [us, eu, jp]\nnetworks: { wan: { links: [{ between: [us, eu], delay: 10ms }] } }";

/// Each `reach` prints a ping's time, or `cut`.
pub(super) const LINK_EVENTS: &str = r#"
reach() { paddlebench exec us -- sh -c "ping -c 1 -W 1 $1 | grep time= || echo us to $1 cut"; }
paddlebench event '{ partition: [[us], [eu, jp]] }'
reach eu & reach jp; wait
paddlebench event '{ heal: true }'
reach eu
paddlebench event '{ from: us, to: jp, delay: 50ms, bandwidth: 10Mbit, for: 400ms }'
reach jp
sleep 0.4
reach jp"#;

#[track_caller]
pub(super) fn check_link_events(outcome: &Outcome) {
    assert!(
        ["us to eu cut", "us to jp cut"].iter().all(|it| outcome.stdout.contains(it)),
        "{outcome:?}"
    );
    let times = outcome.ping_times();
    assert_eq!(times.len(), 3, "{outcome:?}");
    for (time, least) in times.iter().zip([20.0, 50.0, 0.0]) {
        assert!((least..least + 15.0).contains(time), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs ping"]
fn timed_an_event_changes_a_labs_links_before_it_returns() {
    let dir = dir(&[LAB, LAB_LIMITS]);
    dir.write("events.sh", LINK_EVENTS);
    check_link_events(
        &dir.run("lab s.yaml --backend netns -- sh -e events.sh").assert_exit_code(0),
    );

    dir.write("bare.yaml", &["hosts: 2\nnetworks: { bare: {} }\n", LAB_LIMITS].concat());
    dir.write(
        "mistakes.sh",
        "for entry in '{ kill: h9 }' '{ at: 1s, heal: true }' '{ jitter: 5ms }' '{ spike: 25ms }'; do
  paddlebench event \"$entry\" || echo exit $?
done
paddlebench exec h1 -- ping -c 1 h2",
    );
    let outcome = dir
        .run("lab bare.yaml --backend netns -- sh -e mistakes.sh")
        .assert_output_contains("exit 2\nexit 2\nexit 2\nPING")
        .assert_output_contains("unknown host `h9`")
        .assert_output_contains("remove `at`");
    assert!((50.0..65.0).contains(&outcome.ping_times()[0]), "{outcome:?}");
}

#[test]
#[ignore = "needs Python and tshark"]
fn timed_a_lab_kills_restarts_and_pauses_programs_and_stores_its_packets() {
    let dir = dir(&[LAB, WIDE_LIMITS]);
    dir.write(
        "script",
        r#"on() { host=$1; shift; paddlebench exec $host -- "$@"; }
is_up() { on eu sh -c 'ss -Hltn | grep -q :80'; }
(on eu python3 peer.py serve 80 || echo server exit $?) &
on eu sh -c 'setsid sleep 99 >/dev/null 2>&1 & echo $! >daemon'
until is_up; do sleep 0.05; done
on us python3 peer.py ask eu 80 5 5
paddlebench event '{ kill: eu }'
wait
if on us python3 peer.py ask eu 80 5 2>/dev/null || [ -e /proc/$(cat daemon) ]; then exit 9; fi
paddlebench event '{ restart: eu }'
until is_up; do sleep 0.05; done
paddlebench event '{ pause: eu, for: 400ms }'
on us python3 peer.py ask eu 80 0 5"#,
    );
    dir.run("lab s.yaml --backend netns --out out --pcap -- sh -e script")
        .assert_exit_code(0)
        .assert_output_contains("server exit 137");
    dir.trials("out")[0]
        .has("response_expected", 5.0..=5.0)
        .has("response_min_ms", 25.0..)
        .has("response_max_ms", 100.0..)
        .has("failed_connections", 1.0..=1.0)
        .has("failover_ms", 400.0..);
    flow(&dir, "out", "1 us eu tcp 80")
        .has("connections", 3.0..=3.0)
        .has("failed_connections", 1.0..=1.0);
    assert!(dir.read("out/timeline.csv").contains("pause eu at"));
    assert_eq!(dir.sh("tshark -r out/pcap/trial-1/eu.pcapng -Y tcp.flags==2").lines().count(), 3);
    dir.run("report out").assert_exit_code(0).assert_output_contains("response time");
    dir.run("lab s.yaml --backend netns --out out -- true").assert_exit_code(2);
}

#[test]
#[ignore = "needs Python"]
fn timed_failover_is_the_known_time_and_a_slower_service_has_settled() {
    let dir = dir(&[
        r#"hosts: [a, b]
warmup: 0.3s
duration: 2s
networks:
  paused: { schedule: [{ at: 0.5s, pause: server, for: 600ms }] }
  down: { schedule: [{ at: 0.5s, kill: b, role: server }] }
workloads:
  - protocol: command
    roles:
      server: { hosts: b, command: redis-server --protected-mode no, ready: { tcp: 6379 } }
      other: { hosts: b, command: [sh, -c, 'echo started; sleep 9'], ready: started }
      client: { hosts: a, command: redis-cli -h b ping, every: 50ms }
budgets: [failover < 1s]"#,
        limits(),
    ]);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(1);
    let trials = dir.trials("out");
    trials[0]
        .has("failover_ms", 600.0..620.0)
        .has("call_errors", ..=0.0)
        .has("unrecovered", ..=0.0);
    trials[1].has("failovers_unfinished", 1.0..=1.0).has("call_errors", 30.0..=30.0);
    assert_eq!(dir.outcomes("out"), ["passed", "failed"]);
    assert_eq!(dir.read("out/logs/trial-2/b.other.log"), "started\n");

    // The restarted server finds its scratch folder as it left it, on a slower link.
    dir.write(
        "slower.yaml",
        &(r#"hosts: [a, b]
warmup: 0.3s
duration: 4s
networks: { n: { schedule: [{ at: 1s, kill: b, for: 300ms }, { at: 1s, delay: 25ms }] } }
workloads:
  - protocol: command
    roles:
      server: { hosts: b, command: [sh, -c, 'mkdir mark; exec redis-server --protected-mode no'], ready: { tcp: 6379 } }
      client: { hosts: a, command: redis-cli -h b ping, every: 50ms }
budgets: [recovery < 1s]
"#.to_owned() + limits()),
    );
    dir.run("run slower.yaml --backend netns --out slower")
        .assert_exit_code(1)
        .assert_output_contains("∞; settled at a new level of");
    dir.trials("slower")[0]
        .has("settled_latency_ms", 100.0..120.0)
        .has("failover_ms", 350.0..500.0);
    assert!(dir.read("slower/logs/trial-1/b.server.log").contains("File exists"));
}

#[test]
#[ignore = "needs Python"]
fn timed_a_reporting_program_can_be_killed_and_restarted_without_failing() {
    let dir = crate::programs::dir(&[
        "hosts: 3\nwarmup: 0.3s\nduration: 2s
networks: { n: { delay: 1ms, schedule: [{ at: 0.3s, kill: h2, for: 500ms }, { at: 1s, kill: h3 }] } }
workloads: [{ protocol: command, command: python3 udp_game.py, hang_timeout: 1s }, { protocol: probe }]",
        WIDE_LIMITS,
    ]);
    dir.run("run s.yaml --backend netns")
        .assert_exit_code(2)
        .assert_output_contains("`probe/quic` has none");
    dir.run("run s.yaml --backend netns --only protocol=command --out out").assert_exit_code(0);
    dir.trials("out")[0]
        .assert_contains("program_failed", "false")
        .has("failover_ms", 500.0..1500.0);
    // h1 and h2 deliver 120 a second between them, once Python has loaded again.
    dir.rows("out/timeline.csv")[1].has("delivered", 20.0..130.0);
}
