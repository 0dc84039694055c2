//! Which packets on which interfaces a plan applies to.
//!
//! On an interface that is shared with other traffic, a peer is known by its IP address. On a
//! private network, where all traffic is the run's, a peer is known by its MAC address, so the
//! choice holds whatever the IP header says.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use paddlebench_model::{HostId, Plan, Scope};

use crate::linux::neighbours;
use crate::linux::netlink::Interface;
use crate::linux::selector::{self, Family, Mac, Selector};
use crate::linux::tc::Direction;
use crate::{Error, LocalHost, Netlink};

/// The packets to be shaped in one direction of one interface.
pub(crate) struct Traffic {
    pub(crate) interface: Interface,
    pub(crate) direction: Direction,
    /// Whether it is everything on the interface but `exempt`, rather than only the peers' packets.
    pub(crate) is_whole_interface: bool,
    pub(crate) has_ipv6: bool,
    /// These pass unshaped, even if they match `shaped`.
    pub(crate) exempt: Vec<Selector>,
    pub(crate) shaped: Vec<Selector>,
    /// Empty for incoming traffic.
    pub(crate) paths: Vec<Path>,
    /// Every other host of a private network, with its path's stage if that is shaped. Each gets
    /// its own copy of a multicast or a broadcast.
    pub(crate) receivers: Vec<(Mac, Option<usize>)>,
}

/// The outgoing packets of one stage of the plan, to one of its peer's addresses.
pub(crate) struct Path {
    pub(crate) stage: usize,
    pub(crate) peer: IpAddr,
    pub(crate) selectors: Vec<Selector>,
}

impl Traffic {
    pub(crate) async fn of(
        netlink: &Netlink,
        host: &LocalHost,
        plan: &Plan,
    ) -> Result<Vec<Self>, Error> {
        match &plan.scope {
            Scope::AllBut(_) if !host.neighbours().is_empty() => {
                Self::by_mac(netlink, host, plan).await
            }
            _ => Self::by_address(netlink, host, plan).await,
        }
    }

    /// The EtherType that its filters apply to.
    pub(crate) fn protocol(&self) -> i32 {
        if self.is_whole_interface || self.has_ipv6 { libc::ETH_P_ALL } else { libc::ETH_P_IP }
    }

    async fn by_address(
        netlink: &Netlink,
        LocalHost { me, addresses, .. }: &LocalHost,
        plan: &Plan,
    ) -> Result<Vec<Self>, Error> {
        let outgoing = plan.paths().map(|(stage, peer)| (Direction::Out, Some(stage), peer));
        let incoming = plan.senders.iter().map(|peer| (Direction::In, None, *peer));
        let mut all: Vec<Self> = Vec::new();
        let each_address = |(direction, stage, peer): (_, _, HostId)| {
            addresses
                .in_use(peer)
                .map(move |ip| (direction, stage, SocketAddr::new(ip, addresses[peer].port)))
        };
        let has_ipv6 = addresses.ip.has_v6();
        for (direction, stage, peer) in outgoing.chain(incoming).flat_map(each_address) {
            let index = netlink.route_toward(peer.ip()).await?;
            let known =
                all.iter().position(|it| (it.interface.index, it.direction) == (index, direction));
            let position = known.unwrap_or(all.len());
            if known.is_none() {
                let interface = netlink.interface(index).await?;
                all.push(Self {
                    has_ipv6,
                    ..Self::new(interface, direction, exempt(&plan.scope, has_ipv6))
                });
            }
            let selectors = peer_selectors(&plan.scope, direction, addresses[*me].port, peer);
            all[position].shaped.extend(selectors.clone());
            all[position].paths.extend(stage.map(|stage| Path {
                stage,
                peer: peer.ip(),
                selectors,
            }));
        }
        Ok(all)
    }

    async fn by_mac(netlink: &Netlink, host: &LocalHost, plan: &Plan) -> Result<Vec<Self>, Error> {
        let hosts = &host.neighbours();
        let interface = netlink.interface(netlink.route_toward(hosts[0].into()).await?).await?;
        let whole = |direction, shaped| Self {
            is_whole_interface: true,
            shaped,
            ..Self::new(interface.clone(), direction, selector::address_resolution())
        };
        let mut all = Vec::new();
        if plan.paths().next().is_some() {
            let mut outgoing = whole(Direction::Out, vec![vec![selector::ANY]]);
            let stages =
                BTreeMap::from_iter(plan.paths().map(|(stage, to)| (host.addresses[to].v4, stage)));
            for (peer, mac) in neighbours::resolve(netlink, &interface, hosts).await? {
                let stage = stages.get(&Some(peer)).copied();
                let to_peer = selector::destination_mac(mac);
                match stage {
                    Some(stage) => outgoing.paths.push(Path {
                        stage,
                        peer: peer.into(),
                        selectors: vec![to_peer],
                    }),
                    None => outgoing.exempt.push(to_peer),
                }
                outgoing.receivers.push((mac, stage));
            }
            if let Some(gateway) = neighbours::gateway(netlink, interface.index, hosts).await? {
                outgoing.exempt.push(selector::destination_address(gateway.into()));
            }
            all.push(outgoing);
        }
        if plan.downlink().is_some() {
            // A bridge floods frames for hosts that it has not located, and those are not ours.
            let to_us = interface.mac.map(selector::destination_mac);
            all.push(whole(
                Direction::In,
                to_us.into_iter().chain([vec![selector::TO_GROUP]]).collect(),
            ));
        }
        Ok(all)
    }

    fn new(interface: Interface, direction: Direction, exempt: Vec<Selector>) -> Self {
        let (shaped, paths, receivers) = Default::default();
        Self {
            interface,
            direction,
            is_whole_interface: false,
            has_ipv6: false,
            exempt,
            shaped,
            paths,
            receivers,
        }
    }
}

fn exempt(scope: &Scope, has_ipv6: bool) -> Vec<Selector> {
    let Scope::AllBut(ports) = scope else { return Vec::new() };
    let mut selectors = if has_ipv6 { selector::neighbour_discovery() } else { Vec::new() };
    for is_ipv6 in [false].into_iter().chain(has_ipv6.then_some(true)) {
        let family = Family { is_ipv6 };
        for port in ports
            .iter()
            .flat_map(|port| [family.source_port(*port), family.destination_port(*port)])
        {
            selectors.push(vec![family.version(), family.protocol(libc::IPPROTO_TCP), port]);
        }
    }
    selectors
}

fn peer_selectors(
    scope: &Scope,
    direction: Direction,
    own_port: u16,
    peer: SocketAddr,
) -> Vec<Selector> {
    let address = match direction {
        Direction::In => selector::source_address(peer.ip()),
        Direction::Out => selector::destination_address(peer.ip()),
    };
    let Scope::DataPorts = scope else { return vec![address] };
    // A TCP connection has a data port at one end only.
    let (from, to) =
        if direction == Direction::In { (peer.port(), own_port) } else { (own_port, peer.port()) };
    let family = Family::of(peer.ip());
    [family.source_port(from), family.destination_port(to)]
        .map(|port| [&address[..], &[port]].concat())
        .into()
}
