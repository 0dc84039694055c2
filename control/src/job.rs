//! A job is a user's program together with the rules for running it: when it starts, how to tell
//! that it is ready, and whether it runs once or on a schedule.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use paddlebench_model::FaultAction;
use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

/// The variable that holds the path of a job's scratch folder.
pub const SCRATCH_VARIABLE: &str = "PADDLEBENCH_SCRATCH";
/// The variable that holds the path of the pipe for a job's reports.
pub const REPORT_VARIABLE: &str = "PADDLEBENCH_REPORT";
/// Tells the agent's program that its host has a service. With [`IN_SERVICE`] it is in that service's container.
pub const CONTAINER_VARIABLE: &str = "PADDLEBENCH_CONTAINER";
/// See [`CONTAINER_VARIABLE`].
pub const IN_SERVICE: &str = "service";
/// How many calls of one job may run at once. A call that is due beyond that is an error.
pub const MAX_OVERLAPPING_CALLS: usize = 64;

/// How to run a program.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The environment to start from. `None` is the agent's own.
    pub base_env: Option<Vec<(OsString, OsString)>>,
    /// Variables to add to its environment.
    pub env: Vec<(String, String)>,
    /// Its working folder.
    pub folder: WorkFolder,
    /// Whether the program is being measured. Its output is then sent ten times a second, which
    /// saves the controller wake-ups, and an empty [`crate::Chunk`] reports the time when there is
    /// no output. It also gets a scratch folder.
    pub is_measured: bool,
    /// Faults are addressed to a group: all its jobs, and every process that they started.
    pub group: u32,
    /// Patterns of the files to keep, of those that are written during the trial.
    pub artifacts: Vec<String>,
    /// The same for the files that numbers are read from. See [`Job::summary_folder`].
    pub summaries: Vec<String>,
    /// The exit codes that are reported as 0.
    pub exit_codes: Vec<i32>,
    /// How many bytes the pipe for its reports is to hold. With `None` it has no such pipe.
    pub report_bytes: Option<usize>,
    /// When it starts.
    pub start: Start,
    /// How to tell that it is ready.
    pub ready: Option<ReadyProbe>,
    /// `None` runs it once.
    pub calls: Option<CallSchedule>,
    /// Whether its stdout alone is a terminal, so that its lines do not wait in a buffer.
    pub is_line_buffered: bool,
    /// Gives it a terminal of this size in place of pipes.
    pub terminal: Option<TerminalSize>,
}

impl Job {
    /// The number under which the summary at this position is sent, apart from all artifacts.
    pub fn summary_folder(job: u32, position: usize) -> u32 {
        !(job << 8 | position as u32)
    }
    /// Adds a variable, and fills it in wherever the job names it.
    pub fn set_variable(&mut self, variable: &str, value: &str) {
        let expand = |text: &str| {
            paddlebench_model::expand_variables(text, |name, _| (name == variable).then_some(value))
        };
        let probe = match &mut self.ready {
            Some(ReadyProbe::Command { command, .. }) => &mut command[..],
            _ => &mut [],
        };
        for word in self.command.iter_mut().chain(probe) {
            *word = word.to_str().map_or(word.clone(), |text| expand(text).into());
        }
        let uses = self.env.iter_mut().filter(|(_, own)| own.contains(variable));
        uses.for_each(|(_, own)| *own = expand(own));
        self.env.push((variable.to_owned(), value.to_owned()));
    }
}

/// When a job starts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Start {
    /// As soon as the agent has it.
    #[default]
    Now,
    /// This long after that.
    After(Duration),
    /// At this time.
    At(Time),
}

/// Where a program starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkFolder {
    /// The agent's own working folder.
    #[default]
    Agents,
    /// This path on the host.
    At(PathBuf),
    /// The upload folder with this number.
    Uploaded(u32),
}

/// What the agent polls until it holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ReadyProbe {
    /// A socket listens on this port.
    Tcp(u16),
    /// A socket is bound to this port.
    Udp(u16),
    /// At one of these addresses, this HTTP request gets a status below 400.
    Http(Vec<std::net::SocketAddr>, String),
    /// A command succeeds.
    Command {
        /// The program and its arguments.
        command: Vec<OsString>,
        /// The time before each try.
        interval: Duration,
        /// How long a try may take.
        timeout: Duration,
    },
}

/// The command is called at the start of `span`, and then `every` so often until its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallSchedule {
    /// When calls are due.
    pub span: Range<Time>,
    /// The time between two of them.
    pub every: Duration,
    /// Counted from when a call was due.
    pub timeout: Duration,
}

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TerminalSize {
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub columns: u16,
}

/// Something that is done to a group of jobs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// When it is due.
    pub at: Time,
    /// See [`Job::group`].
    pub group: u32,
    /// What is done.
    pub action: FaultAction,
}
