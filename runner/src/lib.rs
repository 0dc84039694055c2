//! Runs a scenario's trials on real or simulated hosts, and stores the results.
//!
//! A trial is the same sequence of steps on any hosts: probe, shape, connect, play, drain and
//! collect. The steps reach the hosts only through the `Hosts` trait, behind which stand real
//! agents, the simulator, and the in-memory hosts of this crate's tests. The crate writes the
//! results folder and reads the files that a scenario uploads.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

mod capture;
mod checkout;
mod clean_start;
mod connect;
mod error;
mod gateways;
mod hosts;
mod interactive;
mod link_proof;
mod packing;
mod parallel;
mod probing;
mod programs;
mod records;
mod requirements;
mod resume;
mod runner;
mod services;
mod session;
mod shaped_network;
mod shaper_choice;
mod simulator;
mod survey;
mod swamped;
mod target;
mod testbed;
#[cfg(test)]
mod tests;
mod traffic;
mod trial;

pub use checkout::{Checkout, SideCopy};
pub use error::Error;
pub use interactive::InteractiveTrial;
pub use packing::SMALL_RUN;
pub use programs::output::ProgramRecorder;
pub use programs::supervisor::describe_start_failure;
pub use requirements::Requirements;
pub use resume::{PendingTrial, pending_trials};
pub use runner::{Observer, Runner};
pub use session::{Caller, LabSession, LinkReading};
pub use target::{Notice, RunTarget, fallback_warning};
