//! What one program sent and delivered, as the records that an agent would have made.

use std::collections::BTreeMap;
use std::ops::Range;

use paddlebench_netcode::{HostId, InputId, Time};

use crate::{Disturbances, HostRecord, PairRecord, Reordering, Slice};

pub(super) struct Account {
    /// On its own clock, like every time here.
    pub(super) window: Range<Time>,
    pub(super) disturbances: Disturbances,
    pub(super) slices: BTreeMap<u32, Slice>,
    pub(super) senders: BTreeMap<HostId, (PairRecord, Reordering)>,
    pub(super) record: HostRecord,
    last_news: Option<Time>,
}

impl Default for Account {
    fn default() -> Self {
        let (disturbances, slices, senders, record, last_news) = Default::default();
        // Until the start, nothing counts.
        Self {
            window: Time(i64::MAX)..Time(i64::MAX),
            disturbances,
            slices,
            senders,
            record,
            last_news,
        }
    }
}

impl Account {
    pub(super) fn second(&self, time: Time) -> Option<u32> {
        self.window.contains(&time).then(|| time.since(self.window.start).as_secs() as u32)
    }

    pub(super) fn slice(&mut self, second: u32) -> &mut Slice {
        self.slices.entry(second).or_insert_with(|| Slice { second, ..Slice::default() })
    }

    pub(super) fn sender(&mut self, from: HostId) -> &mut (PairRecord, Reordering) {
        self.senders.entry(from).or_insert_with(|| (PairRecord::new(from), Reordering::default()))
    }

    /// `second` is the one that it was due in at its sender, if that is in the window.
    pub(super) fn deliver(
        &mut self,
        id: InputId,
        is_own: bool,
        second: Option<u32>,
        [due, at]: [Time; 2],
    ) {
        let mut is_reordered = false;
        if !is_own {
            self.note_news(at);
            self.second(at).into_iter().for_each(|second| self.slice(second).arrived += 1);
            is_reordered = self.sender(id.origin).1.is_reordered(id.tick.0.into());
            if let Some((pair, _)) =
                self.senders.get_mut(&id.origin).filter(|_| due < self.window.end)
            {
                pair.recovery.note(&self.disturbances, due, at);
            }
        }
        let Some(second) = second else { return };
        self.record.negative_latencies += u64::from(at < due);
        let (slice, latency) = (self.slice(second), at.since(due));
        slice.applied += 1;
        slice.order.push(id, false);
        if is_own {
            return self.record.own_latency.record(latency);
        }
        slice.latency.record(latency);
        slice.reordered += u64::from(is_reordered);
        let (pair, _) = self.sender(id.origin);
        pair.record(id.tick, latency);
        pair.reordered += u64::from(is_reordered);
    }

    /// A silence counts as far as it lies in the window.
    pub(super) fn note_news(&mut self, now: Time) {
        let since = self.last_news.replace(now).unwrap_or_default().max(self.window.start);
        self.record.max_gap = self.record.max_gap.max(now.min(self.window.end).since(since));
    }
}
