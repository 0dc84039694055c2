//! The user-space shaper, for kernels without netem. A routing rule sends packets that carry
//! our socket mark into a TUN device; a raw socket, which has no mark, sends them on when due.
//!
//! A mark rather than a port selects the traffic because the reverse-path filter ignores marks:
//! with a port rule, strict `rp_filter` would drop the peers' packets.

mod pump;
mod tun;

use std::net::Ipv4Addr;

use futures_util::TryStreamExt;
use rtnetlink::packet_route::route::{RouteAttribute, RouteScope};
use rtnetlink::packet_route::rule::{RuleAction, RuleAttribute, RuleMessage};
use rtnetlink::{IpVersion, LinkUnspec, RouteMessageBuilder};
use socket2::{Domain, Protocol, Socket, Type};

pub use self::pump::Pump;
use crate::netlink::{Refusal, source_toward};
use crate::{Counters, Error, Netlink, Path};

/// The `SO_MARK` of sockets whose packets the user-space shaper takes. It avoids the bits that
/// Kubernetes and VPNs use.
pub const SOCKET_MARK: u32 = 0x3062;
const TABLE: u32 = 0x7062;
/// Ahead of the rules of VPNs, which may carry the peers' traffic.
const RULE_PRIORITY: u32 = 99;
/// Packets that can wait in the device while the agent is busy.
const DEVICE_QUEUE: u32 = 10_000;

pub(crate) fn check() -> Result<(), Error> {
    raw_socket()?;
    tun::open().map(drop)
}

pub(crate) struct UserspaceShaper {
    netlink: Netlink,
    device: u32,
    pump: Pump,
}

impl UserspaceShaper {
    pub(crate) async fn install(netlink: &Netlink, paths: &[Path]) -> Result<Self, Error> {
        let mut mtu = u32::from(u16::MAX);
        for path in paths {
            mtu = mtu.min(netlink.interface_toward(*path.peer.ip()).await?.mtu);
        }
        let (raw, tun) = (raw_socket()?, tun::create()?);
        let device = rustix::net::netdevice::name_to_index(&raw, tun::NAME)
            .map_err(|error| Error::os("find the TUN device", error))?;
        let handle = netlink.handle();
        let up = LinkUnspec::new_with_index(device).mtu(mtu).txqueuelen(DEVICE_QUEUE).up();
        handle.link().set(up.build()).execute().await.map_err(failed("start the TUN device"))?;
        for peer in paths.iter().map(|path| *path.peer.ip()) {
            let source = source_toward(peer).map_err(|error| Error::os("find a source", error))?;
            let route = RouteMessageBuilder::<Ipv4Addr>::new()
                .destination_prefix(peer, 32)
                .output_interface(device)
                .pref_source(source)
                .scope(RouteScope::Link)
                .table_id(TABLE);
            handle.route().add(route.build()).execute().await.map_err(failed("add a route"))?;
        }
        let rule = handle.rule().add().v4().fw_mark(SOCKET_MARK).table_id(TABLE);
        let rule = rule.action(RuleAction::ToTable).priority(RULE_PRIORITY);
        rule.execute().await.map_err(failed("add a routing rule"))?;
        Ok(Self { netlink: netlink.clone(), device, pump: Pump::new(tun, raw, paths, mtu) })
    }

    pub(crate) fn pump(&self) -> Pump {
        self.pump.clone()
    }

    pub(crate) async fn read(&self) -> Result<Vec<Counters>, Error> {
        let mut counters = self.pump.counters();
        let every_route = RouteMessageBuilder::<Ipv4Addr>::new().build();
        let routes = self.netlink.handle().route().get(every_route).execute();
        let routes: Vec<_> = routes.try_collect().await.map_err(failed("list routes"))?;
        let ours = [RouteAttribute::Table(TABLE), RouteAttribute::Oif(self.device)];
        let routes =
            routes.iter().filter(|route| ours.iter().all(|a| route.attributes.contains(a)));
        if routes.count() != counters.len() || our_rules(&self.netlink).await?.is_empty() {
            return Err(Error::Tampered(format!("the routing through {}", tun::NAME)));
        }
        // The device does not say whose packets it dropped, so every path answers for them.
        let device = self.netlink.interface(self.device).await;
        let dropped = device.map_err(|no| no.to("read the TUN device"))?.dropped;
        counters.iter_mut().for_each(|path| path.overflow += dropped);
        Ok(counters)
    }

    pub(crate) async fn remove(self) -> Result<(), Error> {
        remove_rules(&self.netlink).await.map(drop)
    }
}

pub(crate) async fn remove_rules(netlink: &Netlink) -> Result<Vec<String>, Error> {
    let mut removed = Vec::new();
    for rule in our_rules(netlink).await? {
        netlink.handle().rule().del(rule).execute().await.map_err(failed("remove a rule"))?;
        removed.push("a routing rule".to_owned());
    }
    Ok(removed)
}

async fn our_rules(netlink: &Netlink) -> Result<Vec<RuleMessage>, Error> {
    let rules = netlink.handle().rule().get(IpVersion::V4).execute().try_collect().await;
    let mut rules: Vec<RuleMessage> = match rules.map_err(Refusal::from) {
        // A kernel with no policy routing has no rule of ours.
        Err(no) if [libc::EOPNOTSUPP, libc::EAFNOSUPPORT].contains(&no.code) => Vec::new(),
        rules => rules.map_err(|no| no.to("list routing rules"))?,
    };
    let ours = [RuleAttribute::Table(TABLE), RuleAttribute::Priority(RULE_PRIORITY)];
    rules.retain(|rule| ours.iter().all(|attribute| rule.attributes.contains(attribute)));
    Ok(rules)
}

fn raw_socket() -> Result<Socket, Error> {
    let raw = Protocol::from(libc::IPPROTO_RAW);
    let socket = Socket::new(Domain::IPV4, Type::RAW.nonblocking(), Some(raw));
    let socket = socket.map_err(|error| Error::os("open a raw socket", error))?;
    socket.set_send_buffer_size(4 << 20).map_err(|error| Error::os("size a raw socket", error))?;
    Ok(socket)
}

fn failed(action: &'static str) -> impl Fn(rtnetlink::Error) -> Error {
    move |error| Refusal::from(error).to(action)
}
