//! One network as the hosts' shapers apply it. A trial, a lab and a capture all set theirs up here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_control::{Reply, Request};
use paddlebench_lab::Error;
use paddlebench_model::{
    HostId, Link, LinkSchedule, NetworkSpec, Plan, Scope, ShaperKind, Stage, StageCounters,
    StageId, Validity, Way,
};
use paddlebench_netcode::{Layout, Seed, Time};
use paddlebench_results::{InvalidReason, LinkRecord};
use paddlebench_scenario::{Diagnostic, units};

use crate::error::TrialError;
use crate::gateways::Transfers;
use crate::probing::{self, Direction, Measured};
use crate::testbed::Testbed;

/// Which packets pass the shapers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// Those of the agents' own probes and protocols.
    DataPorts,
    /// All but the control channel.
    AllTraffic,
    /// The same, also between hosts whose link is unshaped now, so that it can be changed later.
    EveryPair,
}

/// Its steps, in order, are [`Self::install`], [`Self::verify`], [`Self::open_gateways`] and
/// [`Self::go_live`]. Links are lossless until the last, so that no probe or handshake waits for a
/// lost packet.
pub(crate) struct ShapedNetwork {
    pub(crate) spec: NetworkSpec,
    layout: Layout,
    seed: Seed,
    coverage: Coverage,
    /// Hosts that shape nothing have no entry.
    plans: BTreeMap<HostId, Plan>,
    /// Each direction's times before shaping, once they have been probed.
    pub(crate) unshaped: BTreeMap<Direction, Measured>,
    transfers: Transfers,
}

impl ShapedNetwork {
    /// Plans the links of `layout`, and changes nothing yet.
    pub(crate) fn new(spec: NetworkSpec, layout: Layout, seed: Seed, coverage: Coverage) -> Self {
        // Routers and cross traffic are about other packets than the agents' own.
        let needs_all =
            coverage == Coverage::DataPorts && (spec.any_filtered() || spec.any_cross_traffic());
        let coverage = if needs_all { Coverage::AllTraffic } else { coverage };
        let (plans, unshaped, transfers) = Default::default();
        let mut network = Self { spec, layout, seed, coverage, plans, unshaped, transfers };
        network.plan();
        network
    }

    /// The hosts that have a shaper.
    pub(crate) fn shaping_hosts(&self) -> impl Iterator<Item = HostId> {
        self.plans.keys().copied()
    }

    /// Measures these edges as they are, and compares the hosts' clocks. Call it before [`Self::install`].
    pub(crate) async fn probe_unshaped(
        &mut self,
        testbed: &mut Testbed,
        edges: &[Direction],
    ) -> Result<(), TrialError> {
        self.unshaped = match testbed.hosts.simulated_path_delay() {
            Some(delay) => {
                let measured = Measured { median: units::millis(delay), interquartile: 0.0 };
                self.layout.directions().map(|direction| (direction, measured)).collect()
            }
            None => probing::unshaped(testbed, &self.layout.hosts(), edges).await?,
        };
        Ok(())
    }

    pub(crate) async fn install(&self, testbed: &mut Testbed) -> Result<(), Error> {
        let scope = testbed.scope(self.coverage != Coverage::DataPorts);
        let request = |(host, plan): (&HostId, &Plan)| {
            (
                *host,
                Request::Shape(
                    testbed.shapers[host],
                    Plan { scope: scope.clone(), ..plan.clone() },
                ),
            )
        };
        let requests = self.plans.iter().map(request).collect();
        testbed.hosts.ask(requests).await.map(drop)
    }

    /// Probes each direction that was probed unshaped, to find whether it now adds the delay that it
    /// should.
    pub(crate) async fn verify(
        &self,
        testbed: &mut Testbed,
        validity: &Validity,
    ) -> Result<Vec<LinkRecord>, TrialError> {
        let record = |(from, to)| {
            let path_delay_ms = self.unshaped.get(&(from, to))?.median;
            Some(LinkRecord { from, to, path_delay_ms, delay: None })
        };
        let mut records = Vec::from_iter(
            BTreeSet::from_iter(self.layout.directions()).into_iter().filter_map(record),
        );
        if !testbed.is_simulated() {
            probing::shaped(testbed, &mut records, &self.spec, &self.unshaped, validity).await?;
        }
        Ok(records)
    }

    /// Puts the hosts behind their NATs and firewalls, which probes cannot cross.
    pub(crate) async fn open_gateways(&mut self, testbed: &mut Testbed) -> Result<(), Error> {
        testbed.set_up_gateways(&self.spec, &self.layout.hosts()).await?;
        self.transfers = testbed.listen_for_cross_traffic(&self.spec, &self.layout).await?;
        Ok(())
    }

    /// Starts the cross traffic, and switches loss, duplication and corruption on.
    pub(crate) async fn go_live(&mut self, testbed: &mut Testbed) -> Result<(), Error> {
        testbed.start_cross_traffic(std::mem::take(&mut self.transfers)).await?;
        let is_lossy =
            |(_, plan): &(_, &Plan)| plan.stages.iter().any(|it| it.link != it.link.lossless());
        let requests = self
            .plans
            .iter()
            .filter(is_lossy)
            .map(|(host, plan)| (*host, Request::Reshape(plan.links())));
        testbed.hosts.ask(requests.collect()).await.map(drop)
    }

    /// Outside a trial, starts the schedules and the counting for [`Self::finish`].
    pub(crate) async fn hold(&self, testbed: &mut Testbed) -> Result<(), Error> {
        let requests = self
            .shaping_hosts()
            .map(|host| (host, Request::Hold(testbed.spin(host, 1.0))))
            .collect();
        testbed.hosts.ask(requests).await.map(drop)
    }

    /// Whether `spec` has an access link that no shaper has a stage for yet.
    pub(crate) fn lacks_stages_of(&self, spec: &NetworkSpec) -> bool {
        spec.shaped_access(&self.layout.hosts())
            .into_iter()
            .any(|(host, way)| !self.has_stage(way.of(host)))
    }

    fn has_stage(&self, id: StageId) -> bool {
        self.plans.get(&id.host()).is_some_and(|plan| plan.stages.iter().any(|it| it.id == id))
    }

    /// Follows `spec`, whose schedules count from `started` on each host's clock. The coverage must be of
    /// every pair. A host that needs a further stage gets a new shaper, and loses the packets in its old one.
    pub(crate) async fn update(
        &mut self,
        testbed: &mut Testbed,
        spec: NetworkSpec,
        started: &BTreeMap<HostId, Time>,
    ) -> Result<(), Error> {
        let (before, plans_before) = (std::mem::replace(&mut self.spec, spec), self.plans.clone());
        self.plan();
        // One host at a time, so that a refusal leaves no other reply unread.
        for (&host, plan) in &self.plans {
            let (shaper, old) = (testbed.shapers[&host], &plans_before[&host]);
            // A netem gets its child for a delay that dwells only when it is made.
            let starts_to_dwell = old
                .stages
                .iter()
                .zip(&plan.stages)
                .any(|(old, new)| new.link.dwells() && !old.link.dwells());
            if old.stages.len() != plan.stages.len()
                || (shaper == ShaperKind::Netem && starts_to_dwell)
            {
                let shape =
                    Request::Shape(shaper, Plan { scope: testbed.scope(true), ..plan.clone() });
                for request in
                    [shape, Request::Reshape(plan.links()), Request::Hold(testbed.spin(host, 1.0))]
                {
                    testbed.hosts.ask_one(host, request).await?;
                }
            }
            let mut changes = Plan::default();
            for &Stage { id, link, seed, schedule } in &plan.stages {
                // A shaper keeps its link until a change is due, so another network starts with one.
                let (later, old) = (&plan.schedules[schedule], before.as_shaped_over_time(id));
                let opening = (old.first != link || !old.schedule.is_empty())
                    .then_some((Duration::ZERO, link));
                changes.push(
                    id,
                    link,
                    &LinkSchedule::new(
                        opening.into_iter().chain(later.iter().copied()),
                        later.slots.clone(),
                    ),
                    seed,
                );
            }
            testbed.hosts.ask_one(host, Request::Reschedule(changes, started[&host])).await?;
        }
        testbed.set_up_gateways(&self.spec, &self.layout.hosts()).await
    }

    /// Replaces the path from one host to another, at once.
    pub(crate) async fn set_path(
        &mut self,
        testbed: &mut Testbed,
        from: HostId,
        to: HostId,
        link: Link,
    ) -> Result<(), crate::Error> {
        let no_link =
            || Diagnostic::new("a host has no link to itself", "name two different hosts");
        let (id, mut plan) =
            (StageId::Path(from, to), self.plans.get(&from).cloned().ok_or_else(no_link)?);
        // An agent replaces all its links at once, which would undo their scheduled changes.
        if plan.has_changes() {
            let cause = format!(
                "the links from {} follow a schedule or a trace",
                testbed.hosts.get(from).name
            );
            return Err(Diagnostic::new(
                cause,
                "remove that from the network, or put the change in it",
            )
            .into());
        }
        plan.stages.iter_mut().find(|stage| stage.id == id).ok_or_else(no_link)?.link =
            self.spec.as_shaped(id, link);
        testbed.hosts.ask_one(from, Request::Reshape(plan.links())).await?;
        self.plans.insert(from, plan);
        Ok(())
    }

    /// Reads the shapers of a network that was held. Returns their counters, and each way in which
    /// they failed. A trial's counters come with its records instead.
    pub(crate) async fn finish(
        &self,
        testbed: &mut Testbed,
        validity: &Validity,
    ) -> (BTreeMap<StageId, StageCounters>, Vec<InvalidReason>) {
        let (mut counters, mut faults, mut worst_lateness) =
            (BTreeMap::new(), Vec::new(), Duration::ZERO);
        for host in self.shaping_hosts() {
            match testbed.hosts.ask_one(host, Request::ReadShaper).await {
                Ok(Reply::Held(read, lateness)) => {
                    counters.extend(read);
                    worst_lateness = worst_lateness.max(lateness);
                }
                Ok(_) => {}
                Err(Error::Refused { host, cause }) => {
                    faults.push(InvalidReason::HostFailed { host, cause })
                }
                Err(error) => {
                    faults.push(InvalidReason::EndedEarly(error.to_string()));
                    break;
                }
            }
        }
        let overflow =
            counters.values().map(|stage| stage.overflow).max().filter(|packets| *packets > 0);
        faults.extend(overflow.map(InvalidReason::ShaperOverflowed));
        faults.extend(
            (worst_lateness > validity.late_max)
                .then_some(InvalidReason::ShaperStalled(worst_lateness)),
        );
        (counters, faults)
    }

    /// A plan's stages are its paths in the order of their receivers, then its uplink and its downlink.
    /// It keeps those that it has had.
    fn plan(&mut self) {
        let ways =
            self.layout.hosts().into_iter().flat_map(|host| [(host, Way::Up), (host, Way::Down)]);
        let access = Vec::from_iter(ways.filter(|(host, way)| {
            self.spec.needs_shaper(way.of(*host)) || self.has_stage(way.of(*host))
        }));
        let Self { spec, layout, seed, coverage, plans, .. } = self;
        let is_covered = |&(from, to): &_| {
            *coverage == Coverage::EveryPair || spec.needs_shaper(StageId::Path(from, to))
        };
        let directions = BTreeSet::from_iter(layout.directions().filter(is_covered));
        let paths = directions.iter().map(|&(from, to)| {
            (StageId::Path(from, to), seed.derive("from", from.0.into()).derive("to", to.0.into()))
        });
        let downlinks = BTreeSet::from_iter(
            access.iter().filter(|(_, way)| *way == Way::Down).map(|(host, _)| *host),
        );
        let access = access
            .into_iter()
            .map(|(host, way)| (way.of(host), seed.derive(way.name(), host.0.into())));
        plans.clear();
        for (id, seed) in paths.chain(access) {
            let timeline = spec.as_shaped_over_time(id);
            plans.entry(id.host()).or_default().push(
                id,
                timeline.first,
                &timeline.schedule,
                seed.0,
            );
        }
        for (from, to) in directions {
            if let Some(plan) = plans.get_mut(&to).filter(|_| downlinks.contains(&to)) {
                plan.senders.push(from);
            }
        }
    }
}

impl Testbed {
    /// All traffic between the hosts except the control channel, or only that of the data ports.
    pub(crate) fn scope(&self, all_traffic: bool) -> Scope {
        if all_traffic {
            Scope::AllBut(self.hosts.control_ports().to_vec())
        } else {
            Scope::DataPorts
        }
    }
}
