pub use paddlebench_model::HostId;
use serde::{Deserialize, Serialize};

/// Counts a host's ticks from the start of the warm-up.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Tick(pub u32);

impl Tick {
    /// The following tick.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// Identifies one input. Its due time follows from its tick, so messages need no timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputId {
    /// The host whose player made it.
    pub origin: HostId,
    /// The tick at which it was made.
    pub tick: Tick,
}
