//! Reads how much a cloud has held this VM back since it booted.

use std::collections::BTreeMap;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::time::Duration;

use paddlebench_control::Throttling;
use procfs::{CurrentSI, KernelStats};

const ETHTOOL_GSTRINGS: u32 = 0x1b;
const ETHTOOL_GSTATS: u32 = 0x1d;
const ETHTOOL_GSSET_INFO: u32 = 0x37;
const ETH_SS_STATS: u32 = 1;
const NAME_BYTES: usize = 32;
/// The kernel writes as many counters as the driver has by then, which grows with its queues.
const SPARE_COUNTERS: usize = 4096;

pub(super) fn read() -> Throttling {
    let (mut throttling, mut exceeded) = (Throttling::default(), BTreeMap::new());
    if let Ok(KernelStats { total: cpu, cpu_time, .. }) = KernelStats::current() {
        let optional = [
            cpu.iowait_duration(),
            cpu.irq_duration(),
            cpu.softirq_duration(),
            cpu.steal_duration(),
        ];
        let usual =
            [cpu.user_duration(), cpu.nice_duration(), cpu.system_duration(), cpu.idle_duration()];
        let cpus = cpu_time.len().max(1) as u32;
        throttling.elapsed =
            usual.into_iter().chain(optional.into_iter().flatten()).sum::<Duration>() / cpus;
        throttling.stolen = cpu.steal_duration().unwrap_or_default() / cpus;
    }
    let interfaces = procfs::net::dev_status().unwrap_or_default().into_keys();
    for (name, packets) in interfaces.filter_map(|it| driver_counters(&it)).flatten() {
        // That for link-local addresses limits only the cloud's own services, such as DNS.
        if name.ends_with("_allowance_exceeded") && !name.starts_with("linklocal") {
            *exceeded.entry(name).or_default() += packets;
        }
    }
    Throttling { exceeded: exceeded.into_iter().collect(), ..throttling }
}

/// What `ethtool -S` prints. Netlink has no request for it.
fn driver_counters(interface: &str) -> Option<Vec<(String, u64)>> {
    let words = |words: [u32; 3]| words.map(u32::to_ne_bytes).concat();
    let sets =
        [&words([ETHTOOL_GSSET_INFO, 0, 0])[..8], &(1u64 << ETH_SS_STATS).to_ne_bytes()].concat();
    let count = u32::from_ne_bytes(*ethtool(interface, sets, 4)?.first_chunk()?);
    let room = count as usize + SPARE_COUNTERS;
    let names =
        ethtool(interface, words([ETHTOOL_GSTRINGS, ETH_SS_STATS, count]), room * NAME_BYTES)?;
    let values = ethtool(interface, words([ETHTOOL_GSTATS, count, 0])[..8].to_vec(), room * 8)?;
    let names = names
        .chunks(NAME_BYTES)
        .map(|name| String::from_utf8_lossy(name).trim_end_matches('\0').to_owned());
    let values = values.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
    Some(names.zip(values).take(count as usize).collect())
}

/// Returns the `room` bytes that the kernel may write after the request's header.
#[allow(unsafe_code)]
fn ethtool(interface: &str, mut request: Vec<u8>, room: usize) -> Option<Vec<u8>> {
    let (socket, header) = (UdpSocket::bind("0.0.0.0:0").ok()?, request.len());
    request.resize(header + room, 0);
    let mut ifr_name = [0; libc::IFNAMSIZ];
    for (place, byte) in ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes()) {
        *place = byte as libc::c_char;
    }
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_data: request.as_mut_ptr().cast() };
    // SAFETY: the name ends in a zero, and the buffer outlives the call and has room for the answer.
    let status = unsafe {
        libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCETHTOOL as _,
            &mut libc::ifreq { ifr_name, ifr_ifru },
        )
    };
    (status == 0).then(|| request.split_off(header))
}

#[test]
#[ignore = "needs network namespaces"]
#[allow(unsafe_code)]
fn a_drivers_counters_are_read_by_name() {
    // SAFETY: only unsharing the file table is unsafe, and that flag is not given.
    unsafe { rustix::thread::unshare_unsafe(rustix::thread::UnshareFlags::NEWNET) }.unwrap();
    let veth = "PATH=$PATH:/usr/sbin ip link add near index 76 type veth peer name far index 77";
    assert!(std::process::Command::new("sh").args(["-c", veth]).status().unwrap().success());
    let counters = driver_counters("near").unwrap();
    assert_eq!(counters[0], ("peer_ifindex".to_owned(), 77));
    assert!(counters.contains(&("rx_queue_0_drops".to_owned(), 0)), "{counters:?}");
}
