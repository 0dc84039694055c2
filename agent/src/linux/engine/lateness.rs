//! How early the engine wakes, and how long waking takes on this machine.

use std::time::Duration;

use paddlebench_control::Spin;
use paddlebench_netcode::Time;

/// The most busy-waiting time that can be saved up for a burst of deadlines.
const MAX_SPIN_BUDGET: Duration = Duration::from_millis(10);
/// A wake-up that takes longer is due to a busy machine, and is not compensated for.
const MAX_WAKE_COST: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(super) struct LatenessTracker {
    spin: Spin,
    spin_budget: Duration,
    accounted: Time,
    is_spinning: bool,
    /// A running estimate of the lower quartile of how late timers wake the engine.
    wake_cost: Duration,
}

impl LatenessTracker {
    pub(super) fn set(&mut self, spin: Spin) {
        (self.spin, self.spin_budget) = (spin, MAX_SPIN_BUDGET);
    }

    /// When to wake for something that has to happen at `due`.
    pub(super) fn wake_for(&mut self, now: Time, due: Option<Time>) -> Option<Time> {
        let elapsed = now.since(std::mem::replace(&mut self.accounted, now));
        if self.spin.lead.is_zero() {
            return due;
        }
        let spent = if self.is_spinning { elapsed } else { Duration::ZERO };
        let earned = Duration::from_nanos((elapsed.as_nanos() as f32 * self.spin.share) as u64);
        self.spin_budget = (self.spin_budget + earned).saturating_sub(spent).min(MAX_SPIN_BUDGET);
        let wake = due.map(|due| due - self.spin.lead.min(self.spin_budget));
        self.is_spinning = wake.is_some_and(|wake| wake <= now);
        wake
    }

    pub(super) fn is_spinning(&self) -> bool {
        self.is_spinning && !self.spin.lead.is_zero()
    }

    pub(super) fn note_timer(&mut self, late: Duration) {
        let step = self.wake_cost / 64 + Duration::from_micros(1);
        self.wake_cost = if late > self.wake_cost {
            (self.wake_cost + step).min(MAX_WAKE_COST)
        } else {
            self.wake_cost.saturating_sub(3 * step)
        };
    }

    /// How long a packet that ended a sleep of this length has probably been waiting. The shaper
    /// delays it that much less; no measured time is adjusted.
    pub(super) fn wake_latency(&self, slept: Duration) -> Duration {
        if slept > 2 * MAX_WAKE_COST { self.wake_cost } else { Duration::ZERO }
    }
}

#[test]
fn a_flood_of_deadlines_gets_no_more_than_its_share_of_spinning() {
    let mut lateness = LatenessTracker::default();
    lateness.set(Spin { lead: Duration::from_micros(250), share: 0.1 });
    let mut spins = |step: i64| {
        let now = Time(step * 10_000);
        lateness.wake_for(now, Some(Time((step / 20 + 1) * 200_000))) <= Some(now)
    };
    assert!((10_000..12_000).contains(&(0..100_000).filter(|step| spins(*step)).count()));
}
