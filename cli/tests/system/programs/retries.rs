//! What a program did in an attempt that was invalid for another reason.

use rustix::process::Signal;

use crate::rig::{Outcome, Running, TestDir, WIDE_LIMITS, pause, signal, sleep_ms};

/// Each call runs `fault` in the first attempt only, in which the agent also stalls.
fn run_with_a_stall(budget: &str, fault: &str) -> Outcome {
    run_spoiled(budget, fault, "", |run| pause(run.agent("h1"), 500))
}

/// `spoil` makes the first attempt invalid. `roles` are added to the workload.
fn run_spoiled(budget: &str, fault: &str, roles: &str, spoil: fn(&Running)) -> Outcome {
    // The hosts' writes to their own folder are thrown away, and this one is outside it.
    let shared = TestDir::new(&[]);
    shared.write("fault.sh", &format!("n=100; {fault}\necho $n"));
    let dir = TestDir::new(&[&format!(
        "hosts: 2
networks: {{ lan: {{}} }}
warmup: 0s
duration: 4s
validity: {{ late_p99: 5s, late_max: 400ms }}
budgets: [{budget}]
workloads:
  protocol: command
  roles:
    idle: {{ hosts: h1, command: sleep 60, ready: started }}
    load: {{ hosts: h2, command: sh {}, every: 200ms, extract: {{ n: {{ regex: '[0-9]+', unit: ms }} }} }}
    {roles}",
        shared.path("fault.sh").display()
    )]);
    let mut run = dir.start("run s.yaml --backend netns --out out");
    run.wait_for("back end");
    sleep_ms(1500);
    spoil(&run);
    run.wait_for("trying once more");
    shared.write("fault.sh", "echo 100");
    run.finish().assert_output_contains("1 of 1 trials valid, 1 tried again")
}

#[test]
#[ignore = "needs network namespaces"]
fn a_retry_hides_no_failure_and_no_missing_sample() {
    run_with_a_stall("call_p50 < 1s", "if mkdir once; then exit 1; fi")
        .assert_exit_code(4)
        .assert_output_contains("call_error_share was 5.00%");
    run_with_a_stall("custom_n_p50 > 90", "exit 0")
        .assert_exit_code(4)
        .assert_output_contains("gave no figure");
    run_with_a_stall("custom_n_p50 > 90", "if mkdir once; then exit 0; fi").assert_exit_code(4);
}

#[test]
#[ignore = "needs network namespaces"]
fn a_stall_excuses_one_slow_operation_but_not_all() {
    run_with_a_stall("call_max < 600ms", "if mkdir once; then sleep 0.7; fi").assert_exit_code(0);
    for (metric, fault) in [("call_max", "sleep 0.7"), ("custom_n_p50", "n=700")] {
        run_with_a_stall(&format!("{metric} < 600ms"), fault)
            .assert_exit_code(4)
            .assert_output_contains(&format!("{metric} was"));
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn a_stall_excuses_only_its_share_of_a_throughput() {
    run_with_a_stall("custom_n_p50 > 90", "n=85").assert_exit_code(0);
    run_with_a_stall("custom_n_p50 > 90", "n=20")
        .assert_exit_code(4)
        .assert_output_contains("custom_n_p50 was 20");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_role_that_got_worse_does_not_hide_behind_one_that_always_is() {
    let other = "other: { hosts: h2, command: echo 900, every: 200ms, extract: { n: { regex: '[0-9]+', unit: ms } } }";
    for (role, limit, code) in [("load", 200, 4), ("other", 950, 0)] {
        let budget = format!("{{ require: custom_n_p50 < {limit}, where: {{ role: {role} }} }}");
        run_spoiled(&budget, "n=500", other, |run| pause(run.agent("h1"), 500))
            .assert_exit_code(code);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn a_role_that_the_budget_leaves_out_may_get_worse() {
    let other = "other: { hosts: h2, command: echo 9, every: 200ms, extract: { n: { regex: '[0-9]+', unit: ms } } }";
    let budget = "{ require: custom_n_p50 < 50, where: { role: other } }";
    run_spoiled(budget, "n=900", other, |run| pause(run.agent("h1"), 500)).assert_exit_code(0);
}

#[test]
#[ignore = "needs network namespaces"]
fn an_attempt_whose_agent_died_beside_the_programs_prevents_a_pass() {
    run_spoiled("call_p50 < 1s", "true", "", |run| signal(run.agent("h1"), Signal::KILL))
        .assert_exit_code(4)
        .assert_output_contains("gave no figure");
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_full_pipe_of_reports_is_no_failure_of_the_program_and_is_not_retried() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { lan: {} }\nwarmup: 0s\nduration: 3s",
        "workloads: { protocol: command, roles: { a: { hosts: h1, command: python3 burst.py, ready: started } } }",
        WIDE_LIMITS,
    ]);
    dir.write(
        "burst.py",
        r#"import os, signal, time
pipe = os.open(os.environ["PADDLEBENCH_REPORT"], os.O_WRONLY | os.O_NONBLOCK)
time.sleep(1)
os.kill(os.getppid(), signal.SIGSTOP)
try:
    for id in range(10**6):
        os.write(pipe, b'{"send": %d%900s}\n' % (id, b""))
except BlockingIOError:
    os.kill(os.getppid(), signal.SIGCONT)
time.sleep(0.5)
os.write(pipe, b'{"confirm": %d}\n' % id)
time.sleep(9)"#,
    );
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(4);
    let [trial] = dir.n_rows("out/summary.csv");
    trial.assert_contains("invalid_reason", "on h1, the harness blocked the program");
}
