//! Detects a program that has hung. Every time is one that the agent took on the program's own
//! host, so a controller that falls behind cannot mistake its own delay for the program's.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use paddlebench_control::Chunk;
use paddlebench_netcode::Time;
use paddlebench_scenario::Trial;

/// A program whose last output is this close to the end of the window counts as having finished it.
const NEAR_THE_END: Duration = Duration::from_millis(500);

/// How far one program's output has been read.
#[derive(Default)]
pub(super) struct Activity {
    first_read: Option<Time>,
    pub(super) now: Time,
    last_output: Time,
    pub(super) window: Option<Range<Time>>,
}

impl Activity {
    pub(super) fn start(&mut self, first_tick: Time, window: Range<Time>) {
        (self.last_output, self.window) = (first_tick, Some(window));
    }

    pub(super) fn note_restart(&mut self, at: Time) {
        self.last_output = self.last_output.max(at);
    }

    pub(super) fn note(&mut self, chunk: &Chunk) {
        self.first_read.get_or_insert(chunk.read);
        self.now = self.now.max(chunk.read);
        if !chunk.bytes.is_empty() {
            self.last_output = self.last_output.max(chunk.read);
        }
    }

    pub(super) fn time_running(&self) -> Duration {
        self.first_read.map(|first| self.now.since(first)).unwrap_or_default()
    }

    /// `None` before the window's end.
    pub(super) fn time_past_window(&self) -> Option<Duration> {
        let end = self.window.as_ref()?.end;
        (self.now >= end).then(|| self.now.since(end))
    }
}

pub(super) struct HangRule {
    pub(super) timeout: Duration,
    duration: Duration,
    /// The scheduled events and outages, during which a program may rightly be silent.
    planned_outages: BTreeSet<(Duration, Duration)>,
}

impl HangRule {
    pub(super) fn of(trial: &Trial) -> Self {
        let duration = trial.longest_window();
        let mut planned_outages = trial.network.spec(&trial.scenario.hosts).outages(duration);
        planned_outages
            .extend(trial.network.disturbances().into_iter().map(|it| (it.start, it.end)));
        Self { timeout: trial.point.options.time("hang_timeout"), duration, planned_outages }
    }

    /// Whether a program that has written nothing more by `now` has hung. Silence after the window
    /// counts only while a line from it `is_awaited`.
    pub(super) fn is_hung(
        &self,
        activity: &Activity,
        now: Time,
        is_awaited: impl Fn() -> bool,
    ) -> bool {
        let Some(Range { start, end }) = activity.window else { return false };
        let mut limit = activity.last_output + self.timeout;
        for &(from, until) in &self.planned_outages {
            if start + from < limit && start + until > activity.last_output {
                limit = limit + 2 * (until - from).min(self.duration);
            }
        }
        let has_finished = activity.last_output >= end - NEAR_THE_END.min(self.duration / 2);
        if now < limit || has_finished {
            return false;
        }
        let ends_in_outage = self.planned_outages.iter().any(|(_, until)| *until >= self.duration);
        limit <= end || (!ends_in_outage && is_awaited())
    }
}
