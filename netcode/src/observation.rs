//! What a peer observes beyond deliveries.

use serde::{Deserialize, Serialize};

use crate::game::{Ball, PIXEL};

/// A quantity that is sampled through a trial. Times are in milliseconds, lengths in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Gauge {
    /// Until an input has found its predecessor, less what it was held.
    Find,
    /// Until it arrives at another player, less what it was held.
    Transit,
    Held,
    Queued,
    Entropy,
    Stall,
    OwnPaddle,
    Correction,
    /// These three are 1 or 0, so that their mean is a share.
    Starved,
    Frozen,
    Miss,
}

/// One player's screen, or the server's truth, in whole pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub ball: [i16; 2],
    /// The centres of the first seats' paddles.
    pub paddles: [Option<i16>; 4],
    pub score: [u32; 2],
}

impl Frame {
    pub const STAGE: f64 = 600.0;
    pub const PADDLE: [f64; 2] = [128.0, 16.0];
    pub const BALL_RADIUS: f64 = 10.0;

    pub(crate) fn new(ball: Ball, paddle: impl Fn(usize) -> Option<i32>, score: [u32; 2]) -> Self {
        let pixels = |length: i32| (length.saturating_add(PIXEL / 2) / PIXEL) as i16;
        let paddles = std::array::from_fn(|seat| paddle(seat).map(pixels));
        Self { ball: [ball.x, ball.y].map(pixels), paddles, score }
    }
}

/// A peer's game after some number of steps. Peers that applied one order have equal ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    pub positions: u32,
    pub score: [u32; 2],
}

/// What a person sets, in place of a bot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Controls {
    pub keys: crate::Keys,
    pub prediction: bool,
    pub interpolation: bool,
}
