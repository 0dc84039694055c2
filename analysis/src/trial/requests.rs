//! The calls of a trial, or its TCP requests: things that a client waits for, and that can fail.

use std::collections::BTreeMap;
use std::io;

use paddlebench_control::{Call, Distribution, OutcomeKind, Outcomes, Phase, RequestOutcome};
use paddlebench_model::Series;
use paddlebench_netcode::{HostId, Time};
use paddlebench_scenario::units;

use super::TrialAggregator;
use super::samples::SampleFile;
use crate::histograms::{HistogramId, Histograms};
use crate::{Row, column, shortfall};

#[derive(Default)]
pub(super) struct Requests {
    /// By the second of the window in which they were due: the successes' times, and the number of
    /// failures.
    seconds: BTreeMap<u32, (Distribution, u64)>,
    /// By client, from the warm-up on. Times count from the start of the window.
    pub(super) clients: BTreeMap<HostId, Outcomes>,
    pub(super) samples: Option<SampleFile>,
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
            Phase::Window(time.since(self.start).as_secs() as u32)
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
    /// Adds a call on `host`.
    pub fn add_call(&mut self, host: HostId, window: Window, call: &Call) -> io::Result<()> {
        if let (Phase::Window(_), Some(time)) = (window.phase(call.due), call.spawn_time) {
            self.spawn_ms.add(units::millis(time));
        }
        self.calls.add("call", host, window, (call.due, call.ended), call.error.is_none())
    }

    /// Adds a TCP request or connection of a client on `host`.
    pub fn add_request(
        &mut self,
        host: HostId,
        window: Window,
        outcome: &RequestOutcome,
    ) -> io::Result<()> {
        let RequestOutcome { began, ended, kind } = *outcome;
        if kind != OutcomeKind::NotConnected {
            self.responses.add(
                "response",
                host,
                window,
                (began, ended),
                kind == OutcomeKind::Answered,
            )?;
        } else if let Phase::Window(_) = window.phase(began) {
            self.failed_connections += 1;
            let client = self.responses.clients.entry(host).or_default();
            client.add_failure(window.offset(began), window.offset(ended));
        }
        Ok(())
    }
}

impl Requests {
    fn add(
        &mut self,
        kind: &str,
        host: HostId,
        window: Window,
        (due, ended): (Time, Time),
        succeeded: bool,
    ) -> io::Result<()> {
        let phase = window.phase(due);
        if let Phase::Window(second) = phase {
            let (times, failures) = self.seconds.entry(second).or_default();
            if succeeded {
                times.record(ended.since(due))
            } else {
                *failures += 1
            }
            if let Some(samples) = &mut self.samples {
                samples.add_request(
                    kind,
                    host,
                    window.offset(due),
                    succeeded.then(|| window.offset(ended)),
                )?;
            }
        }
        // What comes before the start has no place in time yet.
        if phase != Phase::Drain && window.start != Window::UNSET.start {
            let add = if succeeded { Outcomes::add_success } else { Outcomes::add_failure };
            add(self.clients.entry(host).or_default(), window.offset(due), window.offset(ended));
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.seconds.is_empty()
    }

    /// Sets the counts in `summary` and the figures in `timeline`, and adds the histogram.
    pub(super) fn fill(
        &self,
        timing: Series,
        summary: &mut Row,
        timeline: &mut [Row],
        histograms: &mut Histograms,
    ) {
        if self.is_empty() {
            return;
        }
        let shortfall::Columns { expected, missing, .. } = shortfall::columns(timing);
        let set_counts = |row: &mut Row, succeeded: u64, failed: u64| {
            row.set(expected, succeeded + failed);
            row.set(missing, failed);
        };
        for row in timeline {
            let second = row.get(column::SECOND).unwrap_or(0) as u32;
            let (times, failures) = self.seconds.get(&second).cloned().unwrap_or_default();
            set_counts(row, times.count(), failures);
            crate::histograms::set_statistics(row, timing, &times);
        }
        let (mut all, mut failed) = (Distribution::default(), 0);
        for (times, failures) in self.seconds.values() {
            all.merge(times);
            failed += failures;
        }
        set_counts(summary, all.count(), failed);
        histograms.add(HistogramId::All(timing), &all);
    }
}
