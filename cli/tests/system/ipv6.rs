//! IPv6 on each back end and shaper.

use crate::rig::{LAB_LIMITS, TestDir, WIDE_LIMITS};

/// `flood` sends one message of 161 bytes a tick, which is 220 bytes of IPv6.
const SCENARIO: &str = "hosts: 2\nip: v6\nwarmup: 0.2s\nduration: 1s\ntick_rate: 100Hz
networks: { wan: { delay: 20ms, access: { h2: { down: { delay: 10ms } } } } }
workloads: [{ protocol: flood, input_size: 161, transport: [udp, quic, tcp] }]\n";

fn is_shaped_over_ipv6<const TRIALS: usize>(dir: &TestDir) {
    let (trials, pairs) = (dir.n_trials::<TRIALS>("out"), dir.rows("out/pairs.csv"));
    for trial in &trials {
        trial.assert_contains("valid", "true").has("undelivered", ..=0.0);
    }
    assert_eq!(pairs.len(), 2 * TRIALS);
    for pair in pairs {
        pair.has_delay_ms(if pair.text("to") == "h2" { 30.0 } else { 20.0 });
    }
    // A stall moves packets across the window's ends, but only whole ones.
    let packets = trials[0].number("up_kbps") * 1e3 / 8.0 * 2.0 / 220.0;
    let moved = 2.0 * (trials[0].number("late_max_ms") / 10.0).ceil() + 2.0;
    assert!((packets - packets.round()).abs() < 1e-3, "{packets} packets of 220 bytes");
    assert!((packets - 200.0).abs() <= moved, "{packets} packets: {:?}", trials[0]);
}

#[test]
fn the_simulator_counts_ipv6s_headers() {
    let dir = TestDir::new(&[SCENARIO]);
    dir.run("run s.yaml --backend sim --only transport=udp --only transport=quic --out out")
        .assert_exit_code(0);
    is_shaped_over_ipv6::<2>(&dir);
}

fn runs_on(backend: &str, prefix: &str) {
    let dir = TestDir::new(&[SCENARIO, WIDE_LIMITS]);
    dir.run(&format!("run s.yaml --backend {backend} --out out")).assert_exit_code(0);
    is_shaped_over_ipv6::<3>(&dir);
    assert!(dir.json("out/run.json")["hosts"][0]["address"].as_str().unwrap().starts_with(prefix));
}

mod netns {
    #[test]
    #[ignore = "needs network namespaces"]
    fn every_transport() {
        super::runs_on("netns", "[2001:2::1]");
    }
}

mod docker {
    #[test]
    #[ignore = "needs a Docker daemon"]
    fn every_transport() {
        super::runs_on("docker", "[fd70:");
    }
}

mod programs {
    use super::*;

    #[test]
    #[ignore = "needs iperf3"]
    fn timed_both_versions_share_a_bottleneck_and_are_measured() {
        let dir = TestDir::new(&[
            "hosts: 2\nip: dual\nnetworks: { n: { delay: 2ms, bandwidth: 10Mbit } }",
            LAB_LIMITS,
        ]);
        dir.write("script", "for port in 5204 5206; do paddlebench exec h2 -- iperf3 -s -1 -D -p $port; done; sleep 0.3
send() { paddlebench exec h1 -- iperf3 -J -t 2 -c $1 -p 520$2 >$2.json; }
send $PADDLEBENCH_ADDR_h2 4 & send $PADDLEBENCH_ADDR6_h2 6; wait");
        dir.run("lab s.yaml --out out -- sh -e script").assert_exit_code(0);
        let received =
            |file| dir.json(file)["end"]["sum_received"]["bits_per_second"].as_f64().unwrap();
        // The transfer that starts later also ends later, so each has the link to itself for a while.
        // Without sharing, they would get 19 Mbit/s.
        let both = received("4.json") + received("6.json");
        assert!((8.5e6..14e6).contains(&both), "{both}");
        let flows = dir.rows("out/flows.csv");
        let flow = flows
            .iter()
            .find(|it| (it.text("from"), it.text("server_port")) == ("h1", "5206"))
            .unwrap();
        let payload = dir.json("6.json")["end"]["sum_received"]["bytes"].as_f64().unwrap();
        flow.has("bytes", payload * 1500.0 / 1428.0..1.5 * payload);
    }
}

mod ssh {
    use super::*;

    #[test]
    #[ignore = "needs sshd"]
    fn machines_may_have_only_ipv6_addresses() {
        let machines =
            ["ssh: root@vm1, address: '2001:db8::1'", "ssh: root@vm2, address: '2001:db8::2'"];
        let dir = crate::ssh::dir(WIDE_LIMITS, &[SCENARIO], &machines);
        dir.in_sandbox(
            "sysctl -qw net.ipv6.conf.all.forwarding=1
            for n in 1 2; do
                machine $n
                ip address add fe80::1/64 dev to$n nodad; ip route add 2001:db8::$n dev to$n
                on $n ip address add 2001:db8::$n/128 dev eth0 nodad; on $n ip route add default via fe80::1 dev eth0
            done
            within 10 on 1 ping -c 1 -W 1 2001:db8::2
            pb run s.yaml --out out
            pb doctor --backend ssh
            sed -i '/^ip:/d' s.yaml; pb run s.yaml",
        )
        .assert_output_contains("doctor exit 0")
        .assert_output_contains("with only IPv6, add `ip: v6`");
        is_shaped_over_ipv6::<3>(&dir);
    }
}

mod guest {
    use super::*;
    use crate::rig::guest::{Guest, SLOW};

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem() {
        let dir = TestDir::new(&[SCENARIO, SLOW]);
        let script = "paddlebench run s.yaml --backend netns --shaper netem --out out";
        Guest { script, ..Guest::USUAL }.run(&dir);
        is_shaped_over_ipv6::<3>(&dir);
    }
}
