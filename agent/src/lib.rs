//! The agent, which runs on each host: it shapes the host's links, plays its part in a trial
//! and records what it saw.
//!
//! It has two threads of its own. One serves the controller on stdin and stdout and talks to
//! the kernel; the other, the engine, does all that must be on time.

mod clock;
pub mod control;
mod credentials;
mod engine;
mod facts;
mod node;
pub mod owner;
mod pod;
mod programs;
mod service;
mod simulation;
mod time_service;
mod transport;

pub use credentials::{Credentials, Token};
pub use engine::PROBE_PACKET_SIZE;
pub use pod::POD_VARIABLE;
pub use programs::end_strays;
pub use service::serve;
pub use simulation::{Simulation, World};
pub use transport::QUIC_SETTINGS;
