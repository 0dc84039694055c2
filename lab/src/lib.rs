//! Makes hosts and starts agents on them.
//!
//! A back end only provides hosts and a pair of byte streams to an agent on each. All that
//! follows is the same for every back end, and goes through [`Lab`].

mod backend;
mod bundle;
mod clocks;
mod docker;
mod error;
mod greeting;
mod helper;
mod image;
mod janitor;
mod k8s;
mod lab;
mod netns;

mod process;
mod ssh;

pub use backend::{BACKENDS, Backend, Order, Reach};
pub use clocks::{Clocks, Mapping};
pub use error::Error;
pub use helper::Helper;
pub use image::agent_image;
pub use k8s::ClusterOptions;
pub use lab::{Host, Lab};
