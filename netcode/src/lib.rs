//! The paddle game, its bots and the protocols that carry it.
//!
//! Nothing here touches a socket, a clock, a runtime or ambient randomness: a [`Peer`] is a
//! state machine that is told the time, so the same code runs on hosts and in virtual time.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

mod arrow;
mod baselines;
mod bot;
mod client_server;
mod game;
mod ids;
mod layout;
mod observation;
mod options;
mod peer;
mod probe;
mod protocol;
mod registry;
mod replica;
mod seed;
mod standalone;
mod time;
mod transport_kind;

pub use arrow::receive_queue::{Departure, Flush, QueuePolicy, ReceiveQueue};
pub use game::Keys;
pub use ids::{HostId, InputId, Tick};
pub use layout::Layout;
pub use observation::{Checksum, Controls, Frame, Gauge};
pub use options::{OptionError, OptionKind, OptionSpec, Options, PLAYERS, Value};
pub use peer::{Event, Malformed, Outbox, Peer, Setup, decode};
pub use protocol::{Delays, Protocol, require_two_players};
pub use registry::{PROTOCOLS, RegisterError};
pub use seed::Seed;
pub use standalone::{Autopilot, Game};
pub use time::{Rate, Time};
pub use transport_kind::{Congestion, TransportKind};
