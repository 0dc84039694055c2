//! Each side of a gate runs its own code, or there is no verdict.

use crate::rig::{TestDir, WIDE_LIMITS};

mod programs {
    use super::*;

    #[test]
    #[ignore = "needs git, Python and network namespaces"]
    fn every_way_into_an_ordinary_users_checkout_leads_to_the_side() {
        let own = ["path", "editable", "absolute", "linked", "source"];
        let names = own.iter().chain(&["dependency", "node"]);
        let extract = Vec::from_iter(names.map(|name| format!("{name}: '{name}=(.)'"))).join(", ");
        let dir = TestDir::new(&[
            "hosts: 2\nnetworks: { n: {} }\nwarmup: 0s\ndirectory: repo",
            &format!(
                "workloads: {{ protocol: command, command: sh -e main.sh, until: exit, extract: {{ {extract} }} }}"
            ),
            WIDE_LIMITS,
        ]);
        dir.write("routes.sh", include_str!("routes.sh"));
        dir.as_ordinary_user("sh routes.sh").assert_exit_code(0);
        for (side, version) in [("code", 2.0), ("code/base", 1.0)] {
            let [trial] = dir.n_trials(side);
            for name in own {
                trial.has(&format!("custom_{name}_max"), version..=version);
            }
            trial.has("custom_dependency_max", 7.0..=7.0).has("custom_node_max", 7.0..=7.0);
        }
        assert_eq!(dir.read("mode"), "700\n");

        let checksum = |side: &str| dir.json(&format!("{side}/run.json"))["checksum"].take();
        assert_eq!(checksum("docs"), checksum("docs/base"));
        assert_ne!(checksum("code"), checksum("code/base"));
        let covered = dir.json("docs/run.json")["checksum_of"].to_string();
        assert!(covered.contains("src/app.py") && !covered.contains("source.sh"), "{covered}");
    }

    #[test]
    #[ignore = "needs git, Python and network namespaces"]
    fn code_that_the_sides_would_share_gives_no_pass() {
        let dir = TestDir::new(&[]);
        dir.sh(r#"mkdir bin repo; cd repo; git init -q; printf 'built\n.venv\n' >.gitignore; echo 1 >version
            git add .; git commit -qm base; echo 2 >version
            mkdir built; printf '#!/bin/sh\n' | tee built/true >../bin/tool; chmod +x built/true ../bin/tool"#);
        let install = |venv: &str| {
            format!(
                r#"/usr/bin/python3 -m venv --without-pip {venv}; cd {venv}/lib/*/site-packages; mkdir app-1.dist-info
                echo '{{"url": "file://'$OLDPWD'", "dir_info": {{}}}}' >app-1.dist-info/direct_url.json; cd $OLDPWD"#
            )
        };
        for (set_up, command, flags, code, says) in [
            (":", "true", "", 2, "lacks built/true"),
            (":", "tool", "", 4, "used nothing from the checkout"),
            (":", "tool", "--build \"cat version >>$PWD/../bin/tool\"", 4, "both builds write"),
            (&install("../venv"), "../venv/bin/python version", "", 4, "holds a copy of app-1"),
            (&install(".venv"), "cat version", "", 2, "your own build of app-1"),
            (":", "cat version", "--build 'touch .venv/lib/*/*/app*/*'", 0, "Verdict: passed"),
        ] {
            let workload =
                format!("workloads: {{ protocol: command, command: {command}, until: exit }}");
            let rest = "hosts: 2\nnetworks: { n: {} }\nwarmup: 0s\nrepeats: 1\ndirectory: repo\nbudgets: [run_time < 1min]";
            dir.write("s.yaml", &[&workload, rest, WIDE_LIMITS].join("\n"));
            let gate = format!(
                "PATH=$PWD/built:$PWD/../bin:$PATH $PB gate ../s.yaml --base HEAD --backend netns {flags}"
            );
            dir.shell(&format!("cd repo; {set_up}\n{gate}"))
                .finish()
                .assert_exit_code(code)
                .assert_output_contains(says);
        }
    }
}

mod postgres {
    use super::*;

    #[test]
    #[ignore = "needs a Docker daemon and PostgreSQL"]
    fn a_slower_function_in_the_schema_fails_and_the_users_tags_stay() {
        let dir = TestDir::new(&[
            "hosts: [db, app]\nnetworks: { n: {} }\nwarmup: 0s\nrepeats: 3\nbudgets: [run_time < baseline + 600ms]
workloads:
  - protocol: command
    image: IMAGE
    roles:
      server: { hosts: db, command: [sh, -c, 'chown postgres /data; exec su postgres -c \"sh -e /start.sh\"'], ready: { log: ready to accept } }
      query: { hosts: app, after: server, until: exit, command: psql -h db -U postgres -c 'select score()' }",
            WIDE_LIMITS,
        ]);
        dir.write("postgres.sh", include_str!("postgres.sh"));
        dir.shell("sh postgres.sh")
            .finish()
            .assert_exit_code(0)
            .assert_output_contains("Both sides ran the same bytes (the image")
            .assert_output_contains("same exit 0")
            .assert_output_contains("slower exit 1");
        assert_eq!(dir.outcomes("slower"), ["failed"]);
    }
}
