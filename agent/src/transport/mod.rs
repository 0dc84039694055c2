//! Transports carry whole messages between neighbours. UDP and QUIC own no socket: they are handed
//! datagrams, and send through a [`DatagramSender`]. TCP is the kernel's, and so has sockets of its
//! own.

mod framing;
mod quic;
mod reach;
#[cfg(all(target_os = "linux", not(portable)))]
mod tcp;
#[cfg(all(target_os = "linux", not(portable)))]
mod tcp_info;
mod udp;

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use paddlebench_control::{Credentials, Token, Traffic};
use paddlebench_model::Ecn;
use paddlebench_netcode::{Congestion, HostId, Seed, Time, TransportKind};

pub use self::quic::SETTINGS as QUIC_SETTINGS;
pub(crate) use self::reach::{Reach, datagram_headers};

/// The first byte of a datagram says what it is, since probes, UDP and QUIC share one port. QUIC's
/// first byte always has bit 0x40 set.
pub(crate) const PROBE_PACKET: u8 = 1;
const UDP_PACKET: u8 = 2;
/// With IPv4.
const IP_AND_UDP_HEADERS: usize = 28;

/// The size in bytes of a link probe, as an IP packet.
pub const PROBE_PACKET_SIZE: usize = IP_AND_UDP_HEADERS + 1 + Token::HEADER_BYTES + 4 + 4 + 8;

/// Lets the TCP transport register its sockets with the engine's event loop.
pub(crate) struct Sockets {
    pub(crate) registry: std::sync::Arc<mio::Registry>,
    /// TCP may use this `mio` token and all higher ones.
    pub(crate) first_token: usize,
}

/// A UDP socket, or its stand-in in the simulator.
pub(crate) trait DatagramSender {
    fn send(&mut self, to: SocketAddr, datagram: &[u8], ecn: Ecn);
}

pub(crate) trait Transport: Send {
    /// Opens the connections that are this host's to open.
    fn connect(&mut self, _now: Time) {}

    /// Queues a message for the next `flush`.
    fn send(&mut self, to: HostId, message: &[u8]);

    fn flush(&mut self, now: Time, sender: &mut dyn DatagramSender);

    /// Returns false if the datagram does not belong to this trial.
    fn handle_datagram(
        &mut self,
        _now: Time,
        _from: SocketAddr,
        _bytes: &[u8],
        _: Ecn,
        _: &mut Inbox,
    ) -> bool {
        false
    }

    /// Returns false if the connection does not belong to this trial.
    fn handle_connection(&mut self, _stream: mio::net::TcpStream) -> bool {
        false
    }

    fn handle_ready(&mut self, _socket: mio::Token, _: &mut Inbox) {}

    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    fn handle_timeout(&mut self, _now: Time) {}

    fn unconnected(&self) -> Vec<HostId>;

    fn round_trip(&self, _neighbour: HostId) -> Option<RoundTrip> {
        None
    }

    /// The bytes sent and received since the transport was opened.
    fn traffic(&self) -> Traffic;

    /// The number of connections that were accepted and never authenticated.
    fn unauthenticated(&self) -> u64 {
        0
    }

    /// Why a connection to a neighbour broke.
    fn failure(&self) -> Option<String> {
        None
    }
}

/// A connection's own estimate of its round-trip time.
#[derive(Clone, Copy)]
pub(crate) struct RoundTrip {
    smoothed: Duration,
    least: Duration,
}

impl RoundTrip {
    /// Whether the round trip is so far above its minimum that packets must be queueing.
    pub(crate) fn is_inflated(self) -> bool {
        self.smoothed > self.least * 3 / 2 + Duration::from_millis(5)
    }
}

/// The addresses and credentials that a transport needs to connect to its neighbours.
pub(crate) struct TransportConfig<'a> {
    pub(crate) me: HostId,
    pub(crate) neighbours: Vec<(HostId, SocketAddr)>,
    pub(crate) reach: &'a Reach,
    pub(crate) token: Token,
    pub(crate) credentials: &'a Credentials,
    pub(crate) congestion: Congestion,
    pub(crate) asks_for_ecn: bool,
    /// Whether the protocol holds messages back to send fewer packets.
    pub(crate) aggregates: bool,
    pub(crate) seed: Seed,
}

pub(crate) fn open(
    kind: TransportKind,
    config: &TransportConfig,
    sockets: Option<Sockets>,
) -> Result<Box<dyn Transport>, Box<dyn std::error::Error>> {
    Ok(match kind {
        TransportKind::Quic => Box::new(quic::Quic::new(config, quic::Mode::OneStream)?),
        TransportKind::QuicStreams => Box::new(quic::Quic::new(config, quic::Mode::StreamEach)?),
        TransportKind::QuicDatagram => Box::new(quic::Quic::new(config, quic::Mode::Datagrams)?),
        #[cfg(any(not(target_os = "linux"), portable))]
        TransportKind::Tcp => return Err("the TCP transport needs Linux".into()),
        #[cfg(all(target_os = "linux", not(portable)))]
        TransportKind::Tcp => Box::new(tcp::Tcp::new(config, sockets.ok_or("TCP needs sockets")?)),
        TransportKind::Udp => Box::new(udp::Udp::new(config)),
    })
}

/// Messages that have arrived, or wait to leave, in one reused buffer.
#[derive(Default)]
pub(crate) struct Inbox {
    bytes: Vec<u8>,
    messages: Vec<(HostId, Range<usize>)>,
}

impl Inbox {
    fn push(&mut self, host: HostId, message: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(message);
        self.messages.push((host, start..self.bytes.len()));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub(crate) fn drain(&mut self, mut each: impl FnMut(HostId, &[u8])) {
        for (host, range) in self.messages.drain(..) {
            each(host, &self.bytes[range]);
        }
        self.bytes.clear();
    }
}

#[cfg(test)]
#[cfg(all(target_os = "linux", not(portable)))]
mod tests;
