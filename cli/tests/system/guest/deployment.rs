use crate::rig::TestDir;
use crate::rig::guest::{Guest, NETEM, SLOW};

/// The guest is machine 9 of the sandbox, with a two-queue card and so a stock `mq` root.
const GUEST: &str = "
    ip link set lo up
    ip link set eth0 up
    ip address add 10.0.9.5/32 dev eth0
    ip route add default via 192.0.2.254 dev eth0 onlink
    mkdir -p /etc /root /run/sshd
    printf 'root:x:0:0::/root:/bin/sh\\nsshd:x:1:1::/run/sshd:/bin/false\\n' >/etc/passwd
    /opt/sshd -D -f /dev/null -h /work/guest_key -o AuthorizedKeysFile=/work/login.pub -o StrictModes=no";

const WORLD: &str = r#"
    machine 1
    ip tuntap add tap9 mode tap multi_queue
    plug 9 tap9
    echo "192.0.2.9 $(cat guest_key.pub)" >>known_hosts
    echo " IdentityFile $PWD/login" >>ssh_config.vm9
    eval "$BOOT -smp 2 -netdev tap,id=net,ifname=tap9,script=no,downscript=no,queues=2 \
        -device virtio-net-pci,netdev=net,mq=on,vectors=6,romfile= >guest.log &"
    guest() { ssh -F ssh_config -o BatchMode=yes -o ConnectTimeout=2 root@vm9 "PATH=/opt:/bin; $*"; }
    within 120 guest true
    qdiscs() { guest /opt/tc qdisc show "$@"; }
    # All of the interface but the hook that holds our filters, and the settings for all interfaces.
    interface() {
        qdiscs dev eth0 | grep -v clsact
        guest '/opt/ip -d link show eth0; sysctl net 2>/dev/null' | grep -v paddlebench
    }
    state() { qdiscs; interface; }
    as_before() { diff <(echo "$before") <(state); }
    is_netem() { qdiscs | grep -q 'loss 100%'; }
    AGENT=$(dirname "$PB")/paddlebench-agent
    start() {
        local untouched=$(interface)
        "$PB" run s.yaml --backend ssh --inventory inventory.yaml --ssh-config ssh_config \
            --agent-binary "$AGENT" --only network=cut --duration 20s &
        controller=$!
        within 60 is_netem
        diff <(echo "$untouched") <(interface)
    }

    before=$(state)
    qdiscs
    pb run s.yaml --backend ssh --agent-binary "$AGENT" --only network=wan --out out
    as_before

    guest /opt/tc qdisc replace dev eth0 root fq_codel target 7ms
    before=$(state)
    start
    kill -KILL $controller
    within 15 as_before

    guest /opt/tc qdisc del dev eth0 root
    before=$(state)
    start
    kill -STOP $controller
    guest 'kill -9 $(ps -o pid,args | awk "/agent --hos[t]/ { print \$1 }")'
    kill -KILL $controller
    is_netem
    pb clean --agent-binary "$AGENT"
    as_before

    guest /opt/tc qdisc replace dev eth0 root handle 5: netem delay 1ms
    before=$(state)
    pb run s.yaml --backend ssh --agent-binary "$AGENT" --only network=wan --out own-qdisc
    as_before"#;

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn timed_heavy_over_ssh_it_shapes_with_netem_and_leaves_the_interfaces_qdiscs_alone() {
    let dir = TestDir::new(&[
        "hosts: 2
networks:
  wan: { delay: 30ms, links: [{ from: h2, delay: 10ms }] }
  cut: { loss: 100% }
workloads: [{ protocol: probe, transport: tcp }]
duration: 2s",
        SLOW,
    ]);
    dir.write("inventory.yaml", "hosts: { h1: root@vm9, h2: root@vm1 }");
    dir.sh("for key in login guest_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done");
    let modules = &format!("virtio_pci virtio_net sch_fq_codel {NETEM}");
    let boot =
        Guest { modules, programs: "/usr/sbin/sshd", script: GUEST, ..Guest::USUAL }.build(&dir);
    dir.in_sandbox(&format!("BOOT=\"{boot}\"\n{WORLD}"))
        .assert_output_contains("qdisc mq 0: dev eth0 root")
        .assert_output_contains("shaper netem")
        .assert_output_contains("Removed the filters on eth0 of h1")
        .assert_output_contains("Removed the device paddlebench-tx of h1");
    for folder in ["out", "own-qdisc"] {
        let pairs = dir.rows(&format!("{folder}/pairs.csv"));
        pairs[0].has("latency_p50_ms", 28.0..40.0);
        pairs[1].has("latency_p50_ms", 8.0..20.0);
    }
}
