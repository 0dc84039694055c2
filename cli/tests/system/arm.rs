//! A run on two architectures at once.

use crate::rig::guest::SLOW;
use crate::rig::{ROOT, TestDir};

#[test]
#[ignore = "needs QEMU, an Arm kernel and the Arm agent"]
fn timed_heavy_an_x86_host_and_an_arm_host_each_get_their_own_agent() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { wan: { delay: 30ms, links: [{ from: h2, delay: 10ms }] } }",
        "workloads: [{ protocol: probe, transport: [udp, quic] }]\nduration: 2s",
        SLOW,
    ]);
    dir.write("inventory.yaml", "hosts: { h1: root@vm1, h2: root@vm9 }");
    // The run starts while the guest is still booting.
    let script = r#"
        machine 1
        mkdir archive
        cp "$PB" archive
        cp "$PB-agent-native" archive/paddlebench-agent-x86_64
        cp "$ROOT/target/rig/paddlebench-agent-aarch64" archive
        ln -s archive/paddlebench linked
        PB=$PWD/linked
        pb run s.yaml --out out
        $PB image --arch arm64 --out image.tar
        tar -xOf image.tar config.json"#;
    dir.in_sandbox(&format!("ROOT={ROOT}\n{}\n{script}", include_str!("rig/arm.sh")))
        .assert_output_contains("run exit 0")
        .assert_output_contains(r#""architecture":"arm64""#);

    let run = dir.json("out/run.json");
    assert_eq!([&run["hosts"][0]["arch"], &run["hosts"][1]["arch"]], ["x86_64", "aarch64"]);
    assert_eq!(run["hosts"][1]["shaper"], "netem");
    for pair in dir.n_rows::<4>("out/pairs.csv") {
        let delay = if pair.text("from") == "h1" { 30.0 } else { 10.0 };
        // The emulator's speed moves the median, and hardly the least latency.
        pair.has("latency_min_ms", delay - 2.0..delay + 10.0)
            .has("latency_p50_ms", ..delay + 40.0)
            .has("undelivered", ..=0.0);
    }
}
