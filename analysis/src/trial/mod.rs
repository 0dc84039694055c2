//! Turns one trial's records into its rows.

mod attempt;
mod context;
mod crowds;
mod custom_edges;
mod delay_check;
mod drops;
mod edges;
mod events;
mod finish;
mod floor;
mod flows;
mod games;
mod host_spool;
mod link;
mod machines;
mod matching;
mod message_stages;
mod missing;
mod pace;
mod packet_edges;
mod pairs;
mod reason;
mod requests;
mod roles;
mod samples;
mod silences;
mod slice_spool;
mod stage;
mod steps;
mod summary;
mod unanswered;
mod usage;
mod validity;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use paddlebench_control::{Failover, GaugeStats, HostRecord, PairRecord, Recovery, Slice};
use paddlebench_model::{Doubt, Endpoint, Kind, Series};
use paddlebench_netcode::HostId;
use paddlebench_scenario::Hosts;

pub use self::attempt::Attempt;
pub use self::context::{TrialContext, WindowClock};
pub use self::delay_check::DelayCheck;
pub use self::floor::Lowest;
pub use self::flows::PacketRecords;
pub(crate) use self::flows::protocol_name;
use self::host_spool::HostSpool;
pub use self::link::{LinkRecord, stage_name};
pub use self::message_stages::StagedDeliveries;
pub use self::pace::Pace;
pub use self::reason::{InvalidReason, StageFault};
use self::requests::Requests;
pub use self::requests::Window;
pub use self::roles::Roles;
use self::samples::SampleFile;
use self::slice_spool::SliceSpool;
use crate::LogLines;
use crate::custom::CustomMetrics;
use crate::histograms::{HistogramId, Histograms};
use crate::timeline::TimelineRecorder;
use crate::{EdgeKey, Row, column};
use paddlebench_control::{PacketMark, StageSample, Step, UsageSample};

/// Gathers a trial's records as they come in. Programs' messages come under their
/// [seats](paddlebench_scenario::Point::seats), and all else under hosts.
pub struct TrialAggregator {
    scratch: std::path::PathBuf,
    seconds: SliceSpool,
    sent: BTreeMap<HostId, u64>,
    /// By sender and receiver: the deliveries expected (`None` for all of the sender's inputs), the
    /// deliveries that happened, and the pair's row so far.
    pairs: BTreeMap<(HostId, HostId), (Option<u64>, u64, Row)>,
    /// This and the next field are keyed by sender and receiver too.
    recoveries: BTreeMap<(HostId, HostId), (Recovery, Vec<Failover>)>,
    lowest: BTreeMap<(HostId, HostId), Lowest>,
    /// How many of its own deliveries and round trips each host has timed.
    samples: BTreeMap<(HostId, Series), u64>,
    programs: BTreeMap<HostId, ProgramFacts>,
    /// How a program failed in a trial that still ran to its end.
    program_fault: Option<String>,
    /// Faults of the harness that no host's record holds.
    other_faults: Vec<InvalidReason>,
    has_shared_network: bool,
    /// A sender and a receiver with more deliveries than sends.
    overdelivered: Option<(HostId, HostId)>,
    roles: Roles,
    edges: edges::Edges,
    /// With each one's host and role.
    custom: Vec<(HostId, String, CustomMetrics)>,
    requests: Requests,
    /// What starting each call took.
    spawn_ms: GaugeStats,
    packets: PacketRecords,
    marks: HostSpool<PacketMark>,
    usage: HostSpool<UsageSample>,
    /// What processes used whose host cannot be told.
    unplaced_usage: paddlebench_control::Usage,
    /// The role of each group of processes.
    groups: BTreeMap<(HostId, u32), String>,
    stages: HostSpool<StageSample>,
    timeline: TimelineRecorder,
    /// The deliveries that were due in each step, less those that happened.
    undelivered: BTreeMap<Step, i64>,
    /// With each one's host and role.
    logs: Vec<(HostId, String, LogLines)>,
    run_time: Option<Duration>,
    /// For the rows of single operations, if they were asked for.
    sample_file: Option<SampleFile>,
    hosts: BTreeMap<HostId, HostRecord>,
    histograms: Histograms,
}

/// Properties of a user's program that were inferred from its output.
pub struct ProgramFacts {
    /// The series besides latency that expect a sample for each of its sends.
    pub series: Vec<Series>,
    /// Those that it should have as well, judged by other roles, and has no sample of.
    pub unreported: Vec<Series>,
    /// Whether its messages are to be delivered, and not only confirmed.
    pub awaits_deliveries: bool,
    /// About how many of the window's messages it did not send, and why.
    pub owed: Option<(Doubt, u64)>,
    /// Whether its sends say when they were due.
    pub gives_due_times: bool,
    /// The low end of its round trips.
    pub lowest_round_trip: Option<Lowest>,
}

impl TrialAggregator {
    /// Creates an aggregator. Slices are spooled to a temporary file in `scratch`, so that memory
    /// does not grow with the trial's length.
    pub fn new(scratch: &Path, roles: Roles) -> io::Result<Self> {
        Ok(Self {
            scratch: scratch.to_owned(),
            seconds: SliceSpool::new(tempfile::tempfile_in(scratch)?),
            sent: BTreeMap::new(),
            pairs: BTreeMap::new(),
            recoveries: BTreeMap::new(),
            lowest: BTreeMap::new(),
            samples: BTreeMap::new(),
            programs: BTreeMap::new(),
            program_fault: None,
            other_faults: Vec::new(),
            has_shared_network: false,
            overdelivered: None,
            roles,
            edges: Default::default(),
            custom: Vec::new(),
            requests: Requests::default(),
            spawn_ms: GaugeStats::default(),
            packets: PacketRecords::default(),
            marks: HostSpool::new(scratch),
            usage: HostSpool::new(scratch),
            groups: BTreeMap::new(),
            unplaced_usage: Default::default(),
            stages: HostSpool::new(scratch),
            timeline: TimelineRecorder::default(),
            undelivered: BTreeMap::new(),
            logs: Vec::new(),
            run_time: None,
            sample_file: None,
            hosts: BTreeMap::new(),
            histograms: Histograms::default(),
        })
    }

    /// Notes that the hosts could reach each other by routes that the shapers do not see.
    pub fn note_shared_network(&mut self) {
        self.has_shared_network = true;
    }

    /// Keeps each message, call or request as a row. The slices must then carry their samples.
    pub fn record_samples(&mut self, hosts: &Hosts) -> io::Result<()> {
        self.sample_file = Some(SampleFile::create(&self.scratch, &self.roles.host_names(hosts))?);
        Ok(())
    }

    /// Adds what `host` measured in one second.
    pub fn add_slice(&mut self, host: HostId, slice: &Slice) -> io::Result<()> {
        *self.sent.entry(host).or_default() += slice.sent;
        self.add_steps(host, slice);
        self.seconds.add(host, slice)
    }

    /// Adds what the host `to` received from one sender.
    pub fn add_pair(&mut self, to: HostId, pair: &PairRecord) {
        self.histograms.add(HistogramId::All(Series::Latency), &pair.latency);
        self.histograms.add(HistogramId::Player(self.roles.host(to).index()), &pair.latency);
        // A built-in protocol has one edge, which is filled at the end.
        let edge = self.edges.get(self.latency_edge(pair.from, to));
        if pair.expected.is_some() {
            edge.times.merge(&pair.latency);
        }
        if let Some(part) = edge.of_preset(self.roles.preset([Some(pair.from), Some(to)])) {
            part.times.merge(&pair.latency);
        }
        self.pairs
            .insert((pair.from, to), (pair.expected, pair.latency.count(), pairs::pair_row(pair)));
        self.recoveries.insert((pair.from, to), (pair.recovery, pair.failovers.clone()));
        self.lowest
            .extend(Lowest::of(&pair.latency, pair.least_ns).map(|it| ((pair.from, to), it)));
    }

    /// Adds a host's totals.
    pub fn add_host(&mut self, host: HostId, mut record: HostRecord) {
        for (series, times) in
            [(Series::Own, &mut record.own_latency), (Series::RoundTrip, &mut record.round_trip)]
        {
            *self.samples.entry((host, series)).or_default() += times.count();
            self.edges
                .get(EdgeKey::of_role(Kind::Time(series), self.roles.reporter(host)))
                .with_preset(self.roles.preset([Some(host), None]), |it| it.times.merge(times));
            self.histograms.add(HistogramId::All(series), &std::mem::take(times));
        }
        self.hosts.insert(host, record);
    }

    /// Marks the trial's programs as failed, and keeps its figures. If the harness also failed in
    /// this trial, it may be the cause, and the trial is invalid instead.
    pub fn fail_program(&mut self, fault: String) {
        self.program_fault.get_or_insert(fault);
    }

    /// Makes the trial invalid for a fault of the harness, and keeps its figures.
    pub fn invalidate(&mut self, reason: InvalidReason) {
        self.other_faults.push(reason);
    }

    /// Sets what the hosts saw of the programs' packets.
    pub fn set_packets(&mut self, packets: PacketRecords) {
        self.packets = packets;
    }

    /// Whether one host sent packets to another in the window.
    pub fn has_sent_packets(&self, from: HostId, to: HostId) -> bool {
        let mut sent = self.packets.hosts.get(&from).into_iter().flat_map(|it| &it.sent);
        sent.any(|(flow, counts)| flow.to.0 == Endpoint::Host(to) && counts.packets_in_window > 0)
    }

    /// Each sender and receiver between which a monitor saw packets. A pair may come more than once.
    pub fn directions_with_packets(&self) -> impl Iterator<Item = (HostId, HostId)> {
        let flows = self
            .packets
            .hosts
            .iter()
            .flat_map(|(to, it)| it.received.iter().map(move |flow| (flow.0.from.0, *to)));
        flows.filter_map(
            |(from, to)| if let Endpoint::Host(from) = from { Some((from, to)) } else { None },
        )
    }

    /// Adds a host's next packets.
    pub fn add_marks(&mut self, host: HostId, marks: &[PacketMark]) -> io::Result<()> {
        self.marks.add(host, marks)
    }

    /// Sets how long the programs that run until they exit took.
    pub fn set_run_time(&mut self, time: Duration) {
        self.run_time = Some(time);
    }

    /// Adds the measurements of a host's program to those of its agent.
    pub fn add_program(&mut self, host: HostId, seen: HostRecord, facts: ProgramFacts) {
        self.programs.insert(host, facts);
        let HostRecord { own_latency, round_trip, max_gap, negative_latencies, .. } = seen;
        let agent = self.hosts.remove(&host).unwrap_or_default();
        self.add_host(
            host,
            HostRecord { own_latency, round_trip, max_gap, negative_latencies, ..agent },
        );
    }
}

fn set_counts(row: &mut Row, expected: u64, delivered: u64) {
    row.set(column::EXPECTED, expected);
    row.set(column::DELIVERED, delivered);
    row.set(column::UNDELIVERED, expected.saturating_sub(delivered));
}
