//! Every kind of operation, made worse in every way, before every reader of estimates.

use std::path::Path;
use std::time::{Duration, SystemTime};

use paddlebench_control::{
    Call, Chunk, FlowCounts, FlowKey, HostFlows, OutcomeKind, PacketMark, Phase, RequestOutcome,
    ScheduledEvents, Stream, UDP,
};
use paddlebench_model::{Endpoint, HostId, Kind, Metric, Series, Statistic};
use paddlebench_netcode::{Seed, Time};
use paddlebench_report::{Verdict, github_benchmark_json};
use paddlebench_results::{
    Attempt, Contrast, CustomMetrics, Lower, Outcome, PacketRecords, Reading, Roles, Standing,
    TrialAggregator, TrialContext, Window, WindowClock,
};
use paddlebench_runner::ProgramRecorder;
use paddlebench_scenario::{Trial, units};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use strum::VariantArray;

use crate::synthetic::Run;

const MS: i64 = 1_000_000;
const WINDOW: Window = Window { start: Time(0), end: Time(2000 * MS) };
const OPERATIONS: i64 = 100;
/// Two hosts of the role `near` and one of `extra` start operations, which go to `sink`.
const SINK: HostId = HostId(3);

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
enum Worsening {
    Delay,
    /// These four strike the slowest operations, whose absence flatters the rest.
    Drop,
    Error,
    Silence,
    StopEarly,
    HealthyEdge,
    OtherUnit,
}

/// One operation's time in milliseconds. `None` if it fails.
type Operation = (HostId, i64, Option<i64>);

/// The first host is the slow one, and its second half is slower still.
fn operations(slow_ms: i64, seed: Seed, worsening: Option<Worsening>) -> Vec<Operation> {
    let mut all = Vec::new();
    for (host, number) in
        HostId::all(3).flat_map(|host| (0..OPERATIONS).map(move |number| (host, number)))
    {
        let (is_slow, is_slowest) = (host.0 == 0, host.0 == 0 && number >= OPERATIONS / 4);
        let noise =
            (3.0 * seed.derive("", (number + 1000 * i64::from(host.0)) as u64).fraction()) as i64;
        let ms = noise + if is_slowest { slow_ms } else { 10 };
        let time = match worsening {
            Some(Worsening::HealthyEdge) if host.0 == 2 => Some(1),
            _ if host.0 == 2 => continue,
            Some(Worsening::Silence) if is_slow => continue,
            Some(Worsening::StopEarly) if is_slowest => continue,
            Some(Worsening::Drop | Worsening::Error) if is_slowest => None,
            Some(Worsening::Delay) => Some(ms + 7),
            _ => Some(ms),
        };
        all.push((host, number * 20, time));
    }
    all
}

fn attempt(
    trial: &Trial,
    scratch: &Path,
    kind: &Kind,
    operations: &[Operation],
    worsening: Option<Worsening>,
) -> Attempt {
    let mut aggregator = TrialAggregator::new(scratch, Roles::of(trial)).unwrap();
    let role = |host: HostId| if host.0 == 2 { "extra" } else { "near" };
    let span = |due: i64, ms: Option<i64>| [due, due + ms.unwrap_or(1)].map(|ms| Time(ms * MS));
    match kind {
        Kind::Time(series @ (Series::Latency | Series::Own | Series::RoundTrip)) => {
            report(trial, scratch, *series, operations, &mut aggregator)
        }
        Kind::Time(Series::Response) => {
            let failure = if worsening == Some(Worsening::Error) {
                OutcomeKind::ErrorStatus
            } else {
                OutcomeKind::NotConnected
            };
            for &(host, due, ms) in operations {
                let ([began, ended], kind) =
                    (span(due, ms), ms.map_or(failure, |_| OutcomeKind::Answered));
                aggregator
                    .add_request(
                        host,
                        WINDOW,
                        &RequestOutcome { began, ended, kind, server: (Endpoint::Host(SINK), 80) },
                    )
                    .unwrap();
            }
            aggregator.set_packets(PacketRecords {
                hosts: [(SINK, HostFlows::default())].into(),
                ..Default::default()
            });
        }
        Kind::Time(Series::PacketDelay) => add_packets(operations, &mut aggregator),
        // The agent makes every call that is due, so one that gives nothing has timed out.
        Kind::Time(Series::Call) => {
            for (host, due) in HostId::all(3)
                .flat_map(|host| (0..OPERATIONS).map(move |number| (host, number * 20)))
            {
                let found = operations.iter().find(|it| (it.0, it.1) == (host, due));
                let (ms, is_due) = (found.and_then(|it| it.2), found.is_some() || host.0 < 2);
                let [due, ended] = span(due, ms);
                let call = Call {
                    is_cut: false,
                    due,
                    ended,
                    spawn_time: None,
                    error: ms.is_none().then(String::new),
                    output: Default::default(),
                };
                is_due.then(|| aggregator.add_call(host, role(host), WINDOW, &call).unwrap());
            }
        }
        Kind::Custom(name) => {
            let scale = if worsening == Some(Worsening::OtherUnit) { 1e-3 } else { 1.0 };
            for host in HostId::all(3)
                .filter(|host| host.0 < 2 || worsening == Some(Worsening::HealthyEdge))
            {
                let mut metrics = CustomMetrics::default();
                for &(_, due, ms) in operations.iter().filter(|it| it.0 == host) {
                    ms.inspect(|ms| {
                        metrics
                            .add(
                                name,
                                *ms as f64 * scale,
                                Phase::Window(Default::default()),
                                Time(due * MS),
                            )
                            .unwrap()
                    });
                    metrics.end_call([(&name[..], None)].into_iter(), ms.is_none(), false);
                }
                metrics.note_time(Phase::Window(paddlebench_control::Step(10)), WINDOW.end);
                aggregator.add_custom(host, role(host), metrics);
            }
        }
        Kind::Time(_) | Kind::Traffic | Kind::Resources | Kind::Stage(_) => {
            unreachable!("no case has it")
        }
    }
    aggregator.set_run_time(Duration::from_secs(2));
    let spec = trial.network.spec(&trial.scenario.hosts);
    let layout = trial.layout(&spec, |_, _| Duration::ZERO);
    let mut context = TrialContext::new(2, SystemTime::UNIX_EPOCH, "netns", "netem", layout, spec);
    context.clocks =
        HostId::all(4).map(|host| (host, WindowClock { start: WINDOW.start, skew: 0.0 })).collect();
    aggregator.finish(trial, context).unwrap()
}

fn add_packets(operations: &[Operation], aggregator: &mut TrialAggregator) {
    let mut hosts = std::collections::BTreeMap::from_iter(
        HostId::all(4).map(|host| (host, HostFlows::default())),
    );
    let mut arrivals = Vec::new();
    for &(host, due, ms) in operations {
        let flow = FlowKey {
            from: (Endpoint::Host(host), 5000),
            to: (Endpoint::Host(SINK), 80),
            protocol: UDP,
        };
        let mark = |at| PacketMark { time: Time(at * MS), flow, digest: due as u64, is_data: true };
        aggregator.add_marks(host, &[mark(due)]).unwrap();
        arrivals.extend(ms.map(|ms| mark(due + ms)));
        hosts.get_mut(&host).unwrap().sent =
            vec![(flow, FlowCounts { packets: 1, ..Default::default() })];
    }
    arrivals.sort_by_key(|mark| mark.time);
    aggregator.add_marks(SINK, &arrivals).unwrap();
    aggregator.set_packets(PacketRecords { hosts, is_settled: true, ..Default::default() });
}

fn report(
    trial: &Trial,
    scratch: &Path,
    series: Series,
    operations: &[Operation],
    aggregator: &mut TrialAggregator,
) {
    let mut lines = Vec::new();
    for &(host, due, ms) in operations {
        let id = i64::from(host.0) * 10_000 + due;
        lines.push((
            due,
            host,
            format!(r#"{{"send": {id}, "to": "sink", "due_ns": {}}}"#, due * MS),
        ));
        let (reporter, word) = match series {
            Series::Latency => (SINK, "deliver"),
            Series::Own => (host, "deliver"),
            _ => (host, "confirm"),
        };
        lines.extend(ms.map(|ms| (due + ms, reporter, format!(r#"{{"{word}": {id}}}"#))));
    }
    lines.sort();
    let mut recorder = ProgramRecorder::new(trial, scratch, Box::new(|_, _, time| time));
    let instances = trial.point.instances(&trial.scenario.hosts);
    for (host, _) in instances.iter().filter(|(_, program)| !program.is_plain()) {
        recorder.start(*host, WINDOW.start, ScheduledEvents::default());
    }
    for (at, host, line) in lines {
        let chunk =
            Chunk { read: Time(at * MS), stream: Stream::Stdout, bytes: (line + "\n").into() };
        recorder
            .handle_output(
                instances.iter().position(|it| it.0 == host).unwrap(),
                Phase::Warmup,
                &chunk,
            )
            .unwrap();
    }
    recorder.finish(aggregator).unwrap();
}

fn run(kind: &Kind, budget: &str, slow_ms: i64, worsening: Option<Worsening>) -> Run {
    let unit = if worsening == Some(Worsening::OtherUnit) { "s" } else { "ms" };
    let keys = match kind {
        Kind::Time(Series::Latency | Series::Own | Series::RoundTrip) => String::new(),
        Kind::Time(Series::Call) => "every: 20ms".to_owned(),
        Kind::Time(_) | Kind::Traffic | Kind::Resources | Kind::Stage(_) => {
            "ready: started".to_owned()
        }
        Kind::Custom(name) => {
            format!("ready: started, extract: {{ {name}: {{ regex: x, unit: {unit} }} }}")
        }
    };
    let extra =
        if worsening == Some(Worsening::HealthyEdge) { &keys[..] } else { "ready: started" };
    let sink = if keys.is_empty() { "" } else { "ready: { tcp: 80 }" };
    let scenario = format!("hosts: 4\nnetworks: {{ n: {{}} }}\nduration: 2s\nrepeats: 2\nbudgets: [{budget}]\nworkloads: {{ protocol: command, command: x,
        roles: {{ near: {{ hosts: [h1, h2], {keys} }}, extra: {{ hosts: h3, {extra} }}, sink: {{ hosts: h4, {sink} }} }} }}");
    Run::of_attempts(&scenario, |trial, scratch| {
        attempt(trial, scratch, kind, &operations(slow_ms, trial.seed(), worsening), worsening)
    })
}

/// What each reader makes of a run: its figures, and whether it favours the run.
fn readings(run: &Run, reference: &Run, metric: &'static Metric) -> ([f64; 3], [bool; 4]) {
    let (cells, theirs) = (run.folder.cells(), reference.folder.cells());
    let to_ms = run
        .folder
        .scenario
        .unit_of(metric)
        .map_or(1.0, |unit| units::millis(units::time(&format!("1{unit}")).unwrap()));
    let table = cells[0].span(metric).map(|it| it.high * to_ms);
    let trend = Reading::of(&cells[0], metric, reference.folder.scenario.unit_of(metric)).value;
    let exported = github_benchmark_json(&run.folder).0;
    let exported = exported
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"].as_str().unwrap().ends_with(metric.name()));
    let export = exported.map(|it| it["value"].as_f64().unwrap() * to_ms);

    let absolute = Verdict::of(&run.folder, run.folder.budgets(), None);
    let relative = run.judge(&budget_on(metric, "baseline + 1%"), Some(reference));
    let limit = run
        .folder
        .standings(&cells, &[("n".to_owned(), cells[0].point.name.clone())])
        .remove(0)
        .unwrap()
        .1;
    let favours = [
        absolute.outcome == Outcome::Passed,
        relative.outcome == Outcome::Passed,
        matches!(limit, Standing::Judged { judgement, .. } if judgement.outcome == Outcome::Passed),
        Contrast::of([&cells[0], &theirs[0]], metric).is_some_and(|it| it.lower == Lower::Side(0)),
    ];
    ([table, trend, export].map(|it| it.unwrap_or(f64::INFINITY)), favours)
}

/// The sink answers no packet, so a budget on packets has to name the direction.
fn budget_on(metric: &Metric, limit: &str) -> String {
    let edges = if metric.series().is_some_and(Series::is_of_packets) { "to: sink" } else { "" };
    format!("{{ require: {} < {limit}, where: {{ {edges} }} }}", metric.name())
}

fn metric_of(kind: &Kind, position: usize) -> &'static Metric {
    match kind {
        Kind::Time(series) => Metric::of_series(*series, Statistic::ALL[position].1),
        Kind::Custom(name) => Metric::of_custom(name)[1 + position],
        Kind::Traffic | Kind::Resources | Kind::Stage(_) => unreachable!("it has no operations"),
    }
}

proptest! {
    #![proptest_config(Config { cases: 6, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn no_verdict_or_ranking_ever_improves(slow_ms in 100..300i64, position in prop::sample::select(vec![0, 2, 4, 5, 6])) {
        // A gap is no time of one operation, and a later packet does not lengthen it.
        for kind in Series::VARIANTS.iter().filter(|it| **it != Series::PacketGap).map(|it| Kind::Time(*it)).chain([Kind::Custom("x".to_owned())]) {
            let metric = metric_of(&kind, position);
            let budget = budget_on(metric, "30ms");
            let (healthy, reference, slow) = (run(&kind, &budget, 10, None), run(&kind, &budget, 40, None), run(&kind, &budget, slow_ms, None));
            prop_assert_eq!(readings(&healthy, &reference, metric).1, [true; 4], "{}", budget);
            let (figures, favours) = readings(&slow, &reference, metric);
            prop_assert!(favours == [false; 4] && figures.iter().all(|it| it.is_finite()), "{budget}: {figures:?}");
            for worsening in Worsening::VARIANTS {
                let (worse, favours) = readings(&run(&kind, &budget, slow_ms, Some(*worsening)), &reference, metric);
                prop_assert_eq!(favours, [false; 4], "{} with {:?}", budget, worsening);
                prop_assert!((0..3).all(|at| worse[at] >= 0.999 * figures[at]), "{budget} with {worsening:?}: {worse:?} after {figures:?}");
            }
        }
    }
}
