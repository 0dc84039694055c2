use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::game::{Ball, Keys, Paddle};

/// Ping's move left and move right: the keys held at consecutive ticks.
#[derive(Serialize, Deserialize)]
pub(super) struct Moves {
    pub(super) first: Tick,
    pub(super) keys: Vec<Keys>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum FromServer {
    Connected { seat: u16 },
    Started,
    Scored { step: Tick, score: [u32; 2] },
    BallReleased { step: Tick, ball: Ball },
    Sync(Snapshot),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub(super) step: Tick,
    pub(super) score: [u32; 2],
    pub(super) ball: Ball,
    /// Each player's paddle, and the first of that player's inputs that it does not include.
    pub(super) seats: Vec<(Paddle, Tick)>,
}

/// An upper bound on the encoded size.
pub(super) fn largest_snapshot(players: usize) -> usize {
    32 + 8 * players
}
