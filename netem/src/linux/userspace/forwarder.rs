use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use etherparse::PacketBuilder;
use paddlebench_model::{Ecn, GatewayPlan, Plan};
use rustix::event::epoll;

use super::port::Port;
use super::tun::OffloadHeader;
use crate::DelayLines;
use crate::ip_packet::HOP_LIMIT;
use crate::linux::selector::Mac;
use crate::linux::tc::Direction;
use crate::linux::traffic::Traffic;
use crate::nat::Gateway;

/// Packets read or released before the rest of the loop gets a turn.
const BATCH: usize = 64;
const MAX_FRAME: usize = (1 << 16) + 32;

/// Moves packets from the shaper's devices through their delay lines and on their way.
///
/// It has no thread: the loop that drives the sockets drives it too, which saves a wake-up for
/// every packet. Clones share one forwarder.
#[derive(Clone)]
pub struct PacketForwarder(Arc<Shared>);

pub(super) struct Shared {
    pub(super) ports: Vec<Port>,
    /// An epoll instance that is readable when any port is.
    readable: OwnedFd,
    /// Each peer's stage, if peers are identified by their IP address.
    pub(super) by_address: BTreeMap<IpAddr, usize>,
    /// See [`Traffic::receivers`]. It is empty if peers are identified by their IP address.
    pub(super) by_mac: BTreeMap<Mac, Option<usize>>,
    pub(super) downlink: Option<usize>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) lines: DelayLines<Frame>,
    buffer: Vec<u8>,
    /// By stage: the link header and the source address of the last IPv4 frame that the kernel made.
    pub(super) headers: Vec<Option<(Frame, Ipv4Addr)>>,
    /// Frames that were handed to an interface after shaping.
    sent: u64,
    /// This host's part of the NATs, with the other hosts' MAC addresses.
    pub(super) gateway: Option<Gateway>,
    pub(super) macs: BTreeMap<Ipv4Addr, Mac>,
    /// The frames of one batch, each with its due time and its last stage.
    leaving: Vec<(Duration, usize, Frame)>,
}

#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) port: usize,
    pub(crate) bytes: Vec<u8>,
    pub(super) offload: OffloadHeader,
}

impl Frame {
    pub(crate) fn new(port: usize, bytes: Vec<u8>) -> Self {
        Self { port, bytes, offload: OffloadHeader::default() }
    }
}

impl PacketForwarder {
    /// There is one port for each of `traffic`.
    pub(super) fn new(ports: Vec<Port>, traffic: &[Traffic], plan: &Plan) -> io::Result<Self> {
        let readable = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for port in &ports {
            epoll::add(
                &readable,
                &port.device,
                epoll::EventData::new_u64(0),
                epoll::EventFlags::IN,
            )?;
        }
        let paths = traffic.iter().flat_map(|traffic| &traffic.paths);
        Ok(Self(Arc::new(Shared {
            ports,
            readable,
            by_address: paths.map(|path| (path.peer, path.stage)).collect(),
            by_mac: traffic.iter().flat_map(|traffic| traffic.receivers.clone()).collect(),
            downlink: plan.downlink(),
            state: Mutex::new(State {
                lines: DelayLines::new(plan),
                buffer: vec![0; MAX_FRAME],
                headers: vec![None; plan.stages.len()],
                sent: 0,
                leaving: Vec::new(),
                gateway: None,
                macs: BTreeMap::new(),
            }),
        })))
    }

    /// Reads waiting packets from the devices, and returns whether there may be more.
    pub fn handle_readable(&self, mut clock: impl FnMut() -> Duration) -> bool {
        let state = &mut *self.state();
        let mut has_more = false;
        for (number, port) in self.0.ports.iter().enumerate() {
            for taken in 1..=BATCH {
                let Ok((size, offload)) = port.read(&mut state.buffer) else { break };
                let frame = Frame { port: number, bytes: state.buffer[..size].to_vec(), offload };
                self.0.admit(state, clock(), frame);
                has_more |= taken == BATCH;
            }
        }
        has_more
    }

    /// Accepts a UDP datagram with no ECN directly, which saves its trip through the kernel. If this returns
    /// false, send it on the socket as usual: its path is not shaped, or no earlier packet has
    /// supplied the headers.
    pub fn handle_datagram(
        &self,
        now: Duration,
        port: u16,
        to: SocketAddrV4,
        payload: &[u8],
    ) -> bool {
        let Some(&path) = self.0.by_address.get(&(*to.ip()).into()) else { return false };
        let state = &mut *self.state();
        // An MTU needs the kernel's reaction.
        let Some((link, source)) =
            state.headers[path].as_ref().filter(|_| state.lines.mtu(path).is_none())
        else {
            return false;
        };
        let packet =
            PacketBuilder::ipv4(source.octets(), to.ip().octets(), HOP_LIMIT).udp(port, to.port());
        let size = packet.size(payload.len());
        let mut bytes = Vec::with_capacity(link.bytes.len() + size);
        bytes.extend(&link.bytes);
        if packet.write(&mut bytes, payload).is_err() {
            return false;
        }
        state.lines.handle_packet(now, path, Frame::new(link.port, bytes), size, Ecn::Incapable);
        true
    }

    /// When the next packet is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.state().lines.poll_timeout()
    }

    /// Sends what is due, and tells `released` when each packet was due.
    pub fn handle_timeout(&self, now: Duration, mut released: impl FnMut(Duration)) {
        let state = &mut *self.state();
        let mut leaving = std::mem::take(&mut state.leaving);
        for _ in 0..BATCH {
            let Some((due, exit, mut frame, marks)) = state.lines.poll_marked(now) else { break };
            if !self.0.finish(state, due, &mut frame, marks) {
                continue;
            }
            if Some(exit) == state.lines.uplink() {
                released(due);
                self.0.copy_to_each_receiver(state, due, &frame);
            } else {
                leaving.push((due, exit, frame));
            }
        }
        for batch in leaving.chunk_by_mut(|one, next| one.2.port == next.2.port) {
            // Frames after the first are timed once the whole batch has left, so none looks early.
            released(batch[0].0);
            self.0.release_batch(state, batch);
            batch[1..].iter().for_each(|(due, ..)| released(*due));
        }
        leaving.clear();
        state.leaving = leaving;
    }

    pub(crate) fn with_lines<T>(&self, act: impl FnOnce(&mut DelayLines<Frame>) -> T) -> T {
        act(&mut self.state().lines)
    }

    /// Lets TCP's batches pass whole for as long as all their packets would fare alike. Otherwise the
    /// kernel splits them. Call it after every change of the links.
    pub(crate) fn choose_offload(&self) -> Result<(), crate::Error> {
        let state = self.state();
        let only_delays = state.lines.only_delay_outgoing() && state.gateway.is_none();
        self.0.ports.iter().try_for_each(|port| port.set_offload(only_delays))
    }

    /// Mappings survive a new plan.
    pub(crate) fn set_gateway(&self, plan: GatewayPlan, macs: BTreeMap<Ipv4Addr, Mac>) {
        let state = &mut *self.state();
        state.macs = macs;
        match &mut state.gateway {
            Some(gateway) => gateway.plan = plan,
            None => state.gateway = Some(Gateway::new(plan)),
        }
    }

    pub(crate) fn has_gateway(&self) -> bool {
        self.state().gateway.is_some()
    }

    pub(crate) fn start_rebinds(&self, start: Duration) {
        if let Some(gateway) = &mut self.state().gateway {
            gateway.start = Some(start);
        }
    }

    pub(super) fn sent(&self) -> u64 {
        self.state().sent
    }

    pub(super) fn ports(&self) -> &[Port] {
        &self.0.ports
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shared {
    /// Releases frames of one port, with one system call if they all go out.
    fn release_batch(&self, state: &mut State, batch: &mut [(Duration, usize, Frame)]) {
        let frames = batch.iter().map(|(.., frame)| frame);
        let sent = if batch.len() > 1 { self.ports[batch[0].2.port].send_many(frames) } else { 0 };
        state.sent += sent as u64;
        for (_, exit, frame) in &mut batch[sent..] {
            if !self.release(state, frame) {
                state.lines.count_overflow(*exit);
            }
        }
    }

    /// False if the kernel had no room for it.
    pub(super) fn release(&self, state: &mut State, frame: &mut Frame) -> bool {
        let port = &self.ports[frame.port];
        match port.release(frame) {
            Ok(()) => {
                state.sent += u64::from(port.direction() == Direction::Out);
                true
            }
            // The interface went down or its MTU shrank, which loses the packet on any link.
            Err(error) => matches!(error.raw_os_error(), Some(libc::ENETDOWN | libc::EMSGSIZE)),
        }
    }
}

impl AsFd for PacketForwarder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.readable.as_fd()
    }
}
