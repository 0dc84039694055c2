use super::{EXAMPLES, dir};
use crate::rig::{BINARY, WIDE_LIMITS, limits};

#[test]
#[ignore = "needs Python"]
fn timed_the_python_example_is_within_a_millisecond_of_probe() {
    let dir = dir(&[]);
    dir.write("python.yaml", &(dir.read("python.yaml").replace("jitter: 4ms, ", "") + limits()));
    dir.run("run python.yaml --duration 1s --out out")
        .assert_exit_code(0)
        .assert_output_contains("back end netns");
    let [python_lan, python_wan, probe_lan, probe_wan] = dir.n_trials("out");
    for (python, probe) in [(&python_lan, probe_lan), (&python_wan, probe_wan)] {
        let median = probe.number("latency_p50_ms");
        python.has("latency_p50_ms", median - 1.0..median + 1.0).has("expected", 360.0..=360.0);
        // 60 IP packets of about 33 bytes per second, to each of two peers.
        assert_eq!(python.has("up_kbps", 30.5..33.0).text("transport"), "");
    }
    python_lan.has("undelivered", ..=0.0);
}

#[test]
#[ignore = "needs Python"]
fn timed_a_gate_catches_a_version_slowed_by_2_ms_and_passes_an_equal_one() {
    let dir = dir(&[]);
    for (work_ms, verdict) in [(0, 0), (2, 1)] {
        let scenario =
            dir.read("two-versions.yaml").replace("WORK_MS: 0", &format!("WORK_MS: {work_ms}"));
        dir.write("s.yaml", &(scenario + limits()));
        dir.run(&format!("run s.yaml --duration 1s --out {work_ms}")).assert_exit_code(verdict);
        let [old, new] = &dir.rows(&format!("{work_ms}/comparison.csv"))[..] else { panic!() };
        let expected = old.number("latency_p50_ms") + f64::from(work_ms);
        new.has("latency_p50_ms", expected - 0.7..expected + 0.7);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_the_ggrs_example_reports_its_rollbacks_and_a_budget_can_bound_them() {
    let scenario = std::fs::read_to_string(format!("{EXAMPLES}/rollback.yaml")).unwrap();
    let scenario = scenario.replace("../target/release/paddlebench", BINARY);
    let dir = dir(&[
        &scenario,
        limits(),
        "budgets: [{ require: custom_rollback_depth_max < 3, where: { network: wan } }]",
    ]);
    dir.run("run s.yaml --only workload=rollback --repeats 1 --duration 1.5s --out out")
        .assert_exit_code(1)
        .assert_output_contains("custom_rollback_depth_max < 3 ✗ rollback on wan");
    let [lan, wan] = &dir.trials("out")[..] else { panic!() };
    lan.has("latency_p50_ms", ..35.0).has("undelivered", ..=0.0);
    wan.has("custom_rollback_depth_max", 3.0..)
        .has("latency_p50_ms", 40.0..100.0)
        .has("disagreement", ..=0.0);
    dir.run("report out").assert_exit_code(0).assert_output_contains("rollback wan rollback_depth");
    dir.rows("out/comparison.csv")[1].has("custom_rollback_depth_mean_change", 0.01..);
}

#[test]
#[ignore = "needs Python"]
fn each_fault_of_a_program_is_named_fails_the_run_and_is_not_tried_again() {
    let faults = [
        ("print('oh no', file=sys.stderr); sys.exit(3)", "it exited with code 3 after line"),
        ("os.kill(os.getpid(), 11)", "killed by signal 11"),
        ("sys.exit(0)", "before the window's end"),
        ("time.sleep(60)", "it hung"),
        ("[print('x' * 999) for _ in range(999999)]", "flooded its output"),
        ("print('{\"send\": oops', flush=True)", "of its output is not JSON"),
    ];
    let workload = |(number, _)| {
        format!(
            "  - {{ protocol: command, name: w{number}, command: python3 {number}.py, hang_timeout: 1s }}"
        )
    };
    let workloads: Vec<String> = faults.iter().enumerate().map(workload).collect();
    let dir = dir(&[
        "hosts: 2\nnetworks: { lan: {} }\nwarmup: 0s\nduration: 1s\nworkloads:",
        &workloads.join("\n"),
        "  - { protocol: command, name: mute, command: sleep 60, ready_timeout: 0.3s }",
        WIDE_LIMITS,
    ]);
    for (number, (code, _)) in faults.iter().enumerate() {
        let fault = format!("        if ME == 'h2' and tick == 9: {code}\n        message = f");
        dir.write(
            &format!("{number}.py"),
            &dir.read("udp_game.py").replace("        message = f", &fault),
        );
    }
    dir.run("run s.yaml --out out")
        .assert_exit_code(1)
        .assert_output_contains("saying `oh no`")
        .assert_output_contains("7 of 7 checks failed");
    let rows = dir.rows("out/summary.csv");
    assert_eq!(rows.len(), 7);
    for (row, (_, said)) in rows.iter().zip(faults) {
        row.assert_contains("invalid_reason", "on h2")
            .assert_contains("invalid_reason", said)
            .assert_contains("invalid_reason", "line ");
    }
    rows[6].assert_contains("invalid_reason", "ready_timeout");
    assert_eq!(dir.read("out/logs/trial-1/h2.log"), "oh no\n");
    dir.run("run --resume --out out").assert_exit_code(1);
}

#[test]
#[ignore = "needs Python"]
fn roles_have_their_own_command_and_environment() {
    let dir = dir(&[
        "hosts: 5\nwarmup: 0.1s\nduration: 1s\nbudgets: [{ require: latency_max < 1s, where: { network: wan } }]
networks: { wan: { delay: 10ms }, lossy: { delay: 10ms, access: { h1: { up: { loss: 20% } } } } }
workloads:
  - protocol: command
    players: 4
    roles:
      server: { hosts: h5, command: python3 relay.py }
      bots: { command: python3 bot.py, env: { SERVER: $PADDLEBENCH_ROLE_server } }",
        WIDE_LIMITS,
    ]);
    let bot = dir.read("udp_game.py").replace("PADDLEBENCH_PEERS", "SERVER");
    dir.write("bot.py", &bot.replace("report(send=message,", "report(send=message, to='bots',"));
    let relay = "import os, socket
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.bind(('', 7777))
print('{\"ready\": true}', flush=True)
while True:
    message, (sender, _) = sock.recvfrom(99)
    [sock.sendto(message, (bot, 7777)) for bot in os.environ['PADDLEBENCH_ROLE_bots'].split() if bot != sender]";
    dir.write("relay.py", relay);
    dir.run("run s.yaml --out out").assert_exit_code(0);
    dir.trials("out")[0]
        .has("delivered", 360.0..=360.0)
        .has("undelivered", ..=0.0)
        .has("latency_min_ms", 20.0..23.0);
    // Each packet that h1 loses is missed by both other bots.
    let lossy = &dir.trials("out")[1];
    lossy.has("undelivered", 6.0..50.0);
    assert_eq!(lossy.text("explained_by_loss"), lossy.text("undelivered"));
}
