//! Hosts that answer the control protocol by running the trial in virtual time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use paddlebench_agent::{Simulation, SimulationSpec};
use paddlebench_control::{HostFacts, Preparation, Reply, Request, Schedule};
use paddlebench_lab::{Error, Host, LabSpec};
use paddlebench_model::{IpVersions, Plan, RunAddresses, ShaperKind};
use paddlebench_netcode::{Congestion, HostId, Time, TransportKind};
use paddlebench_results::RunInfo;
use paddlebench_scenario::{Diagnostic, Trial};

use crate::hosts::{HostProvider, Hosts, Pending, Replies};

/// Refuses trials that cannot run in virtual time.
pub(crate) fn check(trials: &[Trial]) -> Result<(), Diagnostic> {
    let networks = BTreeMap::from_iter(trials.iter().map(|it| (it.network.label(), it)));
    for (label, trial) in networks {
        let links = trial.network.spec(&trial.scenario.hosts);
        if links.any_filtered() || links.any_cross_traffic() || links.lowest_mtu().is_some() {
            let cause = format!(
                "`--backend sim` cannot run `{label}`: `nat`, `block`, `mtu` and `cross_traffic` need a kernel's IP stack"
            );
            return Err(Diagnostic::new(
                cause,
                "use `--backend netns`, or leave that network out with `--only`",
            ));
        }
    }
    for point in trials.iter().map(|trial| trial.point) {
        let (reason, condition) = match (point.options.transport(), point.options.congestion()) {
            _ if point.kind.is_programs() => ("programs run in real time", "protocol=NAME"),
            (TransportKind::Tcp, _) => {
                ("TCP is implemented by the kernel, which runs in real time", "transport=quic")
            }
            (_, Congestion::Bbr) => {
                ("quinn's BBR draws random numbers that no seed controls", "congestion=cubic")
            }
            _ => continue,
        };
        return Err(Diagnostic::new(
            format!("`--backend sim` cannot run {}: {reason}", point.label),
            format!("use another back end, or leave those trials out with `--only {condition}`"),
        ));
    }
    Ok(())
}

/// Hosts that exist only in this process. They share one clock.
pub(crate) fn describe_hosts(names: &[String]) -> Vec<Host> {
    let facts = HostFacts {
        priority: paddlebench_control::Priority::Ordinary,
        interface_v4: None,
        kernel: String::new(),
        arch: String::new(),
        cpus: 0,
        tcp_congestion: String::new(),
        boot_id: RunInfo::SIMULATED.to_owned(),
        clock_offsets: String::new(),
        shapers: vec![(ShaperKind::Userspace, Ok(()))],
    };
    let host = |name: &String| Host {
        name: name.clone(),
        node: None,
        facts: facts.clone(),
        cleaned: Vec::new(),
    };
    names.iter().map(host).collect()
}

pub(crate) struct Simulator(pub(crate) IpVersions);

impl HostProvider for Simulator {
    fn name(&self) -> &'static str {
        RunInfo::SIMULATED
    }

    fn open<'a>(
        &'a self,
        spec: &'a LabSpec,
        _: &'a paddlebench_lab::Packing,
    ) -> Pending<'a, Box<dyn Hosts>> {
        let hosts =
            SimulatedHosts { hosts: describe_hosts(&spec.hosts), ip: self.0, ..Default::default() };
        Box::pin(async { Ok(Box::new(hosts) as Box<dyn Hosts>) })
    }
}

/// Gathers a trial's requests until `Start`, and then simulates all its hosts together.
#[derive(Default)]
struct SimulatedHosts {
    hosts: Vec<Host>,
    ip: IpVersions,
    plans: BTreeMap<HostId, Plan>,
    preparation: Option<Preparation>,
    participants: Vec<HostId>,
    drain_limit: Duration,
    records_samples: bool,
    simulation: Option<Simulation>,
    records: VecDeque<(HostId, Reply)>,
    /// Each host's answer to `Collect`, with the closing reply last.
    uncollected: BTreeMap<HostId, Vec<Reply>>,
}

impl SimulatedHosts {
    fn handle(&mut self, host: HostId, request: Request) -> Result<Reply, Error> {
        match request {
            Request::Shape(_, plan) => _ = self.plans.insert(host, plan),
            Request::Prepare(preparation) => {
                self.participants.push(host);
                self.preparation = Some(*preparation);
            }
            Request::RecordSamples => self.records_samples = true,
            Request::ReadClock => return Ok(Reply::Clock(Time(0))),
            Request::Start(schedule) => self.start(schedule)?,
            Request::Collect => return Ok(self.collect(host)),
            Request::Reset => self.participants.clear(),
            // The simulation itself connects the hosts, and then switches loss on.
            _ => {}
        }
        Ok(Reply::Done)
    }

    /// All hosts get the same schedule, so the first one starts the simulation.
    fn start(&mut self, schedule: Schedule) -> Result<(), Error> {
        let Some(Preparation { protocol, setup, asks_for_ecn, .. }) = self.preparation.take()
        else {
            return Ok(());
        };
        let start = schedule.epoch - setup.warmup;
        let simulation = Simulation::new(SimulationSpec {
            protocol,
            ip: self.ip,
            setup,
            asks_for_ecn,
            plans: std::mem::take(&mut self.plans),
            phases: schedule.origins.iter().map(|origin| origin.first_tick.since(start)).collect(),
            window: schedule.window,
            disturbances: schedule.disturbances,
            drain: self.drain_limit,
        });
        let failed = |error| Error::Environment(format!("cannot simulate the trial: {error}"));
        let simulation = self.simulation.insert(simulation.map_err(failed)?);
        if self.records_samples {
            simulation.record_samples();
        }
        Ok(())
    }

    fn collect(&mut self, host: HostId) -> Reply {
        if let Some(simulation) = self.simulation.take() {
            simulation
                .finish(&mut |host, reply| self.uncollected.entry(host).or_default().push(reply));
        }
        let mut replies = self.uncollected.remove(&host).unwrap_or_default();
        let closing = replies.pop().unwrap_or(Reply::Done);
        self.records.extend(replies.into_iter().map(|record| (host, record)));
        closing
    }
}

impl Hosts for SimulatedHosts {
    fn all(&self) -> &[Host] {
        &self.hosts
    }

    fn addresses(&self) -> RunAddresses {
        Simulation::addresses(self.ip, self.hosts.len())
    }

    /// Only users' programs are driven this way, and [`check`] has refused those.
    fn tell(&mut self, _: HostId, _: Request) {}

    fn ask(&mut self, requests: Vec<(HostId, Request)>) -> Pending<'_, Replies> {
        Box::pin(async {
            let mut replies = Replies::new();
            for (host, request) in requests {
                replies.insert(host, self.handle(host, request)?);
            }
            Ok(replies)
        })
    }

    fn next_record(&mut self) -> Pending<'_, (HostId, Reply)> {
        Box::pin(async {
            loop {
                if let Some(record) = self.records.pop_front() {
                    return Ok(record);
                }
                let not_running = || Error::Environment("no trial is being simulated".to_owned());
                let simulation = self.simulation.as_mut().ok_or_else(not_running)?;
                if !simulation.advance(&mut |host, record| self.records.push_back((host, record))) {
                    self.records
                        .extend(self.participants.iter().map(|host| (*host, Reply::Drained)));
                }
                // Lets the caller notice Ctrl-C.
                tokio::task::yield_now().await;
            }
        })
    }

    fn take_records(&mut self) -> VecDeque<(HostId, Reply)> {
        std::mem::take(&mut self.records)
    }

    fn close(self: Box<Self>) -> LocalBoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn simulated_path_delay(&self) -> Option<Duration> {
        Some(Simulation::HOP)
    }

    fn set_drain_limit(&mut self, limit: Duration) {
        self.drain_limit = limit;
    }
}
