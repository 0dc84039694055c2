//! What goes on a trial's timeline, whose steps are a tenth of a second.

use std::ops::Range;
use std::time::Duration;

use paddlebench_model::{HostId, StageId};
use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

/// A step of the window, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step(pub u32);

impl Step {
    /// How long one lasts.
    pub const LENGTH: Duration = Duration::from_millis(100);
    /// How many make a second.
    pub const PER_SECOND: usize = 10;

    /// The one that holds this time since the start of the window.
    pub fn at(time: Duration) -> Self {
        Self((time.as_millis() as u64 / Self::LENGTH.as_millis() as u64) as u32)
    }

    /// The second of the window that it is in.
    pub fn second(self) -> u32 {
        self.0 / Self::PER_SECOND as u32
    }

    /// Its position in that second.
    pub fn position(self) -> usize {
        self.0 as usize % Self::PER_SECOND
    }
}

/// What one host measured of the messages that were due in one step.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StepRecord {
    /// The deliveries that this host's messages call for.
    pub expected: u32,
    /// The latency of other hosts' messages.
    pub latency: StepTimes,
    /// The sender of the slowest of those.
    pub slowest_sender: Option<HostId>,
    /// The latency of its own.
    pub own_latency: StepTimes,
    /// The time until its own were confirmed.
    pub round_trip: StepTimes,
}

/// Some times, in brief.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StepTimes {
    /// How many there are.
    pub count: u32,
    /// Their total.
    pub sum_ns: u64,
    /// The longest.
    pub max_ns: u64,
}

impl StepTimes {
    /// Adds a time, and returns whether it is the longest so far.
    pub fn add(&mut self, time: Duration) -> bool {
        let nanos = time.as_nanos() as u64;
        self.count += 1;
        self.sum_ns = self.sum_ns.saturating_add(nanos);
        self.max_ns = self.max_ns.max(nanos);
        self.max_ns == nanos
    }
}

/// What a stage did in about one step. One that neither dropped nor queued is not reported.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageSample {
    /// The stage.
    pub stage: StageId,
    /// The step's number.
    pub step: u32,
    /// The packets that it dropped.
    pub dropped: u64,
    /// How long packets waited at its bottleneck at the end of the step.
    pub queue_wait: Duration,
}

/// Whose processes are measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Owner {
    /// The agent of one host.
    Agent,
    /// An agent that serves several hosts. Only one of them reports it.
    SharedAgent,
    /// The jobs of this group, and all that they started.
    Group(u32),
    /// Processes whose group cannot be told.
    Unknown,
    /// The same in an agent that serves several hosts, where not even their host can be.
    AnyHost,
}

/// What one owner's processes used between two readings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageSample {
    /// Whose they are.
    pub owner: Owner,
    /// The times of the readings.
    pub span: Range<Time>,
    /// What they used.
    pub usage: Usage,
}

/// CPU time and memory.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// The CPU time.
    pub cpu: Duration,
    /// The part of it that was used by threads which lived to be read.
    pub seen_cpu: Duration,
    /// How long those threads waited for a core.
    pub wait: Duration,
    /// The most resident bytes that were seen.
    pub memory: u64,
    /// The most that a process can have had which ended unseen.
    pub unseen_memory: u64,
}
