use std::collections::BTreeMap;
use std::net::SocketAddr;

use paddlebench_control::{Token, Traffic};
use paddlebench_model::Ecn;
use paddlebench_netcode::{HostId, Time};

use super::{DatagramSender, Inbox, Transport, TransportConfig, UDP_PACKET, datagram_headers};

/// A duplicate is recognised if it arrives within this many datagrams of the original.
const DUPLICATE_WINDOW: usize = 4096;

/// One message in each datagram, behind the trial's token, the sender's id and a number. Copies
/// are dropped, as QUIC and TCP drop them.
pub(super) struct Udp {
    me: HostId,
    neighbours: BTreeMap<HostId, Neighbour>,
    token: Token,
    packet: Vec<u8>,
    waiting: Inbox,
    traffic: Traffic,
}

struct Neighbour {
    address: SocketAddr,
    is_behind_nat: bool,
    sent: u16,
    /// Indexed by a sequence number's low bits: its high bits plus one, or 0 if none has arrived.
    seen: Vec<u8>,
}

impl Udp {
    pub(super) fn new(config: &TransportConfig) -> Self {
        let neighbour = |&(host, address)| {
            let is_behind_nat = config.reach.behind_nat.contains(&host);
            (host, Neighbour { address, is_behind_nat, sent: 0, seen: vec![0; DUPLICATE_WINDOW] })
        };
        Self {
            me: config.me,
            neighbours: config.neighbours.iter().map(neighbour).collect(),
            token: config.token,
            packet: vec![UDP_PACKET],
            waiting: Inbox::default(),
            traffic: Traffic::default(),
        }
    }
}

impl Transport for Udp {
    fn send(&mut self, to: HostId, message: &[u8]) {
        self.waiting.push(to, message);
    }

    fn flush(&mut self, _: Time, sender: &mut dyn DatagramSender) {
        let packet = &mut self.packet;
        self.waiting.drain(|to, message| {
            let Some(neighbour) = self.neighbours.get_mut(&to) else { return };
            neighbour.sent = neighbour.sent.wrapping_add(1);
            packet.truncate(1);
            self.token.append_to(self.me, neighbour.sent, packet);
            packet.extend(message);
            self.traffic.sent += (datagram_headers(neighbour.address) + packet.len()) as u64;
            sender.send(neighbour.address, packet, Ecn::Incapable);
        });
    }

    fn handle_datagram(
        &mut self,
        _: Time,
        source: SocketAddr,
        bytes: &[u8],
        _: Ecn,
        inbox: &mut Inbox,
    ) -> bool {
        let signed = bytes.strip_prefix(&[UDP_PACKET]).and_then(|rest| self.token.verify(rest));
        let Some((from, number, message)) = signed else { return false };
        let Some(neighbour) = self.neighbours.get_mut(&from) else { return false };
        self.traffic.received += (datagram_headers(source) + bytes.len()) as u64;
        if neighbour.is_behind_nat {
            neighbour.address = source;
        }
        let (slot, lap) = (
            usize::from(number) % DUPLICATE_WINDOW,
            (usize::from(number) / DUPLICATE_WINDOW + 1) as u8,
        );
        if std::mem::replace(&mut neighbour.seen[slot], lap) != lap {
            inbox.push(from, message);
        }
        true
    }

    fn unconnected(&self) -> Vec<HostId> {
        Vec::new()
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}
