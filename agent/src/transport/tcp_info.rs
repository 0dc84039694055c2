//! The kernel's counters for one TCP connection, which no safe wrapper offers.
#![allow(unsafe_code)]

use std::os::fd::AsRawFd;

use paddlebench_results::Traffic;

/// Offsets in `struct tcp_info` (`linux/tcp.h`), which only ever grows at its end.
const BYTES_RECEIVED: usize = 128;
const SEGS_OUT: usize = 136;
const SEGS_IN: usize = 140;
const BYTES_SENT: usize = 200;
/// IP, TCP, and the timestamp option that Linux sends by default.
const HEADERS: u64 = 52;

/// Acknowledgements and retransmissions included.
pub(super) fn traffic(socket: &impl AsRawFd) -> Traffic {
    let mut info = [0u8; BYTES_SENT + 8];
    let mut length = info.len() as libc::socklen_t;
    let (level, name) = (libc::IPPROTO_TCP, libc::TCP_INFO);
    // SAFETY: the kernel writes at most `length` bytes to `info`, and both outlive the call.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, name, info.as_mut_ptr().cast(), &mut length)
    };
    let bytes = |at: usize| info[at..].first_chunk().map_or(0, |field| u64::from_ne_bytes(*field));
    let segments =
        |at: usize| info[at..].first_chunk().map_or(0, |field| u32::from_ne_bytes(*field));
    Traffic {
        sent: bytes(BYTES_SENT) + HEADERS * u64::from(segments(SEGS_OUT)),
        received: bytes(BYTES_RECEIVED) + HEADERS * u64::from(segments(SEGS_IN)),
    }
}
