//! QUIC through quinn's state machines. Their timers run on the engine's clock, not tokio's.

mod config;
mod messages;
mod tls;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Instant;

use bytes::BytesMut;
use paddlebench_control::Traffic;
use paddlebench_model::Ecn;
use paddlebench_netcode::{HostId, Time};
use quinn_proto::crypto::rustls::HandshakeData;
use quinn_proto::{
    ClientConfig, Connection, ConnectionHandle, DatagramEvent, Dir, EcnCodepoint, Endpoint, Event,
    StreamEvent,
};

pub use self::config::SETTINGS;
use self::messages::Messages;
pub(super) use self::messages::Mode;
use super::{DatagramSender, Inbox, Reach, Transport, TransportConfig, datagram_headers};
use crate::clock;

pub(super) struct Quic {
    me: HostId,
    mode: Mode,
    asks_for_ecn: bool,
    neighbours: BTreeMap<HostId, SocketAddr>,
    reach: Reach,
    endpoint: Endpoint,
    client: ClientConfig,
    /// The `Instant` that stands for time zero. quinn only ever subtracts instants, so any will do.
    epoch: Instant,
    sessions: BTreeMap<ConnectionHandle, Session>,
    connected: BTreeMap<HostId, ConnectionHandle>,
    /// Sessions that may have something to send.
    dirty: Vec<ConnectionHandle>,
    /// Each session's next timeout, by handle. All are scanned at every flush, so they are stored
    /// compactly here.
    timeouts: Vec<Option<Instant>>,
    next_timeout: Option<Instant>,
    buffer: Vec<u8>,
    unauthenticated: u64,
    failure: Option<String>,
}

struct Session {
    connection: Connection,
    /// Unknown for an incoming connection until its handshake is done.
    neighbour: Option<HostId>,
    messages: Messages,

    dirty: bool,
}

impl Quic {
    pub(super) fn new(
        config: &TransportConfig,
        mode: Mode,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let (endpoint, client) = config::endpoint(config)?;
        Ok(Self {
            me: config.me,
            mode,
            asks_for_ecn: config.asks_for_ecn,
            neighbours: config.neighbours.iter().copied().collect(),
            reach: config.reach.clone(),
            endpoint,
            client,
            epoch: Instant::now(),
            sessions: BTreeMap::new(),
            connected: BTreeMap::new(),
            dirty: Vec::new(),
            timeouts: Vec::new(),
            next_timeout: None,
            buffer: Vec::new(),
            unauthenticated: 0,
            failure: None,
        })
    }

    fn instant(&self, time: Time) -> Instant {
        self.epoch + clock::as_span(time)
    }

    fn add(
        &mut self,
        (handle, connection): (ConnectionHandle, Connection),
        neighbour: Option<HostId>,
    ) {
        let messages = Messages::default();
        self.sessions.insert(handle, Session { connection, neighbour, messages, dirty: false });
        self.timeouts.resize(self.timeouts.len().max(handle.0 + 1), None);
        self.mark_dirty(handle);
    }

    fn mark_dirty(&mut self, handle: ConnectionHandle) -> Option<&mut Session> {
        let session = self.sessions.get_mut(&handle)?;
        if !std::mem::replace(&mut session.dirty, true) {
            self.dirty.push(handle);
        }
        Some(session)
    }

    fn handle_events(&mut self, handle: ConnectionHandle, inbox: &mut Inbox) {
        let Some(Session { connection, neighbour, messages, .. }) = self.sessions.get_mut(&handle)
        else {
            return;
        };
        // `Connected` must be seen first: only then is it known whose the data is.
        let mut readable = Vec::new();
        while let Some(event) = connection.poll() {
            match event {
                Event::Connected => {
                    let is_outgoing = neighbour.is_some();
                    *neighbour = neighbour
                        .or(client(connection))
                        .filter(|host| self.neighbours.contains_key(host));
                    self.unauthenticated -= u64::from(!is_outgoing && neighbour.is_some());
                    self.connected.extend(neighbour.map(|host| (host, handle)));
                }
                Event::ConnectionLost { reason } if neighbour.is_some() => {
                    self.failure.get_or_insert(format!("a QUIC connection broke: {reason}"));
                }
                Event::Stream(StreamEvent::Readable { id }) => readable.push(id),
                _ => {}
            }
        }
        let Some(from) = *neighbour else { return };
        readable.extend(std::iter::from_fn(|| connection.streams().accept(Dir::Uni)));
        for id in readable {
            messages.read(connection, id, |message| inbox.push(from, message));
        }
        while let Some(message) = connection.datagrams().recv() {
            inbox.push(from, &message);
        }
    }
}

impl Transport for Quic {
    fn connect(&mut self, now: Time) {
        let name = tls::server_name_for(self.me);
        for (neighbour, address) in self.neighbours.clone() {
            if !self.reach.opens(self.me, neighbour) {
                continue;
            }
            match self.endpoint.connect(self.instant(now), self.client.clone(), address, &name) {
                Ok(connection) => self.add(connection, Some(neighbour)),
                Err(error) => self.failure = Some(format!("cannot connect to {address}: {error}")),
            }
        }
    }

    fn send(&mut self, to: HostId, message: &[u8]) {
        let mode = self.mode;
        if let Some(session) =
            self.connected.get(&to).copied().and_then(|handle| self.mark_dirty(handle))
        {
            session.messages.send(mode, &mut session.connection, message);
        }
    }

    fn flush(&mut self, now: Time, sender: &mut dyn DatagramSender) {
        if self.dirty.is_empty() {
            return;
        }
        let now = self.instant(now);
        for handle in self.dirty.drain(..) {
            let Some(session) = self.sessions.get_mut(&handle) else { continue };
            let connection = &mut session.connection;
            while let Some(event) = connection.poll_endpoint_events() {
                if let Some(answer) = self.endpoint.handle_event(handle, event) {
                    connection.handle_event(answer);
                }
            }
            session.messages.write(self.mode, connection);
            // The shaper knows a neighbour by the address that it was given.
            let address = session
                .neighbour
                .filter(|host| !self.reach.behind_nat.contains(host))
                .map(|host| self.neighbours[&host]);
            self.buffer.clear();
            // One datagram at a time: netem would lose and delay a whole batch as one.
            while let Some(transmit) = connection.poll_transmit(now, 1, &mut self.buffer) {
                let ecn = transmit
                    .ecn
                    .filter(|_| self.asks_for_ecn)
                    .map_or(Ecn::Incapable, |_| Ecn::Capable);
                sender.send(
                    address.unwrap_or(transmit.destination),
                    &self.buffer[..transmit.size],
                    ecn,
                );
                self.buffer.clear();
            }
            (self.timeouts[handle.0], session.dirty) = (connection.poll_timeout(), false);
        }
        self.next_timeout = self.timeouts.iter().flatten().copied().min();
    }

    fn handle_datagram(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &[u8],
        ecn: Ecn,
        inbox: &mut Inbox,
    ) -> bool {
        let now = self.instant(now);
        self.buffer.clear();
        let ecn = EcnCodepoint::from_bits(ecn as u8);
        match self.endpoint.handle(now, from, None, ecn, BytesMut::from(bytes), &mut self.buffer) {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                if let Some(session) = self.mark_dirty(handle) {
                    session.connection.handle_event(event);
                }
                self.handle_events(handle, inbox);
                true
            }
            Some(DatagramEvent::NewConnection(incoming))
                if self.unconnected().iter().any(|host| self.reach.opens(*host, self.me)) =>
            {
                let accepted = self.endpoint.accept(incoming, now, &mut self.buffer, None);
                self.unauthenticated += u64::from(accepted.is_ok());
                accepted.map(|connection| self.add(connection, None)).is_ok()
            }
            Some(DatagramEvent::NewConnection(incoming)) => {
                self.endpoint.ignore(incoming);
                false
            }
            // An unknown sender gets no answer.
            Some(DatagramEvent::Response(_)) | None => false,
        }
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.next_timeout.map(|instant| Time(0) + instant.duration_since(self.epoch))
    }

    fn handle_timeout(&mut self, now: Time) {
        let now = self.instant(now);
        for handle in (0..self.timeouts.len()).map(ConnectionHandle) {
            if self.timeouts[handle.0].is_some_and(|due| due <= now)
                && let Some(session) = self.mark_dirty(handle)
            {
                session.connection.handle_timeout(now);
            }
        }
    }

    fn unconnected(&self) -> Vec<HostId> {
        self.neighbours.keys().copied().filter(|host| !self.connected.contains_key(host)).collect()
    }

    fn round_trip(&self, neighbour: HostId) -> Option<super::RoundTrip> {
        let connection = &self.sessions.get(self.connected.get(&neighbour)?)?.connection;
        Some(super::RoundTrip { smoothed: connection.rtt(), least: connection.min_rtt() })
    }

    fn traffic(&self) -> Traffic {
        let of_connection = |(host, handle): (&HostId, &ConnectionHandle)| {
            let (stats, headers) =
                (self.sessions[handle].connection.stats(), datagram_headers(self.neighbours[host]));
            let [sent, received] =
                [stats.udp_tx, stats.udp_rx].map(|udp| udp.bytes + udp.datagrams * headers as u64);
            Traffic { sent, received }
        };
        self.connected.iter().map(of_connection).sum()
    }

    fn unauthenticated(&self) -> u64 {
        self.unauthenticated
    }

    fn failure(&self) -> Option<String> {
        self.failure.clone()
    }
}

fn client(connection: &Connection) -> Option<HostId> {
    let handshake =
        connection.crypto_session().handshake_data()?.downcast::<HandshakeData>().ok()?;
    tls::client_host(&handshake.server_name?)
}
