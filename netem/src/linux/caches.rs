//! Makes the kernel forget what it has learnt about the other hosts, so that one trial's network does
//! not show in the next.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::{fs, io};

use rtnetlink::RouteMessageBuilder;
use rtnetlink::packet_core::{NLM_F_ACK, NLM_F_REQUEST};
use rtnetlink::packet_route::RouteNetlinkMessage;
use rtnetlink::packet_route::route::{RouteAttribute, RouteFlags, RouteMessage, RouteMetric};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, netlink};

use super::netlink::{find_attribute, push_attribute};
use crate::{LocalHost, Netlink};

const CONTROLLER_FAMILY: u16 = 0x10;
const CTRL_CMD_GETFAMILY: u8 = 3;
const CTRL_ATTR_FAMILY_ID: u16 = 1;
const CTRL_ATTR_FAMILY_NAME: u16 = 2;
const TCP_METRICS_CMD_DEL: u8 = 2;
const TCP_METRICS_ATTR_ADDR_IPV4: u16 = 1;
const TCP_METRICS_ATTR_ADDR_IPV6: u16 = 2;
/// `nlmsghdr` and `genlmsghdr`.
const HEADERS: usize = 20;

impl LocalHost {
    /// Returns whether no path MTU is left.
    pub async fn flush_path_mtus(&self, netlink: &Netlink) -> bool {
        for peer in self.peer_addresses() {
            let Some(route) = route_with_learnt_mtu(netlink, peer).await else { continue };
            if peer.is_ipv4() {
                // IPv4 can only forget all at once.
                let _ = fs::write("/proc/sys/net/ipv4/route/flush", "1");
            } else {
                let _ = netlink.request(RouteNetlinkMessage::DelRoute(route), NLM_F_ACK).await;
            }
            if route_with_learnt_mtu(netlink, peer).await.is_some() {
                return false;
            }
        }
        true
    }

    /// It needs `CAP_NET_ADMIN` outside any user namespace.
    pub fn flush_tcp_metrics(&self) -> io::Result<()> {
        let socket =
            rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, Some(netlink::GENERIC))?;
        let name = (CTRL_ATTR_FAMILY_NAME, b"tcp_metrics\0".to_vec());
        let found = ask(&socket, (CONTROLLER_FAMILY, 0), CTRL_CMD_GETFAMILY, Some(name))?;
        let id = find_attribute(&found, CTRL_ATTR_FAMILY_ID).and_then(|it| it.try_into().ok());
        let family = (u16::from_ne_bytes(id.ok_or(io::ErrorKind::InvalidData)?), NLM_F_ACK);
        if self.has_private_network {
            return ask(&socket, family, TCP_METRICS_CMD_DEL, None).map(drop);
        }
        for peer in self.peer_addresses() {
            let address = match peer {
                IpAddr::V4(peer) => (TCP_METRICS_ATTR_ADDR_IPV4, peer.octets().to_vec()),
                IpAddr::V6(peer) => (TCP_METRICS_ATTR_ADDR_IPV6, peer.octets().to_vec()),
            };
            match ask(&socket, family, TCP_METRICS_CMD_DEL, Some(address)) {
                Err(error) if error.raw_os_error() != Some(libc::ESRCH) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn peer_addresses(&self) -> BTreeSet<IpAddr> {
        self.peers().flat_map(|peer| self.addresses.in_use(peer)).collect()
    }
}

/// A configured MTU does not expire.
async fn route_with_learnt_mtu(netlink: &Netlink, peer: IpAddr) -> Option<RouteMessage> {
    let bits = if peer.is_ipv4() { 32 } else { 128 };
    let query = RouteMessageBuilder::<IpAddr>::new().destination_prefix(peer, bits).ok()?.build();
    let replies = netlink.request(RouteNetlinkMessage::GetRoute(query), 0).await.ok()?;
    let RouteNetlinkMessage::NewRoute(route) = replies.into_iter().next()? else { return None };
    let has_mtu = route.attributes.iter().any(|attribute| {
        matches!(attribute, RouteAttribute::Metrics(all) if all.iter().any(|it| matches!(it, RouteMetric::Mtu(_))))
    });
    let expires =
        |it: &RouteAttribute| matches!(it, RouteAttribute::CacheInfo(cache) if cache.expires != 0);
    let is_cached = route.header.flags.contains(RouteFlags::Cloned);
    (has_mtu && is_cached && route.attributes.iter().any(expires)).then_some(route)
}

/// Sends a generic netlink command, and returns the attributes of its one answer.
fn ask(
    socket: &OwnedFd,
    (family, flags): (u16, u16),
    command: u8,
    attribute: Option<(u16, Vec<u8>)>,
) -> io::Result<Vec<u8>> {
    let mut body = vec![command, 1, 0, 0];
    attribute.inspect(|(kind, value)| push_attribute(&mut body, *kind, value));
    let (length, flags) = (16 + body.len() as u32, NLM_F_REQUEST | flags);
    let parts =
        [&length.to_ne_bytes()[..], &family.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body];
    rustix::net::send(socket, &parts.concat(), SendFlags::empty())?;

    let mut answer = [0; 1024];
    let (size, _) = rustix::net::recv(socket, &mut answer, RecvFlags::empty())?;
    let is_status = answer[4..6] == (libc::NLMSG_ERROR as u16).to_ne_bytes();
    match i32::from_ne_bytes([answer[16], answer[17], answer[18], answer[19]]) {
        code @ ..0 if is_status => Err(io::Error::from_raw_os_error(-code)),
        _ => Ok(answer.get(HEADERS..size).unwrap_or_default().to_vec()),
    }
}
