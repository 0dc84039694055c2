//! The kernel shaper. Each interface gets an htb root, and each peer a class with u32 filters and
//! netems for its path. An access link is netems on an ifb device.

mod ifb;
mod netems;
mod payload;
mod root;

use std::net::SocketAddrV4;
use std::time::Duration;

use rtnetlink::packet_core::{NetlinkMessage, NetlinkPayload};
use rtnetlink::packet_route::RouteNetlinkMessage;
use rtnetlink::packet_route::tc::TcHandle;

use self::netems::Netems;
use self::root::Root;
use crate::netlink::{Interface, Refusal};
use crate::plan::Progress;
use crate::tc::{self, Diversion, Filters, OURS, Place, Qdisc, Way};
use crate::{Counters, Error, Leg, Link, Netlink, Plan, Scope};

/// Asks for each qdisc with no options. A kernel that has it calls that invalid, one that has
/// not calls it unknown, and neither changes anything.
pub(crate) async fn check(netlink: &Netlink) -> Result<(), Error> {
    let loopback = Place { interface: 1, parent: TcHandle::ROOT, handle: TcHandle::UNSPEC };
    for kind in ["netem", "htb"] {
        match tc::set_qdisc(netlink, loopback.holding(kind, Vec::new()), tc::REPLACE).await {
            Err(no) if no.code == libc::ENOENT => return Err(Error::MissingQdisc(kind)),
            Err(no) if no.code != libc::EINVAL => return Err(no.to(format!("look for {kind}"))),
            _ => {}
        }
    }
    Ok(())
}

pub(crate) async fn remove_leftovers(netlink: &Netlink) -> Result<Vec<String>, Error> {
    Ok([root::remove_leftovers(netlink).await?, ifb::remove_all(netlink).await?].concat())
}

/// Reads bytes in every way that a reply of the kernel's is read. It is here for the fuzzer.
pub fn read_any_reply(bytes: &[u8]) {
    payload::Netem::decode(bytes);
    match NetlinkMessage::deserialize(bytes).map(|message| message.payload) {
        Ok(NetlinkPayload::InnerMessage(RouteNetlinkMessage::NewQueueDiscipline(qdisc))) => {
            payload::Netem::decode(&Qdisc::from(qdisc).raw_options());
        }
        Ok(NetlinkPayload::InnerMessage(RouteNetlinkMessage::NewLink(link))) => {
            drop(Interface::from(link))
        }
        Ok(NetlinkPayload::Error(error)) => {
            drop(Refusal::from(rtnetlink::Error::NetlinkError(error)).to(""))
        }
        _ => {}
    }
}

pub(crate) struct KernelShaper {
    netlink: Netlink,
    roots: Vec<Root>,
    stages: Vec<(Netems, Feed)>,
}

/// How packets get to a stage.
enum Feed {
    Filters { interface: String, count: usize },
    Diversion(Diversion),
}

impl KernelShaper {
    pub(crate) async fn install(netlink: &Netlink, plan: &Plan) -> Result<Self, Error> {
        let mut shaper = Self { netlink: netlink.clone(), roots: Vec::new(), stages: Vec::new() };
        match shaper.build(plan).await {
            Ok(()) => Ok(shaper),
            Err(error) => shaper.remove().await.and(Err(error)),
        }
    }

    pub(crate) async fn change(&mut self, links: &[Link]) -> Result<(), Error> {
        for ((netems, _), link) in self.stages.iter_mut().zip(links) {
            netems.set(&self.netlink, *link).await?;
        }
        Ok(())
    }

    pub(crate) fn begin_courses(&mut self, start: Duration) {
        self.stages.iter_mut().for_each(|(netems, _)| netems.progress.begin(start));
    }

    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        self.stages.iter().filter_map(|(netems, _)| netems.progress.poll_timeout()).min()
    }

    pub(crate) async fn handle_timeout(&mut self, now: Duration) -> Result<(), Error> {
        for (netems, _) in &mut self.stages {
            if let Some(link) = netems.progress.poll_change(now) {
                netems.set(&self.netlink, link).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn read(&self) -> Result<Vec<Counters>, Error> {
        let qdiscs = Qdisc::all(&self.netlink).await?;
        let mut classes = Vec::new();
        for root in &self.roots {
            classes.extend(
                tc::filters(&self.netlink, root_filters(root.interface.index).place).await?,
            );
        }
        let mut counters = Vec::new();
        for (netems, feed) in &self.stages {
            let (is_fed, place) = match feed {
                Feed::Filters { interface, count } => {
                    let feeding =
                        classes.iter().filter(|class| **class == Some(netems.place.parent));
                    (feeding.count() == *count, &interface[..])
                }
                Feed::Diversion(diversion) => {
                    diversion.check(&self.netlink).await.map(|()| (true, "an access link"))?
                }
            };
            let read = netems.read(&qdiscs).filter(|_| is_fed);
            counters.push(read.ok_or_else(|| Error::Tampered(format!("netem on {place}")))?);
        }
        Ok(counters)
    }

    pub(crate) async fn remove(self) -> Result<(), Error> {
        let mut outcome = tc::remove_diversions(&self.netlink).await.map(drop);
        outcome = outcome.and(ifb::remove_all(&self.netlink).await.map(drop));
        for root in self.roots {
            outcome = outcome.and(root.give_back(&self.netlink).await);
        }
        outcome
    }

    async fn build(&mut self, plan: &Plan) -> Result<(), Error> {
        let receivers: Vec<SocketAddrV4> = plan.paths().map(|(_, peer)| peer).collect();
        for (number, stage) in (1..).zip(&plan.stages) {
            let start = (stage.link.lossless(), Progress::new(plan.course(stage), stage.seed));
            let built = match &stage.leg {
                Leg::Path(peer) => self.build_path(number, (&plan.scope, *peer), start).await?,
                Leg::Uplink => {
                    self.build_access(Way::Out, (&plan.scope, &receivers), start).await?
                }
                Leg::Downlink(senders) => {
                    self.build_access(Way::In, (&plan.scope, senders), start).await?
                }
            };
            self.stages.push(built);
        }
        Ok(())
    }

    async fn build_path(
        &mut self,
        number: u16,
        (scope, peer): (&Scope, SocketAddrV4),
        (link, progress): (Link, Progress),
    ) -> Result<(Netems, Feed), Error> {
        let netlink = &self.netlink;
        let failed = |no: Refusal| no.to(format!("shape the link to {}", peer.ip()));
        let interface = netlink.interface_toward(*peer.ip()).await?;
        let filters = root_filters(interface.index);
        if self.roots.iter().all(|root| root.interface.index != interface.index) {
            self.roots.push(Root::take(netlink, interface.clone()).await?);
            filters.spare(netlink, scope).await.map_err(failed)?;
        }
        let class = Place {
            interface: interface.index,
            parent: OURS,
            handle: tc::handle(OURS.major, number),
        };
        tc::add_class(netlink, class.holding("htb", payload::htb_class())).await.map_err(failed)?;
        let mut netems =
            Netems::new(interface.index, class.handle, number, interface.header, progress);
        netems.set(netlink, link).await?;
        let count =
            filters.claim(netlink, (scope, peer), class.handle, None).await.map_err(failed)?;
        Ok((netems, Feed::Filters { interface: interface.name, count }))
    }

    async fn build_access(
        &self,
        way: Way,
        (scope, peers): (&Scope, &[SocketAddrV4]),
        (link, progress): (Link, Progress),
    ) -> Result<(Netems, Feed), Error> {
        let header = match peers.first() {
            Some(peer) => self.netlink.interface_toward(*peer.ip()).await?.header,
            None => 0,
        };
        let device = ifb::create(&self.netlink, way).await?;
        let mut netems = Netems::new(device, TcHandle::ROOT, 0, header, progress);
        netems.set(&self.netlink, link).await?;
        Ok((
            netems,
            Feed::Diversion(Diversion::install(&self.netlink, way, (scope, peers), device).await?),
        ))
    }
}

fn root_filters(interface: u32) -> Filters {
    Filters::under(interface, OURS, Way::Out)
}
