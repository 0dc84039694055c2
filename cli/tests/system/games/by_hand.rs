use rustix::process::Signal;

use super::dir;
use crate::rig::guest::{Guest, SLOW};
use crate::rig::{LAB_LIMITS, Running, TestDir, signal};

const SCENARIO: &str = "hosts: [server, alice]
files: [server]
networks:
  far: { rtt: 60ms }
  near: { rtt: 10ms }";

/// The delay and the packets a second that `watch` shows for the link from alice.
fn watched(table: &str) -> [f64; 2] {
    let row = table.lines().find_map(|it| it.split_once("alice → server"));
    let numbers = row.unwrap_or_else(|| panic!("{table}")).1.split_whitespace();
    let numbers = Vec::from_iter(numbers.filter_map(|it| it.parse().ok()));
    [numbers[0], numbers[numbers.len() - 2]]
}

/// A lab with a server in it, which scripts find as another terminal would.
struct Lab<'a> {
    dir: &'a TestDir,
    lab: Running,
    _server: Running,
}

impl<'a> Lab<'a> {
    fn open(dir: &'a TestDir, flags: &str) -> Self {
        dir.write("server.c", include_str!("server.c"));
        dir.sh("cc -static -Wall -Wextra -Werror -o server server.c");
        let start = |script: &str| dir.shell(&format!("export XDG_RUNTIME_DIR=$PWD; {script}"));
        let mut lab = start(&format!(
            "exec $PB lab s.yaml --network far {flags} --as alice --forward udp:0=server:7777 \
            --forward tcp:0=server:80 -- sh -c 'echo $PADDLEBENCH_ADDR_alice >alice; echo open; exec sleep 200' 2>lab.log"
        ));
        lab.wait_for("open");
        let mut server = start("exec $PB exec server -- ./server");
        server.wait_for("serving");
        Self { dir, lab, _server: server }
    }

    /// `$udp` and `$tcp` are the forwarded ports.
    fn sh(&self, script: &str) -> String {
        self.dir.sh(&format!(
            r"export XDG_RUNTIME_DIR=$PWD
            eval $(sed -En 's/.*Forwarding (...) 127.0.0.1:([0-9]+) .*/\L\1=\2/p' lab.log)
            {script}"
        ))
    }

    fn ping_ms(&self, count: u32) -> f64 {
        let printed = self.sh(&format!("python3 actor.py ping $udp {count}"));
        let (ms, address) = printed.split_once(' ').unwrap();
        assert_eq!(address, self.dir.read("alice"));
        ms.parse().unwrap()
    }

    /// The median of curl's requests on one connection.
    fn curl_ms(&self) -> f64 {
        let printed = self.sh(r#"curl -sS --noproxy '*' -w '%{time_total}\n' "http://127.0.0.1:$tcp/[1-21]" | sort -n"#);
        1e3 * printed.lines().nth(10).unwrap().parse::<f64>().unwrap()
    }

    /// Checks each figure once the lab has said whether its shaper was late.
    fn close(self, figures: &[(f64, std::ops::Range<f64>)]) {
        signal(self.lab.pid(), Signal::TERM);
        self.lab.finish();
        println!("{figures:?}");
        assert!(figures.iter().all(|(found, wanted)| wanted.contains(found)));
    }
}

#[test]
#[ignore = "needs network namespaces and curl"]
fn timed_outside_clients_get_the_labs_links_and_its_switches() {
    let dir = dir(&[SCENARIO, LAB_LIMITS], "");
    let lab = Lab::open(&dir, "--backend netns");
    let mut figures = vec![(lab.ping_ms(21), 60.0..63.0), (lab.curl_ms(), 60.0..63.0)];
    lab.sh("$PB event '{ network: near }'
        curl -sS --noproxy '*' http://127.0.0.1:$tcp/big >big
        python3 -c 'import sys; sys.stdout.buffer.write(bytes(range(251)) * 20_000)' | cmp - big");
    figures.push((lab.ping_ms(11), 10.0..13.0));
    for (delay, wanted) in [(20, 50.0..53.0), (5, 20.0..23.0)] {
        lab.sh(&format!("$PB event '{{ access: {{ alice: {{ delay: {delay}ms }} }} }}'"));
        figures.push((lab.ping_ms(11), wanted));
    }
    let table =
        lab.sh("python3 actor.py ping $udp 100 >/dev/null & sleep 0.5; $PB watch --count 1; wait");
    let [delay_ms, rate] = watched(&table);
    figures.extend([(delay_ms, 5.0..5.01), (rate, 40.0..51.0)]);
    lab.close(&figures);
}

mod docker {
    use super::*;

    #[test]
    #[ignore = "needs a Docker daemon and curl"]
    fn timed_outside_clients_get_the_labs_links() {
        let dir = dir(&[SCENARIO, LAB_LIMITS], "");
        let lab = Lab::open(&dir, "--backend docker");
        let figures = [(lab.ping_ms(21), 60.0..63.0), (lab.curl_ms(), 60.0..63.0)];
        lab.close(&figures);
    }
}

mod guest {
    use super::*;

    #[test]
    #[ignore = "needs QEMU and a guest kernel"]
    fn netem_follows_the_switches_and_is_watched() {
        let dir = TestDir::new(&[&SCENARIO.replace("files: [server]", ""), SLOW]);
        dir.write(
            "script",
            r#"ping() { paddlebench exec alice -- ping -c $1 -i 0.2 server; }
            ping 5 >far
            paddlebench event '{ network: near }'
            ping 5 >near
            paddlebench event '{ access: { alice: { delay: 50ms } } }'
            ping 5 >home
            ping 20 >/dev/null & sleep 1; paddlebench watch --every 2s --count 1 >table; wait"#,
        );
        let script =
            "paddlebench lab s.yaml --network far --backend netns --shaper netem -- sh -e script";
        Guest { script, ..Guest::USUAL }.run(&dir);
        for (file, ms) in [("far", 60.0), ("near", 10.0), ("home", 110.0)] {
            let least = dir.shell(&format!("cat {file}")).finish().least_ping_time();
            assert!((ms..ms + 10.0).contains(&least), "{file}: {least}");
        }
        let [delay_ms, rate] = watched(&dir.read("table"));
        assert!(delay_ms == 5.0 && (4.0..6.0).contains(&rate), "{}", dir.read("table"));
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn another_terminal_finds_the_one_lab_and_passes_its_environment() {
    let dir = dir(&[SCENARIO], "");
    let shell =
        |script: &str| dir.shell(&format!("export XDG_RUNTIME_DIR=$PWD; {script}")).finish();
    shell("$PB watch").assert_exit_code(2).assert_output_contains("none is running");
    let lab = Lab::open(&dir, "--backend netns");
    assert_eq!(
        lab.sh("COLOUR=red $PB exec alice -- sh -c 'echo $COLOUR $PADDLEBENCH_HOST'"),
        "red alice\n"
    );
    let listeners = lab.sh("ss -Hlntu \"sport = :$udp or sport = :$tcp\"");
    assert!(listeners.contains("127.0.0.1:"), "{listeners}");
    shell("$PB lab s.yaml --network near --backend netns -- env -u PADDLEBENCH_LAB $PB event '{ heal: true }'")
        .assert_exit_code(2)
        .assert_output_contains("2 labs are running");
    shell("$PB event '{ network: neat }'").assert_exit_code(2).assert_output_contains("`near`");
    signal(lab.lab.pid(), Signal::KILL);
    lab.lab.finish();
    shell("$PB exec alice -- true").assert_exit_code(2).assert_output_contains("none is running");
}
