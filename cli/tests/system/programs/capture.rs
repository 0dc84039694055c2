use crate::rig::{LAB_LIMITS, TestDir, limits, zip};

#[test]
#[ignore = "needs network namespaces"]
fn timed_a_captured_lab_gives_the_same_medians() {
    let dir = TestDir::new(&[
        "hosts: 3\nwarmup: 0.2s\nduration: 2s\nworkloads: [{ protocol: probe, transport: udp }]
networks:
  wan: { delay: 40ms, jitter: 3ms, links: [{ from: h2, delay: 10ms, jitter: 0 }, { from: h3, to: h1, loss: 20% }] }",
        limits(),
    ]);
    dir.run("capture s.yaml --network wan --backend netns --duration 3s --out captured.yaml")
        .assert_exit_code(0);
    dir.run("capture s.yaml --out captured.yaml")
        .assert_exit_code(2)
        .assert_output_contains("already exists");
    dir.write("captured.yaml", &(dir.read("captured.yaml") + limits()));
    dir.run("run s.yaml --backend netns --out first").assert_exit_code(0);
    dir.run("run captured.yaml --backend netns --out again").assert_exit_code(0);
    for (first, again) in zip(dir.n_rows::<6>("first/pairs.csv"), dir.n_rows("again/pairs.csv")) {
        let median = first.number("latency_p50_ms");
        again.has("latency_p50_ms", 0.95 * median..1.05 * median);
        assert_eq!(first.number("undelivered") > 0.0, again.number("undelivered") > 0.0);
    }
}

#[test]
#[ignore = "needs ping"]
fn timed_the_output_of_a_real_ping_gives_its_link_back() {
    let dir = TestDir::new(&["hosts: 2\nnetworks: { wan: { rtt: 60ms, loss: 10% } }", LAB_LIMITS]);
    dir.write(
        "script",
        "paddlebench exec h1 -- ping -c 100 -i 0.01 -W 0.2 $PADDLEBENCH_ADDR_h2 >ping.txt",
    );
    dir.run("lab s.yaml -- sh script").assert_exit_code(0);
    dir.run("capture --ping ping.txt --out captured.yaml")
        .assert_exit_code(0)
        .assert_output_contains("count min ms median ms p99 ms loss burst log 100 60.");
    let plan: serde_json::Value =
        serde_json::from_str(&dir.run("plan captured.yaml --json").stdout).unwrap();
    let link = |key: &str| plan["links"][0][key].as_f64().unwrap();
    assert!(
        (30.0..31.0).contains(&link("delay_ms")) && (0.02..0.2).contains(&link("loss")),
        "{plan}"
    );
}
