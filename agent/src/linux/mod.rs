//! The agent as a process on a real host.

mod cross_traffic;
mod engine;
mod facts;
mod host_setup;
mod logging;
mod monitor;
mod namespace;
mod pod;
mod priority;
mod programs;
mod service;
mod throttling;
mod time_service;
mod timer;
mod tunnels;
mod usage;

pub use self::priority::{GiveWay, favour_controller};
pub use self::service::serve;
