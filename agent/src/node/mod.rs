//! One host's part in a trial: protocol, transport and recorder, as a state machine that is
//! told the time.

mod delivered_set;
mod event_log;
mod idle;
mod overload;
mod recorder;
mod recording;
mod tick_schedule;
mod total_order;

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::Duration;

use paddlebench_control::{
    HostRecord, Membership, PairRecord, Preparation, Reply, Schedule, Slice, Traffic,
};
use paddlebench_model::Ecn;
use paddlebench_netcode::{
    Controls, Event, Frame, HostId, Outbox, Peer, Protocol, Setup, Tick, Time,
};

use self::overload::Overload;
use self::recorder::Recorder;
use self::recording::Recording;
pub(crate) use self::recording::RecordingWork;
use self::tick_schedule::TickSchedule;
use crate::transport::{
    self, DatagramSender, Inbox, Reach, RoundTrip, Sockets, Transport, TransportConfig,
};

thread_local! {
    /// It is empty between calls, so a thread's nodes share one, which then stays in the cache.
    static OUTBOX: Cell<Outbox> = Cell::default();
}

pub(crate) struct Node {
    protocol: &'static Protocol,
    setup: Setup,
    peer: Box<dyn Peer>,
    transport: Box<dyn Transport>,
    inbox: Inbox,
    trial: Option<ActiveTrial>,
    /// `Some` while a person plays, and then holds the latest frame until it is sent.
    screen: Option<Option<Frame>>,
    /// The data ports of the run's own hosts.
    members: Vec<SocketAddr>,
    rejected: u64,
    failure: Option<String>,
    records_samples: bool,
}

struct ActiveTrial {
    tick_schedule: TickSchedule,
    recording: Recording,
    /// Only its lateness and its traffic are used.
    timing: HostRecord,
    overload: Overload,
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
        Preparation { protocol, setup, token, asks_for_ecn }: Preparation,
        sockets: Option<Sockets>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let known = |name: String| {
            Protocol::named(&name).ok_or(format!("this agent does not know the protocol `{name}`"))
        };
        let (protocol, addresses) =
            (protocol.map_or(Ok(&idle::PROTOCOL), known)?, &membership.addresses);
        let with_address = |host: HostId| (host, addresses.data_socket(host));
        let config = TransportConfig {
            me: setup.me,
            neighbours: setup.layout.neighbours(setup.me).into_iter().map(with_address).collect(),
            reach: &Reach::of(addresses),
            token,
            credentials: &membership.credentials,
            asks_for_ecn,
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

            trial: None,
            screen: None,
            members: addresses.ids().map(|host| addresses.data_socket(host)).collect(),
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
            trial.recording.record_samples();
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
            recording: Recording::new(recorder, &tick_schedule),
            tick_schedule,
            timing: HostRecord::default(),
            overload: Overload::default(),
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
        let trial = self.trial.take()?;
        if trial.next_tick < trial.tick_schedule.window.end {
            self.failure.get_or_insert(
                "the agent stopped before the end of the measurement window".to_owned(),
            );
        }
        let mut records = trial.recording.finish()?;
        let HostRecord { tick_lateness, release_lateness, stall, traffic, .. } = trial.timing;
        records.host =
            HostRecord { tick_lateness, release_lateness, stall, traffic, ..records.host };
        records.host.rejected = self.rejected + self.transport.unauthenticated();
        records.host.failure =
            self.failure.take().or(self.transport.failure()).or(records.host.failure);
        Some(records)
    }

    pub(crate) fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8], ecn: Ecn) {
        // Unknown packets from the run's own hosts are not counted as rejected. They can be from an
        // earlier trial, or so late that QUIC has retired their connection id.
        if !self.transport.handle_datagram(now, from, bytes, ecn, &mut self.inbox)
            && !self.members.contains(&from)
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

    /// Records how late the shaper released a packet, or how late the engine woke. Lateness counts
    /// from the window's start to the drain's end: a stall in the drain holds up the window's last
    /// inputs too.
    pub(crate) fn note_lateness(&mut self, now: Time, release: Option<Duration>, stall: Duration) {
        if let Some(trial) = &mut self.trial
            && !trial.stopped
            && now >= trial.tick_schedule.own_window[0]
        {
            if let Some(late) = release {
                trial.timing.release_lateness.record(late);
            }
            trial.timing.stall = trial.timing.stall.max(stall);
            let held_up = if trial.tick_schedule.is_timed { stall } else { Duration::ZERO };
            trial.overload.note(release.unwrap_or(held_up));
        }
    }

    pub(crate) fn next_tick(&self) -> Option<Time> {
        let trial = self.trial.as_ref().filter(|trial| !trial.stopped)?;
        Some(trial.tick_schedule.own_due(trial.next_tick))
    }

    /// Whether its ticks are worth waking for. If not, it plays them whenever it runs.
    pub(crate) fn times_ticks(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.tick_schedule.is_timed)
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

        while self.next_tick().is_some_and(|due| due <= now) {
            self.play_tick(now);
        }
        if self.next_tick().and(self.peer.poll_timeout()).is_some_and(|due| due <= now) {
            self.with_outbox(now, |node, outbox| node.peer.handle_timeout(now, outbox));
        }
        if self.transport.poll_timeout().is_some_and(|due| due <= now) {
            self.transport.handle_timeout(now);
        }
        self.transport.flush(now, sender);
    }

    pub(crate) fn handle_controls(&mut self, controls: Controls) {
        self.screen.get_or_insert(None);
        self.peer.handle_controls(controls);
    }

    pub(crate) fn poll_frame(&mut self) -> Option<Frame> {
        self.screen.as_mut()?.take()
    }

    /// Sets the time between two batches of events, in a trial that has started.
    pub(crate) fn set_recording_interval(&mut self, interval: Duration) {
        self.trial.iter_mut().for_each(|trial| trial.recording.set_interval(interval));
    }

    /// The events that are due to be recorded. Slices and the end of the drain depend on it.
    pub(crate) fn poll_recording(&mut self, now: Time) -> Option<RecordingWork> {
        self.trial.as_mut().filter(|trial| !trial.stopped)?.recording.poll_work(now)
    }

    /// Stops, and returns what to tell the controller, if this host has been too late for the trial to
    /// be valid. Stopping keeps later samples from diluting that evidence.
    pub(crate) fn give_up(&mut self, now: Time) -> Option<Reply> {
        let trial = self.trial.as_mut()?;
        let ([start, end], limits) = (trial.tick_schedule.own_window, trial.tick_schedule.limits?);
        let why = if now < end {
            trial
                .overload
                .end_turn(now, limits.late_p99, end.since(start))
                .then_some(Reply::FellBehind)
        } else {
            // The limits are checked once, at the end of the window.
            trial.tick_schedule.limits = None;
            trial.timing.lateness(limits).map(|_| Reply::GaveUp)
        };
        trial.stopped |= why.is_some();
        why
    }

    /// Whether the window is over, and every input of it that this host waits for has arrived.
    pub(crate) fn is_drained(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| {
            trial.next_tick > trial.tick_schedule.window.end && trial.recording.has_everything()
        })
    }

    fn play_tick(&mut self, now: Time) {
        let Some(trial) = &mut self.trial else { return };
        let tick = trial.next_tick;
        trial.next_tick = tick.next();
        if tick >= trial.tick_schedule.window.start && trial.tick_schedule.is_timed {
            let lateness = now.since(trial.tick_schedule.own_due(tick));
            trial.timing.tick_lateness.record(lateness);
            trial.overload.note(lateness);
        }
        if tick == trial.tick_schedule.window.start {
            trial.traffic_before = self.transport.traffic();
        } else if tick == trial.tick_schedule.window.end {
            let (before, after) = (trial.traffic_before, self.transport.traffic());
            trial.timing.traffic = Traffic {
                sent: after.sent.saturating_sub(before.sent),
                received: after.received.saturating_sub(before.received),
            };
        }
        self.peer.check_congestion(&|host| {
            self.transport.round_trip(host).is_some_and(RoundTrip::is_inflated)
        });
        self.with_outbox(now, |node, outbox| {
            node.peer.handle_tick(now, tick, outbox);
            if let Some(screen) = &mut node.screen {
                *screen = outbox.events().iter().find_map(|event| match event {
                    Event::Frame(_, frame) => Some(*frame),
                    _ => None,
                });
            }
        });
    }

    /// Passes received messages to the peer. Any that come before this host has started wait in the
    /// inbox.
    fn read_inbox(&mut self, now: Time) {
        let Some(trial) = self.trial.as_ref().filter(|_| !self.inbox.is_empty()) else { return };
        let stopped = trial.stopped;
        self.with_outbox(now, |node, outbox| {
            node.inbox.drain(|from, message| {
                if !stopped && let Err(error) = node.peer.handle_message(now, from, message, outbox)
                {
                    node.failure = Some(error.to_string());
                }
            });
        });
    }

    /// Logs the events and queues the messages that `act` puts in the outbox.
    fn with_outbox(&mut self, now: Time, act: impl FnOnce(&mut Self, &mut Outbox)) {
        let mut outbox = OUTBOX.take();
        act(self, &mut outbox);
        if let Some(trial) = &mut self.trial {
            trial.recording.push(now, outbox.events());
        }
        for (to, message) in outbox.messages() {
            self.transport.send(to, message);
        }
        outbox.clear();
        OUTBOX.set(outbox);
    }
}
