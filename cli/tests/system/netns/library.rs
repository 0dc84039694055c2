//! The library's examples on real hosts. Their own tests cover the simulator.

use std::path::Path;

use crate::rig::{BINARY, LAB_EXAMPLE, TestDir, WIDE_LIMITS, copy_test_program};

#[test]
#[ignore = "needs network namespaces"]
fn an_ordinary_user_opens_a_lab_from_a_test() {
    let dir = TestDir::new(&[]);
    copy_test_program(&dir);
    dir.as_ordinary_user(&format!("./tests {LAB_EXAMPLE}"))
        .assert_exit_code(0)
        .assert_output_contains("1 passed");
}

/// Runs the example's protocol over three transports on a 20 ms link.
pub(crate) fn check_custom_protocol(backend: &str) {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { wan: { delay: 20ms } }\nwarmup: 0.2s\nduration: 1s",
        "workloads: [{ protocol: redundant, transport: [udp, tcp, quic] }]",
        WIDE_LIMITS,
    ]);
    let program = Path::new(BINARY).with_file_name("custom_protocol");
    let command = format!("'{}' run s.yaml --backend {backend} --out out", program.display());
    dir.sh(&command);
    let trials = dir.trials("out");
    assert_eq!(trials.len(), 3);
    for trial in trials {
        trial.has_delay_ms(20.0).has("delivered", 120.0..=120.0);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn a_registered_protocol_runs_on_namespaces() {
    check_custom_protocol("netns");
}
