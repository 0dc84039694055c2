//! Shapes a host's datagrams in its own process, between its protocol and its UDP socket.
//!
//! Hosts that share an address need this: the kernel sends their packets to each other by no
//! interface that a filter could be put on. It needs no privilege, and cannot shape TCP.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use paddlebench_model::{Ecn, Plan, RunAddresses};

use super::userspace::Frame;
use crate::DelayLines;

const IP_AND_UDP_HEADERS: usize = 28;

/// The caller drives it. Clones share one shaper.
#[derive(Clone)]
pub struct DatagramShaper(Arc<Shared>);

struct Shared {
    /// Each peer's stage.
    paths: BTreeMap<SocketAddr, usize>,
    downlink: Option<usize>,
    /// These two are sorted. A frame's `port` is its peer's position in one of them.
    receivers: Vec<SocketAddr>,
    senders: Vec<SocketAddr>,
    headers: usize,
    lines: Mutex<DelayLines<Frame>>,
}

/// A datagram that has crossed its links.
pub struct ReleasedDatagram {
    /// When it was due to leave them.
    pub due: Duration,
    /// Whether it is for this host, as opposed to the socket.
    pub is_incoming: bool,
    /// Where it came from, or is to go.
    pub peer: SocketAddr,
    /// Its payload.
    pub bytes: Vec<u8>,
    /// Its ECN field, which a link may have marked.
    pub ecn: Ecn,
}

impl DatagramShaper {
    pub(crate) fn new(plan: &Plan, addresses: &RunAddresses) -> Self {
        let paths = BTreeMap::from_iter(
            plan.paths().map(|(stage, peer)| (addresses.data_socket(peer), stage)),
        );
        let mut senders =
            Vec::from_iter(plan.senders.iter().map(|sender| addresses.data_socket(*sender)));
        senders.sort();
        Self(Arc::new(Shared {
            receivers: paths.keys().copied().collect(),
            paths,
            downlink: plan.downlink(),
            senders,
            headers: IP_AND_UDP_HEADERS + addresses.ip.extra_header(),
            lines: Mutex::new(DelayLines::new(plan)),
        }))
    }

    /// Returns false if the path is not shaped, so that the datagram is to be sent at once.
    pub fn handle_outgoing(&self, now: Duration, to: SocketAddr, bytes: &[u8], ecn: Ecn) -> bool {
        self.admit(
            now,
            self.0.paths.get(&to).copied(),
            self.0.receivers.binary_search(&to).ok(),
            bytes,
            ecn,
        )
    }

    /// Returns false if the datagram crosses no downlink, and so has arrived.
    pub fn handle_incoming(&self, now: Duration, from: SocketAddr, bytes: &[u8], ecn: Ecn) -> bool {
        self.admit(now, self.0.downlink, self.0.senders.binary_search(&from).ok(), bytes, ecn)
    }

    /// When the next datagram is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.with_lines(|lines| lines.poll_timeout())
    }

    /// The next datagram that is due.
    pub fn poll_release(&self, now: Duration) -> Option<ReleasedDatagram> {
        let (due, exit, Frame { port, bytes, .. }, ecn) =
            self.with_lines(|lines| lines.poll_release(now))?;
        let is_incoming = Some(exit) == self.0.downlink;
        let peer = if is_incoming { self.0.senders[port] } else { self.0.receivers[port] };
        Some(ReleasedDatagram { due, is_incoming, peer, bytes, ecn })
    }

    pub(crate) fn with_lines<T>(&self, act: impl FnOnce(&mut DelayLines<Frame>) -> T) -> T {
        act(&mut self.0.lines.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn admit(
        &self,
        now: Duration,
        exit: Option<usize>,
        peer: Option<usize>,
        bytes: &[u8],
        ecn: Ecn,
    ) -> bool {
        let Some((exit, port)) = exit.zip(peer) else { return false };
        let (frame, size) = (Frame::new(port, bytes.to_vec()), self.0.headers + bytes.len());
        self.with_lines(|lines| lines.handle_packet(now, exit, frame, size, ecn));
        true
    }
}
