//! The GitHub action under act, in a namespace with no way out.

use crate::rig::{Outcome, ROOT, TestDir, WIDE_LIMITS};

/// The program takes as many seconds as its two parts add up to.
const SCENARIO: &str = "hosts: 2
networks: { n: {} }
workloads: [{ protocol: command, command: sh game.sh, until: exit }]
warmup: 0s
repeats: 3
budgets: [run_time < baseline + 250ms]";

/// Runs `script` beside a repository with the manual's workflow, whose `build` is `inputs` instead.
fn with_workflow(dir: &TestDir, inputs: &[&str], script: &str) -> Outcome {
    let manual = include_str!("../../../../docs/guides/ci.md");
    let workflow = manual.split("```yml\n").nth(1).unwrap().split("```").next().unwrap();
    let inputs = inputs.join("\n          ");
    dir.write("workflow.yml", &workflow.replace("build: cargo build --release", &inputs));
    dir.write("github.py", include_str!("github.py"));
    dir.in_sandbox(&format!("ROOT={ROOT}\n{}\n{script}", include_str!("repository.sh")))
}

fn comments<const N: usize>(dir: &TestDir, name: &str) -> [String; N] {
    let all = dir.json(&format!("{name}.json"));
    crate::rig::exactly(
        all.as_array().unwrap().iter().map(|it| it["body"].as_str().unwrap().to_owned()).collect(),
    )
}

#[test]
#[ignore = "needs act"]
fn a_pull_request_is_compared_with_main_as_it_is_now() {
    let dir = TestDir::new(&[SCENARIO, WIDE_LIMITS]);
    // Against the event's own base, each would get the opposite verdict.
    let script = "on_main 'echo 1.3 >theirs'
        echo more >>game/README
        pull_request docs may-write
        on_main 'echo 0 >theirs'
        echo 0.7 >game/ours
        pull_request slower may-write";
    with_workflow(&dir, &["arguments: --repeats auto"], script)
        .assert_output_contains("docs: success")
        .assert_output_contains("slower: failure");
    let [[docs], [slower]] = ["docs", "slower"].map(|name| comments(&dir, name));
    assert!(docs.contains("Verdict: passed") && docs.contains("same bytes"), "{docs}");
    assert!(slower.contains("Verdict: failed"), "{slower}");
}

#[test]
#[ignore = "needs act"]
fn forks_errors_matrices_and_no_verdict_end_the_job_as_documented() {
    let dir = TestDir::new(&[SCENARIO, WIDE_LIMITS]);
    // One repeat cannot decide a relative budget.
    let inputs = [
        "build: cat README; test ! -s ours",
        "arguments: --repeats 1 --label '$(touch ~/injected) x'",
    ];
    let script = r#"pull_request strict may-write
        echo '          fail-on-no-verdict: false' >>game/.github/workflows/latency.yml
        pull_request fork read-only
        echo 1 >game/ours; echo s3cret >game/README
        sed -i 's/^    runs-on.*/&\n    strategy: { fail-fast: false, max-parallel: 1, matrix: { leg: [a, b] } }/' game/.github/workflows/*
        pull_request unbuilt may-write
        echo >>"$release/$archive"
        pull_request tampered may-write"#;
    with_workflow(&dir, &inputs, script)
        .assert_output_contains("cannot comment (HTTP Error 403")
        .assert_output_contains("fork: success")
        .assert_output_contains("strict: failure")
        .assert_output_contains("the build of the change")
        .assert_output_contains("unbuilt: failure")
        .assert_output_contains("The archive does not match its checksum")
        .assert_output_contains("tampered: failure");
    assert_eq!(dir.read("fork.json"), dir.read("strict.json"));
    let [strict, one_leg, other_leg] = comments(&dir, "unbuilt");
    assert!(strict.contains("Verdict: no verdict"), "{strict}");
    for leg in [one_leg, other_leg] {
        assert!(
            leg.contains("could not finish")
                && leg.contains("/actions/runs/")
                && !leg.contains("s3cret"),
            "{leg}"
        );
    }
    assert_eq!(dir.read("tampered.json"), dir.read("unbuilt.json"));
}

#[test]
#[ignore = "needs git"]
fn the_base_is_fetched_and_a_full_clone_stays_full() {
    let dir = TestDir::new(&[]);
    dir.sh("git init -qb main origin; cd origin
        commit() { for name; do git commit -q --allow-empty -m $name; done; }
        commit 1 2 3 4 5; git branch topic; commit 6 7
        git checkout -q topic; commit a b; git checkout -qb merged main; git merge -q --no-edit topic");
    for (branch, variables, expected) in [
        ("main", "GATE_BASE=HEAD~3", "4"),
        ("topic", "GATE_BASE=origin/main~1", "6"),
        ("topic", "EARLIER_COMMIT=0000", "a"),
        ("topic", "PULL_REQUEST=7", "5"),
        ("merged", "PULL_REQUEST=7 EARLIER_COMMIT=$(git -C ../origin rev-parse main~2)", "7"),
    ] {
        for (depth, is_shallow) in [("--depth 1", ""), ("", "false")] {
            let found = dir.sh(&format!(
                "rm -rf clone; git clone -q --single-branch -b {branch} {depth} file://$PWD/origin clone; cd clone
                export GATE_BASE= PULL_REQUEST= EARLIER_COMMIT= TARGET_BRANCH=main PROPOSED_COMMIT=$(git -C ../origin rev-parse topic)
                git log -1 --format=%s $({variables} {ROOT}/action/base.sh); git rev-parse --is-shallow-repository"
            ));
            assert!(
                found.starts_with(&format!("{expected}\n{is_shallow}")),
                "{branch} {variables} {depth}: {found}"
            );
        }
    }
}
