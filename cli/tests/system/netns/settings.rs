//! Every setting of a link and of a host's access, through every command that reads a network.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use serde_json::Value;

use crate::rig::{TestDir, WIDE_LIMITS};

type Expected = (&'static str, RangeInclusive<f64>);

struct Setting {
    /// One key and its value.
    given: &'static str,
    /// Other settings that it needs to have an effect.
    beside: &'static str,
    /// What `see_link.py` finds.
    seen: Expected,
    /// A field of `plan --json` for the captured path, if probes can show the setting.
    captured: Option<Expected>,
}

const fn setting(
    given: &'static str,
    beside: &'static str,
    seen: Expected,
    captured: Option<Expected>,
) -> Setting {
    Setting { given, beside, seen, captured }
}

const DELAYED: Expected = ("min_ms", 39.0..=70.0);
const CAPTURED_DELAY: Option<Expected> = Some(("delay_ms", 35.0..=70.0));
const CAPTURED_LOSS: Option<Expected> = Some(("loss", 0.08..=0.6));
const TRANSLATED: Expected = ("translated", 100.0..=100.0);
const ALL_LOST: Expected = ("lost", 100.0..=100.0);

/// Each is tried on a path and on an access link.
#[rustfmt::skip]
const OF_LINKS: &[Setting] = &[
    setting("delay: 40ms", "", DELAYED, CAPTURED_DELAY),
    setting("rtt: 80ms", "", DELAYED, CAPTURED_DELAY),
    setting("jitter: 40ms", "delay: 200ms, reorder: true,", ("min_ms", 1.0..=170.0), Some(("jitter_ms", 20.0..=60.0))),
    setting("distribution: uniform", "delay: 200ms, jitter: 50ms, reorder: true,", ("min_ms", 112.0..=160.0), None),
    setting("dwell: 60s", "delay: 100ms, jitter: 20ms, reorder: true,", ("overtaken", 0.0..=0.0), None),
    setting("reorder: true", "delay: 100ms, jitter: 20ms,", ("overtaken", 10.0..=100.0), None),
    setting("loss: 30%", "", ("lost", 10.0..=55.0), CAPTURED_LOSS),
    setting("duplicate: 30%", "", ("copies", 10.0..=55.0), Some(("duplicate", 0.08..=0.6))),
    setting("corrupt: 30%", "", ("lost", 10.0..=55.0), CAPTURED_LOSS),
    setting("bandwidth: 2Mbit", "", ("max_ms", 300.0..=700.0), None),
    setting("queue: 5", "bandwidth: 2Mbit,", ("lost", 50.0..=95.0), None),
    setting("aqm: codel", "bandwidth: 2Mbit,", ("lost", 1.0..=30.0), None),
    setting("ecn: true", "bandwidth: 2Mbit, aqm: codel,", ("marked", 1.0..=30.0), None),
    setting("mtu: 1000", "", ("lost", 1.0..=1.0), None),
    setting("blackhole: true", "mtu: 1000,", ALL_LOST, None),
    setting("trace: t.csv", "", DELAYED, CAPTURED_DELAY),
];

#[rustfmt::skip]
const OF_ACCESS: &[Setting] = &[
    setting("hosts: h1", "delay: 40ms,", DELAYED, CAPTURED_DELAY),
    setting("preset: dsl", "", ("max_ms", 300.0..=1200.0), None),
    setting("mix: { dsl: 100% }", "", ("max_ms", 300.0..=1200.0), None),
    setting("up: { delay: 40ms }", "hosts: h1,", DELAYED, CAPTURED_DELAY),
    setting("down: { delay: 40ms }", "hosts: h2,", DELAYED, CAPTURED_DELAY),
    setting("block: udp", "hosts: h1,", ALL_LOST, None),
    setting("cross_traffic: upload", "hosts: h1, up: { bandwidth: 2Mbit, queue: 50 },", ("min_ms", 40.0..=400.0), Some(("delay_ms", 40.0..=400.0))),
    setting("nat: symmetric", "hosts: h1,", TRANSLATED, None),
];

const OF_NATS: &[Setting] = &[
    setting("kind: full-cone", "timeout: 9s,", TRANSLATED, None),
    setting("timeout: 9s", "kind: symmetric,", TRANSLATED, None),
    setting("tcp_timeout: 9s", "kind: symmetric,", TRANSLATED, None),
    setting("name: home", "kind: symmetric,", TRANSLATED, None),
    setting("hairpin: true", "kind: symmetric,", TRANSLATED, None),
];

const OF_SCENARIOS: &[Setting] = &[setting("ip: v6", "", ("over_ipv6", 100.0..=100.0), None)];

/// Where in a scenario each table's settings go, at the `@`.
const PLACES: [(&str, &[Setting]); 5] = [
    ("networks: { n: { @ } }", OF_LINKS),
    ("networks: { n: { access: [{ hosts: h1, @ }] } }", OF_LINKS),
    ("networks: { n: { access: [{ @ }] } }", OF_ACCESS),
    ("networks: { n: { access: { h1: { nat: { @ } } } } }", OF_NATS),
    ("networks: { n: { delay: 1ms } }\n@", OF_SCENARIOS),
];

#[test]
fn the_table_has_every_setting_of_the_schema() {
    let schema: Value = serde_json::from_str(&TestDir::new(&[]).sh("$PB schema")).unwrap();
    let network = &schema["properties"]["networks"]["additionalProperties"];
    let access = &network["properties"]["access"]["anyOf"][0]["anyOf"][1];
    let keys = |object: &Value| {
        BTreeSet::from_iter(object["properties"].as_object().unwrap().keys().cloned())
    };
    let tried = |tables: &[&[Setting]]| {
        BTreeSet::from_iter(
            tables
                .iter()
                .copied()
                .flatten()
                .map(|it| it.given.split(':').next().unwrap().to_owned()),
        )
    };
    let structure = ["links", "access", "regions", "schedule", "swept"].map(String::from).into();
    assert_eq!(&keys(network) - &structure, tried(&[OF_LINKS]));
    let label = ["dealt".to_owned()].into();
    assert_eq!(&keys(access) - &label, tried(&[OF_LINKS, OF_ACCESS]));
    assert_eq!(keys(&access["properties"]["nat"]["anyOf"][1]), tried(&[OF_NATS]));
}

#[test]
#[ignore = "needs network namespaces"]
fn every_setting_reaches_run_lab_capture_plan_and_the_baseline_notes() {
    let cases = PLACES.iter().flat_map(|(place, table)| table.iter().map(move |it| (*place, it)));
    // An access link is one way, so it has no round trip.
    let cases =
        cases.filter(|(place, it)| !(place.contains("access") && it.given.starts_with("rtt")));
    let cases = Mutex::new(cases);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Some((place, setting)) = { cases.lock().unwrap().next() } {
                    check(place, setting);
                }
            });
        }
    });
}

fn check(place: &str, Setting { given, beside, seen, captured }: &Setting) {
    let (dir, network) =
        (TestDir::new(&[]), place.replace('@', &format!("{beside}{given}").replace(',', ", ")));
    let assert_in = |command: &str, found: &Value, (field, range): &Expected| {
        assert!(
            range.contains(&found[field].as_f64().unwrap()),
            "{command} with {network}: {field} in {found}"
        );
    };
    // The hosts share no file in their working folder.
    let shared = TestDir::new(&[]);
    let [script, prefix] =
        [dir.path("see_link.py"), shared.path("seen")].map(|path| path.display().to_string());
    let [send, receive] =
        ["send", "receive"].map(|role| format!("/usr/bin/python3 {script} {role} {prefix}"));
    let rest = format!("hosts: 2\nduration: 30s\nwarmup: 1s\nrepeats: 1\n{WIDE_LIMITS}workloads: {{ protocol: command, until: exit,
        roles: {{ send: {{ hosts: h1, command: {send} }}, receive: {{ hosts: h2, command: {receive} }} }} }}");
    dir.write("see_link.py", include_str!("see_link.py"));
    dir.write("t.csv", "time_s,delay_ms\n0,40\n60,40\n");
    dir.write("s.yaml", &format!("{network}\n{rest}"));
    // A NAT must have some kind.
    let instead = if given.starts_with("kind:") { "kind: symmetric" } else { "" };
    dir.write(
        "without.yaml",
        &format!("{}\n{rest}", place.replace('@', &format!("{beside} {instead}"))),
    );

    let plan = |file: &str| -> Value {
        serde_json::from_str(&dir.sh(&format!("$PB plan {file} --json"))).unwrap()
    };
    let (with, without) = (plan("s.yaml"), plan("without.yaml"));
    assert!(
        ["links", "access"].iter().any(|part| with[part] != without[part]),
        "plan with {network}"
    );

    let output = dir.run("run s.yaml --backend netns --out out");
    output.assert_exit_code(i32::from(
        dir.trials("out")[0].text("nothing_arrived") == "true" && *seen == ALL_LOST,
    ));
    assert_in("run", &shared.json("seen.json"), seen);

    dir.sh(&format!("rm {prefix}.json; $PB lab s.yaml --backend netns -- sh -ec 'sleep 1; $PB exec h1 {send} & $PB exec h2 {receive}'"));
    assert_in("lab", &shared.json("seen.json"), seen);

    dir.run("capture s.yaml --backend netns --duration 1s --out captured.yaml").assert_exit_code(0);
    if let Some(expected) = captured {
        assert_in("capture", &plan("captured.yaml")["links"][0], expected);
    }

    let mut stored = dir.json("out/run.json");
    stored["scenario"] = without["scenario"].clone();
    dir.sh("cp -r out base; echo 'budgets: [run_time < baseline + 1%]' >b.yaml");
    dir.write("base/run.json", &stored.to_string());
    let notes =
        |baseline| dir.run(&format!("check out --budgets b.yaml --baseline {baseline}")).stdout;
    assert!(
        notes("base").contains("The baseline has") && !notes("out").contains("The baseline has"),
        "baseline with {network}"
    );
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_a_measured_lab_checks_its_links() {
    let dir = TestDir::new(&["hosts: 2\nnetworks: { n: { delay: 30ms } }", WIDE_LIMITS]);
    let lab = |out| {
        dir.run(&format!(
            "lab s.yaml --backend netns --out {out} -- paddlebench exec h1 ping -c 1 h2"
        ))
        .assert_exit_code(0)
    };
    lab("out");
    for link in dir.n_rows::<2>("out/links.csv") {
        link.has("measured_delay_ms", 20.0..40.0).assert_contains("ok", "true");
    }
    // No shaper adds as little as this.
    dir.write(
        "s.yaml",
        "hosts: 6\nnetworks: { n: { delay: 1ns } }\nvalidity: { link_tolerance: 1ns }",
    );
    // The tolerance also grows with the noise of a busy machine, which can cover the shaper's error.
    let is_caught = |out| {
        lab(out);
        dir.rows(&format!("{out}/summary.csv"))[0]
            .text("invalid_reason")
            .contains("the link from h")
    };
    assert!(["a", "b", "c", "d", "e"].into_iter().any(is_caught));
}

#[test]
#[ignore = "needs network namespaces"]
fn a_library_socket_behind_a_nat_binds_the_private_address() {
    let text = "hosts: 2\nnetworks: { n: { access: { h1: { nat: symmetric } } } }\nworkloads: { protocol: command, command: x }";
    let lab =
        paddlebench::Lab::open(&paddlebench::Scenario::from_yaml(text).unwrap(), "n").unwrap();
    let [inside, outside] = ["h1", "h2"].map(|name| lab.host(name).unwrap());
    let (sender, receiver) = (inside.udp_socket(0).unwrap(), outside.udp_socket(7).unwrap());
    assert_ne!(sender.local_addr().unwrap().ip(), inside.address());
    sender.send_to(b"x", (outside.address(), 7)).unwrap();
    receiver.set_read_timeout(Some(std::time::Duration::from_secs(10))).unwrap();
    assert_eq!(receiver.recv_from(&mut [0]).unwrap().1.ip(), inside.address());
}

#[test]
fn a_corrupted_packet_counts_as_lost() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { n: { corrupt: 10% } }\nworkloads: { protocol: flood, transport: udp }",
    ]);
    dir.run("run s.yaml --backend sim --repeats 1 --out out").assert_exit_code(0);
    let [trial] = dir.n_trials("out");
    let corrupted: f64 =
        dir.rows("out/links.csv").iter().map(|link| link.number("corrupted")).sum();
    // `corrupted` also covers the warm-up.
    let undelivered = trial.number("undelivered");
    trial.has("packets_lost", undelivered..=undelivered).has("packets_lost", 40.0..=corrupted);
}

#[test]
#[ignore = "needs network namespaces"]
fn a_connected_udp_socket_is_ready() {
    let dir = TestDir::new(&["hosts: 2\nnetworks: { n: {} }\nduration: 0.3s\nwarmup: 0s\nrepeats: 1", WIDE_LIMITS,
        "workloads: { protocol: command, ready_timeout: 10s, roles: { calls: { hosts: h2, command: 'true', every: 100ms },
          peer: { hosts: h1, ready: { udp: 7 }, command: /usr/bin/python3 peer.py } } }"]);
    dir.write("peer.py", "import socket, time\ns = socket.socket(type=socket.SOCK_DGRAM)\ns.bind(('', 7))\ns.connect(('h2', 9))\ntime.sleep(30)");
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
}
