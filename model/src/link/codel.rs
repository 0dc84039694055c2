//! CoDel's decisions, with the constants of RFC 8289.

use std::time::Duration;

const TARGET: Duration = Duration::from_millis(5);
const INTERVAL: Duration = Duration::from_millis(100);
/// A queue that holds no more than one full packet is never too long.
const MTU: usize = 1500;

#[derive(Default)]
pub(crate) struct Codel {
    /// When the wait will have been above the target for a whole interval.
    too_long_at: Option<Duration>,
    is_dropping: bool,
    next_drop: Duration,
    /// The drops that set the current rate, and their number when dropping last began.
    count: u32,
    count_at_start: u32,
}

impl Codel {
    /// Whether to drop or mark the packet whose turn has come after it has `waited`, with `backlog`
    /// bytes behind it.
    pub(crate) fn should_drop(&mut self, now: Duration, waited: Duration, backlog: usize) -> bool {
        if waited < TARGET || backlog <= MTU {
            (self.too_long_at, self.is_dropping) = (None, false);
            return false;
        }
        if now < *self.too_long_at.get_or_insert(now + INTERVAL)
            || self.is_dropping && now < self.next_drop
        {
            return false;
        }
        if self.is_dropping {
            self.count += 1;
        } else {
            // Soon after an episode, the rate that ended it is likely to be needed again.
            let is_recent = now < self.next_drop + 16 * INTERVAL;
            self.count = if is_recent { (self.count - self.count_at_start).max(1) } else { 1 };
            (self.is_dropping, self.count_at_start, self.next_drop) = (true, self.count, now);
        }
        self.next_drop += INTERVAL.div_f64(f64::from(self.count).sqrt());
        true
    }
}

#[test]
fn drops_begin_after_an_interval_and_come_closer_by_the_square_root() {
    let (mut codel, ms) = (Codel::default(), Duration::from_millis);
    let drops = Vec::from_iter((0..400).filter(|now| codel.should_drop(ms(*now), ms(20), 9000)));
    assert_eq!(drops, [100, 200, 271, 329, 379]);
    assert!((400..900).all(|now| !codel.should_drop(ms(now), ms(4), 9000)));
}
