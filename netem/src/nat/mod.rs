//! NATs and firewalls, with the mapping and filtering behaviours of RFC 4787. It does no I/O.
//!
//! Each host runs its own part of its NAT. The hosts behind one NAT divide its ports among them, so
//! a sender can tell from a packet's port whose part must get it.

mod members;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use etherparse::TcpHeaderSlice;
use paddlebench_model::{GatewayPlan, NatKind};

pub(crate) use self::members::MemberFinder;
use crate::ip_packet::{self, End, ICMP, TCP, UDP};

const FIRST_PORT: u16 = 10_000;
const PORTS: usize = 55_000;
/// A prime, so that consecutive mappings get ports that are far apart.
const PORT_STRIDE: usize = 7919;

/// The least that RFC 5382 allows for a TCP connection that is opening or closing.
const TRANSITORY_TIMEOUT: Duration = Duration::from_secs(240);

/// How far a TCP connection has got, by what has gone out. Other protocols stay at the first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Opening,
    Established,
    Closing,
}

impl Phase {
    fn after(self, packet: &[u8]) -> Self {
        let start =
            crate::IpHeader::read(packet).filter(|it| it.protocol == TCP).map(|it| it.length);
        match start.and_then(|start| TcpHeaderSlice::from_slice(&packet[start..]).ok()) {
            None => self,
            Some(tcp) if tcp.fin() || tcp.rst() => Self::Closing,
            Some(tcp) if tcp.syn() && !tcp.ack() => Self::Opening,
            Some(tcp) if self == Self::Closing && !tcp.syn() => self,
            Some(_) => Self::Established,
        }
    }
}

/// A protocol, a private address and port, and for a symmetric NAT the remote end.
type Flow = (u8, SocketAddrV4, Option<SocketAddrV4>);

struct Mapping {
    flow: Flow,
    expires: Duration,
    contacted: BTreeMap<SocketAddrV4, Phase>,
}

pub(crate) struct Gateway {
    pub(crate) plan: GatewayPlan,
    /// When the schedule started.
    pub(crate) start: Option<Duration>,
    rebinds_done: usize,
    ports: BTreeMap<Flow, u16>,
    /// By protocol and public port.
    mappings: BTreeMap<(u8, u16), Mapping>,
    allocated: usize,
    finder: MemberFinder,
}

impl Gateway {
    pub(crate) fn new(plan: GatewayPlan) -> Self {
        let (start, rebinds_done, ports, mappings, allocated, finder) = Default::default();
        Self { plan, start, rebinds_done, ports, mappings, allocated, finder }
    }

    /// For an outgoing packet to a host behind a NAT, that host's address in the run. It may be this one.
    pub(crate) fn receiver(&mut self, packet: &[u8]) -> Option<Ipv4Addr> {
        let IpAddr::V4(to) = ip_packet::address(packet, End::Destination)? else { return None };
        if let Some(neighbour) = self.neighbour(to) {
            return Some(neighbour);
        }
        let members = &self.plan.nats.iter().find(|nat| nat.public() == to)?.members;
        Some(members[self.finder.position(packet, End::Destination, members.len())].0)
    }

    /// Returns whether the packet gets through.
    pub(crate) fn handle_outgoing(&mut self, now: Duration, packet: &mut [u8]) -> bool {
        if self.is_blocked(packet) {
            return false;
        }
        let to = ip_packet::address(packet, End::Destination);
        let (Some(IpAddr::V4(to)), Some((nat, _))) = (to, self.plan.own_nat()) else { return true };
        let stays_inside =
            to.is_multicast() || to.is_broadcast() || to == nat.public() && !nat.settings.hairpin;
        self.neighbour(to).is_some()
            || !stays_inside && self.translate_outgoing(now, packet).is_some()
    }

    /// The host that has this private address behind the same NAT.
    fn neighbour(&self, private: Ipv4Addr) -> Option<Ipv4Addr> {
        self.plan.own_nat()?.0.members.iter().find(|it| it.1 == private).map(|it| it.0)
    }

    /// Returns whether the packet gets through.
    pub(crate) fn handle_incoming(&mut self, now: Duration, packet: &mut [u8]) -> bool {
        if self.is_blocked(packet) {
            return false;
        }
        let own_nat = self.plan.own_nat().filter(|_| ip_packet::is_ipv4(packet));
        let Some((nat, _)) = own_nat else { return true };
        let from = ip_packet::address(packet, End::Source);
        nat.members.iter().any(|it| Some(it.1.into()) == from)
            || self.translate_incoming(now, packet).is_some()
    }

    fn is_blocked(&self, packet: &[u8]) -> bool {
        self.plan.blocks_udp && crate::IpHeader::read(packet).is_some_and(|it| it.protocol == UDP)
    }

    fn translate_outgoing(&mut self, now: Duration, packet: &mut [u8]) -> Option<()> {
        self.rebind_if_due(now);
        let (nat, _) = self.plan.own_nat()?;
        let (public, kind, timeout) = (nat.public(), nat.settings.kind, nat.settings.timeout);
        let (tcp_timeout, mut port) = (nat.settings.tcp_timeout, 0);
        if !ip_packet::is_later_fragment(packet) {
            let (protocol, [from, to]) = ends(packet, End::Source)?;
            let flow = (protocol, from, Some(to).filter(|_| kind == NatKind::Symmetric));
            let is_live = |port: &u16| {
                self.mappings.get(&(protocol, *port)).is_some_and(|it| now < it.expires)
            };
            port = self
                .ports
                .get(&flow)
                .copied()
                .filter(is_live)
                .or_else(|| self.allocate(now, flow))?;
            let mapping = self.mappings.get_mut(&(protocol, port))?;
            let phase = mapping.contacted.entry(to).or_default();
            *phase = phase.after(packet);
            mapping.expires = now
                + match protocol {
                    TCP if mapping.contacted.values().any(|it| *it == Phase::Established) => {
                        tcp_timeout
                    }
                    TCP => tcp_timeout.min(TRANSITORY_TIMEOUT),
                    _ => timeout,
                };
        }
        ip_packet::rewrite(packet, End::Source, SocketAddrV4::new(public, port));
        Some(())
    }

    fn translate_incoming(&mut self, now: Duration, packet: &mut [u8]) -> Option<()> {
        self.rebind_if_due(now);
        let (nat, position) = self.plan.own_nat()?;
        ip_packet::address(packet, End::Destination).filter(|to| *to == nat.public())?;
        let mut private = SocketAddrV4::new(nat.members[position].1, 0);
        // A later fragment is of use only if the first one got through.
        if !ip_packet::is_later_fragment(packet) {
            let (protocol, [from, to]) = ends(packet, End::Destination)?;
            let mapping =
                self.mappings.get(&(protocol, to.port())).filter(|it| now < it.expires)?;
            let is_allowed = match nat.settings.kind {
                NatKind::FullCone => true,
                NatKind::Restricted => mapping.contacted.keys().any(|it| it.ip() == from.ip()),
                NatKind::PortRestricted | NatKind::Symmetric => {
                    mapping.contacted.contains_key(&from)
                }
            };
            private = is_allowed.then_some(mapping.flow.1)?;
        }
        ip_packet::rewrite(packet, End::Destination, private);
        Some(())
    }

    /// Makes a mapping on one of this host's ports. `None` if they are all in use.
    fn allocate(&mut self, now: Duration, flow: Flow) -> Option<u16> {
        let (nat, position) = self.plan.own_nat()?;
        let (members, own_ports) = (nat.members.len(), PORTS / nat.members.len());
        for _ in 0..own_ports {
            self.allocated += 1;
            let port =
                FIRST_PORT + (self.allocated * PORT_STRIDE % own_ports * members + position) as u16;
            if self.mappings.get(&(flow.0, port)).is_some_and(|it| now < it.expires) {
                continue;
            }
            let mapping = Mapping { flow, expires: now, contacted: BTreeMap::new() };
            if let Some(expired) = self.mappings.insert((flow.0, port), mapping)
                && self.ports.get(&expired.flow) == Some(&port)
            {
                self.ports.remove(&expired.flow);
            }
            self.ports.insert(flow, port);
            return Some(port);
        }
        None
    }

    fn rebind_if_due(&mut self, now: Duration) {
        let is_due = |at: &&Duration| self.start.is_some_and(|start| start + **at <= now);
        let due = self.plan.rebinds.iter().filter(is_due).count();
        if due > self.rebinds_done {
            (self.rebinds_done, self.ports, self.mappings) =
                (due, BTreeMap::new(), BTreeMap::new());
        }
    }
}

/// The protocol, the source and the destination of an IPv4 packet whose `inner` end has a port.
fn ends(packet: &[u8], inner: End) -> Option<(u8, [SocketAddrV4; 2])> {
    let protocol = crate::IpHeader::read(packet)?.protocol;
    let end = |end: End| {
        let IpAddr::V4(address) = ip_packet::address(packet, end)? else { return None };
        let port = if protocol == ICMP && end != inner { 0 } else { ip_packet::port(packet, end)? };
        Some(SocketAddrV4::new(address, port))
    };
    Some((protocol, [end(End::Source)?, end(End::Destination)?]))
}

#[cfg(test)]
mod tests;
