use crate::rig::guest::{Guest, NETEM, SLOW};
use crate::rig::{ASYMMETRIC, TestDir, WIDE_LIMITS};

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn netem_gives_the_delay_and_loss_asked_for_and_tc_shows_them() {
    let dir = TestDir::new(&[
        "hosts: 2
networks:
  wan:
    delay: 30ms
    loss: 10%
    links: [{ from: h2, to: h1, delay: 10ms, jitter: 2ms, bandwidth: 20Mbit }]
workloads: [{ protocol: probe, transport: [udp, tcp, quic] }]
duration: 4s",
        SLOW,
    ]);
    dir.write(
        "narrow.yaml",
        &format!(
            "hosts: 2\nnetworks: {{ modem: {{ delay: 20ms, bandwidth: 48kbit, queue: 10 }} }}\nduration: 3s
workloads: [{{ protocol: probe, transport: udp, input_size: 161 }}]\n{SLOW}"
        ),
    );
    let changing = "hosts: 2\nnetworks: { wan: { loss: 1%, schedule: [{ at: 2s, delay: 5ms }] } }
duration: 3s\nworkloads: [{ protocol: probe, transport: udp }]\n";
    dir.write("changing.yaml", &[changing, SLOW].concat());
    let script = "
        agent() { ps -o pid,args | awk \"/agent --host=$1/ && !/awk/ { print \\$1 }\"; }
        tc_on() { nsenter -t $(agent $1) -n /opt/tc $2 $3 dev paddlebench-tx $4; }
        paddlebench run s.yaml --backend netns --shaper netem --out out &
        until tc_on h1 qdisc show 2>/dev/null | grep -q loss; do sleep 0.3; done
        sleep 0.5
        tc_on h1 qdisc show
        tc_on h2 qdisc show
        wait $!
        paddlebench run narrow.yaml --backend netns --out narrow

        paddlebench run s.yaml --backend netns --only transport=udp --out tampered &
        until tc_on h1 qdisc show 2>/dev/null | grep -q loss; do sleep 0.3; done
        tc_on h1 qdisc del root
        wait $!

        paddlebench run changing.yaml --backend netns --out unchanged &
        until tc_on h1 qdisc show 2>/dev/null | grep -q loss; do sleep 0.3; done
        tc_on h1 qdisc del root
        wait $!";
    Guest { ns_per_instruction: 4, script, ..Guest::USUAL }
        .run(&dir)
        .assert_output_contains("limit 100000 delay 30ms loss 10%")
        .assert_output_contains("limit 100000 delay 10ms 2ms")
        .assert_output_contains("limit 100 rate 20Mbit packetoverhead -14");

    let pairs = dir.rows("out/pairs.csv");
    pairs[0]
        .assert_contains("from", "h1")
        .has("latency_min_ms", 30.0..)
        .has("latency_p50_ms", ..40.0);
    pairs[1].has("latency_p50_ms", 9.5..20.0);
    let trials = dir.n_trials::<3>("out");
    trials[0].assert_contains("shaper", "netem").has("undelivered", 20.0..80.0);
    for reliable in &trials[1..] {
        reliable
            .has("undelivered", ..=0.0)
            .has("latency_p99_ms", 50.0..)
            .has("packets_lost", 10.0..);
    }
    for link in dir.n_rows::<6>("out/links.csv") {
        // The first, unshaped probes also wait for the emulator to translate their code.
        let (asked, bare) = (link.number("delay_ms"), link.number("path_delay_ms"));
        link.has("measured_delay_ms", asked - bare - 2.0..asked + 10.0)
            .has("measured_loss", 0.03..0.18);
    }

    // Packets of 200 IP bytes: 30 a second get through, and a full queue holds a third of a second.
    dir.trials("narrow")[0]
        .assert_contains("shaper", "netem")
        .has("down_kbps", 46.0..50.0)
        .has("latency_p50_ms", 300.0..370.0);
    dir.rows("narrow/links.csv")[0].has("measured_loss", ..=0.0).has("queue_drops", 50.0..);
    dir.rows("tampered/summary.csv")[0]
        .assert_contains("invalid_reason", "on h1, netem was changed or removed");
    dir.rows("unchanged/summary.csv")[0]
        .assert_contains("invalid_reason", "on h1, a scheduled change of a link failed");
}

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn a_kernel_without_netem_exits_3_and_says_what_to_do() {
    let dir = TestDir::new(&[ASYMMETRIC, "workloads: [{ protocol: probe }]", WIDE_LIMITS]);
    let script = "
        paddlebench run s.yaml --backend netns --shaper netem || echo netem exit $?
        paddlebench run s.yaml --backend netns || echo auto exit $?";
    Guest { modules: "sch_htb veth bridge", script, ..Guest::USUAL }
        .run(&dir)
        .assert_output_contains("sudo modprobe sch_netem")
        .assert_output_contains("netem exit 3")
        .assert_output_contains("sudo modprobe tun")
        .assert_output_contains("auto exit 3");
    assert!(!dir.path("results").exists());
}

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn auto_takes_netem_only_where_the_kernel_has_all_that_the_scenario_needs() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { bare: {}, path: { delay: 5ms }, home: { access: { h2: dsl } } }",
        "workloads: [{ protocol: probe, transport: udp }]\nwarmup: 0s\nduration: 0.5s",
        SLOW,
    ]);
    let script = "
        run() { paddlebench run s.yaml --backend netns --only network=$1 --out $2 $3; }
        run path chosen --shaper=userspace
        rmmod ifb act_pedit
        run path path
        run home home
        paddlebench lab s.yaml --backend netns --network path -- true
        sed -i 's/\"summary.csv\": 1/\"summary.csv\": 0/' chosen/run.json
        paddlebench run --resume --out chosen
        rmmod cls_u32
        run path none || echo no u32 exit $?
        paddlebench doctor --backend netns
        rmmod sch_netem sch_htb sch_ingress act_mirred
        run bare bare";
    Guest { kernel: "6.12", modules: &format!("{NETEM} tun"), script, ..Guest::USUAL }
        .run(&dir)
        .assert_output_contains(
            "Lab of 2 hosts on path (5ms one way); back end netns, shaper userspace",
        )
        .assert_output_contains("sudo modprobe -a sch_ingress cls_u32")
        .assert_output_contains("no u32 exit 3")
        .assert_output_contains("✗ netem: this kernel lacks a module")
        .assert_output_contains("✗ userspace: this kernel lacks a module");
    let shapers = ["chosen", "path", "home", "bare"]
        .map(|folder| dir.trials(folder)[0].text("shaper").to_owned());
    assert_eq!(shapers, ["userspace", "netem", "userspace", "none"]);
}

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn the_library_changes_a_link_on_netem() {
    let dir = TestDir::new(&[]);
    crate::rig::copy_test_program(&dir);
    // The guest has no TUN device, so netem is the only shaper. The program is removed, since the
    // folder comes back over a slow serial port.
    let script = format!("./tests {}; rm tests", crate::rig::LAB_EXAMPLE);
    Guest { script: &script, ..Guest::USUAL }.run(&dir).assert_output_contains("1 passed");
}
