//! NAT, firewalls, MTUs and bufferbloat, each checked with an outside tool where there is one.

use crate::rig::{LAB_LIMITS, Outcome, TestDir, WIDE_LIMITS, exactly, limits, zip};

fn in_lab(dir: &TestDir, network: &str, script: &str) -> Outcome {
    dir.write(
        "script",
        &format!("on() {{ host=$1; shift; paddlebench exec $host -- \"$@\"; }}\n{script}"),
    );
    dir.run(&format!("lab s.yaml --network {network} -- sh -e script")).assert_exit_code(0)
}

/// h4 and h5 share a NAT.
const BEHIND_NATS: &str = "hosts: 6\nwarmup: 0.3s\nduration: 2s
networks:
  homes:
    delay: 10ms
    access:
      - { hosts: h2, nat: port-restricted }
      - { hosts: h3, nat: { kind: symmetric, timeout: 30s } }
      - { hosts: [h4, h5], nat: { kind: restricted, name: flat } }
      - { hosts: h6, nat: full-cone }
    schedule: [{ at: 1s, rebind: h3 }]
workloads: [{ protocol: client-server, transport: [udp, quic, tcp] }]\n";

fn only_tcp_breaks_at_a_rebind(backend: &str) {
    let dir = TestDir::new(&[BEHIND_NATS, "drain: 1s\n", WIDE_LIMITS]);
    dir.run(&format!("run s.yaml --backend {backend} --out out")).assert_exit_code(0);
    let trials = dir.n_trials::<3>("out");
    for trial in &trials {
        trial.assert_contains("valid", "true").has("latency_p50_ms", 30.0..60.0);
    }
    trials[0].has("undelivered", ..=0.0);
    trials[1].has("undelivered", ..=0.0);
    // For one second, h3 neither sends to four others nor hears from them.
    trials[2].has("undelivered", 470.0..530.0);
}

#[test]
fn what_cannot_work_is_refused_with_its_reason() {
    for (network, workload, command, said) in [
        ("access: { nat: full-cone }", "probe", "plan", "h1 and h2 are both behind a NAT"),
        ("access: { h2: { block: udp } }", "client-server", "plan", "h2 blocks UDP"),
        ("mtu: 1000", "probe", "plan", "QUIC needs an MTU of 1228"),
        ("schedule: [{ at: 1s, rebind: h2 }]", "probe", "plan", "behind no NAT"),
        ("schedule: [{ at: 1s, mtu: 1400 }]", "probe", "plan", "cannot change over time"),
        ("aqm: codel", "probe", "plan", "no effect without `bandwidth`"),
        ("access: { h2: { cross_traffic: upload } }", "probe", "plan", "nothing limits"),
        ("access: { h2: { nat: symetric } }", "probe", "plan", "`symmetric`"),
        (
            "access: { h2: { nat: symmetric } }",
            "client-server",
            "run --backend sim",
            "need a kernel's IP stack",
        ),
        (
            "access: { h2: { nat: symmetric } }",
            "client-server",
            "run --backend ssh",
            "`--backend netns` or `docker`",
        ),
    ] {
        let dir = TestDir::new(&[&format!(
            "hosts: 3\nnetworks: {{ n: {{ {network} }} }}\nworkloads: [{{ protocol: {workload} }}]"
        )]);
        dir.run(&format!("{command} s.yaml")).assert_exit_code(2).assert_output_contains(said);
    }
}

/// QUIC and TCP offer more than the link has.
const MARKING: &str = "hosts: 2\nduration: 3s\nrepeats: 1\ndrain: 1s
networks: { n: { delay: 10ms, bandwidth: 400kbit, queue: 1000, aqm: codel, ecn: true } }
workloads: { protocol: flood, transport: [quic, tcp], input_size: 1000 }\n";

fn assert_has_marks(dir: &TestDir, file: &str) {
    let marking =
        Vec::from_iter(dir.rows(file).into_iter().filter(|it| !it.text("ecn_marks").is_empty()));
    assert!(!marking.is_empty());
    for link in marking {
        link.has("ecn_marks", 1.0..);
    }
}

#[test]
fn quic_asks_for_ecn_in_the_simulator() {
    let dir = TestDir::new(&[MARKING]);
    dir.run("run s.yaml --backend sim --only transport=quic --out out").assert_exit_code(0);
    assert_has_marks(&dir, "out/links.csv");
    // A sender that ignored the marks would get one for nearly every packet.
    for link in dir.rows("out/links.csv") {
        link.has("ecn_marks", ..link.number("packets") / 2.0);
    }
}

mod netns {
    use super::*;

    #[test]
    #[ignore = "needs network namespaces"]
    fn the_built_in_transports_and_cross_traffic_ask_for_ecn() {
        for ip in ["ip: v4\n", "ip: v6\n"] {
            let dir = TestDir::new(&[MARKING, ip, WIDE_LIMITS]);
            dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
            assert_has_marks(&dir, "out/links.csv");
        }
        let dir = TestDir::new(&[
            "hosts: 2\nduration: 2s\nworkloads: { protocol: probe, transport: udp }",
            WIDE_LIMITS,
            "networks: { n: { delay: 9ms, access: { h1: { nat: symmetric, cross_traffic: upload, up: { bandwidth: 2Mbit, aqm: codel, ecn: true } } } } }",
        ]);
        dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
        assert_has_marks(&dir, "out/access.csv");
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn each_member_of_a_nat_has_its_own_mtu_fragments_and_flows() {
        let dir = TestDir::new(&["hosts: [server, a, b]\nrepeats: 1\nwarmup: 0s", WIDE_LIMITS,
            "networks: { n: { access: [{ hosts: [a, b], nat: { kind: full-cone, name: home } }, { hosts: a, mtu: 1000, blackhole: true }] } }
workloads: { protocol: command, roles: {
  serve: { hosts: server, command: /usr/bin/python3 serve.py, ready: { udp: 9 } },
  ask: { hosts: b, after: serve, command: /usr/bin/python3 ask.py, until: exit } } }"]);
        let start = "import socket\ns = socket.socket(type=socket.SOCK_DGRAM)\n";
        dir.write("serve.py", &format!("{start}s.bind(('', 9))\nwhile True:\n n, peer = s.recvfrom(9)\n s.sendto(bytes(int(n)), peer)"));
        dir.write("ask.py", &format!("{start}s.settimeout(5)\nfor n in 1400, 4000:\n s.sendto(b'%d' % n, ('server', 9))\n assert len(s.recv(9000)) == n"));
        dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
        assert!(
            dir.rows("out/flows.csv")
                .iter()
                .all(|flow| [flow.text("from"), flow.text("to")].contains(&"b")
                    && ["9", ""].contains(&flow.text("server_port")))
        );
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn the_game_runs_behind_every_nat() {
        only_tcp_breaks_at_a_rebind("netns");
    }
}

mod docker {
    #[test]
    #[ignore = "needs a Docker daemon"]
    fn the_game_runs_behind_every_nat() {
        super::only_tcp_breaks_at_a_rebind("docker");
    }
}

mod plain {
    use super::*;

    #[test]
    #[ignore = "needs coturn"]
    fn coturn_names_each_kind_of_nat() {
        let dir = TestDir::new(&["hosts: [stun, a, b, c, d]
networks:
  nats: { delay: 1ms, access: { a: { nat: full-cone }, b: { nat: restricted }, c: { nat: port-restricted }, d: { nat: symmetric } } }"]);
        let script = "on stun ip address add 198.18.0.100/16 dev eth0
on stun turnserver -n -S -z --no-cli --no-tls --no-dtls -L $PADDLEBENCH_ADDR_stun -L 198.18.0.100 -l stdout --pidfile pid >log &
until on stun ss -Hlun | grep -q 198.18.0.100:3479; do sleep 0.1; done
for host in a b c d; do on $host turnutils_natdiscovery -m -f $PADDLEBENCH_ADDR_stun >$host & asking=\"$asking $!\"; done
wait $asking";
        in_lab(&dir, "nats", script);
        let (free, by_address, by_port) =
            ("Endpoint Independent", "Address Dependent", "Address and Port Dependent");
        for (host, mapping, filtering) in [
            ("a", free, free),
            ("b", free, by_address),
            ("c", free, by_port),
            ("d", by_port, by_port),
        ] {
            let said = dir.read(host);
            assert!(
                said.contains(&format!("NAT with {mapping} Mapping"))
                    && said.contains(&format!("NAT with {filtering} Filtering")),
                "{host}: {said}"
            );
        }
    }

    #[test]
    #[ignore = "needs Python"]
    fn timed_a_hole_is_punched_between_port_restricted_hosts_and_symmetric_ones_pay_for_a_relay() {
        // Its window is so short that starting Python decides the ticks' p99, and it uses no tick.
        let dir =
            crate::programs::dir(&[include_str!("../../../examples/hole-punch.yaml"), WIDE_LIMITS]);
        dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
        let trials = dir.trials("out");
        trials[0].has("custom_direct_min", 1.0..).has("custom_rtt_p50", 20.0..23.0);
        trials[1].has("custom_direct_max", ..=0.0).has("custom_rtt_p50", 120.0..124.0);
    }

    #[test]
    #[ignore = "needs Python"]
    fn hairpinning_firewalls_timeouts_and_rebinds_act_on_real_sockets() {
        let dir = TestDir::new(&["hosts: [out, a, b, office]
networks:
  hairpin: { access: [{ hosts: [a, b], nat: { kind: full-cone, name: n, hairpin: true, timeout: 2s } }, { hosts: office, block: udp }] }
  none: { access: { hosts: [a, b], nat: { kind: full-cone, name: n } } }"]);
        dir.write(
            "echo.py",
            "import socket
udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind(('', 7))
while True: peer = udp.recvfrom(99)[1]; udp.sendto(b'%s %d' % (peer[0].encode(), peer[1]), peer)",
        );
        dir.write(
            "ask.py",
            "import socket, sys
udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind(('', 9)); udp.settimeout(0.5)
udp.sendto(b'x', (sys.argv[1], int(sys.argv[2])))
try: print(udp.recv(99).decode())
except TimeoutError: print('silence')",
        );
        let script = r#"on out python3 echo.py &
until on out ss -Hlun | grep -q :7; do sleep 0.05; done
ask() { host=$1; shift; on $host python3 ask.py "$@"; }
on b sh -c 'echo own $PADDLEBENCH_ADDR'; on b ping -c 1 out
first=$(ask b out 7); echo seen $first
echo hairpin $(ask b $first)
echo office $(ask office out 7); on office ping -c 1 out >/dev/null
first=$(ask b out 7); paddlebench event 'rebind: b'; second=$(ask b out 7)
[ "$first" = "$second" ] || echo rebound
sleep 2; [ "$second" = "$(ask b out 7)" ] || echo expired"#;
        in_lab(&dir, "hairpin", script)
            .assert_output_contains("own 10.200.0.3")
            .assert_output_contains("seen 198.18.0.2 ")
            .assert_output_contains("hairpin x office silence rebound expired");
        let outcome = in_lab(&dir, "none", script)
            .assert_output_contains("hairpin silence office 198.18.0.4 9 rebound");
        assert!(!outcome.stdout.contains("expired"));
    }

    #[test]
    #[ignore = "needs tracepath"]
    fn tracepath_finds_an_mtu_unless_it_is_a_black_hole() {
        let dir = TestDir::new(&[
            "hosts: 3\nip: dual
networks:
  n: { links: [{ to: h2, mtu: 1400 }], access: { h3: { down: { mtu: 1300, blackhole: true } } } }",
        ]);
        let script = "on h1 ping -c 1 -M dont -s 1472 $PADDLEBENCH_ADDR_h2 >/dev/null && echo fragmented
for address in $PADDLEBENCH_ADDR_h2 $PADDLEBENCH_ADDR6_h2; do on h1 tracepath -n $address | grep -o 'Resume: pmtu [0-9]*'; done
for size in 1272 1273; do on h1 ping -c 1 -W 0.3 -M do -s $size $PADDLEBENCH_ADDR_h3 | grep -o '[01] received,[^%]*%'; done";
        in_lab(&dir, "n", script).assert_output_contains(
            "fragmented Resume: pmtu 1400 Resume: pmtu 1400 1 received, 0% 0 received, 100%",
        );
    }

    #[test]
    #[ignore = "needs irtt and iperf3"]
    fn timed_an_upload_bloats_the_line_as_irtt_sees_it_and_codel_cures_that() {
        let home =
            include_str!("../../../topologies/home.yaml").replace("warmup: 3s", "warmup: 2s");
        let dir = TestDir::new(&[&home, limits()]);
        dir.run("run s.yaml --backend netns --repeats 1 --duration 2s --out out")
            .assert_exit_code(0);
        dir.run("run s.yaml --backend sim --repeats 1 --duration 2s --only network=idle --out sim")
            .assert_exit_code(0);
        let from_home = |folder: &str| {
            let mut pairs = dir.rows(&format!("{folder}/pairs.csv"));
            pairs.retain(|pair| pair.text("from") == "home");
            pairs
        };
        let [simulated] = exactly(from_home("sim"));
        let script = "on server irtt server -i 0 >/dev/null & sleep 2
on home irtt client -Q -i 17ms -d 2s -l 60 -o irtt.json $PADDLEBENCH_ADDR_server";
        for (pair, added_ms) in zip(exactly(from_home("out")), [-3.0..3.0, 80.0..370.0, 3.0..45.0])
        {
            in_lab(&dir, pair.text("network"), script);
            let by_irtt = dir.json("irtt.json")["stats"]["send_delay"]["median"].as_f64().unwrap()
                / 1e6
                - 20.0;
            let by_game = pair.number("latency_mean_ms") - simulated.number("latency_mean_ms");
            assert!(
                by_irtt >= 0.0 && added_ms.contains(&by_irtt) && added_ms.contains(&by_game),
                "{}: {by_irtt} ms by irtt, {by_game} ms by the game",
                pair.text("network")
            );
        }
    }

    #[test]
    #[ignore = "needs iperf3"]
    fn timed_with_ecn_codel_marks_and_drops_nothing() {
        let dir = TestDir::new(&[
            "hosts: 2
networks:
  drops: { delay: 2ms, bandwidth: 20Mbit, queue: 1s, aqm: codel }
  marks: { delay: 2ms, bandwidth: 20Mbit, queue: 1s, aqm: codel, ecn: true }",
            LAB_LIMITS,
        ]);
        let script = "on h1 sysctl -qw net.ipv4.tcp_ecn=1; on h2 iperf3 -s -1 -D; sleep 0.3
on h1 iperf3 -J -C reno -t 2 -c h2 >tcp.json; on h2 nstat -asz IpExtInCEPkts | awk '/CE/ { print $2 }' >marks";
        for (network, marks) in [("drops", false), ("marks", true)] {
            in_lab(&dir, network, script);
            let resent = dir.json("tcp.json")["end"]["sum_sent"]["retransmits"].as_u64().unwrap();
            assert_eq!(
                (dir.read("marks").trim() != "0", resent < 3),
                (marks, marks),
                "{network}: {resent}"
            );
        }
    }
}
