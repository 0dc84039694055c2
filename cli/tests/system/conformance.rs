//! One scenario and one set of statistics for every link feature, on all three executors. Most
//! directions carry one feature, and `flood` sends exactly one packet a tick along it.

use crate::rig::{Row, TestDir};

const SCENARIO: &str = "
hosts: { h1: { region: a }, h2: { region: b }, h3: { region: a } }
networks:
  random:
    delay: 150ms
    links:
      - { from: h1, to: h2, jitter: 30ms, reorder: true }
      - { from: h1, to: h3, jitter: 30ms, reorder: true, distribution: uniform }
      - { from: h2, to: h1, jitter: 30ms, reorder: true, distribution: pareto }
      - { from: h2, to: h3, jitter: 30ms }
      - { from: h3, to: h1, loss: 25% }
      - { from: h3, to: h2, loss: { rate: 25%, burst: 5 } }
  changing:
    delay: 20ms
    links:
      - { from: h1, to: h2, bandwidth: 80kbit, queue: 10 }
      - { from: h1, to: h3, trace: trace.csv }
    schedule:
      - { at: 1s, for: 1s, from: h2, to: h1, spike: 100ms }
      - { at: 1s, for: 1s, from: h2, to: h3, outage: true }
      - { at: 3s, from: h3, outage: true }
      - { at: 3.5s, heal: true }
  access:
    regions: { a: { b: 60ms } }
    access:
      h1: { up: { delay: 40ms } }
      h2: { up: { loss: 25% } }
      h3: { down: { bandwidth: 160kbit, queue: 20 } }
  copies: { links: [{ from: h1, to: h2, duplicate: 50% }] }
  measured:
    links:
      - { from: h1, to: h2, distribution: { min: 30ms, p50: 40ms, p80: 50ms, p85: 150ms, max: 170ms }, reorder: true }
    access: { h3: { up: { trace: trace.csv } } }
  wifi-dsl: { rtt: 10ms, access: { h2: wifi, h3: dsl } }
  4g-satellite: { rtt: 10ms, access: { h2: 4g, h3: satellite } }
  modem: { rtt: 10ms, access: { h2: modem } }
  combined:
    regions: { a: { b: 100ms } }
    links:
      - { from: h1, to: h2, jitter: 5ms, loss: { rate: 20%, burst: 2 }, bandwidth: 1Mbit }
      - { from: h2, to: h1, trace: trace.csv }
    access: { h1: dsl, h2: { delay: 5ms, bandwidth: 2Mbit } }
    schedule:
      - { at: 1s, for: 1s, partition: [[h3]] }
      - { at: 2s, from: h1, to: h2, spike: 100ms }
workloads: [{ protocol: flood, transport: udp, input_size: 161 }]
tick_rate: 100Hz
warmup: 0.5s
duration: 4s";

/// In its last second, a queue builds up by half a second each second.
const TRACE: &str =
    "time_s,delay_ms,loss_percent,bandwidth_kbit\n0,20,0,10000\n1,,100,\n2,60,0,\n3,,,80\n";

fn dir(limits: &str) -> TestDir {
    let dir = TestDir::new(&[SCENARIO, limits]);
    dir.write("trace.csv", TRACE);
    dir
}

/// Each direction has 400 packets of 200 IP bytes. Bounds allow for about four deviations of
/// sampling noise, and a few milliseconds for an emulated machine.
fn conforms(dir: &TestDir, shaper: &str) {
    for trial in dir.n_trials::<9>("out") {
        trial.assert_contains("shaper", shaper).assert_contains("valid", "true");
    }
    let [pairs, links] = ["out/pairs.csv", "out/links.csv"].map(|file| dir.rows(file));
    let find = |rows: &[Row], wanted: &str| {
        let name = |row: &Row| ["network", "from", "to"].map(|column| row.text(column)).join(" ");
        rows.iter().find(|row| name(row) == wanted).unwrap().clone()
    };
    let pair = |name| find(&pairs, name);

    let [normal, uniform, pareto] = ["random h1 h2", "random h1 h3", "random h2 h1"].map(pair);
    for jittered in [&normal, &uniform, &pareto] {
        jittered
            .has("latency_mean_ms", 144.0..160.0)
            .has("reordered", 0.15..)
            .has("undelivered", ..=0.0);
    }
    normal.has("latency_min_ms", ..94.0).has("latency_p90_ms", 178.0..203.0);
    uniform
        .has("latency_min_ms", 97.5..108.0)
        .has("latency_p90_ms", 184.0..203.0)
        .has("latency_p99_ms", ..212.0);
    pareto
        .has("latency_min_ms", 129.0..136.0)
        .has("latency_p50_ms", 137.0..148.0)
        .has("latency_max_ms", 250.0..);
    pair("random h2 h3").has("reordered", ..=0.0).has("latency_mean_ms", 165.0..186.0);
    pair("random h3 h1").has("undelivered", 65.0..135.0).has("undelivered_burst", 1.0..1.75);
    pair("random h3 h2").has("undelivered", 20.0..200.0).has("undelivered_burst", 2.2..11.0);

    // Half get through, each behind a full queue of ten at 20 ms apiece.
    pair("changing h1 h2").has("delivered", 195.0..206.0).has("latency_p50_ms", 205.0..228.0);
    pair("changing h1 h3").has("undelivered", 96.0..130.0).has("latency_min_ms", 20.0..26.0);
    pair("changing h1 h3").has("latency_p50_ms", 60.0..68.0).has("latency_max_ms", 700.0..1150.0);
    pair("changing h2 h1").has("latency_p50_ms", 20.0..28.0).has("latency_p90_ms", 120.0..128.0);
    pair("changing h2 h3").has("undelivered", 96.0..105.0).has("undelivered_burst", 96.0..105.0);
    pair("changing h3 h1").has("undelivered", 46.0..55.0);

    pair("access h1 h2").has("latency_p50_ms", 70.0..78.0);
    pair("access h3 h1").has("latency_p50_ms", 1.0..9.0);
    pair("access h2 h1").has("latency_p50_ms", 30.0..38.0).has("undelivered", 65.0..135.0);
    // 175 packets a second are offered to a downlink that carries 100.
    let shared = ["access h1 h3", "access h2 h3"].map(|name| pair(name).number("delivered"));
    assert!((385.0..420.0).contains(&(shared[0] + shared[1])), "{shared:?}");

    find(&links, "copies h1 h2").has("packets", 555.0..645.0);
    pair("copies h1 h2").has("delivered", 400.0..=400.0);

    pair("measured h1 h2")
        .has("latency_min_ms", 29.9..36.0)
        .has("latency_p50_ms", 37.5..47.0)
        .has("latency_p90_ms", 150.0..168.0)
        .has("latency_max_ms", 165.0..);
    pair("measured h3 h1").has("undelivered", 96.0..).has("latency_min_ms", 20.0..26.0);

    // The path adds 5 ms, and a packet takes 1.6 ms at 1 Mbit/s. Kept order adds to jittery links,
    // and the median of Pareto jitter is below its mean.
    for (name, least_ms, most_ms) in [
        ("wifi-dsl h1 h2", 7.0, 14.0),
        ("wifi-dsl h2 h1", 7.0, 14.0),
        ("wifi-dsl h1 h3", 14.9, 21.0),
        ("wifi-dsl h3 h1", 16.4, 23.0),
        ("wifi-dsl h3 h2", 18.5, 27.0),
        ("4g-satellite h1 h2", 27.5, 39.0),
        ("4g-satellite h2 h1", 27.5, 39.0),
        ("4g-satellite h1 h3", 294.0, 310.0),
        ("4g-satellite h3 h2", 320.0, 340.0),
    ] {
        pair(name).has("latency_p50_ms", least_ms..most_ms).has("undelivered", ..30.0);
    }
    // A modem carries 21 of these packets a second up and 30 down, each behind a full queue of 20.
    for (names, delivered, median_ms) in [
        (["modem h2 h1", "modem h2 h3"], 78.0..106.0, 940.0..1030.0),
        (["modem h1 h2", "modem h3 h2"], 112.0..142.0, 680.0..740.0),
    ] {
        let both = names.map(pair);
        let total = both[0].number("delivered") + both[1].number("delivered");
        assert!(delivered.contains(&total), "{names:?}: {total}");
        let busier = both.iter().max_by_key(|pair| pair.number("delivered") as u32).unwrap();
        busier.has("latency_p50_ms", median_ms);
    }

    // 50 ms between the regions, 15 ms of access links and 4 ms of sending; then the spike.
    let spiked = pair("combined h1 h2");
    spiked
        .has("latency_min_ms", 52.0..70.0)
        .has("latency_p90_ms", 168.0..188.0)
        .has("undelivered", 35.0..135.0);
    pair("combined h2 h1").has("undelivered", 96.0..135.0).has("latency_min_ms", 34.0..43.0);
    pair("combined h3 h1").has("undelivered", 96.0..105.0).has("latency_p50_ms", 11.0..19.0);
    pair("combined h3 h2").has("undelivered", 96.0..105.0).has("latency_p50_ms", 55.0..64.0);
}

/// What netem is not given. Twice as much is offered to each bottleneck as it carries.
const WITHOUT_NETEM: &str = "hosts: 3
networks:
  n:
    links:
      - { from: h1, to: h2, corrupt: 25% }
      - { from: h2, to: h1, bandwidth: 800kbit, queue: 300ms }
      - { from: h3, to: h1, bandwidth: 800kbit, queue: 1000, aqm: codel }
workloads: [{ protocol: flood, transport: udp, input_size: 961 }]
tick_rate: 200Hz
warmup: 0s
duration: 4s
drain: 3s\n";

fn conforms_without_netem(backend: &str, limits: &str) {
    let dir = TestDir::new(&[WITHOUT_NETEM, limits]);
    dir.run(&format!("run s.yaml --backend {backend} --out out")).assert_exit_code(0);
    let pairs = dir.rows("out/pairs.csv");
    let pair =
        |from, to| pairs.iter().find(|it| (it.text("from"), it.text("to")) == (from, to)).unwrap();
    let lost = pair("h1", "h2").has("undelivered", 150.0..250.0).number("undelivered");
    dir.rows("out/links.csv")[0].has("corrupted", lost..lost + 200.0);
    // 300 ms are 20 full packets, and these take 10 ms each.
    pair("h2", "h1").has("latency_p50_ms", 190.0..206.0).has("delivered", 405.0..425.0);
    // A sender that never slows down makes CoDel drop ever faster: (4 s / 0.2 s)² packets by the end.
    // The queue peaks after 2 s, at 100 packets that took 0.5 s to come in.
    pair("h3", "h1").has("undelivered", 380.0..480.0).has("latency_max_ms", 470.0..550.0);
}

#[test]
fn the_simulator_without_netem() {
    conforms_without_netem("sim", "");
}

#[test]
fn the_simulator() {
    let dir = dir("");
    dir.run("run s.yaml --backend sim --out out").assert_exit_code(0);
    conforms(&dir, "sim");
}

mod netns {
    #[test]
    #[ignore = "needs network namespaces"]
    fn timed_heavy_the_user_space_shaper() {
        let dir = super::dir(crate::rig::limits());
        dir.run("run s.yaml --backend netns --shaper userspace --out out").assert_exit_code(0);
        super::conforms(&dir, "userspace");
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn timed_the_user_space_shaper_without_netem() {
        super::conforms_without_netem("netns", crate::rig::limits());
    }
}

mod guest {
    use crate::rig::guest::{Guest, SLOW};

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem_of_linux_6_1_on_namespaces() {
        let dir = super::dir(SLOW);
        let script = "paddlebench run s.yaml --backend netns --shaper netem --out out
paddlebench lab s.yaml --network access -- sh -c 'paddlebench exec h1 -- ping -c 8 -i 0.2 $PADDLEBENCH_ADDR_h2' >ping.txt";
        Guest { kernel: "6.1", ns_per_instruction: 4, script, ..Guest::USUAL }.run(&dir);
        super::conforms(&dir, "netem");
        dir.run("capture --ping ping.txt --out ping.yaml").assert_exit_code(0);
        let plan: serde_json::Value =
            serde_json::from_str(&dir.run("plan ping.yaml --json").stdout).unwrap();
        assert!(
            (50.0..58.0).contains(&plan["links"][0]["delay_ms"].as_f64().unwrap()),
            "{}",
            dir.read("ping.txt")
        );
    }

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem_of_linux_6_12_on_docker() {
        let dir = super::dir(SLOW);
        let script =
            "start_docker; paddlebench run s.yaml --backend docker --shaper netem --out out";
        Guest { kernel: "6.12", ns_per_instruction: 4, has_docker: true, script, ..Guest::USUAL }
            .run(&dir);
        super::conforms(&dir, "netem");
    }
}
