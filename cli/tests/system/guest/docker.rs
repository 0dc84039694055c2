//! Docker on a kernel with netem, which is what most laptops have.

use crate::rig::TestDir;
use crate::rig::guest::{Guest, NETEM, SLOW};

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn the_default_benchmarks_wan_and_every_access_preset_are_valid() {
    let dir = TestDir::new(&[include_str!("../../../../topologies/lan-vs-wan.yaml"), SLOW]);
    let presets = "hosts: 5\nduration: 2s\ntick_rate: 10Hz
networks: { homes: { delay: 10ms, access: { h1: wifi, h2: dsl, h3: 4g, h4: satellite, h5: modem } } }
workloads: [{ protocol: flood, transport: [udp, tcp, quic] }]\n";
    dir.write("presets.yaml", &[presets, SLOW].concat());
    let script = "start_docker
        paddlebench run s.yaml --only network=wan --repeats 1 --duration 1s --out default
        paddlebench run presets.yaml --out presets";
    // With the user-space shaper at hand too, `auto` has to choose netem.
    let modules = &format!("{NETEM} tun");
    Guest {
        kernel: "6.12",
        ns_per_instruction: 4,
        modules,
        has_docker: true,
        script,
        ..Guest::USUAL
    }
    .run(&dir);
    for (folder, count) in [("default", 4), ("presets", 3)] {
        let trials = dir.trials(folder);
        assert_eq!(trials.len(), count);
        for trial in trials {
            trial
                .assert_contains("backend", "docker")
                .assert_contains("shaper", "netem")
                .assert_contains("valid", "true");
        }
    }
    assert_eq!(dir.rows("presets/access.csv").len(), 3 * 10);
}
