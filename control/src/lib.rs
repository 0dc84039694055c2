//! The protocol between the controller and its agents, and the measurements that it carries.
//!
//! The controller sends [`Request`]s and an agent sends [`Reply`]s, over any pair of byte streams
//! (see [`open`]). An agent's measurements of a trial are a [`Slice`] per second, a [`PairRecord`]
//! per sender and one [`HostRecord`]. This crate opens no socket itself.
//!
//! It is no public interface, and changes freely. Use the `paddlebench` crate.

mod channel;
mod credentials;
mod cross_traffic;
mod host;
mod job;
mod message;
mod program;
mod records;
mod traffic;
mod tunnel;
mod workspace;

pub use channel::{ChannelError, GREETING, Inbound, Outbound, VERSION, open};
pub use credentials::{Credentials, TLS_DOMAIN, Token};
pub use cross_traffic::TransferEnd;
pub use host::{
    HostFacts, HostKind, LOG_FLAG, LOG_PREFIX, NAMESPACES_VARIABLE, POD_VARIABLE, Priority,
    TimeService, is_host_name,
};
pub use job::{
    CONTAINER_VARIABLE, CallSchedule, Fault, IN_SERVICE, Job, MAX_OVERLAPPING_CALLS,
    REPORT_VARIABLE, ReadyProbe, SCRATCH_VARIABLE, Start, TerminalSize, WorkFolder,
};
pub use message::{
    Membership, Preparation, ProbeRound, ProbeSample, Reply, Request, Schedule, Spin, TickTimebase,
};
pub use program::{Call, Chunk, Ending, FLOW_WINDOW, FilePart, FromProgram, Stream, ToProgram};
pub use records::accounts::{Accounts, Delivery, Phase};
pub use records::arrivals::{ArrivalEntry, ArrivalLog};
pub use records::distribution::{Distribution, RESOLUTION_NS};
pub use records::failover::{Failover, Outcomes};
pub use records::lateness::Lateness;
pub use records::order::{OrderLog, Reordering};
pub use records::recovery::{Recovery, ScheduledEvents};
pub use records::samples::Sample;
pub use records::steps::{Owner, StageSample, Step, StepRecord, StepTimes, Usage, UsageSample};
pub use records::trial::{GaugeStats, HostRecord, PairRecord, Slice, Throttling, Traffic};
pub use traffic::{
    CAPTURE_LIMIT, CapturedPacket, FlowCounts, FlowKey, HostFlows, OutcomeKind, PacketMark,
    RequestOutcome, TCP, ToMonitor, TrafficReport, UDP,
};
pub use tunnel::{Protocol, Tunnel, TunnelEnd};
pub use workspace::{Caches, Layer, OpenedFiles, Watch, Workspace};
