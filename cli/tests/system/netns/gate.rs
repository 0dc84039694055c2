use crate::rig::{TestDir, limits};

#[test]
#[ignore = "needs network namespaces"]
fn timed_run_passes_against_its_own_baseline_and_fails_on_more_delay() {
    let scenario =
        "hosts: 2\nnetworks: { wan: { delay: 100ms } }\nwarmup: 0s\nduration: 0.5s\nrepeats: 3
workloads: [{ protocol: probe, transport: udp }]\nbudgets: [latency_p50 < baseline + 5%]\n";
    let dir = TestDir::new(&[scenario, limits()]);
    dir.write("slow.yaml", &[&scenario.replace("100ms", "400ms"), limits()].concat());
    dir.run("run s.yaml --backend netns --out base --no-budgets").assert_exit_code(0);
    dir.run("run s.yaml --backend netns --baseline base")
        .assert_exit_code(0)
        .assert_output_contains("✓ probe/udp on wan: 100 ms");
    // The baseline now poses as quicker code on the same network.
    dir.sh("sed -i 's/\"delay\": \"100ms/\"delay\": \"400ms/' base/run.json");
    dir.run("run slow.yaml --backend netns --baseline base --out slow")
        .assert_exit_code(1)
        .assert_output_contains("✗ probe/udp on wan: 400 ms");
    dir.run("report slow").assert_exit_code(0).assert_output_contains("Verdict: failed");
    assert!(dir.read("slow/report.html").contains("Verdict: failed"));
    dir.run("check slow").assert_exit_code(4).assert_output_contains("there is no baseline");
}
