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

    #[test]
    #[ignore = "needs git, Python, a C compiler and network namespaces"]
    fn no_change_is_lost_on_its_way_to_the_programs() {
        let node = r#"mkdir -p node_modules/lib; echo 'echo v=1' >node_modules/lib/index"#;
        let package = |source: &str| {
            format!(r#"echo '{{"dependencies": {{"lib": "{source}"}}}}' >package.json"#)
        };
        let (slow, library) =
            ("echo 'echo v=9' >p.sh", "echo 'int v() { return N; }' | sed s/N/$n/ >l.c");
        let link = "cc -shared l.c -o $OUT/libl.so; cc m.c -o app -L$OUT -ll -Wl,-rpath,$OUT";
        #[rustfmt::skip]
        let cases = [
            (format!("{node}; {}", package("1")), package("2"), "sh node_modules/lib/index", "", 4, "both sides used your node_modules"),
            (format!("{node}; {}", package("1")), package("2"), "sh p.sh", "", 0, "Verdict: passed"),
            (format!("{node}; {}", package("1")), package("2"), "sh node_modules/lib/index", "echo echo v=$(tr -dc 0-9 <package.json) >node_modules/lib/index", 1, "baseline 1"),
            (format!("{node}; mkdir lib; {}", package("file:lib")), slow.into(), "sh node_modules/lib/index", "", 2, "your own build of lib"),
            (":".into(), format!("git update-index --assume-unchanged p.sh; {slow}"), "sh p.sh", "", 1, "-dirty"),
            ("echo '. ./inner/p.sh || . ./p.sh' | sed 's/^/cd .; command /' >m.sh".into(), format!("git init -q inner; cd inner; {slow}; cd .."), "sh m.sh", "", 1, "baseline 1"),
            (":".into(), slow.into(), "sh out/p.sh", "mkdir out; git archive HEAD | tar -xC out", 4, "commit them"),
            ("git init -q sub; git -C sub commit -qm 1 --allow-empty".into(), "git -C sub commit -qm 2 --allow-empty".into(), "sh p.sh", ":", 4, "take sub from git"),
            ("echo '. $OUT/lib.sh' >m.sh".into(), slow.into(), "sh m.sh", "cp p.sh $OUT/lib.sh", 4, "both builds write"),
            (format!(r#"n=1; {library}; echo 'int v(), printf(const char *, ...); int main() {{ printf("v=%d", v()); }}' >m.c; echo '{link}' >make"#), format!("n=9; {library}"), "./app", "sh make", 4, "libl.so"),
            ("ln -s $OUT data; echo '[ -e data/c ] || cp p.sh data/c; . data/c' >m.sh".into(), slow.into(), "sh m.sh", "", 1, "baseline 1"),
        ];
        for (base, change, command, build, code, says) in cases {
            let dir = TestDir::new(&[
                "hosts: 2\nnetworks: { n: {} }\nwarmup: 0s\nrepeats: 2\ndirectory: repo",
                WIDE_LIMITS,
                &format!(
                    "workloads: {{ protocol: command, command: {command}, until: exit, extract: {{ v: 'v=(.)' }} }}"
                ),
                "budgets: [custom_v_max < baseline + 20%]",
            ]);
            let flags = if build.is_empty() { String::new() } else { format!("--build '{build}'") };
            dir.shell(&format!("mkdir repo outside; export OUT=$PWD/outside; cd repo; git init -q; echo node_modules >.gitignore
                echo 'echo v=1' >p.sh; {base}; git add . 2>/dev/null; git commit -qm base; {change}
                $PB gate ../s.yaml --base HEAD --backend netns --out ../out {flags}"))
                .finish()
                .assert_exit_code(code)
                .assert_output_contains(says);
        }
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn a_call_whose_output_is_cut_is_unknown_and_artifacts_of_one_name_are_both_kept() {
        let dir = TestDir::new(&["hosts: 2\nnetworks: { n: {} }\nwarmup: 0s\nrepeats: 1\nduration: 0.5s", WIDE_LIMITS,
            "workloads: { protocol: command, roles: { c: { hosts: h1, command: sh call.sh, every: 200ms, extract: { v: 'v=(.)' },
                artifacts: [r, $PADDLEBENCH_SCRATCH/r] } } }\nbudgets: [custom_v_max < 5]"]);
        dir.write("call.sh", "echo here >r; echo there >$PADDLEBENCH_SCRATCH/r; echo v=1; yes | head -c 300000; echo v=9");
        dir.run("run s.yaml --backend netns --out out").assert_exit_code(4);
        assert_eq!(dir.sh("cat out/artifacts/trial-1/*/r*"), "here\nthere\n");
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
            .assert_output_contains("slower exit 1")
            .assert_output_contains("has changed, but both sides would run your own build of")
            .assert_output_contains("unbuilt exit 4");
        assert_eq!(dir.outcomes("slower"), ["failed"]);
    }
}
