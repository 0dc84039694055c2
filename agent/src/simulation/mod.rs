//! Every host's node, joined by the link model and run in virtual time. The code that plays and
//! records is the very code of a real run; only the sockets and the clock are replaced.

mod host;
mod network;

use std::collections::BTreeMap;
use std::error::Error;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::time::Duration;

use paddlebench_control::{
    Credentials, Membership, Preparation, Reply, Schedule, TickTimebase, Token,
};
use paddlebench_model::{
    HostAddresses, IpVersions, Plan, RunAddresses, StageCounters, StageId, TrialCounters,
};
use paddlebench_netcode::{HostId, Setup, Tick, Time};

use self::host::SimulatedHost;
use self::network::Network;
use crate::node::Node;

use crate::stage_watch::StageWatch;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3600);
/// Virtual time that passes in one call of `advance`.
const STEP: Duration = Duration::from_millis(50);
/// Shorter than in a real trial, since one process holds the waiting events of every host.
const RECORDING_INTERVAL: Duration = Duration::from_millis(100);

/// One trial to simulate.
pub struct SimulationSpec {
    /// The protocol's name.
    pub protocol: Option<String>,
    /// The versions of IP, which decide the size of the headers.
    pub ip: IpVersions,
    /// What each peer is told. `me` is replaced for each host.
    pub setup: Setup,
    /// Whether QUIC asks for marks of congestion.
    pub asks_for_ecn: bool,
    /// The plan of each host that shapes anything.
    pub plans: BTreeMap<HostId, Plan>,
    /// How long after the start each host's first tick is due.
    pub phases: Vec<Duration>,
    /// The ticks whose inputs are measured.
    pub window: Range<Tick>,
    /// The scheduled events to recover from, counted from the start of the window.
    pub disturbances: Vec<Range<Duration>>,
    /// How long to wait after the window for messages still in flight.
    pub drain: Duration,
}

/// One trial of all its hosts, in virtual time.
pub struct Simulation {
    spec: SimulationSpec,
    now: Time,

    network: Network,
    /// The start and the end of the window. `readings` gets the shapers' counters at each.
    window: [Time; 2],
    readings: Vec<BTreeMap<StageId, StageCounters>>,
    /// For each host whose links can drop or queue packets.
    watches: BTreeMap<HostId, StageWatch>,
}

impl Simulation {
    /// The time that the two hosts' software adds to each packet, about as measured on namespaces
    /// with the user-space shaper. It is small, but decides whether six hops of 25 ms beat a 150 ms
    /// timeout.
    pub const HOP: Duration = Duration::from_micros(100);

    /// The addresses of so many hosts, which differ only in their ports. Nothing is ever sent to them.
    pub fn addresses(ip: IpVersions, hosts: usize) -> RunAddresses {
        let (v4, v6) = (Some(Ipv4Addr::LOCALHOST), Some(Ipv6Addr::LOCALHOST));
        let hosts = HostId::all(hosts).map(|host| HostAddresses {
            v4,
            v6,
            port: host.0 + 1,
            ..Default::default()
        });
        RunAddresses { ip, hosts: hosts.collect() }
    }

    /// Connects the hosts with loss off, as a real trial does, and starts them.
    pub fn new(spec: SimulationSpec) -> Result<Self, Box<dyn Error>> {
        let addresses = Self::addresses(spec.ip, spec.phases.len());
        let mut member =
            Membership { me: HostId(0), addresses, credentials: Credentials::generate()? };
        let (token, mut hosts) = (Token::generate()?, BTreeMap::new());
        for me in spec.setup.layout.hosts() {
            member.me = me;
            let preparation = Preparation {
                protocol: spec.protocol.clone(),
                setup: Setup { me, ..spec.setup.clone() },
                token,
                asks_for_ecn: spec.asks_for_ecn,
            };
            let (node, plan) =
                (Node::new(&member, preparation, None)?, spec.plans.get(&me).cloned());
            hosts.insert(
                me,
                SimulatedHost::new(
                    me,
                    member.addresses.data_socket(me),
                    node,
                    &spec.setup.layout,
                    plan.unwrap_or_default(),
                ),
            );
        }
        let network = Network { hosts };
        let mut simulation = Self {
            spec,
            now: Time(0),
            network,
            window: [Time(0); 2],
            readings: Vec::new(),
            watches: BTreeMap::new(),
        };
        simulation.each_node(|node| node.connect(Time(0)));
        while simulation.network.hosts.values().any(|host| !host.node.unconnected().is_empty()) {
            if simulation.now > Time(0) + CONNECT_TIMEOUT {
                return Err("the hosts could not connect over these links".into());
            }
            simulation.run_until(simulation.now + STEP, &mut |_, _| {});
        }
        simulation.start();
        Ok(simulation)
    }

    /// Makes the slices carry single messages too.
    pub fn record_samples(&mut self) {
        self.network.hosts.values_mut().for_each(|host| host.node.record_samples());
    }

    /// Simulates a little more, passes on the records that the hosts send, and returns whether the
    /// trial goes on.
    pub fn advance(&mut self, records: &mut dyn FnMut(HostId, Reply)) -> bool {
        let edge = self.window.get(self.readings.len()).copied();
        self.run_until(edge.map_or(self.now + STEP, |edge| edge.min(self.now + STEP)), records);
        if edge == Some(self.now) {
            self.readings
                .push(self.network.hosts.values().flat_map(SimulatedHost::counters).collect());
        }
        for (id, watch) in self.watches.iter_mut().filter(|(_, watch)| watch.due <= self.now) {
            if let Some(record) = watch.add(self.now, self.network.hosts[id].counters()) {
                records(*id, record);
            }
        }
        let deadline = self.window[1] + 4 * self.spec.setup.tick_rate.period() + self.spec.drain;
        self.readings.len() < 2
            || (self.now < deadline
                && !self.network.hosts.values().all(|host| host.node.is_drained()))
    }

    /// Passes on what each agent would send in answer to `Collect`.
    pub fn finish(mut self, records: &mut dyn FnMut(HostId, Reply)) {
        for (host, mut simulated) in self.network.hosts {
            if let Some(record) = self.watches.get_mut(&host).and_then(StageWatch::take_unsent) {
                records(host, record);
            }
            let whole = simulated.counters();
            let Some(last) = simulated.node.finish() else { continue };
            for slice in last.slices {
                records(host, Reply::Slice(Box::new(slice)));
            }
            for pair in last.pairs {
                records(host, Reply::Pair(Box::new(pair)));
            }
            let window = |id| self.readings[1][&id].since(self.readings[0][&id]);
            let counters = whole
                .into_iter()
                .map(|(id, whole)| (id, TrialCounters { window: window(id), whole }));
            records(host, Reply::Record(Box::new(last.host), counters.collect()));
        }
    }

    fn start(&mut self) {
        let epoch = self.now + self.spec.setup.warmup;
        self.network.hosts.values_mut().for_each(|host| host.impair(epoch));
        let origins = self
            .spec
            .phases
            .iter()
            .map(|phase| TickTimebase { first_tick: self.now + *phase, skew: 0.0 });
        let schedule = Schedule {
            times_ticks: true,
            origins: origins.collect(),
            window: self.spec.window.clone(),
            spin: Default::default(),
            limits: None,
            epoch,
            disturbances: self.spec.disturbances.clone(),
        };
        self.window = [schedule.window.start, schedule.window.end]
            .map(|tick| self.now + self.spec.setup.tick_rate.offset(tick));
        for (host, _) in self.spec.plans.iter().filter(|(_, plan)| plan.can_drop()) {
            self.watches.insert(*host, StageWatch::new(self.window[0], Duration::ZERO));
        }
        self.each_node(|node| _ = node.start(schedule.clone()));
        self.each_node(|node| node.set_recording_interval(RECORDING_INTERVAL));
    }

    fn each_node(&mut self, act: impl Fn(&mut Node)) {
        for host in self.network.hosts.values_mut() {
            act(&mut host.node);
            host.timer = Some(self.now);
        }
    }

    fn run_until(&mut self, end: Time, records: &mut dyn FnMut(HostId, Reply)) {
        self.network.run_until(end);
        for (id, host) in &mut self.network.hosts {
            host.slices.drain(..).for_each(|slice| records(*id, Reply::Slice(Box::new(slice))));
        }
        self.now = end;
    }
}
