//! Changes a lab while it runs.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_control::{Fault, Reply, Request};
use paddlebench_model::{NetworkSpec, ShaperKind, Timeline};
use paddlebench_netcode::{HostId, Time};
use paddlebench_scenario::{Diagnostic, LiveEvent, Source};

use super::{GROUP, LabSession};
use crate::error::Error;
use crate::shaped_network::Coverage;

impl LabSession<'_> {
    /// Applies the event in `source`: a schedule entry with no `at`, or a switch. It holds when this returns.
    pub async fn apply_event(&mut self, source: &Source) -> Result<(), Error> {
        let now = self.elapsed().await?;
        let (network, event) = self.network.after_event(source, now, self.scenario)?;
        let (spec, mut start) = (network.spec(&self.scenario.hosts), self.opened.clone());
        match event {
            LiveEvent::Scheduled(faults) if !faults.is_empty() => {
                self.network = network;
                return self.send_faults(now).await;
            }
            LiveEvent::Scheduled(_) => {}
            LiveEvent::Access | LiveEvent::Network => self.check_switch(&spec)?,
        }
        let is_another = matches!(event, LiveEvent::Network);
        if spec.any_shaped() || self.shaped.shaping_hosts().next().is_some() {
            self.shape_every_pair().await?;
            if is_another {
                start = self.read_clocks().await?;
            }
            let previous = self.shaped.spec.clone();
            if let Err(error) = self.shaped.update(self.testbed, spec, &start).await {
                self.shaped.update(self.testbed, previous, &self.opened).await?;
                return Err(error.into());
            }
        } else if is_another {
            start = self.read_clocks().await?;
        }
        (self.network, self.opened) = (network, start);
        if is_another { self.send_faults(Duration::ZERO).await } else { Ok(()) }
    }

    /// Gives a lab that has no shapers its own.
    pub(super) async fn shape_every_pair(&mut self) -> Result<(), Error> {
        if self.shaped.shaping_hosts().next().is_none() {
            self.testbed.choose_shapers(self.target).await?;
            self.shaped = super::plan(self.scenario, &self.network, Coverage::EveryPair);
            self.shape().await?;
        }
        Ok(())
    }

    /// Refuses a network that differs in what is set up only once.
    fn check_switch(&self, spec: &NetworkSpec) -> Result<(), Diagnostic> {
        let (ours, hosts) = (&self.shaped.spec, &self.scenario.hosts);
        let has_netem = self.testbed.shapers.values().any(|it| *it == ShaperKind::Netem);
        let needs_user_space =
            spec.links().any(|it| it.needs_user_space() || !it.duplicate.is_zero())
                || spec.timelines().any(Timeline::changes_within_bursts);
        let (cause, help) = if self.recording.is_some() {
            (
                "a lab with `--out` records one network",
                "leave `--out` and `--pcap` out, or change its paths with `delay` and the like",
            )
        } else if hosts.ids().any(|host| spec.gateway(host) != ours.gateway(host))
            || hosts
                .directions()
                .any(|(from, to)| spec.route(from, to).mtu() != ours.route(from, to).mtu())
        {
            (
                "a lab cannot change its `nat`, `block`, `cross_traffic` or `mtu`",
                "open a new lab on that network",
            )
        } else if ours.any_filtered() && self.shaped.lacks_stages_of(spec) {
            (
                "beside a NAT or a firewall, a host cannot get its first access link",
                "give it one in the scenario",
            )
        } else if has_netem && needs_user_space {
            ("these links need the user-space shaper", "open the lab with `--shaper userspace`")
        } else {
            return Ok(());
        };
        Err(Diagnostic::new(cause, help))
    }

    /// The time since the lab's schedule started that has passed on every host.
    pub(super) async fn elapsed(&mut self) -> Result<Duration, Error> {
        let clocks = self.read_clocks().await?;
        let elapsed = clocks.iter().map(|(host, now)| now.since(self.opened[host]));
        Ok(elapsed.min().unwrap_or_default())
    }

    pub(super) async fn read_clocks(&mut self) -> Result<BTreeMap<HostId, Time>, Error> {
        let all = Vec::from_iter(self.scenario.hosts.ids());
        let mut clocks = BTreeMap::new();
        for (host, reply) in self.testbed.hosts.ask_each(&all, Request::ReadClock).await? {
            if let Reply::Clock(now) = reply {
                clocks.insert(host, now);
            }
        }
        Ok(clocks)
    }

    /// Gives the hosts the schedule's faults from `now` on, in place of any earlier ones.
    pub(super) async fn send_faults(&mut self, now: Duration) -> Result<(), Error> {
        let faults = self.network.faults();
        let mut requests = Vec::new();
        for (&host, &opened) in &self.opened {
            let own = faults.iter().filter(|fault| fault.at >= now && fault.affects(host, None));
            let own = own.map(|it| Fault { at: opened + it.at, group: GROUP, action: it.action });
            requests.push((host, Request::Faults(own.collect())));
        }
        Ok(self.testbed.hosts.ask(requests).await.map(drop)?)
    }
}
