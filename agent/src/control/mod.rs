//! The control channel: what the controller and an agent say to each other, and how.

mod channel;
mod message;

pub use channel::{Broken, GREETING, Inbound, Outbound, SILENCE, VERSION, open};
pub use message::{
    LinkCounters, Membership, Origin, Preparation, ProbeRound, ProbeSample, Reply, Request,
    Schedule,
};

pub use crate::facts::Facts;
pub use crate::time_service::TimeService;
