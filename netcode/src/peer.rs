use std::ops::Range;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{
    Checksum, Controls, Frame, Gauge, HostId, InputId, Layout, Options, Rate, Seed, Tick, Time,
};

/// One host's part in a protocol: a state machine with no I/O and no clock of its own.
///
/// To be measured, a player reports [`Event::Sent`] for at most one input per tick, and
/// [`Event::Delivered`] once for each input that it applies, including its own. A trial waits for
/// one input from every player and tick, so report [`Event::Skipped`] for ticks that had none, or
/// its drain lasts as long as it may.
pub trait Peer: Send {
    /// Called for every tick in order, even if the host is late.
    fn handle_tick(&mut self, now: Time, tick: Tick, out: &mut Outbox);

    /// Called for each message from a neighbour. An error makes the trial invalid.
    fn handle_message(
        &mut self,
        now: Time,
        from: HostId,
        bytes: &[u8],
        out: &mut Outbox,
    ) -> Result<(), Malformed>;

    /// When [`Peer::handle_timeout`] should next be called, if at all.
    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    /// Called once the time from [`Peer::poll_timeout`] has come.
    fn handle_timeout(&mut self, _now: Time, _out: &mut Outbox) {}

    /// Called before each tick. `is_congested` says whether packets to a neighbour are queueing.
    fn check_congestion(&mut self, _is_congested: &dyn Fn(HostId) -> bool) {}

    /// Called when a person plays in the bot's place.
    fn handle_controls(&mut self, _controls: Controls) {}
}

/// All that a peer knows when a trial starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// This peer's host.
    pub me: HostId,
    /// Who plays, and which hosts are connected.
    pub layout: Layout,
    /// The workload's options, with their defaults filled in.
    pub options: Options,
    /// The source of all randomness, so that a trial can be repeated.
    pub seed: Seed,
    /// How often [`Peer::handle_tick`] is called.
    pub tick_rate: Rate,
    /// How long the trial runs before it is measured.
    pub warmup: Duration,
    /// The pause before each serve.
    pub countdown: Duration,
}

impl Setup {
    /// Arrow's flush timeout, with `auto` and `min-gap` worked out. It is zero for other protocols.
    pub fn flush_timeout(&self) -> Duration {
        match self.options.word("flush_timeout") {
            // The least gap between one player's messages: every player sends once a tick.
            "min-gap" => self.tick_rate.period(),
            "auto" => self.layout.tmax.unwrap_or_default().mul_f64(2.04) + Duration::from_millis(1),
            _ => self.options.time("flush_timeout"),
        }
    }
}

/// Something that a peer observed, for the harness to measure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// This host's player made an input. Its latency counts from when its tick was due.
    Sent(InputId),
    /// This host applied an input, which ends that input's latency here.
    Delivered {
        /// The input.
        id: InputId,
        /// Whether a timeout forced it out of the receive queue before its turn.
        forced: bool,
        /// Whether it took effect together with the previous delivery, so that the two have no
        /// order.
        tied: bool,
    },
    /// This host applied consecutive inputs of one player at once, as from a snapshot. It is the same as a
    /// `Delivered` for each, and costs less.
    DeliveredTogether {
        /// The earliest.
        first: InputId,
        /// How many there are.
        count: u32,
        /// Whether they took effect together with the previous delivery.
        tied: bool,
    },
    /// The receive queue dropped this input.
    Discarded(InputId),
    /// This input is known to come next in the protocol's total order.
    Ordered(InputId),
    /// An echo or a server confirmed this host's own input.
    Confirmed(Tick),
    /// One of this host's own inputs is about to show on its screen.
    Shown {
        /// The input's tick.
        tick: Tick,
        /// The time until it shows.
        after: Duration,
    },
    /// That player made no input at that tick, so the trial need not wait for one.
    Skipped(InputId),
    /// A message reached the receive queue. One `Follows` for each predecessor comes next, nearest
    /// first.
    Arrived(InputId),
    /// A predecessor of the message in the last `Arrived`.
    Follows(InputId),
    /// A sample of the time since an input was due.
    Reached {
        /// What is measured.
        gauge: Gauge,
        /// The input.
        id: InputId,
        /// The part of the time that does not count.
        less: Duration,
    },
    /// A sample of a gauge.
    Measured {
        /// What is measured.
        gauge: Gauge,
        /// The tick that it belongs to.
        tick: Tick,
        /// The sample.
        value: f64,
    },
    /// This peer's own copy of the game took this step.
    Stepped(Tick, Checksum),
    /// What the player saw at this tick.
    Frame(Tick, Frame),
}

/// A message that cannot be decoded, or that makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("a peer's message could not be read")]
pub struct Malformed;

/// Collects what a peer sends and observes. Its buffers are reused, so a message costs no
/// allocation.
#[derive(Debug, Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    sends: Vec<(HostId, Range<usize>)>,
    events: Vec<Event>,
}

impl Outbox {
    /// Each message with its receiver.
    pub fn messages(&self) -> impl Iterator<Item = (HostId, &[u8])> {
        self.sends.iter().map(|(to, range)| (*to, &self.bytes[range.clone()]))
    }

    /// What was reported.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Empties it, and keeps its memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.sends.clear();
        self.events.clear();
    }

    /// Sends `message` to each of the neighbours `to`, padded to at least `size` bytes. The
    /// receiver reads it with [`decode`]. Encoded, it must fit 60,000 bytes, or 1,100 on a datagram
    /// transport.
    pub fn send(
        &mut self,
        to: impl IntoIterator<Item = HostId>,
        message: &impl Serialize,
        size: usize,
    ) {
        let start = self.bytes.len();
        postcard::to_io(message, &mut self.bytes).expect("a Vec takes any message");
        self.bytes.resize(self.bytes.len().max(start + size), 0);
        let range = start..self.bytes.len();
        self.sends.extend(to.into_iter().map(|host| (host, range.clone())));
    }

    pub(crate) fn measure(&mut self, gauge: Gauge, tick: Tick, value: f64) {
        self.report(Event::Measured { gauge, tick, value });
    }

    pub(crate) fn measure_time(&mut self, gauge: Gauge, tick: Tick, time: Duration) {
        self.measure(gauge, tick, time.as_secs_f64() * 1e3);
    }

    /// Reports something that the harness should measure. See [`Event::Sent`] and
    /// [`Event::Delivered`].
    pub fn report(&mut self, event: Event) {
        self.events.push(event);
    }
}

/// Decodes a message that [`Outbox::send`] encoded, and ignores its padding.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    postcard::from_bytes(bytes).map_err(|_| Malformed)
}
