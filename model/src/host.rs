//! Hosts and their addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Index;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::Nat;

/// A host's position in the scenario's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostId(pub u16);

impl HostId {
    /// For indexing a list of hosts.
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    /// The ids of the first `count` hosts.
    pub fn all(count: usize) -> impl Iterator<Item = Self> + Clone {
        (0..=u16::MAX).take(count).map(Self)
    }
}

/// The sender or the receiver of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Endpoint {
    /// One host, at any of its addresses.
    Host(HostId),
    /// A multicast or broadcast address.
    Group(Ipv4Addr),
}

/// The versions of IP that a run uses.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum IpVersions {
    /// Only IPv4.
    #[default]
    V4,
    /// Only IPv6.
    V6,
    /// Both. The built-in protocols use IPv4.
    Dual,
}

impl IpVersions {
    /// Whether hosts need an IPv6 address.
    pub fn has_v6(self) -> bool {
        self != Self::V4
    }

    /// By how much the built-in protocols' IP header is longer than IPv4's.
    pub fn extra_header(self) -> usize {
        if self == Self::V6 { 20 } else { 0 }
    }
}

/// The addresses of one host. It may have more than its run uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostAddresses {
    /// The IPv4 address that its back end gave it.
    pub v4: Option<Ipv4Addr>,
    /// Its IPv6 address.
    pub v6: Option<Ipv6Addr>,
    /// The address on its interface, if a cloud's 1:1 NAT stands between that and `v4`. Hosts in
    /// different networks may have the same.
    pub interface_v4: Option<Ipv4Addr>,
    /// What takes the place of `v4` once the host is behind a NAT.
    pub nat: Option<NatAddresses>,
    /// The port of its probes and built-in protocols, or 0 until it has bound one.
    pub port: u16,
}

/// The two IPv4 addresses of a host behind a NAT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NatAddresses {
    /// The one on its own interface.
    pub private: Ipv4Addr,
    /// The one that hosts outside see.
    pub public: Ipv4Addr,
}

impl HostAddresses {
    /// Takes the first address of each version.
    pub fn among(all: impl IntoIterator<Item = IpAddr>) -> Self {
        let mut found = Self::default();
        for address in all {
            match address {
                IpAddr::V4(address) => _ = found.v4.get_or_insert(address),
                IpAddr::V6(address) => _ = found.v6.get_or_insert(address),
            }
        }
        found
    }

    /// Says what the host lacks for a run over these versions of IP.
    pub fn check(&self, ip: IpVersions) -> Result<(), &'static str> {
        if ip.has_v6() && self.v6.is_none() {
            Err("it has no IPv6 address, which the scenario's `ip` asks for")
        } else if ip != IpVersions::V6 && self.v4.is_none() {
            Err("it has no IPv4 address; with only IPv6, add `ip: v6` to the scenario")
        } else {
            Ok(())
        }
    }

    /// The IPv4 address at which other hosts see it.
    pub fn public_v4(&self) -> Option<Ipv4Addr> {
        self.nat.map(|nat| nat.public).or(self.v4)
    }

    /// The IPv4 address that its own sockets can bind.
    pub fn local_v4(&self) -> Option<Ipv4Addr> {
        self.nat.map(|nat| nat.private).or(self.interface_v4).or(self.v4)
    }
}

/// The addresses of all hosts of a run. Each host must have passed [`HostAddresses::check`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunAddresses {
    /// The versions that are in use.
    pub ip: IpVersions,
    /// By host.
    pub hosts: Vec<HostAddresses>,
}

impl RunAddresses {
    /// Every host.
    pub fn ids(&self) -> impl Iterator<Item = HostId> + use<> {
        HostId::all(self.hosts.len())
    }

    /// The addresses from the host's back end that the run uses, IPv4's first.
    pub fn in_use(&self, host: HostId) -> impl Iterator<Item = IpAddr> + use<> {
        let v4 = self[host].v4.filter(|_| self.ip != IpVersions::V6).map(IpAddr::V4);
        v4.into_iter().chain(self[host].v6.filter(|_| self.ip.has_v6()).map(IpAddr::V6))
    }

    /// Where the host's probes and built-in protocols are, unless it is behind a NAT.
    pub fn data_socket(&self, host: HostId) -> SocketAddr {
        let address = self.in_use(host).next().expect("its addresses were checked");
        SocketAddr::new(address, self[host].port)
    }

    /// The address at which the other hosts see this one.
    pub fn public(&self, host: HostId) -> IpAddr {
        self[host].nat.map_or(self.data_socket(host).ip(), |nat| nat.public.into())
    }

    /// Like [`Self::in_use`], as the host's own sockets can bind them.
    pub fn local(&self, host: HostId) -> impl Iterator<Item = IpAddr> + use<> {
        let own = self[host].local_v4().map(IpAddr::V4);
        self.in_use(host).map(move |address| own.filter(|_| address.is_ipv4()).unwrap_or(address))
    }

    /// Whether any two hosts have the same address.
    pub fn are_shared(&self) -> bool {
        let distinct =
            std::collections::BTreeSet::from_iter(self.hosts.iter().map(|it| (it.v4, it.v6)));
        distinct.len() < self.hosts.len()
    }

    /// Records that the members of these NATs are now behind them.
    pub fn put_behind(&mut self, nats: &[Nat]) {
        for nat in nats {
            for &(v4, private) in &nat.members {
                for host in self.hosts.iter_mut().filter(|host| host.v4 == Some(v4)) {
                    host.nat = Some(NatAddresses { private, public: nat.public() });
                }
            }
        }
    }
}

impl Index<HostId> for RunAddresses {
    type Output = HostAddresses;

    fn index(&self, host: HostId) -> &HostAddresses {
        &self.hosts[host.index()]
    }
}
