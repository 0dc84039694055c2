use std::ops::Range;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{HostId, InputId, Layout, Options, Rate, Seed, Tick, Time};

/// One host's part in a protocol.
pub trait Peer: Send {
    /// Called for every tick in order, also when it is late.
    fn handle_tick(&mut self, now: Time, tick: Tick, out: &mut Outbox);

    fn handle_message(
        &mut self,
        now: Time,
        from: HostId,
        bytes: &[u8],
        out: &mut Outbox,
    ) -> Result<(), Malformed>;

    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    fn handle_timeout(&mut self, _now: Time, _out: &mut Outbox) {}
}

/// All that a peer knows when a trial starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub me: HostId,
    pub layout: Layout,
    pub options: Options,
    pub seed: Seed,
    pub tick_rate: Rate,
    pub warmup: Duration,
    /// The pause before each serve.
    pub countdown: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// This host's player made an input.
    Sent(InputId),
    /// This host's game applied an input.
    Delivered {
        id: InputId,
        /// A flush pushed it out of the receive queue.
        forced: bool,
        /// It took effect together with the one before, so the two have no order.
        tied: bool,
    },
    /// The receive queue was full.
    Discarded(InputId),
    /// This input is known to come next in the protocol's total order.
    Ordered(InputId),
    /// An echo or a server confirmed this host's own input.
    Confirmed(Tick),
}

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
    pub fn messages(&self) -> impl Iterator<Item = (HostId, &[u8])> {
        self.sends.iter().map(|(to, range)| (*to, &self.bytes[range.clone()]))
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.sends.clear();
        self.events.clear();
    }

    /// Sends `message`, padded to at least `size` bytes.
    pub(crate) fn send(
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

    pub(crate) fn report(&mut self, event: Event) {
        self.events.push(event);
    }
}

/// Reads a message and ignores its padding.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    postcard::from_bytes(bytes).map_err(|_| Malformed)
}
