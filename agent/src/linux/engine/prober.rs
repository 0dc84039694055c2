//! Timestamped datagrams on the data port. They measure the links and, where hosts do not share
//! a clock, the clocks.

use std::collections::BTreeMap;

use paddlebench_control::{Membership, ProbeRound, ProbeSample};
use paddlebench_model::Ecn;
use paddlebench_netcode::{HostId, Time};

use crate::transport::{DatagramSender, PROBE_PACKET};

#[derive(Default)]
pub(super) struct Prober {
    running: Option<Running>,
    /// The probes that arrived, by round and sender. A quick peer's can arrive before this host is
    /// told of the round.
    received: BTreeMap<(u32, HostId), Vec<ProbeSample>>,
}

struct Running {
    round: ProbeRound,
    start: Time,
    sent: u32,
}

impl Running {
    fn total(&self) -> u32 {
        self.round.count * self.round.peers.len() as u32
    }

    /// Peers take turns, so that no probe waits behind a burst of others.
    fn deadline(&self) -> Time {
        let next =
            self.start + self.round.spacing * self.sent / self.round.peers.len().max(1) as u32;
        if self.sent < self.total() { next } else { next + self.round.timeout }
    }
}

impl Prober {
    pub(super) fn begin(&mut self, now: Time, round: ProbeRound) {
        self.received.retain(|(number, _), _| *number >= round.number);
        self.running = Some(Running { round, start: now, sent: 0 });
    }

    /// Returns false if the datagram is not one of this run's probes.
    pub(super) fn handle_datagram(&mut self, now: Time, member: &Membership, bytes: &[u8]) -> bool {
        let read = || {
            let (from, _, rest) =
                member.credentials.probe_token.verify(bytes.strip_prefix(&[PROBE_PACKET])?)?;
            let (round, rest) = rest.split_first_chunk()?;
            let (number, rest) = rest.split_first_chunk()?;
            let (number, sent) =
                (u32::from_le_bytes(*number), Time(i64::from_le_bytes(*rest.first_chunk()?)));
            Some(((u32::from_le_bytes(*round), from), ProbeSample { number, sent, received: now }))
        };
        let Some((key, sample)) = read() else { return false };
        self.received.entry(key).or_default().push(sample);
        true
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.running.as_ref().map(Running::deadline)
    }

    /// Sends a probe if one is due, and gives the round's samples once it is over.
    pub(super) fn advance(
        &mut self,
        now: Time,
        member: &Membership,
        sender: &mut dyn DatagramSender,
    ) -> Option<Vec<(HostId, Vec<ProbeSample>)>> {
        let running = self.running.as_mut()?;
        let ProbeRound { number, count, ref peers, .. } = running.round;
        if running.sent < running.total() {
            if running.deadline() <= now {
                let mut packet = vec![PROBE_PACKET];
                member.credentials.probe_token.append_to(member.me, 0, &mut packet);
                packet.extend(number.to_le_bytes());
                packet.extend((running.sent / peers.len() as u32).to_le_bytes());
                packet.extend(now.0.to_le_bytes());
                let peer = peers[(running.sent as usize + member.me.index()) % peers.len()];
                sender.send(member.addresses.data_socket(peer), &packet, Ecn::Incapable);
                running.sent += 1;
            }
            if running.sent < running.total() {
                return None;
            }
        }
        let is_in = |peer: &HostId| {
            // Duplicates can make up the count before the last has come.
            let has_all = |probes: &Vec<ProbeSample>| {
                probes.len() >= count as usize
                    && probes.iter().rev().any(|probe| probe.number + 1 == count)
            };
            self.received.get(&(number, *peer)).is_some_and(has_all)
        };
        if !peers.iter().all(is_in) && now < running.deadline() {
            return None;
        }
        let take = |peer: HostId| (peer, self.received.remove(&(number, peer)).unwrap_or_default());
        Some(self.running.take()?.round.peers.into_iter().map(take).collect())
    }
}
