//! Bounds on input, far above real use. Each is checked before anything is expanded.

use std::time::Duration;

pub(crate) const FILE_BYTES: u64 = 4 << 20;
/// Of a trace, or of a log of pings.
pub(crate) const LOG_BYTES: u64 = 256 << 20;
pub(crate) const NESTING: usize = 32;
/// Values in a file, with its aliases expanded.
pub(crate) const NODES: usize = 250_000;
pub(crate) const NAME_CHARS: usize = 200;
pub(crate) const HOSTS: u64 = 1024;
/// With every grid expanded.
pub(crate) const NETWORKS: usize = 10_000;
pub(crate) const POINTS: usize = 10_000;
pub(crate) const TRIALS: u64 = 100_000;
pub(crate) const AUTO_REPEATS: u64 = 1000;
pub(crate) const HERTZ: f64 = 10_000.0;
pub(crate) const TIME: Duration = Duration::from_secs(24 * 3600);
pub(crate) const DELAY: Duration = Duration::from_secs(60);
/// They share one /24.
pub(crate) const HOSTS_BEHIND_A_NAT: usize = 250;
pub(crate) const EVENTS: usize = 1000;
pub(crate) const TABLE_ROWS: usize = 500_000;
/// The changes of one trace, and those of all its rounds if it loops.
pub(crate) const TRACE_ROWS: usize = 100_000;
pub(crate) const LOOPED_ROWS: usize = 150_000;
/// The milliseconds of a Mahimahi trace that have slots.
pub(crate) const SLOT_MOMENTS: usize = 1_000_000;
/// The work of resolving all networks: each exception and event counts once for every distinct pair
/// of hosts and every time of change.
pub(crate) const LINK_WORK: usize = 1_500_000;
/// The changes of all links over time, added together.
pub(crate) const CHANGES: usize = 450_000;
/// A file with more errors than this is probably not the kind of file that was meant.
pub(crate) const MAX_PROBLEMS_SHOWN: usize = 20;
/// The names of custom metrics in one trial.
pub const CUSTOM_METRICS: usize = 50;
