//! The calls and the TCP requests of a trial: things that a client waits for, and that can fail.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use paddlebench_control::{Call, Distribution, OutcomeKind, Outcomes, Phase, RequestOutcome, Step};
use paddlebench_model::{Endpoint, HostId, Kind, Series};
use paddlebench_netcode::Time;
use paddlebench_scenario::{EdgeSelector, RunMode, Trial, units};

use super::{Pace, TrialAggregator};
use crate::edge::{EdgeKey, Tally};
use crate::histograms::{HistogramId, set_statistics};
use crate::{Row, column};

#[derive(Default)]
pub(super) struct Requests {
    /// By edge, and by the second of the window in which they were due: the successes' times, and the
    /// number of failures other than error statuses.
    seconds: BTreeMap<(EdgeKey, u32), (Distribution, u64)>,
    /// By edge and client, from the warm-up on. Times count from the start of the window.
    pub(super) clients: BTreeMap<(EdgeKey, HostId), Outcomes>,
    /// Of each TCP client.
    paces: BTreeMap<HostId, Pace>,
    servers: BTreeSet<HostId>,
    failed_connections: u64,
}

/// A part of a trial, given a time on one host's clock.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// When the measurement window starts.
    pub start: Time,
    /// When it ends, at the latest.
    pub end: Time,
}

impl Window {
    /// For a trial that has not started. Everything is warm-up.
    pub const UNSET: Self = Self { start: Time(i64::MAX / 2), end: Time(i64::MAX / 2) };

    /// The part of the trial that `time` falls in.
    pub fn phase(self, time: Time) -> Phase {
        if time < self.start {
            Phase::Warmup
        } else if time < self.end {
            Phase::Window(Step::at(time.since(self.start)))
        } else {
            Phase::Drain
        }
    }

    /// `time`, counted from the start of the window.
    pub fn offset(self, time: Time) -> Time {
        Time(time.0 - self.start.0)
    }
}

impl TrialAggregator {
    /// Adds a call of `role` on `host`.
    pub fn add_call(
        &mut self,
        host: HostId,
        role: &str,
        window: Window,
        call: &Call,
    ) -> io::Result<()> {
        if let (Phase::Window(_), Some(time)) = (window.phase(call.due), call.spawn_time) {
            self.spawn_ms.add(units::millis(time));
        }
        let kind =
            if call.error.is_none() { OutcomeKind::Answered } else { OutcomeKind::Unanswered };
        self.add_outcome(
            EdgeKey::of_role(Kind::Time(Series::Call), role),
            [Some(host), None],
            window,
            call.due..call.ended,
            kind,
        )
    }

    /// Adds a TCP request or connection of a client on `host`.
    pub fn add_request(
        &mut self,
        host: HostId,
        window: Window,
        outcome: &RequestOutcome,
    ) -> io::Result<()> {
        let RequestOutcome { began, ended, kind, server: (Endpoint::Host(server), port) } =
            *outcome
        else {
            return Ok(());
        };
        self.requests.servers.insert(server);
        if let Phase::Window(_) = window.phase(began) {
            self.requests.paces.entry(host).or_default().add(window.offset(began));
            self.requests.failed_connections += u64::from(kind == OutcomeKind::NotConnected);
        }
        let edge = EdgeKey {
            kind: Kind::Time(Series::Response),
            from: self.roles.all(host),
            to: self.roles.at_port(server, paddlebench_control::TCP, port),
            port: Some(port),
            protocol: None,
            preset: None,
        };
        self.add_outcome(edge, [Some(host), Some(server)], window, began..ended, kind)
    }

    fn add_outcome(
        &mut self,
        key: EdgeKey,
        hosts: [Option<HostId>; 2],
        window: Window,
        span: std::ops::Range<Time>,
        kind: OutcomeKind,
    ) -> io::Result<()> {
        let (Some(host), Kind::Time(series)) = (hosts[0], key.kind.clone()) else { return Ok(()) };
        let (phase, [due, ended]) =
            (window.phase(span.start), [span.start, span.end].map(|it| window.offset(it)));
        if let Phase::Window(step) = phase {
            let (edge, (times, missing)) = (
                self.edges.get(key.clone()),
                self.requests.seconds.entry((key.clone(), step.second())).or_default(),
            );
            edge.with_preset(self.roles.preset(hosts), |edge| match kind {
                OutcomeKind::Answered => edge.add_time(step, ended.since(due), hosts),
                OutcomeKind::Unknown(doubt) => edge.add_unknown(host, (doubt, 1)),
                _ => {
                    edge.add_failure(step, hosts);
                    edge.tally.errors += u64::from(kind == OutcomeKind::ErrorStatus);
                }
            });
            match kind {
                OutcomeKind::Answered => times.record(ended.since(due)),
                OutcomeKind::Unanswered | OutcomeKind::NotConnected => *missing += 1,
                OutcomeKind::Unknown(_) | OutcomeKind::ErrorStatus => {}
            }
            if let Some(file) = &mut self.sample_file {
                file.add_request(series, host, hosts[1], due..ended, kind)?;
            }
        }
        // What comes before the start has no place in time yet.
        if phase != Phase::Drain && window.start != Window::UNSET.start {
            let outcomes = self.requests.clients.entry((key, host)).or_default();
            match kind {
                OutcomeKind::Answered => outcomes.add_success(due, ended),
                OutcomeKind::Unknown(_) => {}
                _ => outcomes.add_failure(due, ended),
            }
        }
        Ok(())
    }

    /// Sets the counts in `summary` and the figures in `timeline`.
    pub(super) fn count_requests(
        &mut self,
        summary: &mut Row,
        timeline: &mut [Row],
        trial: &Trial,
    ) {
        if self.packets.are_complete() {
            summary.set(column::FAILED_CONNECTIONS, self.requests.failed_connections);
            self.add_owed_requests(trial);
        } else {
            self.edges.0.retain(|key, _| key.kind != Kind::Time(Series::Response));
            self.requests.clients.retain(|(key, _), _| key.kind != Kind::Time(Series::Response));
        }
        for series in [Series::Response, Series::Call] {
            let counts = |key: &EdgeKey| {
                key.kind == Kind::Time(series)
                    && key.is_covered(&EdgeSelector::default(), trial.point)
            };
            let edges = Vec::from_iter(
                self.edges.0.iter().filter(|(key, _)| counts(key)).map(|(_, edge)| edge),
            );
            if edges.is_empty() {
                continue;
            }
            let total: Tally =
                edges.iter().map(|it| Tally { done: it.times.count(), ..it.tally }).sum();
            summary.set(series.counts().expected, total.known());
            summary.set(series.counts().missing, total.failed - total.errors);
            summary
                .set(column::RESPONSE_ERRORS, (series == Series::Response).then_some(total.errors));
            edges
                .iter()
                .for_each(|edge| self.histograms.add(HistogramId::All(series), &edge.times));
            let mut seconds = vec![(Distribution::default(), 0); timeline.len()];
            for ((_, second), (times, missing)) in
                self.requests.seconds.iter().filter(|((key, _), _)| counts(key))
            {
                if let Some(all) = seconds.get_mut(*second as usize) {
                    all.0.merge(times);
                    all.1 += missing;
                }
            }
            for (row, (times, missing)) in timeline.iter_mut().zip(seconds) {
                row.set(series.counts().expected, times.count() + missing);
                row.set(series.counts().missing, missing);
                set_statistics(row, series, &times);
            }
        }
    }

    /// A server makes requests only when it is asked to, so only the other hosts owe any.
    fn add_owed_requests(&mut self, trial: &Trial) {
        let Self { roles, requests: Requests { paces, servers, .. }, edges, .. } = self;
        for host in roles
            .hosts()
            .filter(|host| !servers.contains(host) && !roles.has(*host, RunMode::listens))
        {
            let role = roles.all(host);
            let alike = Vec::from_iter(
                paces.iter().filter(|(other, _)| roles.all(**other) == role).map(|(_, pace)| pace),
            );
            let end = (!roles.has(host, |mode| *mode == RunMode::UntilExit))
                .then_some(Time(0) + trial.scenario.duration);
            let owed = paces
                .get(&host)
                .copied()
                .unwrap_or_default()
                .owed(&Pace::busiest(alike.iter().copied()), end);
            if let Some(owed) =
                owed.filter(|_| !alike.is_empty() && !trial.is_killed_for_good(host, Some(&role)))
            {
                edges.add_owed(
                    EdgeKey::of_role(Kind::Time(Series::Response), &role),
                    host,
                    owed,
                    alike.iter().map(|it| it.count()).sum(),
                );
            }
        }
    }
}
