//! Resolves the link of every direction of a network. Hosts that no entry distinguishes form one
//! class, and equal links are stored once, so a large uniform network is cheap.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_model::{Factor, NetworkSpec, Paths, Way};
use paddlebench_netcode::HostId;

use super::Network;
use super::access::Access;
use super::schedule::Event;
use super::settings::Settings;
use super::timeline::Recipe;
use super::trace::Trace;
use crate::{Diagnostic, Hosts, limits};

/// How much more work, and how many more changes, resolving a scenario's links may take.
pub(super) struct WorkBudget {
    work: usize,
    changes: usize,
}

impl WorkBudget {
    pub(super) fn full() -> Self {
        Self { work: limits::LINK_WORK, changes: limits::CHANGES }
    }

    pub(super) fn spend(&mut self, work: usize, changes: usize) -> Result<(), Diagnostic> {
        let left = self.work.checked_sub(work).zip(self.changes.checked_sub(changes));
        let help =
            "use fewer exceptions, regions, events or rows of a trace, or split the scenario";
        (self.work, self.changes) = left.unwrap_or_default();
        left.map(drop).ok_or_else(|| {
            Diagnostic::new("this scenario is over the limit of distinct link settings", help)
        })
    }
}

/// Everything that determines one direction's link. The trace overrides `below`, and `above`
/// overrides the trace.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Layers {
    below: Settings,
    /// Which trace applies: an exception's, by its index, or `Some(None)` for the network's own.
    trace: Option<Option<usize>>,
    above: Settings,
    region: Duration,
    events: Vec<usize>,
}

impl Network {
    /// An error comes with the index of the last exception that affected the offending link.
    pub(super) fn resolve(
        &self,
        hosts: &Hosts,
        work_budget: &mut WorkBudget,
    ) -> Result<NetworkSpec, (Option<usize>, Diagnostic)> {
        let (class, members) = self.classes(hosts);
        let removed = self.removed_factors();
        let mut gateways = Access::gateways(&self.access, hosts, &self.schedule.rebinds())
            .map_err(|it| (None, it))?;
        if removed.contains(&Factor::Queue) {
            gateways.values_mut().for_each(|it| it.cross_traffic = Default::default());
        }
        let access = Access::links(&self.access, hosts, self.horizon, &removed, work_budget)
            .map_err(|it| (None, it))?;
        let paths = Paths { class, table: Vec::new(), distinct: vec![Default::default()] };
        let mut links = NetworkSpec { paths, access, gateways, ip: self.ip };
        self.check_gateways(&links, hosts).map_err(|it| (None, it))?;
        let mut known = BTreeMap::new();
        for senders in &members {
            let from = senders[0];
            let row = self
                .layers_from(from, hosts, &links.paths.class, &members, work_budget)
                .map_err(|it| (None, it))?;
            let mut places = Vec::new();
            for ((layers, entry), receivers) in row.into_iter().zip(&members) {
                let Some(&to) = receivers.iter().find(|to| **to != from) else {
                    places.push(0);
                    continue;
                };
                if !known.contains_key(&layers) {
                    let path = self
                        .recipe(&layers, &removed)
                        .resolve(self.horizon, work_budget)
                        .map_err(|error| match members.len() {
                            1 => (entry, error),
                            _ => (
                                entry,
                                error.prefixed(&format!(
                                    "from {} to {}, ",
                                    hosts.name(from),
                                    hosts.name(to)
                                )),
                            ),
                        })?;
                    known.insert(layers.clone(), links.paths.distinct.len() as u32);
                    links.paths.distinct.push(path);
                }
                places.push(known[&layers]);
            }
            links.paths.table.push(places);
        }
        Ok(links)
    }

    fn check_gateways(&self, links: &NetworkSpec, hosts: &Hosts) -> Result<(), Diagnostic> {
        let with_own_links = links.access.iter().map(|(host, _)| host);
        for host in links.gateways.iter().map(|(host, _)| host).chain(with_own_links) {
            let (gateway, name) = (links.gateway(host), hosts.name(host));
            let is_unlimited = |way: &Way| links.stage(way.of(host)).first.bottleneck.is_none();
            if gateway.cross_traffic.ways().iter().any(is_unlimited) {
                let cause = format!("nothing limits the cross traffic of {name}");
                return Err(Diagnostic::new(
                    cause,
                    "give its access link a bandwidth in that direction",
                ));
            }
            if gateway.nat.is_none() && !gateway.rebinds.is_empty() {
                return Err(Diagnostic::new(
                    format!("{name} cannot `rebind`, since it is behind no NAT"),
                    "give it a `nat` under `access`",
                ));
            }
        }
        Ok(())
    }

    /// Each host's class, and enough of each class's hosts to stand for it: two, if it has that many.
    fn classes(&self, hosts: &Hosts) -> (Vec<usize>, Vec<Vec<HostId>>) {
        let groups = self.exceptions.iter().flat_map(|exception| exception.endpoints.groups());
        let mut marks: BTreeMap<HostId, Vec<usize>> = BTreeMap::new();
        for (number, group) in
            groups.chain(self.schedule.0.iter().flat_map(Event::groups)).enumerate()
        {
            group.iter().for_each(|host| marks.entry(*host).or_default().push(number));
        }
        // Only their regions tell the other hosts apart.
        let alike = if self.regions.is_some() { hosts.by_region() } else { hosts.as_one_group() };
        let mut sample = BTreeSet::from_iter(marks.keys().copied());
        let unmarked = |group: &[HostId]| {
            Vec::from_iter(group.iter().copied().filter(|it| !marks.contains_key(it)).take(2))
        };
        sample.extend(alike.iter().flat_map(|group| unmarked(group)));

        let (mut numbers, mut members) = (BTreeMap::new(), Vec::<Vec<HostId>>::new());
        let mut class = vec![0; hosts.count()];
        for host in sample {
            let region = self.regions.as_ref().and(hosts.all()[host.index()].region.as_ref());
            let number = *numbers.entry((marks.get(&host), region)).or_insert(members.len());
            members.resize(members.len().max(number + 1), Vec::new());
            members[number].push(host);
            class[host.index()] = number;
        }
        for group in alike {
            let Some(number @ 1..) = unmarked(group).first().map(|it| class[it.index()]) else {
                continue;
            };
            for host in group.iter().filter(|it| !marks.contains_key(it)) {
                class[host.index()] = number;
            }
        }
        (class, members)
    }

    fn layers_from(
        &self,
        from: HostId,
        hosts: &Hosts,
        class: &[usize],
        members: &[Vec<HostId>],
        work_budget: &mut WorkBudget,
    ) -> Result<Vec<(Layers, Option<usize>)>, Diagnostic> {
        work_budget
            .spend(members.len() * (1 + self.schedule.0.len()) + self.exceptions.len() / 8, 0)?;
        let region = |host: HostId| hosts.all()[host.index()].region.as_deref().unwrap_or_default();
        let start = |receivers: &Vec<HostId>| {
            let to = receivers[0];
            let layers = Layers {
                below: self.base.clone(),
                trace: self.trace.as_ref().map(|_| None),
                region: self
                    .regions
                    .as_ref()
                    .map_or(Duration::ZERO, |it| it.delay(region(from), region(to))),
                events: (0..self.schedule.0.len())
                    .filter(|at| self.schedule.0[*at].covers(from, to))
                    .collect(),
                above: Settings::default(),
            };
            (layers, None)
        };
        let mut row: Vec<(Layers, Option<usize>)> = members.iter().map(start).collect();
        for (index, exception) in
            self.exceptions.iter().enumerate().filter(|(_, it)| it.endpoints.start_at(from))
        {
            let classes: Vec<usize> = match &exception.endpoints.to {
                Some(named) => Vec::from_iter(BTreeSet::from_iter(
                    named.iter().map(|host| class[host.index()]),
                )),
                None => (0..members.len()).collect(),
            };
            work_budget
                .spend(exception.endpoints.to.as_ref().map_or(members.len(), Vec::len), 0)?;
            let sets_delay = exception.settings.delay.is_some()
                || exception.trace.as_ref().is_some_and(Trace::sets_delay);
            for to in classes {
                let (layers, entry) = &mut row[to];
                (layers.above, *entry) = (exception.settings.over(&layers.above), Some(index));
                if let Some(trace) = &exception.trace {
                    if self.trace_of(layers).is_some_and(|earlier| !trace.replaces(earlier)) {
                        let help = "a link follows one trace, so give the later one every column of the earlier";
                        return Err(Diagnostic::new(
                            format!("two traces set different things from {}", hosts.name(from)),
                            help,
                        ));
                    }
                    layers.below = std::mem::take(&mut layers.above).over(&layers.below);
                    layers.trace = Some(Some(index));
                }
                layers.region = if sets_delay { Duration::ZERO } else { layers.region };
            }
        }
        Ok(row)
    }

    fn trace_of(&self, layers: &Layers) -> Option<&Trace> {
        layers.trace?.map_or(&self.trace, |at| &self.exceptions[at].trace).as_ref()
    }

    fn recipe<'a>(&'a self, layers: &'a Layers, removed: &'a [Factor]) -> Recipe<'a> {
        Recipe {
            removed,
            below: &layers.below,
            trace: self.trace_of(layers),
            above: &layers.above,
            region: layers.region,
            events: layers.events.iter().map(|at| &self.schedule.0[*at]).collect(),
        }
    }
}
