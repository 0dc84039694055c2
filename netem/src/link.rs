use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One direction between two hosts. A packet meets the loss, the delay, then the bottleneck.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    pub delay: Duration,
    /// The standard deviation of the delay.
    pub jitter: Duration,
    /// Whether jitter may let one packet overtake another.
    pub reorder: bool,
    pub loss: Probability,
    pub bottleneck: Option<Bottleneck>,
}

impl Link {
    pub fn is_shaped(&self) -> bool {
        Self { reorder: false, ..*self } != Self::default()
    }

    pub fn lossless(self) -> Self {
        Self { loss: Probability::default(), ..self }
    }

    /// The longest that a packet of `size` bytes can take, behind a full queue of its like.
    pub fn longest_transit(&self, size: usize) -> Duration {
        let queued = self.bottleneck.map(|neck| neck.bandwidth.time_for(size) * neck.queue);
        self.delay + 4 * self.jitter + queued.unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bottleneck {
    pub bandwidth: Bitrate,
    /// How many packets it holds, the one being sent included. Further ones are dropped.
    pub queue: u32,
}

impl Bottleneck {
    pub const DEFAULT_QUEUE: u32 = 100;
}

/// Bits of IP packets per second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bitrate(std::num::NonZeroU64);

impl Bitrate {
    /// netem counts in bytes per second, so both shapers do.
    pub fn from_bits_per_second(bits: f64) -> Option<Self> {
        std::num::NonZeroU64::new(((bits / 8.0).round() as u64).checked_mul(8)?).map(Self)
    }

    pub fn bits_per_second(self) -> u64 {
        self.0.get()
    }

    pub fn time_for(self, bytes: usize) -> Duration {
        Duration::from_nanos(bytes as u64 * 8_000_000_000 / self.0)
    }
}

/// Held in billionths, so that equal probabilities compare equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Probability(u32);

impl Probability {
    pub fn new(fraction: f64) -> Option<Self> {
        (0.0..=1.0).contains(&fraction).then(|| Self((fraction * 1e9).round() as u32))
    }

    pub fn fraction(self) -> f64 {
        f64::from(self.0) / 1e9
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// On netem's scale, where `u32::MAX` is certain.
    pub(crate) fn scaled(self) -> u32 {
        (self.fraction() * f64::from(u32::MAX)).round() as u32
    }
}
