//! The child processes that enter and wire up the namespaces. Entering a user namespace takes a
//! process with one thread, which the controller is not.

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;

use paddlebench_model::HostAddresses;
use paddlebench_netem::Netlink;
use rtnetlink::packet_route::link::{InfoData, InfoVeth};
use rtnetlink::{LinkBridge, LinkUnspec, LinkVeth};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Signal, getegid, geteuid, set_parent_process_death_signal};
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::neighbours;
use crate::own_program::block_on;

/// The line that the switch prints once hosts can attach to it.
pub(super) const SWITCH_READY: &str = "switch-ready";

/// Lists the positions of all the hosts that a `Host` helper is to make, with commas between them.
pub(crate) const HOSTS_VARIABLE: &str = "PADDLEBENCH_POSITIONS";
/// Set if those hosts need IPv6.
pub(crate) const IPV6_VARIABLE: &str = "PADDLEBENCH_IPV6";
const BRIDGE: &str = "switch";
const INTERFACE: &str = "eth0";
const PREFIX_LENGTH: u8 = 16;

/// Holds the bridge's namespace open until the end of input.
pub(crate) fn run_switch() -> Result<(), Box<dyn Error>> {
    create_switch_namespace().map_err(|error| {
        format!(
            "cannot make a network namespace: {error}. Run as root, use `--backend docker`, or allow \
             user namespaces (on Ubuntu 24.04: `sudo sysctl \
             kernel.apparmor_restrict_unprivileged_userns=0`)"
        )
    })?;
    println!("{SWITCH_READY}");
    Ok(io::copy(&mut io::stdin(), &mut io::sink()).map(drop)?)
}

/// Makes the namespaces of one agent's hosts, and stays in the last. If there are several, it
/// returns their descriptors as the agent takes them.
pub(crate) fn enter_host_namespace(
    switch: u32,
    index: u16,
    hosts: u16,
) -> Result<Option<String>, Box<dyn Error>> {
    join(switch)?;
    let positions = std::env::var(HOSTS_VARIABLE).unwrap_or(index.to_string());
    let mut descriptors = Vec::new();
    let make_all = async {
        let (switch, bridge) = (Netlink::open()?, interface_index(BRIDGE)?);
        for position in positions.split(',') {
            attach_to_switch(&switch, bridge, position.parse()?, hosts).await?;
            if positions.contains(',') {
                // It has to stay open across `exec`.
                let namespace =
                    rustix::fs::open("/proc/self/ns/net", OFlags::RDONLY, Mode::empty())?;
                descriptors.push(namespace.into_raw_fd().to_string());
            }
        }
        Ok(())
    };
    block_on(make_all).map_err(|error| format!("cannot make its namespace: {error}"))?;
    Ok((!descriptors.is_empty()).then(|| descriptors.join(",")))
}

/// Root needs no user namespace, and so works where they are forbidden.
fn create_switch_namespace() -> Result<(), Box<dyn Error>> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    if new_network(UnshareFlags::empty()).is_err() {
        new_network(UnshareFlags::NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("0 {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("0 {group} 1"))?;
    }
    // This too is the namespace's own. It has no firewall, and asking one costs a fifth of a packet's
    // time.
    let _ = fs::write("/proc/sys/net/bridge/bridge-nf-call-iptables", "0");
    set_parent_process_death_signal(Some(Signal::KILL))?;
    block_on(async {
        let bridge = LinkBridge::new(BRIDGE).mcast_snooping(false).up().build();
        Ok(Netlink::open()?.handle().link().add(bridge).execute().await?)
    })
}

fn join(switch: u32) -> io::Result<()> {
    for kind in ["user", "net"] {
        let theirs = File::open(format!("/proc/{switch}/ns/{kind}"))?;
        if theirs.metadata()?.ino() != fs::metadata(format!("/proc/self/ns/{kind}"))?.ino() {
            move_into_link_name_space(theirs.as_fd(), None)?;
        }
    }
    // The agent would also exit at the end of its input, but not while it is stopped.
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}

async fn attach_to_switch(
    switch: &Netlink,
    bridge: u32,
    index: u16,
    hosts: u16,
) -> Result<(), Box<dyn Error>> {
    new_network(UnshareFlags::empty())?;
    let near_end = LinkUnspec::new_with_name(INTERFACE)
        .setns_by_pid(std::process::id())
        .address(hardware_address(index).to_vec());
    let veth = LinkVeth::new(&format!("host{index}"), INTERFACE)
        .set_info_data(InfoData::Veth(InfoVeth::Peer(near_end.build())));
    switch.handle().link().add(veth.controller(bridge).up().build()).execute().await?;

    let own = Netlink::open()?;
    let (own, interface) = (own.handle(), interface_index(INTERFACE)?);
    own.address().add(interface, address(index).into(), PREFIX_LENGTH).execute().await?;
    for name in ["lo", INTERFACE] {
        own.link().set(LinkUnspec::new_with_name(name).up().build()).execute().await?;
    }
    let peers = (0..hosts).filter(|peer| *peer != index);
    neighbours::add(
        interface,
        peers.clone().map(|peer| (address(peer).into(), hardware_address(peer))),
    )?;
    if std::env::var_os(IPV6_VARIABLE).is_some() {
        // These settings are the namespace's own.
        for setting in ["accept_dad", "router_solicitations", "disable_ipv6"] {
            fs::write(format!("/proc/sys/net/ipv6/conf/{INTERFACE}/{setting}"), "0").map_err(
                |error| {
                    format!("this kernel has no IPv6, which the scenario's `ip` asks for: {error}")
                },
            )?;
        }
        own.address().add(interface, ipv6_address(index).into(), 64).execute().await?;
        neighbours::add(
            interface,
            peers.map(|peer| (ipv6_address(peer).into(), hardware_address(peer))),
        )?;
    }
    Ok(())
}

#[allow(unsafe_code)]
fn new_network(also: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the file table is unsafe, and that flag is never given.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET | also) }?;
    // This setting is the new namespace's own. IPv6 would only add chatter, if it is there at all.
    let _ = fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    Ok(())
}

fn interface_index(name: &str) -> io::Result<u32> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    Ok(rustix::net::netdevice::name_to_index(socket, name)?)
}

/// A host's addresses, from the ranges that RFC 2544 and RFC 5180 set aside for benchmarks.
pub(super) fn addresses(index: u16) -> HostAddresses {
    HostAddresses {
        v4: Some(address(index)),
        v6: Some(ipv6_address(index)),
        ..HostAddresses::default()
    }
}

fn ipv6_address(index: u16) -> Ipv6Addr {
    Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 0, index + 1)
}

fn address(index: u16) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 1).to_bits() + u32::from(index))
}

fn hardware_address(index: u16) -> [u8; 6] {
    let [a, b, c, d] = address(index).octets();
    [2, 0, a, b, c, d]
}
