//! Tells from the times of a source's operations whether it fell silent.

use std::ops::Range;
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

    /// From its first operation to its last.
    pub(super) fn span(&self) -> Range<Time> {
        self.first..self.last
    }

    /// How long it may be silent without having stopped.
    pub(super) fn longest_silence(&self) -> Duration {
        GAPS * self.longest_gap + SLACK
    }

    /// Whether it began enough operations to show a pace.
    pub(super) fn is_steady(&self) -> bool {
        self.count >= ENOUGH
    }

    /// About how many operations it still owed, beside the `busiest` source of its role. `end` is the
    /// window's, or `None` for a source that may stop at any time.
    pub fn owed(&self, busiest: &Self, end: Option<Time>) -> Option<(Doubt, u64)> {
        if self.count == 0 {
            return Some((Doubt::Silent, busiest.count.max(1)));
        }
        let usual = [self, busiest].into_iter().find(|it| it.is_steady())?;
        let silence = Some(end?.since(self.last)).filter(|it| *it > usual.longest_silence())?;
        Some((Doubt::StoppedEarly, usual.count_in(silence)))
    }

    /// The same for a silence before its last operation, in which `busiest` went on as usual.
    pub fn owed_earlier(&self, busiest: &Self) -> Option<(Doubt, u64)> {
        let silence = self.longest_gap.max(self.first.since(busiest.first));
        let is_long = busiest.is_steady() && silence > busiest.longest_silence();
        let missing = busiest.count.saturating_sub(self.count).min(busiest.count_in(silence));
        (is_long && missing > 0).then_some((Doubt::StoppedEarly, missing))
    }

    fn count_in(&self, time: Duration) -> u64 {
        let mean_gap = self.last.since(self.first).div_f64(self.count.max(1) as f64);
        time.div_duration_f64(mean_gap.max(Duration::from_micros(1))).ceil() as u64
    }

    /// The one with the most operations.
    pub fn busiest<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        all.copied().max_by_key(Self::count).unwrap_or_default()
    }
}

#[test]
fn a_source_owes_what_its_like_did_while_it_was_silent() {
    let pace = |is_on: fn(i64) -> bool| {
        let mut pace = Pace::default();
        (0..100).filter(|tick| is_on(*tick)).for_each(|tick| pace.add(Time(tick * 20_000_000)));
        pace
    };
    let owed = |is_on| pace(is_on).owed_earlier(&pace(|_| true)).map(|(_, count)| count);
    assert_eq!(owed(|tick| tick >= 80), Some(80));
    assert_eq!(owed(|tick| !(5..90).contains(&tick)), Some(85));
    assert_eq!(owed(|tick| tick % 4 == 0), None);
}
