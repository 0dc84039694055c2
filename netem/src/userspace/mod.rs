//! The user-space shaper, for kernels without netem. Routing rules send outgoing packets into a
//! TUN device, and a raw socket sends them on when due. For a downlink, filters send incoming
//! packets into the same device, and they are written back to it.

mod pump;
mod reverse_path;
mod rules;
mod tun;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use futures_util::TryStreamExt;
use ipnet::Ipv4Net;
use rtnetlink::packet_route::route::{RouteAttribute, RouteScope};
use rtnetlink::{LinkUnspec, RouteMessageBuilder};
use socket2::{Domain, Protocol, Socket, Type};

pub use self::pump::Pump;
pub use self::rules::SOCKET_MARK;
use self::rules::TABLE;
pub(crate) use self::rules::remove_rules;
use crate::netlink::{Refusal, index_of, source_toward};
use crate::tc::{self, Diversion, Way};
use crate::{Counters, Error, Netlink, Plan, Scope};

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
    routes: usize,
    rules: usize,
    downlink: Option<Diversion>,
    /// Interfaces whose `rp_filter` was strict, with what to put back.
    loosened: Vec<(u32, u32)>,
}

impl UserspaceShaper {
    pub(crate) async fn install(netlink: &Netlink, plan: &Plan) -> Result<Self, Error> {
        let pump = Pump::new(tun::create()?, raw_socket()?, plan);
        let device =
            index_of(tun::NAME).map_err(|error| Error::os("find the TUN device", error))?;
        let (routes, rules, downlink, loosened) = Default::default();
        let mut shaper =
            Self { netlink: netlink.clone(), device, pump, routes, rules, downlink, loosened };
        match shaper.build(plan).await {
            Ok(()) => Ok(shaper),
            Err(error) => shaper.remove().await.and(Err(error)),
        }
    }

    pub(crate) fn pump(&self) -> Pump {
        self.pump.clone()
    }

    pub(crate) async fn read(&self) -> Result<Vec<Counters>, Error> {
        let mut counters = self.pump.with_lines(|lines| lines.counters());
        let every_route = RouteMessageBuilder::<Ipv4Addr>::new().build();
        let routes = self.netlink.handle().route().get(every_route).execute();
        let routes: Vec<_> = routes.try_collect().await.map_err(failed("list routes"))?;
        let ours = [RouteAttribute::Table(TABLE), RouteAttribute::Oif(self.device)];
        let routes =
            routes.iter().filter(|route| ours.iter().all(|a| route.attributes.contains(a)));
        if routes.count() != self.routes || rules::ours(&self.netlink).await?.len() != self.rules {
            return Err(Error::Tampered(format!("the routing through {}", tun::NAME)));
        }
        if let Some(downlink) = &self.downlink {
            downlink.check(&self.netlink).await?;
        }
        // The device does not say whose packets it dropped, so every stage answers for them.
        let device = self.netlink.interface(self.device).await;
        let dropped = device.map_err(|no| no.to("read the TUN device"))?.dropped;
        counters.iter_mut().for_each(|stage| stage.overflow += dropped);
        Ok(counters)
    }

    pub(crate) async fn remove(self) -> Result<(), Error> {
        let mut outcome = remove_rules(&self.netlink)
            .await
            .and(tc::remove_diversions(&self.netlink).await)
            .map(drop);
        for (interface, before) in self.loosened {
            outcome = outcome.and(reverse_path::set(&self.netlink, interface, before).await);
        }
        outcome
    }

    async fn build(&mut self, plan: &Plan) -> Result<(), Error> {
        let (netlink, device) = (self.netlink.clone(), self.device);
        let source = |peer| {
            source_toward(peer).map_err(|error| Error::os(format!("find a route to {peer}"), error))
        };
        let mut by_source: BTreeMap<Ipv4Addr, Vec<Ipv4Net>> = BTreeMap::new();
        for (_, peer) in plan.paths() {
            by_source.entry(source(*peer.ip())?).or_default().push(Ipv4Net::from(*peer.ip()));
        }
        let mut mtu = u32::from(u16::MAX);
        for peers in by_source.values() {
            let interface = netlink.interface_toward(peers[0].addr()).await?;
            mtu = mtu.min(interface.mtu);
            if let (Scope::AllBut(_), Some(before)) =
                (&plan.scope, reverse_path::own_if_strict(&interface.name))
            {
                reverse_path::set(&netlink, interface.index, reverse_path::LOOSE).await?;
                self.loosened.push((interface.index, before));
            }
        }
        let handle = netlink.handle();
        let up = LinkUnspec::new_with_index(device).mtu(mtu).txqueuelen(DEVICE_QUEUE).up();
        handle.link().set(up.build()).execute().await.map_err(failed("start the TUN device"))?;

        for (source, peers) in by_source {
            // Neighbouring addresses share a route, which keeps a large lab quick to set up.
            for block in Ipv4Net::aggregate(&peers) {
                let route = RouteMessageBuilder::<Ipv4Addr>::new()
                    .destination_prefix(block.network(), block.prefix_len())
                    .output_interface(device)
                    .pref_source(source)
                    .scope(RouteScope::Link)
                    .table_id(TABLE);
                handle.route().add(route.build()).execute().await.map_err(failed("add a route"))?;
                self.routes += 1;
            }
        }
        if let Some((_, senders @ [first, ..])) = plan.downlink() {
            // Even a loose filter refuses all that comes in by a device with no address.
            let address = handle.address().add(device, source(*first.ip())?.into(), 32);
            address.execute().await.map_err(failed("give the TUN device an address"))?;
            reverse_path::set(&netlink, device, reverse_path::LOOSE).await?;
            self.downlink =
                Some(Diversion::install(&netlink, Way::In, (&plan.scope, senders), device).await?);
        }
        self.rules = rules::install(&netlink, &plan.scope).await?;
        Ok(())
    }
}

fn raw_socket() -> Result<Socket, Error> {
    let open = || {
        let raw = Protocol::from(libc::IPPROTO_RAW);
        let socket = Socket::new(Domain::IPV4, Type::RAW.nonblocking(), Some(raw))?;
        socket.set_send_buffer_size(4 << 20)?;
        socket.set_mark(rules::RELEASED_MARK).map(|()| socket)
    };
    open().map_err(|error| Error::os("open a raw socket", error))
}

fn failed(action: &'static str) -> impl Fn(rtnetlink::Error) -> Error {
    move |error| Refusal::from(error).to(action)
}
