//! Makes hosts and starts agents on them.
//!
//! A back end only provides hosts and a pair of byte streams to an agent on each. All that
//! follows is the same for every back end, and goes through [`Lab`].

mod backend;
mod clocks;
mod error;
mod greeting;
mod lab;
mod netns;
mod process;

pub use backend::{BACKENDS, Backend, Order};
pub use clocks::{Clocks, Mapping};
pub use error::Error;
pub use lab::{Host, Lab};
pub use netns::helper::NetnsHelper;
