//! `play` and `exec`, in tmux.

use crate::rig::TestDir;

const TMUX: &str = r#"
    t() { tmux -S socket "$@"; }
    trap 't kill-server' EXIT
    t -f /dev/null new-session -d -x 80 -y 30 sh
    shows() {
        for _ in $(seq 200); do t capture-pane -p | grep -q "$1" && return; sleep 0.1; done
        t capture-pane -p
        return 1
    }
    "#;

const PLAY: &str = r#"
paddle() { t capture-pane -p | sed -n 27p; }
    play() {
        t send-keys "clear; stty -g >before; sh -c 'echo \$\$ >pid; exec $PB play --backend netns'; echo exit \$?; stty -g >after" Enter
        shows 'you 0 : 0 bot'
    }
    restored() {
        shows "^exit $1"
        sleep 0.2
        cmp before after
        [ "$(t display -p '#{alternate_on} #{cursor_flag}')" = '0 1' ]
    }

    play
    at_home=$(paddle)
    t send-keys Left p i + +
    shows 'prediction off   i interpolation off   + - delay 100 ms'
    sleep 1
    [ "$(paddle)" != "$at_home" ]
    t send-keys q
    restored 0

    play; t send-keys C-c; restored 130
    for signal in TERM HUP QUIT; do play; kill -$signal $(cat pid); restored 130; done
    play; kill -KILL $(pgrep -P $(cat pid) -f host=server); restored 3
    shows 'the agent on server died'"#;

const SHELL_ON_A_HOST: &str = r#"
t send-keys "stty -g >before; $PB lab s.yaml --backend netns -- $PB exec h2 -- bash --norc; echo exit \$?; stty -g >after" Enter
shows '^bash-'
t send-keys 'echo $(hostname) $(stty size)' Enter
shows '^h2 30 80'
t resize-window -x 100 -y 20
t send-keys 'echo sleeping; sleep 99' Enter
shows '^sleeping'
sleep 0.2
t send-keys C-z
shows Stopped
t send-keys 'kill -9 %1; stty size' Enter
shows '^20 100'
t send-keys 'exit 7' Enter
shows '^exit 7'
until [ -s after ]; do sleep 0.1; done
cmp before after"#;

#[test]
#[ignore = "needs tmux and network namespaces"]
fn exec_gives_a_shell_its_terminal_with_job_control_and_resizing() {
    TestDir::new(&["hosts: 2\nnetworks: { bare: {} }"]).sh(&[TMUX, SHELL_ON_A_HOST].concat());
}

#[test]
#[ignore = "needs tmux and network namespaces"]
fn play_takes_keys_and_restores_the_terminal_on_every_exit() {
    let dir = TestDir::new(&[]);
    dir.sh(&format!("export LANG=C.UTF-8\n{TMUX}{PLAY}"));
    dir.run("play").assert_exit_code(2).assert_output_contains("needs a terminal");
}
