//! One model of a link, and two shapers that execute it on real IP packets: kernel netem,
//! set through rtnetlink, and a user-space delay line behind a TUN device.
//!
//! A shaper touches only its host's own outgoing traffic to the run's peers, and marks what
//! it makes so that it removes nothing else.

mod delay_line;
mod error;
mod jitter;
mod kernel;
mod link;
mod netlink;
mod shaper;
mod userspace;

pub use delay_line::{Counters, DelayLine};
pub use error::Error;
pub use link::{Bitrate, Bottleneck, Link, Probability};
pub use netlink::Netlink;
pub use shaper::{Path, Shaper, ShaperKind};
pub use userspace::{Pump, SOCKET_MARK};
