use std::net::IpAddr;

use etherparse::{IpNumber, Ipv4HeaderSlice, Ipv6FragmentHeaderSlice, Ipv6HeaderSlice};
use paddlebench_model::Ecn;

/// What the header of either version of IP says.
pub struct IpHeader {
    /// Its length, with IPv6's fragment header if there is one.
    pub length: usize,
    /// The length of the whole packet.
    pub packet_length: usize,
    /// The source and the destination.
    pub addresses: [IpAddr; 2],
    /// The protocol's number.
    pub protocol: u8,
    /// The number that a datagram's fragments share. An IPv6 packet that is no fragment has 0.
    pub identification: u32,
    /// Whether the packet is a fragment after the first, and so has no ports.
    pub is_later_fragment: bool,
    /// Whether it is a fragment before the last.
    pub has_more_fragments: bool,
    /// Whether a router may cut it into fragments.
    pub may_fragment: bool,
    /// Its field for marks of congestion.
    pub ecn: Ecn,
}

impl IpHeader {
    /// `None` unless `bytes` start with a whole header.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        if let Ok(ip) = Ipv4HeaderSlice::from_slice(bytes) {
            return Some(Self {
                length: ip.slice().len(),
                packet_length: ip.total_len().into(),
                addresses: [ip.source().into(), ip.destination().into()],
                protocol: ip.protocol().0,
                identification: ip.identification().into(),
                is_later_fragment: ip.fragments_offset().value() > 0,
                has_more_fragments: ip.more_fragments(),
                may_fragment: !ip.dont_fragment(),
                ecn: Ecn::of_bits(ip.ecn().value()),
            });
        }
        let ip = Ipv6HeaderSlice::from_slice(bytes).ok()?;
        let (length, is_fragment) =
            (ip.slice().len(), ip.next_header() == IpNumber::IPV6_FRAGMENTATION_HEADER);
        let fragment =
            Ipv6FragmentHeaderSlice::from_slice(&bytes[length..]).ok().filter(|_| is_fragment);
        let fragment = fragment.as_ref();
        Some(Self {
            length: length + fragment.map_or(0, |it| it.slice().len()),
            packet_length: length + usize::from(ip.payload_length()),
            addresses: [ip.source().into(), ip.destination().into()],
            protocol: fragment.map_or(ip.next_header(), |it| it.next_header()).0,
            identification: fragment.map_or(0, |it| it.identification()),
            is_later_fragment: fragment.is_some_and(|it| it.fragment_offset().value() > 0),
            has_more_fragments: fragment.is_some_and(|it| it.more_fragments()),
            may_fragment: false,
            ecn: Ecn::of_bits(ip.ecn().value()),
        })
    }
}
