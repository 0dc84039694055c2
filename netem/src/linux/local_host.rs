use std::net::Ipv4Addr;

use paddlebench_model::{HostId, RunAddresses};

/// The host that a shaper or a tap runs on, and its place in the run.
#[derive(Clone)]
pub struct LocalHost {
    /// Which host it is.
    pub me: HostId,
    /// The addresses of all hosts.
    pub addresses: RunAddresses,
    /// Whether its back end made its network for the run alone. Such a network always has IPv4.
    pub has_private_network: bool,
}

impl LocalHost {
    pub(crate) fn peers(&self) -> impl Iterator<Item = HostId> {
        self.addresses.ids().filter(|host| *host != self.me)
    }

    /// The IPv4 addresses of the other hosts on its private network. It is empty on any other.
    pub fn neighbours(&self) -> Vec<Ipv4Addr> {
        let peers = self.peers().filter(|_| self.has_private_network);
        peers.filter_map(|peer| self.addresses[peer].v4).collect()
    }
}
