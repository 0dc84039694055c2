//! One host's part in a trial: protocol, transport and recorder, as a state machine that is
//! told the time.

mod backlog;
mod delivered_set;
mod recorder;
mod tick_schedule;
mod total_order;

use std::net::{SocketAddr, SocketAddrV4};
use std::time::Duration;

use paddlebench_control::{
    HostRecord, Membership, PairRecord, Preparation, Schedule, Slice, Traffic,
};
use paddlebench_netcode::{
    Controls, Event, Frame, HostId, Outbox, Peer, Protocol, Setup, Tick, Time,
};

use self::backlog::Backlog;
use self::recorder::Recorder;
use self::tick_schedule::TickSchedule;
use crate::transport::{
    self, DatagramSender, Inbox, RoundTrip, Sockets, Transport, TransportConfig,
};

pub(crate) struct Node {
    protocol: &'static Protocol,
    setup: Setup,
    peer: Box<dyn Peer>,
    transport: Box<dyn Transport>,
    inbox: Inbox,
    outbox: Outbox,
    trial: Option<ActiveTrial>,
    /// `Some` while a person plays, and then holds the latest frame until it is sent.
    screen: Option<Option<Frame>>,
    /// The data ports of the run's own hosts.
    members: Vec<SocketAddrV4>,
    rejected: u64,
    failure: Option<String>,
    records_samples: bool,
}

struct ActiveTrial {
    tick_schedule: TickSchedule,
    recorder: Recorder,
    backlog: Backlog,
    next_tick: Tick,
    traffic_before: Traffic,
    stopped: bool,
}

/// What a node reports at the end of a trial.
pub(crate) struct Records {
    pub(crate) slices: Vec<Slice>,
    pub(crate) pairs: Vec<PairRecord>,
    pub(crate) host: HostRecord,
}

impl Node {
    pub(crate) fn new(
        membership: &Membership,
        Preparation { protocol, setup, token }: Preparation,
        sockets: Option<Sockets>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let protocol = Protocol::named(&protocol)
            .ok_or_else(|| format!("this agent does not know the protocol `{protocol}`"))?;
        let with_address = |host: HostId| (host, membership.addresses[host.index()]);
        let config = TransportConfig {
            me: setup.me,
            neighbours: setup.layout.neighbours(setup.me).into_iter().map(with_address).collect(),
            token,
            credentials: &membership.credentials,
            congestion: setup.options.congestion(),
            aggregates: !setup.options.time("aggregate").is_zero(),
            seed: setup.seed.derive("transport", setup.me.0.into()),
        };
        Ok(Self {
            protocol,
            peer: protocol.build(&setup),
            transport: transport::open(setup.options.transport(), &config, sockets)?,
            setup,
            inbox: Inbox::default(),
            outbox: Outbox::default(),
            trial: None,
            screen: None,
            members: membership.addresses.clone(),
            rejected: 0,
            failure: None,
            records_samples: false,
        })
    }

    pub(crate) fn connect(&mut self, now: Time) {
        self.transport.connect(now);
    }

    pub(crate) fn unconnected(&self) -> Vec<HostId> {
        self.transport.unconnected()
    }

    /// Call it before the first tick.
    pub(crate) fn record_samples(&mut self) {
        self.records_samples = true;
        if let Some(trial) = &mut self.trial {
            trial.recorder.record_samples();
        }
    }

    /// Starts ticking, and returns the start and the end of this host's window.
    pub(crate) fn start(&mut self, schedule: Schedule) -> [Time; 2] {
        let tick_schedule = TickSchedule::new(self.setup.me, self.setup.tick_rate, schedule);
        let window = tick_schedule.own_window;
        let mut recorder = Recorder::new(self.protocol, &self.setup.layout, tick_schedule.clone());
        if self.records_samples {
            recorder.record_samples();
        }
        let traffic_before = Traffic::default();
        self.trial = Some(ActiveTrial {
            tick_schedule,
            recorder,
            backlog: Backlog::default(),
            next_tick: Tick(0),
            traffic_before,
            stopped: false,
        });
        window
    }

    /// Stops playing and recording. Connections stay, so that slower hosts see no failure.
    pub(crate) fn stop(&mut self) {
        if let Some(trial) = &mut self.trial {
            trial.stopped = true;
        }
    }

    pub(crate) fn finish(&mut self) -> Option<Records> {
        self.record_backlog();
        let trial = self.trial.take()?;
        if trial.next_tick < trial.tick_schedule.window.end {
            self.failure.get_or_insert(
                "the agent stopped before the end of the measurement window".to_owned(),
            );
        }
        let mut records = trial.recorder.finish();
        records.host.rejected = self.rejected + self.transport.unauthenticated();
        records.host.failure =
            self.failure.take().or(self.transport.failure()).or(records.host.failure);
        Some(records)
    }

    pub(crate) fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        // Unknown packets from the run's own hosts are not counted as rejected. They can be from an
        // earlier trial, or so late that QUIC has retired their connection id.
        if !self.transport.handle_datagram(now, from, bytes, &mut self.inbox)
            && !self.members.iter().any(|member| from == (*member).into())
        {
            self.rejected += 1;
        }
        self.read_inbox(now);
    }

    pub(crate) fn handle_connection(&mut self, stream: mio::net::TcpStream) {
        self.rejected += u64::from(!self.transport.handle_connection(stream));
    }

    pub(crate) fn handle_ready(&mut self, clock: impl Fn() -> Time, socket: mio::Token) {
        self.transport.handle_ready(socket, &mut self.inbox);
        self.read_inbox(clock());
    }

    /// Records how late the shaper released a packet, or how late the engine woke.
    pub(crate) fn note_lateness(&mut self, now: Time, release: Option<Duration>, stall: Duration) {
        if let Some(trial) = self.trial.as_mut().filter(|trial| !trial.stopped) {
            trial.recorder.note_lateness(now, release, stall);
        }
    }

    pub(crate) fn next_tick(&self) -> Option<Time> {
        let trial = self.trial.as_ref().filter(|trial| !trial.stopped)?;
        Some(trial.tick_schedule.own_due(trial.next_tick))
    }

    /// The next timer other than a tick.
    pub(crate) fn poll_timeout(&self) -> Option<Time> {
        let peer = self.next_tick().and(self.peer.poll_timeout());
        peer.into_iter().chain(self.transport.poll_timeout()).min()
    }

    /// Does all that is due, and sends what that and any arrivals have produced.
    pub(crate) fn advance(&mut self, now: Time, sender: &mut dyn DatagramSender) {
        self.read_inbox(now);
        // A late tick is still played: the load does not ease when the host is slow.
        let mut is_backlog_turn = false;
        while self.next_tick().is_some_and(|due| due <= now) {
            is_backlog_turn |= self.play_tick(now);
        }
        if self.next_tick().and(self.peer.poll_timeout()).is_some_and(|due| due <= now) {
            self.peer.handle_timeout(now, &mut self.outbox);
            self.empty_outbox(now);
        }
        if self.transport.poll_timeout().is_some_and(|due| due <= now) {
            self.transport.handle_timeout(now);
        }
        self.transport.flush(now, sender);
        if is_backlog_turn {
            self.record_backlog();
        }
    }

    pub(crate) fn handle_controls(&mut self, controls: Controls) {
        self.screen.get_or_insert(None);
        self.peer.handle_controls(controls);
    }

    pub(crate) fn poll_frame(&mut self) -> Option<Frame> {
        self.screen.as_mut()?.take()
    }

    pub(crate) fn poll_slice(&mut self, now: Time) -> Option<Slice> {
        self.trial.as_mut()?.recorder.poll_slice(now)
    }

    /// Stops and returns true if this host has been too late for the trial to be valid. Stopping
    /// keeps later samples from diluting that evidence.
    pub(crate) fn give_up(&mut self, now: Time) -> bool {
        let Some(trial) = &mut self.trial else { return false };
        let is_too_late = trial.recorder.is_too_late(now);
        trial.stopped |= is_too_late;
        is_too_late
    }

    /// Whether the window is over, and every input of it that this host waits for has arrived.
    pub(crate) fn is_drained(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| {
            trial.next_tick > trial.tick_schedule.window.end && trial.recorder.has_everything()
        })
    }

    fn record_backlog(&mut self) {
        if let Some(ActiveTrial { backlog, recorder, .. }) = &mut self.trial {
            backlog.drain(|time, event| recorder.handle_event(time, event));
        }
    }

    /// Runs one tick, and returns whether it is this host's turn to record its backlog.
    fn play_tick(&mut self, now: Time) -> bool {
        let Some(trial) = &mut self.trial else { return false };
        let tick = trial.next_tick;
        trial.next_tick = tick.next();
        trial.recorder.note_tick(now, tick);
        if tick == trial.tick_schedule.window.start {
            trial.traffic_before = self.transport.traffic();
        } else if tick == trial.tick_schedule.window.end {
            trial.recorder.note_traffic(trial.traffic_before, self.transport.traffic());
        }
        self.peer.check_congestion(&|host| {
            self.transport.round_trip(host).is_some_and(RoundTrip::is_inflated)
        });
        self.peer.handle_tick(now, tick, &mut self.outbox);
        if let Some(screen) = &mut self.screen {
            *screen = self.outbox.events().iter().find_map(|event| match event {
                Event::Frame(_, frame) => Some(*frame),
                _ => None,
            });
        }
        self.empty_outbox(now);
        Backlog::is_turn_of(self.setup.me, tick)
    }

    /// Passes received messages to the peer. Any that come before this host has started wait in the
    /// inbox.
    fn read_inbox(&mut self, now: Time) {
        let Some(trial) = &self.trial else { return };
        self.inbox.drain(|from, message| {
            if !trial.stopped
                && let Err(error) = self.peer.handle_message(now, from, message, &mut self.outbox)
            {
                self.failure = Some(error.to_string());
            }
        });
        self.empty_outbox(now);
    }

    fn empty_outbox(&mut self, now: Time) {
        if let Some(trial) = &mut self.trial
            && !trial.backlog.keep(now, self.outbox.events())
        {
            for event in self.outbox.events().iter() {
                trial.recorder.handle_event(now, *event);
            }
        }
        for (to, message) in self.outbox.messages() {
            self.transport.send(to, message);
        }
        self.outbox.clear();
    }
}
