use crate::rig::guest::{Guest, SLOW};
use crate::rig::{Desk, LOPSIDED, PATIENT};

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn netem_gives_the_delay_and_loss_asked_for_and_tc_shows_them() {
    let desk = Desk::new(&[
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
    desk.write(
        "narrow.yaml",
        &format!(
            "hosts: 2\nnetworks: {{ modem: {{ delay: 20ms, bandwidth: 48kbit, queue: 10 }} }}\nduration: 3s
workloads: [{{ protocol: probe, transport: udp, input_size: 161 }}]\n{SLOW}"
        ),
    );
    let script = "
        agent() { ps -o pid,args | awk \"/agent --host=$1/ && !/awk/ { print \\$1 }\"; }
        tc_on() { nsenter -t $(agent $1) -n /opt/tc $2 $3 dev eth0 $4; }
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
        wait $!";
    Guest { modules: "sch_netem sch_htb cls_u32 veth bridge", programs: "$PB", script }
        .run(&desk)
        .says("limit 100000 delay 30ms loss 10%")
        .says("limit 100000 delay 10ms 2ms")
        .says("limit 100 rate 20Mbit packetoverhead -14");

    let pairs = desk.rows("out/pairs.csv");
    pairs[0].says("from", "h1").has("latency_min_ms", 30.0..).has("latency_p50_ms", ..40.0);
    pairs[1].has("latency_p50_ms", 9.5..20.0);
    let trials = desk.trials("out");
    trials[0].says("shaper", "netem").has("undelivered", 20.0..80.0);
    for reliable in &trials[1..] {
        reliable
            .has("undelivered", ..=0.0)
            .has("latency_p99_ms", 50.0..)
            .has("packets_lost", 10.0..);
    }
    for link in desk.rows("out/links.csv") {
        // The first, unshaped probes also wait for the emulator to translate their code.
        let (asked, bare) = (link.number("delay_ms"), link.number("path_delay_ms"));
        link.has("measured_delay_ms", asked - bare - 2.0..asked + 10.0)
            .has("measured_loss", 0.03..0.18);
    }

    // Packets of 200 IP bytes: 30 a second get through, and a full queue holds a third of a second.
    desk.trials("narrow")[0]
        .says("shaper", "netem")
        .has("down_kbps", 46.0..50.0)
        .has("latency_p50_ms", 300.0..370.0);
    desk.rows("narrow/links.csv")[0].has("measured_loss", ..=0.0).has("queue_drops", 50.0..);
    desk.rows("tampered/summary.csv")[0]
        .says("invalid_reason", "on h1, netem on eth0 was changed or removed");
}

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn a_kernel_without_netem_exits_3_and_names_the_mend() {
    let desk = Desk::new(&[LOPSIDED, "workloads: [{ protocol: probe }]", PATIENT]);
    let script = "
        paddlebench run s.yaml --backend netns --shaper netem || echo netem exit $?
        paddlebench run s.yaml --backend netns || echo auto exit $?";
    Guest { modules: "sch_htb veth bridge", programs: "$PB", script }
        .run(&desk)
        .says("sudo modprobe sch_netem")
        .says("netem exit 3")
        .says("sudo modprobe tun")
        .says("auto exit 3");
    assert!(!desk.path("results").exists());
}
