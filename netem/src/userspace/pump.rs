use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use socket2::Socket;

use crate::{Lines, Plan};

/// Packets read or released before the rest of the loop gets a turn.
const BATCH: usize = 64;

/// Moves packets from the TUN device through their delay lines and on their way.
///
/// It has no thread: the loop that drives the sockets drives it too, which saves a wake-up for
/// every packet. Clones share one pump.
#[derive(Clone)]
pub struct Pump(Arc<Shared>);

struct Shared {
    tun: File,
    raw: Socket,
    paths: BTreeMap<Ipv4Addr, usize>,
    downlink: Option<usize>,
    state: Mutex<State>,
}

struct State {
    lines: Lines<Vec<u8>>,
    buffer: Vec<u8>,
}

impl Pump {
    pub(super) fn new(tun: File, raw: Socket, plan: &Plan) -> Self {
        Self(Arc::new(Shared {
            tun,
            raw,
            paths: plan.paths().map(|(stage, peer)| (*peer.ip(), stage)).collect(),
            downlink: plan.downlink().map(|(stage, _)| stage),
            state: Mutex::new(State { lines: Lines::new(plan), buffer: vec![0; u16::MAX.into()] }),
        }))
    }

    /// Takes in what waits in the device, and says whether there may be more.
    pub fn handle_readable(&self, mut clock: impl FnMut() -> Duration) -> bool {
        let State { lines, buffer } = &mut *self.state();
        for _ in 0..BATCH {
            let Ok(size) = (&self.0.tun).read(buffer) else { return false };
            let exit = |to| self.0.paths.get(&to).copied().or(self.0.downlink);
            if let Some(exit) = destination(&buffer[..size]).and_then(exit) {
                lines.handle_packet(clock(), exit, buffer[..size].to_vec(), size);
            }
        }
        true
    }

    /// Takes a UDP datagram as if it had come through the device; false if its path is not shaped.
    pub fn handle_datagram(
        &self,
        now: Duration,
        port: u16,
        to: SocketAddrV4,
        payload: &[u8],
    ) -> bool {
        const IP: usize = 20;
        const UDP: usize = 8;
        let Some(&path) = self.0.paths.get(to.ip()) else { return false };
        let size = IP + UDP + payload.len();
        // The kernel fills in the length, the source and the checksum, and UDP's own is optional.
        let mut packet = Vec::with_capacity(size);
        packet.extend([0x45, 0, 0, 0, 0, 0, 0, 0, 64, libc::IPPROTO_UDP as u8, 0, 0, 0, 0, 0, 0]);
        packet.extend(to.ip().octets());
        packet
            .extend([port, to.port(), (size - IP) as u16, 0].map(u16::to_be_bytes).as_flattened());
        packet.extend(payload);
        self.state().lines.handle_packet(now, path, packet, size);
        true
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.state().lines.poll_timeout()
    }

    /// Sends what is due, and tells `released` when each packet was due.
    pub fn handle_timeout(&self, now: Duration, mut released: impl FnMut(Duration)) {
        let lines = &mut self.state().lines;
        for _ in 0..BATCH {
            let Some((due, exit, packet)) = lines.poll_release(now) else { return };
            released(due);
            let sent = match destination(&packet).filter(|_| self.0.downlink != Some(exit)) {
                Some(peer) => self.0.raw.send_to(&packet, &SocketAddrV4::new(peer, 0).into()),
                None => (&self.0.tun).write(&packet),
            };
            if sent.is_err() {
                lines.count_overflow(exit);
            }
        }
    }

    pub(crate) fn with_lines<T>(&self, act: impl FnOnce(&mut Lines<Vec<u8>>) -> T) -> T {
        act(&mut self.state().lines)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsFd for Pump {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.tun.as_fd()
    }
}

/// `None` unless it is an IPv4 packet to one host.
fn destination(packet: &[u8]) -> Option<Ipv4Addr> {
    let address = Ipv4Addr::from(*packet.get(16..)?.first_chunk::<4>()?);
    (packet[0] >> 4 == 4 && !address.is_multicast()).then_some(address)
}
