//! One simulated host: its node, and the delay lines of the links that it shapes.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use paddlebench_control::Slice;
use paddlebench_model::{Ecn, Link, LinkSchedule, Plan, Stage, StageCounters, StageId};
use paddlebench_netcode::{HostId, Layout, Time};
use paddlebench_netem::DelayLines;

use super::Simulation;
use crate::clock::as_span;
use crate::node::Node;
use crate::transport::{DatagramSender, datagram_headers};

/// A datagram with its sender and its ECN field.
type Datagram = (SocketAddr, Vec<u8>, Ecn);

pub(super) struct SimulatedHost {
    pub(super) node: Node,
    /// When the node next has to run.
    pub(super) timer: Option<Time>,
    pub(super) outgoing: Outgoing,
    /// Its stage, and a second set of the plan's lines of which only that is used.
    downlink: Option<(usize, DelayLines<Datagram>)>,
    /// What will reach the host in this round, and when.
    pub(super) arrivals: Vec<(Time, Datagram)>,
    pub(super) slices: Vec<Slice>,
    /// The plan's stages. The lines after those carry unshaped paths.
    stages: Vec<Stage>,
    /// The least time that a datagram spends on the links that start here.
    pub(super) shortest_delay: Duration,
}

pub(super) struct Outgoing {
    address: SocketAddr,
    now: Time,
    lines: DelayLines<Datagram>,
    paths: BTreeMap<HostId, usize>,
    /// The host that each stage leads to.
    receivers: Vec<HostId>,
}

impl SimulatedHost {
    pub(super) fn new(
        me: HostId,
        address: SocketAddr,
        node: Node,
        layout: &Layout,
        mut plan: Plan,
    ) -> Self {
        let stages = plan.stages.clone();
        let mut paths = BTreeMap::from_iter(plan.paths().map(|(at, peer)| (peer, at)));
        for neighbour in layout.neighbours(me) {
            paths.entry(neighbour).or_insert_with(|| {
                plan.push(
                    StageId::Path(me, neighbour),
                    Link::default(),
                    &LinkSchedule::default(),
                    0,
                );
                plan.stages.len() - 1
            });
        }
        let mut receivers = vec![me; plan.stages.len()];
        for (to, stage) in &paths {
            receivers[*stage] = *to;
        }
        // A line that changes, or that another feeds, must not be read ahead of what enters it.
        let is_simple = !plan.has_changes() && plan.uplink().is_none();
        let delays = paths.values().map(|stage| plan.stages[*stage].link.shortest_delay());
        Self {
            node,
            timer: None,
            shortest_delay: delays.min().filter(|_| is_simple).unwrap_or_default(),
            outgoing: Outgoing {
                address,
                now: Time(0),
                lines: DelayLines::new(&plan),
                paths,
                receivers,
            },
            downlink: plan.downlink().map(|stage| (stage, DelayLines::new(&plan))),
            arrivals: Vec::new(),
            slices: Vec::new(),
            stages,
        }
    }

    /// Switches loss on, and sets the moment that schedules count from.
    pub(super) fn impair(&mut self, epoch: Time) {
        let links = Vec::from_iter(self.stages.iter().map(|stage| stage.link));
        self.each_lines(|lines| {
            lines.change(&links);
            lines.start_schedules(as_span(epoch));
        });
    }

    pub(super) fn counters(&self) -> BTreeMap<StageId, StageCounters> {
        let mut all = self.outgoing.lines.counters();
        if let Some((stage, lines)) = &self.downlink {
            all[*stage] = lines.counters()[*stage];
        }
        self.stages.iter().map(|stage| stage.id).zip(all).collect()
    }

    /// When anything next happens here.
    pub(super) fn next_event(&self) -> Option<Time> {
        let release = self.outgoing.lines.poll_timeout().map(|due| Time(0) + due);
        release.into_iter().chain(self.next_turn()).min()
    }

    /// Runs the node through its timers and its arrivals before `end`.
    pub(super) fn play_until(&mut self, end: Time) {
        // Of arrivals at one instant, the earlier sender's comes first. The next is the last.
        self.arrivals.sort_by_key(|(time, _)| *time);
        self.arrivals.reverse();
        while let Some(now) = self.next_turn().filter(|time| *time < end) {
            while let Some((from, bytes, ecn)) = self.poll_arrival(now) {
                self.node.handle_datagram(now, from, &bytes, ecn);
                // The node acts once all of this instant's arrivals are in.
                self.timer = Some(now);
            }
            if self.timer != Some(now) {
                continue;
            }
            self.outgoing.now = now;
            self.node.advance(now, &mut self.outgoing);
            if let Some(work) = self.node.poll_recording(now) {
                work.run(|slice| self.slices.push(slice));
            }
            let next = self.node.next_tick().into_iter().chain(self.node.poll_timeout()).min();
            self.timer = next.map(|next| next.max(Time(now.0 + 1)));
        }
    }

    fn next_turn(&self) -> Option<Time> {
        let release = self.downlink.as_ref().and_then(|(_, lines)| lines.poll_timeout());
        let arrival = self.arrivals.last().map(|(time, _)| *time);
        [self.timer, arrival, release.map(|due| Time(0) + due)].into_iter().flatten().min()
    }

    fn poll_arrival(&mut self, now: Time) -> Option<Datagram> {
        let mut next =
            || self.arrivals.pop_if(|(time, _)| *time <= now).map(|(_, datagram)| datagram);
        let Some((stage, lines)) = &mut self.downlink else { return next() };
        loop {
            if let Some((.., (from, bytes, _), ecn)) = lines.poll_release(as_span(now)) {
                return Some((from, bytes, ecn));
            }
            let datagram @ (.., ecn) = next()?;
            let size = datagram_headers(datagram.0) + datagram.1.len();
            lines.handle_packet(as_span(now), *stage, datagram, size, ecn);
        }
    }

    fn each_lines(&mut self, act: impl Fn(&mut DelayLines<Datagram>)) {
        act(&mut self.outgoing.lines);
        self.downlink.iter_mut().for_each(|(_, lines)| act(lines));
    }
}

impl Outgoing {
    /// The next datagram that reaches its receiver before `end`, with that receiver and the time.
    pub(super) fn poll_release(&mut self, end: Time) -> Option<(HostId, (Time, Datagram))> {
        let (due, stage, (from, bytes, _), ecn) =
            self.lines.poll_release(as_span(Time(end.0 - 1)))?;
        Some((self.receivers[stage], (Time(0) + due, (from, bytes, ecn))))
    }
}

impl DatagramSender for Outgoing {
    fn send(&mut self, to: SocketAddr, datagram: &[u8], ecn: Ecn) {
        if let Some(&path) = self.paths.get(&host_at(to)) {
            let (entry, size) =
                (as_span(self.now + Simulation::HOP), datagram_headers(to) + datagram.len());
            self.lines.handle_packet(
                entry,
                path,
                (self.address, datagram.to_vec(), ecn),
                size,
                ecn,
            );
        }
    }
}

fn host_at(address: SocketAddr) -> HostId {
    HostId(address.port() - 1)
}
