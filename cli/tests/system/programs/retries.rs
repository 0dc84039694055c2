//! What a program did in an attempt that was invalid for another reason.

use rustix::process::Signal;

use crate::rig::{Outcome, TestDir, WIDE_LIMITS, signal, sleep_ms};

/// Each call runs `fault` in the first attempt only, in which the agent also stalls.
fn run_with_a_stall(fault: &str) -> Outcome {
    // The hosts' writes to their own folder are thrown away, and this one is outside it.
    let shared = TestDir::new(&[]);
    shared.write("fault.sh", fault);
    let dir = TestDir::new(&[&format!(
        "hosts: 2
networks: {{ lan: {{}} }}
warmup: 0s
duration: 3s
validity: {{ late_p99: 5s, late_max: 400ms }}
budgets: [call_p50 < 400ms]
workloads:
  protocol: command
  roles:
    idle: {{ hosts: h1, command: sleep 60, ready: started }}
    load: {{ hosts: h2, command: sh {}, every: 200ms, timeout: 9s }}",
        shared.path("fault.sh").display()
    )]);
    let mut run = dir.start("run s.yaml --backend netns --out out");
    let agent = run.wait_for("back end").agent("h1");
    sleep_ms(1500);
    signal(agent, Signal::STOP);
    sleep_ms(550);
    signal(agent, Signal::CONT);
    run.wait_for("trying once more");
    shared.write("fault.sh", "");
    run.finish().assert_output_contains("1 of 1 trials valid, 1 tried again")
}

#[test]
#[ignore = "needs network namespaces"]
fn a_retry_hides_no_failed_calls() {
    run_with_a_stall("exit 1")
        .assert_exit_code(4)
        .assert_output_contains("had a call_error_share of 100%");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_retry_hides_no_slow_calls() {
    run_with_a_stall("sleep 4").assert_exit_code(4).assert_output_contains("had a call_p50 of");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_retry_passes_if_the_stall_explains_the_first_attempt() {
    run_with_a_stall("sleep 0.5").assert_exit_code(0);
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_program_is_not_blamed_for_reports_that_its_full_pipe_dropped() {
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
    let [trial] = dir.n_trials("out");
    trial.assert_contains("invalid_reason", "on h1, the harness blocked the program");
}
