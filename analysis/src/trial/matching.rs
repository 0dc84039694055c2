//! Pairs each packet's mark at its sender with that at its receiver.
//!
//! Packets with the same digest are paired in order. That is right unless one of them is lost or
//! duplicated, which shows only later, so a first pass finds the pairs of hosts where it went wrong.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::time::Duration;

use paddlebench_control::{FlowKey, PacketMark};
use paddlebench_model::{Doubt, Endpoint, HostId};
use paddlebench_netcode::Time;

use super::WindowClock;
use super::host_spool::HostSpool;

/// A packet that has not arrived after this long is taken to be lost.
const HORIZON: Duration = Duration::from_secs(30);
/// Marks are sorted in batches of this length. None is further out of order.
const BATCH: Duration = Duration::from_millis(500);

/// One packet to one receiver. Its times count from the start of the window.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packet {
    /// As its sender saw it.
    pub(super) flow: FlowKey,
    pub(super) hosts: [HostId; 2],
    pub(super) sent: Time,
    /// Whether its sender had just written it.
    pub(super) is_data: bool,
    /// When it arrived, and whether its receiver could then read it.
    pub(super) arrival: Option<(Time, bool)>,
    /// Why its time or its loss is not certain.
    pub(super) doubt: Option<Doubt>,
    /// Whether another with its digest was under way at the same time.
    has_twin: bool,
}

pub(super) struct Matcher<'a> {
    pub(super) marks: &'a HostSpool<PacketMark>,
    pub(super) clocks: &'a BTreeMap<HostId, WindowClock>,
    /// An arrival may seem to come this long before its sending.
    pub(super) clock_error: Duration,
    /// By sender and group, the hosts that got any of those packets.
    pub(super) members: BTreeMap<(Endpoint, Endpoint), Vec<HostId>>,
    /// Whether a link sends some packets twice.
    pub(super) has_duplicates: bool,
    /// Whether no packet was on its way at the end.
    pub(super) is_settled: bool,
}

/// What the first pass found between two hosts.
#[derive(Default)]
struct Findings {
    are_twins_mixed_up: bool,
    /// The arrivals in the window that match nothing.
    strays: u64,
    /// When the last packet that arrived was sent.
    last_arrived: Option<Time>,
}

impl Matcher<'_> {
    /// Passes on every packet. Those that arrived come in the order of their arrival.
    pub(super) fn run(&self, mut handle: impl FnMut(Packet) -> io::Result<()>) -> io::Result<()> {
        let mut findings: BTreeMap<[HostId; 2], Findings> = BTreeMap::new();
        let strays = self.pass(&mut |packet| {
            let found = findings.entry(packet.hosts).or_default();
            found.are_twins_mixed_up |=
                packet.has_twin && (packet.arrival.is_none() || self.has_duplicates);
            found.last_arrived = found.last_arrived.max(packet.arrival.map(|_| packet.sent));
            Ok(())
        })?;
        for (hosts, count) in strays.into_iter().filter(|_| !self.has_duplicates) {
            findings.entry(hosts).or_default().strays = count;
        }
        self.pass(&mut |packet| {
            let found = findings.entry(packet.hosts).or_default();
            let doubt = match packet.arrival {
                _ if packet.has_twin && found.are_twins_mixed_up => Some(Doubt::Unmatched),
                Some(_) => None,
                None if found.strays > 0 && packet.sent >= Time(0) => {
                    found.strays -= 1;
                    Some(Doubt::Unmatched)
                }
                None => (!self.is_settled && Some(packet.sent) > found.last_arrived)
                    .then_some(Doubt::InFlight),
            };
            handle(Packet { doubt, ..packet })
        })
        .map(drop)
    }

    /// Returns the number of strays for each pair of hosts.
    fn pass(
        &self,
        handle: &mut dyn FnMut(Packet) -> io::Result<()>,
    ) -> io::Result<BTreeMap<[HostId; 2], u64>> {
        let mut under_way: HashMap<([HostId; 2], u64), VecDeque<Packet>> = HashMap::new();
        let (mut strays, mut next_sweep) = (BTreeMap::new(), Time(i64::MIN));
        self.in_order(|host, PacketMark { time, flow, digest, is_data }| {
            let Endpoint::Host(from) = flow.from.0 else { return Ok(()) };
            if from == host {
                let receivers = match &flow.to.0 {
                    Endpoint::Host(to) => std::slice::from_ref(to),
                    group => {
                        self.members.get(&(flow.from.0, *group)).map_or(&[][..], Vec::as_slice)
                    }
                };
                for hosts in receivers.iter().map(|to| [from, *to]) {
                    let alike = under_way.entry((hosts, digest)).or_default();
                    let has_twin = alike.back_mut().map(|twin| twin.has_twin = true).is_some();
                    alike.push_back(Packet {
                        flow,
                        hosts,
                        sent: time,
                        is_data,
                        arrival: None,
                        doubt: None,
                        has_twin,
                    });
                }
            } else if let Some(mut alike) = under_way.remove(&([from, host], digest)) {
                let first = alike.pop_front().expect("no empty queue is kept");
                under_way.extend((!alike.is_empty()).then_some((([from, host], digest), alike)));
                handle(Packet { arrival: Some((time, is_data)), ..first })?;
            } else if time >= Time(0) {
                *strays.entry([from, host]).or_default() += 1;
            }
            if time < next_sweep {
                return Ok(());
            }
            next_sweep = time + HORIZON / 4;
            give_up(&mut under_way, time - HORIZON, handle)
        })?;
        give_up(&mut under_way, Time(i64::MAX), handle).map(|()| strays)
    }

    /// All hosts' marks, on the window's clock, with each sending before its arrival.
    fn in_order(
        &self,
        mut handle: impl FnMut(HostId, PacketMark) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut sources = Vec::new();
        for (&host, clock) in self.clocks {
            sources.push((host, clock, self.marks.read(host)?, Time(i64::MIN)));
        }
        let mut batch: Vec<(Time, HostId, PacketMark)> = Vec::new();
        // Whichever host has been read least far is read on, so that all stay abreast.
        let mut sorted_until = Time(i64::MIN);
        loop {
            let behind = (0..sources.len()).min_by_key(|at| sources[*at].3);
            let known_until = behind.map_or(Time(i64::MAX), |at| {
                Time(sources[at].3.0.saturating_sub((BATCH + self.clock_error).as_nanos() as i64))
            });
            if known_until > sorted_until + BATCH {
                batch.sort_by_key(|(order, ..)| *order);
                let ready = batch.partition_point(|(order, ..)| *order < known_until);
                batch.drain(..ready).try_for_each(|(_, host, mark)| handle(host, mark))?;
                sorted_until = known_until;
            }
            let Some(behind) = behind else { return Ok(()) };
            let (host, clock, batches, read_until) = &mut sources[behind];
            let Some(marks) = batches.next().transpose()? else {
                drop(sources.swap_remove(behind));
                continue;
            };
            for mark in marks {
                let time = clock.offset(mark.time);
                let is_sent = mark.flow.from.0 == Endpoint::Host(*host);
                batch.push((
                    if is_sent { time - self.clock_error } else { time },
                    *host,
                    PacketMark { time, ..mark },
                ));
                *read_until = time;
            }
        }
    }
}

/// Passes on the packets that were sent before this time and have not arrived.
fn give_up(
    under_way: &mut HashMap<([HostId; 2], u64), VecDeque<Packet>>,
    before: Time,
    handle: &mut dyn FnMut(Packet) -> io::Result<()>,
) -> io::Result<()> {
    let mut lost = Vec::new();
    under_way.retain(|_, alike| {
        lost.extend(alike.drain(..alike.partition_point(|it| it.sent < before)));
        !alike.is_empty()
    });
    lost.sort_by_key(|packet| packet.sent);
    lost.into_iter().try_for_each(handle)
}

#[cfg(test)]
mod tests {
    use paddlebench_control::UDP;
    use proptest::prelude::*;

    use super::*;

    const HOSTS: [HostId; 2] = [HostId(0), HostId(1)];

    /// Each packet is a digest and its delay in ms, if it arrives. They are sent 10 ms apart.
    fn matched(packets: &[(u64, Option<i64>)], is_settled: bool) -> Vec<Packet> {
        let [from, to] = HOSTS.map(|host| (Endpoint::Host(host), 7));
        let mark = |ms: i64, digest| PacketMark {
            time: Time(ms * 1_000_000),
            flow: FlowKey { from, to, protocol: UDP },
            digest,
            is_data: true,
        };
        let timed = || (0..).step_by(10).zip(packets);
        let mut arrivals = Vec::from_iter(
            timed().filter_map(|(ms, (digest, delay))| Some(mark(5000 + ms + (*delay)?, *digest))),
        );
        arrivals.sort_by_key(|it| it.time);
        let sends = Vec::from_iter(timed().map(|(ms, (digest, _))| mark(ms, *digest)));
        let mut marks = HostSpool::new(&std::env::temp_dir());
        for (host, all) in [(HOSTS[0], sends), (HOSTS[1], arrivals)] {
            all.chunks(7).for_each(|batch| marks.add(host, batch).unwrap());
        }
        // The receiver's clock is 5 s ahead.
        let clocks = [(HOSTS[0], 0), (HOSTS[1], 5_000_000_000)]
            .map(|(host, start)| (host, WindowClock { start: Time(start), skew: 0.0 }));
        let matcher = Matcher {
            marks: &marks,
            clocks: &clocks.into(),
            clock_error: Duration::ZERO,
            members: BTreeMap::new(),
            has_duplicates: false,
            is_settled,
        };
        let mut found = Vec::new();
        matcher
            .run(|packet| {
                found.push(packet);
                Ok(())
            })
            .unwrap();
        found.sort_by_key(|packet| packet.sent);
        found
    }

    fn delay_ms(packet: &Packet) -> Option<i64> {
        packet.arrival.map(|(at, _)| (at.0 - packet.sent.0) / 1_000_000)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn distinct_packets_get_their_own_delays_in_any_order(delays in prop::collection::vec(prop::option::of(1..3000i64), 1..400)) {
            let found = matched(&Vec::from_iter((0..).zip(delays.iter().copied())), true);
            prop_assert_eq!(Vec::from_iter(found.iter().map(delay_ms)), delays);
            prop_assert!(found.iter().all(|it| it.doubt.is_none()));
        }

        #[test]
        fn equal_packets_are_right_or_in_doubt(packets in prop::collection::vec((0..4u64, prop::option::weighted(0.97, Just(45))), 1..100)) {
            let found = matched(&packets, true);
            prop_assert_eq!(found.len(), packets.len());
            let has_loss = packets.iter().any(|it| it.1.is_none());
            for (packet, (_, truth)) in found.iter().zip(packets) {
                let is_right = if packet.doubt.is_some() { has_loss } else { delay_ms(packet) == truth };
                prop_assert!(is_right);
            }
        }
    }

    #[test]
    fn only_the_last_packets_can_be_still_on_their_way() {
        let found = matched(&[(1, None), (2, Some(5)), (3, None)], false);
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| it.doubt)),
            [None, None, Some(Doubt::InFlight)]
        );
    }
}
