//! No trial sees what another has left, and none changes the user's files.

use std::collections::BTreeMap;

use crate::rig::{TestDir, WIDE_LIMITS};

/// It counts what earlier trials left. A path MTU from `small` would carry its ping through `hole`.
const STATEFUL: &str = r#"for file in data/rows new "${TMPDIR:-/}/rows"; do echo x >>"$file"; done
echo "rows=$(cat data/rows new "${TMPDIR:-/}/rows" | wc -l)"
echo "answers=$(busybox ping -c 3 -i 0.1 -W 1 -s 1400 h2 | grep -c 'bytes from')"
echo "$PADDLEBENCH_HOST" >run.prof"#;
const NETWORKS: [&str; 3] =
    ["small: { mtu: 1000 }", "hole: { mtu: 1000, blackhole: true }", "plain: { delay: 1ms }"];
/// Both orders, and then each network alone.
const RUNS: &str = r#"for name in forward backward; do run $name.yaml --out $name; done
for name in small hole plain; do run forward.yaml --only network=$name --out $name; done"#;

fn stateful(keys: &str) -> TestDir {
    let dir = TestDir::new(&[]);
    let backward = Vec::from_iter(NETWORKS.into_iter().rev());
    for (name, networks) in [("forward", &NETWORKS[..]), ("backward", &backward)] {
        let scenario = format!(
            "hosts: 2\nnetworks: {{ {} }}\nwarmup: 0s\n{WIDE_LIMITS}
workloads: {{ protocol: command, {keys} roles: {{ app: {{ hosts: h1, command: sh state.sh, until: exit,
  artifacts: [data, '*.prof'], extract: {{ rows: 'rows=(.+)', answers: 'answers=(.+)' }} }} }} }}",
            networks.join(", ")
        );
        dir.write(&format!("{name}.yaml"), &scenario);
    }
    for (file, text) in [("state.sh", STATEFUL), ("data/rows", "mine\n"), ("stale.prof", "")] {
        dir.write(file, text);
    }
    dir
}

fn assert_the_runs_agree(dir: &TestDir) {
    let mut seen: BTreeMap<String, Vec<(f64, bool)>> = BTreeMap::new();
    for trial in
        ["forward", "backward", "small", "hole", "plain"].iter().flat_map(|it| dir.trials(it))
    {
        let figures = (trial.number("custom_rows_max"), trial.number("custom_answers_max") > 0.0);
        seen.entry(trial.text("network").to_owned()).or_default().push(figures);
    }
    for (network, answers) in [("small", true), ("hole", false), ("plain", true)] {
        assert_eq!(seen[network], [(4.0, answers); 3], "{network}");
    }
    assert_eq!(dir.read("data/rows"), "mine\n");
    assert!(!dir.path("new").exists());
    let kept = dir.sh("cd backward/artifacts/trial-3/h1.app; grep -r '' . | sort; ls");
    assert_eq!(kept, "./data/rows:mine\n./data/rows:x\n./run.prof:h1\ndata\nrun.prof\n");
}

mod programs {
    use rustix::process::Signal;

    use super::*;
    use crate::rig::{eventually, is_alive, signal};

    #[test]
    #[ignore = "needs network namespaces"]
    fn an_ordinary_users_results_do_not_depend_on_the_order_of_networks() {
        let dir = stateful("");
        dir.write("runs.sh", &format!("run() {{ ./pb run --backend netns \"$@\"; }}\n{RUNS}"));
        dir.as_ordinary_user("sh -e runs.sh").assert_exit_code(0);
        assert_the_runs_agree(&dir);
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn a_layer_covers_the_checkout_its_mounts_and_the_temporary_folder_in_it() {
        let dir = TestDir::new(&[]);
        let script = "cat ../volume/file; echo x | tee ../volume/file ../other; mv ../docs ../moved; seq 400000 >big; exit 1";
        let scenario = format!(
            "hosts: 2\nnetworks: {{ n: {{}} }}\nwarmup: 0s\n{WIDE_LIMITS}
workloads: {{ protocol: command, roles: {{ app: {{ hosts: h1, until: exit, artifacts: big, command: [sh, -ec, '{script}'] }} }} }}"
        );
        dir.write("a,b:c/bench/s.yaml", &scenario);
        let left = dir.sh(r#"cd a,b:c; mkdir .git volume docs tmp
            unshare --mount sh -ec 'mount -t tmpfs none volume; echo mounted >volume/file
                TMPDIR=$PWD/tmp $PB run bench/s.yaml --backend netns --out ../out >/dev/null || cat volume/file'
            ls . tmp; seq 400000 | cmp - ../out/artifacts/trial-1/h1.app/big"#);
        assert_eq!(left, "mounted\n.:\nbench\ndocs\ntmp\nvolume\n\ntmp:\n");
        assert_eq!(dir.read("out/logs/trial-1/h1.app.log"), "mounted\nx\n");
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn a_resumed_run_keeps_its_flags_and_its_secret_and_refuses_other_code() {
        let dir = TestDir::new(&[
            "hosts: 2\nnetworks: { n: {} }\nwarmup: 0.5s\nrepeats: 3",
            "workloads: { protocol: command, command: sh app.sh, until: exit, env: { TOKEN: s3cret } }",
            WIDE_LIMITS,
        ]);
        dir.write("app.sh", ". lib/check.sh");
        dir.write("lib/check.sh", "[ ${#TOKEN} = 6 ]\n");
        let mut run = dir.start("run s.yaml --backend netns --samples --pcap --out out");
        signal(run.wait_for("[1/3]").pid(), Signal::INT);
        run.finish().assert_exit_code(130);

        for (file, edit, says) in [
            ("lib/check.sh", "s/$/ /", "lib/check.sh has changed"),
            ("s.yaml", "s/s3/S3/", "the value of `TOKEN`"),
        ] {
            dir.sh(&format!("sed -i.old '{edit}' {file}"));
            dir.run("run --resume --out out").assert_exit_code(2).assert_output_contains(says);
            dir.sh(&format!("mv {file}.old {file}"));
        }
        dir.run("run --resume --out out").assert_exit_code(0);
        dir.sh("ls out/samples/trial-3.csv.gz out/pcap/trial-3/h1.pcapng");
        dir.shell("grep -r s3cret out").finish().assert_exit_code(1);
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn an_event_that_never_came_carries_no_pass_and_a_programs_words_stay_out_of_comments() {
        let dir = TestDir::new(&[
            "hosts: 2\nnetworks: { n: { schedule: [{ at: 9s, outage: h2 }] } }\nwarmup: 0s\nbudgets: [run_time < 1min]",
            r#"workloads: { protocol: command, until: exit, env: { CODE: [0, 1] }, command: [sh, -c, 'printf "s3cret \357\277\276\n"; exit $CODE'] }"#,
            WIDE_LIMITS,
        ]);
        dir.run("run s.yaml --backend netns --out out --junit junit.xml --markdown comment.md")
            .assert_exit_code(1)
            .assert_output_contains("\"outage\" comes at 9s, and the window lasted only");
        assert_eq!(dir.outcomes("out"), ["failed", "no_verdict", "no_verdict"]);
        assert!(
            dir.read("junit.xml").contains("s3cret") && !dir.read("comment.md").contains("s3cret")
        );
        dir.sh("/usr/bin/python3 -c 'import xml.dom.minidom as it; it.parse(\"junit.xml\")'");
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn a_killed_lab_takes_its_command_along() {
        let dir = TestDir::new(&["hosts: 2\nnetworks: { n: {} }"]);
        let mut lab = dir.shell(
            "exec $PB lab s.yaml --backend netns -- sh -c 'sleep 61 & sleep 1; echo up; wait'",
        );
        let sleepers = Vec::from_iter(
            lab.wait_for("up\n").descendants().into_iter().filter(|it| it.1.contains("sleep 61")),
        );
        assert!(sleepers.len() >= 2, "{sleepers:?}");
        signal(lab.pid(), Signal::KILL);
        eventually(10, "no command", || !sleepers.iter().any(|it| is_alive(it.0)));
    }
}

mod docker {
    use super::*;

    #[test]
    #[ignore = "needs a Docker daemon"]
    fn results_do_not_depend_on_the_order_of_networks() {
        let dir = stateful("image: IMAGE,");
        dir.sh(&format!(
            r#"mkdir -p image/bin image/app; cp /bin/busybox image/bin; cp -r data state.sh stale.prof image/app
            for name in sh cat wc grep; do ln -s busybox image/bin/$name; done
            image=$(tar -C image -c . | docker import -c 'WORKDIR /app' -c 'VOLUME /app/data' -)
            trap 'docker rmi $image' EXIT
            sed -i "s/IMAGE/$image/" *.yaml
            volumes=$(docker volume ls -q)
            run() {{ $PB run --backend docker "$@"; }}
            {RUNS}
            [ "$(docker volume ls -q)" = "$volumes" ]"#
        ));
        assert_the_runs_agree(&dir);
    }
}

mod ssh {
    use super::*;

    #[test]
    #[ignore = "needs sshd"]
    fn results_do_not_depend_on_the_order_of_networks_and_the_kernel_keeps_nothing() {
        let dir = stateful("files: [state.sh, data, stale.prof],");
        dir.write("inventory.yaml", "hosts: { h1: root@vm1, h2: guest@vm2 }");
        let at_home = "hosts: 2\nwarmup: 0s\nrepeats: 2\nbudgets: [custom_rows_max <= 1]
workloads: { protocol: command, until: exit, extract: { rows: '.+' }, command: [sh, -c, 'echo >>rows; wc -l <rows'] }";
        dir.write("home.yaml", &format!("{at_home}\nnetworks: {{ real: {{}} }}\n{WIDE_LIMITS}"));
        let built_in = "hosts: 2\nwarmup: 0s\nduration: 0.3s\nnetworks: { n: { mtu: 900 } }
workloads: { protocol: probe, transport: [udp, tcp], input_size: 1100 }";
        dir.write("built-in.yaml", &[built_in, "\n", WIDE_LIMITS].concat());
        dir.in_sandbox(&format!(
            r#"machine 1; machine 2 'install -o guest /dev/null /run/home/guest/rows'
            run() {{ "$PB" run --inventory inventory.yaml --ssh-config ssh_config "$@"; }}
            run home.yaml
            allow_sudo
            run home.yaml
            [ ! -s /run/home2/guest/rows ] && [ ! -e /run/home1/root/rows ] || exit 1
            {RUNS}
            run built-in.yaml
            left=$(on 1 ip route get 192.0.2.2 | grep mtu || on 1 ip tcp_metrics show 192.0.2.2 2>/dev/null || true)
            echo "left: $left."
            "#
        ))
        .assert_output_contains("left: .");
        assert_the_runs_agree(&dir);
    }
}

#[test]
fn what_would_not_take_effect_is_refused() {
    let probe = "hosts: 2\nworkloads: [{ protocol: probe }]\nnetworks: { n: { schedule: [{ at: 4s, outage: h2 }] } }";
    let dir = TestDir::new(&[probe]);
    let roles = "hosts: 2\nworkloads: [{ protocol: command, roles: { a: { hosts: h1, command: x, until: exit, image: 'a:1' } } }]";
    dir.write("image.yaml", &format!("{roles}\nnetworks: {{ n: {{}} }}"));
    dir.write(
        "idle.yaml",
        &format!("{roles}\nnetworks: {{ n: {{ schedule: [{{ at: 1s, kill: h2 }}] }} }}"),
    );
    dir.write("pattern.yaml", &dir.read("image.yaml").replace("until", "artifacts: ../x, until"));
    for (arguments, says) in [
        ("run s.yaml --backend sim --duration 4s", "comes at 4s, and the window lasts only 4s"),
        ("plan s.yaml --duration 3s", "the window lasts only 3s"),
        ("plan idle.yaml", "has none there"),
        ("plan pattern.yaml", "it has `..`"),
        ("run image.yaml --backend netns", "netns cannot run an `image`"),
        ("run s.yaml --backend sim --shaper netem", "`--shaper` has no effect on sim"),
        ("run s.yaml --backend netns --ssh-config s.yaml", "`--ssh-config` has no effect on netns"),
        ("lab s.yaml --backend docker --pod-timeout 1s", "`--pod-timeout` has no effect on docker"),
    ] {
        dir.run(arguments).assert_exit_code(2).assert_output_contains(says);
    }
}
