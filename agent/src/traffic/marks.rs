//! Gives each UDP and TCP packet a digest that its sender and its receiver agree on.
//!
//! Addresses, ports and checksums are left out, since a NAT changes them. IPv4's identification is
//! in, since it tells equal datagrams apart.

use std::collections::VecDeque;
use std::hash::Hasher;

use etherparse::{TcpHeaderSlice, UdpHeaderSlice};
use paddlebench_control::{FlowKey, PacketMark};
use paddlebench_netcode::Time;
use paddlebench_netem::IpHeader;
use rustc_hash::FxHasher;

/// How much of a datagram is hashed. Even a first fragment holds this much.
const HASHED_BYTES: usize = 256;
/// How many marks a host may make at once, and then each second. More would load its machine and the
/// control channel.
const BURST: f64 = 250_000.0;
const RATE: f64 = 50_000.0;
/// A datagram's fragments come close together.
const DATAGRAMS_KEPT: usize = 256;

#[derive(Default)]
pub(super) struct Marker {
    marks: Vec<PacketMark>,
    /// How much of `BURST` is used up, and when that was so.
    used: (f64, Time),
    /// Set for good once a packet could not be marked.
    pub(super) has_given_up: bool,
    incomplete: VecDeque<Fragments>,
}

/// What has come of one fragmented datagram.
struct Fragments {
    /// Its two hosts, and its identification.
    key: ([paddlebench_model::Endpoint; 2], u32),
    bytes: usize,
    /// From the first fragment: the digest, the flow and the whole length.
    first: Option<(u64, FlowKey, usize)>,
}

/// A packet, or a batch of packets that each carry `segment_size` bytes.
pub(super) struct Sighting<'a> {
    pub(super) time: Time,
    pub(super) flow: FlowKey,
    pub(super) ip: &'a IpHeader,
    /// The length of what follows the transport's header.
    pub(super) length: usize,
    pub(super) segment_size: usize,
}

impl Sighting<'_> {
    /// Each packet's position, and its part of the payload.
    fn parts(&self) -> impl Iterator<Item = (u32, std::ops::Range<usize>)> {
        let size = if self.segment_size == 0 { self.length } else { self.segment_size };
        let starts = (0..self.length.max(1)).step_by(size.max(1));
        (0..).zip(starts.map(move |start| start..self.length.min(start + size)))
    }
}

impl Marker {
    pub(super) fn take(&mut self) -> Vec<PacketMark> {
        std::mem::take(&mut self.marks)
    }

    /// `body` is what was captured of all that follows the IP header.
    pub(super) fn add_datagram(&mut self, seen: &Sighting, body: &[u8]) {
        if seen.ip.is_later_fragment {
            return self.add_fragment(seen, None);
        }
        let Ok(udp) = UdpHeaderSlice::from_slice(body) else { return };
        let payload = &body[udp.slice().len()..];
        if seen.ip.has_more_fragments {
            let (whole, start) =
                (usize::from(udp.length()), &payload[..payload.len().min(HASHED_BYTES)]);
            let length = whole.saturating_sub(udp.slice().len()) as u32;
            let digest = digest([seen.ip.identification, length, 0, 0], start);
            return self.add_fragment(seen, Some((digest, seen.flow, whole)));
        }
        for (position, part) in seen.parts() {
            let Some(start) = payload.get(part.start..part.end.min(part.start + HASHED_BYTES))
            else {
                self.has_given_up = true;
                return;
            };
            // The packets of an IPv4 batch are numbered on from the first.
            let step = if seen.ip.addresses[0].is_ipv4() { position } else { 0 };
            let identification = (seen.ip.identification + step) & 0xffff;
            let digest = digest([identification, part.len() as u32, 0, 0], start);
            self.push(PacketMark { time: seen.time, flow: seen.flow, digest, is_data: true });
        }
    }

    pub(super) fn add_segment(&mut self, seen: &Sighting, tcp: &TcpHeaderSlice, is_data: bool) {
        // Offloads may renumber a batch's packets, and a router may lower the MSS that a SYN starts with.
        let identification = if seen.length == 0 { seen.ip.identification } else { 0 };
        let options = tcp.options().get(if tcp.syn() { 4 } else { 0 }..).unwrap_or_default();
        for (_, part) in seen.parts() {
            let sequence = tcp.sequence_number().wrapping_add(part.start as u32);
            let numbers =
                [identification, part.len() as u32, sequence, tcp.acknowledgment_number()];
            let digest = digest(numbers, options);
            self.push(PacketMark { time: seen.time, flow: seen.flow, digest, is_data });
        }
    }

    fn add_fragment(&mut self, seen: &Sighting, first: Option<(u64, FlowKey, usize)>) {
        let key = ([seen.flow.from.0, seen.flow.to.0], seen.ip.identification);
        let position = self.incomplete.iter().position(|it| it.key == key);
        let known = position.and_then(|position| self.incomplete.remove(position));
        let mut datagram = known.unwrap_or(Fragments { key, bytes: 0, first: None });
        datagram.bytes += seen.ip.packet_length.saturating_sub(seen.ip.length);
        datagram.first = first.or(datagram.first);
        match datagram.first {
            Some((digest, flow, whole)) if datagram.bytes >= whole => {
                self.push(PacketMark { time: seen.time, flow, digest, is_data: true })
            }
            _ => {
                self.incomplete.push_front(datagram);
                self.incomplete.truncate(DATAGRAMS_KEPT);
            }
        }
    }

    fn push(&mut self, mark: PacketMark) {
        let (used, then) = self.used;
        let used = (used - RATE * mark.time.since(then).as_secs_f64()).max(0.0) + 1.0;
        self.used = (used, mark.time.max(then));
        self.has_given_up |= used > BURST;
        if !self.has_given_up {
            self.marks.push(mark);
        }
    }
}

fn digest(numbers: [u32; 4], bytes: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(numbers.map(u32::to_le_bytes).as_flattened());
    hasher.write(bytes);
    hasher.finish()
}
