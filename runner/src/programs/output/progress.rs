//! Decides whether a program has made all its sends of the measurement window.
//!
//! A sender that falls behind has messages still to send that the controller knows nothing of, and
//! those would be the slowest. Programs choose their own rates, so the gaps between a program's
//! recent sends are used to predict its next one.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use paddlebench_netcode::Time;

use super::messages::Receivers;

/// A send that is reported this long after it was due shows that its sender is behind.
const BEHIND: Duration = Duration::from_millis(250);
/// Allows for the rounding of due times.
const ROUNDING: Duration = Duration::from_micros(1);
const RECENT_GAPS: usize = 32;

pub(super) struct SendProgress {
    tick_period: Duration,
    all_sends: Stream,
    /// By receivers. A program can be behind with some of them, and on time with the others.
    streams: BTreeMap<Receivers, Stream>,
    /// Whether any send had a `due_ns`. Without it a message is due when it is sent, so none can be
    /// outstanding after the window.
    pub(super) gives_due_times: bool,
    last_output: Time,
}

/// A sequence of sends.
#[derive(Default)]
struct Stream {
    latest_due: Option<Time>,
    /// The gaps between the due times of recent sends.
    recent_gaps: VecDeque<Duration>,
    is_behind: bool,
}

impl SendProgress {
    pub(super) fn new(tick_period: Duration) -> Self {
        let (all_sends, streams, gives_due_times, last_output) = Default::default();
        Self { tick_period, all_sends, streams, gives_due_times, last_output }
    }

    pub(super) fn note_output(&mut self, read: Time) {
        self.last_output = read;
    }

    pub(super) fn note_send(&mut self, to: Receivers, due: Time, is_due_given: bool) {
        self.gives_due_times |= is_due_given;
        self.all_sends.add(due, self.last_output);
        self.streams.entry(to).or_default().add(due, self.last_output);
    }

    pub(super) fn has_sent(&self) -> bool {
        self.all_sends.latest_due.is_some()
    }

    /// Whether it has sent often enough to be expected to go on.
    pub(super) fn has_rate(&self) -> bool {
        !self.all_sends.recent_gaps.is_empty()
    }

    /// Whether no further send can be due before `end`, so that the drain need not wait for one.
    pub(super) fn has_passed(&self, end: Time) -> bool {
        let Some(latest) = self.all_sends.latest_due else { return true };
        if self.gives_due_times {
            return self.all_sends.has_passed(end) && !self.is_behind(end);
        }
        let is_usual_pause = |longest: Duration| latest + 3 * longest + BEHIND >= end;
        self.last_output >= end || self.all_sends.longest_gap().is_none_or(is_usual_pause)
    }

    /// Whether it failed to send all the window's messages. A sender that was on time may stop one
    /// tick early, or be in one of its normal pauses.
    pub(super) fn is_unfinished(&self, end: Time) -> bool {
        let sends = &self.all_sends;
        let Some(latest) = sends.latest_due.filter(|_| !self.has_passed(end)) else { return false };
        let gaps_allowed = if sends.steady_gap().is_some() { 2 } else { 3 };
        let allowed = gaps_allowed * sends.longest_gap().unwrap_or(self.tick_period);
        self.is_behind(end) || latest + allowed + ROUNDING < end
    }

    fn is_behind(&self, end: Time) -> bool {
        self.streams.values().any(|stream| stream.is_behind && !stream.has_passed(end))
    }
}

impl Stream {
    fn add(&mut self, due: Time, read: Time) {
        self.is_behind = read.since(due) > BEHIND;
        self.recent_gaps
            .extend(self.latest_due.map(|before| due.since(before)).filter(|gap| !gap.is_zero()));
        if self.recent_gaps.len() > RECENT_GAPS {
            self.recent_gaps.pop_front();
        }
        self.latest_due = self.latest_due.max(Some(due));
    }

    /// Whether it has a send that is due after `end`, or its steady rate puts the next one there.
    fn has_passed(&self, end: Time) -> bool {
        self.latest_due.is_none_or(|latest| {
            latest >= end || self.steady_gap().is_some_and(|gap| latest + gap + ROUNDING >= end)
        })
    }

    fn longest_gap(&self) -> Option<Duration> {
        self.recent_gaps.iter().copied().max()
    }

    fn steady_gap(&self) -> Option<Duration> {
        self.longest_gap()
            .filter(|longest| self.recent_gaps.iter().all(|gap| *longest < *gap * 3 / 2))
    }
}
