//! The logs of other tools, as traces.

use std::time::Duration;

use paddlebench_model::{Link, StageId};
use paddlebench_scenario::{Scenario, Source};

use crate::assert_says;

fn read(network: &str, log: &str) -> Result<Scenario, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log"), log).unwrap();
    let text = crate::with(network, "protocol: probe");
    let source = Source::new(&folder.path().join("s.yaml").to_string_lossy(), text.as_bytes());
    let scenario = Scenario::parse(&source).map_err(|error| error.to_string())?;
    let stored = Scenario::from_json("stored", &scenario.to_json()).unwrap();
    assert_eq!(stored.networks, scenario.networks);
    Ok(scenario)
}

/// The path from the first host to the second, from each time on.
fn schedule(scenario: &Scenario) -> Vec<(Duration, Link)> {
    let links = scenario.networks[0].spec(&scenario.hosts);
    let hosts = Vec::from_iter(scenario.hosts.ids());
    let changes = links.stage(StageId::Path(hosts[0], hosts[1])).schedule.to_vec();
    [vec![(Duration::ZERO, links.path(hosts[0], hosts[1]))], changes].concat()
}

/// The first steps, as `MILLISECOND: DELAY_MS/KBIT`.
fn steps(network: &str, log: &str, count: usize) -> String {
    let show = |(time, link): &(Duration, Link)| {
        let kbit = link.bottleneck.map_or(0, |it| it.bandwidth.bits_per_second() / 1000);
        let state = format!("{}/{kbit}", link.delay.as_secs_f64() * 1e3);
        format!(
            "{}: {}",
            time.as_millis(),
            if link.loss.fraction() == 1.0 { "lost" } else { &state }
        )
    };
    Vec::from_iter(schedule(&read(network, log).unwrap()).iter().take(count).map(show)).join(", ")
}

#[test]
fn times_may_be_dates_and_throughput_is_in_megabits() {
    for log in [
        "time_s,throughput_mbps\n0,7.5\n1,2\n2.5,30\n",
        "Elapsed (s),Bandwidth (Mbps)\n10,7.5\n11,2\n12.5,30\n",
        "timestamp,bandwidth_mbps\n2026-12-31T23:59:59Z,7.5\n2027-01-01T00:00:00Z,2\n2027-01-01T01:00:01.5+01:00,30\n",
        "date;time;download_kbps\n31.12.2026;23:59:59;7500\n01.01.2027;00:00:00;2000\n01.01.2027;00:00:01,5;30000\n",
        "time_s,throughput_MBps\n0,0.9375\n1,0.25\n2.5,3.75\n",
    ] {
        assert_eq!(steps("trace: log", log, 9), "0: 0/7500, 1000: 0/2000, 2500: 0/30000", "{log}");
    }
}

#[test]
fn bare_columns_are_refused_with_the_line_to_write() {
    let log = "0.0\t1.5\n0.5\t0.25\n2.0\t6.0\n";
    let line = "trace: { file: log, columns: [time_s, bandwidth_mbit] }";
    assert_says(&read("trace: log", log).unwrap_err(), &[line]);
    for log in [log.to_owned(), log.replace('\t', " "), log.replace('\t', ",")] {
        assert_eq!(steps(line, &log, 9), "0: 0/1500, 500: 0/250, 2000: 0/6000");
    }
}

#[test]
fn columns_can_be_picked_and_a_trace_can_loop_and_start_later() {
    let log = "time_s,signal,rtt_ms,loss_percent\n0,-80,20,100\n1,-95,60,100\n3,-70,10,100\n";
    let with =
        |options: &str| format!("trace: {{ file: log, columns: [time_s, rtt_ms]{options} }}");
    assert_eq!(steps(&with(""), log, 9), "0: 10/0, 1000: 30/0, 3000: 5/0");
    assert_eq!(steps(&with(", start: 2s"), log, 9), "0: 30/0, 1000: 5/0");
    assert_eq!(
        steps(&with(", start: 2s, loop: true"), log, 5),
        "0: 30/0, 1000: 5/0, 3000: 10/0, 4000: 30/0, 6000: 5/0"
    );
    assert_says(&read(&with(", start: 9s"), log).unwrap_err(), &["s.yaml:3", "past the end"]);
    assert_says(&read("trace: log", log).unwrap_err(), &["log:1:2", "pick the columns"]);
}

#[test]
fn a_lost_probe_is_loss_and_never_a_delay_of_zero() {
    let reply = |number: u32, ms: u32| {
        let stamp = 1_798_761_000.0 + f64::from(number) + f64::from(ms) / 1e3;
        format!("[{stamp:.6}] 64 bytes from 192.0.2.1: icmp_seq={number} ttl=50 time={ms} ms\n")
    };
    for log in [
        "timestamp,rtt,uplink,downlink\n1798761000000000000,50,30,20\n1798761001000000000,0,-1,0\n1798761002000000000,90,50,40\n",
        "time_s,rtt_ms\n0,50\n1,0\n2,90\n",
        "time_s,rtt_ms\n0,50\n1,-1\n2,90\n",
        "time_s,rtt_ms\n0,50\n1,timeout\n2,90\n",
        &(reply(1, 50) + &reply(3, 90)),
    ] {
        assert_eq!(steps("trace: log", log, 9), "0: 25/0, 1000: lost, 2000: 45/0", "{log}");
    }
    let unstamped = "64 bytes from 192.0.2.1: icmp_seq=1 ttl=50 time=5 ms";
    assert_says(&read("trace: log", unstamped).unwrap_err(), &["ping -D"]);
}

#[test]
fn a_mobile_log_drives_each_direction_of_an_access_link_and_says_with_which_column() {
    let log = "Timestamp,Speed,NetworkMode,RSRP,DL_bitrate,UL_bitrate,State
2026.03.01_09.59.59,4,LTE,-99,7000,400,D
2026.03.01_10.00.00,4,LTE,-,2000,90,D
2026.03.01_10.00.00,4,5G,-,2000,90,D
2026.03.01_10.00.02,5,5G,-88,0,0,I
2026.03.01_10.00.03,5,5G,-80,61000,800,D\n";
    assert_eq!(steps("trace: log", log, 9), "0: 0/7000, 1000: 0/2000, 4000: 0/61000");
    let scenario = read("access: { h2: { trace: log } }", log).unwrap();
    let rows = &scenario.to_json()["networks"]["wan"]["access"][0];

    assert_eq!(rows["down"]["trace"][1]["bandwidth"], "2Mbit");
    let notes = scenario.notes();
    assert_says(&notes[0], &["G-NetTrack", "uplinks", "no limit"]);
    assert_says(&notes[1], &["downlinks", "`DL_bitrate`"]);
}

#[test]
fn missing_values_never_leave_a_link_unshaped() {
    let log =
        "Timestamp,DL_bitrate,UL_bitrate\n2026.03.01_10.00.00,-,-\n2026.03.01_10.00.01,900,80\n";
    assert_eq!(steps("trace: log", log, 9), "0: 0/900");
    assert_says(&read("trace: log", "time_s,rtt_ms\n0,\n1,\n").unwrap_err(), &["log:1", "empty"]);
}

#[test]
fn a_mahimahi_trace_keeps_its_slots_through_every_option() {
    let slots = |network: &str| {
        let scenario = read(network, "10\n10\n30\n100\n").unwrap();
        let (links, hosts) =
            (scenario.networks[0].spec(&scenario.hosts), Vec::from_iter(scenario.hosts.ids()));
        let slots = links.stage(StageId::Path(hosts[0], hosts[1])).schedule.slots.clone();
        let modes = schedule(&scenario)
            .into_iter()
            .take(3)
            .map(|(at, link)| (at.as_millis(), link.follows_slots));
        format!(
            "{:?} {:?}",
            slots.map(|it| (Vec::from_iter(it.moments()), it.period_ms())),
            Vec::from_iter(modes)
        )
    };
    let plain = "Some(([(10, 2), (30, 1), (100, 1)], 100))";
    assert_eq!(slots("trace: log"), format!("{plain} [(0, true)]"));
    assert_eq!(
        slots("trace: { file: log, loop: false }"),
        format!("{plain} [(0, true), (100, false)]")
    );
    assert_eq!(
        slots("trace: { file: log, start: 20ms }"),
        "Some(([(10, 1), (80, 1), (90, 2)], 100)) [(0, true)]"
    );
    assert_eq!(
        slots("trace: log, schedule: [{ at: 1s, for: 1s, bandwidth: 1Mbit }]"),
        format!("{plain} [(0, true), (1000, false), (2000, true)]")
    );
    assert_eq!(slots("trace: log, links: [{ from: h1, bandwidth: 1Mbit }]"), "None [(0, false)]");
    assert_eq!(steps("trace: log", "1\n", 9), "0: 0/12000");
    assert_says(&read("trace: log", "1\n5\n3\n").unwrap_err(), &["log:3", "before the one above"]);
}

#[test]
fn a_phones_log_shows_the_link_only_during_a_transfer_and_in_its_direction() {
    let rows = ["0,0,I", "8000,200,D", "0,0,I", "0,1,D", "8,200,D", "4000,100,D"];
    let rows = (0..).zip(rows).map(|(second, row)| format!("2025.03.04_09.00.0{second},{row}\n"));
    let log = String::from_iter(
        ["Timestamp,DL_bitrate,UL_bitrate,State\n".to_owned()].into_iter().chain(rows),
    );
    assert_eq!(steps("trace: log", &log, 9), "0: 0/8000, 2000: lost, 4000: 0/4000");
    let uplink = |network: &str, log: &str| {
        let scenario = read(network, log)?;
        let link = scenario.networks[0]
            .spec(&scenario.hosts)
            .stage(StageId::Up(scenario.hosts.ids().next().unwrap()))
            .first;
        Ok::<_, String>(link.bottleneck.map(|it| it.bandwidth.bits_per_second()))
    };
    let download = log.replace("8,200,", "200,8,");
    assert_eq!(uplink("access: { trace: log }", &log), Ok(Some(200_000)));
    assert_eq!(uplink("access: { trace: log }", &download), Ok(None));
    assert_says(
        &uplink("access: { up: { trace: log } }", &download).unwrap_err(),
        &["sets nothing in this direction"],
    );
}

#[test]
fn a_trace_of_several_days_is_cut_and_start_reaches_the_rest() {
    let log =
        "time,rtt_ms\n2025-02-01 10:00:00,50\n2025-02-01 10:02:00,58\n2025-02-04 10:00:00,46\n";
    assert_eq!(steps("trace: log", log, 9), "0: 25/0, 120000: 29/0");
    assert_eq!(steps("trace: { file: log, start: 71h }", log, 9), "0: 29/0, 3600000: 23/0");
}
