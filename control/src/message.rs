use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use paddlebench_model::{
    GatewayPlan, IpVersions, Link, Plan, RunAddresses, ShaperKind, StageCounters, StageId,
    TrialCounters, Validity,
};
use paddlebench_netcode::{Controls, Frame, HostId, Rate, Setup, Tick, Time};
use serde::{Deserialize, Serialize};

use crate::job::Fault;
use crate::traffic::{HostFlows, ToMonitor, TrafficReport};
use crate::{
    Caches, Credentials, FilePart, FromProgram, HostFacts, HostKind, HostRecord, OpenedFiles,
    PairRecord, ScheduledEvents, Slice, TimeService, ToProgram, Token, TransferEnd, Tunnel,
    Workspace,
};

/// A request from the controller. Each gets one reply: `Done` unless another is named here, or
/// `Failed`.
///
/// A trial uses them roughly in this order, from `Probe` on. Two steps are separate requests if
/// every host must finish the first before any starts the second.
#[derive(Clone, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Request {
    /// Asks what the host is and what it can shape with. The reply is `Facts`. It has the address at
    /// which other hosts reach a machine.
    Inspect(Option<std::net::Ipv4Addr>),
    /// Takes the first of these ports that is free for both UDP and TCP. The reply is `Bound`.
    Bind(IpVersions, RangeInclusive<u16>),
    /// Tells the agent who it is and where the other hosts are, and starts its engine.
    Join(Membership),
    /// Exchanges probes with other hosts. The reply is `Probes`.
    Probe(ProbeRound),
    /// Installs a shaper in place of any other, with every link lossless until `Reshape`.
    Shape(ShaperKind, Plan),
    /// Creates the protocol's peer and its transport.
    Prepare(Box<Preparation>),
    /// Connects to the neighbours. The reply is `Unconnected`, once all are connected or this time
    /// is up.
    Connect(Duration),
    /// Replaces the links of the plan's stages.
    Reshape(Vec<Link>),
    /// For a lab, which has no trial: starts the links' scheduled changes, and sets how the shaper
    /// wakes on time.
    Hold(Spin),
    /// For a lab: checks the shaper and reads its counters. The reply is `Held`.
    ReadShaper,
    /// Stores part of a file for users' programs.
    Upload(FilePart),
    /// Sets up the files that the next programs see, once all are uploaded.
    OpenWorkspace(Workspace),
    /// Asks which watched files programs have opened. The reply is `Opened`.
    ReadOpened,
    /// Fetches the next part of the ended programs' artifacts. The reply is `Artifact`, or `Done`
    /// after the last.
    NextArtifact,
    /// Empties these caches. The reply is `Unflushed`.
    Flush(Caches),
    /// A message for the program with this number. It gets no reply of its own.
    Program(u32, ToProgram),
    /// Kills every program, and all that they started.
    EndPrograms,
    /// Reads the monotonic clock. The reply is `Clock`.
    ReadClock,
    /// Asks chrony for the clock's error. The reply is `TimeService`.
    ReadTimeService,
    /// Starts ticking. The agent then sends `Slice`s, and `Drained` once all the window's inputs
    /// have arrived.
    Start(Schedule),
    /// Lets a person play in the bot's place. The agent then sends a `Frame` for each tick.
    Steer(Controls),
    /// Stops ticking and recording.
    Stop,
    /// Fetches the trial's results: the remaining `Slice`s, the `Pair`s, and then `Record` as the
    /// reply.
    Collect,
    /// Disconnects, and removes the shaping and the workspace.
    Reset,
    /// Removes what a killed agent left. The reply is `Cleaned`. On one of the user's own machines
    /// that includes a dead run's programs, and later programs run as the user who logged in.
    Clean {
        /// Whether the host is one of the user's own machines.
        is_borrowed: bool,
    },
    /// Gives programs the hosts' names, in the order of the membership, and the routes and devices
    /// that they expect. The reply is `Warnings`.
    SetUpHost(HostKind, Vec<String>),
    /// Makes the prepared trial's slices carry single messages too.
    RecordSamples,
    /// Fails unless a job can be given a terminal.
    CheckTerminal,
    /// Replaces the faults that are still to come. Those that are due hold when the reply is sent.
    Faults(Vec<Fault>),
    /// Controls the measurement of programs' packets.
    Monitor(ToMonitor),
    /// Replaces the stages' schedules with this plan's, counted from this time. Changes that are due
    /// hold when the reply is sent.
    Reschedule(Plan, Time),
    /// Makes the agent serve this many hosts. It is the first request if it comes at all, and gets no
    /// reply.
    ServeHosts(u16),
    /// Says which of those hosts, by position, the next request is for. It gets no reply.
    NextIsFor(u16),
    /// Sets the host's part in the NATs, and its firewall. The shaper must be in place.
    Gateway(GatewayPlan),
    /// Opens one end of some cross traffic.
    Transfer(TransferEnd),
    /// Makes the agent send `Usage` for each step from this time on, until `Stop` or `EndPrograms`.
    WatchUsage {
        /// The start of the window.
        from: Time,
        /// Whether to measure the programs, or else the agent itself.
        of_programs: bool,
    },
    /// A message for the tunnel with this number. It gets no reply of its own.
    Tunnel(u32, Tunnel),
    /// For a lab: reads the shaper's counters, with no checks. The reply is `Counters`.
    Glance,
}

/// A message from an agent: either the answer to a [`Request`], or a record that it sends unasked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The request was carried out.
    Done,
    /// The request failed, for this reason.
    Failed(String),
    /// The answer to `Inspect`.
    Facts(HostFacts),
    /// The data port that was chosen.
    Bound(u16),
    /// The probes that arrived, by sender.
    Probes(Vec<(HostId, Vec<ProbeSample>)>),
    /// The neighbours that could not be connected to; empty on success.
    Unconnected(Vec<HostId>),
    /// The host's monotonic clock.
    Clock(Time),
    /// What chrony reports, if it runs.
    TimeService(Option<TimeService>),
    /// The measurements of one second.
    Slice(Box<Slice>),
    /// Everything of the window that this host waits for has arrived.
    Drained,
    /// Sent instead of `Drained` by a host that was too late for the trial to be valid, so that a
    /// built-in protocol's drain is skipped.
    GaveUp,
    /// Sent at once by a host that is late most of the time, and so has more work than it can do.
    FellBehind,
    /// What the player sees, after `Steer`.
    Frame(Frame),
    /// Descriptions of what was removed.
    Cleaned(Vec<String>),
    /// What this host received from one sender.
    Pair(Box<PairRecord>),
    /// The host's totals, and the counters of each of the plan's stages.
    Record(Box<HostRecord>, BTreeMap<StageId, TrialCounters>),
    /// The counters of each of the plan's stages since `Hold`, and the shaper's worst lateness.
    Held(BTreeMap<StageId, StageCounters>, Duration),
    /// A message from the program with this number.
    Program(u32, FromProgram),
    /// The answer to `ReadOpened`.
    Opened(OpenedFiles),
    /// The answer to `NextArtifact`.
    Artifact(FilePart),
    /// The caches that the agent is not allowed to empty.
    Unflushed(Caches),
    /// What could not be done, of a request that succeeded otherwise.
    Warnings(Vec<String>),
    /// What the monitor has seen since its last report.
    Traffic(Box<TrafficReport>),
    /// The monitor's totals.
    Flows(Box<HostFlows>),
    /// Says which of the agent's hosts, by position, the next message is from.
    NextIsFrom(u16),
    /// The drops and queues of about a second of the window.
    Stages(Vec<crate::StageSample>),
    /// The CPU time and memory of about a second.
    Usage(Vec<crate::UsageSample>),
    /// A message from the tunnel with this number.
    Tunnel(u32, Tunnel),
    /// The counters of each of the plan's stages at this time. No figure may rest on them.
    Counters(Time, BTreeMap<StageId, StageCounters>),
}

impl Reply {
    /// Whether it is a record, which an agent sends unasked, and not the reply to a request.
    pub fn is_record(&self) -> bool {
        matches!(
            self,
            Self::Slice(_)
                | Self::Pair(_)
                | Self::Drained
                | Self::GaveUp
                | Self::FellBehind
                | Self::Frame(_)
                | Self::Program(..)
                | Self::Traffic(_)
                | Self::Stages(_)
                | Self::Usage(_)
                | Self::Tunnel(..)
        )
    }
}

/// What an agent needs to know about its run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Membership {
    /// The agent's own host.
    pub me: HostId,
    /// Every host's address and data port.
    pub addresses: RunAddresses,
    /// The run's keys.
    pub credentials: Credentials,
}

/// One host's part in a round of probes. It sends to its peers and listens for theirs at the same
/// time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProbeRound {
    /// Tells this round's probes from those of earlier rounds.
    pub number: u32,
    /// The hosts to exchange probes with.
    pub peers: Vec<HostId>,
    /// How many probes to send to each peer.
    pub count: u32,
    /// The time between two probes to one peer.
    pub spacing: Duration,
    /// How long to wait for missing probes after the last one is sent.
    pub timeout: Duration,
    /// How to wake on time for each probe.
    pub spin: Spin,
}

/// How an agent meets a deadline exactly: it wakes early, and busy-waits for the rest.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Spin {
    /// How long before a deadline to wake.
    pub lead: Duration,
    /// The largest share of one core that busy-waiting may use.
    pub share: f32,
}

/// One probe that arrived. Each of its two times is on the clock of the host that took it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProbeSample {
    /// Its position among the probes to this receiver, from 0.
    pub number: u32,
    /// When the sender sent it.
    pub sent: Time,
    /// When the receiver got it.
    pub received: Time,
}

/// What an agent needs to create its peer for one trial.
#[derive(Clone, Serialize, Deserialize)]
pub struct Preparation {
    /// The protocol's name. Beside users' programs there is none, and the agent only ticks, which
    /// shows whether the machine kept time.
    pub protocol: Option<String>,
    /// What the peer is told.
    pub setup: Setup,
    /// A new token for each trial, so that late packets of one trial cannot count in the next.
    pub token: Token,
    /// Whether TCP and QUIC ask for marks of congestion.
    pub asks_for_ecn: bool,
}

/// When a trial's ticks are due, and what of it is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schedule {
    /// Every host's ticks, as this host's clock sees them.
    pub origins: Vec<TickTimebase>,
    /// The ticks whose inputs count.
    pub window: Range<Tick>,
    /// How to wake on time.
    pub spin: Spin,
    /// Whether anything rests on this host's ticks. A plain program has no use for them.
    pub times_ticks: bool,
    /// With these, a host that is too late skips its drain.
    pub limits: Option<Validity>,
    /// The start of the window, before any host's tick phase is added. Scheduled changes count from
    /// it.
    pub epoch: Time,
    /// The scheduled events to recover from, counted from `epoch`.
    pub disturbances: Vec<Range<Duration>>,
}

impl Schedule {
    /// The scheduled events on this host's clock.
    pub fn disturbances(&self, tick_rate: Rate) -> ScheduledEvents {
        let spans =
            self.disturbances.iter().map(|span| self.epoch + span.start..self.epoch + span.end);
        ScheduledEvents { spans: spans.collect(), slack: tick_rate.period() }
    }
}

/// One host's ticks, on another host's clock.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TickTimebase {
    /// When its tick 0 is due.
    pub first_tick: Time,
    /// How much faster this host's clock runs than the origin's, as a fraction.
    pub skew: f64,
}
