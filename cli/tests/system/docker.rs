//! A real Docker daemon, with no registry.

use rustix::process::Signal;

use crate::rig::{
    ASYMMETRIC, MAX_AGENT_BYTES, Running, TestDir, WIDE_LIMITS, eventually, limits, signal,
    sleep_ms, zip,
};

const PROBE: &str = "workloads: [{ protocol: probe }]";
const WRAPPER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/in-docker");

fn docker(dir: &TestDir, arguments: &str) -> String {
    dir.sh(&format!("docker {arguments}")).trim().to_owned()
}

/// The id of the run whose controller this is, as its reaper was told it.
fn run_id(run: &Running) -> String {
    let reaper = run.descendants().into_iter().find(|(_, line)| line.contains(" reaper docker "));
    reaper.unwrap().1.split_whitespace().last().unwrap().to_owned()
}

fn leftovers(dir: &TestDir, id: &str) -> String {
    let filter = format!("-q --filter label=paddlebench.run={id}");
    docker(dir, &format!("ps -a {filter}")) + &docker(dir, &format!("network ls {filter}"))
}

#[test]
#[ignore = "needs a Docker daemon"]
fn timed_auto_takes_docker_and_its_median_is_that_of_netns() {
    let dir = TestDir::new(&[
        "hosts: 2\nnetworks: { wan: { delay: 20ms } }\nwarmup: 0.2s\nduration: 2s",
        "workloads: [{ protocol: probe, transport: [quic, tcp] }]",
        limits(),
    ]);
    let mut run = dir.start("run s.yaml --out docker");
    let id = run_id(run.wait_for("back end docker"));
    let settings = "{{.HostConfig.Privileged}} {{.HostConfig.CapDrop}} {{.HostConfig.CapAdd}}";
    let settings = docker(&dir, &format!("inspect -f '{settings}' paddlebench-{id}-1"));
    assert_eq!(settings.replace("CAP_", ""), "false [ALL] [SYS_NICE NET_ADMIN NET_RAW]");
    assert_eq!(
        docker(&dir, &format!("network inspect -f '{{{{.Internal}}}}' paddlebench-{id}")),
        "true"
    );
    dir.run("clean").assert_exit_code(0);
    run.finish().assert_exit_code(0);
    assert_eq!(leftovers(&dir, &id), "");

    dir.run("run s.yaml --backend netns --out netns").assert_exit_code(0);
    for (docker, netns) in zip(dir.n_trials::<2>("docker"), dir.n_trials("netns")) {
        let median = netns.number("latency_p50_ms");
        docker.has("latency_p50_ms", median - 0.5..median + 0.5).has("clock_error_ms", ..=0.0);
    }
}

#[test]
#[ignore = "needs a Docker daemon"]
fn however_the_controller_ends_nothing_is_left() {
    for death in [Signal::INT, Signal::TERM, Signal::KILL] {
        let dir = TestDir::new(&[ASYMMETRIC, PROBE, "repeats: 2", WIDE_LIMITS]);
        let mut run = dir.start("run s.yaml --backend docker --out out");
        let id = run_id(run.wait_for("[1/2]"));
        assert_ne!(leftovers(&dir, &id), "");
        signal(run.pid(), death);
        run.finish();
        eventually(15, "no leftovers", || leftovers(&dir, &id).is_empty());
        assert_eq!(dir.trials("out").len(), 1);
    }
}

#[test]
#[ignore = "needs a Docker daemon"]
fn clean_removes_the_network_that_even_the_reaper_left() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    let mut run = dir.start("run s.yaml --backend docker --duration 60s");
    let id = run_id(run.wait_for("back end"));
    for (reaper, _) in run.descendants() {
        signal(reaper, Signal::KILL);
    }
    drop(run);
    let containers = format!("ps -aq --filter label=paddlebench.run={id}");
    eventually(15, "containers that remove themselves", || docker(&dir, &containers).is_empty());
    dir.run("clean").assert_exit_code(0).assert_output_contains(&format!("of run {id}"));
    assert_eq!(leftovers(&dir, &id), "");
}

#[test]
#[ignore = "needs a Docker daemon"]
fn a_reaper_that_cannot_reach_the_daemon_says_to_run_clean() {
    TestDir::new(&[ASYMMETRIC])
        .shell(
            "ln -s /var/run/docker.sock link.sock
            DOCKER_HOST=unix://$PWD/link.sock $PB lab s.yaml --backend docker -- rm link.sock
            $PB clean --backend docker",
        )
        .finish()
        .assert_exit_code(0)
        .assert_output_contains("warning: no Docker daemon answers")
        .assert_output_contains("Run `paddlebench clean`.")
        .assert_output_contains("Removed Docker's network");
}

#[test]
#[ignore = "needs a Docker daemon"]
fn a_killed_container_is_named_and_its_trial_tried_again() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    let mut run = dir.start("run s.yaml --backend docker --duration 3s");
    let id = run_id(run.wait_for("back end"));
    sleep_ms(500);
    docker(&dir, &format!("kill paddlebench-{id}-2"));
    run.finish()
        .assert_exit_code(0)
        .assert_output_contains("the agent on h2 died: exit code 137")
        .assert_output_contains("1 tried again");
}

#[test]
#[ignore = "needs a Docker daemon"]
fn the_daemon_is_found_as_the_docker_command_finds_it() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE]);
    dir.shell(
        "export DOCKER_CONFIG=$PWD/config
        docker context create away --docker host=unix://$PWD/context.sock
        docker context use away
        $PB run s.yaml --backend docker || echo exit $?
        DOCKER_HOST=unix://$PWD/variable.sock $PB doctor
        DOCKER_CONTEXT=default $PB doctor",
    )
    .finish()
    .assert_exit_code(0)
    .assert_output_contains("context.sock: ")
    .assert_output_contains("exit 3")
    .assert_output_contains("variable.sock: ")
    .assert_output_contains("`--backend auto` takes netns")
    .assert_output_contains("✓ docker: Linux")
    .assert_output_contains("`--backend auto` takes docker");
}

/// The Dockerfile needs a registry, so this image is put together from this machine's programs.
#[test]
#[ignore = "needs a Docker daemon"]
fn the_wrapper_runs_a_controller_in_a_container() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    dir.write("home/.ssh/config", "UseKeychain yes\nHost vm\n HostName 127.0.0.1\n Port 2299\n");
    dir.write("vms.yaml", "hosts: { h1: vm }");
    dir.write(
        "home/.kube/config",
        "{ current-context: mine, contexts: [{ name: mine, context: { cluster: c } }],
           clusters: [{ name: c, cluster: { server: 'http://127.0.0.1:2298' } }] }",
    );
    let script = format!(
        r#"mkdir -p image/bin image/etc image/tmp
        echo root:x:0:0::/root:/bin/sh >image/etc/passwd
        cp --parents /etc/ssl/certs/ca-certificates.crt image
        for program in sh cp cat mkdir chmod ssh $PB; do
            path=$(command -v $program)
            cp $path image/bin
            cp --parents -L $(ldd $path | grep -o '/[^ ]*') image
        done
        export PADDLEBENCH_IMAGE=$(tar -C image -c . | docker import -)
        trap 'docker rmi $PADDLEBENCH_IMAGE' EXIT
        HOME=$PWD/home {WRAPPER} run s.yaml --out 'my results'
        HOME=$PWD/home {WRAPPER} doctor --inventory vms.yaml --ssh-wait 0s || echo doctor exit $?
        HOME=$PWD/home KUBECONFIG= {WRAPPER} doctor --backend k8s || true"#
    );
    dir.shell(&script)
        .finish()
        .assert_exit_code(0)
        .assert_output_contains("back end docker")
        .assert_output_contains("127.0.0.1 port 2299")
        .assert_output_contains("doctor exit 3")
        .assert_output_contains("Using cluster mine at http://127.0.0.1:2298");
    dir.rows("my results/pairs.csv")[0].has_delay_ms(30.0);
}

#[test]
#[ignore = "needs a Docker daemon"]
fn a_daemon_behind_ssh_is_reached_through_the_docker_command() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    // The sandbox has a /run of its own, so the daemon's socket is carried in.
    dir.write("bin/ssh", "#!/bin/sh\nexec /usr/bin/ssh -F ssh_config \"$@\"\n");
    dir.in_sandbox_after(
        "touch docker.sock; mount --bind /var/run/docker.sock docker.sock",
        "touch /run/docker.sock; mount --bind docker.sock /run/docker.sock; chmod +x bin/ssh
        machine 1
        PATH=$PWD/bin:$PATH DOCKER_HOST=ssh://root@vm1 $PB run s.yaml --backend docker --out out",
    );
    dir.rows("out/pairs.csv")[0].has_delay_ms(30.0);
}

#[test]
#[ignore = "needs a Docker daemon"]
fn hosts_and_roles_run_in_images_of_their_own() {
    let dir = TestDir::new(&[
        "hosts: { h1: { image: IMAGE:one }, h2: { image: IMAGE:two } }\nnetworks: { wan: { delay: 20ms } }
warmup: 0s\nduration: 0.3s\nfiles: [own.sh]
workloads: [{ protocol: command, command: sh own.sh, roles: { a: { hosts: h1, image: IMAGE:two }, b: {} } }]",
        WIDE_LIMITS,
    ]);
    dir.write("own.sh", "echo '{\"ready\": true}'; read start; echo \"$WHICH $start\"; sleep 9");
    let script = r#"mkdir -p image/bin
cp /bin/busybox image/bin
for name in sh ping sleep; do ln -s busybox image/bin/$name; done
image=paddlebench-test-$$
trap 'docker rmi $image:one $image:two' EXIT
for tag in one two; do tar -C image -c . | docker import -c "ENV WHICH=$tag PATH=/bin" -c 'USER 99' - $image:$tag; done
sed -i "s/IMAGE/$image/g" s.yaml
$PB lab s.yaml -- sh -ec 'paddlebench exec h2 -- sh -c "echo \$WHICH *.sh"; paddlebench exec h1 -- ping -c 3 -i 0.1 $PADDLEBENCH_ADDR_h2'
$PB run s.yaml --out out || true"#;
    let outcome = dir
        .shell(script)
        .finish()
        .assert_exit_code(0)
        .assert_output_contains("back end docker")
        .assert_output_contains("two own.sh");
    assert!((39.5..45.0).contains(&outcome.least_ping_time()), "{outcome:?}");
    assert!(dir.read("out/logs/trial-1/h1.log").starts_with("two {\"start_ns\":"));
}

#[test]
#[ignore = "needs a Docker daemon and Redis"]
fn timed_redis_runs_in_containers_that_know_each_other_by_name() {
    let redis = crate::plain::REDIS
        .replace("-n 200", "-n 60")
        .replace("name: redis", "name: redis\n    image: IMAGE");
    let dir = TestDir::new(&[&redis, limits()]);
    dir.write(
        "lab.yaml",
        "hosts: { db: { image: IMAGE }, app: { image: IMAGE } }\nnetworks: { bare: {} }",
    );
    let output = dir.sh(r#"mkdir -p image/bin
cp /bin/busybox image/bin
for program in /usr/bin/redis-server /usr/bin/redis-benchmark; do
  cp $program image/bin
  cp --parents -L $(ldd $program | grep -o '/[^ ]*') image
done
image=$(tar -C image -c . | docker import -)
trap 'docker rmi $image' EXIT
sed -i "s/IMAGE/$image/g" s.yaml lab.yaml
$PB run s.yaml --backend docker --out out
$PB lab lab.yaml --backend docker -- $PB exec db -- busybox sh -c 'echo I am $(hostname); ip route; ls /sys/class/net'"#);
    crate::plain::check_redis(&dir, "out", 60.0);
    for part in ["I am db\ndefault via 192.0.0.8 dev eth0", "224.0.0.0/4 dev eth0", "eth0\nlo\n"] {
        assert!(output.contains(part), "{output}");
    }
}

#[test]
#[ignore = "needs a Docker daemon"]
fn a_registered_protocol_runs_in_containers() {
    crate::netns::library::check_custom_protocol("docker");
}

#[test]
#[ignore = "needs a Docker daemon"]
fn containers_run_the_small_agent_and_forward_its_log() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE, WIDE_LIMITS]);
    let mut run = dir.start("run s.yaml --backend docker --duration 3s --out out -v");
    let id = run_id(run.wait_for("back end docker"));
    let container = format!("paddlebench-{id}-1");
    let image = docker(&dir, &format!("inspect -f '{{{{.Image}}}}' {container}"));
    let bytes = docker(&dir, &format!("image inspect -f '{{{{.Size}}}}' {image}"));
    assert!(bytes.parse::<u64>().unwrap() <= MAX_AGENT_BYTES, "the image has {bytes} bytes");
    run.finish()
        .assert_exit_code(0)
        .assert_output_contains(r#"paddlebench_agent: exiting host="h2""#);
}

#[test]
#[ignore = "needs a Docker daemon"]
fn agents_in_containers_have_real_time_priority_and_their_programs_do_not() {
    use crate::netns::priority::{assert_only_the_agents_had_priority, dir_with_programs};
    let dir = dir_with_programs();
    dir.run("run s.yaml --backend docker --out out").assert_output_contains("1 of 1 trials valid");
    assert_only_the_agents_had_priority(&dir);
}
