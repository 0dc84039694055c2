//! The controller's side of measuring from the packets: it starts each host's monitor, stores what
//! they report, and reads their totals once the network has fallen quiet.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use paddlebench_control::{HostFlows, Reply, Request, ToMonitor, TrafficReport};
use paddlebench_lab::Error;
use paddlebench_netcode::{HostId, Time};
use paddlebench_results::{CaptureFile, PacketRecords};
use paddlebench_scenario::Trial;
use tokio::time::{Instant, sleep};

use crate::error::TrialError;
use crate::hosts::Hosts;
use crate::records::Records;
use crate::testbed::Testbed;

/// How long queues may take to empty once the programs have ended.
const SETTLE_LIMIT: Duration = Duration::from_secs(3);
/// Allows for a late shaper.
const HOP_MARGIN: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Monitors {
    /// For each host that is watched, the time before which every request has had its outcome.
    settled_until: BTreeMap<HostId, Time>,
    captures: BTreeMap<HostId, CaptureFile>,
    /// Why some host is not watched.
    failure: Option<String>,
}

impl Records {
    /// Call it once the links are shaped and probed. Captures go into the results `folder`.
    pub(crate) async fn start_monitors(
        &mut self,
        testbed: &mut Testbed,
        trial: &Trial<'_>,
        folder: &Path,
    ) -> Result<(), TrialError> {
        let (control_ports, captures) = (
            [testbed.hosts.control_ports(), &testbed.cross_traffic_ports].concat(),
            testbed.captures,
        );
        let servers = trial.point.servers(&trial.scenario.hosts);
        let start = |host| {
            let (control_ports, is_server) = (
                control_ports.clone(),
                servers.contains(&host) || self.context.layout.hub == Some(host),
            );
            (host, Request::Monitor(ToMonitor::Start { control_ports, captures, is_server }))
        };
        let requests = self.context.layout.hosts().into_iter().map(start).collect();
        for (host, reply) in testbed.hosts.ask(requests).await? {
            if let Reply::Warnings(causes) = reply {
                let name = trial.scenario.hosts.name(host);
                let failure =
                    format!("the packets of {name} were not measured: {}", causes.join("; "));
                self.monitors.failure.get_or_insert(failure);
                continue;
            }
            self.monitors.settled_until.insert(host, Time(i64::MIN));
            if captures {
                self.monitors.captures.insert(host, CaptureFile::create(folder, trial, host)?);
            }
        }
        Ok(())
    }

    /// Tells the monitors of the hosts' current windows.
    pub(crate) async fn announce_windows(
        &self,
        hosts: &mut (dyn Hosts + 'static),
    ) -> Result<(), Error> {
        let request = |&host: &HostId| {
            let window = self.window(host);
            (host, Request::Monitor(ToMonitor::Window(window.start..window.end)))
        };
        hosts.ask(self.monitors.settled_until.keys().map(request).collect()).await.map(drop)
    }

    pub(crate) fn add_traffic(&mut self, host: HostId, report: &TrafficReport) -> io::Result<()> {
        // A report can outlive its trial.
        let Some(settled_until) = self.monitors.settled_until.get_mut(&host) else { return Ok(()) };
        *settled_until = report.settled_until;
        self.aggregator.add_marks(host, &report.marks)?;
        for outcome in &report.outcomes {
            self.aggregator.add_request(host, self.window(host), outcome)?;
        }
        self.monitors.captures.get_mut(&host).map_or(Ok(()), |file| file.add(&report.packets))
    }

    /// Whether every request of the window has had its outcome.
    pub(crate) fn has_all_responses(&self) -> bool {
        self.monitors.settled_until.iter().all(|(host, until)| *until >= self.window(*host).end)
    }

    /// Reads the totals. With `hop`, the longest that a packet takes, it first waits until none is on
    /// its way, so that what was sent and not received was dropped.
    pub(crate) async fn finish_monitors(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        hop: Option<Duration>,
    ) -> Result<(), TrialError> {
        let (mut totals, mut is_settled) = (self.read_totals(hosts).await?, false);
        let deadline = Instant::now() + SETTLE_LIMIT;
        while let Some(hop) = hop.filter(|hop| !is_settled && Instant::now() + *hop < deadline) {
            sleep(hop + HOP_MARGIN).await;
            let earlier = std::mem::replace(&mut totals, self.read_totals(hosts).await?);
            is_settled = count_packets(&earlier) == count_packets(&totals);
        }
        let mut records = PacketRecords {
            is_settled,
            failure: self.monitors.failure.take(),
            ..Default::default()
        };
        for (host, flows) in totals {
            for outcome in &flows.open_requests {
                self.aggregator.add_request(host, self.window(host), outcome)?;
            }
            records.hosts.insert(host, flows);
        }
        self.aggregator.set_packets(records);
        self.monitors = Monitors::default();
        Ok(())
    }

    async fn read_totals(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
    ) -> Result<BTreeMap<HostId, HostFlows>, TrialError> {
        let watched = Vec::from_iter(self.monitors.settled_until.keys().copied());
        let mut totals = BTreeMap::new();
        for (host, reply) in hosts.ask_each(&watched, Request::Monitor(ToMonitor::Read)).await? {
            if let Reply::Flows(flows) = reply {
                totals.insert(host, *flows);
            }
        }
        for (host, record) in hosts.take_records() {
            self.add(host, record)?;
        }
        Ok(totals)
    }
}

fn count_packets(totals: &BTreeMap<HostId, HostFlows>) -> u64 {
    totals.values().map(HostFlows::packets).sum()
}
