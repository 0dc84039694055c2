use std::collections::BTreeSet;
use std::net::SocketAddr;

use paddlebench_model::RunAddresses;
use paddlebench_netcode::HostId;

/// Which hosts can be sent the first packet.
#[derive(Clone, Default)]
pub(crate) struct Reach {
    /// These hosts are reached only at the address that their own packets come from.
    pub(crate) behind_nat: BTreeSet<HostId>,
}

impl Reach {
    pub(crate) fn of(addresses: &RunAddresses) -> Self {
        Self { behind_nat: addresses.ids().filter(|host| addresses[*host].nat.is_some()).collect() }
    }
    /// A host behind a NAT has to open the connection. Otherwise the one with the lower id does.
    pub(super) fn opens(&self, from: HostId, to: HostId) -> bool {
        let rank = |host| (!self.behind_nat.contains(&host), host);
        rank(from) < rank(to)
    }
}

/// The bytes of a datagram's IP and UDP headers.
pub(crate) fn datagram_headers(peer: SocketAddr) -> usize {
    if peer.is_ipv6() { 48 } else { super::IP_AND_UDP_HEADERS }
}
