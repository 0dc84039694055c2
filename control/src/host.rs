//! How an agent is started on its host, and what it reports about that host.

use std::time::Duration;

use paddlebench_model::ShaperKind;
use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

/// The environment variable that tells an agent that it runs in a pod. Its value is `serve`, or a
/// folder that the agent should copy its own files to before it exits.
pub const POD_VARIABLE: &str = "PADDLEBENCH_POD";
/// The environment variable that lists the network namespaces of an agent's hosts, as open file
/// descriptors with commas between them. Without it, the hosts share the agent's own network.
pub const NAMESPACES_VARIABLE: &str = "PADDLEBENCH_NAMESPACES";
/// The flag that turns an agent's logging on, as in `--log=debug`.
pub const LOG_FLAG: &str = "--log=";
/// Starts each log line on an agent's stderr, and is followed by a level, a space and the message.
pub const LOG_PREFIX: &str = "paddlebench-log ";

/// Whether a scenario's name for a host can also be its name on the network.
pub fn is_host_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    name.len() < 64 && name.chars().all(is_allowed) && name != "localhost"
}

/// What a host shares with its machine, which decides how it can be given names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostKind {
    /// It has a network of its own, and the machine's files.
    NetworkNamespace,
    /// Its files and its host name are its own.
    Container,
    /// It is one of the user's machines.
    Machine,
}

/// What an agent reports about its host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostFacts {
    /// The kernel's release.
    pub kernel: String,
    /// The CPU architecture, as `uname -m` prints it.
    pub arch: String,
    /// How many CPUs the agent may use.
    pub cpus: u32,
    /// The kernel's TCP congestion control algorithm.
    pub tcp_congestion: String,
    /// The kernel's boot id. Hosts with the same one share their CPUs.
    pub boot_id: String,
    /// The time namespace's offsets. Hosts on one kernel share a clock only if these are equal too.
    pub clock_offsets: String,
    /// The address on its interface, if that is not the one at which other hosts reach it.
    pub interface_v4: Option<std::net::Ipv4Addr>,
    /// Each shaper, with the reason if it does not work here.
    pub shapers: Vec<(ShaperKind, Result<(), String>)>,
    /// What its timed threads can have.
    pub priority: Priority,
}

/// How a timed thread is scheduled, from worst to best.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Priority {
    /// Like any other thread.
    Ordinary,
    /// With a negative niceness.
    Raised,
    /// Ahead of every thread that is not real-time itself.
    RealTime,
}

/// What chrony reports about a host's clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TimeService {
    /// When it was read, on the monotonic clock.
    pub at: Time,
    /// Nanoseconds to add to the monotonic clock to get true time.
    pub to_true: i64,
    /// The most that this can be wrong by.
    pub bound: Duration,
}
