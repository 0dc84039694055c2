//! Compose projects, and images that run as they are.

use crate::plain::delays::edge;
use crate::programs::EXAMPLES;
use crate::rig::{Outcome, ROOT, TestDir, WIDE_LIMITS, limits};

/// Folders with `docker-compose`: that of today, and Debian's version 1.
const VERSIONS: [&str; 2] = ["$ROOT/target/rig/compose/bin", "/usr/bin"];
const ON_A_WAN: &str =
    "networks: { wan: { delay: 10ms } }\nwarmup: 0s\nworkloads:\n  compose: compose.yaml";

/// Runs a script with the names of the base images set.
fn shell_with(dir: &TestDir, version: &str, script: &str) -> Outcome {
    dir.shell(&format!(
        "ROOT={ROOT}; . $ROOT/cli/tests/system/compose/images.sh; PATH={version}:$PATH\n{script}"
    ))
    .finish()
}

fn shell(dir: &TestDir, script: &str) -> Outcome {
    shell_with(dir, VERSIONS[0], script)
}

/// The example, with its scenario as s.yaml.
fn example(limits: &str) -> TestDir {
    let dir = TestDir::new(&[]);
    dir.sh(&format!("cp -r {EXAMPLES}/compose/. ."));
    dir.write("s.yaml", &(dir.read("paddlebench.yaml") + limits));
    dir
}

/// A project with many keys.
fn with_keys(more: &str) -> TestDir {
    let dir = TestDir::new(&[ON_A_WAN, "  roles: { load: { until: exit } }", more, WIDE_LIMITS]);
    for (name, text) in [
        ("compose.yaml", include_str!("keys.yaml")),
        (".env", "PASSWORD=first-secret"),
        ("web.env", "FROM_FILE=second-secret"),
        ("token.txt", "third-secret"),
        ("settings.txt", "a setting\n"),
        ("site/index.html", "original\n"),
    ] {
        dir.write(name, text);
    }
    dir
}

#[test]
#[ignore = "needs Docker, Compose, PostgreSQL and k6"]
fn timed_the_example_agrees_with_k6() {
    let dir = example(limits());
    shell(&dir, "$PB run s.yaml --out out").assert_exit_code(0);
    for (trial, least) in dir.n_trials::<2>("out").iter().zip([10.0, 90.0]) {
        trial.has("response_p50_ms", least..least + 10.0);
        // Of 160 samples, our p99 is the second highest. k6's lies 60% of the way from it to the third.
        let interpolated =
            0.6 * (trial.number("response_p99_ms") - trial.number("response_p95_ms"));
        for (ours, theirs, above) in [
            ("response_p50_ms", "custom_median_max", 0.0),
            ("response_p99_ms", "custom_p99_max", interpolated),
        ] {
            let (k6, allowed) = (trial.number(theirs), 3f64.max(0.03 * trial.number(theirs)));
            println!("{ours} {}, k6 {k6}", trial.number(ours));
            trial.has(ours, k6 - allowed..k6 + allowed + above);
        }
    }
}

#[test]
#[ignore = "needs Docker, Compose, PostgreSQL and k6"]
fn a_gate_builds_each_side_and_names_the_edge_of_a_query_in_a_loop() {
    let dir = example(WIDE_LIMITS);
    dir.write(
        "s.yaml",
        &dir.read("s.yaml")
            .replace("custom_p99 < 200ms", "response_p50 < baseline + 10%")
            .replace("  - response_p99 < 200ms\n", ""),
    );
    let script = r#"sed -i 's/"4s"/"1s"/' load.js
        echo password.txt >.gitignore
        git init -qb main; git add -A; git commit -qm base
        sed -i 's/^        body = b" ".*/        points += [self.database.query("select pg_sleep(0.002)")[0] for _ in points]\n&/' api/api.py
        $PB gate s.yaml --base HEAD --only network=lan --repeats 3 --out out"#;
    let outcome =
        shell(&dir, script).assert_exit_code(1).assert_output_contains("✗ compose on lan");
    let verdict = outcome.stdout.split_once("response_p50 < baseline").unwrap().1;
    assert!(verdict.contains("api → db"), "{verdict}");
}

#[test]
#[ignore = "needs Docker, Compose, PostgreSQL and k6"]
fn the_users_own_project_is_untouched_and_nothing_is_left_after_a_kill() {
    let dir = example(WIDE_LIMITS);
    dir.write("beside.sh", include_str!("beside.sh"));
    shell_with(&dir, VERSIONS[1], "sh beside.sh")
        .assert_exit_code(0)
        .assert_output_contains("13 things of ours 47110");
}

#[test]
#[ignore = "needs Docker and Compose"]
fn every_key_is_honoured_in_each_trial_and_no_secret_is_kept() {
    for (version, repeats) in VERSIONS.into_iter().zip([2, 1]) {
        let dir = with_keys("");
        let outcome =
            shell_with(&dir, version, &format!("$PB run s.yaml --repeats {repeats} --out out -vv"));
        outcome.assert_exit_code(0).assert_output_contains("have no effect on a trial: `ports`");
        let log = dir.read(&format!("out/logs/trial-{repeats}/web.web.log"));
        assert_eq!(
            log,
            "once\na setting\n<hidden>\n0 /site web red $5 <hidden> <hidden>\nread-only\ntmpfs\n67108864\n"
        );
        assert_eq!(dir.sh("cat out/logs/trial-1/load-*"), "changed\n".repeat(30));
        assert_eq!(dir.read("site/index.html"), "original\n");
        edge(&dir, "out", "1 response load").has("done", 30.0..=30.0).has("min", 20.0..30.0);
        edge(&dir, "out", "1 resources busy").has("cpu_cores", 0.05..0.13);
        dir.shell("zcat -f $(find out -type f) | grep -a .-secret").finish().assert_exit_code(1);
        dir.sh("rm compose.yaml; PATH= $PB report out");
    }
}

#[test]
#[ignore = "needs Docker and Compose"]
fn a_gate_never_runs_a_side_on_files_or_images_that_are_not_its_own() {
    let mounted =
        |path: &str| format!("image: $SHELL_IMAGE, volumes: ['./d:/changed', '{path}:/d']");
    for (keys, before, flags, says) in [
        (mounted("./link"), "ln -s $PWD/d link", "", "by a full path"),
        (mounted("./dist"), "echo dist >.gitignore; mkdir dist; touch dist/a", "", "lacks dist"),
        (
            mounted("./d"),
            "echo compose.override.yaml >.gitignore; cp compose.yaml compose.override.yaml",
            "",
            "your project uses",
        ),
        ("build: app".to_owned(), "", "", "both sides would run your own build"),
        (
            "build: app".to_owned(),
            "",
            r#"--build "docker build -q -t $own d""#,
            "Compose would build both sides on your own",
        ),
    ] {
        let dir = TestDir::new(&[ON_A_WAN, "budgets: [cpu_cores < baseline + 1]"]);
        dir.write("compose.yaml", &format!("services: {{ load: {{ {keys} }} }}"));
        let script = format!(
            r#"own=paddlebench-test-$$; mkdir d app; echo "FROM $own" >app/Dockerfile
            printf 'FROM %s\nCOPY v /\n' $SHELL_IMAGE >d/Dockerfile; echo $$ >d/v
            docker tag $SHELL_IMAGE $own; trap 'docker rmi $own' EXIT
            {before}
            git init -qb main; git add -A; git commit -qm base; echo more >>d/v
            $PB gate s.yaml --base HEAD {flags} && exit 1
            [ "$(docker images -q $own)" = "$(docker images -q $SHELL_IMAGE)" ]"#
        );
        shell(&dir, &script).assert_exit_code(0).assert_output_contains(says);
    }
}

#[test]
#[ignore = "needs Docker and Compose"]
fn no_error_shows_a_secret_and_replicas_share_no_summary() {
    let roles = "  roles: { load: { until: exit, extract: { v: { file: /out/v, pointer: /v } } } }";
    let dir = TestDir::new(&[ON_A_WAN, roles, WIDE_LIMITS]);
    dir.write("broken.env", "A=\"a-secret");
    for (keys, says) in [
        ("command: ['echo $TOKEN; exit 1']", "last saying `<hidden>`"),
        ("entrypoint: ['/no/$TOKEN']", "cannot run `/no/<hidden>`"),
        ("mem_limit: $TOKEN", "<hidden>"),
        ("env_file: broken.env", "broken.env"),
        ("scale: 2, volumes: ['./shared:/out']", "would overwrite each other's /out/v"),
    ] {
        dir.write(
            "compose.yaml",
            &format!("services: {{ load: {{ image: $SHELL_IMAGE, {keys} }} }}"),
        );
        let outcome = shell(&dir, "TOKEN=a-secret $PB run s.yaml").assert_output_contains(says);
        assert!(
            outcome.code != Some(0) && !format!("{outcome:?}").contains("a-secret"),
            "{outcome:?}"
        );
    }
}

#[test]
#[ignore = "needs Docker and Compose"]
fn a_lab_starts_the_services_and_faults_reach_them() {
    let dir = with_keys("");
    dir.write(
        "script",
        r#"get() { paddlebench exec load-1 -- wget -qO- web:8080 || echo refused; }
        get; paddlebench event '{ kill: web }'; get
        paddlebench event '{ restart: web }'; until get | grep changed; do sleep 0.2; done
        paddlebench exec busy -- sh -c 'id -u; echo own >/dev/stdout'"#,
    );
    let outcome = shell(&dir, "timeout 100 $PB lab s.yaml -- sh -e script").assert_exit_code(0);
    assert_eq!(outcome.stdout, "changed\nrefused\nchanged\n70\nown\n");
}

#[test]
#[ignore = "needs Docker and Compose"]
fn limit_finds_the_rate_that_the_example_carries() {
    let dir = example(WIDE_LIMITS);
    // A request holds the one connection for over 10 ms.
    let script = r#"sed -i 's/"4s"/"3s"/; s/rate: /rate: 40 * /' load.js
        $PB limit s.yaml --network wan --vary RATE=1..4 --repeats 1 --out out"#;
    dir.write(
        "s.yaml",
        &dir.read("s.yaml")
            .replace("response_p99 < 200ms", "response_p99 < 600ms")
            .replace("  - custom_p99 < 200ms\n", ""),
    );
    shell(&dir, script).assert_exit_code(0);
    let found = &dir.json("out/limit.json")[0];
    assert!(
        matches!(found["fails"].as_f64(), Some(2.0..=3.0)) && found["passes"].is_number(),
        "{found}"
    );
}

#[test]
#[ignore = "needs Docker"]
fn an_image_with_no_command_runs_as_its_maker_meant() {
    let scenario = "hosts: [a, b]\nnetworks: { n: { delay: 5ms } }\nwarmup: 0s\nworkloads:\n  protocol: command\n  roles:
    server: { hosts: a, image: IMAGE, files: [extra.txt], ready: { tcp: 80 } }
    load: { hosts: b, image: IMAGE, command: [sh, -c, 'id -u; wget -q a; true'], until: exit }";
    let dir = TestDir::new(&[scenario, WIDE_LIMITS]);
    dir.write("extra.txt", "");
    shell(&dir, "sed -i s/IMAGE/$SHELL_IMAGE/ s.yaml; $PB run s.yaml --out out")
        .assert_output_contains("1 of 1 trials valid");
    let log = dir.read("out/logs/trial-1/a.server.log");
    assert!(
        log.starts_with("70\n/etc\n")
            && ["COLOUR=red\n", "extra.txt\n", "passwd\n"].iter().all(|it| log.contains(it)),
        "{log}"
    );
    assert!(dir.read("out/logs/trial-1/b.load.log").starts_with("0\n"));
    dir.run("run s.yaml --backend netns")
        .assert_exit_code(2)
        .assert_output_contains("use Docker or Podman");
}

#[test]
#[ignore = "needs Compose"]
fn what_cannot_be_honoured_is_refused_by_name() {
    let dir = TestDir::new(&[ON_A_WAN]);
    for (keys, more, says) in [
        ("network_mode: host", "", "`network_mode: host`"),
        ("privileged: true", "", "`privileged`"),
        ("devices: [/dev/null]", "", "`devices`"),
        (
            "volumes: ['real:/data']",
            "volumes: { real: { external: true } }",
            "the external volume `real`",
        ),
        (
            "volumes: ['real:/data']",
            "volumes: { real: { driver_opts: { device: /srv } } }",
            "`driver_opts` of the volume `real`",
        ),
        ("volumes: ['/var/run/docker.sock:/socket']", "", "the bind mount of /var/run/docker.sock"),
        (
            "networks: [outer]",
            "networks: { outer: { external: true } }",
            "the external network `outer`",
        ),
        ("imag: x", "", "Compose cannot read"),
    ] {
        dir.write("compose.yaml", &format!("services: {{ api: {{ image: x, {keys} }} }}\n{more}"));
        for version in VERSIONS {
            shell_with(&dir, version, "$PB plan s.yaml")
                .assert_exit_code(2)
                .assert_output_contains(says)
                .assert_output_contains("s.yaml:4");
        }
    }
    dir.shell("PATH=/nowhere $PB plan s.yaml")
        .finish()
        .assert_exit_code(2)
        .assert_output_contains("Compose is not installed");
}

#[test]
#[ignore = "needs Docker and Compose"]
fn init_writes_a_scenario_that_runs_as_it_stands() {
    let web = "services:\n  web: { image: $SHELL_IMAGE }\n";
    let load = "  load: { image: $SHELL_IMAGE, command: ['wget -q -O- web/passwd || true'] }";
    for (services, p50) in [
        (web.to_owned(), None),
        (format!("{web}{load}").replace("}\n", ", command: ['httpd -f'] }\n"), Some(80.0)),
    ] {
        let dir = TestDir::new(&[]);
        dir.write("compose.yaml", &services);
        dir.write("limits", WIDE_LIMITS);
        shell(&dir, "$PB init; cat limits >>paddlebench.yaml; $PB run paddlebench.yaml --duration 2s --out out").assert_exit_code(0);
        let [_, wan] = dir.n_trials("out");
        match p50 {
            Some(ms) => _ = wan.has("response_p50_ms", ms..ms + 70.0 + wan.number("late_max_ms")),
            None => assert!(dir.read("paddlebench.yaml").contains("# roles:")),
        }
    }
}

#[test]
#[ignore = "needs Podman and Compose"]
fn podman_builds_and_runs_a_project() {
    let dir = with_keys("");
    // The sandbox has no control groups to set limits in.
    let compose = dir
        .read("compose.yaml")
        .replace("    cpus: 0.1\n", "")
        .replace("    mem_limit: 64m\n", "")
        .replace("while :; do :; done", "sleep 99");
    dir.write(
        "compose.yaml",
        &compose.replacen("image: ${SHELL_IMAGE}", "build: { context: site, network: none }", 1),
    );
    dir.write("site/Dockerfile", "FROM docker.io/library/shell\nENV COLOUR=blue\n");
    shell(&dir, "docker save $SHELL_IMAGE >shell.tar").assert_exit_code(0);
    let script = r#"install_podman
        podman tag "$(podman load -qi shell.tar | sed 's/.* //')" docker.io/library/shell
        SHELL_IMAGE=docker.io/library/shell PATH=$ROOT/target/rig/compose/bin:$PATH $PB run s.yaml --out out
        within 15 podman_is_empty
        within 15 sh -c '! podman images | grep paddlebench-built'
        [ -z "$(podman volume ls -q)" ]"#;
    crate::daemons::with_daemons(&dir, script);
    assert!(dir.read("out/logs/trial-1/web.web.log").contains("0 /site web blue"));
    edge(&dir, "out", "1 response load").has("done", 30.0..=30.0).has("min", 20.0..30.0);
}
