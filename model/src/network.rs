//! Every link between a scenario's hosts, on one network.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{
    Aqm, ByHost, Gateway, HostId, IpVersions, Link, LinkSchedule, Mtu, Route, Slots, Timeline,
};

/// The direction of an access link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Way {
    /// From the host.
    Up,
    /// To the host.
    Down,
}

impl Way {
    /// The host's access link in this direction.
    pub fn of(self, host: HostId) -> StageId {
        match self {
            Self::Up => StageId::Up(host),
            Self::Down => StageId::Down(host),
        }
    }

    /// `up` or `down`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One stage of a packet's route. It crosses its sender's uplink, a path and its receiver's
/// downlink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum StageId {
    /// The path from the first host to the second.
    Path(HostId, HostId),
    /// A host's uplink, which all its paths share.
    Up(HostId),
    /// A host's downlink, likewise.
    Down(HostId),
}

impl StageId {
    /// The stages from one host to another, in order.
    pub fn route(from: HostId, to: HostId) -> [Self; 3] {
        [Self::Up(from), Self::Path(from, to), Self::Down(to)]
    }

    /// The host whose shaper applies it.
    pub fn host(self) -> HostId {
        let (Self::Path(host, _) | Self::Up(host) | Self::Down(host)) = self;
        host
    }
}

/// The paths between all hosts. Hosts that have the same paths form one class, so that a large
/// uniform network is small.
#[derive(Clone, Debug)]
pub struct Paths {
    /// Each host's class.
    pub class: Vec<usize>,
    /// By the sender's class and then the receiver's: a position in `distinct`.
    pub table: Vec<Vec<u32>>,
    /// Each different path once. The first is unshaped.
    pub distinct: Vec<Timeline>,
}

impl Paths {
    /// Splits `hosts` by class, so that a large network need not be looked at path by path.
    pub fn groups(&self, hosts: impl IntoIterator<Item = HostId>) -> Vec<Vec<HostId>> {
        let mut groups = vec![Vec::new(); self.table.len()];
        for host in hosts {
            groups[self.class[host.index()]].push(host);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }

    /// The first link from one of [`Self::groups`] to another, or within one. `None` within a group
    /// of one host.
    pub fn between(&self, senders: &[HostId], receivers: &[HostId]) -> Option<Link> {
        let to = receivers.iter().find(|to| **to != senders[0])?;
        Some(self.get(senders[0], *to).first)
    }

    fn get(&self, from: HostId, to: HostId) -> &Timeline {
        let at = self.table[self.class[from.index()]][self.class[to.index()]];
        &self.distinct[if from == to { 0 } else { at as usize }]
    }
}

/// A network with every setting worked out.
#[derive(Clone, Debug)]
pub struct NetworkSpec {
    /// The links between the hosts, without their access links.
    pub paths: Paths,
    /// Each host's uplink and downlink.
    pub access: ByHost<[Timeline; 2]>,
    /// Each host's router.
    pub gateways: ByHost<Gateway>,
    /// The versions of IP that the hosts use.
    pub ip: IpVersions,
}

/// Where two networks differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkDifference {
    /// In one link, at some time.
    Stage(StageId),
    /// In this host's router.
    Gateway(HostId),
    /// In the versions of IP.
    Ip,
}

impl NetworkSpec {
    /// One stage through time. A path has its own MTU here; see [`Self::as_shaped`].
    pub fn stage(&self, id: StageId) -> &Timeline {
        match id {
            StageId::Path(from, to) => self.paths.get(from, to),
            StageId::Up(host) => &self.access[host][0],
            StageId::Down(host) => &self.access[host][1],
        }
    }

    /// `link` as a shaper applies it on this stage. A route's lowest MTU is applied where its path
    /// starts, since only the sender's shaper can answer with an ICMP error.
    pub fn as_shaped(&self, id: StageId, link: Link) -> Link {
        let StageId::Path(from, to) = id else { return Link { mtu: None, ..link } };
        Link { mtu: Route { path: link, ..self.route(from, to) }.mtu(), ..link }
    }

    /// A stage through time, with each of its links [`Self::as_shaped`].
    pub fn as_shaped_over_time(&self, id: StageId) -> Timeline {
        let timeline @ Timeline { first, schedule } = self.stage(id);
        match self.as_shaped(id, *first) {
            // An MTU never changes, so the schedule can stay shared.
            same if same == *first => timeline.clone(),
            first => Timeline {
                first,
                schedule: LinkSchedule::new(
                    schedule.iter().map(|(at, link)| (*at, self.as_shaped(id, *link))),
                    schedule.slots.clone(),
                ),
            },
        }
    }

    /// The path from one host to another before the window, without their access links.
    pub fn path(&self, from: HostId, to: HostId) -> Link {
        self.paths.get(from, to).first
    }

    /// That path with both hosts' access links.
    pub fn route(&self, from: HostId, to: HostId) -> Route {
        let [uplink, path, downlink] = StageId::route(from, to).map(|id| self.stage(id).first);
        if from == to { Route::default() } else { Route { uplink, path, downlink } }
    }

    /// The host's router.
    pub fn gateway(&self, host: HostId) -> &Gateway {
        &self.gateways[host]
    }

    /// Whether a shaper has to see this stage's packets. A path needs one if any part of its route
    /// does, so that the sender still splits GSO batches. The shaper also does a router's work.
    pub fn needs_shaper(&self, id: StageId) -> bool {
        match id {
            StageId::Path(from, to) => {
                let has_access = |id| self.needs_shaper(id);
                self.stage(id).is_shaped()
                    || has_access(StageId::Up(from))
                    || has_access(StageId::Down(to))
            }
            StageId::Up(host) | StageId::Down(host) => {
                self.stage(id).is_shaped() || self.gateway(host).filters()
            }
        }
    }

    /// The access links of `hosts` that need a shaper.
    pub fn shaped_access(&self, hosts: &[HostId]) -> Vec<(HostId, Way)> {
        let all = hosts.iter().flat_map(|host| Way::VARIANTS.iter().map(|way| (*host, *way)));
        all.filter(|(host, way)| self.needs_shaper(way.of(*host))).collect()
    }

    /// Whether any stage needs a shaper.
    pub fn any_shaped(&self) -> bool {
        self.timelines().any(Timeline::is_shaped) || self.any_filtered()
    }

    /// Whether any host has a NAT or a firewall.
    pub fn any_filtered(&self) -> bool {
        self.gateways.values().any(Gateway::filters)
    }

    /// Whether any link marks congestion, so that the built-in transports and cross traffic ask for that.
    pub fn any_ecn(&self) -> bool {
        self.timelines().any(|it| it.first.aqm == Aqm::CodelWithEcn)
    }

    /// Whether any access link has cross traffic.
    pub fn any_cross_traffic(&self) -> bool {
        self.gateways.values().any(|it| !it.cross_traffic.ways().is_empty())
    }

    /// Every link that any stage has at any time.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.timelines().flat_map(Timeline::links)
    }

    /// Every different path, and then every different access link.
    pub fn timelines(&self) -> impl Iterator<Item = &Timeline> {
        self.paths.distinct.iter().chain(self.access_timelines())
    }

    /// Every different access link. A thousand hosts may share one long trace.
    pub fn access_timelines(&self) -> impl Iterator<Item = &Timeline> {
        let mut seen = BTreeSet::new();
        self.access.values().flatten().filter(move |it| {
            seen.insert((
                it.first,
                it.schedule.as_ptr(),
                it.schedule.slots.as_ref().map(Slots::identity),
            ))
        })
    }

    /// The longest that a packet which is sent by the time `until` may wait for slots on its route.
    pub fn longest_gap(&self, until: Duration) -> Duration {
        let longest = |timelines: &mut dyn Iterator<Item = &Timeline>| {
            let slots = timelines.filter_map(|it| it.schedule.slots.as_ref());
            slots.map(|slots| slots.longest_gap(until)).max().unwrap_or_default()
        };
        longest(&mut self.paths.distinct.iter()) + 2 * longest(&mut self.access_timelines())
    }

    /// The lowest MTU of any link.
    pub fn lowest_mtu(&self) -> Option<Mtu> {
        self.timelines().filter_map(|it| it.first.mtu).min_by_key(|mtu| mtu.bytes)
    }

    /// The periods up to `end` in which a schedule or a trace cuts some link off.
    pub fn outages(&self, end: Duration) -> BTreeSet<(Duration, Duration)> {
        let mut outages = BTreeSet::new();
        for Timeline { schedule, .. } in self.timelines() {
            let untils = schedule.iter().skip(1).map(|(at, _)| *at).chain([end]);
            let cut =
                schedule.iter().zip(untils).filter(|((at, link), _)| link.is_cut() && *at < end);
            outages.extend(cut.map(|((at, _), until)| (*at, until.min(end))));
        }
        outages
    }

    /// The least time that a route takes at any moment.
    pub fn shortest_delay(&self, from: HostId, to: HostId) -> Duration {
        let shortest = |id| self.stage(id).links().map(Link::shortest_delay).min();
        StageId::route(from, to).into_iter().filter_map(shortest).sum()
    }

    /// The first place where `other` differs, among the hosts that both have.
    pub fn first_difference(&self, other: &Self) -> Option<NetworkDifference> {
        let Self { paths, access, gateways, ip } = self;
        let hosts = HostId::all(paths.class.len().min(other.paths.class.len()));
        let mut pairs = hosts.clone().flat_map(|from| hosts.clone().map(move |to| (from, to)));
        let path = pairs.find(|&(from, to)| paths.get(from, to) != other.paths.get(from, to));
        let of_host = |host: HostId| {
            let differs = |way: &&Way| access[host][**way as usize] != *other.stage(way.of(host));
            let stage = Way::VARIANTS
                .iter()
                .find(differs)
                .map(|way| NetworkDifference::Stage(way.of(host)));
            stage.or((gateways[host] != *other.gateway(host))
                .then_some(NetworkDifference::Gateway(host)))
        };
        path.map(|(from, to)| NetworkDifference::Stage(StageId::Path(from, to)))
            .or_else(|| hosts.clone().find_map(of_host))
            .or((*ip != other.ip).then_some(NetworkDifference::Ip))
    }
}
