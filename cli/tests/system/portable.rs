//! The controller as macOS has it, built on Linux by `scripts/build-portable` and run with no /proc.

use crate::rig::{ASYMMETRIC, ROOT, TestDir, WIDE_LIMITS};

/// A folder laid out as the macOS archive is. Of /proc, only the links by which a Linux program
/// finds its own file, and names a temporary one, are left.
const INSTALL: &str = r#"
    mkdir archive proc
    cp "$ROOT/target/portable/release/paddlebench" archive
    cp "$PB-agent-native" "archive/paddlebench-agent-$(uname -m)"
    portable() {
        unshare --mount sh -ec 'mount --rbind /proc proc; mount -t tmpfs none /proc; mkdir /proc/self
            ln -s "$0" /proc/self/exe; ln -s "$PWD/proc/self/fd" /proc/self/fd
            exec "$0" "$@"' "$PWD/archive/paddlebench" "$@"
    }"#;

#[test]
#[ignore = "needs the portable build, a Docker daemon and sshd"]
fn it_measures_on_docker_and_over_ssh() {
    let dir = TestDir::new(&[ASYMMETRIC, "workloads: [{ protocol: probe }]", WIDE_LIMITS]);
    dir.write("inventory.yaml", "hosts: { h1: root@vm1, h2: root@vm2 }");
    let script = r#"
        machine 1; machine 2
        export DOCKER_HOST=unix://$PWD/docker.sock
        portable run s.yaml --out docker
        portable run s.yaml --inventory inventory.yaml --ssh-config ssh_config --out ssh
        portable compare docker ssh

        portable lab s.yaml --backend docker -- sh -c 'touch up; sleep 2; docker ps -q --filter label=paddlebench.run >left' &
        within 60 test -e up
        portable clean
        wait $!
        portable run s.yaml --backend netns || echo netns exit $?
        portable lab s.yaml -- true || echo lab exit $?"#;
    dir.in_sandbox_after(
        "touch docker.sock; mount --bind /var/run/docker.sock docker.sock",
        &format!("ROOT={ROOT}\n{INSTALL}\n{script}"),
    )
    .assert_output_contains("netns exit 2")
    .assert_output_contains("network namespaces, which need Linux")
    .assert_output_contains("lab exit 2");
    for backend in ["docker", "ssh"] {
        dir.trials(backend)[0].assert_contains("backend", backend).assert_contains("valid", "true");
        dir.rows(&format!("{backend}/pairs.csv"))[0].has_delay_ms(30.0);
    }
    assert_eq!(dir.read("left").lines().count(), 2, "`clean` must spare a live run");
}

#[test]
#[ignore = "needs the portable build"]
fn it_plans_simulates_reports_and_checks_as_the_linux_build_does() {
    let dir = TestDir::new(&[]);
    let script = "
        portable plan ci
        portable run ci --backend sim --repeats 1 --duration 0.5s --no-budgets --out portable
        $PB run ci --backend sim --repeats 1 --duration 0.5s --no-budgets --out linux
        rm portable/report.html
        portable report portable
        echo 'budgets: [{ require: latency_p50 < 1us }]' >budgets.yaml
        portable check portable --budgets budgets.yaml || echo check exit $?";
    dir.in_sandbox(&format!("ROOT={ROOT}\n{INSTALL}\n{script}"))
        .assert_output_contains("check exit 1");
    assert_eq!(dir.read("portable/summary.csv"), dir.read("linux/summary.csv"));
    assert!(dir.read("portable/report.html").contains("<svg"));
}
