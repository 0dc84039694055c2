//! What an agent learns from the packets between its host and the run's other hosts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use paddlebench_model::{Doubt, Endpoint};
use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

use crate::Distribution;

/// The most bytes of packets that a host's capture holds in one trial.
pub const CAPTURE_LIMIT: usize = 64 << 20;
/// IP's number for TCP.
pub const TCP: u8 = 6;
/// IP's number for UDP.
pub const UDP: u8 = 17;

/// A request to a host's packet monitor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToMonitor {
    /// Starts watching. The shaper must be in place. It lasts until `Reset`. If the host cannot be
    /// watched, the reply is `Warnings`.
    Start {
        /// TCP ports to leave out.
        control_ports: Vec<u16>,
        /// Whether to send the packets themselves too.
        captures: bool,
        /// Whether it serves other hosts, and so may have to hold many more packets than they do.
        is_server: bool,
    },
    /// Sets the measurement window, or moves its end.
    Window(Range<Time>),
    /// The reply is `Flows`. Every report up to now is sent before it.
    Read,
}

/// What happened since the last report. One is sent ten times a second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrafficReport {
    /// Every request that began before this time has had its outcome reported.
    pub settled_until: Time,
    /// The requests that have ended.
    pub outcomes: Vec<RequestOutcome>,
    /// Each UDP and TCP packet, roughly in order of time.
    pub marks: Vec<PacketMark>,
    /// The packets themselves, if they were asked for.
    pub packets: Vec<CapturedPacket>,
}

/// A packet as one of its two hosts saw it. The controller matches the two sightings.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PacketMark {
    /// When it was sent, or when all of it had arrived.
    pub time: Time,
    /// Its flow. A NAT gives the two hosts different ports.
    pub flow: FlowKey,
    /// A hash of the parts that no router changes.
    pub digest: u64,
    /// Whether it carries something that the sender has just written, or that the receiver can now
    /// read. Every datagram does.
    pub is_data: bool,
}

/// The end of something that this host, as a TCP client, was waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestOutcome {
    /// When the request, or the SYN, was sent.
    pub began: Time,
    /// When the wait was over.
    pub ended: Time,
    /// How it ended.
    pub kind: OutcomeKind,
    /// The server, and its port.
    pub server: (Endpoint, u16),
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutcomeKind {
    /// A reply came.
    Answered,
    /// It came with an HTTP status of 400 or more.
    ErrorStatus,
    /// The packets do not show it.
    Unknown(Doubt),
    /// None came, or only a part.
    Unanswered,
    /// The connection itself was refused or never answered.
    NotConnected,
}

/// One packet of a capture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CapturedPacket {
    /// On the host's wall clock.
    pub since_epoch: Duration,
    /// Its full length.
    pub length: u32,
    /// From the IP header on. It is shorter than `length` for a large packet.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// One host's totals so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostFlows {
    /// The flows from this host.
    pub sent: Vec<(FlowKey, FlowCounts)>,
    /// The flows to it.
    pub received: Vec<(FlowKey, FlowCounts)>,
    /// By sender, protocol and port, the longest time in the window in which this host received no
    /// packet with that port at either end.
    pub silences: BTreeMap<(Endpoint, u8, u16), Duration>,
    /// The outcomes of the requests that are still open, if nothing more were to happen.
    pub open_requests: Vec<RequestOutcome>,
    /// Packets that the monitor did not see, or could not account for.
    pub missed: u64,
    /// Packets that it saw, and could not assign to two hosts.
    pub strays: u64,
    /// The UDP datagrams that its kernel dropped in the window: at a full socket, and at a closed port.
    pub socket_drops: [u64; 2],
    /// Whether it had to stop making marks.
    pub lacks_marks: bool,
    /// Whether the capture reached [`CAPTURE_LIMIT`].
    pub is_capture_full: bool,
}

impl HostFlows {
    /// All that the host has sent and received.
    pub fn packets(&self) -> u64 {
        self.sent.iter().chain(&self.received).map(|(_, counts)| counts.packets).sum()
    }
}

/// The packets in one direction between two ports. A port is 0 if the protocol has none, or if it
/// is that of a TCP client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FlowKey {
    /// The sender and its port.
    pub from: (Endpoint, u16),
    /// The receiver and its port.
    pub to: (Endpoint, u16),
    /// IP's protocol number.
    pub protocol: u8,
}

/// A flow, as one of its two hosts saw it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FlowCounts {
    /// All its packets.
    pub packets: u64,
    /// Those of the window.
    pub packets_in_window: u64,
    /// The bytes of all its IP packets.
    pub bytes: u64,
    /// Those of the window.
    pub bytes_in_window: u64,
    /// The time of its first packet.
    pub first: Time,
    /// The time of its last packet.
    pub last: Time,
    /// TCP segments that were sent again. Only the sender counts them.
    pub retransmissions: u64,
    /// TCP connections that were tried. Only the client counts them.
    pub connections: u64,
    /// From the first SYN to the SYN-ACK, for each connection that was made.
    pub connect_times: Distribution,
}
