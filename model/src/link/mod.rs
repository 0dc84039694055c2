//! One direction between two points: its settings, what it does to packets, and how it is fitted
//! to measurements.

mod codel;
mod delay_line;
mod delay_table;
mod dwell;
mod fit;
mod fit_percentiles;
mod jitter;
mod schedule;
mod slots;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::delay_line::{CAPACITY, DelayLine, Ecn, Marks, Packet};
pub use self::delay_table::{DelayTable, Percentiles};
pub use self::dwell::Draw;
pub use self::fit::Observation;
pub use self::fit_percentiles::DelaySamples;
pub use self::jitter::Jitter;
pub use self::schedule::{LinkSchedule, LinkScheduleCursor, Timeline};
pub use self::slots::Slots;

/// The settings of a one-way link. A packet meets the loss first, then the delay, and then the
/// bottleneck.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// The mean one-way delay.
    pub delay: Duration,
    /// The standard deviation of the delay.
    pub jitter: Duration,
    /// The shape of the jitter.
    pub distribution: Jitter,
    /// How long each delay that is drawn lasts. With zero, every packet draws its own.
    pub dwell: Duration,
    /// Whether jitter may let one packet overtake another.
    pub reorder: bool,
    /// The share of packets that are lost.
    pub loss: Probability,
    /// The mean length of a run of lost packets. With `None`, losses are independent.
    pub burst: Option<Burst>,
    /// The share of packets that are sent twice.
    pub duplicate: Probability,
    /// The bandwidth limit, if there is one.
    pub bottleneck: Option<Bottleneck>,
    /// Whether the bottleneck delivers at the slots of the link's trace. Its bandwidth is their mean,
    /// and holds until the trace starts.
    pub follows_slots: bool,
    /// What manages the bottleneck's queue.
    pub aqm: Aqm,
    /// The largest packet that it carries.
    pub mtu: Option<Mtu>,
    /// The share of packets that get one bit flipped.
    pub corrupt: Probability,
}

/// Active queue management.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Aqm {
    /// Only a full queue drops packets.
    #[default]
    None,
    /// CoDel drops packets that have waited too long.
    Codel,
    /// CoDel marks those that allow it, and drops the others.
    CodelWithEcn,
}

/// A limit on the size of IP packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mtu {
    /// The largest size that passes.
    pub bytes: u16,
    /// Whether a larger packet is dropped with no ICMP error.
    pub is_blackhole: bool,
}

impl Link {
    /// Whether it affects packets at all.
    pub fn is_shaped(&self) -> bool {
        Self {
            reorder: false,
            distribution: Jitter::default(),
            dwell: Duration::ZERO,
            burst: None,
            aqm: Aqm::None,
            ..*self
        } != Self::default()
    }

    /// Whether it may damage or cut up packets.
    pub fn edits_packets(&self) -> bool {
        self.mtu.is_some() || !self.corrupt.is_zero()
    }

    /// Whether it has a setting that the netem shaper lacks.
    pub fn needs_user_space(&self) -> bool {
        self.edits_packets() || self.aqm != Aqm::None || self.follows_slots
    }

    /// Whether its delay varies over time, and not from packet to packet.
    pub fn dwells(&self) -> bool {
        !self.dwell.is_zero() && !self.jitter.is_zero()
    }

    /// The link while this draw lasts. One that dwells has its mean delay until the first.
    pub fn during(self, draw: Option<Draw>) -> Self {
        let jitter = if self.dwells() { Duration::ZERO } else { self.jitter };
        Self { delay: draw.map_or(self.delay, |draw| draw.delay), jitter, ..self }
    }

    /// The same link without loss, duplication or corruption.
    pub fn lossless(self) -> Self {
        let never = Probability::NEVER;
        Self { loss: never, burst: None, duplicate: never, corrupt: never, ..self }
    }

    /// The same link with every packet lost.
    pub fn cut(self) -> Self {
        Self { loss: Probability::CERTAIN, ..self.lossless() }
    }

    /// Whether it loses every packet.
    pub fn is_cut(&self) -> bool {
        self.loss == Probability::CERTAIN
    }

    /// The lowest delay that jitter can give.
    pub fn shortest_delay(&self) -> Duration {
        let (parameter, table) = self.jitter_table();
        jitter::shifted(self.delay, parameter, table[0])
    }

    /// netem's jitter parameter, and the table that it multiplies.
    pub fn jitter_table(&self) -> (Duration, &'static [i16]) {
        self.distribution.scaled_to(self.jitter)
    }

    /// The highest delay that jitter can give, without any queueing.
    pub fn longest_delay(&self) -> Duration {
        self.delay + jitter::REACH * self.jitter_table().0
    }

    /// How long the bottleneck takes to send a packet of `size` bytes.
    pub fn sending_time(&self, size: usize) -> Duration {
        self.bottleneck.map(|bottleneck| bottleneck.bandwidth.time_for(size)).unwrap_or_default()
    }

    /// The longest that a packet of `size` bytes can take, behind a full queue of such packets.
    pub fn longest_transit(&self, size: usize) -> Duration {
        // A trace's queue is all but unlimited, and is not expected to fill.
        let most = if self.follows_slots { Bottleneck::DEFAULT_QUEUE } else { u32::MAX };
        let queue = self.bottleneck.map_or(0, |bottleneck| bottleneck.queue.min(most));
        self.longest_delay() + self.sending_time(size) * queue
    }

    /// The share that a shaper counts as lost. By netem's rule, a packet that is both lost and
    /// duplicated arrives once, and a copy counts as a packet of its own.
    pub fn counted_loss(&self) -> f64 {
        let loss = self.loss.fraction();
        let (duplicate, copies) =
            (self.duplicate.fraction(), self.duplicate.fraction() * (1.0 - loss));
        loss * (1.0 - duplicate + copies) / (1.0 + copies)
    }

    /// Gilbert-Elliott's chances of entering and of leaving the state that loses every packet.
    pub fn gilbert_elliott(&self) -> Option<[u32; 2]> {
        let loss = Some(self.loss.fraction()).filter(|loss| *loss > 0.0 && *loss < 1.0)?;
        let leave = 1.0 / self.burst?.packets();
        Some([leave * loss / (1.0 - loss), leave].map(scale))
    }
}

/// One direction between two hosts. The access links are shared with each host's other peers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    /// The sender's access link.
    pub uplink: Link,
    /// The link between the two hosts.
    pub path: Link,
    /// The receiver's access link.
    pub downlink: Link,
}

impl Route {
    /// The three links, in the order that a packet crosses them.
    pub fn stages(&self) -> [Link; 3] {
        [self.uplink, self.path, self.downlink]
    }

    /// The lowest of their MTUs.
    pub fn mtu(&self) -> Option<Mtu> {
        self.stages().iter().filter_map(|link| link.mtu).min_by_key(|mtu| mtu.bytes)
    }

    /// The sum of `time` over the three links.
    pub fn total(&self, time: impl Fn(&Link) -> Duration) -> Duration {
        self.stages().iter().map(time).sum()
    }

    /// The sum of their mean delays.
    pub fn delay(&self) -> Duration {
        self.total(|link| link.delay)
    }
}

/// The mean number of packets lost in a row, held in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Burst(u32);

impl Burst {
    /// The longest mean that is allowed.
    pub const LONGEST: f64 = 100_000.0;

    /// `None` unless `packets` is from 1 to [`Self::LONGEST`].
    pub fn new(packets: f64) -> Option<Self> {
        (1.0..=Self::LONGEST).contains(&packets).then(|| Self((packets * 1e3).round() as u32))
    }

    /// The mean number of packets.
    pub fn packets(self) -> f64 {
        f64::from(self.0) / 1e3
    }
}

/// A bandwidth limit with a drop-tail queue in front of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bottleneck {
    /// The rate at which packets leave.
    pub bandwidth: Bitrate,
    /// How many packets it holds, the one being sent included. Further ones are dropped.
    pub queue: u32,
}

impl Bottleneck {
    /// The queue's length if a scenario gives none.
    pub const DEFAULT_QUEUE: u32 = 100;
}

/// Bits of IP packets per second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bitrate(std::num::NonZeroU64);

impl Bitrate {
    /// Rounds to whole bytes per second, as netem does. `None` if that is zero.
    pub fn from_bits_per_second(bits: f64) -> Option<Self> {
        std::num::NonZeroU64::new(((bits / 8.0).round() as u64).checked_mul(8)?).map(Self)
    }

    /// The rate.
    pub fn bits_per_second(self) -> u64 {
        self.0.get()
    }

    pub(crate) fn time_for(self, bytes: usize) -> Duration {
        Duration::from_nanos(bytes as u64 * 8_000_000_000 / self.0)
    }
}

/// A probability, held in billionths so that equal ones compare equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Probability(u32);

impl Probability {
    pub(crate) const NEVER: Self = Self(0);
    /// A probability of 1.
    pub const CERTAIN: Self = Self(1_000_000_000);

    /// `None` unless `fraction` is from 0 to 1.
    pub fn new(fraction: f64) -> Option<Self> {
        (0.0..=1.0).contains(&fraction).then(|| Self((fraction * 1e9).round() as u32))
    }

    /// The probability, from 0 to 1.
    pub fn fraction(self) -> f64 {
        f64::from(self.0) / 1e9
    }

    /// Whether it never happens.
    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// On netem's scale, where `u32::MAX` is certain.
    pub fn scaled(self) -> u32 {
        scale(self.fraction())
    }
}

fn scale(chance: f64) -> u32 {
    (chance * f64::from(u32::MAX)).round() as u32
}
