use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use paddlebench_netcode::HostId;

use super::set_counts;
use crate::histograms::set_latency;
use crate::order::Disagreement;
use crate::{Distribution, OrderLog, Row, Slice};

/// A trial's slices, kept on disk until it is over. Working on them sooner would take CPU from
/// the agents that share this machine.
pub(super) struct Seconds {
    spool: File,
    length: u64,
    /// Per second: whose slice, and where it lies in the spool.
    index: BTreeMap<u32, Vec<(HostId, u64, u32)>>,
}

#[derive(Default)]
struct Totals {
    sent: u64,
    delivered: u64,
    applied: u64,
    forced: u64,
    discarded: u64,
    reordered: u64,
}

impl Seconds {
    pub(super) fn new(spool: File) -> Self {
        Self { spool, length: 0, index: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, host: HostId, slice: &Slice) -> io::Result<()> {
        let bytes = postcard::to_stdvec(slice).map_err(io::Error::other)?;
        self.spool.write_all(&bytes)?;
        self.index.entry(slice.second).or_default().push((host, self.length, bytes.len() as u32));
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Gives the timeline, and sets the whole trial's counts and order metrics in `summary`.
    pub(super) fn conclude(
        &self,
        key: &Row,
        receivers: u64,
        has_queue: bool,
        summary: &mut Row,
    ) -> io::Result<Vec<Row>> {
        let mut timeline = Vec::new();
        let mut whole = Totals::default();
        let mut disagreement = Disagreement::default();
        for (second, slices) in &self.index {
            let mut totals = Totals::default();
            let mut latency = Distribution::default();
            let mut orders: BTreeMap<HostId, OrderLog> = BTreeMap::new();
            for &(host, offset, length) in slices {
                let mut bytes = vec![0; length as usize];
                self.spool.read_exact_at(&mut bytes, offset)?;
                let slice: Slice = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
                totals.add(&slice);
                whole.add(&slice);
                latency.merge(&slice.latency);
                orders.entry(host).or_default().0.extend(slice.order.0);
            }
            disagreement.add(orders.into_values());
            let mut row = key.clone();
            row.set("second", second);
            set_latency(&mut row, &latency);
            totals.fill(&mut row, receivers, has_queue);
            timeline.push(row);
        }
        whole.fill(summary, receivers, has_queue);
        summary.set_number("disagreement", disagreement.share());
        Ok(timeline)
    }
}

impl Totals {
    fn add(&mut self, slice: &Slice) {
        self.sent += slice.sent;
        self.delivered += slice.latency.count();
        self.applied += slice.applied;
        self.forced += slice.forced;
        self.discarded += slice.discarded;
        self.reordered += slice.reordered;
    }

    fn fill(&self, row: &mut Row, receivers: u64, has_queue: bool) {
        set_counts(row, self.sent * receivers, self.delivered);
        row.set_share("reordered", self.reordered, self.applied);
        if has_queue {
            row.set_share(
                "order_error",
                self.forced + self.discarded,
                self.applied + self.discarded,
            );
            row.set("discarded", self.discarded);
        }
    }
}
