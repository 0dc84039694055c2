//! What an agent learns from the packets between its host and the run's other hosts.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::Duration;

use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

use crate::Distribution;

/// The most bytes of packets that a host's capture holds in one trial.
pub const CAPTURE_LIMIT: usize = 64 << 20;
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToMonitor {
    /// Starts watching. The shaper must be in place. It lasts until `Reset`. If the host cannot be
    /// watched, the reply is `Warnings`.
    Start {
        /// TCP ports to leave out.
        control_ports: Vec<u16>,
        /// Whether to send the packets themselves too.
        captures: bool,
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
    pub outcomes: Vec<RequestOutcome>,
    pub packets: Vec<CapturedPacket>,
}

/// The end of something that this host, as a TCP client, was waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestOutcome {
    pub began: Time,
    pub ended: Time,
    pub kind: OutcomeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutcomeKind {
    Answered,
    Unanswered,
    /// The connection itself was refused or never answered.
    NotConnected,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CapturedPacket {
    /// On the host's wall clock.
    pub since_epoch: Duration,
    pub length: u32,
    /// From the IP header on. It is shorter than `length` for a large packet.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// One host's totals so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostFlows {
    pub sent: Vec<(FlowKey, FlowCounts)>,
    pub received: Vec<(FlowKey, FlowCounts)>,
    /// By sender, protocol and port, the longest time in the window in which this host received no
    /// packet with that port at either end.
    pub silences: BTreeMap<(Ipv4Addr, u8, u16), Duration>,
    /// The outcomes of the requests that are still open, if nothing more were to happen.
    pub open_requests: Vec<RequestOutcome>,
    /// Packets that the monitor did not see, or could not account for.
    pub missed: u64,
    /// Whether the capture reached [`CAPTURE_LIMIT`].
    pub is_capture_full: bool,
}

/// The packets in one direction between two ports. A port is 0 if the protocol has none, or if it
/// is that of a TCP client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FlowKey {
    pub from: (Ipv4Addr, u16),
    pub to: (Ipv4Addr, u16),
    /// IP's protocol number.
    pub protocol: u8,
}

/// A flow, as one of its two hosts saw it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FlowCounts {
    pub packets: u64,
    pub packets_in_window: u64,
    /// Of IP packets, as are the next.
    pub bytes: u64,
    pub bytes_in_window: u64,
    /// The times of the first and the last packet.
    pub first: Time,
    pub last: Time,

    /// This and the following are counted only by the sender.
    pub retransmissions: u64,
    pub connections: u64,
    /// From the first SYN to the SYN-ACK, for each connection that was made.
    pub connect_times: Distribution,
}
