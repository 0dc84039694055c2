//! One TCP connection, as one of its ends sees it.

use std::time::Duration;

use etherparse::TcpHeaderSlice;
use paddlebench_control::OutcomeKind;
use paddlebench_netcode::Time;

use super::exchange::{Ended, Exchanges};

pub(super) struct Segment<'a> {
    pub(super) time: Time,
    pub(super) sequence: u32,
    pub(super) acknowledged: u32,
    /// The payload's length, and as much of it as was captured.
    pub(super) length: u32,
    pub(super) payload: &'a [u8],
    syn: bool,
    ack: bool,
    pub(super) fin: bool,
    pub(super) rst: bool,
}

impl<'a> Segment<'a> {
    pub(super) fn new(time: Time, tcp: &TcpHeaderSlice, payload: &'a [u8], length: usize) -> Self {
        Self {
            time,
            sequence: tcp.sequence_number(),
            acknowledged: tcp.acknowledgment_number(),
            length: length as u32,
            payload,
            syn: tcp.syn(),
            ack: tcp.ack(),
            fin: tcp.fin(),
            rst: tcp.rst(),
        }
    }

    /// Whether it is a client's SYN.
    pub(super) fn opens(&self) -> bool {
        self.syn && !self.ack
    }

    /// The sequence number after its payload.
    pub(super) fn payload_end(&self) -> u32 {
        self.sequence.wrapping_add(self.length)
    }
}

/// Compares sequence numbers, which wrap around.
pub(super) fn is_after(this: u32, other: u32) -> bool {
    (this.wrapping_sub(other) as i32) > 0
}

#[derive(Default)]
pub(super) struct Connection {
    /// Whether this host is the client.
    pub(super) is_client: bool,
    /// The sequence number of the client's SYN.
    initial_sequence: Option<u32>,
    /// When this host sent its first SYN, until that is answered.
    connecting_since: Option<Time>,
    /// The sequence number after all that this host has sent.
    sent_until: Option<u32>,
    /// The sequence number after all that it has received in order.
    readable_until: Option<u32>,
    is_closed: bool,
    /// Only for a client that was seen from its SYN on.
    exchanges: Option<Exchanges>,
}

impl Connection {
    pub(super) fn already_open(is_client: bool) -> Self {
        Self { is_client, ..Self::default() }
    }

    pub(super) fn opening(syn: &Segment, is_client: bool) -> Self {
        Self {
            is_client,
            initial_sequence: Some(syn.sequence),
            connecting_since: is_client.then_some(syn.time),
            exchanges: is_client.then(|| Exchanges::new(syn)),
            ..Self::default()
        }
    }

    pub(super) fn began_with(&self, syn: &Segment) -> bool {
        self.initial_sequence == Some(syn.sequence)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed && self.outcomes_if_ended(Time::default()).is_empty()
    }

    /// When the oldest request or SYN was sent whose outcome may still change.
    pub(super) fn oldest_request(&self, now: Time) -> Option<Time> {
        self.connecting_since.or_else(|| self.exchanges.as_ref()?.oldest(now))
    }

    /// The outcomes of whatever the client waits for, if nothing more comes after `now`.
    pub(super) fn outcomes_if_ended(&self, now: Time) -> Vec<Ended> {
        match (self.connecting_since, &self.exchanges) {
            (Some(began), _) => vec![(began, now, OutcomeKind::NotConnected)],
            (None, Some(exchanges)) => exchanges.outcomes_if_ended(now),
            (None, None) => Vec::new(),
        }
    }

    /// Whether this incoming segment gives the program more to read. One behind a gap does not.
    pub(super) fn makes_readable(&mut self, segment: &Segment) -> bool {
        let next = self.readable_until.unwrap_or(segment.sequence);
        let is_next = !is_after(segment.sequence, next) && is_after(segment.payload_end(), next);
        if is_next {
            self.readable_until = Some(segment.payload_end());
        }
        is_next
    }

    /// Returns whether the segment is a retransmission.
    pub(super) fn handle_sent(&mut self, segment: &Segment, outcomes: &mut Vec<Ended>) -> bool {
        let is_ahead = self.readable_until.is_none_or(|it| is_after(segment.acknowledged, it));
        if segment.ack && is_ahead {
            self.readable_until = Some(segment.acknowledged);
        }
        self.is_closed |= segment.fin || segment.rst;
        if segment.rst {
            self.reset(segment.time, outcomes);
            return false;
        }
        let end =
            segment.payload_end().wrapping_add(u32::from(segment.syn) + u32::from(segment.fin));
        if end == segment.sequence {
            return false;
        }
        let is_retransmission =
            self.sent_until.is_some_and(|sent| is_after(sent, segment.sequence));
        if self.sent_until.is_none_or(|sent| is_after(end, sent)) {
            self.sent_until = Some(end);
            if let Some(exchanges) = self.exchanges.as_mut().filter(|_| !segment.syn) {
                exchanges.handle_client(segment, outcomes);
            }
        }
        is_retransmission
    }

    /// Returns the time that connecting took, if this segment completes it.
    pub(super) fn handle_received(
        &mut self,
        segment: &Segment,
        outcomes: &mut Vec<Ended>,
    ) -> Option<Duration> {
        self.is_closed |= segment.fin || segment.rst;
        if segment.rst {
            self.reset(segment.time, outcomes);
        } else if segment.syn {
            let began = self.connecting_since.take()?;
            self.exchanges.as_mut()?.handle_syn_ack(segment);
            return Some(segment.time.since(began));
        } else if let Some(exchanges) =
            self.exchanges.as_mut().filter(|_| self.connecting_since.is_none())
        {
            exchanges.handle_server(segment, outcomes);
        }
        None
    }

    fn reset(&mut self, now: Time, outcomes: &mut Vec<Ended>) {
        outcomes.extend(self.outcomes_if_ended(now));
        (self.connecting_since, self.exchanges) = (None, None);
    }
}
