//! A packet socket whose frames the kernel writes into shared memory (`PACKET_MMAP`, version 2).
//! The kernel stamps each frame, so the reader can be late without changing any time.

#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::net::{RecvFlags, recv};
use socket2::{SockFilter, Socket};

use super::packet_socket::{self, address, open_error, set_option, take_statistics};
use crate::Error;

const PACKET_RX_RING: i32 = 5;
const PACKET_COPY_THRESH: i32 = 7;
const PACKET_VERSION: i32 = 10;
const PACKET_VNET_HDR: i32 = 15;
const TPACKET_V2: u32 = 1;
/// A slot's status while the kernel owns it, and the flag that hands it to the reader.
const STATUS_KERNEL: u32 = 0;
const STATUS_USER: u32 = 1;
/// The flag of a frame that was too long for its slot, and also waits whole in the socket's queue.
const STATUS_COPY: u32 = 1 << 1;
/// How many bytes of such frames may wait, if the system allows it.
const QUEUE_SIZE: usize = 4 << 20;
/// The longest batch, with its link and virtio headers.
const MAX_FRAME: usize = (64 << 10) + 128;
/// The flags of a frame whose checksum is left to the device, or is known to be right.
const STATUS_TRUSTED: u32 = 1 << 3 | 1 << 7;
/// It is a multiple of every page size.
const BLOCK: usize = 64 << 10;
/// The size of `struct virtio_net_hdr`, which comes just before the frame.
const VNET_HEADER: usize = 10;

pub(super) struct PacketRing {
    socket: Socket,
    memory: *mut u8,
    slot_size: usize,
    slots: usize,
    next: usize,
    long_frame: Vec<u8>,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for PacketRing {}

/// A frame in the ring.
pub(super) struct Frame<'a> {
    pub(super) interface: u32,
    /// On the wall clock.
    pub(super) since_epoch: Duration,
    /// From the network header on. A batch is cut short if the socket's queue had no room for it.
    pub(super) bytes: &'a [u8],
    /// The same part's full length.
    pub(super) length: usize,
    /// For a GSO or GRO batch, the payload of each packet in it. Otherwise it is 0.
    pub(super) segment_size: usize,
    /// Whether the kernel will not check its checksum.
    pub(super) is_trusted: bool,
}

impl PacketRing {
    /// Receives what `filter` accepts, from every interface. `slot_size` must be a power of two.
    pub(super) fn open(
        filter: &[SockFilter],
        slot_size: usize,
        slots: usize,
    ) -> Result<Self, Error> {
        let (socket, size) = (packet_socket::open()?, slot_size * slots);
        socket.attach_filter(filter).map_err(open_error)?;
        set_option(&socket, PACKET_VERSION, &[TPACKET_V2])?;
        set_option(&socket, PACKET_VNET_HDR, &[1])?;
        set_option(&socket, PACKET_COPY_THRESH, &[1])?;
        socket.set_recv_buffer_size(QUEUE_SIZE).map_err(open_error)?;
        let layout = [BLOCK, size / BLOCK, slot_size, slots].map(|number| number as u32);
        set_option(&socket, PACKET_RX_RING, &layout)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so no other mapping is affected.
        let memory = unsafe { mmap(null_mut(), size, access, MapFlags::SHARED, &socket, 0) };
        let memory = memory.map_err(|error| open_error(error.into()))?.cast();
        let ring =
            Self { socket, memory, slot_size, slots, next: 0, long_frame: vec![0; MAX_FRAME] };
        ring.socket.bind(&address(0, libc::ETH_P_ALL)).map_err(open_error)?;
        Ok(ring)
    }

    /// Passes the waiting frames to `handle`, up to one ring's worth.
    pub(super) fn read(&mut self, mut handle: impl FnMut(Frame)) {
        for _ in 0..self.slots {
            // SAFETY: the slot lies in the mapping, and starts with an aligned status word that the
            // kernel accesses atomically too.
            let (start, status) = unsafe {
                let start = self.memory.add(self.next * self.slot_size);
                (start, AtomicU32::from_ptr(start.cast()))
            };
            let flags = status.load(Ordering::Acquire);
            if flags & STATUS_USER == 0 {
                return;
            }
            let copy = (flags & STATUS_COPY != 0)
                .then(|| recv(&self.socket, &mut self.long_frame[..], RecvFlags::DONTWAIT).ok());
            let whole =
                copy.flatten().and_then(|(length, _)| self.long_frame.get(VNET_HEADER..length));
            // SAFETY: the kernel leaves the slot alone until its status is set back.
            let slot = unsafe { std::slice::from_raw_parts(start, self.slot_size) };
            if let Some(frame) = parse(slot, whole.unwrap_or_default()) {
                handle(frame);
            }
            status.store(STATUS_KERNEL, Ordering::Release);
            self.next = (self.next + 1) % self.slots;
        }
    }

    /// How many frames found no room since the last call.
    pub(super) fn take_dropped(&self) -> Result<u64, Error> {
        Ok(take_statistics(&self.socket)?.dropped)
    }
}

impl Drop for PacketRing {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no frame outlives `read`.
        let _ = unsafe { munmap(self.memory.cast(), self.slot_size * self.slots) };
    }
}

/// A slot starts with `struct tpacket2_hdr` and `struct sockaddr_ll`. `whole` is the frame's copy.
fn parse<'a>(slot: &'a [u8], whole: &'a [u8]) -> Option<Frame<'a>> {
    let word = |at: usize| Some(u32::from_ne_bytes(*slot.get(at..)?.first_chunk()?));
    let half = |at: usize| Some(usize::from(u16::from_ne_bytes(*slot.get(at..)?.first_chunk()?)));
    let (length, stored) = (word(4)? as usize, word(8)? as usize);
    let (link_header, network_header) = (half(12)?, half(14)?);
    let frame =
        if whole.len() == length { whole } else { slot.get(link_header..link_header + stored)? };
    Some(Frame {
        interface: word(36)?,
        is_trusted: word(0)? & STATUS_TRUSTED != 0,
        since_epoch: Duration::new(word(16)?.into(), word(20)?),
        bytes: frame.get(network_header.checked_sub(link_header)?..)?,
        length: (link_header + length).checked_sub(network_header)?,
        segment_size: half(link_header.checked_sub(VNET_HEADER)? + 4)?,
    })
}
