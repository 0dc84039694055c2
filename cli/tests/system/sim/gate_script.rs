//! `scripts/gate`, which `just gate` runs.

use crate::rig::{ROOT, TestDir};

#[test]
fn it_records_a_baseline_once_and_then_fails_a_slower_run() {
    let scenario = include_str!("../../../../topologies/ci.yaml");
    let dir = TestDir::new(&[&scenario.replace("80ms", "90ms")]);
    let gate = |variables: &str, out: &str| {
        let variables = format!("PADDLEBENCH=$PB BASELINE=$PWD/base {variables}");
        dir.shell(&format!("{variables} {ROOT}/scripts/gate --backend sim --out $PWD/{out}"))
            .finish()
    };
    gate("", "same").assert_exit_code(0).assert_output_contains("Recording a baseline");
    assert_eq!(dir.outcomes("same"), ["passed"; 5]);
    gate("SCENARIO=$PWD/s.yaml", "elsewhere")
        .assert_exit_code(4)
        .assert_output_contains("not comparable");
    // The baseline now poses as quicker code on the same network.
    dir.sh("sed -i s/80ms/90ms/ base/run.json");
    gate("SCENARIO=$PWD/s.yaml", "slower").assert_exit_code(1);
    assert_eq!(dir.outcomes("slower"), ["failed", "failed", "passed", "passed", "passed"]);
}
