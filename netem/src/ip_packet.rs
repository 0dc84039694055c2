//! What a router does to IP packets. Each function takes a packet from its IP header on.

use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};

use etherparse::icmpv4::DestUnreachableHeader::FragmentationNeeded;
use etherparse::{
    Icmpv4Type, Icmpv6Type, IpFragOffset, IpNumber, Ipv4Header, Ipv4HeaderSlice, PacketBuilder,
};

use crate::IpHeader;

pub(crate) const ICMP: u8 = IpNumber::ICMP.0;
pub(crate) const TCP: u8 = IpNumber::TCP.0;
pub(crate) const UDP: u8 = IpNumber::UDP.0;
pub(crate) const HOP_LIMIT: u8 = 64;
/// Where an IPv4 header has its checksum.
const HEADER_CHECKSUM: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Source,
    Destination,
}

pub(crate) fn is_ipv4(packet: &[u8]) -> bool {
    Ipv4HeaderSlice::from_slice(packet).is_ok()
}

fn word(packet: &[u8], at: usize) -> u16 {
    u16::from_be_bytes([packet[at], packet[at + 1]])
}

fn set_word(packet: &mut [u8], at: usize, value: u16) {
    packet[at..at + 2].copy_from_slice(&value.to_be_bytes());
}

pub(crate) fn address(packet: &[u8], end: End) -> Option<IpAddr> {
    Some(IpHeader::read(packet)?.addresses[end as usize])
}

pub(crate) fn is_later_fragment(packet: &[u8]) -> bool {
    IpHeader::read(packet).is_some_and(|header| header.is_later_fragment)
}

/// Where an IPv4 packet has this end's port, and its transport's checksum. An echo's identifier
/// stands for the port of the end that asks.
fn port_and_checksum(ipv4: &[u8], end: End) -> Option<(usize, usize)> {
    let start = IpHeader::read(ipv4).filter(|header| !header.is_later_fragment)?.length;
    let echo = if end == End::Source { 8 } else { 0 };
    let (port, checksum) = match ipv4[9] {
        TCP => (2 * end as usize, 16),
        UDP => (2 * end as usize, 6),
        ICMP if ipv4.get(start) == Some(&echo) => (4, 2),
        _ => return None,
    };
    (start + port.max(checksum) + 2 <= ipv4.len()).then_some((start + port, start + checksum))
}

pub(crate) fn port(ipv4: &[u8], end: End) -> Option<u16> {
    port_and_checksum(ipv4, end).map(|(at, _)| word(ipv4, at))
}

/// Replaces one end's address, and its port if it has one. Checksums are adjusted and not made
/// anew, so that a damaged packet stays damaged.
pub(crate) fn rewrite(ipv4: &mut [u8], end: End, new: SocketAddrV4) {
    let transport = port_and_checksum(ipv4, end);
    // UDP's checksum is optional, and ICMP's does not cover the addresses.
    let checksum = transport.map(|(_, at)| at).filter(|at| ipv4[9] != UDP || word(ipv4, *at) != 0);
    let of_addresses = [Some(HEADER_CHECKSUM), checksum.filter(|_| ipv4[9] != ICMP)];
    let (at, bits) = (12 + 4 * end as usize, Ipv4Addr::to_bits(*new.ip()));
    replace_word(ipv4, at, (bits >> 16) as u16, &of_addresses);
    replace_word(ipv4, at + 2, bits as u16, &of_addresses);
    if let Some((port, _)) = transport {
        replace_word(ipv4, port, new.port(), &[checksum]);
    }
}

/// RFC 1624.
fn replace_word(packet: &mut [u8], at: usize, new: u16, checksums: &[Option<usize>]) {
    let old = word(packet, at);
    set_word(packet, at, new);
    for &checksum in checksums.iter().flatten() {
        let sum = fold([!word(packet, checksum), !old, new].map(u32::from).iter().sum());
        set_word(packet, checksum, if sum == u16::MAX { sum } else { !sum });
    }
}

fn fold(mut sum: u32) -> u16 {
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    sum as u16
}

/// Sets a flag that no sender sets, in an IPv4 packet.
pub(crate) fn set_reserved_flag(ipv4: &mut [u8]) {
    replace_word(ipv4, 6, word(ipv4, 6) | 0x8000, &[Some(HEADER_CHECKSUM)]);
}

pub(crate) fn mark_congestion(packet: &mut [u8]) {
    if is_ipv4(packet) {
        replace_word(packet, 0, word(packet, 0) | 0x03, &[Some(HEADER_CHECKSUM)]);
    } else {
        packet[1] |= 0x30;
    }
}

/// `mtu` must leave room for 8 bytes after the header.
pub(crate) fn fragments(ipv4: &[u8], mtu: usize) -> Option<Vec<Vec<u8>>> {
    let (whole, payload) = Ipv4Header::from_slice(ipv4).ok()?;
    let room = (mtu - whole.header_len()) / 8 * 8;
    let fragment = |(number, part): (usize, &[u8])| {
        let mut header = whole.clone();
        header.set_payload_len(part.len()).ok()?;
        header.more_fragments |= (number + 1) * room < payload.len();
        header.fragment_offset =
            IpFragOffset::try_new(whole.fragment_offset.value() + (number * room / 8) as u16)
                .ok()?;
        header.header_checksum = header.calc_header_checksum();
        Some([&header.to_bytes(), part].concat())
    };
    payload.chunks(room).enumerate().map(fragment).collect()
}

/// ICMP's "fragmentation needed", or ICMPv6's "packet too big", in the name of the packet's
/// destination.
pub(crate) fn too_big(packet: &[u8], mtu: u16) -> Option<Vec<u8>> {
    let (quoted, mut answer) = (&packet[..packet.len().min(512)], Vec::new());
    let written = match IpHeader::read(packet)?.addresses {
        [IpAddr::V4(from), IpAddr::V4(to)] => {
            PacketBuilder::ipv4(to.octets(), from.octets(), HOP_LIMIT)
                .icmpv4(Icmpv4Type::DestinationUnreachable(FragmentationNeeded {
                    next_hop_mtu: mtu,
                }))
                .write(&mut answer, quoted)
        }
        [IpAddr::V6(from), IpAddr::V6(to)] => {
            PacketBuilder::ipv6(to.octets(), from.octets(), HOP_LIMIT)
                .icmpv6(Icmpv6Type::PacketTooBig { mtu: mtu.into() })
                .write(&mut answer, quoted)
        }
        _ => return None,
    };
    written.ok().map(|()| answer)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn build(protocol: u8, [from, to]: [SocketAddrV4; 2], payload: &[u8]) -> Vec<u8> {
        let (ip, mut packet) =
            (PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), 64), Vec::new());
        match protocol {
            TCP => ip.tcp(from.port(), to.port(), 1, 1000).write(&mut packet, payload),
            UDP => ip.udp(from.port(), to.port()).write(&mut packet, payload),
            _ => ip.icmpv4_echo_request(from.port(), 1).write(&mut packet, payload),
        }
        .unwrap();
        packet
    }

    fn end() -> impl Strategy<Value = SocketAddrV4> {
        any::<(u32, u16)>().prop_map(|(address, port)| SocketAddrV4::new(address.into(), port))
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_rewritten_packet_is_the_one_that_etherparse_builds(
            protocol in prop::sample::select(vec![TCP, UDP, ICMP]),
            [from, to, public] in [end(), end(), end()],
            payload: Vec<u8>,
        ) {
            let mut packet = build(protocol, [from, to], &payload);
            rewrite(&mut packet, End::Source, public);
            prop_assert_eq!(packet, build(protocol, [public, to], &payload));
        }

        #[test]
        fn fragments_fit_and_join_up(ends in [end(), end()], size in 600..3000usize, mtu in 576..1500usize) {
            let packet = build(UDP, ends, &Vec::from_iter((0..size).map(|it| it as u8)));
            let (mut joined, all) = (Vec::new(), fragments(&packet, mtu).unwrap());
            for (number, fragment) in (1..).zip(&all) {
                let (header, rest) = etherparse::Ipv4Header::from_slice(fragment).unwrap();
                prop_assert!(fragment.len() <= mtu && header.header_checksum == header.calc_header_checksum());
                prop_assert_eq!(usize::from(header.fragment_offset.byte_offset()), joined.len());
                prop_assert_eq!(header.more_fragments, number < all.len());
                joined.extend_from_slice(rest);
            }
            prop_assert_eq!(&joined[..], &packet[20..]);
        }
    }
}
