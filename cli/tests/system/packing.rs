//! Hosts that share an agent must be measured as those that do not.

use crate::rig::{TestDir, WIDE_LIMITS, limits, zip};

/// h5 is far away and h6 loses packets, so each player must keep its own link.
pub(crate) const LOBBY: &str = "warmup: 0.3s\nduration: 2s
networks:
  wan: { delay: 10ms, links: [{ between: [h1, h5], delay: 60ms }, { from: h6, loss: 30% }], access: { h7: { down: { delay: 100ms } } } }
workloads: [{ protocol: client-server, transport: udp }]\n";

pub(crate) fn assert_each_player_has_its_own_link(dir: &TestDir, out: &str, players: f64) {
    let deliveries = 120.0 * players * (players - 1.0);
    dir.trials(out)[0].assert_contains("valid", "true").has("delivered", deliveries..=deliveries);
    let links = dir.rows(&format!("{out}/links.csv"));
    let link =
        |from, to| links.iter().find(|it| (it.text("from"), it.text("to")) == (from, to)).unwrap();
    for (from, to, ms) in
        [("h1", "h4", 10.0), ("h5", "h1", 60.0), ("h1", "h5", 60.0), ("h1", "h7", 110.0)]
    {
        link(from, to).has("measured_delay_ms", ms - 2.0..ms + 2.0);
    }
    link("h6", "h1").has("packets_lost", 15.0..60.0);
    link("h4", "h1").has("packets_lost", ..=0.0);
}

mod netns {
    use rustix::process::Signal;

    use super::*;
    use crate::rig::{pause, signal, sleep_ms};

    #[test]
    #[ignore = "needs network namespaces"]
    fn timed_packed_hosts_have_the_latency_of_unpacked_ones_on_every_transport() {
        let dir = TestDir::new(&[
            "hosts: 6\nnetworks: { wan: { delay: 20ms } }\nwarmup: 0.3s\nduration: 1s",
            "workloads: [{ protocol: probe, transport: [udp, quic, tcp] }, { protocol: sequencer }]",
            limits(),
        ]);
        for pack in [1, 4] {
            dir.run(&format!("run s.yaml --backend netns --pack {pack} --out {pack}"))
                .assert_exit_code(0);
        }
        for (alone, packed) in zip(dir.n_trials::<4>("1"), dir.n_trials("4")) {
            let (median, delivered) = (alone.number("latency_p50_ms"), alone.number("delivered"));
            packed
                .has("latency_p50_ms", median - 0.5..median + 0.5)
                .has("delivered", delivered..=delivered);
        }
        let alone = &dir.json("1/run.json")["hosts"][5];
        assert!(alone["name"] == "h6" && alone["placement"][0].is_null(), "{alone}");
        assert_eq!(
            dir.json("4/run.json")["hosts"][5]["placement"][0],
            "2 hosts in the agent of h5"
        );
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn timed_heavy_a_lobby_is_packed_unasked_and_its_snapshots_are_split() {
        let dir = TestDir::new(&["hosts: 201", LOBBY, WIDE_LIMITS]);
        dir.run("run s.yaml --backend netns --out out")
            .assert_exit_code(0)
            .assert_output_contains("201 hosts into one agent");
        assert_each_player_has_its_own_link(&dir, "out", 200.0);
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn a_stall_counts_against_every_host_and_a_death_ends_the_trial() {
        let dir = TestDir::new(&[
            "hosts: 8",
            &LOBBY.replace("2s", "3s"),
            "validity: { late_p99: 5s, link_tolerance: 50ms }",
        ]);
        let mut run = dir.start("run s.yaml --backend netns --pack 8 --out out");
        let agent = run.wait_for("back end").agent("h1");
        sleep_ms(2000);
        pause(agent, 500);
        run.wait_for("trying once more");
        sleep_ms(1500);
        signal(agent, Signal::KILL);
        run.finish().assert_exit_code(4).assert_output_contains("the agent on h1 died");
        dir.rows("out/summary.csv")[0]
            .assert_contains("invalid_reason", "stalled for")
            .has("latency_p99_ms", 400.0..);
        assert!(
            dir.rows("out/summary.csv")[0].text("invalid_reason").matches("stalled for").count()
                > 1
        );
    }
}

mod docker {
    use super::*;

    #[test]
    #[ignore = "needs a Docker daemon"]
    fn timed_heavy_players_share_a_container_and_the_server_has_its_own() {
        let dir = TestDir::new(&["hosts: 20", LOBBY, limits()]);
        dir.run("run s.yaml --backend docker --out out")
            .assert_exit_code(0)
            .assert_output_contains("20 hosts into 2 agents");
        assert_each_player_has_its_own_link(&dir, "out", 19.0);
        dir.write("tcp.yaml", &dir.read("s.yaml").replace("udp", "tcp"));
        dir.run("run tcp.yaml --backend docker --pack 8")
            .assert_exit_code(2)
            .assert_output_contains("TCP cannot be shaped");
    }
}

mod ssh {
    use super::*;

    #[test]
    #[ignore = "needs sshd"]
    fn timed_heavy_three_machines_stand_for_a_lobby_with_no_root() {
        let machines = ["ssh: guest@vm1", "ssh: guest@vm2", "ssh: guest@vm3"];
        let dir = crate::ssh::dir(limits(), &["hosts: 25", LOBBY], &machines);
        dir.in_sandbox("machine 1; machine 2; machine 3; pb run s.yaml; pb run s.yaml --ports 5000-5011 --out out")
            .assert_output_contains("pass `--ports 24700-24711`")
            .assert_output_contains("25 hosts into 3 agents");
        assert_each_player_has_its_own_link(&dir, "out", 24.0);
    }
}

mod guest {
    use super::*;
    use crate::rig::guest::{Guest, SLOW};

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn packed_programs_keep_their_netem() {
        let scenario = "hosts: 4\nwarmup: 0s\nduration: 60s
networks: { wan: { delay: 30ms, links: [{ between: [h1, h4], delay: 90ms }] } }
workloads: { protocol: command, command: ping -c 5 -i 0.2 h1, until: exit }";
        let dir = TestDir::new(&[scenario, SLOW]);
        let script = "paddlebench run s.yaml --backend netns --shaper netem --pack 4 --out out";
        Guest { script, ..Guest::USUAL }.run(&dir);
        dir.trials("out")[0].assert_contains("shaper", "netem").assert_contains("valid", "true");
        for (host, ms) in [("h2", 60.0), ("h4", 180.0)] {
            let least =
                dir.shell(&format!("cat out/logs/trial-1/*{host}*")).finish().least_ping_time();
            assert!((ms..ms + 20.0).contains(&least), "{host}: {least}");
        }
    }

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn packed_hosts_keep_their_netem() {
        let dir = TestDir::new(&["hosts: 8", LOBBY, SLOW]);
        let script = "paddlebench run s.yaml --backend netns --shaper netem --pack 8 --out out";
        Guest { script, ..Guest::USUAL }.run(&dir);
        dir.trials("out")[0].assert_contains("shaper", "netem");
        assert_each_player_has_its_own_link(&dir, "out", 7.0);
    }
}
