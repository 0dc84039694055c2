use std::fs;

use paddlebench_netem::{Netlink, ShaperKind};
use serde::{Deserialize, Serialize};

/// What the controller wants to know of a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    pub kernel: String,
    pub arch: String,
    pub cpus: u32,
    pub tcp_congestion: String,
    /// The same for hosts that share a kernel, and so its CPUs.
    pub boot_id: String,
    /// Hosts that share a kernel share its clock only if these are equal too.
    pub clock_offsets: String,
    /// Each shaper, with the reason if it does not work here.
    pub shapers: Vec<(ShaperKind, Result<(), String>)>,
}

impl Facts {
    pub(crate) async fn gather(netlink: &Netlink) -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
        let system = rustix::system::uname();
        let mut shapers = Vec::new();
        for kind in ShaperKind::ALL {
            shapers.push((kind, kind.check(netlink).await.map_err(|error| error.to_string())));
        }
        Self {
            kernel: system.release().to_string_lossy().into_owned(),
            arch: system.machine().to_string_lossy().into_owned(),
            cpus: std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32),
            tcp_congestion: read("/proc/sys/net/ipv4/tcp_congestion_control"),
            boot_id: read("/proc/sys/kernel/random/boot_id"),
            clock_offsets: read("/proc/self/timens_offsets"),
            shapers,
        }
    }
}
