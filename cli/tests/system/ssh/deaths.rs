use super::{UDP, dir};
use crate::rig::{ASYMMETRIC, WIDE_LIMITS};

const PRELUDE: &str = r#"
    # `clean` must not find what other tests leave.
    mkdir tmp; export TMPDIR=$PWD/tmp
    allow_sudo; machine 1; machine 2
    before=$(network_of 1; network_of 2)
    is_clean() { ! agents && ! pgrep -x ssh && [ "$(network_of 1; network_of 2)" = "$before" ]; }
    # Gives $run, once its first trial is done and its second is shaped.
    start() {
        set -m
        "$PB" run s.yaml --backend ssh --inventory inventory.yaml --ssh-config ssh_config --ssh-wait 0s --out "$1" 2>"$1.log" &
        run=$!
        within 60 grep -F '[1/2]' "$1.log"
        within 10 is_shaped 2
    }
"#;

fn two_trials() -> crate::rig::TestDir {
    dir(WIDE_LIMITS, &[ASYMMETRIC, UDP, "repeats: 2"], &["ssh: root@vm1", "ssh: guest@vm2"])
}

#[test]
#[ignore = "needs sshd"]
fn however_the_controller_ends_nothing_is_left_and_the_run_resumes() {
    let dir = two_trials();
    let script = r#"
        for death in INT TERM KILL; do
            start $death
            kill -$death $run
            wait $run || echo "$death exit $?"
            within 15 is_clean
        done
        sed 's/h1:/h0:/; s/h2:/h1:/; s/h0:/h2:/' inventory.yaml >swapped.yaml
        "$PB" run --resume --out INT --inventory swapped.yaml --ssh-config ssh_config || echo "swapped exit $?"
        sed -i '/tool_version/s/: ".*"/: "0.0.1"/' TERM/run.json
        pb run --resume --out TERM
        pb run --resume --out KILL"#;
    dir.in_sandbox(&[PRELUDE, script].concat())
        .assert_output_contains("INT exit 130")
        .assert_output_contains("TERM exit 130")
        .assert_output_contains("INT was run with h1 at 192.0.2.1, not 192.0.2.2")
        .assert_output_contains("swapped exit 2")
        .assert_output_contains("TERM was run by version 0.0.1")
        .assert_output_contains("run exit 0");
    assert_eq!(["INT", "TERM", "KILL"].map(|folder| dir.trials(folder).len()), [1, 1, 2]);
}

#[test]
#[ignore = "needs sshd"]
fn a_dropped_connection_leaves_nothing_and_keeps_finished_trials() {
    let dir = two_trials();
    let script = r#"
        start out
        nft 'add table cut; add chain cut in { type filter hook input priority 0; }; add rule cut in iif to2 drop
             add chain cut out { type filter hook output priority 0; }; add rule cut out oif to2 drop'
        is_alone() { ! agents h2 && ! is_shaped 2; }
        within 15 is_alone
        wait $run || echo "run exit $?"
        within 5 is_clean
        cat out.log"#;
    dir.in_sandbox(&[PRELUDE, script].concat())
        .assert_output_contains("the agent on h2 died")
        .assert_output_contains("run exit 3");
    dir.trials("out")[0].assert_contains("valid", "true");
}

#[test]
#[ignore = "needs sshd"]
fn clean_removes_what_a_killed_agent_left_and_spares_a_live_run() {
    let script = r#"
        start out
        kill -STOP $run
        pb clean
        is_shaped 2
        # These include its ssh client, whose death would let a running agent clean up.
        doomed=$(agents h2); kill -STOP $doomed; kill -KILL $doomed $run
        within 15 eval '! agents'
        is_shaped 2
        pb clean
        within 5 is_clean"#;
    two_trials()
        .in_sandbox(&[PRELUDE, script].concat())
        .assert_output_contains("Nothing was left behind. clean exit 0")
        .assert_output_contains("Removed the filters on eth0 of h2. clean exit 0");
}
