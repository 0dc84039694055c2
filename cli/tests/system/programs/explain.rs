//! `explain` on a game with planted faults, and what a failed comparison says besides.

use serde_json::{Value, json};

use crate::rig::{TestDir, WIDE_LIMITS};

/// The game reads its fault from the file `plant`, so that the scenario stays the same.
fn dir(budgets: &str) -> TestDir {
    let scenario = "hosts: [hub, a, b, c]
networks: { wan: { delay: 15ms } }
warmup: 0.2s
duration: 1.6s
workloads:
  - protocol: command
    roles:
      server: { hosts: hub, command: sh play server, ready: { udp: 7777 } }
      player: { after: server, command: sh play player }";
    let dir = TestDir::new(&[scenario, budgets, WIDE_LIMITS]);
    dir.write("game.py", include_str!("../../../../examples/planted_game.py"));
    dir.write("play", "PLANT=$(cat plant) exec python3 game.py $1");
    dir
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_player_that_pauses_is_named_and_its_server_is_not() {
    let dir = dir("");
    dir.write("plant", "player-pause");
    let printed =
        dir.run("explain s.yaml --backend netns --repeats 3 --json --out out").assert_exit_code(0);
    let answers: Value = serde_json::from_str(&printed.stdout).unwrap();
    let first = &answers[0]["causes"][0];
    assert_eq!(
        json!([first["cause"], first["role"], first["state"]]),
        json!(["program", "player", "paused"]),
        "{answers}"
    );
    assert!((100.0..400.0).contains(&first["ms"].as_f64().unwrap()), "{answers}");
    assert!(dir.read("out/report.html").contains("<code>player</code> was paused"));
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_failed_comparison_says_that_the_servers_cpu_moved() {
    let dir = dir("repeats: 3\nbudgets: [{ require: latency_min < 1ms }]");
    for (plant, flags) in
        [("", "--out base"), ("server-cpu", "--out out --baseline base --markdown out.md")]
    {
        dir.write("plant", plant);
        dir.run(&format!("run s.yaml --backend netns {flags}")).assert_exit_code(1);
    }
    let summary = dir.read("out.md");
    assert!(summary.contains(r"cpu\_cores of server went from 0.0"), "{summary}");
    assert!(!summary.contains(r"memory\_max"), "{summary}");
}
