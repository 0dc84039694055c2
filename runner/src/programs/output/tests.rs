use std::time::{Duration, SystemTime};

use paddlebench_control::Chunk;
use paddlebench_results::{Roles, Row, TrialContext};
use paddlebench_scenario::{Scenario, Selector, Source};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const MS: i64 = 1_000_000;
/// In place of a line.
const RESTART: &str = "restart";

fn summary(lines: &[(u16, i64, &str)]) -> Result<Row, String> {
    summary_of("server: { hosts: h1 }, bots: {}", Stream::Stdout, lines)
}

/// Three hosts, whose clocks are each an hour ahead of the one before. Each line is a host, the
/// milliseconds into the window at which it is read, and its text.
fn summary_of(
    roles: &str,
    stream: Stream,
    lines: &[(u16, i64, impl AsRef<str>)],
) -> Result<Row, String> {
    let text = format!(
        "hosts: 3\nnetworks: {{ n: {{}} }}\nduration: 1s
workloads: [{{ protocol: command, command: x, roles: {{ {roles} }} }}]"
    );
    let scenario = Scenario::parse(&Source::new("s", text.as_bytes())).unwrap();
    let (trial, folder) = (scenario.trials(&Selector::default())[0], tempfile::tempdir().unwrap());
    let zero = |host: HostId| i64::from(host.0) * 3_600_000 * MS;
    let to_clock = Box::new(move |from, to, time: Time| Time(time.0 - zero(from) + zero(to)));
    let (mut recorder, mut aggregator) = (
        ProgramRecorder::new(&trial, folder.path(), to_clock),
        TrialAggregator::new(folder.path(), Roles::of(&trial)).unwrap(),
    );
    for host in HostId::all(3) {
        recorder.start(host, Time(zero(host)), ScheduledEvents::default());
    }
    let outcome = lines.iter().try_for_each(|(host, ms, line)| {
        let (host, line) = (HostId(*host), format!("{}\n", line.as_ref()));
        if line.trim() == RESTART {
            recorder.set_dead(host.index(), false);
        }
        let line = line.replace(RESTART, "");
        // A line may come in any pieces.
        line.as_bytes().chunks(7).try_for_each(|it| {
            let chunk = Chunk { read: Time(zero(host) + ms * MS), stream, bytes: it.to_vec() };
            recorder.handle_output(host.index(), Phase::Warmup, &chunk)
        })?;
        recorder.match_deliveries(&mut aggregator)
    });
    outcome.and_then(|()| recorder.finish(&mut aggregator)).map_err(|error| error.to_string())?;
    let layout = trial.layout(&trial.network.spec(&scenario.hosts), |_, _| Duration::ZERO);
    let context = TrialContext::new(
        1,
        SystemTime::UNIX_EPOCH,
        "",
        "",
        layout,
        trial.network.spec(&scenario.hosts),
    );
    Ok(aggregator.finish(&trial, context).unwrap().summary)
}

#[test]
fn sends_and_deliveries_give_the_usual_figures() {
    let row = summary(&[
        (1, 130, r#"{"deliver": "a"}"#),
        (0, 105, r#"{"send": "a", "due_ns": 100000000}"#),
        (0, 110, r#"{"send": "b", "to": "bots"}"#),
        (0, 115, r#"{"send": "a"}"#),
        (1, 140, r#"{"deliver": "b"}"#),
        (1, 150, r#"{"deliver": "b"}"#),
        (2, 120, r#"{"deliver": "b"}"#),
        (2, 150, r#"{"deliver": "a"}"#),
        (1, 200, r#"{"send": 1, "to": ["h1"]}"#),
        (2, 210, r#"{"deliver": 1}"#),
        (0, 160, r#"{"confirm": "a"}"#),
        (0, 1000, r#"{"send": "late"}"#),
        (0, 300, r#"{"metric": "depth", "value": -1}"#),
        (1, 300, r#"{"metric": "depth", "value": -4}"#),
        (1, 300, r#"{"level": "info"}"#),
        (1, 300, "hello"),
        (1, 300, "{Player 1} joined"),
        (1, 1001, r#"{"metric": "depth", "value": 99}"#),
        (1, 1001, r#"{"metric": "total", "value": 7}"#),
    ])
    .unwrap();
    for (column, value) in [
        ("expected", 5.0),
        ("undelivered", 1.0),
        ("latency_min_ms", 10.0),
        ("latency_mean_ms", 30.0),
        ("latency_max_ms", 50.0),
        ("round_trip_p50_ms", 60.0),
        ("reordered", 0.25),
        ("disagreement", 0.5),
        // That of the worse of the two roles.
        ("custom_depth_mean", -1.0),
        ("custom_depth_max", -1.0),
        ("custom_total_max", 7.0),
    ] {
        assert!(
            (row.number(column).unwrap() - value).abs() < 1e-3 * value.abs(),
            "{column}: {row:?}"
        );
    }
}

#[test]
fn a_line_that_cannot_be_trusted_is_named_with_its_host() {
    for (line, why) in [
        ("{'send': 1}", "is not JSON"),
        (r#"{"send": 1, "due": 5}"#, "has `due`"),
        (r#"{"send": 1, "due_ns": 1.7e18}"#, "CLOCK_MONOTONIC"),
        (r#"{"send": 1, "to": "bot"}"#, "`bots`"),
        (r#"{"send": [1]}"#, "not a number or a short string"),
        (r#"{"deliver": "x"}"#, "no program reported"),
        (r#"{"deliver": "both"}"#, "two programs sent"),
        (r#"{"metric": "a b", "value": 1}"#, "letters"),
    ] {
        let sent = r#"{"send": "both"}"#;
        let fault = summary(&[(0, 1, sent), (1, 1, sent), (1, 2, line)]).unwrap_err();
        assert!(
            fault.starts_with("the program on h2 failed: line 2 ") && fault.contains(why),
            "{fault}"
        );
    }
}

#[test]
fn only_the_channel_is_strict_from_its_first_line() {
    let lines = [(0, 1, "{Player 1} joined"), (0, 2, r#"{"send": "hello", "level": 3}"#)];
    assert_eq!(summary(&lines).unwrap().number("expected").unwrap_or(0.0), 0.0);
    let fault = summary_of("all: {}", Stream::Reports, &lines).unwrap_err();
    assert!(fault.contains("line 1 of its reports is not JSON"), "{fault}");
}

#[test]
fn repeated_state_does_not_deliver_what_a_restarted_sender_numbers_alike() {
    let (send, deliver) = (r#"{"send": 1, "to": "h2"}"#, r#"{"deliver": 1, "supersedes": true}"#);
    let lines =
        [(0, 10, send), (1, 20, deliver), (0, 30, RESTART), (0, 40, send), (1, 50, deliver)];
    let row = summary_of("all: {}", Stream::Reports, &lines).unwrap();
    assert_eq!(["expected", "undelivered"].map(|it| row.number(it).unwrap()), [2.0, 1.0]);
}

#[test]
fn a_silent_server_owes_nothing_and_a_deaf_player_owes_all() {
    let lines = |to: &str| {
        let send = format!(r#"{{"send": 1 {to}}}"#);
        [
            (0, 0, r#"{"ready": true}"#.to_owned()),
            (1, 10, send),
            (2, 30, r#"{"deliver": 1}"#.to_owned()),
        ]
    };
    for (roles, to, undelivered) in [
        ("first: { hosts: h1, command: y, ready: { udp: 1 } }, bots: {}", "", 0.0),
        ("first: { hosts: h1, ready: { udp: 1 } }, bots: {}", "", 1.0),
        ("first: { hosts: h1, command: y }, bots: { after: first }", "", 0.0),
        (
            "first: { hosts: h1, command: y, after: b }, a: { hosts: h2, after: first }, b: { hosts: h3 }",
            "",
            1.0,
        ),
        (
            "first: { hosts: h1, command: y }, bots: { after: first }",
            r#", "to": ["first", "bots"]"#,
            1.0,
        ),
        ("first: { hosts: h1 }, bots: {}", "", 1.0),
        ("first: { hosts: h1, ready: started }, bots: { ready: started }", "", 1.0),
        ("bots: {}", "", 1.0),
    ] {
        let row = summary_of(roles, Stream::Reports, &lines(to)).unwrap();
        let counts = ["expected", "undelivered"].map(|it| row.number(it).unwrap());
        assert_eq!(counts, [1.0 + undelivered, undelivered], "{roles} {to}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// One program sends for two players, whose messages do not supersede each other's.
    #[test]
    fn a_message_arrives_with_the_first_delivery_that_covers_it(
        deliveries in prop::collection::vec((0..2i64, 0..10i64, any::<bool>()), 1..12),
    ) {
        let sends = Vec::from_iter((0..10).flat_map(|id| [(0, id), (1, id)]));
        let sent = sends.iter().map(|(by, id)| (0, 10 * id, format!(r#"{{"send": {id}, "sender": {by}, "to": "h2"}}"#)));
        let timed = || (2..).map(|turn| 50 * turn).zip(&deliveries);
        let delivered = timed().map(|(ms, (by, id, latest))| (1, ms, format!(r#"{{"deliver": {id}, "sender": {by}, "supersedes": {latest}}}"#)));
        let row = summary_of("all: {}", Stream::Reports, &Vec::from_iter(sent.chain(delivered))).unwrap();
        let latency = |&(sender, own): &(i64, i64)| {
            let first = timed().find(|&(_, &(by, id, latest))| by == sender && (id == own || (latest && id > own)));
            first.map(|(ms, _)| (ms - 10 * own) as f64)
        };
        let truth = Vec::from_iter(sends.iter().filter_map(latency));
        prop_assert_eq!(row.number("undelivered"), Some(20.0 - truth.len() as f64));
        let mean = truth.iter().sum::<f64>() / truth.len() as f64;
        prop_assert!((row.number("latency_mean_ms").unwrap() / mean - 1.0).abs() < 2e-3, "{mean}: {row:?}");
    }
}

/// The row of a plain program that writes `output` in pieces of `size`, and whether it was ready.
fn extracted(output: &[u8], size: usize, last_phase: Option<Phase>) -> Result<(Row, bool), String> {
    let text = r"{ hosts: 2, networks: { n: {} }, workloads: { protocol: command, command: x,
        ready: { log: '^ready$' }, extract: { ms: 't=(\S+)|in (\d+) ms', all: '^-?\d+$' } } }";
    let (scenario, folder) = (Scenario::from_yaml(text).unwrap(), tempfile::tempdir().unwrap());
    let trial = scenario.trials(&Selector::default())[0];
    let mut recorder = ProgramRecorder::new(&trial, folder.path(), Box::new(|_, _, time| time));
    for piece in output.chunks(size) {
        for (stream, bytes) in
            [(Stream::Stdout, piece.to_vec()), (Stream::Stderr, b"noise ".to_vec())]
        {
            let chunk = Chunk { read: Time(0), stream, bytes };
            recorder
                .handle_output(0, Phase::Window(Default::default()), &chunk)
                .map_err(|it| it.to_string())?;
        }
    }
    recorder.readers[0].close(last_phase).unwrap();
    let (is_ready, mut aggregator) = (
        recorder.readers[0].has_seen_ready(),
        TrialAggregator::new(folder.path(), Roles::of(&trial)).unwrap(),
    );
    recorder.finish(&mut aggregator).unwrap();
    let spec = trial.network.spec(&scenario.hosts);
    let context = TrialContext::new(
        1,
        SystemTime::UNIX_EPOCH,
        "",
        "",
        trial.layout(&spec, |_, _| Duration::ZERO),
        spec,
    );
    Ok((aggregator.finish(&trial, context).unwrap().summary, is_ready))
}

#[test]
fn a_match_that_is_no_number_is_an_error_and_a_cut_line_is_no_sample() {
    assert!(extracted(b"t=1,234\n", 9, None).unwrap_err().contains("`1,234` for `ms`"));
    let (row, is_ready) = extracted(b"t=1\nt=12", 9, None).unwrap();
    assert_eq!((row.number("custom_ms_max"), is_ready), (Some(1.0), false));
}

#[test]
fn every_match_counts_however_the_output_is_split() {
    for size in 1..40 {
        let output = b"t=1 t=2e1\r\n\xff in 30 ms\rready\n-4";
        let (row, is_ready) =
            extracted(output, size, Some(Phase::Window(Default::default()))).unwrap();
        let found = ["custom_ms_mean", "custom_ms_max", "custom_all_max"].map(|it| row.number(it));
        assert_eq!((found, is_ready), ([17.0, 30.0, -4.0].map(Some), true), "{size}");
    }
}
