//! `gate`, on a repository that holds the example game.

use rustix::process::Signal;

use crate::rig::{TestDir, WIDE_LIMITS, eventually, limits, signal};

const SCENARIO: &str = "hosts: 2
networks: { wan: { delay: 20ms } }
workloads: [{ protocol: command, command: python3 udp_game.py, files: [udp_game.py] }]
warmup: 0.1s
duration: 0.5s
budgets: [latency_p50 < baseline + 5%]";
const GATE: &str = "TMPDIR=$PWD/../tmp exec $PB gate s.yaml --backend netns";
/// Everything in the repository, git's own files included.
const CHECKSUM: &str = "find repo -type f | sort | xargs sha256sum; find repo tmp | sort";

/// With one commit in `repo`, and an empty `tmp` for the worktrees.
fn repository(limits: &str) -> TestDir {
    let dir = super::dir(&[SCENARIO, limits]);
    dir.sh("mkdir tmp repo; mv s.yaml udp_game.py repo; git init -qb main repo");
    commit(&dir, ":");
    dir
}

fn commit(dir: &TestDir, edit: &str) {
    dir.sh(&format!("cd repo; {edit}; git add -A; git commit -q --allow-empty -m change"));
}

fn gate(dir: &TestDir, flags: &str) -> crate::rig::Outcome {
    dir.shell(&format!("cd repo; {GATE} {flags}")).finish()
}

fn origin(dir: &TestDir, folder: &str) -> serde_json::Value {
    dir.json(&format!("{folder}/run.json"))
}

#[test]
#[ignore = "needs git, Python and network namespaces"]
fn timed_an_uncommitted_slowdown_fails_and_the_same_bytes_pass_with_a_note() {
    let dir = repository(limits());
    gate(&dir, "--base main --out ../same --max-time 1min")
        .assert_exit_code(0)
        .assert_output_contains("Both sides ran the same bytes (udp_game.py)");

    dir.sh("sed -i 's/\"WORK_MS\", \"0\"/\"WORK_MS\", \"5\"/' repo/udp_game.py");
    let before = dir.sh(CHECKSUM);
    let outcome = gate(&dir, "--base main --out ../slow --max-time 1min --build 'touch built'");
    assert!(!outcome.assert_exit_code(1).stdout.contains("same bytes"));
    assert_eq!(dir.sh(CHECKSUM), before);

    let (change, base) = (origin(&dir, "slow"), origin(&dir, "slow/base"));
    assert_eq!(base["commit"], dir.sh("git -C repo rev-parse HEAD").trim());
    assert_eq!((&change["dirty"], &base["dirty"]), (&true.into(), &false.into()));
    assert_eq!(base["checksum"], origin(&dir, "same")["checksum"]);
    assert_ne!(base["checksum"], change["checksum"]);
    dir.rows("slow/comparison.csv")[0].has("latency_p50_ms", 25.0..26.0);
    dir.rows("slow/base/comparison.csv")[0].has("latency_p50_ms", 20.0..21.0);
    dir.run("check slow").assert_exit_code(1);
}

#[test]
#[ignore = "needs git, Python and network namespaces"]
fn the_sides_take_turns_and_each_runs_its_own_build() {
    let dir = repository(WIDE_LIMITS);
    let log = dir.path("turns");
    let command = "s|command: python3.*] }|command: ./game }|";
    commit(&dir, &format!("sed -i '{command}' s.yaml; echo game >.gitignore; echo old >version"));
    commit(&dir, "echo new >version");
    dir.write(
        "build.sh",
        &format!(
            "printf '#!/bin/sh\\n[ $PADDLEBENCH_HOST = h2 ] || echo %s >>{}\\nexec python3 udp_game.py' \
             $(cat version) >game; chmod +x game",
            log.display()
        ),
    );
    let build = dir.path("build.sh");
    let flags = format!("--base HEAD~ --repeats 2 --no-budgets --build 'sh {}'", build.display());
    gate(&dir, &format!("{flags} --out ../out")).assert_exit_code(0);
    // A trial that was tried again ran its side twice in a row.
    let turns = dir.read("turns");
    let mut turns: Vec<&str> = turns.lines().collect();
    let attempts = dir.rows("out/summary.csv").len() + dir.rows("out/base/summary.csv").len();
    assert_eq!(turns.len(), attempts);
    turns.dedup();
    assert_eq!(turns, ["new", "old", "new", "old"]);
}

#[test]
#[ignore = "needs git"]
fn what_prevents_a_comparison_is_named_and_is_no_pass() {
    let dir = repository("");
    commit(&dir, "mv udp_game.py ..");
    commit(&dir, "mv ../udp_game.py .");
    let before = dir.sh(CHECKSUM);
    for (flags, code, message) in [
        ("--base HEAD~", 2, "lacks udp_game.py"),
        ("--base nowhere", 2, "there is no commit `nowhere`"),
        ("--base=--all", 2, "there is no commit `--all`"),
        ("--base HEAD~ --build 'test -e udp_game.py'", 3, "the build of the base"),
        ("--base HEAD --build 'false; true'", 3, "the build of the change"),
    ] {
        gate(&dir, flags).assert_exit_code(code).assert_output_contains(message);
    }
    assert_eq!(dir.sh(CHECKSUM), before);

    dir.sh("mv repo full; git clone -q --depth 1 file://$PWD/full repo");
    gate(&dir, "--base HEAD~2").assert_exit_code(2).assert_output_contains("a shallow clone");
    dir.sh("rm -rf repo/.git");
    gate(&dir, "--base HEAD").assert_exit_code(2).assert_output_contains("needs a git checkout");
}

#[test]
#[ignore = "needs git, Python and network namespaces"]
fn a_killed_gate_leaves_nothing_behind_and_resumes_only_with_the_same_code() {
    let dir = repository(WIDE_LIMITS);
    let before = dir.sh(CHECKSUM);
    // The script fails if a file vanishes while it runs.
    let is_as_before = || dir.shell(CHECKSUM).finish().stdout == before;
    let mut building =
        dir.shell(&format!("cd repo; {GATE} --base HEAD --build 'echo began >&2; sleep 61'"));
    building.wait_for("\nbegan");
    let sleeper = building.descendants().into_iter().find(|(_, line)| line.contains("sleep 61"));
    signal(building.pid(), Signal::KILL);
    eventually(10, "no worktree", is_as_before);
    eventually(10, "no build", || !crate::rig::is_alive(sleeper.as_ref().unwrap().0));

    let flags = "--base HEAD --repeats 3 --no-budgets --out ../out";
    let running = dir.shell(&format!("cd repo; {GATE} {flags}"));
    eventually(60, "a trial of each side", || {
        std::fs::read_to_string(dir.path("out/base/summary.csv")).is_ok_and(|it| it.contains("wan"))
    });
    signal(running.pid(), Signal::KILL);
    eventually(10, "no worktree", is_as_before);

    dir.run("run --resume --out out").assert_exit_code(2).assert_output_contains("of a gate");
    dir.sh("echo >>repo/udp_game.py");
    let resume = format!("{flags} --resume");
    gate(&dir, &resume).assert_exit_code(2).assert_output_contains("udp_game.py has changed");
    dir.sh("git -C repo checkout -q .");
    gate(&dir, &resume).assert_exit_code(0);
    assert_eq!([dir.trials("out").len(), dir.trials("out/base").len()], [3, 3]);
}

#[test]
#[ignore = "needs git and network namespaces"]
fn a_built_in_protocol_runs_on_each_sides_own_agent() {
    let dir = repository(WIDE_LIMITS);
    commit(&dir, "sed -i 's/protocol: command.* }/protocol: probe, transport: udp }/' s.yaml");
    let flags = "--base HEAD~ --repeats 1 --no-budgets --build";
    // The base's agent differs by a byte, or is not an agent.
    let build = "mkdir -p target/release; cd target/release; cp $PB-agent-native paddlebench-agent; \
                 grep -q probe ../../s.yaml ||";
    gate(&dir, &format!("{flags} '{build} echo >>paddlebench-agent' --out ../out"))
        .assert_exit_code(0);
    assert_ne!(origin(&dir, "out")["checksum"], origin(&dir, "out/base")["checksum"]);
    assert_eq!(origin(&dir, "out")["checksum_of"][0], "target/release/paddlebench-agent");
    gate(&dir, &format!("{flags} '{build} cp /bin/false paddlebench-agent' --out ../broken"))
        .assert_exit_code(3)
        .assert_output_contains("in a trial of the base");
}
