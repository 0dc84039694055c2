//! The parts of a network that `explain` takes away.

use std::time::Duration;

use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::{Aqm, Jitter, Link};

/// One way in which a network falls short of a perfect one.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Factor {
    /// Loss, corruption and duplication, and the outages of a trace.
    Loss,
    /// The variation of the delay around its mean.
    Jitter,
    /// Bandwidth limits, with their queues and their cross traffic.
    Queue,
    /// The schedule.
    Events,
    /// The delay. Its jitter goes with it.
    Delay,
}

impl Link {
    /// Whether this factor affects its packets.
    pub fn has(self, factor: Factor) -> bool {
        match factor {
            Factor::Jitter => !self.jitter.is_zero(),
            Factor::Delay => !self.delay.is_zero(),
            _ => self != self.without(factor),
        }
    }

    /// The same link with this factor taken away.
    pub fn without(self, factor: Factor) -> Self {
        match factor {
            Factor::Loss => self.lossless(),
            Factor::Jitter => Self {
                jitter: Duration::ZERO,
                distribution: Jitter::default(),
                dwell: Duration::ZERO,
                ..self
            },
            Factor::Queue => {
                Self { bottleneck: None, follows_slots: false, aqm: Aqm::None, ..self }
            }
            Factor::Events => self,
            Factor::Delay => Self { delay: Duration::ZERO, ..self.without(Factor::Jitter) },
        }
    }
}
