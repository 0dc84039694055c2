//! The control channel: what the controller and an agent say to each other, and how.

mod channel;
mod message;
mod program;

pub use channel::{Broken, GREETING, Inbound, Outbound, VERSION, open};
pub use message::{
    Membership, Origin, Preparation, ProbeRound, ProbeSample, Reply, Request, Schedule, Spin,
};

pub use crate::facts::Facts;
pub use crate::time_service::TimeService;
pub use program::{Chunk, Ending, FilePart, FromProgram, Launch, ToProgram, WINDOW, WorkFolder};
