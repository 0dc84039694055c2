//! Which roles run on each host, for naming edges.

use std::collections::BTreeMap;

use paddlebench_model::HostId;
use paddlebench_scenario::{Hosts, Point, ROLE_SEPARATOR, Ready, RunMode, Trial};

/// Each host's roles, and its access preset. Under a built-in protocol there are no roles.
pub struct Roles {
    by_host: BTreeMap<HostId, Vec<(String, RunMode)>>,
    /// The host and the role that messages are counted under, by [seat](Point::seats).
    seats: BTreeMap<HostId, (HostId, String)>,
    presets: BTreeMap<HostId, String>,
}

impl Roles {
    /// Those of a trial's programs.
    pub fn of(trial: &Trial) -> Self {
        let (hosts, mut by_host, mut seats) =
            (&trial.scenario.hosts, BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for ((host, program), seat) in
            trial.point.instances(hosts).into_iter().zip(trial.point.seats(hosts))
        {
            // A set-up job has ended before anything is measured.
            if program.mode != RunMode::Service(Ready::Exit) {
                by_host
                    .entry(host)
                    .or_default()
                    .push((program.role_name().to_owned(), program.mode.clone()));
            }
            seats.insert(seat, (host, program.role_name().to_owned()));
        }
        Self { by_host, seats, presets: trial.network.presets(hosts) }
    }

    /// In a lab, each host is a role of its own, which may stop at any time.
    pub fn of_lab(hosts: &Hosts) -> Self {
        let own = |host| (host, vec![(hosts.name(host).to_owned(), RunMode::UntilExit)]);
        Self {
            by_host: hosts.ids().map(own).collect(),
            seats: BTreeMap::new(),
            presets: BTreeMap::new(),
        }
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = HostId> {
        self.by_host.keys().copied()
    }

    pub(super) fn has(&self, host: HostId, is_it: impl Fn(&RunMode) -> bool) -> bool {
        self.of_host(host).any(|(_, mode)| is_it(mode))
    }

    /// The role that has this seat.
    pub(super) fn reporter(&self, seat: HostId) -> &str {
        self.seats.get(&seat).map_or(Point::PLAYER, |(_, role)| role)
    }

    /// The host that it is on.
    pub(super) fn host(&self, seat: HostId) -> HostId {
        self.seats.get(&seat).map_or(seat, |(host, _)| *host)
    }

    /// The name of each seat's host.
    pub(super) fn host_names<'a>(&self, hosts: &'a Hosts) -> Vec<&'a str> {
        let seats =
            hosts.ids().chain(self.seats.keys().copied().filter(|it| it.index() >= hosts.count()));
        seats.map(|seat| hosts.name(self.host(seat))).collect()
    }

    /// The preset that an operation counts for: its receiver's, or else its sender's.
    pub(super) fn preset(&self, ends: [Option<HostId>; 2]) -> Option<&str> {
        ends.into_iter()
            .rev()
            .flatten()
            .find_map(|seat| self.presets.get(&self.host(seat)))
            .map(String::as_str)
    }

    /// All the host's roles, since a packet does not say which one sent it.
    pub(super) fn all(&self, host: HostId) -> String {
        Vec::from_iter(self.of_host(host).map(|(name, _)| &name[..])).join(ROLE_SEPARATOR)
    }

    /// The role that listens on this port, or else all the host's.
    pub(super) fn at_port(&self, host: HostId, protocol: u8, port: u16) -> String {
        let ready =
            if protocol == paddlebench_control::TCP { Ready::Tcp(port) } else { Ready::Udp(port) };
        let listener =
            self.of_host(host).find(|(_, mode)| *mode == RunMode::Service(ready.clone()));
        listener.map_or_else(|| self.all(host), |(name, _)| name.clone())
    }

    /// The host's only role that listens or reports, or else all its roles.
    pub(super) fn talker(&self, host: HostId) -> String {
        let talks = |(_, mode): &&(String, RunMode)| mode.listens() || *mode == RunMode::Reporting;
        match Vec::from_iter(self.of_host(host).filter(talks))[..] {
            [(only, _)] => only.clone(),
            _ => self.all(host),
        }
    }

    /// Whether the schedule leaves any of the host's programs dead.
    pub(super) fn is_killed_for_good(&self, host: HostId, trial: &Trial) -> bool {
        self.of_host(host).any(|(name, _)| trial.is_killed_for_good(host, Some(name)))
    }

    pub(super) fn of_host(&self, host: HostId) -> impl Iterator<Item = &(String, RunMode)> {
        self.by_host.get(&host).into_iter().flatten()
    }
}
