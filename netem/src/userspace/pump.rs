use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use socket2::Socket;

use crate::{Counters, DelayLine, Path};

/// Moves packets from the TUN device through their delay lines and out of a raw socket.
///
/// It has no thread: the loop that drives the sockets drives it too, which saves a wake-up for
/// every packet. Clones share one pump.
#[derive(Clone)]
pub struct Pump(Arc<Shared>);

struct Shared {
    tun: File,
    raw: Socket,
    state: Mutex<State>,
}

struct State {
    lines: Vec<(Ipv4Addr, DelayLine<Vec<u8>>)>,
    by_peer: BTreeMap<Ipv4Addr, usize>,
    next_release: Option<Duration>,
    buffer: Vec<u8>,
}

impl Pump {
    pub(super) fn new(tun: File, raw: Socket, paths: &[Path], mtu: u32) -> Self {
        let line = |path: &Path| (*path.peer.ip(), DelayLine::new(path.link, path.seed));
        let state = State {
            lines: paths.iter().map(line).collect(),
            by_peer: paths.iter().map(|path| *path.peer.ip()).zip(0..).collect(),
            next_release: None,
            buffer: vec![0; mtu as usize],
        };
        Self(Arc::new(Shared { tun, raw, state: Mutex::new(state) }))
    }

    /// Takes in all that waits in the device.
    pub fn handle_readable(&self, clock: impl Fn() -> Duration) {
        let state = &mut *self.state();
        while let Ok(size) = (&self.0.tun).read(&mut state.buffer) {
            let packet = &state.buffer[..size];
            if let Some(&index) = destination(packet).and_then(|peer| state.by_peer.get(&peer)) {
                let (_, line) = &mut state.lines[index];
                line.handle_packet(clock(), packet.to_vec(), size);
                state.next_release =
                    state.next_release.into_iter().chain(line.poll_timeout()).min();
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.state().next_release
    }

    /// Sends what is due, and tells `released` when each packet was due.
    pub fn handle_timeout(&self, now: Duration, mut released: impl FnMut(Duration)) {
        let state = &mut *self.state();
        if state.next_release.is_none_or(|due| due > now) {
            return;
        }
        for (peer, line) in &mut state.lines {
            while let Some((due, packet)) = line.poll_release(now) {
                released(due);
                if self.0.raw.send_to(&packet, &SocketAddrV4::new(*peer, 0).into()).is_err() {
                    line.count_overflow();
                }
            }
        }
        state.next_release = state.lines.iter().filter_map(|(_, line)| line.poll_timeout()).min();
    }

    pub(crate) fn change(&self, paths: &[Path]) {
        for ((_, line), path) in self.state().lines.iter_mut().zip(paths) {
            line.change(path.link, path.seed);
        }
    }

    pub(super) fn counters(&self) -> Vec<Counters> {
        self.state().lines.iter().map(|(_, line)| line.counters()).collect()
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

fn destination(packet: &[u8]) -> Option<Ipv4Addr> {
    let address = *packet.get(16..)?.first_chunk::<4>()?;
    (packet[0] >> 4 == 4).then(|| address.into())
}
