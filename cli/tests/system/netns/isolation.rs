use crate::rig::{ASYMMETRIC, TestDir, WIDE_LIMITS, limits};

const PROBE: &str = "workloads: [{ protocol: probe }]";

#[test]
#[ignore = "needs network namespaces"]
fn two_runs_go_at_once_with_no_tools_and_touch_nothing_outside() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    let outside = || dir.sh("ip -o link | cut -d: -f2; ip rule; ip netns");
    let before = outside();
    let mut runs = [(); 2].map(|()| dir.shell("PATH=/nowhere exec $PB run s.yaml --backend netns"));
    runs[1].wait_for("back end");
    assert_eq!(outside(), before);
    for run in runs {
        run.finish().assert_exit_code(0);
    }
    assert_eq!(std::fs::read_dir(dir.path("results")).unwrap().count(), 2);
}

#[test]
#[ignore = "needs network namespaces"]
fn an_ordinary_user_can_run_it_where_the_tun_device_allows() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    // A TUN node of the test's own, in a private mount namespace.
    let as_nobody = |mode: &str| {
        let script = format!(
            "chmod 777 .; cp $PB pb
            exec unshare --mount sh -ec 'mount -t tmpfs none /dev/net; mknod -m {mode} /dev/net/tun c 10 200
                exec setpriv --reuid 65534 --regid 65534 --clear-groups \
                    ./pb run s.yaml --backend netns --shaper userspace --out out'"
        );
        dir.shell(&script).finish()
    };
    as_nobody("600").assert_exit_code(3).assert_output_contains("chmod 666 /dev/net/tun");
    as_nobody("666").assert_exit_code(0);
    dir.rows("out/pairs.csv")[0].has_delay_ms(30.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn timed_strangers_are_dropped_and_counted_and_change_nothing() {
    let dir = TestDir::new(&[
        ASYMMETRIC,
        "workloads: [{ protocol: probe, transport: [udp, tcp, quic] }]",
        limits(),
    ]);
    // Datagrams that pose as a probe, as UDP data and as QUIC, and a TCP connection.
    dir.write(
        "knock.sh",
        r#"for first in 01 02 43 c3; do printf "\x${first}abcdefgh\0\0%040d" 1 >/dev/udp/198.18.0.2/24700; done
        echo abcdefghijklmnop >/dev/tcp/198.18.0.2/24700 || true"#,
    );
    let mut run = dir.start(&format!("{} --duration 2s", super::RUN));
    for before in ["back end", "[1/3]", "[2/3]"] {
        let agent = run.wait_for(before).agent("h1");
        crate::rig::sleep_ms(1200);
        dir.sh(&format!("nsenter -t {agent} -n bash knock.sh"));
    }
    run.finish()
        .assert_exit_code(0)
        .assert_output_contains("15 datagrams or connections lacked the run's credentials");
    for trial in dir.n_trials::<3>("out") {
        trial
            .has("rejected", 5.0..=5.0)
            .has("delivered", 240.0..=240.0)
            .has("latency_min_ms", 9.9..);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn clean_spares_a_live_run_that_hidepid_hides_from_its_user() {
    let dir = TestDir::new(&[ASYMMETRIC]);
    dir.write(
        "clean",
        "mkdir tmp/paddlebench-files-$(cat agent)
setpriv --reuid guest --regid guest --clear-groups ./pb clean --backend netns",
    );
    // The folder is one that the user could remove.
    dir.in_sandbox(
        r#"mount -t proc -o hidepid=2 proc /proc
cp "$PB" pb; mkdir -m 777 tmp; export TMPDIR=$PWD/tmp
./pb lab s.yaml --backend netns -- sh -ec './pb exec h1 -- printenv PADDLEBENCH_AGENT >agent; sh clean'
sh clean"#,
    )
    .assert_output_contains("Nothing was left behind. Removed a dead run's files.");
}

#[test]
#[ignore = "needs network namespaces"]
fn an_inventory_is_never_ignored_in_silence() {
    let dir = TestDir::new(&[ASYMMETRIC]);
    dir.run("run ci --backend sim --repeats 1 --no-budgets --inventory vms.yaml")
        .assert_exit_code(2)
        .assert_output_contains("no effect on sim");
    dir.write("vms.yaml", "hosts: { h1: a.example.com, h2: b.example.com }");
    dir.write("pods.yaml", "hosts: { h1: { zone: a }, h2: { zone: b } }");
    dir.run("lab s.yaml --inventory pods.yaml -- true")
        .assert_exit_code(2)
        .assert_output_contains("or use `--backend k8s`");
    dir.run("lab s.yaml --backend netns --inventory vms.yaml -- true")
        .assert_exit_code(2)
        .assert_output_contains("no effect on netns");
}
