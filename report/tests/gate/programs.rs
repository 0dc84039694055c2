//! Verdicts on made-up program output, whose true latencies are known.

use std::time::{Duration, SystemTime};

use paddlebench_control::{Chunk, Phase, ScheduledEvents, Stream};
use paddlebench_netcode::{HostId, Time};
use paddlebench_results::{Attempt, LinkRecord, Outcome, TrialAggregator, TrialContext};
use paddlebench_runner::ProgramRecorder;
use paddlebench_scenario::Trial;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::synthetic::Run;

const MS: i64 = 1_000_000;
const HOSTS: u16 = 3;
/// 50 Hz for one second.
const PERIOD_MS: i64 = 20;
const TICKS: i64 = 50;
const LINK_MS: i64 = 10;
const NEVER: i64 = 1_000_000;
const LIMIT_MS: i64 = 200;

/// What goes wrong for the messages of h1. Times are in milliseconds.
#[derive(Clone, Copy, Debug, Default)]
struct Faults {
    /// Each tick takes this long.
    frame: i64,
    /// From this tick, nothing is sent for this long.
    stall: (i64, i64),
    /// One message in so many is delivered to h2, to h1 itself, and confirmed so much later.
    every: i64,
    late: [i64; 3],
}

#[derive(Default)]
struct Truth {
    /// Each with the time at which it is written, and its host.
    lines: Vec<(i64, HostId, String)>,
    /// Latency, own latency and round trip, of every message of the window.
    series: [Vec<i64>; 3],
}

fn play(faults: Faults) -> Truth {
    let mut truth = Truth::default();
    for from in HostId::all(HOSTS.into()) {
        let faults = if from.0 == 0 { faults } else { Faults::default() };
        let mut sent = 0;
        for tick in 0..8 * TICKS {
            let (due, id) = (tick * PERIOD_MS, i64::from(from.0) * 10_000 + tick);
            let stall = if tick == faults.stall.0 { faults.stall.1 } else { 0 };
            sent = sent.max(due) + faults.frame + stall;
            let late =
                if faults.every > 0 && tick % faults.every == 0 { faults.late } else { [0; 3] };
            truth.lines.push((sent, from, format!(r#"{{"send": {id}, "due_ns": {}}}"#, due * MS)));
            let mut report = |series: usize, host, kind, at: i64| {
                truth.lines.push((at, host, format!(r#"{{"{kind}": {id}}}"#)));
                truth.series[series].extend((tick < TICKS).then_some(at - due));
            };
            for to in HostId::all(HOSTS.into()).filter(|to| *to != from) {
                report(0, to, "deliver", sent + LINK_MS + if to.0 == 1 { late[0] } else { 0 });
            }
            report(1, from, "deliver", sent + late[1]);
            report(2, from, "confirm", sent + 2 * LINK_MS + late[2]);
        }
    }
    truth.lines.sort_by_key(|(at, ..)| *at);
    for series in truth.series.iter_mut() {
        series.sort();
    }
    truth
}

/// Reads the lines as the controller does: a batch every 100 ms, until all is in or the drain ends.
fn attempt(trial: &Trial, truth: &Truth, scratch: &std::path::Path) -> Attempt {
    let mut recorder = ProgramRecorder::new(trial, scratch, Box::new(|_, _, time| time));
    let mut aggregator =
        TrialAggregator::new(scratch, paddlebench_results::Roles::of(trial)).unwrap();
    for host in HostId::all(HOSTS.into()) {
        recorder.start(host, Time(0), ScheduledEvents::default());
    }
    let last = TICKS * PERIOD_MS + trial.scenario.drain.unwrap().as_millis() as i64;
    let mut lines = truth.lines.iter().peekable();
    for now in (0..=last).step_by(100) {
        while let Some((at, host, line)) = lines.next_if(|(at, ..)| *at <= now) {
            recorder
                .handle_output(
                    host.index(),
                    Phase::Warmup,
                    &Chunk {
                        read: Time(at * MS),
                        stream: Stream::Stdout,
                        bytes: format!("{line}\n").into(),
                    },
                )
                .unwrap();
        }
        for host in HostId::all(HOSTS.into()) {
            recorder
                .handle_output(
                    host.index(),
                    Phase::Warmup,
                    &Chunk { read: Time(now * MS), stream: Stream::Stdout, bytes: Vec::new() },
                )
                .unwrap();
        }
        recorder.match_deliveries(&mut aggregator).unwrap();
        if recorder.has_everything() {
            break;
        }
    }
    recorder.finish(&mut aggregator).unwrap();
    let links = trial.network.spec(&trial.scenario.hosts);
    let layout = trial.layout(&links, |_, _| Duration::ZERO);
    let mut context =
        TrialContext::new(2, SystemTime::UNIX_EPOCH, "netns", "netem", layout.clone(), links);
    for (from, to) in layout.directions() {
        context.links.push(LinkRecord { from, to, path_delay_ms: 0.0, delay: None });
    }
    aggregator.finish(trial, context).unwrap()
}

fn run(truth: &Truth, link_ms: i64, drain_ms: i64, is_reliable: bool) -> Run {
    run_with(truth, link_ms, drain_ms, &format!("reliable: {is_reliable} }}]"))
}

/// `rest` goes on from the workload's last key.
fn run_with(truth: &Truth, link_ms: i64, drain_ms: i64, rest: &str) -> Run {
    let scenario = format!(
        "hosts: {HOSTS}\nnetworks: {{ wan: {{ delay: {link_ms}ms }} }}\ntick_rate: 50Hz\nduration: 1s\ndrain: {drain_ms}ms
workloads: [{{ protocol: command, command: x, {rest}"
    );
    Run::of_attempts(&scenario, |trial, scratch| attempt(trial, truth, scratch))
}

fn delay() -> impl Strategy<Value = i64> {
    prop_oneof![4 => Just(0), 1 => 1..150i64, 2 => 300..4000i64, 1 => Just(NEVER)]
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// More delay only raises the true figure, so no budget that it breaks can come to pass.
    #[test]
    fn a_budget_passes_only_if_the_true_figure_keeps_it_and_what_is_missing_is_counted(
        frame in prop_oneof![3 => Just(0), 1 => 21..150i64],
        stall in (1..TICKS - 1, delay()),
        every in prop_oneof![Just(1), 2..60i64],
        late in [delay(), delay(), delay()],
        drain_ms in prop_oneof![Just(300), Just(1000), Just(6000)],
        is_reliable: bool,
    ) {
        let truth = play(Faults { frame, stall, every, late });
        let run = run(&truth, LINK_MS, drain_ms, is_reliable);
        let row = &run.folder.summary[0];
        prop_assert!(row.is("valid"), "{row:?}");
        let end = TICKS * PERIOD_MS + drain_ms;
        let is_all_in = truth.series.iter().flatten().all(|ms| *ms <= drain_ms);
        for (metric, series, per_cent) in [("latency_p50", 0, 50), ("latency_p99", 0, 99), ("latency_max", 0, 100), ("self_latency_p99", 1, 99), ("round_trip_p99", 2, 99)] {
            let times = &truth.series[series];
            let true_ms = times[(times.len() * per_cent).div_ceil(100) - 1];
            let check = run.judge(&format!("{metric} < {LIMIT_MS}ms"), None).checks.remove(0);
            prop_assert!(check.outcome != Outcome::Passed || true_ms < LIMIT_MS, "{true_ms} ms: {check:?}");
            if is_all_in {
                prop_assert_eq!(check.outcome == Outcome::Passed, true_ms < LIMIT_MS, "{:?}", check);
                let found = row.number(&format!("{metric}_ms")).unwrap();
                prop_assert!((found - true_ms as f64).abs() <= 0.001 * found + 0.001, "{found} for {true_ms}");
            }
        }
        if row.text("unfinished_senders").is_empty() {
            // The window's messages whose line of this kind came after the drain.
            let unwritten = |kind: &str, is_own: bool| {
                let lines = truth.lines.iter().filter(|(at, _, line)| *at > end && line.contains(kind));
                let ids = lines.map(|(_, host, line)| (host, line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<i64>().unwrap()));
                ids.filter(|(host, id)| id % 10_000 < TICKS && (id / 10_000 == i64::from(host.0)) == is_own).count() as f64
            };
            prop_assert_eq!(row.number("expected"), Some(truth.series[0].len() as f64));
            prop_assert_eq!(row.number("undelivered"), Some(unwritten("deliver", false)));
            prop_assert_eq!(row.number("self_undelivered"), Some(unwritten("deliver", true)));
            prop_assert_eq!(row.number("unconfirmed"), Some(unwritten("confirm", true)));
        }
    }
}

#[test]
fn a_latency_below_the_links_delay_is_invalid() {
    let reason = |link_ms| {
        run(&play(Faults::default()), link_ms, 1000, false).folder.summary[0]
            .text("invalid_reason")
            .to_owned()
    };
    assert_eq!(reason(LINK_MS), "");
    assert!(reason(LINK_MS + 1).starts_with(
        "a message from h1 to h2 took 10.00 ms, and the links take at least 11.00 ms"
    ));
}

fn figure(run: &Run, column: &str) -> i64 {
    run.folder.summary[0].number(column).unwrap().round() as i64
}

#[test]
fn a_peer_that_stalls_before_its_first_send_is_waited_for() {
    let run = run(&play(Faults { stall: (0, 2000), ..Faults::default() }), LINK_MS, 6000, false);
    assert_eq!([figure(&run, "expected"), figure(&run, "latency_max_ms") / 10], [6 * TICKS, 201]);
}

#[test]
fn a_role_whose_confirmations_are_all_late_is_waited_for_if_a_budget_names_them() {
    let truth = play(Faults { every: 1, late: [0, 0, 3000], ..Faults::default() });
    let rest = "roles: { far: { hosts: h1 }, near: {} } }]\nbudgets: [round_trip_p99 < 50ms]";
    assert_eq!(figure(&run_with(&truth, LINK_MS, 6000, rest), "round_trip_p99_ms") / 100, 30);
}

#[test]
fn an_early_pause_hides_no_later_stall() {
    let mut truth = play(Faults { stall: (40, NEVER), ..Faults::default() });
    truth.lines.insert(0, (0, HostId(0), r#"{"send": "join", "due_ns": -1000000000}"#.to_owned()));
    assert_eq!(
        run(&truth, LINK_MS, 1000, false).folder.summary[0].text("unfinished_senders"),
        "h1"
    );
}

#[test]
fn sends_that_are_on_time_hide_none_to_another_receiver_that_are_behind() {
    let mut truth = play(Faults::default());
    for tick in 0..2 * TICKS {
        let (due, sent) = (tick * PERIOD_MS, 3 * tick * PERIOD_MS);
        let send = format!(r#"{{"send": "slow {tick}", "to": "h3", "due_ns": {}}}"#, due * MS);
        truth.lines.push((sent, HostId(0), send));
        truth.lines.push((sent + LINK_MS, HostId(2), format!(r#"{{"deliver": "slow {tick}"}}"#)));
    }
    truth.lines.sort_by_key(|(at, ..)| *at);
    assert_eq!(figure(&run(&truth, LINK_MS, 6000, false), "expected"), 7 * TICKS);
    assert_eq!(run(&truth, LINK_MS, 500, false).folder.summary[0].text("unfinished_senders"), "h1");
}

#[test]
fn one_host_may_confirm_its_own_messages_at_once_but_not_all_may() {
    let reason = |hosts: u16| {
        let mut truth = play(Faults::default());
        for (at, host, line) in &mut truth.lines {
            *at -= if host.0 < hosts && line.contains("confirm") { 2 * LINK_MS - 1 } else { 0 };
        }
        truth.lines.sort_by_key(|(at, ..)| *at);
        run(&truth, LINK_MS, 1000, false).folder.summary[0].text("invalid_reason").to_owned()
    };
    assert_eq!(reason(1), "");
    assert!(
        reason(HOSTS)
            .starts_with("a round trip of h1 took 1.00 ms, and the links take at least 20.00 ms")
    );
}
