//! How long after a scheduled event one sender's inputs are back to their usual latency.

use std::ops::Range;
use std::time::Duration;

use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

/// The usual latency is a mean over about this many inputs.
const MEMORY: u32 = 16;

/// A trial's scheduled events, on one host's clock.
#[derive(Clone, Debug, Default)]
pub struct ScheduledEvents {
    /// When each event is in force, in order.
    pub spans: Vec<Range<Time>>,
    /// How far above its normal latency an input may be and still count as recovered.
    pub slack: Duration,
}

/// Tracks how long one sender's latency takes to return to normal after each scheduled event.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Recovery {
    usual: Duration,
    samples: u32,
    /// How many events are behind it, because it recovered or had no normal latency to return to.
    passed: usize,
    /// The longest that it took to recover.
    pub longest: Option<Duration>,
    /// When, counted from the current event's start, the last input with normal latency was due.
    usual_until: Option<Duration>,
}

impl Recovery {
    /// Records a delivery. Call it for those of the warm-up too, since they establish the normal
    /// latency.
    pub fn note(&mut self, events: &ScheduledEvents, due: Time, arrived: Time) {
        let latency = arrived.since(due);
        while let Some(event) = events.spans.get(self.passed) {
            if arrived < event.start {
                self.samples = (self.samples + 1).min(MEMORY);
                self.usual = (self.usual * (self.samples - 1) + latency) / self.samples;
                return;
            }
            if self.samples > 0 && latency > self.usual + events.slack {
                return;
            }
            if due < event.end {
                self.usual_until = self.usual_until.max(Some(due.since(event.start)));
                return;
            }
            self.usual_until = None;
            self.longest = self.longest.max((self.samples > 0).then(|| due.since(event.end)));
            self.passed += 1;
        }
    }

    /// Whether latency returned to normal after every event. `None` if nothing arrived before the
    /// first, so that there is no normal.
    ///
    /// `events` count from the start of a window of length `window`. If the last outlasts the
    /// window, inputs must have normal latency from `end_from` to the window's end.
    pub fn is_complete(
        &self,
        events: &[Range<Duration>],
        window: Duration,
        end_from: Duration,
    ) -> Option<bool> {
        let is_complete = match events.get(self.passed..).unwrap_or_default() {
            [] => true,
            [last] if last.end >= window => self
                .usual_until
                .is_some_and(|until| !until.is_zero() && last.start + until >= end_from),
            _ => false,
        };
        (self.samples > 0).then_some(is_complete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Inputs are due every 10 ms for 3 s, and an event lasts from 1 s to 2 s.
    fn after(latency_ms: impl Fn(i64) -> Option<i64>) -> (Option<Duration>, Option<bool>) {
        let at = |ms: i64| Time(ms * 1_000_000);
        let events =
            ScheduledEvents { spans: vec![at(1000)..at(2000)], slack: Duration::from_millis(10) };
        let mut recovery = Recovery::default();
        for due in (0..3000).step_by(10) {
            if let Some(ms) = latency_ms(due) {
                recovery.note(&events, at(due), at(due + ms));
            }
        }
        (recovery.longest, recovery.is_complete(&[SECOND..2 * SECOND], 3 * SECOND, 3 * SECOND))
    }

    #[test]
    fn it_lasts_until_the_backlog_is_gone() {
        let held_until =
            |end: i64| move |due: i64| Some(if due < 1000 { 20 } else { (end - due).max(20) });
        assert_eq!(after(held_until(2530)), (Some(Duration::from_millis(500)), Some(true)));
        assert_eq!(after(held_until(9000)), (None, Some(false)));
    }

    #[test]
    fn what_only_loses_recovers_at_once_and_what_never_came_is_not_judged() {
        let lossy = |due| (!(1000..2000).contains(&due)).then_some(20);
        assert_eq!(after(lossy), (Some(Duration::ZERO), Some(true)));
        assert_eq!(after(|_| None), (None, None));
    }
}
