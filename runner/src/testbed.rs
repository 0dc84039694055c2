use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use paddlebench_agent::QUIC_SETTINGS;
use paddlebench_control::Spin;
use paddlebench_lab::{Clocks, Error, HostLocation, Packing};
use paddlebench_model::{RunAddresses, ShaperKind};
use paddlebench_netcode::HostId;
use paddlebench_results::{HostInfo, RunInfo};
use paddlebench_scenario::{Scenario, Selector, Upload};

use crate::Checkout;
use crate::clean_start::Traces;
use crate::hosts::Hosts;
use crate::target::{Notice, RunTarget};

const NO_SHAPER: &str = "none";

/// Running hosts, and what the controller has learnt about them.
pub(crate) struct Testbed {
    pub(crate) backend: &'static str,
    pub(crate) reach: HostLocation,
    pub(crate) hosts: Box<dyn Hosts>,
    pub(crate) packing: Packing,
    pub(crate) addresses: RunAddresses,
    /// Whether the hosts' addresses were changed, so that the next trial needs new hosts.
    pub(crate) is_spent: bool,
    /// The TCP ports of the cross traffic, which is not measured.
    pub(crate) cross_traffic_ports: Vec<u16>,
    /// Each host's requested placement in a cluster, and whose agent it shares.
    placements: Vec<Vec<String>>,
    /// Whether the hosts' packets are written to files.
    pub(crate) captures: bool,
    /// Whether single messages are.
    pub(crate) samples: bool,
    pub(crate) clocks: Clocks,
    pub(crate) shapers: BTreeMap<HostId, ShaperKind>,
    /// The real network's one-way delays before any shaping. Empty on a private network.
    pub(crate) paths: BTreeMap<(HostId, HostId), Duration>,
    /// These two number the rounds of probes and the programs, so that late messages from an
    /// earlier one are recognised.
    pub(crate) probe_rounds: u32,
    pub(crate) launched: u32,
    /// The sets of files that each host holds, each with its side's folder. A set's position is the
    /// number of its folder on the host.
    pub(crate) uploaded: BTreeMap<HostId, Vec<(PathBuf, Vec<Upload>)>>,
    /// Where the current trial's files come from.
    pub(crate) checkout: Checkout,
    /// By host name.
    pub(crate) services: BTreeMap<String, paddlebench_scenario::Service>,
    /// Whether even a crowd's links are all probed before the current trial.
    pub(crate) probes_every_pair: bool,
    /// It stays set if the attempt is cancelled.
    pub(crate) is_in_attempt: bool,
    /// `None` until a trial has run here.
    pub(crate) traces: Option<Traces>,
}

impl Testbed {
    pub(crate) async fn open(target: &RunTarget) -> Result<Self, Error> {
        let RunTarget { provider, spec, requirements, notify, .. } = target;
        if requirements.gateways
            && matches!(provider.reach(), HostLocation::Machines | HostLocation::Cluster)
        {
            let cause = format!(
                "`nat` and `block` change the hosts' own network, which {} may not; use `--backend netns` or `docker`",
                provider.name()
            );
            return Err(Error::Usage(cause));
        }
        let packing = crate::packing::choose(target)?;
        let mut placements = Vec::from_iter(spec.hosts.iter().map(|host| spec.placement(host)));
        for hosts in packing.0.iter().filter(|hosts| hosts.len() > 1) {
            let agent = format!("{} hosts in the agent of {}", hosts.len(), spec.hosts[hosts[0]]);
            hosts.iter().for_each(|host| placements[*host].push(agent.clone()));
        }
        if packing.largest() > 1 {
            let agents = match packing.0.len() {
                1 => "one agent".to_owned(),
                count => format!("{count} agents"),
            };
            notify(Notice::Info(&format!(
                "Packing {} hosts into {agents}; `--pack 1` gives each its own.",
                spec.hosts.len()
            )));
        } else if provider.reach() == HostLocation::OneDaemon
            && spec.runs_programs
            && spec.hosts.len() > 2 * crate::SMALL_RUN
        {
            notify(Notice::Info(
                "Each host of your programs needs a container; `--backend netns` starts a crowd far sooner.",
            ));
        }
        let hosts = provider.open(spec, &packing).await?;
        Ok(Self {
            backend: provider.name(),
            reach: provider.reach(),
            placements,
            packing,
            captures: requirements.captures,
            samples: requirements.samples,
            clocks: Clocks::new(hosts.all()),
            addresses: hosts.addresses(),
            is_spent: false,
            cross_traffic_ports: Vec::new(),
            hosts,
            shapers: BTreeMap::new(),
            paths: BTreeMap::new(),
            probe_rounds: 0,
            launched: 0,
            uploaded: BTreeMap::new(),
            checkout: Checkout::default(),
            services: spec.services.clone(),
            probes_every_pair: false,
            is_in_attempt: false,
            traces: None,
        })
    }

    /// Whether the hosts are joined by a network that the run did not create.
    pub(crate) fn has_real_paths(&self) -> bool {
        matches!(self.reach, HostLocation::Machines | HostLocation::Cluster)
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.hosts.simulated_path_delay().is_some()
    }

    /// The shapers of these hosts, as the results record them.
    pub(crate) fn shaper_names(&self, hosts: impl IntoIterator<Item = HostId>) -> String {
        if self.is_simulated() {
            return RunInfo::SIMULATED.to_owned();
        }
        let names: BTreeSet<&str> =
            hosts.into_iter().filter_map(|host| Some(self.shapers.get(&host)?.name())).collect();
        if names.is_empty() { NO_SHAPER.to_owned() } else { Vec::from_iter(names).join("+") }
    }

    /// Describes a run on these hosts for its results folder.
    pub(crate) fn describe_run(&self, scenario: &Scenario, only: &Selector) -> RunInfo {
        RunInfo {
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            started: format!("{:.0}", jiff::Timestamp::now()),
            backend: self.backend.to_owned(),
            shaper: self.shaper_names(scenario.hosts.ids()),
            seed: scenario.seed,
            only: only.conditions(),
            hosts: self.describe_hosts(),
            quic: QUIC_SETTINGS.iter().copied().collect(),
            scenario: scenario.without_secrets().to_json(),
        }
    }

    fn describe_hosts(&self) -> Vec<HostInfo> {
        let mut described = Vec::new();
        for (id, host) in (0..).map(HostId).zip(self.hosts.all()) {
            described.push(HostInfo {
                name: host.name.clone(),
                address: if self.is_simulated() {
                    String::new()
                } else {
                    self.addresses.data_socket(id).to_string()
                },
                node: host.node.clone(),
                placement: self.placements[id.index()].clone(),
                kernel: host.facts.kernel.clone(),
                arch: host.facts.arch.clone(),
                cpus: host.facts.cpus,
                shaper: self.shaper_names([id]),
                tcp_congestion: host.facts.tcp_congestion.clone(),
            });
        }
        described
    }

    pub(crate) fn path(&self, from: HostId, to: HostId) -> Duration {
        self.paths.get(&(from, to)).copied().unwrap_or_default()
    }

    /// The longest one-way delay before any shaping.
    pub(crate) fn longest_path(&self) -> Duration {
        let measured = self.paths.values().copied().max();
        measured.or(self.hosts.simulated_path_delay()).unwrap_or_default()
    }

    /// How much `host` may busy-wait before its deadlines, if each host on its machine wakes this
    /// often. Busy-waiting improves timing only while cores are idle; beyond that it delays others.
    pub(crate) fn spin(&self, host: HostId, wakes_per_second: f64) -> Spin {
        const CPU_SHARE: f64 = 0.15;
        const USEFUL_LEAD: Range<Duration> = Duration::from_micros(30)..Duration::from_micros(250);
        let machine = &self.hosts.get(host).facts;
        let hosts_on_machine =
            self.hosts.all().iter().filter(|other| other.facts.boot_id == machine.boot_id).count();
        let share = CPU_SHARE * f64::from(machine.cpus) / hosts_on_machine as f64;
        let lead = Duration::from_secs_f64(share / wakes_per_second.max(1.0)).min(USEFUL_LEAD.end);
        // The rate of wake-ups is only an estimate, so the agent also gets a hard limit.
        Spin {
            lead: if lead >= USEFUL_LEAD.start { lead } else { Duration::ZERO },
            share: 2.0 * share as f32,
        }
    }

    /// The message for two hosts that cannot connect.
    pub(crate) fn unreachable(&self, from: HostId, to: HostId, protocol: &str) -> String {
        let (port, from, to) = (self.addresses[to].port, self.hosts.get(from), self.hosts.get(to));
        format!("{} cannot reach {} on {protocol}/{port}", from.name, to.name)
    }
}
