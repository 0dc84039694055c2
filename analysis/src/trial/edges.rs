//! Gathers one trial's operations by edge, and makes the rows of `edges.csv`.

use std::collections::BTreeMap;

use paddlebench_control::Distribution;
use paddlebench_model::{Doubt, HostId, Kind, Series, Statistic, Unit};
use paddlebench_scenario::Trial;

use super::{TrialAggregator, TrialContext};
use crate::custom::Values;
use crate::edge::{EdgeKey, Pooled, Ranked, Samples, Tally, set_worst, statistic};
use crate::histograms::HistogramId;
use crate::{Row, column};

use crate::timeline::{Line, Track};
use paddlebench_control::Step;
use std::time::Duration;

/// One edge's operations so far.
#[derive(Default)]
pub(super) struct Operations {
    pub(super) times: Distribution,
    pub(super) values: Values,
    /// `done` is set at the end, from the samples.
    pub(super) tally: Tally,
    /// The first reason why some are unknown, and whose they are.
    doubt: Option<(Doubt, HostId)>,
    /// The times or values, and the failures, step by step.
    pub(super) steps: Line,
    failures: Line,
    pub(super) row: Row,
    /// The same again for the hosts of each access preset.
    by_preset: BTreeMap<String, Operations>,
}

impl Operations {
    pub(super) fn of_preset(&mut self, preset: Option<&str>) -> Option<&mut Self> {
        Some(self.by_preset.entry(preset?.to_owned()).or_default())
    }

    /// Adds something to the whole, and to one preset's part.
    pub(super) fn with_preset(&mut self, preset: Option<&str>, add: impl Fn(&mut Self)) {
        add(self);
        self.of_preset(preset).map(add);
    }
    pub(super) fn add_time(&mut self, step: Step, time: Duration, hosts: [Option<HostId>; 2]) {
        self.times.record(time);
        self.steps.add(step, paddlebench_scenario::units::millis(time), hosts);
    }

    pub(super) fn add_failure(&mut self, step: Step, hosts: [Option<HostId>; 2]) {
        self.tally.failed += 1;
        self.failures.add(step, 1.0, hosts);
    }
    pub(super) fn add_unknown(&mut self, host: HostId, (doubt, count): (Doubt, u64)) {
        self.tally.unknown += count;
        self.doubt = self.doubt.or((count > 0).then_some((doubt, host)));
    }

    /// Those that were seen to begin.
    pub(super) fn count(&self) -> u64 {
        self.times.count() + self.tally.failed
    }
}

#[derive(Default)]
pub(super) struct Edges(pub(super) BTreeMap<EdgeKey, Operations>);

impl Edges {
    pub(super) fn get(&mut self, key: EdgeKey) -> &mut Operations {
        self.0.entry(key).or_default()
    }

    /// Makes an edge of each preset's part. The unknown operations could all be of any one.
    fn split_off_presets(&mut self) {
        let mut parts = Vec::new();
        for (key, whole) in &mut self.0 {
            for (preset, mut part) in std::mem::take(&mut whole.by_preset) {
                (part.tally.unknown, part.doubt) = (whole.tally.unknown, whole.doubt);
                for column in [column::UNIT, column::UNANSWERED_BY] {
                    part.row.set(column, whole.row.get(column));
                }
                parts.push((EdgeKey { preset: Some(preset), ..key.clone() }, part));
            }
        }
        self.0.extend(parts);
    }

    /// Adds what a source still owed to each edge that starts at its role. The role's sources began
    /// `begun` operations, each of which makes some on each edge.
    pub(super) fn add_owed(
        &mut self,
        role: EdgeKey,
        host: HostId,
        (doubt, owed): (Doubt, u64),
        begun: u64,
    ) {
        let mut own = self
            .0
            .iter_mut()
            .filter(|(key, _)| (&key.kind, &key.from) == (&role.kind, &role.from))
            .peekable();
        if own.peek().is_none() {
            return self.get(role).add_unknown(host, (doubt, owed));
        }
        for (_, edge) in own {
            edge.add_unknown(
                host,
                (doubt, owed.saturating_mul(edge.count()).div_ceil(begun.max(1)).max(1)),
            );
        }
    }
}

impl TrialAggregator {
    pub(super) fn latency_edge(&self, from: HostId, to: HostId) -> EdgeKey {
        EdgeKey {
            to: self.roles.reporter(to).to_owned(),
            ..EdgeKey::of_role(Kind::Time(Series::Latency), self.roles.reporter(from))
        }
    }

    /// Adds the deliveries that were due to their edges. The summary must already count them.
    pub(super) fn count_deliveries(
        &mut self,
        summary: &mut Row,
        trial: &Trial,
        context: &TrialContext,
    ) {
        let (players, is_built_in) = (&context.layout.players, !trial.point.kind.is_programs());
        let mut receivers = Vec::new();
        if is_built_in && players.len() > 1 {
            let key = self.latency_edge(players[0], players[1]);
            receivers.extend(players.iter().map(|to| (key.clone(), *to)));
            let edge = self.edges.get(key);
            edge.times = self.histograms.series(Series::Latency).cloned().unwrap_or_default();
            edge.tally.failed = summary.get(column::UNDELIVERED).unwrap_or(0);
        }
        for (&(from, to), (_, delivered, _)) in &self.pairs {
            let (key, failed) =
                (self.latency_edge(from, to), self.expected(from, to).saturating_sub(*delivered));
            let edge = self.edges.get(key.clone());
            if let Some(part) = edge.of_preset(self.roles.preset([Some(from), Some(to)])) {
                part.tally.failed += failed;
            }
            if !is_built_in {
                edge.tally.failed += failed;
                receivers.push((key, to));
            }
        }
        for (key, to) in receivers {
            let gap =
                self.hosts.get(&to).map(|host| paddlebench_scenario::units::millis(host.max_gap));
            for row in [&mut self.edges.get(key).row, summary] {
                row.set(
                    column::MAX_GAP_MS,
                    gap.map(|gap| row.get(column::MAX_GAP_MS).unwrap_or(0.0).max(gap)),
                );
            }
        }
        for (&seat, program) in &self.programs {
            let (host, role) = (self.roles.host(seat), self.roles.reporter(seat));
            let sent = self
                .sent
                .iter()
                .filter(|(other, _)| self.roles.reporter(**other) == role)
                .map(|(_, sent)| sent)
                .sum();
            let series = program
                .series
                .iter()
                .copied()
                .chain(program.awaits_deliveries.then_some(Series::Latency));
            for (series, owed) in series.zip(program.owed.into_iter().cycle()) {
                self.edges.add_owed(EdgeKey::of_role(Kind::Time(series), role), host, owed, sent);
            }
            for (&series, &own) in
                program.unreported.iter().zip(self.sent.get(&seat).into_iter().cycle())
            {
                self.edges
                    .get(EdgeKey::of_role(Kind::Time(series), role))
                    .add_unknown(host, (Doubt::Silent, own));
            }
        }
    }

    /// Sets the summary's statistics, and returns the rows of `edges.csv` and of `custom.csv`.
    pub(super) fn finish_edges(
        &mut self,
        key: &Row,
        summary: &mut Row,
        trial: &Trial,
    ) -> [Vec<Row>; 2] {
        self.edges.split_off_presets();
        let mut edges = std::mem::take(&mut self.edges).0;
        edges.retain(|key, it| {
            !matches!(key.kind, Kind::Time(_)) || it.count() + it.tally.unknown > 0
        });
        let samples = Vec::from_iter(edges.iter().map(|(key, it)| {
            if matches!(key.kind, Kind::Time(_) | Kind::Stage(_)) {
                Samples::of_times(&it.times)
            } else {
                it.values.samples()
            }
        }));
        let (mut pooled, mut rows, mut custom) = (Pooled::new(), Vec::new(), Vec::new());
        for (number, ((edge, operations), samples)) in (1..).zip(edges.iter().zip(&samples)) {
            let (mut row, tally) =
                (operations.row.clone(), Tally { done: samples.count(), ..operations.tally });
            row.extend(key);
            row.set(column::EDGE, number);
            edge.write(&mut row);
            match &edge.kind {
                Kind::Time(series) if edge.preset.is_none() => {
                    self.timeline
                        .line(Track::Time(*series), &edge.to_string())
                        .merge(&operations.steps);
                    self.timeline
                        .line(Track::Failed(*series), &edge.to_string())
                        .merge(&operations.failures);
                    row.set_text(column::UNIT, Unit::Millis.name());
                    if edges.keys().filter(|other| other.kind == edge.kind).count() > 1 {
                        self.histograms.add(HistogramId::Edge(number), &operations.times);
                    }
                }
                Kind::Time(_) | Kind::Stage(_) => {
                    row.set_text(column::UNIT, Unit::Millis.name());
                    self.histograms.add(HistogramId::Edge(number), &operations.times);
                }
                Kind::Custom(name) => {
                    self.timeline
                        .line(Track::Custom(name.clone()), &edge.from)
                        .merge(&operations.steps);
                    custom.extend(operations.values.row(key, name, edge));
                }
                Kind::Traffic | Kind::Resources => {
                    rows.push(row);
                    continue;
                }
            }
            tally.write(&mut row);
            let rate = tally.done as f64 / trial.scenario.duration.as_secs_f64();
            row.set(column::RATE_PER_S, row.get(column::RATE_PER_S).unwrap_or(rate));
            row.set(
                column::UNKNOWN_REASON,
                operations.doubt.map(|(doubt, _)| <&str>::from(doubt).to_owned()),
            );
            row.set(
                column::UNKNOWN_HOST,
                operations
                    .doubt
                    .map(|(_, host)| trial.scenario.hosts.name(self.roles.host(host)).to_owned()),
            );
            for (name, which) in Statistic::ALL {
                row.set_exactly(name, statistic(&[Ranked::of(samples)], which));
            }
            pooled.insert(edge, vec![(Ranked::of(samples), tally)]);
            rows.push(row);
        }
        set_worst(summary, pooled, trial.point, trial.scenario);
        [rows, custom]
    }
}
