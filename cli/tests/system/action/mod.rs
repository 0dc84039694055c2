//! The GitHub action under act, in a namespace with no way out.

use crate::rig::{Outcome, ROOT, TestDir, WIDE_LIMITS, limits};

const SCENARIO: &str = "hosts: 2
networks: { wan: { delay: 10ms } }
workloads: [{ protocol: command, command: python3 udp_game.py, files: [udp_game.py] }]
warmup: 0.1s
duration: 1s
budgets: [latency_p50 < baseline + 5%]";

/// Runs `script` beside a repository with the manual's workflow, whose `build` is `inputs` instead.
fn with_workflow(dir: &TestDir, inputs: &[&str], script: &str) -> Outcome {
    let manual = include_str!("../../../../docs/guides/ci.md");
    let workflow = manual.split("```yml\n").nth(1).unwrap().split("```").next().unwrap();
    let inputs = inputs.join("\n          ");
    dir.write("workflow.yml", &workflow.replace("build: cargo build --release", &inputs));
    dir.write("github.py", include_str!("github.py"));
    dir.in_sandbox(&format!("ROOT={ROOT}\n{}\n{script}", include_str!("repository.sh")))
}

fn only_comment(dir: &TestDir, name: &str) -> String {
    let comments = dir.json(&format!("{name}.json"));
    assert_eq!(comments.as_array().unwrap().len(), 1, "{comments}");
    comments[0]["body"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs act"]
fn timed_a_slower_pull_request_fails_and_one_comment_shows_the_latest_verdict() {
    let dir = TestDir::new(&[SCENARIO, limits()]);
    let script = r#"pull_request unchanged may-write
        sed -i 's/"WORK_MS", "0"/"WORK_MS", "2"/' game/udp_game.py
        pull_request slower may-write"#;
    with_workflow(&dir, &["max-time: 1min"], script)
        .assert_output_contains("unchanged: success")
        .assert_output_contains("slower: failure");
    let [unchanged, slower] = ["unchanged", "slower"].map(|name| only_comment(&dir, name));
    assert!(
        unchanged.contains("Verdict: passed") && unchanged.contains("same bytes"),
        "{unchanged}"
    );
    for part in ["Verdict: failed", "| 12.", "(baseline 10."] {
        assert!(slower.contains(part), "{slower}");
    }
}

#[test]
#[ignore = "needs act"]
fn forks_errors_and_no_verdict_end_the_job_as_documented() {
    let dir = TestDir::new(&[SCENARIO, WIDE_LIMITS]);
    // One repeat cannot decide a relative budget.
    let inputs =
        ["build: test ! -s broken", "arguments: --repeats 1 --label '$(touch ~/injected) x'"];
    let script = r#"pull_request strict may-write
        echo '          fail-on-no-verdict: false' >>game/.github/workflows/latency.yml
        pull_request fork read-only
        echo yes >game/broken; git -C game add broken
        pull_request unbuilt may-write
        echo >>"$release/$archive"
        pull_request tampered may-write"#;
    with_workflow(&dir, &inputs, script)
        .assert_output_contains("cannot comment (HTTP Error 403")
        .assert_output_contains("fork: success")
        .assert_output_contains("strict: failure")
        .assert_output_contains("unbuilt: failure")
        .assert_output_contains("The archive does not match its checksum")
        .assert_output_contains("tampered: failure");
    assert_eq!(dir.read("fork.json"), dir.read("strict.json"));
    assert!(only_comment(&dir, "strict").contains("Verdict: no verdict"));
    assert!(only_comment(&dir, "unbuilt").contains("the build of the change"));
    assert_eq!(dir.read("tampered.json"), dir.read("unbuilt.json"));
}
