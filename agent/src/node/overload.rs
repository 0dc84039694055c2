//! Tells a host that has more work than it can do from one that was held up once.

use std::time::Duration;

use paddlebench_netcode::Time;

/// A host has fallen behind once it has been late for this much longer than it has been on time.
const LEAST: Duration = Duration::from_secs(1);
/// In a long window it takes this share, so that the trial could not have been valid.
const SHARE_OF_WINDOW: f64 = 0.02;
/// One stall counts for no more than this, however long it is.
const LONGEST_STEP: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Overload {
    behind: Duration,
    last_turn: Option<Time>,
    /// The worst lateness since then.
    lateness: Duration,
}

impl Overload {
    pub(super) fn note(&mut self, lateness: Duration) {
        self.lateness = self.lateness.max(lateness);
    }

    /// Returns whether the host has fallen behind. A turn is late if anything in it was over `limit`.
    pub(super) fn end_turn(&mut self, now: Time, limit: Duration, window: Duration) -> bool {
        let step = now.since(self.last_turn.replace(now).unwrap_or(now));
        self.behind = if std::mem::take(&mut self.lateness) > limit {
            self.behind + step.min(LONGEST_STEP)
        } else {
            self.behind.saturating_sub(step)
        };
        self.behind >= LEAST.max(window.mul_f64(SHARE_OF_WINDOW))
    }
}

#[test]
fn only_lasting_lateness_is_overload() {
    // Each turn is the milliseconds since the last, and how late it was.
    let falls_behind = |window: u64, turns: &[(u64, u64)], times: usize| {
        let (mut overload, mut now, ms) = (Overload::default(), Time(0), Duration::from_millis);
        turns.repeat(times).into_iter().any(|(step, late)| {
            now = now + ms(step);
            overload.note(ms(late));
            overload.end_turn(now, ms(4), Duration::from_secs(window))
        })
    };
    assert!(falls_behind(5, &[(30, 14)], 40));
    assert!(!falls_behind(600, &[(30, 14)], 40));
    assert!(!falls_behind(5, &[(16, 0), (9000, 9000), (1, 9000), (16, 0)], 1));
    assert!(!falls_behind(5, &[(16, 0), (16, 0), (16, 9)], 1000));
}
