//! A job is a user's program together with the rules for running it: when it starts, how to tell
//! that it is ready, and whether it runs once or on a schedule.
//!
//! A job's streams and its end are carried by [`crate::ToProgram`] and [`crate::FromProgram`], under
//! the same number.

use std::ffi::OsString;
use std::ops::Range;
use std::time::Duration;

use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

use crate::Launch;

/// The variable that holds the path of a job's scratch folder.
pub const SCRATCH_VARIABLE: &str = "PADDLEBENCH_SCRATCH";
/// How many calls of one job may run at once. A call that is due beyond that is an error.
pub const MAX_OVERLAPPING_CALLS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub launch: Launch,
    /// Faults are addressed to a group: all its jobs, and every process that they started.
    pub group: u32,
    pub scratch: Scratch,
    /// `None` starts it at once.
    pub start: Option<Time>,
    pub ready: Option<ReadyProbe>,
    pub calls: Option<CallSchedule>,
    /// Gives it a terminal of this size in place of pipes.
    pub terminal: Option<TerminalSize>,
}

impl From<Launch> for Job {
    fn from(launch: Launch) -> Self {
        let (group, start, ready, calls, terminal) = Default::default();
        Self { launch, group, scratch: Scratch::None, start, ready, calls, terminal }
    }
}

/// Whether a job gets a folder that lasts until the trial's programs are ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scratch {
    None,
    /// It is only told the path.
    Offered,
    /// It also starts in a second such folder, among links to everything in its working folder.
    WorkingFolder,
}

/// What the agent polls until it holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ReadyProbe {
    Tcp(u16),
    Udp(u16),
    Command(Vec<OsString>),
}

/// The command is called at the start of `span`, and then `every` so often until its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallSchedule {
    pub span: Range<Time>,
    pub every: Duration,
    /// Counted from when a call was due.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToJob {
    Start(Box<Job>),
    /// No call is due from this time on.
    EndCalls(Time),
    Resize(TerminalSize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromJob {
    /// Its process was started, or restarted.
    Started(Time),
    /// Its probe has succeeded.
    Ready,
    /// Its process ended by itself. The rest of its output and `Ended` follow.
    Exited(Time),
    /// A fault ended its process. The job remains, so that it can be restarted.
    Killed {
        is_restarting: bool,
    },
    Call(Call),
}

/// One finished call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub due: Time,
    pub ended: Time,
    /// From `due` until its program had been loaded. `None` if it was never started.
    pub spawn_time: Option<Duration>,
    /// How it failed, if it did.
    pub error: Option<String>,
    /// Its stdout and its stderr. One that is too long is cut after a whole line.
    pub output: [Vec<u8>; 2],
}

/// What a fault does to a group of jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultAction {
    Kill,
    /// Starts them again, after killing any that still run.
    Restart,
    Pause,
    Resume,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub at: Time,
    pub group: u32,
    pub action: FaultAction,
}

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
