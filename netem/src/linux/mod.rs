//! The two shapers, and the kernel interfaces that they use.

mod audit;
mod caches;
pub(crate) mod datagram_shaper;
mod ecn_routes;
pub(crate) mod error;
pub(crate) mod kernel;
pub(crate) mod local_host;
mod neighbours;
pub(crate) mod netlink;
mod packet_ring;
mod packet_socket;
mod private_address;
mod selector;
pub(crate) mod shaper;
pub(crate) mod tap;
mod tc;
mod traffic;
pub(crate) mod userspace;

/// The name of every network device that a shaper makes starts with this.
const DEVICE_PREFIX: &str = "paddlebench";
