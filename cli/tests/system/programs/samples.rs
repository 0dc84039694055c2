//! `--samples`, checked with pandas, and sweeps of a program's settings.

use super::dir;
use crate::rig::{TestDir, WIDE_LIMITS};

const NETWORK: &str = "hosts: 3\nnetworks: { wan: { delay: 30ms, jitter: 15ms, reorder: true, loss: 5% } }\nwarmup: 0.3s\nduration: 2.5s";

/// For each trial, whether any messages were reordered, and whether any were lost.
fn recompute(dir: &TestDir, flags: &str) -> Vec<[bool; 2]> {
    dir.run(&format!("run s.yaml --samples --out out {flags}")).assert_exit_code(0);
    dir.write("recompute.py", include_str!("recompute.py"));
    let counts = dir.sh("/usr/bin/python3 recompute.py out");
    counts.lines().map(|line| [1, 2].map(|word| line.split(' ').nth(word) != Some("0"))).collect()
}

#[test]
#[ignore = "needs pandas"]
fn pandas_recomputes_the_summary_of_every_built_in_protocol() {
    let workloads = "workloads:
  - { protocol: probe, transport: [udp, quic] }
  - { protocol: arrow, flush_timeout: 20ms }
  - { protocol: client-server, transport: udp }
  - { protocol: sequencer }
  - { protocol: flood }
  - { protocol: lockstep }";
    let found = recompute(&dir(&[NETWORK, workloads]), "--backend sim");
    assert_eq!((found.len(), found[0], found[1], found[2][0]), (7, [true; 2], [false; 2], true));
}

#[test]
#[ignore = "needs pandas"]
fn pandas_recomputes_the_summary_of_a_program_and_of_real_agents() {
    let workloads = "workloads: [{ protocol: command, command: python3 udp_game.py }, { protocol: probe, transport: udp }]";
    assert_eq!(
        recompute(&dir(&[NETWORK, workloads, WIDE_LIMITS]), "--backend netns"),
        [[true; 2]; 2]
    );
}

#[test]
#[ignore = "needs namespaces"]
fn params_and_env_reach_the_program_and_can_be_searched() {
    let workload = r#"hosts: 2
networks: { lan: {} }
warmup: 0s
workloads:
  - protocol: command
    until: exit
    command: [sh, -c, 'echo cost $((${batch} * FACTOR))']
    params: { batch: [1, 8] }
    env: { FACTOR: [3, 5] }
    extract: { cost: 'cost (\d+)' }"#;
    let dir = dir(&[workload, WIDE_LIMITS]);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    let found = dir.trials("out");
    let found = found
        .iter()
        .map(|it| ["param_batch", "env_FACTOR", "custom_cost_p50"].map(|name| it.number(name)));
    assert_eq!(
        Vec::from_iter(found),
        [[1.0, 3.0, 3.0], [1.0, 5.0, 5.0], [8.0, 3.0, 24.0], [8.0, 5.0, 40.0]]
    );

    dir.write("s.yaml", &(dir.read("s.yaml") + "\nbudgets: [custom_cost_p50 < 13]"));
    dir.run("limit s.yaml --backend netns --vary batch=1..4 --only env_FACTOR=5 --repeats 2")
        .assert_exit_code(0)
        .assert_output_contains("passes up to batch=2, and fails from 3");
}
