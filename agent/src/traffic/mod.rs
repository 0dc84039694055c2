//! Turns the packets that a host's programs send and receive into flows and response times. It does
//! no I/O.

mod connection;
mod exchange;
mod http;
mod marks;
mod stream;
mod tls;
mod turns;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use etherparse::{TcpHeaderSlice, UdpHeader, UdpHeaderSlice};
use paddlebench_control::{FlowCounts, FlowKey, HostFlows, PacketMark, RequestOutcome, TCP, UDP};
use paddlebench_model::{Endpoint, HostId};
use paddlebench_netcode::Time;
use paddlebench_netem::IpHeader;

use self::connection::{Connection, Segment};
use self::marks::{Marker, Sighting};

/// Packets of further flows count as missed.
const MAX_FLOWS: usize = 50_000;
/// Beyond this, closed connections are forgotten. If that is not enough, packets count as missed.
const MAX_CONNECTIONS: usize = 100_000;

pub(crate) struct FlowTable {
    me: Endpoint,
    control_ports: Vec<u16>,
    window: Range<Time>,
    flows: BTreeMap<FlowKey, FlowCounts>,
    /// As in [`HostFlows::silences`], with the time of the latest packet.
    silences: BTreeMap<(Endpoint, u8, u16), (Duration, Time)>,
    /// By this host's port, and the peer's address and port.
    connections: HashMap<(u16, (Endpoint, u16)), Connection>,
    /// By sender, receiver and protocol, the flow of the latest datagram that was fragmented. Only
    /// its first fragment has ports.
    fragmented: BTreeMap<FlowKey, FlowKey>,
    outcomes: Vec<RequestOutcome>,
    marker: Marker,
    missed: u64,
}

/// The packets that one batch stands for, and their IP bytes.
#[derive(Clone, Copy)]
struct Size {
    packets: u64,
    bytes: u64,
}

impl Size {
    fn of(length: usize, headers: usize, segment_size: usize) -> Self {
        let payload = length.saturating_sub(headers);
        let packets = if segment_size == 0 { 1 } else { payload.div_ceil(segment_size).max(1) };
        Self { packets: packets as u64, bytes: (length + (packets - 1) * headers) as u64 }
    }
}

impl FlowTable {
    pub(crate) fn new(me: HostId, control_ports: Vec<u16>) -> Self {
        let (flows, silences, connections, fragmented, outcomes, marker, missed) =
            Default::default();
        let window = Time(i64::MAX)..Time(i64::MAX);
        Self {
            me: Endpoint::Host(me),
            control_ports,
            window,
            flows,
            silences,
            connections,
            fragmented,
            outcomes,
            marker,
            missed,
        }
    }

    pub(crate) fn set_window(&mut self, window: Range<Time>) {
        self.window = window;
    }

    pub(crate) fn add_missed(&mut self, packets: u64) {
        self.missed += packets;
    }

    /// Adds a packet of `length` bytes between two hosts that starts with `bytes`, or a batch of packets
    /// that each carry `segment_size` bytes. Returns false if it is not a program's.
    pub(crate) fn add(
        &mut self,
        time: Time,
        [sender, receiver]: [Endpoint; 2],
        bytes: &[u8],
        length: usize,
        segment_size: usize,
    ) -> bool {
        let Some(ip) = IpHeader::read(bytes) else { return false };
        // A short Ethernet frame is padded, and a very large batch has no length in its header.
        let length = if segment_size == 0 { length.min(ip.packet_length) } else { length };
        let (ip_header, body) = (ip.length, &bytes[ip.length..]);
        let protocol = ip.protocol;
        let key_with =
            |from: u16, to: u16| FlowKey { from: (sender, from), to: (receiver, to), protocol };
        let (mut key, mut size) = (key_with(0, 0), Size::of(length, ip_header, 0));
        if ip.is_later_fragment {
            key = self.fragmented.get(&key).copied().unwrap_or(key);
        } else if protocol == UDP
            && let Ok(udp) = UdpHeaderSlice::from_slice(body)
        {
            key = key_with(udp.source_port(), udp.destination_port());
            size = Size::of(length, ip_header + udp.slice().len(), segment_size);
        } else if protocol == TCP
            && let Ok(tcp) = TcpHeaderSlice::from_slice(body)
        {
            let ports = [tcp.source_port(), tcp.destination_port()];
            if ports.iter().any(|port| self.control_ports.contains(port)) {
                return false;
            }
            let headers = ip_header + tcp.slice().len();
            let payload = &body[tcp.slice().len()..];
            let segment = Segment::new(time, &tcp, payload, length.saturating_sub(headers));
            let size = Size::of(length, headers, segment_size);
            if let Some((flow, is_data)) =
                self.add_segment(key_with(ports[0], ports[1]), &segment, size)
            {
                let seen =
                    Sighting { time, flow, ip: &ip, length: segment.length as usize, segment_size };
                self.marker.add_segment(&seen, &tcp, is_data);
            }
            return true;
        }
        if ip.has_more_fragments {
            self.fragmented.insert(key_with(0, 0), key);
        }
        if protocol == UDP {
            let length = length.saturating_sub(ip_header + UdpHeader::LEN);
            self.marker
                .add_datagram(&Sighting { time, flow: key, ip: &ip, length, segment_size }, body);
        }
        self.count(key, time, size);
        true
    }

    /// The marks of the packets since the last call.
    pub(crate) fn take_marks(&mut self) -> Vec<PacketMark> {
        self.marker.take()
    }

    /// The outcomes of requests since the last call.
    pub(crate) fn take_outcomes(&mut self) -> Vec<RequestOutcome> {
        std::mem::take(&mut self.outcomes)
    }

    /// When the oldest request began whose outcome may still change.
    pub(crate) fn oldest_request(&self, now: Time) -> Option<Time> {
        self.connections.values().filter_map(|it| it.oldest_request(now)).min()
    }

    pub(crate) fn totals(&self, now: Time) -> HostFlows {
        let lacks_marks = self.marker.has_given_up;
        let mut totals = HostFlows { missed: self.missed, lacks_marks, ..HostFlows::default() };
        for (key, (longest, latest)) in &self.silences {
            totals.silences.insert(*key, self.window.end.min(now).since(*latest).max(*longest));
        }
        for (key, counts) in &self.flows {
            let side = if key.from.0 == self.me { &mut totals.sent } else { &mut totals.received };
            side.push((*key, counts.clone()));
        }
        let open = self
            .connections
            .iter()
            .flat_map(|((_, server), it)| with_server(it.outcomes_if_ended(now), *server));
        totals.open_requests = open.collect();
        totals
    }

    /// Returns the segment's flow, and whether it [is data](PacketMark::is_data).
    fn add_segment(
        &mut self,
        mut key: FlowKey,
        segment: &Segment,
        size: Size,
    ) -> Option<(FlowKey, bool)> {
        let is_sent = key.from.0 == self.me;
        let (own, peer) = if is_sent { (key.from, key.to) } else { (key.to, key.from) };
        if self.connections.len() >= MAX_CONNECTIONS && segment.opens() {
            self.connections.retain(|_, connection| !connection.is_closed());
        }
        if self.connections.len() >= MAX_CONNECTIONS
            && !self.connections.contains_key(&(own.1, peer))
        {
            self.add_missed(size.packets);
            return None;
        }
        // If the SYN was not seen, the lower port is taken for the server's.
        let connection = self
            .connections
            .entry((own.1, peer))
            .or_insert_with(|| Connection::already_open(own.1 > peer.1));
        let is_new = segment.opens() && !connection.began_with(segment);
        let mut ended = Vec::new();
        if is_new {
            ended = connection.outcomes_if_ended(segment.time);
            *connection = Connection::opening(segment, is_sent);
        }
        let (mut is_retransmission, mut connect_time) = (false, None);
        let is_data;
        if is_sent {
            is_retransmission = connection.handle_sent(segment, &mut ended);
            is_data = segment.length > 0 && !is_retransmission;
        } else {
            is_data = connection.makes_readable(segment);
            connect_time = connection.handle_received(segment, &mut ended);
        }

        self.outcomes.extend(with_server(ended, peer));
        if connection.is_client == is_sent {
            key.from.1 = 0;
        } else {
            key.to.1 = 0;
        }
        if let Some(counts) = self.count(key, segment.time, size) {
            counts.retransmissions += size.packets * u64::from(is_retransmission);
            counts.connections += u64::from(is_new && is_sent);
        }
        if let Some(time) = connect_time
            && let Some(to_server) =
                self.flows.get_mut(&FlowKey { from: key.to, to: key.from, ..key })
        {
            to_server.connect_times.record(time);
        }
        Some((key, is_data))
    }

    fn count(&mut self, key: FlowKey, time: Time, size: Size) -> Option<&mut FlowCounts> {
        if self.flows.len() >= MAX_FLOWS && !self.flows.contains_key(&key) {
            self.add_missed(size.packets);
            return None;
        }
        let is_in_window = self.window.contains(&time);
        // Which port is the server's is known only once both hosts' flows are compared.
        for port in [key.from.1, key.to.1] {
            if is_in_window && key.to.0 == self.me {
                let silence = self.silences.entry((key.from.0, key.protocol, port));
                let (longest, latest) = silence.or_insert((Duration::ZERO, self.window.start));
                (*longest, *latest) = (time.since(*latest).max(*longest), time.max(*latest));
            }
        }
        let counts = self
            .flows
            .entry(key)
            .or_insert_with(|| FlowCounts { first: time, ..FlowCounts::default() });
        counts.packets += size.packets;
        counts.bytes += size.bytes;
        counts.last = counts.last.max(time);
        counts.packets_in_window += size.packets * u64::from(is_in_window);
        counts.bytes_in_window += size.bytes * u64::from(is_in_window);
        Some(counts)
    }
}

fn with_server(
    ended: Vec<exchange::Ended>,
    server: (Endpoint, u16),
) -> impl Iterator<Item = RequestOutcome> {
    ended.into_iter().map(move |(began, ended, kind)| RequestOutcome { began, ended, kind, server })
}

#[cfg(test)]
mod tests;
