//! Applies a schedule's entries to a lab: those of its network, and those that come while it runs.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_control::{Fault, Reply, Request};
use paddlebench_netcode::{HostId, Time};
use paddlebench_scenario::Source;

use super::{GROUP, LabSession};
use crate::error::Error;
use crate::shaped_network::Coverage;

impl LabSession<'_> {
    /// Applies the schedule entry in `source`, which has no `at`. It holds when this returns.
    pub async fn apply_event(&mut self, source: &Source) -> Result<(), Error> {
        let (now, mut network) = (self.elapsed().await?, self.network.clone());
        let is_fault = !network.add_event(source, now, &self.scenario.hosts)?.is_empty();
        let spec = network.spec(&self.scenario.hosts);
        if !is_fault && spec.any_shaped() {
            if self.shaped.shaping_hosts().next().is_none() {
                self.testbed.choose_shapers(self.target).await?;
                self.shaped = super::plan(self.scenario, &self.network, Coverage::EveryPair);
                self.shape().await?;
            }
            let previous = self.shaped.spec.clone();
            if let Err(error) = self.shaped.update(self.testbed, spec, &self.opened).await {
                self.shaped.update(self.testbed, previous, &self.opened).await?;
                return Err(error.into());
            }
        }
        self.network = network;
        if is_fault { self.send_faults(now).await } else { Ok(()) }
    }

    /// The time since the lab opened that has passed on every host.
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
