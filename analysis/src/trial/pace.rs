//! Tells from the times of a source's operations whether it fell silent.

use std::time::Duration;

use paddlebench_model::Doubt;
use paddlebench_netcode::Time;

/// Fewer operations show no pace.
const ENOUGH: u64 = 10;
/// A source has stopped once it is silent for this many of its longest gaps, and for `SLACK` more.
const GAPS: u32 = 3;
const SLACK: Duration = Duration::from_millis(250);

/// When one source began its operations of the window, on its own clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    count: u64,
    first: Time,
    last: Time,
    longest_gap: Duration,
}

impl Pace {
    /// Adds an operation. They must come roughly in order.
    pub fn add(&mut self, began: Time) {
        if self.count == 0 {
            (self.first, self.last) = (began, began);
        }
        self.longest_gap = self.longest_gap.max(began.since(self.last));
        (self.count, self.first, self.last) =
            (self.count + 1, self.first.min(began), self.last.max(began));
    }

    /// How many operations it began.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// About how many operations it still owed, beside the `busiest` source of its role. `end` is the
    /// window's, or `None` for a source that may stop at any time.
    pub fn owed(&self, busiest: &Self, end: Option<Time>) -> Option<(Doubt, u64)> {
        if self.count == 0 {
            return Some((Doubt::Silent, busiest.count.max(1)));
        }
        let usual = [self, busiest].into_iter().find(|it| it.count >= ENOUGH)?;
        let silence =
            Some(end?.since(self.last)).filter(|it| *it > GAPS * usual.longest_gap + SLACK)?;
        let mean_gap =
            usual.last.since(usual.first).div_f64(usual.count as f64).max(Duration::from_micros(1));
        Some((Doubt::StoppedEarly, silence.div_duration_f64(mean_gap).ceil() as u64))
    }

    /// The one with the most operations.
    pub fn busiest<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        all.copied().max_by_key(Self::count).unwrap_or_default()
    }
}
