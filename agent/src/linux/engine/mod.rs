//! The engine: the thread that must be on time. One loop drives the sockets, the protocol and the
//! user-space shaper, and never blocks on anything else.

mod handle;
mod lateness;
mod port;
mod prober;
mod time_slice;
mod wake_timer;

use std::error::Error;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll};
use paddlebench_control::{Membership, Outbound, Preparation, ProbeRound, Reply, Schedule, Spin};
use paddlebench_netcode::Time;
use paddlebench_netem::PacketForwarder;

pub(crate) use self::handle::EngineHandle;
use self::lateness::LatenessTracker;
use self::port::DatagramSink;
pub(crate) use self::port::Port;
use self::prober::Prober;
use self::wake_timer::WakeTimer;
use crate::clock;
use crate::node::{Node, Records};
use crate::transport::Sockets;

const WAKER: mio::Token = mio::Token(0);
const TIMER: mio::Token = mio::Token(1);
const UDP: mio::Token = mio::Token(2);
const LISTENER: mio::Token = mio::Token(3);
const TUN: mio::Token = mio::Token(4);
const FIRST_TCP: usize = 5;

/// Datagrams read before timers get a turn.
const BATCH: usize = 64;
/// The engine wakes at least this often, so that it notices a stall even between two slow ticks.
const MAX_SLEEP: Duration = Duration::from_millis(20);

pub(crate) struct Engine {
    poll: Poll,
    wake_timer: WakeTimer,
    replies: Outbound<Reply>,
    member: Membership,
    port: Port,
    forwarder: Option<PacketForwarder>,
    /// Whether a monitor must see every datagram, so that none may skip the kernel.
    is_monitored: bool,
    prober: Prober,
    node: Option<Node>,
    lateness: LatenessTracker,
    connect_by: Option<Time>,
    awaits_drain: bool,
    dropped_before: u64,
    /// Readiness is edge-triggered, so these remember that a batch left packets unread.
    udp_readable: bool,
    tun_readable: bool,
    latest_release: Duration,
    buffer: Vec<u8>,
}

impl Engine {
    fn new(
        poll: Poll,
        member: Membership,
        mut port: Port,
        replies: Outbound<Reply>,
    ) -> io::Result<Self> {
        poll.registry().register(&mut port.udp, UDP, Interest::READABLE)?;
        poll.registry().register(&mut port.tcp, LISTENER, Interest::READABLE)?;
        Ok(Self {
            wake_timer: WakeTimer::new(&poll, TIMER)?,
            poll,
            replies,
            member,
            port,
            forwarder: None,
            is_monitored: false,
            prober: Prober::default(),
            node: None,
            lateness: LatenessTracker::default(),
            connect_by: None,
            awaits_drain: false,
            dropped_before: 0,
            udp_readable: false,
            tun_readable: false,
            latest_release: Duration::ZERO,
            buffer: vec![0; 2048],
        })
    }

    pub(crate) fn probe(&mut self, round: ProbeRound) {
        self.lateness.set(round.spin);
        self.prober.begin(clock::now(), round);
    }

    pub(crate) fn drive_forwarder(&mut self, forwarder: PacketForwarder) -> io::Result<()> {
        self.poll.registry().register(
            &mut SourceFd(&forwarder.as_fd().as_raw_fd()),
            TUN,
            Interest::READABLE,
        )?;
        self.forwarder = Some(forwarder);
        Ok(())
    }

    /// It lasts until [`Self::reset`].
    pub(crate) fn note_monitor(&mut self) {
        self.is_monitored = true;
    }

    pub(crate) fn prepare(&mut self, preparation: Preparation) -> Result<(), Box<dyn Error>> {
        let registry = self.poll.registry().try_clone()?;
        let sockets = Sockets { registry, first_token: FIRST_TCP };
        let (layout, me) = (&preparation.setup.layout, self.member.me);
        self.lateness.prioritise(if layout.hub == Some(me) {
            layout.neighbours(me).len()
        } else {
            1
        });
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
        self.lateness.set(schedule.spin);
        self.awaits_drain = true;
        Some(self.node.as_mut()?.start(schedule))
    }

    pub(crate) fn hold(&mut self, spin: Spin) {
        self.lateness.set(spin);
        self.latest_release = Duration::ZERO;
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
        self.lateness.set(Spin::default());
        self.awaits_drain = false;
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
        (self.node, self.forwarder, self.connect_by) = (None, None, None);
        self.is_monitored = false;
    }

    /// One iteration of the loop. Returns whether the control thread has queued a task.
    fn turn(&mut self, events: &mut Events) -> io::Result<bool> {
        let now = clock::now();
        let wake = self.next_wake(now);
        self.wake_timer.wait(&mut self.poll, events, wake)?;
        let woke = clock::now();
        if let Some(wake) = wake.filter(|wake| *wake <= woke) {
            let late = woke.since(wake.max(now));
            if let Some(node) = &mut self.node {
                node.note_lateness(woke, None, late);
            }
            if wake > now {
                self.lateness.note_timer(late);
            }
        }
        for event in events.iter() {
            self.handle_ready(event.token());
        }
        // The packet has waited for the wake-up only if it alone woke the engine.
        let is_alone = events.iter().all(|event| event.token() == TUN);
        self.read_device(if is_alone {
            self.lateness.wake_latency(woke.since(now))
        } else {
            Duration::ZERO
        });
        self.read_datagrams();
        self.advance();
        Ok(events.iter().any(|event| event.token() == WAKER))
    }

    fn next_wake(&mut self, now: Time) -> Option<Time> {
        let tick = self.node.as_ref().and_then(Node::next_tick);
        let release = self
            .forwarder
            .as_ref()
            .and_then(PacketForwarder::poll_timeout)
            .map(|due| Time(0) + due);
        [
            self.lateness.wake_for(now, tick.into_iter().chain(release).min()),
            tick.map(|_| now + MAX_SLEEP),
            self.node.as_ref().and_then(Node::poll_timeout),
            self.prober.poll_timeout(),
            self.connect_by,
            (self.udp_readable || self.tun_readable).then_some(now),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn handle_ready(&mut self, token: mio::Token) {
        match token {
            WAKER | TIMER => {}
            UDP => self.udp_readable = true,
            LISTENER => {
                while let Ok((stream, _)) = self.port.tcp.accept() {
                    if let Some(node) = &mut self.node {
                        node.handle_connection(stream);
                    }
                }
            }
            TUN => self.tun_readable = true,
            socket => {
                if let Some(node) = &mut self.node {
                    node.handle_ready(clock::now, socket);
                }
            }
        }
    }

    /// Reads the shaper's devices. `waited` is how long the first packet has already been there.
    fn read_device(&mut self, mut waited: Duration) {
        let arrival = || clock::as_span(clock::now() - std::mem::take(&mut waited));
        let read = |forwarder: &PacketForwarder| forwarder.handle_readable(arrival);
        self.tun_readable = self.tun_readable && self.forwarder.as_ref().is_some_and(read);
    }

    fn read_datagrams(&mut self) {
        for _ in 0..BATCH * usize::from(self.udp_readable) {
            let Ok((size, from)) = self.port.udp.recv_from(&mut self.buffer) else {
                self.udp_readable = false;
                return;
            };
            let (now, bytes) = (clock::now(), &self.buffer[..size]);
            if !self.prober.handle_datagram(now, &self.member, bytes)
                && let Some(node) = &mut self.node
            {
                node.handle_datagram(now, from, bytes);
            }
        }
    }

    fn advance(&mut self) {
        if let Some(forwarder) = &self.forwarder {
            forwarder.handle_timeout(clock::as_span(clock::now()), |due| {
                let now = clock::now();
                let late = now.since(Time(0) + due);
                self.latest_release = self.latest_release.max(late);
                if let Some(node) = &mut self.node {
                    node.note_lateness(now, Some(late), Duration::ZERO);
                }
            });
        }
        // A send fails only when the agent is already on its way out.
        let reply = |reply| drop(self.replies.send(reply));
        if let Some(samples) = self.prober.advance(clock::now(), &self.member, &mut self.port) {
            reply(Reply::Probes(samples));
        }
        let Some(node) = &mut self.node else { return };
        let now = clock::now();
        let forwarder = self.forwarder.as_ref().filter(|_| !self.is_monitored);
        node.advance(now, &mut DatagramSink { port: &mut self.port, forwarder });
        if let Some(frame) = node.poll_frame() {
            reply(Reply::Frame(frame));
        }
        while let Some(slice) = node.poll_slice(now) {
            reply(Reply::Slice(Box::new(slice)));
        }
        if self.connect_by.take_if(|by| *by <= now || node.unconnected().is_empty()).is_some() {
            reply(Reply::Unconnected(node.unconnected()));
        }
        if self.awaits_drain && node.give_up(now) {
            self.awaits_drain = false;
            reply(Reply::GaveUp);
        }
        if self.awaits_drain && node.is_drained() {
            self.awaits_drain = false;
            reply(Reply::Drained);
        }
    }
}
