//! Which roles run on each host, for naming edges.

use std::collections::BTreeMap;

use paddlebench_model::HostId;
use paddlebench_scenario::{Hosts, Point, ROLE_SEPARATOR, Ready, RunMode, Trial};

/// Each host's roles, and how they run. Under a built-in protocol there are none.
pub struct Roles(BTreeMap<HostId, Vec<(String, RunMode)>>);

impl Roles {
    /// Those of a trial's programs.
    pub fn of(trial: &Trial) -> Self {
        let mut roles: BTreeMap<HostId, Vec<_>> = BTreeMap::new();
        for (host, program) in trial.point.instances(&trial.scenario.hosts) {
            roles
                .entry(host)
                .or_default()
                .push((program.role_name().to_owned(), program.mode.clone()));
        }
        Self(roles)
    }

    /// In a lab, each host is a role of its own, which may stop at any time.
    pub fn of_lab(hosts: &Hosts) -> Self {
        Self(
            hosts
                .ids()
                .map(|host| (host, vec![(hosts.name(host).to_owned(), RunMode::UntilExit)]))
                .collect(),
        )
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = HostId> {
        self.0.keys().copied()
    }

    pub(super) fn has(&self, host: HostId, is_it: impl Fn(&RunMode) -> bool) -> bool {
        self.of_host(host).any(|(_, mode)| is_it(mode))
    }

    /// The role that reports the host's messages.
    pub(super) fn reporter(&self, host: HostId) -> &str {
        self.of_host(host)
            .find(|(_, mode)| *mode == RunMode::Reporting)
            .map_or(Point::PLAYER, |(name, _)| name)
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
        self.0.get(&host).into_iter().flatten()
    }
}
