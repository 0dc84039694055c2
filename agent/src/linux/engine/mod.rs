//! An engine drives one host's sockets, protocol and user-space shaper. It runs on a timed thread,
//! perhaps beside other hosts' engines, and so never blocks.

mod event_loop;
mod handle;
mod lateness;
mod port;
mod prober;
mod threads;
mod wake_timer;

use std::error::Error;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use paddlebench_control::{Membership, Outbound, Preparation, ProbeRound, Reply, Schedule, Spin};
use paddlebench_model::Ecn;
use paddlebench_netcode::Time;
use paddlebench_netem::{DatagramShaper, PacketForwarder};
use tokio::sync::oneshot;

pub(crate) use self::handle::{EngineHandle, HostSlot};
pub(crate) use self::port::Port;
use self::port::{DatagramSink, ReceiveBuffers};
use self::prober::Prober;
use self::threads::RecordingJob;
pub(crate) use self::threads::Threads;
use crate::clock;
use crate::node::{Node, Records};
use crate::transport::{DatagramSender, Sockets};

/// Each engine has this many `mio` tokens. The constants below count from its first.
const TOKENS: usize = 1 << 20;
const UDP: usize = 0;
const LISTENER: usize = 1;
const TUN: usize = 2;
const FIRST_TCP: usize = 3;

/// Datagrams released before the rest of the loop gets a turn.
const BATCH: usize = 64;
/// An engine runs at least this often, so that it notices a stall even between two slow ticks.
const MAX_SLEEP: Duration = Duration::from_millis(20);

pub(crate) struct Engine {
    /// The host's position among the agent's.
    slot: usize,
    /// That of the thread that it runs on.
    registry: Option<Arc<Registry>>,
    replies: Outbound<Reply>,
    /// `None` if it does its recording itself.
    recording_thread: Option<mpsc::Sender<RecordingJob>>,
    pub(crate) member: Membership,
    port: Port,
    forwarder: Option<PacketForwarder>,
    datagram_shaper: Option<DatagramShaper>,
    /// Whether a monitor must see every datagram, so that none may skip the kernel.
    is_monitored: bool,
    prober: Prober,
    node: Option<Node>,
    spin: Spin,
    connect_by: Option<Time>,
    awaits_drain: bool,
    dropped_before: u64,
    /// Readiness is edge-triggered, so these remember that a batch left packets unread.
    udp_readable: bool,
    tun_readable: bool,
    latest_release: Duration,
    /// Dropping it tells the engine's handle.
    _alive: oneshot::Sender<()>,
}

/// When an engine is next due to run.
#[derive(Clone, Copy)]
struct Deadlines {
    /// For a tick or a packet, which are worth busy-waiting for.
    exact: Time,
    /// For anything, those included.
    any: Time,
}

impl Deadlines {
    const NEVER: Time = Time(i64::MAX);
    const NONE: Self = Self { exact: Self::NEVER, any: Self::NEVER };
}

impl Engine {
    fn new(
        slot: usize,
        member: Membership,
        port: Port,
        replies: Outbound<Reply>,
        alive: oneshot::Sender<()>,
    ) -> Self {
        Self {
            _alive: alive,
            slot,
            registry: None,
            replies,
            recording_thread: None,
            member,
            port,
            forwarder: None,
            datagram_shaper: None,
            is_monitored: false,
            prober: Prober::default(),
            node: None,
            spin: Spin::default(),
            connect_by: None,
            awaits_drain: false,
            dropped_before: 0,
            udp_readable: false,
            tun_readable: false,
            latest_release: Duration::ZERO,
        }
    }

    pub(crate) fn probe(&mut self, round: ProbeRound) {
        self.spin = round.spin;
        self.prober.begin(clock::now(), round);
    }

    pub(crate) fn drive_forwarder(&mut self, forwarder: PacketForwarder) -> io::Result<()> {
        self.register(TUN, forwarder.as_fd().as_raw_fd())?;
        self.forwarder = Some(forwarder);
        Ok(())
    }

    pub(crate) fn drive_datagram_shaper(&mut self, shaper: DatagramShaper) {
        self.datagram_shaper = Some(shaper);
    }

    /// It lasts until [`Self::reset`].
    pub(crate) fn note_monitor(&mut self) {
        self.is_monitored = true;
    }

    pub(crate) fn prepare(&mut self, preparation: Preparation) -> Result<(), Box<dyn Error>> {
        let registry = self.registry.clone().ok_or("the engine has no thread")?;
        let sockets = Sockets { registry, first_token: self.slot * TOKENS + FIRST_TCP };
        self.node = Some(Node::new(&self.member, preparation, Some(sockets))?);
        self.dropped_before = self.port.dropped();
        Ok(())
    }

    pub(crate) fn record_samples(&mut self) -> Option<()> {
        self.node.as_mut().map(Node::record_samples)
    }

    pub(crate) fn connect(&mut self, within: Duration) -> Option<()> {
        let now = clock::now();
        self.node.as_mut()?.connect(now);
        self.connect_by = Some(now + within);
        Some(())
    }

    pub(crate) fn start(&mut self, schedule: Schedule) -> Option<[Time; 2]> {
        (self.spin, self.awaits_drain) = (schedule.spin, true);
        Some(self.node.as_mut()?.start(schedule))
    }

    pub(crate) fn hold(&mut self, spin: Spin) {
        (self.spin, self.latest_release) = (spin, Duration::ZERO);
    }

    pub(crate) fn latest_release(&self) -> Duration {
        self.latest_release
    }

    pub(crate) fn steer(&mut self, controls: paddlebench_netcode::Controls) {
        if let Some(node) = &mut self.node {
            node.handle_controls(controls);
        }
    }

    pub(crate) fn stop(&mut self) {
        (self.spin, self.awaits_drain) = (Spin::default(), false);
        if let Some(node) = &mut self.node {
            node.stop();
        }
    }

    pub(crate) fn collect(&mut self) -> Option<Records> {
        let mut records = self.node.as_mut()?.finish()?;
        let dropped = self.port.dropped().saturating_sub(self.dropped_before);
        if dropped > 0 {
            records
                .host
                .failure
                .get_or_insert(format!("the UDP socket itself dropped {dropped} packets"));
        }
        Some(records)
    }

    pub(crate) fn reset(&mut self) {
        self.stop();
        (self.node, self.forwarder, self.datagram_shaper, self.connect_by) = Default::default();
        self.is_monitored = false;
    }

    /// Registers its sockets with a thread, or with none. TCP connections do not move with it.
    fn attach(&mut self, registry: Option<Arc<Registry>>) -> io::Result<()> {
        let mut sources =
            vec![(UDP, self.port.udp.as_raw_fd()), (LISTENER, self.port.tcp.as_raw_fd())];
        sources.extend(self.forwarder.as_ref().map(|it| (TUN, it.as_fd().as_raw_fd())));
        let previous = std::mem::replace(&mut self.registry, registry);
        for (token, descriptor) in sources {
            if let Some(previous) = &previous {
                previous.deregister(&mut SourceFd(&descriptor))?;
            }
            self.register(token, descriptor)?;
        }
        Ok(())
    }

    fn register(&self, token: usize, descriptor: RawFd) -> io::Result<()> {
        let Some(registry) = &self.registry else { return Ok(()) };
        let token = Token(self.slot * TOKENS + token);
        registry.register(&mut SourceFd(&descriptor), token, Interest::READABLE)
    }

    fn deadlines(&self, now: Time) -> Deadlines {
        let tick = self.node.as_ref().and_then(Node::next_tick);
        let release = match &self.datagram_shaper {
            Some(shaper) => shaper.poll_timeout(),
            None => self.forwarder.as_ref().and_then(PacketForwarder::poll_timeout),
        };
        let earliest = |times: &[Option<Time>]| {
            times.iter().flatten().copied().fold(Deadlines::NEVER, Time::min)
        };
        let timed_tick = tick.filter(|_| self.node.as_ref().is_some_and(Node::times_ticks));
        let exact = earliest(&[timed_tick, release.map(|due| Time(0) + due)]);
        let any = earliest(&[
            Some(exact),
            tick.map(|_| now + MAX_SLEEP),
            self.node.as_ref().and_then(Node::poll_timeout),
            self.prober.poll_timeout(),
            self.connect_by,
            (self.udp_readable || self.tun_readable).then_some(now),
        ]);
        // What is overdue already was not delayed by the wait that follows.
        Deadlines { exact, any: any.max(now) }
    }

    fn handle_ready(&mut self, token: Token) {
        match token.0 % TOKENS {
            UDP => self.udp_readable = true,
            LISTENER => {
                while let Ok((stream, _)) = self.port.tcp.accept() {
                    if let Some(node) = &mut self.node {
                        node.handle_connection(stream);
                    }
                }
            }
            TUN => self.tun_readable = true,
            _ => {
                if let Some(node) = &mut self.node {
                    node.handle_ready(clock::now, token);
                }
            }
        }
    }

    /// Does all that is due since `due`. `waited` is how long the first packet in the shaper's
    /// devices has already been there.
    fn run(&mut self, due: Time, mut waited: Duration, buffers: &mut ReceiveBuffers) {
        if let Some(node) = &mut self.node {
            let now = clock::now();
            node.note_lateness(now, None, now.since(due));
        }
        let arrival = || clock::as_span(clock::now() - std::mem::take(&mut waited));
        let read = |forwarder: &PacketForwarder| forwarder.handle_readable(arrival);
        self.tun_readable = self.tun_readable && self.forwarder.as_ref().is_some_and(read);

        if self.udp_readable {
            self.udp_readable = buffers.fill(&self.port.udp);
            for (from, bytes, ecn) in buffers.datagrams() {
                let is_held = |shaper: &DatagramShaper| {
                    shaper.handle_incoming(clock::as_span(clock::now()), from, bytes, ecn)
                };
                if !self.datagram_shaper.as_ref().is_some_and(is_held) {
                    self.handle_datagram(from, bytes, ecn);
                }
            }
        }
        self.release_packets();
        self.advance();
    }

    fn handle_datagram(&mut self, from: std::net::SocketAddr, bytes: &[u8], ecn: Ecn) {
        let now = clock::now();
        if !self.prober.handle_datagram(now, &self.member, bytes)
            && let Some(node) = &mut self.node
        {
            node.handle_datagram(now, from, bytes, ecn);
        }
    }

    fn release_packets(&mut self) {
        let (node, latest) = (&mut self.node, &mut self.latest_release);
        if let Some(forwarder) = &self.forwarder {
            forwarder.handle_timeout(clock::as_span(clock::now()), |due| {
                note_release(due, node, latest)
            });
        }
        for _ in 0..BATCH {
            let release =
                |shaper: &DatagramShaper| shaper.poll_release(clock::as_span(clock::now()));
            let Some(released) = self.datagram_shaper.as_ref().and_then(release) else { return };
            note_release(released.due, &mut self.node, &mut self.latest_release);
            if released.is_incoming {
                self.handle_datagram(released.peer, &released.bytes, released.ecn);
            } else {
                self.port.send(released.peer, &released.bytes, released.ecn);
            }
        }
    }

    fn advance(&mut self) {
        // A send fails only when the agent is already on its way out.
        let reply = |reply| drop(self.replies.send(reply));
        let datagram_shaper = self.datagram_shaper.as_ref();
        // Probes take the way through the kernel, so that they test it.
        let mut sink = DatagramSink { port: &mut self.port, forwarder: None, datagram_shaper };
        if let Some(samples) = self.prober.advance(clock::now(), &self.member, &mut sink) {
            self.spin = Spin::default();
            reply(Reply::Probes(samples));
        }
        let Some(node) = &mut self.node else { return };
        let now = clock::now();
        sink.forwarder = self.forwarder.as_ref().filter(|_| !self.is_monitored);
        node.advance(now, &mut sink);

        if let Some(frame) = node.poll_frame() {
            reply(Reply::Frame(frame));
        }
        if let Some(work) = node.poll_recording(now) {
            let job = RecordingJob { work, replies: self.replies.clone() };
            match &self.recording_thread {
                Some(thread) => drop(thread.send(job)),
                None => job.run(),
            }
        }
        if self.connect_by.take_if(|by| *by <= now || node.unconnected().is_empty()).is_some() {
            reply(Reply::Unconnected(node.unconnected()));
        }
        if self.awaits_drain
            && let Some(why) = node.give_up(now)
        {
            self.awaits_drain = false;
            reply(why);
        }
        if self.awaits_drain && node.is_drained() {
            self.awaits_drain = false;
            reply(Reply::Drained);
        }
    }
}

fn note_release(due: Duration, node: &mut Option<Node>, latest: &mut Duration) {
    let now = clock::now();
    let late = now.since(Time(0) + due);
    *latest = late.max(*latest);
    if let Some(node) = node {
        node.note_lateness(now, Some(late), Duration::ZERO);
    }
}
