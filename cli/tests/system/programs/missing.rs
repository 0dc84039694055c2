//! Programs that fall behind, answer late, say nothing or report wrong times.

use crate::rig::{TestDir, WIDE_LIMITS, pause, sleep_ms};

const LAN: &str = "hosts: 2\nnetworks: { lan: { delay: 0.2ms } }\nwarmup: 0s";

const ROLES: &str = "roles: { sender: { hosts: h1, command: python3 sender.py }, sink: { hosts: h2, command: python3 sender.py } }";

/// Each entry is a workload's name and its further keys.
fn dir(scenario: &[&str], workloads: &[(&str, &str)]) -> TestDir {
    let mut lines = vec![scenario.join("\n"), "workloads:".to_owned()];
    for (name, keys) in workloads {
        lines.push(format!("  - {{ protocol: command, name: {name}, {keys}, {ROLES} }}"));
    }
    let dir = TestDir::new(&[&lines.join("\n")]);
    dir.write("sender.py", include_str!("sender.py"));
    dir
}

#[test]
#[ignore = "needs Python"]
fn the_drain_waits_for_a_sender_that_is_behind_and_none_passes_that_stays_behind() {
    let dir = dir(
        &[
            LAN,
            "duration: 2s\ndrain: 6s\nbudgets: [latency_max < 3s, undelivered <= 0]",
            WIDE_LIMITS,
        ],
        &[
            ("slow", "reliable: true, env: { FRAME_MS: 50 }"),
            ("slower", "reliable: true, env: { FRAME_MS: 200 }"),
            ("frozen", "hang_timeout: 60s, env: { STALL_S: 60 }"),
        ],
    );
    dir.run("run s.yaml --out out").assert_exit_code(1).assert_output_contains("h1 stopped early");
    let [slow, slower, frozen] = &dir.trials("out")[..] else { panic!() };
    // The last of 120 ticks of 50 ms is due at 2 s, and sent at 6 s.
    slow.has("expected", 120.0..=120.0).has("latency_max_ms", 4000.0..5000.0);
    assert_eq!([slow, slower, frozen].map(|it| it.text("unfinished_senders")), ["", "h1", "h1"]);
    frozen.has("expected", 30.0..=30.0).has("latency_max_ms", ..1000.0);
    assert_eq!(
        dir.outcomes("out"),
        ["failed", "failed", "no_verdict", "passed", "no_verdict", "no_verdict"]
    );
}

#[test]
#[ignore = "needs Python"]
fn late_confirmations_and_own_deliveries_are_waited_for_and_counted_if_they_never_come() {
    let dir = dir(
        &[
            LAN,
            "duration: 2s\ndrain: 3.5s\nbudgets: [round_trip_p99 < 50ms, self_latency_p99 < 50ms]",
            WIDE_LIMITS,
        ],
        &[
            ("late", "reliable: true, env: { ACK_MS: 3000, OWN_MS: 2000 }"),
            ("never", "reliable: true, env: { ACK_MS: 30000, OWN_MS: 30000 }"),
            ("unreliable", "env: { ACK_MS: 30000, OWN_MS: 30000 }"),
        ],
    );
    dir.run("run s.yaml --out out")
        .assert_exit_code(1)
        .assert_output_contains("12 of 120 undelivered to their sender (10.0%)")
        .assert_output_contains("12 of 120 unconfirmed (10.0%)");
    let [late, never, _] = &dir.trials("out")[..] else { panic!() };
    late.has("round_trip_p99_ms", 3000.0..3400.0).has("self_latency_p99_ms", 2000.0..2400.0);
    late.has("unconfirmed", ..=0.0).has("self_undelivered", ..=0.0);
    never.has("unconfirmed", 12.0..=12.0).has("self_undelivered", 12.0..=12.0);
    assert_eq!(dir.outcomes("out"), ["failed"; 6]);
}

#[test]
#[ignore = "needs Python"]
fn what_a_lossy_link_drops_passes_only_within_an_allowance() {
    let dir = dir(
        &[
            "hosts: 2\nnetworks: { lossy: { delay: 5ms, loss: 10% } }\nwarmup: 2s\nduration: 3s",
            "budgets: [latency_max < 1s, round_trip_p99 < 1s, undelivered_share < 25%]",
            WIDE_LIMITS,
        ],
        &[("prompt", "reliable: false")],
    );
    let run = dir.run("run s.yaml --out out").assert_exit_code(1);
    let trial = &dir.trials("out")[0];
    trial.has("undelivered", 5.0..35.0).has("unconfirmed", 15.0..60.0);
    run.assert_output_contains(&format!("{} of 180 unconfirmed", trial.text("unconfirmed")));
    assert_eq!(dir.outcomes("out"), ["passed", "failed", "passed"]);
}

#[test]
#[ignore = "needs Python"]
fn buffered_send_lines_make_the_trial_invalid() {
    let dir = dir(
        &[
            &LAN.replace("0.2ms", "40ms"),
            "duration: 1s\nbudgets: [latency_p50 < 10ms]",
            WIDE_LIMITS,
        ],
        &[("buffered", "env: { BUFFERED: 1 }")],
    );
    dir.run("run s.yaml --out out").assert_exit_code(4);
    dir.trials("out")[0]
        .assert_contains("invalid_reason", "the links take at least 40.00 ms")
        .assert_contains("invalid_reason", "buffered or untimed")
        .assert_contains("program_failed", "false");
}

#[test]
#[ignore = "needs Python"]
fn a_paused_controller_holds_no_program_up_unnoticed_and_blames_none() {
    // About 1 MB a second fits the agent's buffer, and 7 MB a second does not.
    for (padding, is_valid) in [(1000, true), (7000, false)] {
        let dir = dir(
            &[LAN, "duration: 8s\ntick_rate: 500Hz", WIDE_LIMITS],
            &[("chatty", &format!("hang_timeout: 3s, env: {{ PADDING: {padding} }}"))],
        );
        let mut run = dir.start("run s.yaml --out out");
        let controller = run.wait_for("back end").pid();
        sleep_ms(1500);
        pause(controller, 6500);
        run.wait_for("[1/1]");
        let first = &dir.rows("out/summary.csv")[0];
        first
            .assert_contains("valid", &is_valid.to_string())
            .assert_contains("program_failed", "false");
        if is_valid {
            first.has("expected", 4000.0..=4000.0).has("latency_p90_ms", ..500.0)
        } else {
            first.assert_contains("invalid_reason", "on h1, the harness blocked the program")
        };
    }
}

#[test]
#[ignore = "needs Python"]
fn a_paused_agent_is_not_taken_for_a_hung_program() {
    let dir = dir(&[LAN, "duration: 4s"], &[("steady", "hang_timeout: 1s")]);
    let mut run = dir.start("run s.yaml --out out");
    let agent = run.wait_for("back end").agent("h1");
    sleep_ms(1500);
    pause(agent, 1500);
    run.wait_for("trying once more");
    dir.rows("out/summary.csv")[0]
        .assert_contains("invalid_reason", "h1 stalled for")
        .assert_contains("program_failed", "false");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_program_with_nothing_to_say_is_hung_only_after_its_timeout_and_keeps_its_figures() {
    let workload = |timeout| {
        format!(
            "  - {{ protocol: command, name: within-{timeout}, hang_timeout: {timeout}, reliable: true,
      roles: {{ a: {{ hosts: h1, command: sh once.sh 0.2 send }}, b: {{ command: sh once.sh 0.7 deliver }} }} }}"
        )
    };
    let dir = TestDir::new(&[
        LAN,
        "duration: 3s\nworkloads:",
        &workload("4s"),
        &workload("1s"),
        WIDE_LIMITS,
    ]);
    dir.write(
        "once.sh",
        r#"echo '{"ready": true}'; read start; sleep $1; echo "{\"$2\": 1}"; sleep 60"#,
    );
    dir.run("run s.yaml --out out").assert_exit_code(1);
    let [quiet, hung] = &dir.rows("out/summary.csv")[..] else { panic!() };
    quiet.assert_contains("valid", "true").has("delivered", 1.0..=1.0);
    hung.assert_contains("invalid_reason", "on h1 failed: it hung").has("delivered", 1.0..=1.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn orphans_are_reaped() {
    let dir = TestDir::new(&["hosts: 2\nnetworks: { bare: {} }"]);
    dir.write(
        "orphans.sh",
        "for _ in $(seq 50); do (true &); done; sleep 1; ps -o stat= --ppid $PPID",
    );
    let states =
        dir.run("lab s.yaml -- paddlebench exec h1 -- sh orphans.sh").assert_exit_code(0).stdout;
    assert!(states.lines().count() == 1 && !states.starts_with('Z'), "{states}");
}
