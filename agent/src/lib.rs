//! The agent, which runs on each host: it shapes the host's links, plays the host's part in a
//! trial, runs users' programs and reports what it measured.
//!
//! [`serve`] is the whole program. The control thread talks to the controller on stdin and stdout,
//! configures the kernel and runs users' programs. The engine thread does everything that must be
//! on time: ticks, sockets and the user-space shaper. While users' programs run, a monitor thread
//! reads their packets. [`Simulation`] runs the same protocol and
//! recording code for all hosts of a trial in virtual time, on any operating system.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

// Elsewhere only the simulator is built, and it does not use all of the shared code.
#![cfg_attr(any(not(target_os = "linux"), portable), allow(dead_code, unused_variables))]

mod clock;
#[cfg(all(target_os = "linux", not(portable)))]
mod linux;
mod node;
mod simulation;
mod stage_watch;
mod traffic;
mod transport;

#[cfg(all(target_os = "linux", not(portable)))]
pub use linux::{GiveWay, favour_controller, serve};
pub use simulation::{Simulation, SimulationSpec};
pub use transport::{PROBE_PACKET_SIZE, QUIC_SETTINGS};

/// Fails, because the agent runs only on Linux.
#[cfg(any(not(target_os = "linux"), portable))]
pub fn serve() -> std::process::ExitCode {
    eprintln!("paddlebench agent: it runs only on Linux");
    std::process::ExitCode::from(3)
}

/// Does nothing, because it needs Linux.
#[cfg(any(not(target_os = "linux"), portable))]
pub fn favour_controller() {}

/// Does nothing, because it needs Linux.
#[cfg(any(not(target_os = "linux"), portable))]
pub struct GiveWay;

#[cfg(any(not(target_os = "linux"), portable))]
impl GiveWay {
    /// Does nothing.
    pub fn start() -> Self {
        Self
    }
}

/// Identifies the source code that this agent was built from. It appears in every program that can
/// serve as the agent, so a controller can tell whether a file matches it.
pub const BUILD_ID: &str = concat!("paddlebench-agent-build-", env!("AGENT_SOURCE_HASH"));
