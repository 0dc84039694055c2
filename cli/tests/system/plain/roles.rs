//! How roles are started, what they find on their hosts, and how they can fail.

use super::dir;
use crate::rig::{TestDir, WIDE_LIMITS, limits};

const SHORT: &str = "hosts: [a, b]\nnetworks: { lan: { delay: 1ms } }\nwarmup: 0s";

#[test]
#[ignore = "needs Python and ping"]
fn roles_start_in_order_on_hosts_that_look_like_machines() {
    let dir = dir(&[
        SHORT,
        r#"repeats: 2
workloads:
  - protocol: command
    env: { ORDER: FOLDER/order }
    roles:
      last: { hosts: a, after: third, command: [sh, -c, 'echo last >>$ORDER; sleep 9'], ready: { command: [sh, -c, 'tail -n 1 $ORDER | grep last'] } }
      third: { hosts: a, after: [first, second], command: [sh, -c, 'sleep 0.1; echo third >>$ORDER; printf "up> " >&2; sleep 9'], ready: { log: '^up>' } }
      second: { hosts: b, after: first, command: [sh, -c, 'sleep 0.2; echo second >>$ORDER; python3 peer.py count 9'], ready: { udp: 9 } }
      first: { hosts: b, command: [sh, -c, 'sleep 0.3; echo first >>$ORDER; python3 peer.py serve 80'], ready: { tcp: 80 } }
      look: { hosts: [a, b], command: sh look.sh $PADDLEBENCH_SCRATCH, until: exit }"#,
        WIDE_LIMITS,
    ]);
    dir.write(
        "look.sh",
        r#"set -e
[ -z "$(ls -A "$1")" ]
mkdir fresh "$1/fresh"
echo $PADDLEBENCH_ROLE on $(hostname) sees $(getent hosts a b) and $(ls /sys/class/net | grep -v paddlebench)
[ "$(cat /sys/class/net/eth0/address)" = "$(ip -br link show eth0 | awk '{ print $3 }')" ]
ip route get 239.1.2.3 | grep -q 'dev eth0'
ip route get 203.0.113.1 | grep -q 'dev eth0'
echo '{"send": "not a report"'
ping -c 1 b >/dev/null"#,
    );
    // The hosts share no file in their working folder.
    let shared = TestDir::new(&[]);
    dir.write("s.yaml", &dir.read("s.yaml").replace("FOLDER", &shared.path("").to_string_lossy()));
    let before = dir.sh("hostname; cat /etc/hosts; ls /sys/class/net");
    let outcome = dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    assert!(!outcome.stderr.contains("warning"), "{outcome:?}");
    assert_eq!(shared.read("order"), "first\nsecond\nthird\nlast\n".repeat(2));
    let log = dir.read("out/logs/trial-2/b.look.log");
    assert!(log.starts_with("look on b sees 198.18.0.1 a 198.18.0.2 b and eth0 lo\n"), "{log}");
    assert_eq!(dir.sh("hostname; cat /etc/hosts; ls /sys/class/net"), before);
    assert!(!dir.path("fresh").exists());
}

#[test]
#[ignore = "needs ping"]
fn the_link_to_a_host_with_no_program_is_shaped_and_measured() {
    let dir = dir(&[
        r"hosts: [a, b, c]
networks: { wan: { rtt: 30ms } }
warmup: 0s
workloads:
  protocol: command
  roles: { ping: { hosts: a, command: ping -c 3 -i 0.05 c, until: exit, extract: { rtt: 'time=(\S+)' } } }",
        WIDE_LIMITS,
    ]);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    dir.trials("out")[0].has("custom_rtt_count", 3.0..=3.0).has("custom_rtt_min", 30.0..);
    super::flow(&dir, "out", "1 c a icmp").has("bytes", 252.0..=252.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn each_way_to_fail_is_named_and_fails_the_run() {
    let cases = [
        (
            "command: [sh, -c, 'echo no disk >&2; exit 7'], until: exit",
            "it exited with code 7, last saying `no disk`; see",
        ),
        (
            "command: sleep 9, until: exit",
            "it had not exited after 300ms, the limit that `duration` sets",
        ),
        (
            "command: 'true', ready: started",
            "it exited before the window's end (a server must stay",
        ),
        (
            "command: sleep 9, ready: { tcp: 80 }",
            "nothing listened on tcp/80 within `ready_timeout` (200ms)",
        ),
        ("command: sleep 9, ready: { log: up }", "no line matched `up`"),
        (
            "command: sleep 9, ready: { command: ls nothing }",
            "the command of its `ready` did not succeed within `ready_timeout` (200ms): it exited with code 2, saying `ls:",
        ),
        (
            "command: echo took 1.2.3, until: exit, extract: { t: 'took (.*)' }",
            "`extract` found `1.2.3` for `t`",
        ),
    ];
    let workloads = cases.iter().enumerate().map(|(number, (role, _))| {
        format!("  - {{ protocol: command, name: w{number}, ready_timeout: 200ms, roles: {{ job: {{ hosts: a, {role} }} }} }}\n")
    });
    let dir =
        dir(&[SHORT, WIDE_LIMITS, "duration: 0.3s\nworkloads:", &workloads.collect::<String>()]);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(1);
    let rows = dir.rows("out/summary.csv");
    assert_eq!(rows.len(), cases.len());
    for (row, (_, reason)) in rows.iter().zip(cases) {
        row.assert_contains("program_failed", "true")
            .assert_contains("invalid_reason", &format!("`job` on a failed: {reason}"));
    }

    dir.write(
        "missing.yaml",
        &format!("{SHORT}\nworkloads: {{ protocol: command, command: no-such, every: 1s }}"),
    );
    dir.run("run missing.yaml --backend netns")
        .assert_exit_code(3)
        .assert_output_contains("cannot run `no-such`");
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_heavy_calls_overlap_and_those_that_fail_are_infinitely_late() {
    let dir = dir(&[
        SHORT,
        r#"duration: 1s
workloads:
  - { protocol: command, name: steady, roles: { job: { hosts: a } }, command: sleep 0.12, every: 50ms }
  - { protocol: command, name: mixed, roles: { job: { hosts: a } }, command: sh mixed.sh, every: 50ms, timeout: 200ms, extract: { n: { regex: '\d+', unit: ms }, none: x } }
  - { protocol: command, name: piled, roles: { job: { hosts: a } }, command: sleep 1.2, every: 10ms }
budgets:
  - { require: call_p50 < 150ms, where: { workload: [steady, mixed] } }
  - { require: call_p90 < 1min, where: { workload: [mixed, piled] } }
  - { require: custom_n_p50 < 0.02s, where: { workload: mixed } }"#,
        limits(),
    ]);
    dir.write(
        "mixed.sh",
        "echo >>calls; n=$(wc -l <calls); echo $n; case $n in 3|4) exit 1 ;; 5) sleep 9 ;; esac",
    );
    dir.run("run s.yaml --backend netns --out out")
        .assert_exit_code(1)
        .assert_output_contains("3 of 20 failed (15.0%), which count as infinitely late")
        .assert_output_contains("`extract` found no `none`");
    let trials = dir.trials("out");
    trials[0]
        .has("call_count", 20.0..=20.0)
        .has("call_min_ms", 120.0..)
        .has("call_p50_ms", ..126.0)
        .has("call_spawn_ms", 0.01..5.0);
    trials[1]
        .has("call_errors", 3.0..=3.0)
        .has("custom_n_count", 17.0..=17.0)
        .has("custom_n_p50", 12.0..=12.0);
    trials[2].has("call_count", 100.0..=100.0).has("call_errors", 36.0..=36.0);
    assert_eq!(dir.outcomes("out"), ["passed", "passed", "failed", "failed", "passed"]);
    assert!(
        dir.read("out/logs/trial-2/a.job.log")
            .contains("the call that was due at 0.200 s timed out")
    );
}

#[test]
#[ignore = "needs Python"]
fn confirmations_or_a_metric_alone_make_a_valid_trial() {
    let dir = dir(&[
        SHORT,
        r#"duration: 0.6s
workloads:
  - protocol: command
    name: confirms
    roles:
      server: { hosts: b, command: python3 peer.py serve 80, ready: { tcp: 80 } }
      client: { hosts: a, command: sh report.sh send confirm }
  - { protocol: command, name: two, command: sh report.sh send confirm }
  - { protocol: command, name: gauge, command: sh report.sh metric }
  - { protocol: command, name: idle, command: sleep 9, ready: started }"#,
        WIDE_LIMITS,
    ]);
    dir.write(
        "report.sh",
        r#"echo '{"ready": true}'; read start
for id in $(seq 99); do for key in "$@"; do
  [ $key = metric ] && echo '{"metric": "depth", "value": 7}' || echo "{\"$key\": $id}"; sleep 0.02
done; done"#,
    );
    dir.run("run s.yaml --backend netns --out out")
        .assert_exit_code(1)
        .assert_output_contains("confirms  lan      round trip")
        .assert_output_contains("(idle on lan): nothing arrived in the window");
    let trials = dir.trials("out");
    for trial in &trials[..2] {
        trial.assert_contains("valid", "true").has("round_trip_p50_ms", 15.0..);
        assert_eq!(trial.text("undelivered"), "");
    }
    trials[2].assert_contains("valid", "true").has("custom_depth_p99", 7.0..=7.0);
}
