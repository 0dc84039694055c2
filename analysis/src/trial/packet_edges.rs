//! Adds the delays of the programs' packets, and the gaps between them, to a trial's edges.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use paddlebench_control::{FlowKey, OutcomeKind, Step, UDP};
use paddlebench_model::{Doubt, Endpoint, HostId, Kind, Series, StageId};
use paddlebench_netcode::Time;
use paddlebench_scenario::{RunMode, Trial};

use super::edges::Operations;
use super::flows::ServerPorts;
use super::matching::{Matcher, Packet};
use super::unanswered::Exchanges;
use super::{Pace, PacketRecords, Roles, TrialAggregator, TrialContext};
use crate::histograms::HistogramId;
use crate::{EdgeKey, Row, Track, column};

/// What clocks are taken to be off by at most, if that is not known.
const UNKNOWN_CLOCK_ERROR: Duration = Duration::from_millis(10);

/// The packets from one role to another, at one server port.
#[derive(Default)]
struct PacketEdge {
    delays: Operations,
    gaps: Operations,
    /// The packets that arrived in the window, whenever they were sent.
    arrived: u64,
    /// By sender and receiver.
    flows: BTreeMap<[HostId; 2], Flow>,
}

#[derive(Default)]
struct Flow {
    sends: Pace,
    arrivals: Pace,
    /// The first arrival of data in the window, and the latest at any time.
    first_arrival: Option<Time>,
    last_arrival: Option<Time>,
    longest_gap: Duration,
    /// Whether it sent data in the window.
    is_live: bool,
    /// Whether some arrivals may have gone unnoticed.
    has_doubts: bool,
}

impl TrialAggregator {
    /// Sets the summary's counts too. The hosts' packets must be complete.
    pub(super) fn count_packets(
        &mut self,
        summary: &mut Row,
        trial: &Trial,
        context: &TrialContext,
    ) -> io::Result<()> {
        let Self { packets, marks, roles, timeline, sample_file, .. } = self;
        let (ports, window) =
            (ServerPorts::of(packets), Time(0)..Time(0) + trial.scenario.duration);
        let is_marked = |host: &HostId| {
            context.clocks.contains_key(host)
                && packets.hosts.get(host).is_some_and(|it| !it.lacks_marks)
        };
        let key_of = |flow: &FlowKey, [from, to]: [HostId; 2]| EdgeKey {
            kind: Kind::Time(Series::PacketDelay),
            from: roles.at_port(from, flow.protocol, flow.from.1),
            to: roles.at_port(to, flow.protocol, flow.to.1),
            port: Some(ports.of_flow(flow)),
            protocol: Some(flow.protocol),
            preset: None,
        };
        let (mut edges, mut keys) = (BTreeMap::<EdgeKey, PacketEdge>::new(), BTreeMap::new());
        let mut exchanges = Exchanges::default();
        let matcher = Matcher {
            marks,
            clocks: &context.clocks,
            clock_error: context.clock_error.unwrap_or(UNKNOWN_CLOCK_ERROR),
            members: packets.group_members(),
            has_duplicates: context.network.links().any(|link| !link.duplicate.is_zero()),
            is_settled: packets.is_settled,
        };
        matcher.run(|packet| {
            let Packet { flow, hosts: hosts @ [from, to], sent, arrival, doubt, .. } = packet;
            if !hosts.iter().all(is_marked) {
                return Ok(());
            }
            let key = keys.entry((flow, to)).or_insert_with(|| key_of(&flow, hosts));
            if !edges.contains_key(key) {
                edges.insert(key.clone(), PacketEdge::default());
            }
            edges.get_mut(key).expect("it was added").add(
                &packet,
                roles.preset(hosts.map(Some)),
                trial,
            );
            exchanges.add(&packet, key, window.end);
            if !window.contains(&sent) {
                return Ok(());
            }
            let (is_lost, path) = (arrival.is_none() && doubt.is_none(), StageId::Path(from, to));
            // A shaper reports its own drops.
            if is_lost && !context.network.needs_shaper(path) {
                let link = super::link::stage_name(path, &trial.scenario.hosts);
                timeline.line(Track::Drops, &link).add(
                    Step::at(sent.since(Time(0))),
                    1.0,
                    hosts.map(Some),
                );
            }
            let Some(file) = sample_file else { return Ok(()) };
            let known = if is_lost { OutcomeKind::Unanswered } else { OutcomeKind::Answered };
            let span = sent..arrival.map_or(sent, |(at, _)| at);
            file.add_request(
                Series::PacketDelay,
                from,
                Some(to),
                span,
                doubt.map_or(known, OutcomeKind::Unknown),
            )
        })?;
        for (flow, counts) in packets.hosts.values().flat_map(|it| &it.sent) {
            if let (Endpoint::Host(from), Endpoint::Host(to)) = (flow.from.0, flow.to.0)
                && [paddlebench_control::TCP, UDP].contains(&flow.protocol)
                && let Some(host) = [from, to].into_iter().find(|host| !is_marked(host))
            {
                let edge = edges.entry(key_of(flow, [from, to])).or_default();
                edge.add_unknown(host, (Doubt::TooManyPackets, counts.packets_in_window));
            }
        }
        for (key, server) in exchanges.unanswered() {
            if !roles.is_killed_for_good(server, trial) {
                let row = &mut edges.entry(key.clone()).or_default().delays.row;
                row.set_text(column::UNANSWERED_BY, trial.scenario.hosts.name(server));
            }
        }
        add_socket_drops(&mut edges, packets, roles);
        forget_finished_flows(&mut edges);
        add_silent_hosts(&mut edges, roles, trial);
        let (mut count, mut drops) = (0, 0);
        for (key, mut edge) in edges {
            edge.close(&self.roles, trial);
            let PacketEdge { mut delays, gaps, arrived, .. } = edge;
            (count, drops) = (count + delays.count(), drops + delays.tally.failed);
            delays
                .row
                .set(column::RATE_PER_S, arrived as f64 / trial.scenario.duration.as_secs_f64());
            for (series, operations) in [(Series::PacketDelay, delays), (Series::PacketGap, gaps)] {
                if operations.times.count() > 0 {
                    self.histograms.add(HistogramId::All(series), &operations.times);
                }
                self.edges
                    .0
                    .insert(EdgeKey { kind: Kind::Time(series), ..key.clone() }, operations);
            }
        }
        if count > 0 {
            summary.set(column::PACKET_COUNT, count);
            summary.set(column::PACKET_DROPS, drops);
        }
        Ok(())
    }
}

impl PacketEdge {
    fn add(&mut self, packet: &Packet, preset: Option<&str>, trial: &Trial) {
        let &Packet { hosts, sent, is_data, arrival, doubt, .. } = packet;
        let (window, flow) =
            (Time(0)..Time(0) + trial.scenario.duration, self.flows.entry(hosts).or_default());
        // A game that dies in the warm-up owes packets. A download that ends there does not.
        let lead = if packet.flow.protocol == UDP { trial.scenario.warmup } else { Duration::ZERO };
        let (paced, step) =
            (window.start - lead..window.end, |time: Time| Step::at(time.since(window.start)));
        if is_data && paced.contains(&sent) {
            flow.sends.add(sent);
        }
        if window.contains(&sent) {
            flow.is_live |= is_data;
            self.delays.with_preset(preset, |delays| match (doubt, arrival) {
                (Some(doubt), _) => delays.add_unknown(hosts[0], (doubt, 1)),
                (None, Some((at, _))) => {
                    delays.add_time(step(sent), at.since(sent), hosts.map(Some))
                }
                (None, None) => delays.add_failure(step(sent), hosts.map(Some)),
            });
            if let Some(doubt @ Doubt::Unmatched) = doubt.filter(|_| is_data && arrival.is_none()) {
                flow.has_doubts = true;
                self.gaps.add_unknown(hosts[0], (doubt, 1));
            }
        }
        self.arrived += u64::from(arrival.is_some_and(|(at, _)| window.contains(&at)));
        let Some((at, true)) = arrival.filter(|(at, _)| *at < window.end) else { return };
        if paced.contains(&at) {
            flow.arrivals.add(at);
        }
        if let Some(previous) = flow.last_arrival.replace(at).filter(|it| window.contains(it)) {
            flow.longest_gap = flow.longest_gap.max(at.since(previous));
            self.gaps.with_preset(preset, |it| {
                it.add_time(step(previous), at.since(previous), hosts.map(Some))
            });
        } else if window.contains(&at) {
            flow.first_arrival = Some(at);
        }
    }

    fn add_unknown(&mut self, host: HostId, unknown: (Doubt, u64)) {
        self.delays.add_unknown(host, unknown);
        self.gaps.add_unknown(host, unknown);
    }

    /// Accounts for the silences at the two ends of the window.
    fn close(&mut self, roles: &Roles, trial: &Trial) {
        let end = Time(0) + trial.scenario.duration;
        let may_stop =
            roles.hosts().any(|host| roles.has(host, |mode| *mode == RunMode::UntilExit));
        let sends = Pace::busiest(self.flows.values().map(|it| &it.sends));
        let arrivals = Pace::busiest(self.flows.values().map(|it| &it.arrivals));
        for (&hosts, flow) in self.flows.iter().filter(|(_, it)| !it.has_doubts) {
            let last = flow.last_arrival.unwrap_or_default().max(Time(0));
            let ends =
                flow.first_arrival.map(|first| Time(0)..first).into_iter().chain([last..end]);
            // Each is only a part of a gap, so it says something only if no whole one is as long.
            for silence in ends.filter(|it| !may_stop && it.end.since(it.start) > flow.longest_gap)
            {
                let step = Step::at(silence.start.since(Time(0)));
                self.gaps.with_preset(roles.preset(hosts.map(Some)), |it| {
                    it.add_time(step, silence.end.since(silence.start), hosts.map(Some))
                });
            }
            if !hosts.iter().any(|host| roles.is_killed_for_good(*host, trial)) {
                let end = (!may_stop).then_some(end);
                let own = if flow.is_live { flow.sends } else { Pace::default() };
                own.owed(&sends, end)
                    .into_iter()
                    .for_each(|it| self.delays.add_unknown(hosts[0], it));
                let busiest = if flow.arrivals.count() == 0 { &sends } else { &arrivals };
                flow.arrivals
                    .owed(busiest, end)
                    .into_iter()
                    .for_each(|it| self.gaps.add_unknown(hosts[0], it));
            }
        }
    }
}

/// The kernel counts the datagrams that reached a host and none of its sockets, and does not say which.
fn add_socket_drops(
    edges: &mut BTreeMap<EdgeKey, PacketEdge>,
    packets: &PacketRecords,
    roles: &Roles,
) {
    const ICMP: [u8; 2] = [1, 58];
    const MOST: f64 = 0.999;
    for (&host, flows) in &packets.hosts {
        // Loopback counts too, but only a refusal to another host is seen. A program that is to exit leaves
        // a closed port behind.
        let has_refused = flows
            .sent
            .iter()
            .any(|(key, it)| ICMP.contains(&key.protocol) && it.packets_in_window > 0);
        let [at_full, at_closed] = flows.socket_drops;
        let dropped = at_full
            + if has_refused && !roles.has(host, RunMode::is_timed) { at_closed } else { 0 };
        let arrived = |edge: &PacketEdge| -> u64 {
            edge.flows
                .iter()
                .filter(|(hosts, _)| hosts[1] == host)
                .map(|(_, it)| it.arrivals.count())
                .sum()
        };
        for (_, edge) in
            edges.iter_mut().filter(|(key, edge)| key.protocol == Some(UDP) && arrived(edge) > 0)
        {
            // They are among the done too, so this many more make up the same share of all.
            let share = (dropped as f64 / edge.arrived.max(1) as f64).min(MOST);
            let unknown = edge.arrived as f64 * share / (1.0 - share);
            edge.add_unknown(host, (Doubt::SocketDrops, unknown.ceil() as u64));
        }
    }
}

/// Keeps the flows that owe data in the window. A few packets in the warm-up, such as a search for a
/// server, owe none unless the other end talks on.
fn forget_finished_flows(edges: &mut BTreeMap<EdgeKey, PacketEdge>) {
    let live = edges.iter().flat_map(|(key, edge)| {
        edge.flows.iter().filter(|(_, flow)| flow.is_live).map(|(hosts, _)| (*hosts, key.port))
    });
    let live = BTreeSet::from_iter(live);
    for (key, edge) in edges {
        edge.flows.retain(|&[from, to], flow| {
            let is_awaited = flow.sends.count() > 0 && live.contains(&([to, from], key.port));
            flow.is_live || flow.sends.is_steady() || is_awaited
        });
    }
}

/// A host owes the flows that the other hosts of its role have, unless it only waits to be asked.
fn add_silent_hosts(edges: &mut BTreeMap<EdgeKey, PacketEdge>, roles: &Roles, trial: &Trial) {
    // By the two roles: the hosts at each end, and the edge with the busiest flow.
    let mut between = BTreeMap::new();
    for (key, edge) in edges.iter() {
        for (hosts, flow) in &edge.flows {
            let (ends, busiest) = between
                .entry(hosts.map(|it| roles.all(it)))
                .or_insert(([const { BTreeSet::new() }; 2], (0, key)));
            ends.iter_mut().zip(hosts).for_each(|(end, host)| _ = end.insert(*host));
            *busiest = (flow.sends.count(), key).max(*busiest);
        }
    }
    let mut owed = Vec::new();
    for (names, (ends, (count, key))) in between {
        // One program on every host may well make one of them a server.
        let is_one_sided = names[0] == names[1] && ends.iter().any(|end| end.len() == 1);
        for (name, end) in names.iter().zip(&ends).filter(|_| !is_one_sided) {
            let others =
                roles.hosts().filter(|host| !end.contains(host) && roles.all(*host) == *name);
            let silent = others.filter(|host| {
                !roles.has(*host, RunMode::listens) && !roles.is_killed_for_good(*host, trial)
            });
            owed.extend(silent.map(|host| (key.clone(), host, count)));
        }
    }
    for (key, host, count) in owed {
        edges.entry(key).or_default().add_unknown(host, (Doubt::Silent, count));
    }
}
