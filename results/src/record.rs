//! What an agent reports of a trial. All of it concerns inputs that were due in the window.

use std::time::Duration;

use paddlebench_netcode::HostId;
use serde::{Deserialize, Serialize};

use crate::{Distribution, OrderLog};

/// What one host saw of the inputs due in one second. Slices are sent as the trial goes, which
/// keeps an agent's memory flat; stragglers make a further slice for their second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Slice {
    pub second: u32,
    pub sent: u64,
    /// Of other players' inputs.
    pub latency: Distribution,
    /// Inputs that the game applied, the host's own included.
    pub applied: u64,
    pub forced: u64,
    pub discarded: u64,
    pub reordered: u64,
    pub order: OrderLog,
}

/// What one host received from one sender.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PairRecord {
    pub from: HostId,
    pub latency: Distribution,
    pub reordered: u64,
    /// The sum of the sizes of the steps in latency from one input to the next (RFC 5481's IPDV),
    /// and how many steps there were.
    pub variation: (Duration, u64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostRecord {
    pub own_latency: Distribution,
    pub round_trip: Distribution,
    pub max_gap: Duration,
    /// Inputs that seemed to arrive before they were due. They are recorded as zero.
    pub negative_latencies: u64,
    pub tick_lateness: Distribution,
    pub release_lateness: Distribution,
    /// The longest that the agent overslept any deadline.
    pub stall: Duration,
    pub traffic: Traffic,
    /// Datagrams and connections that lacked the run's credentials.
    pub rejected: u64,
    /// Something that went wrong in the harness itself.
    pub failure: Option<String>,
}

/// Bytes of IP packets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add =
            |a: Self, b: Self| Self { sent: a.sent + b.sent, received: a.received + b.received };
        parts.fold(Self::default(), add)
    }
}
