//! Which of the hosts behind a NAT a packet is to or from. They divide its ports among them.

use std::collections::VecDeque;
use std::net::IpAddr;

use etherparse::Ipv4HeaderSlice;

use super::FIRST_PORT;
use crate::ip_packet::{self, End};

/// A datagram's fragments come close together.
const DATAGRAMS_KEPT: usize = 64;

/// Only a datagram's first fragment has its ports, so that one's member is kept for the others.
#[derive(Default)]
pub(crate) struct MemberFinder {
    /// The latest first: the two addresses and the identification, with the port.
    fragmented: VecDeque<(([IpAddr; 2], u16), u16)>,
}

impl MemberFinder {
    /// The position, among so many `members`, of the host at this end of an IPv4 packet.
    pub(crate) fn position(&mut self, packet: &[u8], end: End, members: usize) -> usize {
        let mut port = ip_packet::port(packet, end);
        let header = Ipv4HeaderSlice::from_slice(packet).ok();
        if let Some(header) = header.filter(Ipv4HeaderSlice::is_fragmenting_payload) {
            let key = (
                [header.source(), header.destination()].map(IpAddr::from),
                header.identification(),
            );
            if let Some(port) = port {
                self.fragmented.push_front((key, port));
                self.fragmented.truncate(DATAGRAMS_KEPT);
            }
            port = self.fragmented.iter().find(|(known, _)| *known == key).map(|(_, port)| *port);
        }
        usize::from(port.unwrap_or_default().saturating_sub(FIRST_PORT)) % members
    }
}
