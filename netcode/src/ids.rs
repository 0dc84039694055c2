use serde::{Deserialize, Serialize};

/// A host's position in the scenario's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostId(pub u16);

impl HostId {
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    /// The first `count` hosts.
    pub fn all(count: usize) -> impl Iterator<Item = Self> + Clone {
        (0..=u16::MAX).take(count).map(Self)
    }
}

/// Counts a host's ticks from the start of the warm-up.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Tick(pub u32);

impl Tick {
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// Names one input. Its due time follows from the tick, so messages carry no timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputId {
    pub origin: HostId,
    pub tick: Tick,
}
