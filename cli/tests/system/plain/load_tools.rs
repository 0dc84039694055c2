//! Set-up jobs, servers that answer HTTP, and what load tools leave behind.

use crate::rig::{TestDir, WIDE_LIMITS};

fn dir(roles: &str, more: &str) -> TestDir {
    let scenario = format!(
        "hosts: [srv, cli]\nnetworks: {{ n: {{ delay: 5ms }} }}\nwarmup: 0s\nworkloads:\n  protocol: command\n  roles:\n{roles}"
    );
    TestDir::new(&[&scenario, more, WIDE_LIMITS])
}

#[test]
#[ignore = "needs network namespaces, Python and curl"]
fn timed_a_load_waits_for_a_set_up_job_and_for_a_good_status() {
    let roles = r#"
    prepare: { hosts: srv, command: [sh, -c, "sleep 0.5; echo 1 >prepared; exit $CODE"], until: exit, env: { CODE: 0 } }
    server:
      hosts: srv
      after: prepare
      command: [sh, -ec, "cat prepared; (sleep 1; echo 1 >warm) & exec python3 -m http.server 80"]
      ready: { http: "http://srv/warm" }
    load: { hosts: cli, command: "curl -sf --noproxy '*' http://srv/warm", until: exit }"#;
    let dir = dir(roles, "budgets: [run_time < 400ms, cpu_cores < 9]");
    dir.run("run s.yaml --backend netns --out out");
    assert_eq!(dir.outcomes("out")[0], "passed");
    assert!(dir.read("out/logs/trial-1/srv.server.log").contains("404"));
    assert!(!dir.read("out/edges.csv").contains("prepare"));
    dir.run("check out").assert_output_contains("run_time < 400ms");
    dir.write("s.yaml", &dir.read("s.yaml").replace("CODE: 0", "CODE: 3"));
    dir.run("run s.yaml --backend netns --out bad")
        .assert_exit_code(1)
        .assert_output_contains("`prepare` on srv failed: it exited with code 3");
}

#[test]
#[ignore = "needs network namespaces and iperf3"]
fn a_number_comes_from_a_file_that_this_trial_wrote() {
    let roles = "
    server: { hosts: srv, command: iperf3 -s, ready: { tcp: 5201 } }
    load:
      hosts: cli
      command: [sh, -c, 'rm own.json; iperf3 -c srv -u -b 2M -t 1 -J --logfile own.json; exit 99']
      until: exit
      exit_codes: [99]
      extract: { rate: { file: own.json, pointer: /end/sum/bits_per_second, unit: bit/s } }";
    let dir = dir(roles, "budgets: [custom_rate > 1Mbit/s, custom_rate < 1.5Mbit/s]");
    dir.write("own.json", r#"{"end": {"sum": {"bits_per_second": 1.2e6}}}"#);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(1);
    assert_eq!(dir.outcomes("out"), ["passed", "failed"]);
    dir.trials("out")[0].has("custom_rate_max", 1.6e6..2.1e6);
    assert!(!dir.path("out/artifacts").exists());
    let scenario = dir.read("s.yaml");
    for (number, (old, new, says)) in [
        ("rm own.json; iperf3", "true iperf3", "which it did not write"),
        ("/end/sum/bits", "/end/some/bits", "no number at `/end/some/bits_per_second`"),
        ("[99]", "[98]", "exited with code 99"),
    ]
    .into_iter()
    .enumerate()
    {
        dir.write("s.yaml", &scenario.replace(old, new));
        dir.run(&format!("run s.yaml --backend netns --out {number}"))
            .assert_exit_code(1)
            .assert_output_contains(says);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn the_interval_of_calls_is_swept_and_searched() {
    // Each call holds a lock for 50 ms, so calls that are closer pile up.
    let roles = "
    load: { hosts: cli, command: flock lock sleep 0.05, every: [100ms, 200ms] }";
    let dir = dir(roles, "duration: 1s\nbudgets: [call_max < 400ms]");
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    let [often, seldom] = dir.n_trials("out");
    often.has("every_ms", 100.0..=100.0).has("call_count", 10.0..=10.0);
    seldom.has("every_ms", 200.0..=200.0).has("call_count", 5.0..=5.0);
    dir.run("limit s.yaml --backend netns --vary every=20ms..100ms --repeats 1 --out found")
        .assert_exit_code(0);
    let found = &dir.json("found/limit.json")[0];
    let [passes, fails] = ["passes", "fails"].map(|it| found[it].as_f64().unwrap());
    assert!(fails < passes && (35.0..70.0).contains(&passes), "{found}");
}

#[test]
#[ignore = "needs network namespaces, Python and curl"]
fn the_starter_for_a_service_runs_as_it_stands() {
    let dir = TestDir::new(&[]);
    dir.run("init --starter service").assert_exit_code(0);
    dir.write("s.yaml", &(dir.read("paddlebench.yaml") + WIDE_LIMITS));
    dir.run("run s.yaml --duration 2s --repeats 1 --out out").assert_exit_code(0);
    dir.trials("out")[1].has("response_p50_ms", 80.0..150.0);
}
