use std::fs;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};

use paddlebench_control::HostFacts;
use paddlebench_model::ShaperKind;
use paddlebench_netem::{Netlink, Shaper};
use strum::VariantArray;

pub(super) async fn gather(netlink: &Netlink, address: Option<Ipv4Addr>) -> HostFacts {
    let read = |path| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let system = rustix::system::uname();
    let mut shapers = Vec::new();
    for &kind in ShaperKind::VARIANTS {
        shapers.push((kind, Shaper::check(kind, netlink).await.map_err(|error| error.to_string())));
    }
    HostFacts {
        kernel: system.release().to_string_lossy().into_owned(),
        arch: system.machine().to_string_lossy().into_owned(),
        cpus: std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32),
        tcp_congestion: read("/proc/sys/net/ipv4/tcp_congestion_control"),
        boot_id: read("/proc/sys/kernel/random/boot_id"),
        clock_offsets: read("/proc/self/timens_offsets"),
        interface_v4: address.and_then(source_toward).filter(|source| Some(*source) != address),
        shapers,
        priority: super::priority::available(),
    }
}

/// For one of the host's own addresses, it is that address. Nothing is sent.
fn source_toward(address: Ipv4Addr) -> Option<Ipv4Addr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    socket.connect((address, 9)).ok()?;
    let IpAddr::V4(source) = socket.local_addr().ok()?.ip() else { return None };
    Some(source).filter(|source| !source.is_loopback())
}
