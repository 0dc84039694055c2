//! One model of a link, and two shapers that execute it on real IP packets: kernel netem,
//! set through rtnetlink, and a user-space delay line behind a TUN device.
//!
//! A shaper touches only its host's traffic with the run's peers, and marks what it makes so
//! that it removes nothing else.

mod delay_line;
mod error;
mod fit;
mod jitter;
mod kernel;
mod lines;
mod link;
mod netlink;
mod plan;
mod shaper;
mod tc;
mod userspace;

pub use delay_line::Counters;
pub use error::Error;
pub use fit::Observation;
pub use jitter::Jitter;
#[doc(hidden)]
pub use kernel::read_any_reply;
pub use lines::Lines;
pub use link::{Bitrate, Bottleneck, Burst, Link, Probability, Route};
pub use netlink::Netlink;
pub use plan::{Course, Leg, Plan, Scope, Stage};
pub use shaper::{Shaper, ShaperKind};
pub use userspace::{Pump, SOCKET_MARK};
