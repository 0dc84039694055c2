//! Replays one trial's arrivals through another queue policy.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use paddlebench_control::{Distribution, Reordering};
use paddlebench_model::Statistic;
use paddlebench_netcode::{Departure, HostId, InputId, QueuePolicy, ReceiveQueue, Tick};

use crate::arrivals::Arrival;

/// An arrival, and its place in the true order if that became known.
type Ranked = (Arrival, Option<u64>);

pub(super) struct Recording {
    players: Vec<(HostId, Vec<Ranked>)>,
    window: Range<Tick>,
    /// With a timeout of this or more, nothing is ever flushed.
    pub(super) longest_wait: Duration,
}

/// What one replay gives.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// As the column `order_error`.
    pub order_error: f64,
    /// As the column `reordered`.
    pub reordered: f64,
    /// `None` if nothing was delivered.
    pub latency_p99_ms: Option<f64>,
}

impl Recording {
    pub(super) fn new(arrivals: BTreeMap<HostId, Vec<Arrival>>, window: Range<Tick>) -> Self {
        let mut longest_wait = Duration::ZERO;
        let mut rank = |(host, arrivals): (HostId, Vec<Arrival>)| {
            let mut after: BTreeMap<Option<InputId>, &Arrival> = arrivals
                .iter()
                .map(|arrival| (arrival.predecessors.first().copied(), arrival))
                .collect();
            let (mut ranks, mut last, mut all_in) = (BTreeMap::new(), None, None);
            while let Some(arrival) = after.remove(&last) {
                all_in = all_in.max(Some(arrival.at));
                longest_wait = longest_wait.max(all_in.unwrap_or(arrival.at).since(arrival.at));
                ranks.insert(arrival.id, ranks.len() as u64);
                last = Some(arrival.id);
            }
            let ranked =
                arrivals.into_iter().map(|arrival| (ranks.get(&arrival.id).copied(), arrival));
            (host, ranked.map(|(rank, arrival)| (arrival, rank)).collect())
        };
        Self { players: arrivals.into_iter().map(&mut rank).collect(), window, longest_wait }
    }

    pub(super) fn replay(&self, policy: QueuePolicy) -> Figures {
        let mut latency = Distribution::default();
        let (mut left, mut errors, mut reordered) = (0u64, 0u64, 0u64);
        for (host, arrivals) in &self.players {
            let (mut queue, mut reordering) = (ReceiveQueue::new(policy), Reordering::default());
            let mut coming = arrivals.iter().peekable();
            loop {
                let timer = queue.poll_timeout();
                let now = match (
                    coming.next_if(|(next, _)| timer.is_none_or(|due| next.at <= due)),
                    timer,
                ) {
                    (Some((arrival, rank)), _) => {
                        queue.handle_arrival(
                            arrival.at,
                            arrival.id,
                            &arrival.predecessors,
                            (arrival.due, *rank),
                        );
                        arrival.at
                    }
                    (None, Some(due)) => {
                        queue.handle_timeout(due);
                        due
                    }
                    (None, None) => break,
                };
                while let Some((id, (due, rank), how)) = queue.poll_departure() {
                    let is_delivered = how != Departure::Discarded;
                    let is_late = is_delivered
                        && reordering.is_reordered(rank.unwrap_or(u64::MAX))
                        && rank.is_some();
                    if self.window.contains(&id.tick) {
                        left += 1;
                        errors += u64::from(how != Departure::InOrder);
                        if is_delivered && id.origin != *host {
                            latency.record(now.since(due));
                            reordered += u64::from(is_late);
                        }
                    }
                }
            }
        }
        Figures {
            order_error: errors as f64 / left.max(1) as f64,
            reordered: reordered as f64 / latency.count().max(1) as f64,
            latency_p99_ms: latency.get(Statistic::PerMille(990)),
        }
    }
}
