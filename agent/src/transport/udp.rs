use std::collections::BTreeMap;
use std::net::{SocketAddr, SocketAddrV4};

use paddlebench_netcode::{HostId, Time};
use paddlebench_results::Traffic;

use super::{IP_AND_UDP_HEADERS, Inbox, Neighbourhood, Transport, UDP_PACKET, Wire};
use crate::Token;

/// One message in each datagram, behind the trial's token and the sender's id.
pub(super) struct Udp {
    neighbours: BTreeMap<HostId, SocketAddrV4>,
    token: Token,
    header: Vec<u8>,
    waiting: Inbox,
    traffic: Traffic,
}

impl Udp {
    pub(super) fn new(around: &Neighbourhood) -> Self {
        let mut header = vec![UDP_PACKET];
        around.token.sign(around.me, &mut header);
        Self {
            neighbours: around.neighbours.iter().copied().collect(),
            token: around.token,
            header,
            waiting: Inbox::default(),
            traffic: Traffic::default(),
        }
    }
}

impl Transport for Udp {
    fn send(&mut self, to: HostId, message: &[u8]) {
        self.waiting.push(to, message);
    }

    fn flush(&mut self, _: Time, wire: &mut dyn Wire) {
        let packet = &mut self.header;
        self.waiting.drain(|to, message| {
            let Some(address) = self.neighbours.get(&to) else { return };
            packet.truncate(1 + Token::SIGNATURE);
            packet.extend(message);
            self.traffic.sent += (IP_AND_UDP_HEADERS + packet.len()) as u64;
            wire.send((*address).into(), packet);
        });
    }

    fn handle_datagram(&mut self, _: Time, _: SocketAddr, bytes: &[u8], inbox: &mut Inbox) -> bool {
        let signed = bytes.strip_prefix(&[UDP_PACKET]).and_then(|rest| self.token.verify(rest));
        let Some((from, message)) = signed.filter(|(from, _)| self.neighbours.contains_key(from))
        else {
            return false;
        };
        self.traffic.received += (IP_AND_UDP_HEADERS + bytes.len()) as u64;
        inbox.push(from, message);
        true
    }

    fn unconnected(&self) -> Vec<HostId> {
        Vec::new()
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}
