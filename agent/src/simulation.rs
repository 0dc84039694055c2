//! Every host's node, joined by the link model and run in virtual time. The code that plays and
//! records is the very code of a real run; only the sockets and the clock are replaced.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use paddlebench_netcode::{HostId, Setup, Tick, Time};
use paddlebench_netem::{Counters, DelayLine, Link};

use crate::clock::as_span;
use crate::control::{LinkCounters, Membership, Origin, Preparation, Reply, Schedule};
use crate::node::Node;
use crate::transport::{IP_AND_UDP_HEADERS, Wire};
use crate::{Credentials, Token};

const TO_CONNECT: Duration = Duration::from_secs(3600);
/// Virtual time that passes in one call of `advance`.
const STRIDE: Duration = Duration::from_millis(50);

type Direction = (HostId, HostId);

/// One trial to simulate.
pub struct World {
    pub protocol: String,
    pub setup: Setup,
    /// Each direction of the layout, with its seed.
    pub links: BTreeMap<Direction, (Link, u64)>,
    /// By host.
    pub phases: Vec<Duration>,
    pub window: std::ops::Range<Tick>,
    pub drain: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Actor {
    // At equal times an arrival comes before a timer.
    Line(usize),
    Node(HostId),
}

pub struct Simulation {
    world: World,
    now: Time,
    nodes: BTreeMap<HostId, Node>,
    network: Network,
    /// The start and the end of the window, and the lines' counters at each as it passes.
    window: [Time; 2],
    readings: Vec<Vec<Counters>>,
}

struct Network {
    /// In the order of their directions.
    lines: Vec<(Direction, DelayLine<Vec<u8>>)>,
    agenda: BinaryHeap<Reverse<(Time, Actor)>>,
    /// Each actor's earliest entry in the agenda; any other is stale.
    booked: Vec<Option<Time>>,
}

struct Uplink<'a> {
    network: &'a mut Network,
    from: HostId,
    now: Time,
}

impl Simulation {
    /// What two hosts' software adds to a packet, about as on namespaces with the user-space
    /// shaper. It is small, but it decides whether a wait of six 25 ms hops beats a 150 ms timer.
    pub const HOP: Duration = Duration::from_micros(100);

    /// Connects the hosts with loss off, as a real trial does, and starts them.
    pub fn new(world: World) -> Result<Self, Box<dyn Error>> {
        let addresses = HostId::all(world.phases.len()).map(address).collect();
        let mut member =
            Membership { me: HostId(0), addresses, credentials: Credentials::generate()? };
        let (token, mut nodes) = (Token::generate()?, BTreeMap::new());
        for me in world.setup.layout.hosts() {
            member.me = me;
            let preparation = Preparation {
                protocol: world.protocol.clone(),
                setup: Setup { me, ..world.setup.clone() },
                token,
            };
            nodes.insert(me, Node::new(&member, preparation, None)?);
        }
        let lines = world
            .links
            .iter()
            .map(|(ends, (link, seed))| (*ends, DelayLine::new(link.lossless(), *seed)));
        let booked = vec![None; world.links.len() + world.phases.len()];
        let network = Network { lines: lines.collect(), agenda: BinaryHeap::new(), booked };
        let mut simulation = Self {
            world,
            now: Time(0),
            nodes,
            network,
            window: [Time(0); 2],
            readings: Vec::new(),
        };
        simulation.each_node(|node| node.dial(Time(0)));
        while simulation.nodes.values().any(|node| !node.unconnected().is_empty()) {
            if simulation.now > Time(0) + TO_CONNECT {
                return Err("the hosts could not connect over these links".into());
            }
            simulation.run_until(simulation.now + STRIDE, &mut |_, _| {});
        }
        simulation.start();
        Ok(simulation)
    }

    /// Runs a little further, and says whether there is more to run.
    pub fn advance(&mut self, records: &mut dyn FnMut(HostId, Reply)) -> bool {
        let edge = self.window.get(self.readings.len()).copied();
        self.run_until(edge.map_or(self.now + STRIDE, |edge| edge.min(self.now + STRIDE)), records);
        if edge == Some(self.now) {
            self.readings.push(self.network.counters());
        }
        let deadline = self.window[1] + 4 * self.world.setup.tick_rate.period() + self.world.drain;
        self.readings.len() < 2
            || (self.now < deadline && !self.nodes.values().all(Node::is_drained))
    }

    /// Gives what an agent would in answer to `Collect`.
    pub fn finish(self, records: &mut dyn FnMut(HostId, Reply)) {
        let whole = self.network.counters();
        for (host, mut node) in self.nodes {
            let Some(last) = node.finish() else { continue };
            last.slices.into_iter().for_each(|slice| records(host, Reply::Slice(Box::new(slice))));
            last.pairs.into_iter().for_each(|pair| records(host, Reply::Pair(Box::new(pair))));
            let own = self
                .world
                .links
                .iter()
                .enumerate()
                .filter(|(_, (ends, (link, _)))| ends.0 == host && link.is_shaped());
            let counters = own.map(|(at, _)| LinkCounters {
                window: self.readings[1][at].since(self.readings[0][at]),
                whole: whole[at],
            });
            records(host, Reply::Record(Box::new(last.host), counters.collect()));
        }
    }

    fn start(&mut self) {
        for ((_, line), (link, seed)) in
            self.network.lines.iter_mut().zip(self.world.links.values())
        {
            line.change(*link, *seed);
        }
        let origins = self
            .world
            .phases
            .iter()
            .map(|phase| Origin { first_tick: self.now + *phase, skew: 0.0 });
        let schedule = Schedule {
            origins: origins.collect(),
            window: self.world.window.clone(),
            spin: Duration::ZERO,
        };
        self.window = [schedule.window.start, schedule.window.end]
            .map(|tick| self.now + self.world.setup.tick_rate.offset(tick));
        self.each_node(|node| _ = node.start(schedule.clone()));
    }

    fn each_node(&mut self, act: impl Fn(&mut Node)) {
        for (host, node) in &mut self.nodes {
            act(node);
            self.network.book(Actor::Node(*host), Some(self.now));
        }
    }

    fn run_until(&mut self, end: Time, records: &mut dyn FnMut(HostId, Reply)) {
        while let Some((now, actor)) = self.network.next_until(end) {
            let host = match actor {
                Actor::Node(host) => host,
                Actor::Line(index) => self.network.lines[index].0.1,
            };
            let Some(node) = self.nodes.get_mut(&host) else { continue };
            if let Actor::Line(index) = actor {
                let ((from, _), line) = &mut self.network.lines[index];
                while let Some((_, datagram)) = line.poll_release(as_span(now)) {
                    node.handle_datagram(now, address(*from).into(), &datagram);
                }
                self.network.book_line(index);
                // The node acts once all of this instant's arrivals are in.
                self.network.book(Actor::Node(host), Some(now));
                continue;
            }
            node.advance(now, &mut Uplink { network: &mut self.network, from: host, now });
            while let Some(slice) = node.poll_slice(now) {
                records(host, Reply::Slice(Box::new(slice)));
            }
            let next = node.next_tick().into_iter().chain(node.poll_timeout()).min();
            self.network.book(actor, next.map(|next| next.max(Time(now.0 + 1))));
        }
        self.now = end;
    }
}

impl Network {
    fn slot(&mut self, actor: Actor) -> &mut Option<Time> {
        match actor {
            Actor::Line(index) => &mut self.booked[index],
            Actor::Node(host) => &mut self.booked[self.lines.len() + host.index()],
        }
    }

    fn book(&mut self, actor: Actor, time: Option<Time>) {
        if let Some(time) = time.filter(|time| self.slot(actor).is_none_or(|booked| *time < booked))
        {
            *self.slot(actor) = Some(time);
            self.agenda.push(Reverse((time, actor)));
        }
    }

    fn book_line(&mut self, index: usize) {
        self.book(Actor::Line(index), self.lines[index].1.poll_timeout().map(|due| Time(0) + due));
    }

    fn next_until(&mut self, end: Time) -> Option<(Time, Actor)> {
        loop {
            let Reverse((time, actor)) = *self.agenda.peek().filter(|next| next.0.0 < end)?;
            self.agenda.pop();
            if self.slot(actor).take_if(|booked| *booked == time).is_some() {
                return Some((time, actor));
            }
        }
    }

    fn counters(&self) -> Vec<Counters> {
        self.lines.iter().map(|(_, line)| line.counters()).collect()
    }
}

impl Wire for Uplink<'_> {
    fn send(&mut self, to: SocketAddr, datagram: &[u8]) {
        let ends = (self.from, HostId(to.port() - 1));
        if let Ok(index) = self.network.lines.binary_search_by_key(&ends, |(ends, _)| *ends) {
            let size = IP_AND_UDP_HEADERS + datagram.len();
            self.network.lines[index].1.handle_packet(
                as_span(self.now + Simulation::HOP),
                datagram.to_vec(),
                size,
            );
            self.network.book_line(index);
        }
    }
}

/// Only a name: nothing is ever sent to it.
fn address(host: HostId) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::LOCALHOST, host.0 + 1)
}
