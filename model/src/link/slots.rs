//! The moments at which a radio link can deliver, by Mahimahi's rule.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One round of delivery slots, which repeats. Small packets share a slot, a large one may take parts
/// of two, and what no packet is waiting for is lost.
///
/// All slots together form one stream of bytes, and a packet leaves with the slot of its last byte.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(Vec<(u32, u32)>, u32)", into = "(Vec<(u32, u32)>, u32)")]
pub struct Slots {
    /// Each millisecond that has slots, with the number of slots up to it and in it.
    totals: Arc<[(u32, u32)]>,
    period_ms: u32,
}

impl Slots {
    /// What one slot carries.
    pub const BYTES: u64 = 1500;

    /// `moments` are milliseconds in ascending order, each with its number of slots. There must be
    /// some, and none after `period_ms`, which must not be 0.
    pub fn new(moments: impl IntoIterator<Item = (u32, u32)>, period_ms: u32) -> Self {
        let mut total = 0;
        let add = |(time, count)| {
            total += count;
            (time, total)
        };
        Self { totals: moments.into_iter().map(add).collect(), period_ms }
    }

    /// It is the same for clones, and for no others.
    pub(crate) fn identity(&self) -> *const (u32, u32) {
        self.totals.as_ptr()
    }

    /// The moments that it was made from.
    pub fn moments(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        let before = [0].into_iter().chain(self.totals.iter().map(|(_, total)| *total));
        self.totals.iter().zip(before).map(|((time, total), before)| (*time, total - before))
    }

    /// The length of a round, in milliseconds.
    pub fn period_ms(&self) -> u32 {
        self.period_ms
    }

    /// The longest wait for a slot that begins by the time `until`.
    pub fn longest_gap(&self, until: Duration) -> Duration {
        let times = self.totals.iter().map(|(time, _)| *time);
        let ends = times.clone().chain([self.period_ms + self.totals[0].0]);
        let gaps = [0].into_iter().chain(times).zip(ends);
        let gaps = gaps.take_while(|(start, _)| u128::from(*start) <= until.as_millis());
        Duration::from_millis(gaps.map(|(start, end)| end - start).max().unwrap_or(0).into())
    }

    /// The bytes of all slots up to this time and at it.
    pub(super) fn bytes_until(&self, time: Duration) -> u64 {
        let (millis, period) = (time.as_millis() as u64, u64::from(self.period_ms));
        let passed = self.totals.partition_point(|(at, _)| u64::from(*at) <= millis % period);
        let in_round = passed.checked_sub(1).map_or(0, |last| self.totals[last].1);
        (millis / period * self.per_round() + u64::from(in_round)) * Self::BYTES
    }

    /// The time of the slot that brings the stream to this many bytes.
    pub(super) fn time_of(&self, bytes: u64) -> Duration {
        let slot = bytes.saturating_sub(1) / Self::BYTES;
        let (round, in_round) = (slot / self.per_round(), slot % self.per_round());
        let at = self.totals.partition_point(|(_, total)| u64::from(*total) <= in_round);
        Duration::from_millis(round * u64::from(self.period_ms) + u64::from(self.totals[at].0))
    }

    fn per_round(&self) -> u64 {
        self.totals[self.totals.len() - 1].1.into()
    }
}

impl From<(Vec<(u32, u32)>, u32)> for Slots {
    fn from((moments, period_ms): (Vec<(u32, u32)>, u32)) -> Self {
        Self::new(moments, period_ms)
    }
}

impl From<Slots> for (Vec<(u32, u32)>, u32) {
    fn from(slots: Slots) -> Self {
        (slots.moments().collect(), slots.period_ms)
    }
}
