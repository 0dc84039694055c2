//! Two shapers that apply the link model to real IP packets, and a tap that reads packets beside
//! them.
//!
//! The shapers need Linux: one configures the kernel's netem through rtnetlink, and the other
//! delays packets in user space behind a TAP device. A shaper touches only its host's traffic with
//! the run's other hosts, and marks what it creates so that it never removes anything else.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

// Elsewhere only the simulator uses it.
#![cfg_attr(any(not(target_os = "linux"), portable), allow(dead_code))]

mod delay_lines;
mod ip_header;
mod ip_packet;
#[cfg(all(target_os = "linux", not(portable)))]
mod linux;
mod nat;

pub use delay_lines::DelayLines;
pub use ip_header::IpHeader;
#[cfg(all(target_os = "linux", not(portable)))]
pub use linux::{
    datagram_shaper::{DatagramShaper, ReleasedDatagram},
    error::Error,
    kernel::read_any_reply,
    local_host::LocalHost,
    netlink::Netlink,
    shaper::Shaper,
    tap::{PacketTap, TappedPacket},
    userspace::PacketForwarder,
};
