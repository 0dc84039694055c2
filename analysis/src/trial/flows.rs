//! The rows of `flows.csv`, from what each host saw of the programs' packets.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_control::{CAPTURE_LIMIT, FlowCounts, FlowKey, HostFlows, TCP, UDP};
use paddlebench_model::{Endpoint, Link, NetworkSpec, Statistic};
use paddlebench_netcode::{HostId, Time};
use paddlebench_scenario::{Hosts, Trial};

use crate::{Row, column};

/// A flow with fewer packets has no meaningful rate.
const MIN_PACKETS_FOR_RATE: u64 = 10;

/// What the hosts saw of the programs' packets in one trial.
#[derive(Default)]
pub struct PacketRecords {
    /// Each host's totals.
    pub hosts: BTreeMap<HostId, HostFlows>,
    /// Whether no packet was on its way when the totals were read.
    pub is_settled: bool,
    /// Why the packets were not measured, if they were not.
    pub failure: Option<String>,
    /// Whether the hosts have other ways to each other, which their monitors do not see.
    pub has_other_routes: bool,
}

/// A sender, a receiver or a group, a protocol and a server port.
type RowKey = (Endpoint, Endpoint, u8, u16);

impl PacketRecords {
    /// Sets `failure` if the programs' traffic has passed some host's monitor by.
    pub(super) fn check_coverage(&mut self, hosts: &Hosts) {
        let ends = self.hosts.values().flat_map(|it| &it.received).map(|(key, _)| key.from.0);
        let heard_from = BTreeSet::from_iter(ends);
        let is_all_quiet = self.has_other_routes && self.hosts.values().all(|it| it.packets() == 0);
        let is_blind = |(host, flows): &(&HostId, &HostFlows)| {
            let most_strays = if self.has_other_routes { 0 } else { flows.packets() };
            is_all_quiet
                || flows.strays > most_strays
                || flows.packets() == 0 && heard_from.contains(&Endpoint::Host(**host))
        };
        if let Some((host, _)) = self.hosts.iter().find(is_blind) {
            self.failure.get_or_insert(format!(
                "the packets of {} were not measured: its programs may have talked at addresses that the run does not know",
                hosts.name(*host)
            ));
        }
    }

    /// A VM whose programs talked to another at its private address, where no shaper is.
    pub(super) fn off_route(&self) -> Option<(HostId, u64)> {
        let strays = self.hosts.iter().map(|(host, flows)| (*host, flows.strays));
        strays.into_iter().find(|(_, packets)| self.has_other_routes && *packets > 0)
    }

    /// Whether figures may rest on them.
    pub(super) fn are_complete(&self) -> bool {
        !self.hosts.is_empty() && self.failure.is_none() && self.missed() == 0
    }

    fn missed(&self) -> u64 {
        self.hosts.values().map(|flows| flows.missed).sum()
    }

    /// What a host sent and received in the window.
    pub(super) fn kbps_of(&self, host: HostId, trial: &Trial) -> Option<[f64; 2]> {
        let is_known = |flows: &&HostFlows| {
            self.are_complete() && (flows.packets() > 0 || !self.has_other_routes)
        };
        let flows = self.hosts.get(&host).filter(is_known)?;
        Some([&flows.sent, &flows.received].map(|side| {
            kbps(
                side.iter().map(|(_, counts)| counts.bytes_in_window).sum(),
                trial.scenario.duration.as_secs_f64(),
            )
        }))
    }

    /// Sets the summary's columns, and returns the rows of `flows.csv`.
    pub(super) fn finish(
        &self,
        key: &Row,
        trial: &Trial,
        links: &NetworkSpec,
        summary: &mut Row,
    ) -> Vec<Row> {
        if self.failure.is_none() && !self.hosts.is_empty() {
            summary.set(column::PACKETS_MISSED, self.missed());
        }
        if !self.are_complete() {
            return Vec::new();
        }
        let sent = self.merge(|flows| &flows.sent);
        let received = self.merge(|flows| &flows.received);
        let seconds = trial.scenario.duration.as_secs_f64();

        // With duplicates, what arrived no longer tells what was dropped.
        // A NAT or an MTU changes packets on their way, so those sent and received cannot be matched.
        let is_edited = links.any_filtered() || links.links().any(Link::edits_packets);
        let knows_drops =
            self.is_settled && !is_edited && links.links().all(|link| link.duplicate.is_zero());
        let mut rows = Vec::new();
        for (flow @ &(from, to, protocol, port), counts) in &sent {
            let mut row = flow_row(key, protocol, port, counts);
            row.set(column::WINDOW_PACKETS_PER_S, counts.packets_in_window as f64 / seconds);
            row.set(column::WINDOW_KBPS, kbps(counts.bytes_in_window, seconds));
            for (column, end) in [(column::FROM, from), (column::TO, to)] {
                row.set_text(
                    column,
                    match end {
                        Endpoint::Host(host) => trial.scenario.hosts.name(host).to_owned(),
                        Endpoint::Group(address) => address.to_string(),
                    },
                );
            }
            if let Endpoint::Host(to) = to
                && let Some(receiver) = self.hosts.get(&to)
            {
                let arrived = received.get(flow).map_or(0, |counts| counts.packets);
                row.set(column::DROPS, knows_drops.then(|| counts.packets.saturating_sub(arrived)));
                // Behind a NAT, the receiver may know the flow by another port.
                let none = (!links.any_filtered()).then(FlowCounts::default);
                if let Some(got) = received.get(flow).or(none.as_ref()) {
                    row.set(column::ARRIVED_PACKETS_PER_S, got.packets_in_window as f64 / seconds);
                    row.set(column::ARRIVED_KBPS, kbps(got.bytes_in_window, seconds));
                }
                let silence = receiver.silences.get(&(from, protocol, port)).copied();
                row.set_time(
                    column::LONGEST_SILENCE_MS,
                    silence.unwrap_or(trial.scenario.duration),
                );
            }
            rows.push(row);
        }
        rows
    }

    pub(super) fn note(&self, trial: &Trial) -> Option<String> {
        let full = self.hosts.iter().filter(|(_, flows)| flows.is_capture_full);
        let full =
            Vec::from_iter(full.map(|(host, _)| trial.scenario.hosts.name(*host))).join(", ");
        let missed = self.missed();
        let notes = [
            self.failure.clone(),
            (missed > 0).then(|| {
                format!("the measurement missed {missed} packets, so no figure rests on packets")
            }),
            (!full.is_empty()).then(|| {
                format!("the capture on {full} ends at its limit of {} MiB", CAPTURE_LIMIT >> 20)
            }),
        ];
        Some(Vec::from_iter(notes.into_iter().flatten()).join("; ")).filter(|note| !note.is_empty())
    }

    /// Adds up one side's flows by row.
    fn merge(
        &self,
        side: fn(&HostFlows) -> &Vec<(FlowKey, FlowCounts)>,
    ) -> BTreeMap<RowKey, FlowCounts> {
        let ports = ServerPorts::of(self);
        let mut merged: BTreeMap<RowKey, FlowCounts> = BTreeMap::new();
        for (key, counts) in self.hosts.values().flat_map(side) {
            let port = ports.of_flow(key);
            let new = || FlowCounts { first: counts.first, ..FlowCounts::default() };
            let total =
                merged.entry((key.from.0, key.to.0, key.protocol, port)).or_insert_with(new);
            (total.first, total.last) =
                (total.first.min(counts.first), total.last.max(counts.last));
            total.packets += counts.packets;
            total.bytes += counts.bytes;
            total.packets_in_window += counts.packets_in_window;
            total.bytes_in_window += counts.bytes_in_window;
            total.retransmissions += counts.retransmissions;
            total.connections += counts.connections;
            total.connect_times.merge(&counts.connect_times);
        }
        merged
    }

    /// By sender and group, the hosts that got any of those packets.
    pub(super) fn group_members(&self) -> BTreeMap<(Endpoint, Endpoint), Vec<HostId>> {
        let mut members: BTreeMap<_, Vec<HostId>> = BTreeMap::new();
        for (host, flows) in &self.hosts {
            let ends = flows.received.iter().map(|(key, _)| (key.from.0, key.to.0));
            for ends in BTreeSet::from_iter(ends.filter(|(_, to)| matches!(to, Endpoint::Group(_))))
            {
                members.entry(ends).or_default().push(*host);
            }
        }
        members
    }
}

/// For each UDP port of each host, whether it sent before it received. A server's port does not.
pub(super) struct ServerPorts(BTreeMap<(Endpoint, u16), bool>);

impl ServerPorts {
    /// Which of a flow's two ports is the server's.
    pub(super) fn of_flow(&self, key: &FlowKey) -> u16 {
        match (key.protocol, self.0.get(&key.from), self.0.get(&key.to)) {
            // A NAT's public port is no host's own.
            (UDP, Some(false), None) if matches!(key.to.0, Endpoint::Host(_)) => key.from.1,
            (UDP, _, None) | (UDP, Some(true) | None, Some(false)) => key.to.1,
            (UDP, Some(false), Some(true)) => key.from.1,
            (UDP, ..) => key.from.1.min(key.to.1),
            // The client's port is 0.
            _ => key.from.1.max(key.to.1),
        }
    }

    pub(super) fn of(records: &PacketRecords) -> Self {
        let mut first_packets: BTreeMap<(Endpoint, u16), (Time, bool)> = BTreeMap::new();
        for (host, flows) in &records.hosts {
            let me = Endpoint::Host(*host);
            for (key, counts) in
                flows.sent.iter().chain(&flows.received).filter(|it| it.0.protocol == UDP)
            {
                let is_sent = key.from.0 == me;
                let port = if is_sent { key.from.1 } else { key.to.1 };
                let first = first_packets.entry((me, port)).or_insert((counts.first, is_sent));
                *first = (counts.first, is_sent).min(*first);
            }
        }
        Self(first_packets.into_iter().map(|(port, (_, is_sent))| (port, is_sent)).collect())
    }
}

/// The columns that the sender's counts give.
fn flow_row(key: &Row, protocol: u8, port: u16, counts: &FlowCounts) -> Row {
    let mut row = key.clone();
    row.set_text(column::PROTOCOL, protocol_name(protocol));
    row.set(column::SERVER_PORT, (port > 0).then_some(port.into()));
    row.set(column::PACKETS, counts.packets);
    row.set(column::BYTES, counts.bytes);
    let duration = counts.last.since(counts.first);
    row.set_time(column::DURATION_MS, duration);
    if counts.packets >= MIN_PACKETS_FOR_RATE {
        row.set(column::PACKETS_PER_S, counts.packets as f64 / duration.as_secs_f64());
        row.set(column::KBPS, kbps(counts.bytes, duration.as_secs_f64()));
    }
    if protocol == TCP {
        row.set(column::RETRANSMISSIONS, counts.retransmissions);
        row.set(column::CONNECTIONS, counts.connections);
        row.set(
            column::FAILED_CONNECTIONS,
            counts.connections.saturating_sub(counts.connect_times.count()),
        );
        row.set(column::CONNECT_P50_MS, counts.connect_times.get(Statistic::PerMille(500)));
        row.set(column::CONNECT_MAX_MS, counts.connect_times.get(Statistic::PerMille(1000)));
    }
    row
}

pub(crate) fn protocol_name(protocol: u8) -> String {
    let name = [(1, "icmp"), (2, "igmp"), (TCP, "tcp"), (UDP, "udp")]
        .into_iter()
        .find(|it| it.0 == protocol);
    name.map_or(protocol.to_string(), |(_, name)| name.to_owned())
}

fn kbps(bytes: u64, seconds: f64) -> f64 {
    8.0 * bytes as f64 / 1e3 / seconds
}
