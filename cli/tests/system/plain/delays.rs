//! Each packet's delay, the gaps between packets, and each role's resources.

use std::collections::BTreeMap;

use crate::rig::{Row, TestDir, WIDE_LIMITS, exactly};

/// `server` and `client` are the arguments of `streams.py`.
fn dir(server: &str, client: &str, more: &str) -> TestDir {
    let protocol = if server.starts_with("tcp") { "tcp" } else { "udp" };
    let workload = format!(
        "hosts: [srv, cli]
warmup: 0.3s
duration: 2s
workloads:
  - protocol: command
    roles:
      server: {{ hosts: srv, command: python3 streams.py {server}, ready: {{ {protocol}: 7000 }} }}
      client: {{ after: server, command: python3 streams.py {client}, ready: started }}"
    );
    let dir = TestDir::new(&[&workload, more, WIDE_LIMITS]);
    dir.write("streams.py", include_str!("streams.py"));
    dir
}

/// The row of `edges.csv` that `which` names as `TRIAL SERIES FROM`.
#[track_caller]
pub(crate) fn edge(dir: &TestDir, folder: &str, which: &str) -> Row {
    let mut rows = dir.rows(&format!("{folder}/edges.csv"));
    rows.retain(|row| ["trial", "series", "from"].map(|it| row.text(it)).join(" ") == which);
    let [row] = exactly(rows);
    row
}

#[test]
#[ignore = "needs network namespaces and tshark"]
fn timed_packet_delays_are_those_of_the_two_captures_also_while_a_queue_builds() {
    // The stream is 91 kbit/s.
    let networks = "networks:
  narrow: { delay: 20ms, jitter: 3ms, loss: 3%, access: { cli: { down: 60kbit, nat: symmetric } } }";
    let dir = dir("echo", "send", networks);
    let printed = dir.run("run s.yaml --backend netns --pcap --out out").assert_exit_code(0).stdout;
    // Every datagram has the same bytes, so the identification is all that tells them apart.
    let replies = |host: &str| {
        let fields = "-Y udp.srcport==7000 -T fields -e ip.id -e frame.time_epoch";
        let text = dir.sh(&format!("tshark -r out/pcap/trial-1/{host}.pcapng {fields}"));
        let rows = text.lines().map(|line| line.split_once('\t').unwrap());
        BTreeMap::from_iter(rows.map(|(id, time)| (id.to_owned(), time.parse::<f64>().unwrap())))
    };
    let (sent, arrived) = (replies("srv"), replies("cli"));
    let log = dir.read("out/latency.hlog");
    let start: f64 = log.lines().last().unwrap().split(',').nth(1).unwrap().parse().unwrap();
    let in_window =
        Vec::from_iter(sent.iter().filter(|(_, at)| (start..start + 2.0).contains(*at)));
    let mut delays = Vec::from_iter(
        in_window.iter().filter_map(|(id, at)| Some(1e3 * (arrived.get(*id)? - *at))),
    );
    delays.sort_by(f64::total_cmp);
    let row = edge(&dir, "out", "1 packet_delay server");
    // The log's start is rounded, so one packet more or less may be in the window.
    for (column, percent) in [("p50", 50), ("p99", 99)] {
        let rank = (delays.len() * percent).div_ceil(100) - 1;
        let near = &delays[rank - 1..(rank + 2).min(delays.len())];
        assert!(near.iter().any(|ms| (row.number(column) - ms).abs() < 1.0), "{near:?} {row:?}");
    }
    let lost = (in_window.len() - delays.len()) as f64;
    row.has("p99", 600.0..).has("failed", lost - 1.0..=lost + 1.0).has("unknown", ..=0.0);
    // 60 kbit/s are 32.9 such packets a second.
    row.has("rate_per_s", 31.0..34.0);
    edge(&dir, "out", "1 packet_gap server").has("p50", 30.0..31.0);
    super::flow(&dir, "out", "1 srv cli udp 7000").has("arrived_kbps", 56.0..62.0);
    assert!(
        printed.contains("packet delay") && printed.contains("packets queued for"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn timed_fragmented_and_duplicated_datagrams_are_each_timed_once() {
    let networks = "networks:
  small: { delay: 20ms, mtu: 1300 }
  twice: { delay: 20ms, duplicate: 20% }";
    let dir = dir("echo", "send 4000", networks);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    for trial in [1, 2] {
        edge(&dir, "out", &format!("{trial} packet_delay client"))
            .has("done", 95.0..105.0)
            .has("failed", ..=0.0)
            .has("unknown", ..=0.0)
            .has("min", 19.9..21.0);
    }
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn equal_datagrams_over_ipv6_have_no_delay_once_one_is_lost() {
    let more = "ip: v6
networks: { clean: { delay: 50ms }, lossy: { delay: 50ms, loss: 20% } }
budgets: [packet_delay_p50 < 2s, packet_drop_share < 50%]";
    let dir = dir("echo", "send", more);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(4);
    edge(&dir, "out", "1 packet_delay client").has("min", 49.9..51.0).has("unknown", ..=0.0);
    edge(&dir, "out", "2 packet_delay client")
        .has("done", ..=0.0)
        .assert_contains("unknown_reason", "unmatched");
    assert_eq!(dir.outcomes("out")[..2], ["passed", "no_verdict"]);
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_server_that_stops_answering_passes_no_budget_on_its_packets() {
    for seconds in ["1", "0.05"] {
        let more = "networks: { lan: { delay: 1ms } }
budgets: [packet_delay_p90 < 500ms, packet_gap_p90 < 500ms, packet_gap_max < 500ms]";
        let dir = dir(&format!("echo {seconds}"), "send", more);
        dir.run("run s.yaml --backend netns --out out").assert_exit_code(1);
        let outcomes = dir.outcomes("out");
        assert!(
            outcomes[..2].iter().all(|it| it != "passed") && outcomes[2] == "failed",
            "{outcomes:?}"
        );
    }
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_server_that_never_answers_passes_only_budgets_on_the_way_to_it() {
    let more = "networks: { lan: { delay: 1ms } }
budgets:
  - packet_gap_p50 < 1s
  - packet_delay_p50 < 1s
  - { require: packet_drop_share < 50%, where: { role: server } }
  - { require: packet_gap_p50 < 1s, where: { to: server } }";
    for (server, client) in [("echo 0", "send"), ("tcp_sink", "tcp_send")] {
        let dir = dir(server, client, more);
        dir.run("run s.yaml --backend netns --out out")
            .assert_exit_code(4)
            .assert_output_contains("srv left client → server");
        assert_eq!(dir.outcomes("out"), ["no_verdict", "no_verdict", "no_verdict", "passed"]);
    }
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn an_answer_over_tcp_or_from_the_same_role_hides_no_dead_port() {
    let scenario = "hosts: [srv, cli]
networks: { lan: { delay: 1ms } }
duration: 2s
workloads: { protocol: command, command: sh play, ready: started }
budgets: [packet_gap_p50 < 1s]";
    let dir = TestDir::new(&[scenario, WIDE_LIMITS]);
    dir.write("streams.py", include_str!("streams.py"));
    dir.write(
        "play",
        "if [ $(hostname) = srv ]; then python3 streams.py echo 0 & python3 streams.py tcp_stream
        else python3 streams.py send & until python3 streams.py tcp_watch; do sleep 0.1; done; fi",
    );
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(4);
    let delays = dir.rows("out/edges.csv");
    let delays = delays.iter().filter(|it| it.text("series") == "packet_delay");
    let found = Vec::from_iter(delays.map(|it| [it.text("protocol"), it.text("unanswered_by")]));
    assert_eq!(found, [["tcp", ""], ["udp", "srv"]]);
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn in_a_lab_a_server_may_not_stop_answering_and_hosts_are_roles() {
    let dir = TestDir::new(&["hosts: [srv, cli]\nnetworks: { lan: { delay: 1ms } }", WIDE_LIMITS]);
    dir.write("streams.py", include_str!("streams.py"));
    dir.write(
        "script",
        "paddlebench exec srv -- timeout 9 python3 streams.py echo 0.3 &
        until paddlebench exec srv -- ss -Hlun | grep -q 7000; do sleep 0.1; done
        paddlebench exec cli -- timeout 3 python3 streams.py send || true",
    );
    dir.run("lab s.yaml --backend netns --out out -- sh -e script").assert_exit_code(0);
    for (edges, code) in [("role: srv", 4), ("from: cli, to: srv", 0)] {
        let budget = format!("budgets: [{{ require: packet_gap_max < 2s, where: {{ {edges} }} }}]");
        dir.write("budgets.yaml", &budget);
        dir.run("check out --budgets budgets.yaml").assert_exit_code(code);
    }
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_client_that_only_listens_owes_no_answer() {
    let more = "networks: { lan: { delay: 1ms } }\nbudgets: [packet_gap_p50 < 1s]";
    let dir = dir("tcp_stream", "tcp_watch", more);
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    edge(&dir, "out", "1 packet_gap server").has("done", 50.0..);
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn a_tcp_servers_pause_is_a_gap_beside_its_log_line_and_in_the_trace() {
    let dir = dir(
        "tcp_serve",
        "tcp_send",
        "    headline: packet_gap_max\nnetworks: { wan: { delay: 10ms } }",
    );
    let printed =
        dir.run("run s.yaml --backend netns --out out --perfetto").assert_exit_code(0).stdout;
    edge(&dir, "out", "1 packet_gap server").has("max", 399.0..700.0);
    edge(&dir, "out", "1 packet_delay server").has("min", 9.9..11.0).has("unknown", ..=0.0);
    let words = Vec::from_iter(printed.split_whitespace()).join(" ");
    for part in ["`server` was silent for", "while it was asleep", "`server` logged \"gc pause\""] {
        assert!(words.contains(part), "{part}: {printed}");
    }
    let trace = dir.json("out/trace.json");
    let events = trace["traceEvents"].as_array().unwrap();
    let micros =
        |name: &str| events.iter().find(|it| it["name"] == name).unwrap()["ts"].as_f64().unwrap();
    let spike = events.iter().find(|it| it["args"]["max_ms"].as_f64() > Some(399.0)).unwrap();
    for start in [micros("silent paused"), spike["ts"].as_f64().unwrap()] {
        assert!((micros("gc pause") - start).abs() < 200e3, "{start}");
    }
    dir.run("run --perfetto s.yaml").assert_exit_code(2);
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn timed_a_roles_cpu_and_memory_cover_all_its_processes() {
    let scenario = "hosts: 2
networks: { lan: { delay: 1ms } }
duration: 3s
workloads:
  - protocol: command
    ready: started
    roles:
      itself: { hosts: [h1, h2], command: python3 streams.py load itself }
      children: { hosts: h1, command: python3 streams.py load children }
      orphan: { hosts: h2, command: python3 streams.py daemon }
      spike: { hosts: h2, command: python3 streams.py spike }
budgets:
  - { require: cpu_cores < 0.3, where: { role: children } }
  - { require: cpu_cores < 0.3, where: { role: itself } }
  - memory_max < 0.1GB";
    let dir = TestDir::new(&[scenario, WIDE_LIMITS]);
    dir.write("streams.py", include_str!("streams.py"));
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(1);
    for (role, cores) in [("itself", 0.4), ("children", 0.2), ("orphan", 0.2)] {
        edge(&dir, "out", &format!("1 resources {role}"))
            .has("cpu_cores", 0.9 * cores..1.1 * cores);
    }
    edge(&dir, "out", "1 resources spike").has("memory_max_mb", 150.0..180.0);
    // The first check is that any packet arrived.
    assert_eq!(dir.outcomes("out")[1..], ["passed", "failed", "failed"]);
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn memory_is_right_after_a_higher_peak_a_fork_and_the_first_threads_end() {
    let scenario = "hosts: 2
networks: { lan: {} }
warmup: 0.3s
duration: 2s
workloads:
  - protocol: command
    ready: { log: loaded }
    roles:
      lower_spike: { hosts: h1, command: python3 streams.py lower_spike }
      forks: { hosts: h2, command: python3 streams.py forks }
      headless: { hosts: h2, command: python3 streams.py headless }";
    let dir = TestDir::new(&[scenario, WIDE_LIMITS]);
    dir.write("streams.py", include_str!("streams.py"));
    dir.run("run s.yaml --backend netns --out out");
    for (role, mb) in [("lower_spike", 60.0), ("forks", 80.0), ("headless", 80.0)] {
        edge(&dir, "out", &format!("1 resources {role}")).has("memory_max_mb", mb..mb + 30.0);
    }
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn datagrams_that_reach_no_socket_pass_no_budget() {
    for how in ["closed", "full"] {
        let more = "networks: { lan: { delay: 1ms } }\nbudgets: [packet_delay_p50 < 1s, packet_drop_share < 50%]";
        let dir = dir(&format!("deaf {how}"), "send", more);
        dir.run("run s.yaml --backend netns --out out").assert_exit_code(4);
        assert_eq!(dir.outcomes("out"), ["no_verdict"; 2]);
        edge(&dir, "out", "1 packet_delay client")
            .assert_contains("unknown_reason", "socket_drops");
    }
}

#[test]
#[ignore = "needs network namespaces and Python"]
fn heartbeats_neither_hide_a_servers_pause_nor_put_it_on_its_client() {
    let dir = dir(
        "beating_echo",
        "ask",
        "    headline: packet_gap_max\nnetworks: { lan: { delay: 1ms } }",
    );
    dir.run("run s.yaml --backend netns --out out").assert_exit_code(0);
    let long = dir.sh("zcat out/timelines/trial-1.csv.gz | awk -F, '$2 == \"silence\" && $6 > 250 { print $3 }' | sort -u");
    assert_eq!(long.trim(), "server");
}
