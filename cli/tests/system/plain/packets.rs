//! Figures that come from packets, against scripts whose behaviour is known.

use super::{dir, flow};
use crate::rig::guest::{Guest, NETEM, SLOW};
use crate::rig::{TestDir, WIDE_LIMITS, limits};

/// A request takes 30 ms to the server, 20 ms there, and 5 ms on each of two links back.
const KNOWN: &str = "hosts: [a, b, c]
networks:
  wan:
    links: [{ from: a, to: b, delay: 30ms }, { from: b, to: a, delay: 5ms }, { from: c, to: b, loss: 20% }]
    access: { a: { down: { delay: 5ms } } }
warmup: 0s
workloads:
  - protocol: command
    roles:
      server: { hosts: b, command: python3 peer.py serve 80, ready: { tcp: 80 } }
      counter: { hosts: b, command: python3 peer.py count 9, ready: { udp: 9 }, extract: { received: 'received (\\d+)' } }
      client: { hosts: a, command: python3 peer.py ask b 80 20 20 20 20 20 20 20 20 20 20 never, until: exit }
      sender: { hosts: c, command: python3 peer.py send b 9 300, until: exit }
budgets: [response_p50 < 100ms, response_max < 10s]
";

fn check_known(dir: &TestDir, folder: &str, shaper: &str) {
    let trial = &dir.trials(folder)[0];
    trial
        .assert_contains("shaper", shaper)
        .has("response_min_ms", 60.0..)
        .has("response_p50_ms", ..62.0)
        .has("response_expected", 11.0..=11.0)
        .has("response_unanswered", 1.0..=1.0)
        .has("packets_missed", ..=0.0);
    assert_eq!(dir.outcomes(folder), ["passed", "failed"]);
    flow(dir, folder, "1 a b tcp 80").has("connect_p50_ms", 40.0..42.0).has("drops", ..=0.0);
    let lost = 300.0 - trial.number("custom_received_max");
    flow(dir, folder, "1 c b udp 9")
        .has("packets", 300.0..=300.0)
        .has("bytes", 30_000.0..=30_000.0)
        .has("drops", 30.0..)
        .has("drops", lost..=lost)
        .has("longest_silence_ms", 300.0..400.0);

    let packets = super::delays::edge(dir, folder, "1 packet_delay sender");
    packets
        .has("failed", lost..=lost)
        .has("done", 300.0 - lost..=300.0 - lost)
        .has("unknown", ..=0.0);
    // 5 ms on the path, and 5 ms on the downlink.
    super::delays::edge(dir, folder, "1 packet_delay server")
        .has("min", 9.9..11.0)
        .has("failed", ..=0.0);
    let drops = "awk -F, '$2 == \"drops\" { n += $6 } END { print n }'";
    let on_timeline: f64 = dir
        .sh(&format!("zcat {folder}/timelines/trial-1.csv.gz | {drops}"))
        .trim()
        .parse()
        .unwrap();
    assert!((lost / 2.0..=lost).contains(&on_timeline), "{on_timeline} of {lost}");

    // Each host's capture shows the handshake as its program saw it.
    for (host, expected) in [("a", 0.040..0.042), ("b", 0.0..0.002)] {
        let read = format!(
            "tshark -r {folder}/pcap/trial-1/{host}.pcapng -Y tcp.flags==0x12 -T fields -e tcp.analysis.ack_rtt"
        );
        let seconds: f64 = dir.sh(&read).trim().parse().unwrap();
        assert!(expected.contains(&seconds), "{host}: {seconds} s");
    }
}

#[test]
#[ignore = "needs Python and tshark"]
fn timed_responses_drops_and_silences_are_the_known_ones() {
    let dir = dir(&[KNOWN, limits()]);
    dir.run("run s.yaml --backend netns --shaper userspace --pcap --out out")
        .assert_exit_code(1)
        .assert_output_contains("1 of 11 failed or unanswered");
    check_known(&dir, "out", "userspace");
}

#[test]
#[ignore = "needs QEMU, a guest kernel and tshark"]
fn netem_gives_the_same_and_takes_events() {
    let dir = TestDir::new(&[KNOWN, SLOW]);
    dir.write("peer.py", include_str!("peer.py"));
    dir.write("lab.yaml", &[super::faults::LAB, SLOW].join("\n"));
    dir.write("events.sh", super::faults::LINK_EVENTS);
    let script = "mkdir -p /etc /usr/lib; touch /etc/hosts
paddlebench run s.yaml --backend netns --pcap --out out || [ $? = 1 ]
paddlebench lab lab.yaml --backend netns -- sh -e events.sh";
    let outcome =
        Guest { kernel: "6.12", modules: NETEM, has_python: true, script, ..Guest::USUAL }
            .run(&dir);
    check_known(&dir, "out", "netem");
    super::faults::check_link_events(&outcome.assert_output_contains("shaper netem"));
}

#[test]
#[ignore = "needs Python and OpenSSL"]
fn timed_tls_hides_no_response_and_adds_none() {
    let dir = dir(&[
        "hosts: [a, b]\nnetworks: { wan: { rtt: 20ms } }\nwarmup: 0s
workloads:
  - protocol: command
    roles:
      server: { hosts: b, command: python3 peer.py serve 443 key.pem, ready: { tcp: 443 } }
      client: { hosts: a, command: python3 peer.py ask b 443 50 50 50, until: exit }",
        limits(),
    ]);
    dir.sh(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=b -keyout key.pem -out - >>key.pem",
    );
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    dir.trials("out")[0]
        .has("response_expected", 3.0..=3.0)
        .has("response_min_ms", 70.0..)
        .has("response_max_ms", ..80.0);
}

#[test]
#[ignore = "needs Python"]
fn missed_packets_are_counted_and_nothing_rests_on_the_rest() {
    let dir = dir(&[
        "hosts: [a, b]\nnetworks: { bare: {} }\nwarmup: 0s\nbudgets: [response_p50 < 1s, up < 1Gbit]
workloads:
  - protocol: command
    roles:
      server: { hosts: b, command: python3 peer.py serve 80, ready: { tcp: 80 } }
      client: { hosts: a, command: python3 peer.py ask b 80 0 0 0 0 0 0 0 0 0 0, until: exit }
      flood: { hosts: a, command: python3 peer.py flood b, until: exit }",
        WIDE_LIMITS,
    ]);
    dir.run("run s.yaml --backend netns --out out")
        .assert_exit_code(4)
        .assert_output_contains("so no figure rests on packets");
    let trial = &dir.trials("out")[0];
    trial.has("packets_missed", 3000.0..).has("run_time_ms", 1.0..);
    assert_eq!([trial.text("response_p50_ms"), trial.text("up_kbps")], [""; 2]);
    assert_eq!(dir.read("out/flows.csv").lines().count(), 1);
}

#[test]
#[ignore = "needs iperf3 and tshark"]
fn timed_heavy_a_capture_ends_whole_at_its_limit_and_batches_count_as_their_packets() {
    let dir = dir(&[
        "hosts: [a, b]\nnetworks: { bare: {} }\nwarmup: 0s
workloads:
  - protocol: command
    roles:
      server: { hosts: b, command: iperf3 -s -1, ready: { tcp: 5201 } }
      client: { hosts: a, command: CLIENT, until: exit }",
        WIDE_LIMITS,
    ]);
    dir.sh("sed 's/CLIENT/iperf3 -c b -n 20M -b 400M/' s.yaml >tcp.yaml
sed 's/CLIENT/iperf3 -c b -u -k 50000 -b 300M -l 1400/' s.yaml >udp.yaml");
    dir.run("run tcp.yaml --backend netns --out tcp").assert_exit_code(0);
    // A packet of 1,500 bytes carries 1,448.
    let sent = flow(&dir, "tcp", "1 a b tcp 5201");
    sent.has("packets", 14_000.0..16_000.0)
        .has("bytes", 1400.0 * sent.number("packets")..=1500.0 * sent.number("packets"));

    dir.run("run udp.yaml --backend netns --pcap --out udp")
        .assert_exit_code(0)
        .assert_output_contains("the capture on a, b ends at its limit of 64 MiB");
    let bytes = dir.path("udp/pcap/trial-1/a.pcapng").metadata().unwrap().len();
    assert!((63 << 20..=64 << 20).contains(&bytes), "{bytes}");
    dir.sh("capinfos -c udp/pcap/trial-1/a.pcapng");
}

#[test]
#[ignore = "needs tshark"]
fn a_built_in_protocols_packets_are_captured_too() {
    let dir = dir(&[
        crate::rig::ASYMMETRIC,
        "workloads: [{ protocol: probe, transport: udp }]",
        WIDE_LIMITS,
    ]);
    dir.run("run s.yaml --backend netns --pcap --out out").assert_exit_code(0);
    for way in ["src", "dst"] {
        let listed =
            dir.sh(&format!("tshark -r out/pcap/trial-1/h1.pcapng -Y ip.{way}==198.18.0.1"));
        assert!(listed.lines().count() >= 72, "{listed}");
    }
    dir.run("run s.yaml --backend sim --pcap")
        .assert_exit_code(2)
        .assert_output_contains("no packets");
}
