//! What people and their programs write.

use std::sync::LazyLock;

use paddlebench_control::{Chunk, Phase, ScheduledEvents, Stream};
use paddlebench_netcode::{HostId, Time};
use paddlebench_results::TrialAggregator;
use paddlebench_runner::ProgramRecorder;
use paddlebench_scenario::{Inventory, Measurement, Scenario, Selector, Source};

const USES_TABLES: &str =
    "hosts: { a: { region: a }, b: { region: b } }\nworkloads: [{ protocol: probe }]
networks: { m: { regions: t.csv }, t: { trace: t.csv } }";
const PICKS_COLUMNS: &str = "hosts: 2\nworkloads: [{ protocol: probe }]
networks: { t: { access: { trace: { file: t.csv, columns: [time_s, rtt_ms], loop: true, start: 1s } } } }";
const RICH: &str = "hosts: { a: { region: east-us }, b: { region: japan-east }, c: { region: east-us } }
networks:
  n: &n { regions: azure, jitter: 1ms, loss: { rate: 5%, burst: 4 }, access: { a: dsl }, trace: [{ time: 0, delay: 9ms }] }
  s: { <<: *n, schedule: [{ at: 1s, for: 1s, partition: [a] }, { at: 2s, spike: 1s, from: b }, { at: 3s, heal: true }] }
workloads: [{ protocol: command, command: x y, roles: { r: { hosts: a, env: { K: v } }, s: {} } }]
budgets: [{ require: custom_x_max < 2 * network n + 1, where: { network: s } }]";

/// Whatever is taken as a scenario has to come back from a results folder.
pub(crate) fn any_file(bytes: &[u8]) {
    let folder = tempfile::tempdir().expect("there is room");
    let source = |bytes| Source::new(&folder.path().join("s").to_string_lossy(), bytes);
    std::fs::write(folder.path().join("t.csv"), bytes).expect("there is room");
    let _ = Inventory::parse(&source(bytes));
    for text in [USES_TABLES, PICKS_COLUMNS] {
        if let Ok(scenario) = Scenario::parse(&source(text.as_bytes())) {
            Scenario::from_json("stored", &scenario.to_json()).expect("it reads back");
        }
    }
    // A scenario may name any file on this machine, and only its own text is under test.
    if bytes.iter().any(|byte| b"/~\\".contains(byte)) || bytes.windows(2).any(|two| two == b"..") {
        return;
    }
    match Scenario::parse(&source(bytes)) {
        Ok(scenario) => {
            drop(Scenario::from_json("stored", &scenario.to_json()).expect("it reads back"))
        }
        Err(error) => assert!(error.to_string().contains("help: ")),
    }
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let others = [
        RICH,
        "hosts: { h1: { ssh: u@vm.example.com, address: 203.0.113.1, zone: a, memory: 1Gi } }",
        "Title\ntime_s;delay (ms);loss %;bandwidth_kbit\n0;1,5;0;100\n1;;2;0\n",
        "from,a,b\na,,10\nb,12,1.5\n",
        "from,to,one_way_ms\na,b,10\nb,a,0\n",
        "| RTT | a | b |\n|---|---|---|\n| **a** | - | 10 |\n| b | 12 | - |\n",
        "4\n4\n250\n1900\n2000\n",
        "0.0 4.25\n1.5 0\n2 3\n",
        "date,time,down_mbps,up_mbps\n2026-03-12,23:59:59,5,1\n2026-03-13,00:00:01,0,2\n",
        "Timestamp,DL_bitrate,UL_bitrate\n2026.03.12_09.15.00,90,3\n2026.03.12_09.15.01,-,0\n",
        "timestamp,rtt,uplink,downlink\n1766000000000000000,40,24,16\n1766000000100000000,0,-1,0\n",
        "[1766000000.5] icmp_seq=1 time=1.5 ms\n[1766000002.5] icmp_seq=3 time=9 ms\n",
        "64 bytes from a: icmp_seq=1 ttl=5 time=1.5 ms\n64 bytes from a: icmp_seq=3 ttl=5 time=9 ms
3 packets transmitted, 2 received, 33% packet loss\nrtt min/avg/max/mdev = 1/2/3/4 ms",
    ];
    let built_in = paddlebench_topologies::BUILT_IN.iter().map(|(_, text)| text.replace('/', " "));
    built_in.chain(others.map(str::to_owned)).map(String::into_bytes).collect()
}

/// Any log of round trips that is accepted has to give a scenario.
pub(crate) fn measurement(bytes: &[u8]) {
    let source = Source::new("log", bytes);
    let Ok(log) = Measurement::read(&source) else { return };
    let [up, down] = log.links();
    let scenario =
        Scenario::from_yaml("hosts: 2\nnetworks: { n: {} }\nworkloads: [{ protocol: probe }]")
            .expect("it is valid");
    let text = scenario.with_links("n", &[((0, 1), up), ((1, 0), down)].into(), "");
    Scenario::from_yaml(&text).expect("it reads back");
}

pub(crate) fn measurement_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "PING a (192.0.2.1) 56(84) bytes of data.\n[1766000000.5] 64 bytes from a: icmp_seq=1 ttl=5 time=1.5 ms
[1766000002.5] 64 bytes from a: icmp_seq=3 ttl=5 time=9 ms\n3 packets transmitted, 2 received, 33% packet loss, time 2003ms",
        "Pinging 192.0.2.1 with 32 bytes of data:\n09:15:00 Reply from 192.0.2.1: bytes=32 time=9ms TTL=5\n09:15:05 Request timed out.
Ping statistics:\nSent = 2, Received = 1, Lost = 1 (50% loss),\nMinimum = 9ms, Maximum = 9ms, Average = 9ms",
        "a : [0], 64 bytes, 2.5 ms (2.5 avg, 0% loss)\na : [1], timed out (2.5 avg, 50% loss)\na : xmt/rcv/%loss = 2/1/50%, min/avg/max = 2/2/2",
        "Mtr_Version,Hop,Loss%,Snt,Avg,Best,Wrst,StDev\nMTR.0.95,1,2.00,100,48,45,53,1.4",
        r#"{"report": {"hubs": [{"Loss%": 2.0, "Snt": 100, "Avg": 48.0, "Best": 45.0, "Wrst": 53.0}]}}"#,
        r#"{"round_trips": [{"lost": "false", "delay": {"rtt": 50000, "send": 30000, "receive": 20000}}, {"lost": "true"}]}"#,
    ];
    seeds.map(Vec::from).to_vec()
}

/// Lines go to two hosts in turn.
pub(crate) fn program_output(bytes: &[u8]) {
    const TEXT: &str =
        "hosts: 3\nnetworks: { n: {} }\nworkloads: [{ protocol: command, command: x }]";
    static SCENARIO: LazyLock<Scenario> = LazyLock::new(|| {
        Scenario::parse(&Source::new("fuzz", TEXT.as_bytes())).expect("it is valid")
    });
    let (trial, folder) =
        (SCENARIO.trials(&Selector::default())[0], tempfile::tempdir().expect("there is room"));
    let mut recorder = ProgramRecorder::new(&trial, folder.path(), Box::new(|_, _, time| time));
    let mut aggregator =
        TrialAggregator::new(folder.path(), paddlebench_results::Roles::of(&trial))
            .expect("there is room");
    for host in HostId::all(3) {
        recorder.start(host, Time(0), ScheduledEvents::default());
    }
    let outcome =
        (0..).zip(bytes.split_inclusive(|byte| *byte == b'\n')).try_for_each(|(number, line)| {
            recorder.handle_output(
                number as usize % 2,
                Phase::Warmup,
                &Chunk {
                    read: Time(number * 200_000_000),
                    stream: Stream::Stdout,
                    bytes: line.to_vec(),
                },
            )?;
            recorder.match_deliveries(&mut aggregator)
        });
    let _ = outcome.and_then(|()| recorder.finish(&mut aggregator));
}

pub(crate) fn output_seeds() -> Vec<Vec<u8>> {
    let lines = r#"{"ready": true}
{"send": "a", "to": ["h1", "h3"], "due_ns": 5, "time_ns": 9}
{"deliver": "a", "from": "h2"}
{"confirm": "a"}
{"metric": "depth", "value": 1.5}
plain words
"#;
    vec![lines.into()]
}
