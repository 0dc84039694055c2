//! The controller's side of running users' programs.

pub(crate) mod environment;
mod hang;
mod host_setup;
mod instance;
mod job;
mod messages;
pub(crate) mod output;
mod starvation;
pub(crate) mod supervisor;
mod upload;
pub(crate) mod workspace;
