//! Budgets on real programs that go wrong in ways that once passed.

use crate::rig::{Outcome, TestDir, WIDE_LIMITS};

const PYTHON: &str = "env -u PYTHONUNBUFFERED /usr/bin/python3 verdicts.py";

/// `roles` run on `user`, beside a web server on `api` and on `store`.
fn run(network: &str, roles: &str, budgets: &str) -> (TestDir, Outcome) {
    let dir = TestDir::new(&[
        "hosts: [user, api, store]\nwarmup: 0.3s\nduration: 2s\ndrain: 1s",
        WIDE_LIMITS,
        &format!("networks: {{ n: {{ {network} }} }}\nbudgets: [{budgets}]\nworkloads: {{ protocol: command, roles: {{
          web: {{ hosts: [api, store], command: {PYTHON} serve, ready: {{ tcp: 80 }} }}, {roles} }} }}"),
    ]);
    dir.write("verdicts.py", include_str!("verdicts.py"));
    let outcome = dir.run("run s.yaml --backend netns --samples --out out");
    (dir, outcome)
}

fn curl(role: &str, url: &str) -> String {
    format!(
        "{role}: {{ hosts: user, after: web, every: 150ms, command: 'curl -s --noproxy * {url}' }}"
    )
}

#[test]
#[ignore = "needs network namespaces and curl"]
fn an_error_status_is_a_failure_unless_a_budget_allows_it() {
    let (dir, outcome) = run("", &curl("load", "api/busy"), "response_p50 < 1s");
    outcome.assert_exit_code(1).assert_output_contains("load → web:80: ∞");
    let [trial] = dir.n_trials("out");
    trial
        .has("response_errors", 13.0..=15.0)
        .has("response_unanswered", 0.0..=0.0)
        .has("response_failed_share", 1.0..=1.0);
}

#[test]
#[ignore = "needs network namespaces and curl"]
fn a_response_ends_with_its_body_and_a_servers_own_requests_are_another_edge() {
    let (dir, _) = run("", &curl("load", "api/dawdle"), "response_p50 < 1s");
    dir.trials("out")[0].has("response_min_ms", 400.0..600.0);

    let (dir, _) = run(
        "",
        &curl("load", "api/fan-out"),
        "response_min < 300ms, { require: response_min < 300ms, where: { from: web, port: 80 } }",
    );
    assert_eq!(dir.outcomes("out"), ["failed", "passed"]);
    dir.trials("out")[0]
        .has("response_min_ms", 400.0..)
        .assert_contains("worst_edge", "response: load → web:80");
    let responses = Vec::from_iter(
        dir.rows("out/edges.csv").into_iter().filter(|it| it.text("series") == "response"),
    );
    let [load, web] = crate::rig::exactly(responses);
    load.assert_contains("from", "load").has("rate_per_s", 6.0..7.6);
    web.assert_contains("from", "web").has("done", 100.0..);
    dir.sh("zcat out/samples/trial-1.csv.gz >samples.csv");
    let kinds = std::collections::BTreeSet::from_iter(
        dir.rows("samples.csv").iter().map(|it| it.text("kind").to_owned()),
    );
    assert_eq!(Vec::from_iter(kinds), ["call", "packet_delay", "response"]);
}

#[test]
#[ignore = "needs network namespaces"]
fn a_client_that_gives_up_or_overlaps_its_requests_carries_no_pass() {
    let client = |mode| {
        format!("load: {{ hosts: user, after: web, ready: started, command: {PYTHON} {mode} }}")
    };
    let (_, stopped) =
        run("schedule: [{ at: 0.7s, kill: api }]", &client("ask"), "response_p90 < 1s");
    stopped.assert_exit_code(4).assert_output_contains("user stopped early");
    let (_, overlapping) = run("", &client("flood"), "response_p50 < 1s");
    overlapping.assert_exit_code(4).assert_output_contains("requests that overlap");
}

#[test]
#[ignore = "needs network namespaces and curl"]
fn a_healthy_role_does_not_hide_anothers_failover() {
    let roles = [curl("write", "api"), curl("read", "store")].join(", ");
    let budgets = "failover < 800ms, { require: failover < 800ms, where: { role: read } }";
    let (dir, _) = run("schedule: [{ at: 0.2s, pause: api, for: 1.5s }]", &roles, budgets);
    assert_eq!(dir.outcomes("out")[1], "passed");
    dir.trials("out")[0].has("failover_ms", 1400.0..);
}

#[test]
#[ignore = "needs network namespaces"]
fn extracted_lines_are_not_buffered_and_a_silent_program_needs_a_default() {
    let counter = format!("count: {{ hosts: user, ready: started, command: {PYTHON} count, extract: {{ took: {{ regex: 'took ([0-9.]+)', unit: ms }},
        errors: {{ regex: 'errors=(.+)', default: 0 }}, drops: 'drops=(.+)' }} }}");
    let (dir, _) =
        run("", &counter, "custom_took_max < 1s, custom_errors_max <= 0, custom_drops_max <= 0");
    assert_eq!(dir.outcomes("out"), ["failed", "passed", "no_verdict"]);
    dir.trials("out")[0].has("custom_took_max", 1500.0..=1500.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn a_reply_with_a_bad_checksum_has_not_arrived() {
    let client =
        format!("load: {{ hosts: user, after: web, ready: started, command: {PYTHON} ask }}");
    let (dir, _) = run("links: [{ from: api, corrupt: 30% }]", &client, "response_max < 1min");
    // Only TCP's retransmission timer, of 200 ms, brings a reply's end again.
    dir.trials("out")[0].has("response_max_ms", 190.0..);
}

#[test]
#[ignore = "needs network namespaces and curl"]
fn a_cut_reply_fails_however_long_its_headers_are() {
    let (dir, outcome) = run("", &curl("load", "api/cut"), "response_p50 < 1s");
    outcome.assert_exit_code(1);
    dir.trials("out")[0].has("response_failed_share", 1.0..=1.0);
}

#[test]
#[ignore = "needs network namespaces and curl"]
fn a_quick_client_hides_no_slow_one_on_its_host() {
    let roles = [curl("quick", "api/ api/ api/"), curl("slow", "api/dawdle")].join(", ");
    let (dir, _) = run("", &roles, "response_p50 < 300ms, response_p50 < 2s");
    assert_eq!(dir.outcomes("out"), ["no_verdict", "passed"]);
}

#[test]
#[ignore = "needs network namespaces and curl"]
fn errors_do_not_shorten_a_run() {
    let role =
        "load: { hosts: user, after: web, until: exit, command: 'curl -s --noproxy * api/busy' }";
    run("", role, "run_time < 9s").1.assert_exit_code(1);
    run("", &role.replace("busy", ""), "run_time < 9s").1.assert_exit_code(0);
}

#[test]
fn a_tail_waits_for_enough_bursts_and_plan_warns_of_losses_that_nothing_allows() {
    let scenario = |loss| {
        format!(
            "hosts: 2\nnetworks: {{ n: {{ delay: 9ms, loss: {loss} }} }}\nworkloads: {{ protocol: probe, transport: udp }}\nduration: 20s"
        )
    };
    let dir = TestDir::new(&[
        &scenario("{ rate: 1%, burst: 30 }"),
        "budgets: [latency_p99 < 1s, latency_mean < 1s, undelivered_share < 50%]",
    ]);
    dir.run("run s.yaml --backend sim --out few")
        .assert_exit_code(4)
        .assert_output_contains("30 bursts of loss");
    assert_eq!(dir.outcomes("few")[..2], ["no_verdict"; 2]);
    dir.run("run s.yaml --backend sim --repeats 40 --out many").assert_exit_code(0);
    assert!(!dir.run("plan s.yaml").stderr.contains("infinitely late"));
    let dir = TestDir::new(&[&scenario("5%"), "budgets: [latency_p99 < 1s]"]);
    dir.run("plan s.yaml").assert_output_contains("add a budget such as `undelivered_share");
}
