//! Finds the servers that left a client's packets unanswered, from the start or from some time on.

use std::collections::BTreeMap;

use paddlebench_control::UDP;
use paddlebench_model::{Endpoint, HostId};
use paddlebench_netcode::Time;

use super::Pace;
use super::matching::Packet;
use crate::EdgeKey;

/// What a client and a server said to each other at one port.
#[derive(Default)]
struct Exchange {
    /// The edge from the client to the server.
    edge: Option<EdgeKey>,
    answers: Pace,
    /// The client's data that reached the server since its last answer, up to the window's end.
    pending: Pace,
}

impl Exchange {
    fn answer(&mut self, sent: Time) {
        self.answers.add(sent);
        // A lost packet is added late.
        if self.pending.count() > 0 && sent >= self.pending.span().start {
            self.pending = Pace::default();
        }
    }

    /// A few last words, such as a goodbye, need no answer. Nor does a search in the warm-up.
    fn is_unanswered(&self) -> bool {
        let (pending, span) = (&self.pending, self.pending.span());
        if self.answers.count() == 0 {
            pending.is_steady() || (pending.count() > 0 && span.end >= Time(0))
        } else {
            pending.is_steady() && span.end.since(span.start) > self.answers.longest_silence()
        }
    }
}

/// By client and server, protocol and server port.
#[derive(Default)]
pub(super) struct Exchanges(BTreeMap<([HostId; 2], u8, Option<u16>), Exchange>);

impl Exchanges {
    /// `edge` is the packet's own. Between equal ports, each end is the other's server.
    pub(super) fn add(&mut self, packet: &Packet, edge: &EdgeKey, window_end: Time) {
        let Packet { flow, hosts: [from, to], sent, is_data, arrival, .. } = *packet;
        // Nobody owes an answer to a broadcast.
        if let Some((at, true)) = arrival
            && at < window_end
            && matches!(flow.to, (Endpoint::Host(_), port) if Some(port) == edge.port)
        {
            let exchange = self.0.entry(([from, to], flow.protocol, edge.port)).or_default();
            exchange.edge.get_or_insert_with(|| edge.clone());
            exchange.pending.add(at);
        }
        if is_data && Some(flow.from.1) == edge.port {
            self.0.entry(([to, from], flow.protocol, edge.port)).or_default().answer(sent);
        } else if flow.protocol == UDP {
            // A server may answer from another socket, which makes it look like a client.
            let any_port = ([to, from], UDP, None)..=([to, from], UDP, Some(u16::MAX));
            self.0.range_mut(any_port).for_each(|(_, exchange)| exchange.answer(sent));
        }
    }

    /// Each such server, with the edge that leads to it.
    pub(super) fn unanswered(&self) -> impl Iterator<Item = (&EdgeKey, HostId)> {
        let found = self.0.iter().filter(|(_, exchange)| exchange.is_unanswered());
        found.filter_map(|(([_, server], ..), exchange)| Some((exchange.edge.as_ref()?, *server)))
    }
}

#[test]
fn a_stream_is_owed_answers_and_a_goodbye_is_not() {
    // In ticks of 20 ms from the window's start.
    let is_unanswered = |asks: fn(i64) -> bool, answers: fn(i64) -> bool| {
        let mut exchange = Exchange::default();
        for tick in -50..200 {
            let time = Time(tick * 20_000_000);
            asks(tick).then(|| exchange.pending.add(time));
            answers(tick).then(|| exchange.answer(time));
        }
        exchange.is_unanswered()
    };
    assert!(is_unanswered(|tick| tick == 9, |_| false));
    assert!(is_unanswered(|tick| tick < 0, |_| false));
    assert!(is_unanswered(|_| true, |tick| tick < 150));
    assert!(!is_unanswered(|tick| tick == -9, |_| false));
    assert!(!is_unanswered(|_| true, |tick| tick % 50 == 0));
    assert!(!is_unanswered(|_| true, |tick| tick == 199));
    assert!(!is_unanswered(|tick| !(9..199).contains(&tick), |tick| tick < 9));
}
