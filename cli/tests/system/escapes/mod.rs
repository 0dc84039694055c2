//! Traffic that takes an unusual way between hosts meets its link all the same, and what does go
//! round the shaper is noticed. Both shapers are held to the same checks.

use std::collections::BTreeMap;

use crate::rig::TestDir;

const SCENARIO: &str = "
hosts: 3
files: [traffic.py]
networks:
  ways:
    delay: 40ms
    links: [{ from: h1, to: h3, delay: 120ms }]
    access: { h1: { up: { delay: 10ms } }, h3: { down: { delay: 10ms } } }
  one_cut_off: { links: [{ from: h1, to: h3, loss: 100% }] }
  lossy_path: { loss: 50% }
  lossy_uplink: { access: { h1: { up: { loss: 50% } } } }
  far: { delay: 800ms }
  raw_frames: { delay: 5ms }
  egress_filter: { delay: 5ms }
  ingress_filter: { access: { h2: { down: { delay: 5ms } } } }";

const ALL_STEPS: &str =
    "ways one_cut_off lossy_path lossy_uplink far raw_frames egress_filter ingress_filter";

/// Gives Docker's hosts an image with this machine's Python and iproute2.
const IN_IMAGE: &str = r#"
mkdir -p /tmp/image.$$/bin && cd /tmp/image.$$
for program in /bin/busybox $PYTHON $(which ip) $(which tc); do
    cp $program bin
    for library in $($LOADER --list $program 2>/dev/null | grep -o '/[^ ]*'); do cp --parents -L $library .; done
done
ln -s busybox bin/sh && ln -s busybox bin/grep
tar -cf - . /usr/lib/python3.*/*.py /usr/lib/python3.*/encodings /usr/lib/python3.*/collections 2>/dev/null |
    docker import - $IMAGE
cd - && rm -r /tmp/image.$$
sed -i "s/^hosts: 3/hosts: { h1: { image: $IMAGE }, h2: { image: $IMAGE }, h3: { image: $IMAGE } }/" s.yaml"#;

fn dir() -> TestDir {
    let dir = TestDir::new(&[SCENARIO]);
    dir.write("traffic.py", include_str!("traffic.py"));
    dir.write("labs.sh", include_str!("labs.sh"));
    dir
}

/// By label, the milliseconds that each datagram took, from the lowest.
fn received(dir: &TestDir, step: &str, host: &str) -> BTreeMap<String, Vec<f64>> {
    let mut times: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for line in dir.read(&format!("{step}.{host}")).lines().skip(1) {
        let (label, ms) = line.split_once(' ').unwrap();
        times.entry(label.to_owned()).or_default().push(ms.parse().unwrap());
    }
    for times in times.values_mut() {
        times.sort_by(f64::total_cmp);
    }
    times
}

/// No datagram may come early, and the quickest may be `slack_ms` late.
fn check_ways(dir: &TestDir, left_out: &str, slack_ms: f64) {
    let at_h2 = ["plain", "second-address", "subnet-broadcast", "broadcast", "multicast"]
        .map(|way| (way, 50.0));
    let direct = ["bound", "subnet-broadcast", "broadcast", "multicast", "fragments", "ipv6"]
        .map(|way| (way, 140.0));
    let through_h2 = ["forwarded", "nat"].map(|way| (way, 100.0));
    for (host, mut ways) in [("h2", at_h2.to_vec()), ("h3", [&direct[..], &through_h2].concat())] {
        ways.retain(|(way, _)| left_out.split(' ').all(|other| other != *way));
        let times = received(dir, "ways", host);
        assert_eq!(times.len(), ways.len(), "{host}: {times:?}");
        for (way, ms) in ways {
            let times = &times[way];
            assert!(
                times.len() == 5 && (ms - 0.5..ms + slack_ms).contains(&times[0]),
                "{way} to {host}: {times:?}"
            );
        }
    }
    assert_eq!(warnings(dir, "ways"), "");
}

fn check_other_steps(dir: &TestDir) {
    let broadcasts =
        |host| received(dir, "one_cut_off", host).get("subnet-broadcast").map_or(0, Vec::len);
    assert_eq!(["h2", "h3"].map(broadcasts), [5, 0]);

    // Datagrams are lost one by one, so hardly any batch of ten arrives whole or not at all.
    for step in ["lossy_path", "lossy_uplink"] {
        let sizes: Vec<usize> = received(dir, step, "h2").values().map(Vec::len).collect();
        assert!(sizes.iter().filter(|size| **size < 10).count() >= 27, "{step}: {sizes:?}");
    }
    // The first timeout is 1 s, and the answer takes 1.6 s.
    assert_eq!(dir.read("retransmissions").trim(), "1");
    for step in ["one_cut_off", "lossy_path", "lossy_uplink", "far"] {
        assert_eq!(warnings(dir, step), "", "{step}");
    }

    let bypassed = |step, host| -> u32 {
        let warning = warnings(dir, step);
        let count = warning.strip_prefix(&format!("warning: on {host}, "));
        let count =
            count.and_then(|rest| rest.strip_suffix(" packets between hosts bypassed the shaper"));
        count.unwrap_or_else(|| panic!("{step}: {warning}")).parse().unwrap()
    };
    assert_eq!(bypassed("raw_frames", "h1"), 3);
    // An interface that takes GSO batches counts each as one packet.
    assert_eq!(bypassed("egress_filter", "h1"), 30);
    // Besides the datagrams, h3 reports that it has joined a multicast group. A report that comes after the
    // shaper is in place and before its audit is, counts as shaped and not as seen.
    let count = bypassed("ingress_filter", "h2");
    assert!((297..=310).contains(&count), "{count}");
}

/// Other than of lateness, which an emulated machine is bound to have.
fn warnings(dir: &TestDir, step: &str) -> String {
    let log = dir.read(&format!("{step}.log"));
    let warnings =
        log.lines().filter(|line| line.starts_with("warning:") && !line.ends_with(" ms late"));
    warnings.collect::<Vec<_>>().join("\n")
}

mod programs {
    use crate::rig::WIDE_LIMITS;

    #[test]
    #[ignore = "needs Python"]
    fn the_user_space_shaper() {
        let dir = super::dir();
        let labs =
            format!("sh labs.sh '--backend netns --shaper userspace' '' {}", super::ALL_STEPS);
        dir.sh(&format!("PATH=$(dirname $PB):/usr/bin:/usr/sbin:$PATH {labs}"));
        super::check_ways(&dir, "", 5.0);
        super::check_other_steps(&dir);
    }

    #[test]
    #[ignore = "needs Python"]
    fn a_trial_in_which_packets_bypass_the_shaper_is_invalid() {
        let dir = crate::programs::dir(&[
            "hosts: 2\nnetworks: { wan: { delay: 5ms } }\nwarmup: 0s\nduration: 1s",
            "workloads: [{ protocol: command, command: sh both.sh }]",
            WIDE_LIMITS,
        ]);
        dir.write("traffic.py", include_str!("traffic.py"));
        dir.write(
            "both.sh",
            "[ $PADDLEBENCH_HOST = h2 ] || python3 traffic.py send_raw; exec python3 udp_game.py",
        );
        dir.run("run s.yaml --out out").assert_exit_code(4);
        let reason = dir.trials("out")[0].text("invalid_reason").to_owned();
        assert_eq!(reason, "on h1, 3 packets between hosts bypassed the shaper");
    }
}

mod docker {
    #[test]
    #[ignore = "needs a Docker daemon"]
    fn the_user_space_shaper() {
        let dir = super::dir();
        // The daemon's firewall may drop what is addressed outside an internal network's subnet.
        let left_out = "forwarded nat broadcast multicast ipv6";
        let script = format!(
            "PATH=$(dirname $PB):/usr/sbin:$PATH PYTHON=/usr/bin/python3 LOADER=ld.so IMAGE=paddlebench-test-$$
            trap 'docker rmi $IMAGE' EXIT
            {}
            sh labs.sh '--backend docker --shaper userspace' '{left_out}' {}",
            super::IN_IMAGE,
            super::ALL_STEPS
        );
        dir.sh(&script);
        super::check_ways(&dir, left_out, 5.0);
        super::check_other_steps(&dir);
    }
}

mod guest {
    use crate::rig::guest::Guest;

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem_of_linux_6_1_on_namespaces() {
        let dir = super::dir();
        let script =
            &format!("sh labs.sh '--backend netns --shaper netem' nat {}", super::ALL_STEPS);
        Guest { has_python: true, script, ..Guest::USUAL }.run(&dir);
        super::check_ways(&dir, "nat", 15.0);
        super::check_other_steps(&dir);
    }

    /// Each host is a namespace whose only way to the other is a tunnel, as with a VPN. Namespaces
    /// of one guest share their files, so this `ssh` only enters one.
    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem_on_an_interface_without_ethernet() {
        let dir = super::TestDir::new(&["hosts: 2\nnetworks: { wan: { delay: 20ms, loss: 50% } }"]);
        dir.write("traffic.py", include_str!("traffic.py"));
        dir.write("tunnel.py", include_str!("../ssh/tunnel.py"));
        dir.write("bin/ssh", "#!/bin/sh\nshift $(($# - 2)); exec /opt/ip netns exec $1 sh");
        dir.write(
            "inventory.yaml",
            "hosts: { h1: { ssh: vm1, address: 203.0.113.1 }, h2: { ssh: vm2, address: 203.0.113.2 } }",
        );
        let script = r#"chmod +x bin/ssh; export PATH=$PWD/bin:$PATH HOME=/tmp; mkdir -p /run /var/run
            ip netns add vm1; ip netns add vm2
            ip link add eth0 netns vm1 type veth peer name eth0 netns vm2
            for n in 1 2; do
                ip -n vm$n address add 192.0.2.$n/24 dev eth0
                ip -n vm$n link set eth0 up
                ip netns exec vm$n python3 tunnel.py 203.0.113.$n 203.0.113.$((3 - n)) 192.0.2.$((3 - n)) &
            done
            until ip netns exec vm1 ping -c 1 -W 1 203.0.113.2; do sleep 0.2; done
            tc -n vm1 qdisc show dev tunnel root >before
            paddlebench lab s.yaml --inventory inventory.yaml --shaper netem -- sh -ec '
                /opt/tc -n vm1 qdisc show dev tunnel root | cmp before -
                paddlebench exec h2 -- python3 /work/traffic.py receive tunnel >tunnel.h2 &
                until [ -s tunnel.h2 ]; do sleep 0.1; done
                paddlebench exec h1 -- python3 /work/traffic.py send_batches' 2>tunnel.log ||
                { cat tunnel.log; false; }"#;
        let modules = "sch_netem sch_htb sch_tbf sch_ingress cls_u32 act_mirred ifb veth tun";
        // Linux 6.1 refuses a GSO batch on a device that cannot compute checksums.
        Guest { kernel: "6.12", modules, has_python: true, script, ..Guest::USUAL }.run(&dir);
        assert_eq!(super::warnings(&dir, "tunnel"), "");
        let batches = super::received(&dir, "tunnel", "h2");
        assert!(batches.values().filter(|times| times.len() < 10).count() >= 27, "{batches:?}");
        assert!(batches.values().all(|times| (20.0..35.0).contains(&times[0])), "{batches:?}");
    }

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem_of_linux_6_12_on_docker() {
        let dir = super::dir();
        let script = &format!(
            "start_docker
            PYTHON=/opt/python3 LOADER=/lib64/ld-linux-x86-64.so.2 IMAGE=test
            {}
            sh labs.sh '--backend docker --shaper netem' 'ipv6 nat' ways",
            super::IN_IMAGE
        );
        let programs = "$PB $PB-agent-native docker";
        Guest {
            kernel: "6.12",
            programs,
            has_docker: true,
            has_python: true,
            script,
            ..Guest::USUAL
        }
        .run(&dir);
        super::check_ways(&dir, "ipv6 nat", 15.0);
    }
}
