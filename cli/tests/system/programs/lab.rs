use rustix::process::Signal;
use serde_json::Value;

use crate::rig::{LAB_LIMITS, Outcome, TestDir, eventually, is_alive, signal};

const NETWORKS: &str = "hosts: [h1, h2, far-off]
networks:
  bare: {}
  wan: { delay: 30ms, links: [{ from: h2, delay: 10ms }] }
  lossy: { delay: 1ms, links: [{ from: h1, loss: 10% }] }
  narrow: { delay: 2ms, bandwidth: 10Mbit }
  shared: { access: { h2: { down: 10Mbit } } }";

fn in_lab(dir: &TestDir, network: &str, script: &str) -> Outcome {
    dir.write(
        "script",
        &format!("on() {{ host=$1; shift; paddlebench exec $host -- \"$@\"; }}\n{script}"),
    );
    dir.run(&format!("lab s.yaml --network {network} -- sh -e script"))
}

fn json(dir: &TestDir, file: &str, pointer: &str) -> f64 {
    let found = dir.json(file);
    found
        .pointer(pointer)
        .and_then(Value::as_f64)
        .unwrap_or_else(|| panic!("no {pointer} in {found}"))
}

#[test]
#[ignore = "needs irtt"]
fn timed_irtt_sees_the_delay_and_the_loss() {
    let dir = TestDir::new(&[NETWORKS, LAB_LIMITS]);
    for (network, interval) in [("bare", "10ms"), ("wan", "10ms"), ("lossy", "2ms")] {
        let script = format!(
            "on h2 irtt server -i 0 >/dev/null &
sleep 0.3
on h1 irtt client -Q -i {interval} -d 1500ms --timeouts=200ms,200ms,200ms,1s -o {network}.json $PADDLEBENCH_ADDR_h2"
        );
        in_lab(&dir, network, &script).assert_exit_code(0);
    }
    for (way, asked) in [("send", 30.0), ("receive", 10.0)] {
        let [bare, wan] = ["bare.json", "wan.json"]
            .map(|file| json(&dir, file, &format!("/stats/{way}_delay/median")));
        assert!(((wan - bare) / 1e6 - asked).abs() < 0.3, "{way}: {bare} ns bare, {wan} ns shaped");
    }
    assert!((5.0..15.0).contains(&json(&dir, "lossy.json", "/stats/upstream_loss_percent")));
    assert_eq!(json(&dir, "lossy.json", "/stats/downstream_loss_percent"), 0.0);
}

#[test]
#[ignore = "needs iperf3"]
fn timed_iperf3_sees_the_bandwidth_and_senders_share_a_downlink() {
    let dir = TestDir::new(&[NETWORKS, LAB_LIMITS]);
    let servers = "for port in 5201 5202; do on h2 iperf3 -s -1 -D -p $port; done; sleep 0.3
send() { on $1 iperf3 -J -t 3 -c $PADDLEBENCH_ADDR_h2 -p $2 >$3.json; }";
    in_lab(&dir, "narrow", &format!("{servers}; send h1 5201 alone")).assert_exit_code(0);
    in_lab(&dir, "shared", &format!("{servers}; send h1 5201 a & send far-off 5202 b; wait $!"))
        .assert_exit_code(0);
    // A packet of 1,500 bytes carries 1,448.
    let share =
        |file| json(&dir, file, "/end/sum_received/bits_per_second") * 1500.0 / 1448.0 / 10e6;
    assert!((0.95..1.05).contains(&share("alone.json")), "{}", share("alone.json"));
    // The transfer that starts later also ends later, so each has the link to itself for a while.
    // Without sharing, the sum would be 2.
    assert!(
        (0.9..1.4).contains(&(share("a.json") + share("b.json"))),
        "{} {}",
        share("a.json"),
        share("b.json")
    );
}

#[test]
#[ignore = "needs iperf3"]
fn timed_tcps_batches_count_as_their_packets_and_are_split_once_a_link_loses() {
    let network = "hosts: 2\nnetworks: { wan: { delay: 1ms } }";
    let dir = TestDir::new(&[network, LAB_LIMITS]);
    dir.write(
        "script",
        r#"send() {
    paddlebench exec h2 -- iperf3 -s -1 -D; sleep 0.3
    paddlebench exec h1 -- iperf3 -J -n 15M -b 200M -c h2 >$1.json
}
send whole
paddlebench event '{ from: h1, loss: 2% }'
send lossy"#,
    );
    dir.run("lab s.yaml --shaper userspace -- sh -e script").assert_exit_code(0);
    // Each transfer has about 10,900 packets, and the second loses 2% of them one by one.
    assert!((140.0..400.0).contains(&json(&dir, "lossy.json", "/end/sum_sent/retransmits")));

    let workload = "workloads: [{ protocol: command, roles: {
  server: { hosts: h2, command: iperf3 -s -1, ready: { tcp: 5201 } },
  client: { hosts: h1, command: iperf3 -n 15M -b 200M -c h2, until: exit } } }]\nwarmup: 0s";
    dir.write("s.yaml", &[network, workload, crate::rig::WIDE_LIMITS].join("\n"));
    dir.run("run s.yaml --shaper userspace --out out").assert_exit_code(0);
    dir.rows("out/links.csv")[0].has("packets", 10_000.0..12_000.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn exec_passes_stdio_signals_and_the_exit_code_through() {
    let dir = TestDir::new(&[NETWORKS]);
    let script = r#"
head -c 20000000 /dev/urandom >big
on h1 cat <big | cmp - big
on h1 sh -c 'echo out; echo err >&2; exit 7' >out 2>err || echo code $?
on h1 yes | head -n 1
on h1 no-such-program || echo missing $?
on h3 true || echo unknown $?
on far-off sh -c 'echo $PADDLEBENCH_HOST; [ $PADDLEBENCH_ADDR = $PADDLEBENCH_ADDR_far_off ]'
paddlebench exec h1 -- sh -c 'trap "exit 9" TERM; touch up; sleep 30 & wait' &
until [ -e up ]; do sleep 0.05; done
kill $!; wait $! || echo trapped $?
on h1 sh -c 'kill -KILL $$' || echo killed $?
exit 5"#;
    in_lab(&dir, "wan", script)
        .assert_exit_code(5)
        .assert_output_contains("code 7 y missing 127 unknown 2 far-off trapped 9 killed 137")
        .assert_output_contains("unknown host `h3`");
    assert_eq!([dir.read("out"), dir.read("err")], ["out\n", "err\n"]);

    dir.run("lab s.yaml -- true").assert_exit_code(2).assert_output_contains("--network");
}

#[test]
#[ignore = "needs network namespaces"]
fn no_daemon_outlives_the_lab_however_it_ends() {
    let dir = TestDir::new(&[NETWORKS]);
    for (death, daemon) in
        [(Signal::TERM, "env -i setsid sleep 60"), (Signal::KILL, "setsid sleep 60")]
    {
        dir.write(
            "script",
            &format!(
                "paddlebench exec h1 -- sh -c '{daemon} & echo $! >pid'; echo up; exec sleep 5"
            ),
        );
        let mut lab = dir.start("lab s.yaml --network wan -- sh script");
        let pid = lab.wait_for("up\n").pid();
        let daemon = dir.read("pid").trim().parse().unwrap();
        assert!(is_alive(daemon));
        signal(pid, death);
        eventually(15, "the daemon's end", || !is_alive(daemon));
    }
}
