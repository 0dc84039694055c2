//! A bulk TCP transfer between two agents, which competes with a trial's packets.

use paddlebench_netcode::HostId;
use serde::{Deserialize, Serialize};

use crate::Token;

/// One end of a transfer. It lasts until `Reset`.
#[derive(Clone, Serialize, Deserialize)]
pub struct TransferEnd {
    /// The host and the port to connect to. With `None` it listens, and the reply is `Bound`.
    pub connects_to: Option<(HostId, u16)>,
    /// Whether this end sends, as opposed to receiving.
    pub sends: bool,
    /// The end that connects sends it first.
    pub token: Token,
    /// Whether the connection asks for marks of congestion.
    pub asks_for_ecn: bool,
}
