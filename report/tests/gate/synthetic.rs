use std::time::{Duration, SystemTime};

use paddlebench_control::{Distribution, GaugeStats, HostRecord, PairRecord, Slice};
use paddlebench_netcode::Gauge;
use paddlebench_report::Verdict;
use paddlebench_results::*;
use paddlebench_scenario::{Budget, Scenario, Selector, Source, Trial};

/// What every pair of one trial saw.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    pub(crate) latency_ms: f64,
    pub(crate) sent: u64,
    pub(crate) undelivered: u64,
    pub(crate) late_ms: f64,
    pub(crate) clock_error_ms: f64,
}

pub(crate) fn ms(latency_ms: f64) -> Seen {
    Seen { latency_ms, sent: 100, undelivered: 0, late_ms: 0.001, clock_error_ms: 0.0 }
}

pub(crate) struct Run {
    pub(crate) folder: Folder,
    _on_disk: tempfile::TempDir,
}

impl Run {
    pub(crate) fn of(scenario: &str, seen: impl Fn(&Trial) -> Seen) -> Self {
        Self::of_attempts(scenario, |trial, scratch| attempt(trial, seen(trial), scratch))
    }

    pub(crate) fn of_attempts(
        scenario: &str,
        attempt: impl Fn(&Trial, &std::path::Path) -> Attempt,
    ) -> Self {
        let scenario = Scenario::parse(&Source::new("s", scenario.as_bytes())).unwrap();
        let _on_disk = tempfile::tempdir().unwrap();
        let run = RunInfo {
            tool_version: "0".into(),
            started: "now".into(),
            backend: "netns".into(),
            shaper: "netem".into(),
            seed: scenario.seed,
            only: Vec::new(),
            hosts: Vec::new(),
            quic: Default::default(),
            scenario: scenario.to_json(),
        };
        let mut writer = Writer::create(_on_disk.path(), run).unwrap();
        for trial in scenario.trials(&Selector::default()) {
            writer.append(&[attempt(&trial, _on_disk.path())]).unwrap();
        }
        Self { folder: Folder::open(_on_disk.path()).unwrap(), _on_disk }
    }

    /// Two hosts that probe, with one repeat for each entry.
    pub(crate) fn repeats(more: &str, seen: &[Seen]) -> Self {
        let scenario =
            format!("hosts: 2\nnetworks: {{ wan: {{}} }}\nrepeats: {}\n{more}", seen.len());
        let workloads =
            if more.contains("workloads") { "" } else { "\nworkloads: [{ protocol: probe }]" };
        Self::of(&(scenario + workloads), |trial| seen[trial.repeat as usize - 1])
    }

    pub(crate) fn judge(&self, budget: &str, baseline: Option<&Self>) -> Verdict {
        let budgets = Budget::parse_all(
            &Source::new("b", format!("- {budget}").as_bytes()),
            &self.folder.scenario,
        );
        Verdict::of(&self.folder, &budgets.unwrap(), baseline.map(|run| &run.folder))
    }
}

pub(crate) fn attempt(trial: &Trial, seen: Seen, scratch: &std::path::Path) -> Attempt {
    let time = |ms: f64| Duration::from_secs_f64(ms / 1e3);
    let repeated = |ms, count| {
        let mut distribution = Distribution::default();
        for _ in 0..count {
            distribution.record(time(ms));
        }
        distribution
    };
    let links = trial.network.spec(&trial.scenario.hosts);
    let layout = trial.layout(&links, |_, _| Duration::ZERO);
    let mut aggregator = TrialAggregator::new(scratch, Roles::of(trial)).unwrap();
    let delivered = seen.sent - seen.undelivered;
    for &to in &layout.players {
        let latency = repeated(seen.latency_ms, delivered);
        for &from in layout.players.iter().filter(|from| **from != to) {
            let mut pair = PairRecord::new(from);
            pair.latency = latency.clone();
            aggregator.add_pair(to, &pair);
        }
        let latency = repeated(seen.latency_ms, delivered * (layout.players.len() as u64 - 1));
        let mut reading = GaugeStats::default();
        reading.add(seen.latency_ms);
        let gauges = [(Gauge::Stall, reading), (Gauge::Find, reading)].into();
        aggregator
            .add_slice(
                to,
                &Slice {
                    sent: seen.sent,
                    expected: seen.sent * (layout.players.len() as u64 - 1),
                    latency,
                    gauges,
                    ..Slice::default()
                },
            )
            .unwrap();
        aggregator.add_host(
            to,
            HostRecord { tick_lateness: repeated(seen.late_ms, 1), ..HostRecord::default() },
        );
    }
    let record =
        |(from, to)| LinkRecord { from, to, path_delay_ms: seen.clock_error_ms, delay: None };
    let context = TrialContext {
        links: layout.directions().map(record).collect(),
        clock_error: Some(time(seen.clock_error_ms)),
        ..TrialContext::new(2, SystemTime::UNIX_EPOCH, "netns", "netem", layout.clone(), links)
    };
    aggregator.finish(trial, context).unwrap()
}
