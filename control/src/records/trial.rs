//! What an agent reports about a trial. Unless stated otherwise, only inputs that were due in the
//! window count.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_netcode::{Checksum, Frame, Gauge, HostId, Tick};
use serde::{Deserialize, Serialize};

use super::failover::Failover;
use crate::{ArrivalLog, Distribution, OrderLog, Recovery};

/// What one host measured of the inputs that were due in one second. Slices are sent during the
/// trial, so an agent's memory does not grow. Late deliveries make a further slice for their
/// second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Slice {
    /// Which second of the window, from 0.
    pub second: u32,
    /// Inputs that this host made.
    pub sent: u64,
    /// The deliveries that those inputs call for: one for each player that an input is for.
    pub expected: u64,
    /// Other players' inputs that took effect in this second, whenever they were due.
    pub arrived: u64,
    /// The latency of other players' inputs.
    pub latency: Distribution,
    /// Inputs that the game applied, the host's own included.
    pub applied: u64,
    /// Inputs that a flush forced out of the receive queue.
    pub forced: u64,
    /// Inputs that the receive queue dropped.
    pub discarded: u64,
    /// Other players' inputs that were delivered after a later one.
    pub reordered: u64,
    /// The same second, step by step.
    pub steps: [crate::StepRecord; crate::Step::PER_SECOND],
    /// The order in which inputs were delivered.
    pub order: OrderLog,
    /// The protocol's other measurements.
    pub gauges: BTreeMap<Gauge, GaugeStats>,
    /// The game's state after each step. The first slice also has those of the warm-up.
    pub checksums: Vec<(Tick, Checksum)>,
    /// What the player saw at each tick.
    pub frames: Vec<(Tick, Frame)>,
    /// The arrivals at the receive queue since this host's previous slice, whenever they were due.
    pub arrivals: ArrivalLog,
}

/// The count, sum, minimum and maximum of one gauge's samples.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct GaugeStats {
    /// The samples' total.
    pub sum: f64,
    /// Their number.
    pub count: u64,
    /// The highest.
    pub max: f64,
    /// The lowest.
    pub min: f64,
}

impl GaugeStats {
    /// Adds one sample.
    pub fn add(&mut self, value: f64) {
        self.merge(Self { sum: value, count: 1, max: value, min: value });
    }

    /// Adds all samples of another.
    pub fn merge(&mut self, other: Self) {
        let first = if self.count == 0 { other } else { *self };
        *self = Self {
            sum: self.sum + other.sum,
            count: self.count + other.count,
            max: first.max.max(other.max),
            min: first.min.min(other.min),
        };
    }

    /// The samples' mean.
    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }
}

/// What one host received from one sender.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PairRecord {
    /// The sender.
    pub from: HostId,
    /// How many inputs were addressed to this host. `None` if all of the sender's were.
    pub expected: Option<u64>,
    /// The latency of each input that was delivered.
    pub latency: Distribution,
    /// How many were delivered after a later one.
    pub reordered: u64,
    /// The sum of the absolute changes in latency between consecutive inputs (IPDV, RFC 5481), and
    /// their number.
    pub variation: (Duration, u64),
    /// How many runs of consecutive inputs were missing, and how many inputs they held.
    pub skipped: (u64, u64),
    /// The last input that came, by its number, and its latency.
    #[serde(skip)]
    previous: Option<(Tick, Duration)>,
    /// How it recovered from scheduled events.
    pub recovery: Recovery,
    /// The lowest latency, which unlike the histogram's can be negative.
    pub least_ns: Option<i64>,
    /// The failover after each of the schedule's disturbances, or nothing if it cannot be judged.
    pub failovers: Vec<Failover>,
}

impl PairRecord {
    /// An empty record for this sender.
    pub fn new(from: HostId) -> Self {
        let (expected, latency, reordered, variation, skipped, previous, recovery) =
            Default::default();
        Self {
            from,
            expected,
            latency,
            reordered,
            variation,
            skipped,
            previous,
            recovery,
            least_ns: None,
            failovers: Vec::new(),
        }
    }

    /// Adds the delivery of the sender's input of this tick.
    pub fn record(&mut self, tick: Tick, latency: Duration) {
        self.latency.record(latency);
        let Some((before, its_latency)) = self.previous.replace((tick, latency)) else { return };
        match tick.0.saturating_sub(before.0) {
            0 => {}
            1 => {
                self.variation =
                    (self.variation.0 + latency.abs_diff(its_latency), self.variation.1 + 1)
            }
            step => self.skipped = (self.skipped.0 + 1, self.skipped.1 + u64::from(step) - 1),
        }
    }
}

/// One host's totals for a trial.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostRecord {
    /// The latency of its own inputs.
    pub own_latency: Distribution,
    /// The time until each of its inputs was echoed or confirmed.
    pub round_trip: Distribution,
    /// The longest time in the window with no input from another player.
    pub max_gap: Duration,
    /// Inputs that seemed to arrive before they were due. Their latency is recorded as zero.
    pub negative_latencies: u64,
    /// How late each tick ran.
    pub tick_lateness: Distribution,
    /// How late the user-space shaper released each packet.
    pub release_lateness: Distribution,
    /// The longest time by which the agent missed a timer.
    pub stall: Duration,
    /// The lowest priority that its timed thread had from the start of the window on.
    pub priority: Option<crate::Priority>,
    /// What the protocol sent and received in the window.
    pub traffic: Traffic,
    /// Datagrams and connections that lacked the run's credentials.
    pub rejected: u64,
    /// How its cloud held it back. `None` on a network that the run made.
    pub throttling: Option<Throttling>,
    /// A failure of the harness on this host, which makes the trial invalid.
    pub failure: Option<String>,
}

/// What a VM's hypervisor and network card have withheld.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Throttling {
    /// The time in which a CPU had work and was not run, on average over the CPUs.
    pub stolen: Duration,
    /// The time that this is out of.
    pub elapsed: Duration,
    /// The packets over each of EC2's network allowances, by the counter's name. Empty elsewhere.
    pub exceeded: Vec<(String, u64)>,
}

impl Throttling {
    /// `None` if no time was counted.
    pub fn steal_share(&self) -> Option<f64> {
        (!self.elapsed.is_zero()).then(|| self.stolen.div_duration_f64(self.elapsed))
    }

    /// The counts since an earlier reading.
    pub fn since(mut self, earlier: &Self) -> Self {
        for (name, packets) in &mut self.exceeded {
            let before = earlier.exceeded.iter().find(|(other, _)| other == name);
            *packets = packets.saturating_sub(before.map_or(0, |(_, packets)| *packets));
        }
        let [stolen, elapsed] = [(self.stolen, earlier.stolen), (self.elapsed, earlier.elapsed)]
            .map(|(now, then)| now.saturating_sub(then));
        Self { stolen, elapsed, ..self }
    }
}

/// Bytes of IP packets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// Outgoing bytes.
    pub sent: u64,
    /// Incoming bytes.
    pub received: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add =
            |a: Self, b: Self| Self { sent: a.sent + b.sent, received: a.received + b.received };
        parts.fold(Self::default(), add)
    }
}
