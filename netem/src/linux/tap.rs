//! Shows a host's packets as its programs see them: outgoing ones before they are shaped, and
//! incoming ones after. The interface itself shows them on the network's side of the shaper.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use etherparse::IpNumber;
use etherparse::checksum::Sum16BitWords;
use paddlebench_model::{Endpoint, HostAddresses, HostId, StageId};
use socket2::SockFilter;

use super::packet_ring::PacketRing;
use super::tc::Direction;
use crate::ip_packet::{self, End, TCP, UDP};
use crate::nat::MemberFinder;
use crate::{Error, IpHeader, LocalHost, Netlink, Shaper};

/// A slot holds a whole packet, and the start of a batch.
const SLOT_SIZE: usize = 2048;
/// The rings of all hosts may be on one machine, so those that serve no others share `ALL_SLOTS`.
const SLOTS: std::ops::RangeInclusive<usize> = 256..=8192;
const ALL_SLOTS: usize = 1 << 17;

/// Where a shaper's packets can be seen on the programs' side of it.
#[derive(Default)]
pub(crate) struct TapPoints {
    /// Each device, and whether the packets are those that it sends or those that it receives.
    pub(crate) devices: Vec<(u32, Direction)>,
    pub(crate) stages: BTreeSet<StageId>,
}

/// Reads the IP packets between this host and its peers.
pub struct PacketTap {
    ring: PacketRing,
    me: HostId,
    /// By each of their addresses. A NAT's public one has all its members, in order.
    hosts: BTreeMap<IpAddr, Vec<HostId>>,
    finder: MemberFinder,
    /// The addresses that other machines have behind their clouds' NATs.
    hidden: BTreeSet<IpAddr>,
    strays: u64,
    /// The real interfaces, which show a shaped packet for a second time as it leaves.
    interfaces: BTreeSet<u32>,
    shaped: BTreeSet<StageId>,
    has_private_network: bool,
}

/// One IP packet, or a batch of them that the kernel handles as one.
pub struct TappedPacket<'a> {
    /// When the kernel saw it, on the wall clock.
    pub since_epoch: Duration,
    /// From the IP header on. Under load, only the start of a batch.
    pub bytes: &'a [u8],
    /// Its sender and its receiver.
    pub ends: [Endpoint; 2],
    /// Its full length.
    pub length: usize,
    /// For a batch, the payload of each of its packets. Otherwise it is 0.
    pub segment_size: usize,
    /// Whether the kernel drops it for its checksum.
    pub is_damaged: bool,
}

impl PacketTap {
    /// On a private network, the hosts' broadcasts and multicasts are read too.
    pub async fn open(
        netlink: &Netlink,
        shaper: Option<&Shaper>,
        host: &LocalHost,
        is_server: bool,
    ) -> Result<Self, Error> {
        let LocalHost { me, ref addresses, has_private_network } = *host;
        let points = shaper.map(Shaper::tap_points).transpose()?.unwrap_or_default();
        let mut interfaces = BTreeSet::new();
        // A private network has one interface.
        for peer in host.peers().take(if has_private_network { 1 } else { usize::MAX }) {
            interfaces.insert(netlink.route_toward(addresses.data_socket(peer).ip()).await?);
        }
        let (mut hosts, mut hidden) = (BTreeMap::<IpAddr, Vec<HostId>>::new(), BTreeSet::new());
        let mut ids = Vec::from_iter(addresses.ids());
        ids.sort_by_key(|id| addresses[*id].nat.map(|nat| nat.private));
        for id in ids {
            let host @ HostAddresses { v4: _, v6, interface_v4, nat, port: _ } = addresses[id];
            let inside = nat.map(|nat| nat.private).or(interface_v4.filter(|_| id == me));
            for address in
                host.public_v4().into_iter().chain(inside).map(IpAddr::V4).chain(v6.map(IpAddr::V6))
            {
                hosts.entry(address).or_default().push(id);
            }
            hidden.extend(interface_v4.map(IpAddr::V4));
        }
        let mut devices = points.devices;
        for &interface in &interfaces {
            if !hidden.is_empty()
                || host.peers().any(|peer| !points.stages.contains(&StageId::Path(me, peer)))
            {
                devices.push((interface, Direction::Out));
            }
            if !points.stages.contains(&StageId::Down(me)) {
                devices.push((interface, Direction::In));
            }
        }
        let sharers = if is_server { 1 } else { addresses.ids().count().next_power_of_two() };
        let slots = (ALL_SLOTS / sharers).clamp(*SLOTS.start(), *SLOTS.end());
        Ok(Self {
            ring: PacketRing::open(&ip_on(&devices), SLOT_SIZE, slots)?,
            me,
            hosts,
            finder: MemberFinder::default(),
            hidden,
            strays: 0,
            interfaces,
            shaped: points.stages,
            has_private_network,
        })
    }

    /// Why [`Self::open`] failed. Some errors' own text is about shaping.
    pub fn explain(error: &Error) -> String {
        match error {
            Error::NotPermitted => "that needs root or CAP_NET_RAW".to_owned(),
            Error::LocalPeer(_) => "it shares its machine with another host".to_owned(),
            other => other.to_string(),
        }
    }

    /// How many TCP and UDP packets were probably between the hosts, at addresses that the run does not
    /// know them by.
    pub fn strays(&self) -> u64 {
        self.strays
    }

    /// Passes the waiting packets to `handle`, and returns how many were missed since the last call.
    pub fn read(&mut self, mut handle: impl FnMut(TappedPacket)) -> Result<u64, Error> {
        self.ring.read(|frame| {
            let Some(header) = IpHeader::read(frame.bytes) else { return };
            let mut find = |end: End| match (
                self.hosts.get(&header.addresses[end as usize]),
                header.addresses[end as usize],
            ) {
                (Some(all), _) if all.len() == 1 => Some(Endpoint::Host(all[0])),
                (Some(all), _) => {
                    Some(Endpoint::Host(all[self.finder.position(frame.bytes, end, all.len())]))
                }
                (None, IpAddr::V4(group)) if self.has_private_network && is_group(group) => {
                    Some(Endpoint::Group(group))
                }
                _ => None,
            };
            let [Some(Endpoint::Host(from)), Some(to)] =
                [End::Source, End::Destination].map(&mut find)
            else {
                let is_hidden =
                    |it: &IpAddr| self.hidden.contains(it) && !self.hosts.contains_key(it);
                let is_ssh = || {
                    [End::Source, End::Destination]
                        .iter()
                        .any(|end| ip_packet::port(frame.bytes, *end) == Some(22))
                };
                let is_ours =
                    self.has_private_network || header.addresses.iter().any(is_hidden) && !is_ssh();
                self.strays += u64::from(is_ours && [TCP, UDP].contains(&header.protocol));
                return;
            };
            let is_wanted = match to {
                _ if from == self.me && !self.interfaces.contains(&frame.interface) => true,
                Endpoint::Host(to) if from == self.me => {
                    !self.shaped.contains(&StageId::Path(from, to))
                }
                Endpoint::Group(_) if from == self.me => {
                    !matches!(self.shaped.first(), Some(StageId::Path(..)))
                }
                Endpoint::Host(to) => to == self.me,
                Endpoint::Group(_) => true,
            };
            if is_wanted {
                handle(TappedPacket {
                    since_epoch: frame.since_epoch,
                    bytes: frame.bytes,
                    ends: [Endpoint::Host(from), to],
                    length: frame.length,
                    segment_size: frame.segment_size,
                    is_damaged: from != self.me
                        && !frame.is_trusted
                        && frame.segment_size == 0
                        && has_bad_checksum(frame.bytes),
                });
            }
        });
        self.ring.take_dropped()
    }
}

/// False for a packet that was not captured whole.
fn has_bad_checksum(packet: &[u8]) -> bool {
    let Some(ip) = IpHeader::read(packet) else { return false };
    let sum = |bytes: &[u8]| Sum16BitWords::new().add_slice(bytes).ones_complement();
    if ip.addresses[0].is_ipv4() && sum(&packet[..ip.length]) != 0 {
        return true;
    }
    let Some(body) = packet
        .get(ip.length..ip.packet_length)
        .filter(|_| !ip.is_later_fragment && !ip.has_more_fragments)
    else {
        return false;
    };
    let has_checksum = ip.protocol == IpNumber::TCP.0
        || (ip.protocol == IpNumber::UDP.0 && body.get(6..8) != Some(&[0, 0]));
    let pseudo_header =
        ip.addresses.iter().fold(Sum16BitWords::new(), |mut sum, address| match address {
            IpAddr::V4(it) => sum.add_4bytes(it.octets()),
            IpAddr::V6(it) => sum.add_16bytes(it.octets()),
        });
    let pseudo_header =
        pseudo_header.add_2bytes([0, ip.protocol]).add_2bytes((body.len() as u16).to_be_bytes());
    has_checksum && pseudo_header.add_slice(body).ones_complement() != 0
}

/// For an address that no host has. A private network's broadcast address ends in 255.
fn is_group(address: Ipv4Addr) -> bool {
    address.is_multicast() || address.octets()[3] == 255
}

/// A socket filter that accepts IP on each of these devices, in its direction.
fn ip_on(devices: &[(u32, Direction)]) -> Vec<SockFilter> {
    let load = |field: i32| {
        let operation = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;
        SockFilter::new(operation as u16, 0, 0, (libc::SKF_AD_OFF + field) as u32)
    };
    let skip = |value: u32, if_equal: u8, if_not: u8| {
        SockFilter::new((libc::BPF_JMP | libc::BPF_JEQ) as u16, if_equal, if_not, value)
    };
    let keep = |bytes: u32| SockFilter::new(libc::BPF_RET as u16, 0, 0, bytes);
    let mut program = vec![
        load(libc::SKF_AD_PROTOCOL),
        skip(libc::ETH_P_IP as u32, 2, 0),
        skip(libc::ETH_P_IPV6 as u32, 1, 0),
        keep(0),
    ];
    for &(device, direction) in devices {
        let is_sent = u8::from(direction == Direction::Out);
        program.extend([
            load(libc::SKF_AD_IFINDEX),
            skip(device, 0, 3),
            load(libc::SKF_AD_PKTTYPE),
            skip(libc::PACKET_OUTGOING.into(), 1 - is_sent, is_sent),
            keep(u32::MAX),
        ]);
    }
    program.push(keep(0));
    program
}
