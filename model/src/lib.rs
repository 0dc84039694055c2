//! The nouns that all of paddlebench shares: links, networks, hosts and their addresses, and
//! metrics. It does no I/O.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

mod by_host;
mod counters;
mod factor;
mod gateway;
mod host;
mod link;
mod metric;
mod network;
mod plan;
mod scale;
mod shaper_kind;
mod trial;
mod variables;

pub use by_host::ByHost;
pub use counters::{StageCounters, TrialCounters};
pub use factor::Factor;
pub use gateway::{CrossTraffic, Gateway, GatewayPlan, Nat, NatKind, NatSettings};
pub use host::{Endpoint, HostAddresses, HostId, IpVersions, NatAddresses, RunAddresses};
pub use link::{
    Aqm, Bitrate, Bottleneck, Burst, CAPACITY, DelayLine, DelaySamples, DelayTable, Draw, Ecn,
    Jitter, Link, LinkSchedule, LinkScheduleCursor, Marks, Mtu, Observation, Packet, Percentiles,
    Probability, Route, Slots, Timeline,
};
pub use metric::{
    Basis, Column, Counted, Counts, Doubt, Kind, METRIC_COLUMNS, METRICS, Merge, Metric, Series,
    Statistic, Unit, metric_columns,
};
pub use network::{NetworkDifference, NetworkSpec, Paths, StageId, Way};
pub use plan::{Plan, Scope, Stage};
pub use scale::{Dimension, Scale};
pub use shaper_kind::ShaperKind;
pub use trial::{FaultAction, Validity};
pub use variables::expand_variables;
