//! The paper's receive queue: messages wait for their predecessor, but only so long.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flush {
    /// Every sequence, the one with the oldest head first.
    All,
    /// Only the sequence that holds the overdue message.
    Stale,
}

/// How a message left the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Left {
    InOrder,
    Forced,
    Discarded,
}

struct Waiting<Id, T> {
    predecessor: Option<Id>,
    payload: T,
    arrival: u64,
}

pub(super) struct ReceiveQueue<Id, T> {
    timeout: Duration,
    flush: Flush,
    limit: usize,
    /// The paper's LAST; `None` is genesis.
    last: Option<Id>,
    waiting: BTreeMap<Id, Waiting<Id, T>>,
    successors: BTreeMap<Option<Id>, Id>,
    /// Who waits, by order of arrival, and until when.
    deadlines: BTreeMap<u64, (Id, Time)>,
    arrivals: u64,
    departures: VecDeque<(Id, T, Left)>,
}

impl<Id: Copy + Ord, T> ReceiveQueue<Id, T> {
    pub(super) fn new(timeout: Duration, flush: Flush, limit: usize) -> Self {
        Self {
            timeout,
            flush,
            limit,
            last: None,
            waiting: BTreeMap::new(),
            successors: BTreeMap::new(),
            deadlines: BTreeMap::new(),
            arrivals: 0,
            departures: VecDeque::new(),
        }
    }

    pub(super) fn handle_arrival(
        &mut self,
        now: Time,
        id: Id,
        predecessor: Option<Id>,
        payload: T,
    ) {
        // A timer that ran out earlier goes first; at equal times the arrival does.
        self.handle_timeout(Time(now.0 - 1));
        if predecessor == self.last {
            self.departures.push_back((id, payload, Left::InOrder));
            self.last = Some(id);
            if let Some(&next) = self.successors.get(&self.last) {
                self.deliver_sequence(next, Left::InOrder);
            }
        } else if self.waiting.len() >= self.limit || self.waiting.contains_key(&id) {
            self.departures.push_back((id, payload, Left::Discarded));
        } else {
            self.arrivals += 1;
            self.waiting.insert(id, Waiting { predecessor, payload, arrival: self.arrivals });
            self.successors.insert(predecessor, id);
            self.deadlines.insert(self.arrivals, (id, now + self.timeout));
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.oldest().map(|(_, deadline)| deadline)
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        while let Some((overdue, _)) = self.oldest().filter(|(_, deadline)| *deadline <= now) {
            let heads = match self.flush {
                Flush::All => self.heads(),
                Flush::Stale => vec![self.head_of(overdue)],
            };
            for head in heads {
                self.deliver_sequence(head, Left::Forced);
            }
            // Only a peer that names impossible predecessors leaves it waiting still.
            self.deliver_sequence(overdue, Left::Forced);
        }
    }

    pub(super) fn poll_departure(&mut self) -> Option<(Id, T, Left)> {
        self.departures.pop_front()
    }

    fn oldest(&self) -> Option<(Id, Time)> {
        self.deadlines.values().next().copied()
    }

    fn waiting_predecessor(&self, id: Id) -> Option<Id> {
        self.waiting.get(&id)?.predecessor.filter(|earlier| self.waiting.contains_key(earlier))
    }

    fn head_of(&self, id: Id) -> Id {
        let earlier = std::iter::successors(Some(id), |id| self.waiting_predecessor(*id));
        earlier.take(self.waiting.len()).last().unwrap_or(id)
    }

    fn heads(&self) -> Vec<Id> {
        let by_age = self.deadlines.values().map(|(id, _)| *id);
        by_age.filter(|id| self.waiting_predecessor(*id).is_none()).collect()
    }

    fn deliver_sequence(&mut self, head: Id, left: Left) {
        let mut next = Some(head);
        while let Some((id, message)) = next.and_then(|id| self.waiting.remove_entry(&id)) {
            self.successors.remove(&message.predecessor);
            self.deadlines.remove(&message.arrival);
            self.departures.push_back((id, message.payload, left));
            self.last = Some(id);
            next = self.successors.get(&self.last).copied();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    /// Arrivals are (ms, id, predecessor); in the result `*` is forced and `!` discarded.
    fn deliveries(flush: Flush, limit: usize, arrivals: &[(i64, char, char)]) -> String {
        let mut queue = ReceiveQueue::new(Duration::from_millis(50), flush, limit);
        let mut seen = Vec::new();
        for ms in 0..400 {
            for &(_, id, predecessor) in arrivals.iter().filter(|arrival| arrival.0 == ms) {
                queue.handle_arrival(
                    Time(ms * MS),
                    id,
                    Some(predecessor).filter(|p| *p != '-'),
                    (),
                );
            }
            if queue.poll_timeout() == Some(Time(ms * MS)) {
                queue.handle_timeout(Time(ms * MS));
            }
            while let Some((id, (), left)) = queue.poll_departure() {
                seen.push(format!("{id}@{ms}{}", ["", "*", "!"][left as usize]));
            }
        }
        seen.join(" ")
    }

    #[test]
    fn a_gap_that_closes_in_time_forces_nothing() {
        let arrivals = [(0, 'A', '-'), (10, 'C', 'B'), (20, 'D', 'C'), (30, 'B', 'A')];
        for flush in [Flush::All, Flush::Stale] {
            assert_eq!(deliveries(flush, 9, &arrivals), "A@0 B@30 C@30 D@30");
        }
    }

    #[test]
    fn a_late_predecessor_winds_last_back_and_cascades() {
        let arrivals = [
            (0, 'A', '-'),
            (10, 'C', 'B'),
            (70, 'B', 'A'),
            (80, 'D', 'C'),
            (130, 'E', 'D'),
            (140, 'F', 'E'),
            (200, 'G', 'F'),
        ];
        for flush in [Flush::All, Flush::Stale] {
            assert_eq!(
                deliveries(flush, 9, &arrivals),
                "A@0 C@60* D@80 B@120* E@180* F@180* G@200"
            );
        }
    }

    #[test]
    fn all_flushes_every_sequence_and_stale_only_the_overdue_one() {
        let arrivals =
            [(0, 'A', '-'), (10, 'C', 'B'), (40, 'E', 'D'), (70, 'D', 'C'), (200, 'B', 'A')];
        assert_eq!(deliveries(Flush::All, 9, &arrivals), "A@0 C@60* E@60* D@120* B@250*");
        assert_eq!(deliveries(Flush::Stale, 9, &arrivals), "A@0 C@60* D@70 E@70 B@250*");
    }

    #[test]
    fn a_sequence_is_flushed_from_its_head_and_the_oldest_head_goes_first() {
        let arrivals = [(0, 'D', 'C'), (10, 'G', 'F'), (20, 'C', 'B')];
        assert_eq!(deliveries(Flush::All, 9, &arrivals), "G@50* C@50* D@50*");
        assert_eq!(deliveries(Flush::Stale, 9, &arrivals), "C@50* D@50* G@60*");
    }

    #[test]
    fn at_equal_times_an_arrival_comes_before_the_timer() {
        assert_eq!(deliveries(Flush::All, 9, &[(0, 'B', 'A'), (50, 'A', '-')]), "A@50 B@50");
    }

    #[test]
    fn a_full_queue_discards() {
        let arrivals = [(0, 'B', 'A'), (1, 'C', 'B'), (2, 'A', '-')];
        assert_eq!(deliveries(Flush::All, 1, &arrivals), "C@1! A@2 B@2");
    }

    #[test]
    fn predecessors_in_a_circle_still_leave() {
        for flush in [Flush::All, Flush::Stale] {
            assert_eq!(
                deliveries(flush, 9, &[(0, 'A', 'B'), (1, 'B', 'A')]).matches('*').count(),
                2
            );
        }
    }
}
