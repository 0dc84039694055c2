use std::collections::{BTreeMap, VecDeque};

use paddlebench_netcode::InputId;
use paddlebench_results::Reordering;

/// Judges deliveries against a protocol's true order.
pub(super) enum TrueOrder {
    /// By the sender's position.
    PerSender(Vec<Reordering>),
    /// A forced delivery comes before its place in the order is known, and so has to wait.
    Total {
        ranks: BTreeMap<InputId, u64>,
        known: u64,
        /// What left the receive queue, and whether it was delivered.
        unjudged: VecDeque<(InputId, bool)>,
        reordering: Reordering,
    },
}

impl TrueOrder {
    pub(super) fn new(is_total: bool, hosts: usize) -> Self {
        if !is_total {
            return Self::PerSender(vec![Reordering::default(); hosts]);
        }
        let (ranks, unjudged, reordering) = Default::default();
        Self::Total { ranks, known: 0, unjudged, reordering }
    }

    /// `id` comes next in the total order. Calls `reordered` for each delivery found late.
    pub(super) fn handle_place(&mut self, id: InputId, reordered: impl FnMut(InputId)) {
        if let Self::Total { ranks, known, .. } = self {
            ranks.insert(id, *known);
            *known += 1;
            self.judge(false, reordered);
        }
    }

    pub(super) fn handle_departure(
        &mut self,
        id: InputId,
        delivered: bool,
        mut reordered: impl FnMut(InputId),
    ) {
        match self {
            Self::PerSender(senders) => {
                if delivered && senders[id.origin.index()].is_reordered(id.tick.0.into()) {
                    reordered(id);
                }
            }
            Self::Total { unjudged, .. } => {
                unjudged.push_back((id, delivered));
                self.judge(false, reordered);
            }
        }
    }

    pub(super) fn unjudged(&self) -> impl Iterator<Item = InputId> {
        let waiting = match self {
            Self::PerSender(_) => None,
            Self::Total { unjudged, .. } => Some(unjudged),
        };
        waiting.into_iter().flatten().map(|(id, _)| *id)
    }

    /// At the `end`, an input whose place never became known lies after all those whose did.
    pub(super) fn judge(&mut self, end: bool, mut reordered: impl FnMut(InputId)) {
        let Self::Total { ranks, known, unjudged, reordering } = self else { return };
        while let Some(&(id, delivered)) = unjudged.front() {
            let rank = ranks.remove(&id);
            if rank.is_none() && !end {
                return;
            }
            unjudged.pop_front();
            if delivered && reordering.is_reordered(rank.unwrap_or(*known)) && rank.is_some() {
                reordered(id);
            }
        }
    }
}
