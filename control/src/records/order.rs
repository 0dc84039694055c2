//! The order in which inputs were delivered.

use paddlebench_netcode::{HostId, InputId, Tick};
use serde::{Deserialize, Serialize};

use super::samples::Sample;

/// Detects reordering as in RFC 4737 §3: an arrival is reordered if one that belongs after it came
/// first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reordering {
    next_expected: u64,
}

impl Reordering {
    /// Records an arrival, and returns whether it is reordered. `rank` is its position in the true
    /// order.
    pub fn is_reordered(&mut self, rank: u64) -> bool {
        let late = rank < self.next_expected;
        self.next_expected = self.next_expected.max(rank.saturating_add(1));
        late
    }
}

/// The order in which one player applied some inputs, packed small. Logs can be joined end to end.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OrderLog {
    /// Runs of one player's consecutive inputs, each tied to the one before. A run ends in its length.
    #[serde(with = "serde_bytes")]
    entries: Vec<u8>,
    /// The input that would continue the last run.
    #[serde(skip)]
    next: Option<InputId>,
    /// On request, the single messages too.
    pub samples: Vec<Sample>,
}

impl OrderLog {
    /// Adds a delivery. A `tied` one took effect together with the previous one.
    #[inline]
    pub fn push(&mut self, id: InputId, tied: bool) {
        let continues =
            self.next.replace(InputId { tick: Tick(id.tick.0.wrapping_add(1)), ..id }) == Some(id);
        match self.entries.last_mut() {
            Some(length) if tied && continues && *length < u8::MAX => *length += 1,
            _ => {
                let run = (u32::from(id.origin.0) << 1 | u32::from(tied), id.tick.0, 1u8);
                self.entries.extend_from_slice(
                    postcard::to_slice(&run, &mut [0; 11]).expect("it is three numbers"),
                );
            }
        }
    }

    /// Adds a later log to the end of this one.
    pub fn append(&mut self, later: Self) {
        self.entries.extend(later.entries);
        self.next = None;
    }

    /// Each input with the number of the instant at which it took effect. Tied inputs share one.
    pub fn moments(&self) -> impl Iterator<Item = (InputId, u32)> {
        let (mut rest, mut moment) = (&self.entries[..], 0);
        let runs = std::iter::from_fn(move || {
            let ((head, first, length), after) =
                postcard::take_from_bytes::<(u32, u32, u8)>(rest).ok()?;
            (rest, moment) = (after, moment + 1 - (head & 1));
            let id = move |step| InputId {
                origin: HostId((head >> 1) as u16),
                tick: Tick(first.wrapping_add(step)),
            };
            Some((0..length.into()).map(move |step| (id(step), moment)))
        });
        runs.flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reordered(arrivals: &[u64]) -> Vec<u64> {
        let mut reordering = Reordering::default();
        arrivals.iter().copied().filter(|rank| reordering.is_reordered(*rank)).collect()
    }

    #[test]
    fn the_examples_of_rfc_4737() {
        assert_eq!(reordered(&[1, 2, 3, 5, 6, 7, 8, 4, 9, 10]), [4]);
        assert_eq!(reordered(&[1, 2, 3, 4, 7, 5, 6, 8, 9, 10]), [5, 6]);
    }

    #[test]
    fn a_log_gives_back_every_delivery_with_its_moment() {
        let id = |origin, tick| InputId { origin: HostId(origin), tick: Tick(tick) };
        // A run that is too long for one entry, one that is not tied, and one with a gap.
        let mut deliveries = Vec::from_iter((0..600).map(|tick| (id(1, tick), tick > 0)));
        deliveries.extend([
            (id(1, 600), false),
            (id(300, 601), true),
            (id(300, 603), true),
            (id(300, 604), true),
        ]);
        let (mut log, mut later) = (OrderLog::default(), OrderLog::default());
        deliveries[..603].iter().for_each(|(id, tied)| log.push(*id, *tied));
        later.push(deliveries[603].0, true);
        log.append(later);
        let expected = deliveries.iter().map(|(id, _)| (*id, if id.tick.0 < 600 { 1 } else { 2 }));
        assert_eq!(Vec::from_iter(log.moments()), Vec::from_iter(expected));
        assert!(log.entries.len() < 40);
    }

    #[test]
    fn loss_alone_reorders_nothing() {
        assert_eq!(reordered(&[1, 3, 7]), [0u64; 0]);
    }
}
