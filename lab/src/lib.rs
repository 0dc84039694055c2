//! Creates hosts, and starts an agent on each.
//!
//! A [`Backend`] provides the hosts, and a pair of byte streams to each agent. Everything after
//! that is the same for all back ends, and goes through a [`Lab`]. This crate starts processes, and
//! talks to Docker, ssh and Kubernetes.
//!
//! It is no public interface, and changes freely. Use the `paddlebench` crate.

// The back ends share helpers, and not all of those are used when one is left out.
#![cfg_attr(not(all(feature = "docker", feature = "k8s")), allow(dead_code))]

mod agent_log;
mod agent_search;
mod backend;
mod bundle;
mod clocks;
#[cfg(feature = "docker")]
mod docker;
mod error;
mod greeting;
mod helper;
mod image;
#[cfg(feature = "k8s")]
mod k8s;
mod lab;
mod mounts;
#[cfg(all(target_os = "linux", not(portable)))]
mod netns;
mod own_program;
mod packing;
mod process;
mod provisioned;
mod reaper;
mod registry;
mod spec;
mod ssh;
mod start_options;

pub use agent_search::{find_agent, is_build};
pub use backend::{Backend, BuiltImages, HostLocation};
pub use clocks::{ClockMapping, Clocks};
#[cfg(feature = "docker")]
pub use docker::tags::{BuiltImage, ImageKeeper};
pub use error::Error;
pub use helper::Helper;
pub use image::agent_image;
pub use lab::{Host, Lab, TunnelChannel};
pub use mounts::script_with_mounts;
pub use own_program::{REENTRY_FLAG, use_reentry_flag};
pub use packing::Packing;
pub use reaper::CommandGuard;
pub use registry::BACKENDS;
pub use spec::{ClusterOptions, LabSpec};
pub use start_options::StartOptions;
