use crate::rig::{Desk, LOPSIDED, PATIENT};

const PROBE: &str = "workloads: [{ protocol: probe }]";

#[test]
#[ignore = "needs network namespaces"]
fn two_runs_go_at_once_with_no_tools_and_touch_nothing_outside() {
    let desk = Desk::new(&[LOPSIDED, PROBE, PATIENT]);
    let outside =
        || desk.shell("ip -o link | cut -d: -f2; ip rule; ip netns").finish().exits(0).stdout;
    let before = outside();
    let mut runs =
        [(); 2].map(|()| desk.shell("PATH=/nowhere exec $PB run s.yaml --backend netns"));
    runs[1].wait_for("back end");
    assert_eq!(outside(), before);
    for run in runs {
        run.finish().exits(0);
    }
    assert_eq!(std::fs::read_dir(desk.path("results")).unwrap().count(), 2);
}

#[test]
#[ignore = "needs network namespaces"]
fn an_ordinary_user_can_run_it_where_the_tun_device_allows() {
    let desk = Desk::new(&[LOPSIDED, PROBE, PATIENT]);
    // A TUN node of the test's own, in a private mount namespace.
    let as_nobody = |mode: &str| {
        let script = format!(
            "chmod 777 .; cp $PB pb
            exec unshare --mount sh -ec 'mount -t tmpfs none /dev/net; mknod -m {mode} /dev/net/tun c 10 200
                exec setpriv --reuid 65534 --regid 65534 --clear-groups \
                    ./pb run s.yaml --backend netns --shaper userspace --out out'"
        );
        desk.shell(&script).finish()
    };
    as_nobody("600").exits(3).says("chmod 666 /dev/net/tun");
    as_nobody("666").exits(0);
    desk.rows("out/pairs.csv")[0].has("latency_p50_ms", 30.0..31.0);
}
