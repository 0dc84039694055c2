//! Container daemons other than a stock Docker, each private to its test.

use crate::rig::{ASYMMETRIC, Outcome, ROOT, TestDir, WIDE_LIMITS, limits};

const BENCHMARK: &str = include_str!("../../../topologies/lan-vs-wan.yaml");
const PROBE: &str = "workloads: [{ protocol: probe, transport: udp }]";

pub(crate) fn with_daemons(dir: &TestDir, script: &str) -> Outcome {
    dir.in_sandbox(&format!("ROOT={ROOT}\n{}\n{script}", include_str!("rig/daemons.sh")))
}

fn check_benchmark(start_daemon: &str) {
    let dir = TestDir::new(&[BENCHMARK, limits()]);
    with_daemons(
        &dir,
        &format!("{start_daemon}\nbench --repeats 1 --duration 0.5s --out $PWD/out"),
    );
    let trials = dir.trials("out");
    assert_eq!(trials.len(), 8);
    for trial in trials {
        let median = if trial.text("network") == "wan" { 60.0..200.0 } else { 0.2..40.0 };
        trial
            .assert_contains("backend", "docker")
            .assert_contains("valid", "true")
            .has("latency_p50_ms", median);
    }
}

#[test]
#[ignore = "needs Podman"]
fn timed_the_benchmark_is_valid_on_podman() {
    check_benchmark("install_podman; start_podman_socket; rm /run/bin/podman");
}

#[test]
#[ignore = "needs dockerd"]
fn timed_the_benchmark_is_valid_on_docker_with_vfs() {
    check_benchmark("start_dockerd");
}

#[test]
#[ignore = "needs Podman"]
fn rootless_podman_needs_no_socket_and_is_left_empty() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    with_daemons(
        &dir,
        r#"install_podman
        as_guest paddlebench run s.yaml --out out
        podman_is_empty as_guest"#,
    );
    dir.trials("out")[0].assert_contains("backend", "docker").assert_contains("valid", "true");
    dir.rows("out/pairs.csv")[0].has_delay_ms(30.0);
}

#[test]
#[ignore = "needs Podman"]
fn podman_is_found_by_its_own_settings_runs_images_and_is_cleaned_up() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    dir.write(
        "own.yaml",
        "hosts: { h1: { image: own }, h2: {} }\nnetworks: { wan: { delay: 5ms } }",
    );
    with_daemons(
        &dir,
        r#"install_podman
        podman system service --time 0 unix:///run/elsewhere.sock 2>podman.log &
        within 60 test -S /run/elsewhere.sock
        CONTAINER_HOST=unix:///run/nowhere.sock $PB doctor --backend docker || true
        podman system connection add other unix:///run/elsewhere.sock
        CONTAINER_CONNECTION=other $PB doctor --backend docker

        export CONTAINER_HOST=unix:///run/elsewhere.sock
        tar -C /bin -c busybox | podman import - own
        $PB lab own.yaml -- paddlebench exec h1 -- /busybox echo in the image
        $PB run s.yaml --duration 60s >log 2>&1 &
        within 60 grep 'back end docker' log
        if podman_is_empty; then exit 1; fi
        kill -KILL $!
        within 15 podman_is_empty"#,
    )
    .assert_output_contains("✗ docker: no Docker daemon answers at unix:///run/nowhere.sock")
    .assert_output_contains("✓ docker: Linux")
    .assert_output_contains("in the image");
}

#[test]
#[ignore = "needs dockerd"]
fn auto_passes_a_broken_daemon_over_and_says_why() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    dir.write("own.yaml", "hosts: { h1: { image: own }, h2: {} }\nnetworks: { bare: {} }");
    with_daemons(
        &dir,
        r#"$PB run s.yaml --out none 2>none.log
        DOCKER_HOST=unix:///run/gone.sock $PB run s.yaml --out dead 2>dead.log
        start_dockerd --add-runtime broken=/bin/false --default-runtime broken
        $PB run s.yaml --out broken 2>broken.log
        $PB doctor
        $PB run s.yaml --backend docker || echo named exit $?
        tar -C /bin -c busybox | docker import - own
        $PB lab own.yaml -- true || echo image exit $?"#,
    )
    .assert_output_contains("`--backend auto` takes netns")
    .assert_output_contains("named exit 3")
    .assert_output_contains("image exit 3");
    for (folder, reason) in
        [("none", None), ("dead", Some("gone.sock")), ("broken", Some("/bin/false"))]
    {
        dir.trials(folder)[0].assert_contains("backend", "netns").assert_contains("valid", "true");
        let log = dir.read(&format!("{folder}.log"));
        let says_so = log.contains("Using the back end netns, because Docker does not work");
        assert!(says_so == reason.is_some() && log.contains(reason.unwrap_or_default()), "{log}");
    }
}

/// The snap itself needs snapd and AppArmor, so this daemon only keeps its data where the snap does.
#[test]
#[ignore = "needs dockerd"]
fn only_the_snap_goes_without_no_new_privileges() {
    for (data_root, options) in [
        ("/var/lib/docker", "[no-new-privileges label=disable]"),
        ("/var/snap/docker/common", "[label=disable]"),
    ] {
        let script = format!(
            r#"mount -t tmpfs none /var; ln -s /run /var/run
            start_dockerd --data-root {data_root}
            $PB lab s.yaml --backend docker -- \
                sh -c 'docker inspect -f "options {{{{.HostConfig.SecurityOpt}}}}" $(docker ps -q)'"#
        );
        with_daemons(&TestDir::new(&[ASYMMETRIC]), &script)
            .assert_output_contains(&format!("options {options}"));
    }
}
