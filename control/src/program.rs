//! The user's programs, as the control channel carries them.
//!
//! Neither end has more than [`FLOW_WINDOW`] bytes of one program's streams on their way, so no
//! program can fill the channel. A slow reader slows its writer, unless the program is being
//! measured: the agent then buffers its output.

use std::path::PathBuf;
use std::time::Duration;

use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

use crate::{Job, TerminalSize};

/// How many bytes of one program's input or output may be unacknowledged.
pub const FLOW_WINDOW: usize = 1 << 20;

/// From the controller to one program's supervisor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToProgram {
    /// Starts the program.
    Start(Box<Job>),
    /// No call is due from this time on.
    EndCalls(Time),
    /// Changes the size of its terminal.
    Resize(TerminalSize),
    /// Bytes for its stdin.
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Closes its stdin.
    EndOfInput,
    /// Sends this signal to its whole process group.
    Signal(i32),
    /// Acknowledges this many bytes of its output.
    Taken(usize),
}

/// From one program's supervisor to the controller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromProgram {
    /// Its process was started, or restarted.
    Started(Time),
    /// Its probe has succeeded.
    Ready,
    /// A call has ended, or the command of its probe has failed.
    Call(Call),
    /// Its process ended by itself. The rest of its output and `Ended` follow.
    Exited(Time),
    /// A fault ended its process. The job remains, so that it can be restarted.
    Killed {
        /// Whether that happens at once.
        is_restarting: bool,
    },
    /// Bytes from its streams.
    Output(Vec<Chunk>),
    /// Its pipe for reports was so full that it may have dropped some. The output that follows has gaps.
    ReportsLost,
    /// Acknowledges this many bytes of input.
    Taken(usize),
    /// It has ended. No message follows.
    Ended(Ending),
}

/// One finished call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// When it was to start.
    pub due: Time,
    /// When it exited, or timed out.
    pub ended: Time,
    /// From `due` until its program had been loaded. `None` if it was never started.
    pub spawn_time: Option<Duration>,
    /// How it failed, if it did.
    pub error: Option<String>,
    /// Its stdout and its stderr. One that is too long is cut after a whole line.
    pub output: [Vec<u8>; 2],
    /// Whether either was.
    pub is_cut: bool,
}

/// Output that was read in one piece.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    /// When the agent read it.
    pub read: Time,
    /// Where it came from.
    pub stream: Stream,
    /// The output.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// One of the things that a program writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Its standard output.
    Stdout,
    /// Its standard error.
    Stderr,
    /// The pipe that [`crate::REPORT_VARIABLE`] names.
    Reports,
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// It exited with this code.
    Code(i32),
    /// It was killed by this signal.
    Signal(i32),
    /// It could not be started.
    NotStarted {
        /// Whether that is because it does not exist.
        not_found: bool,
        /// The operating system's message.
        cause: String,
    },
}

/// Part of an upload or of an artifact: the next bytes of a file, or a folder to create.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePart {
    /// The number of the upload folder, or of the job whose artifact it is.
    pub folder: u32,
    /// The path inside that folder.
    pub path: PathBuf,
    /// Whether the file may be run.
    pub is_executable: bool,
    /// Where in the file these bytes go.
    pub offset: u64,
    /// The bytes, or `None` for a folder.
    #[serde(with = "serde_bytes")]
    pub bytes: Option<Vec<u8>>,
}

impl FilePart {
    /// The most bytes that one holds.
    pub const BYTES: u64 = 1 << 20;
}
