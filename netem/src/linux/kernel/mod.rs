//! The kernel shaper. Outgoing packets take a detour through devices of our own, and come back to
//! the interface. Those hold the uplink, and an htb with a class for each peer, which has the
//! netems of its path. A downlink is netems on an ifb device.

mod bottleneck;
mod devices;
mod nesting;
mod netem_stage;
mod payload;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use paddlebench_model::{Link, Plan, StageCounters, StageId};
use rtnetlink::packet_core::{NetlinkMessage, NetlinkPayload};
use rtnetlink::packet_route::RouteNetlinkMessage;
use rtnetlink::packet_route::tc::TcHandle;

use self::bottleneck::Framing;
use self::devices::Detour;
pub(crate) use self::devices::remove_all as remove_devices;
use self::netem_stage::NetemStage;
use crate::linux::netlink::{Interface, NetlinkError};
use crate::linux::selector::ETHERNET_HEADER;
use crate::linux::tc::{self, Direction, Filters, OUR_HANDLE, Qdisc, Redirect, Rule, TcLocation};
use crate::linux::traffic::Traffic;
use crate::{Error, Netlink};

/// How often the queue of a bottleneck with a changing bandwidth is looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(25);

/// Finds out whether the kernel has netem and htb, by asking for each with no options. A kernel
/// that has the qdisc answers EINVAL, one that lacks it answers ENOENT, and neither changes
/// anything.
pub(crate) async fn check(netlink: &Netlink) -> Result<(), Error> {
    let loopback = TcLocation { interface: 1, parent: TcHandle::ROOT, handle: TcHandle::UNSPEC };
    for kind in ["netem", "htb"] {
        match tc::set_qdisc(netlink, loopback.message_for(kind, Vec::new()), tc::REPLACE).await {
            Err(error) if error.code == libc::ENOENT => return Err(Error::MissingQdisc(kind)),
            Err(error) if error.code != libc::EINVAL => {
                return Err(error.context(format!("look for {kind}")));
            }
            _ => {}
        }
    }
    crate::linux::packet_socket::open().map(drop)
}

/// Parses `bytes` as every kind of netlink reply. It exists for the fuzzer.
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
            drop(NetlinkError::from(rtnetlink::Error::NetlinkError(error)).context(""))
        }
        _ => {}
    }
}

pub(crate) struct KernelShaper {
    netlink: Netlink,
    /// The filters that sort packets into the htb's classes.
    classifiers: Option<Filters>,
    /// The stages that have a class.
    classes: BTreeSet<usize>,
    redirects: Vec<Redirect>,
    /// The devices of the detour.
    devices: BTreeSet<u32>,
    /// In the plan's order.
    stages: Vec<NetemStage>,
    detour: Option<Detour>,
    downlink: Option<u32>,
    /// When the queues are next looked at.
    next_watch: Duration,
}

impl KernelShaper {
    pub(crate) async fn install(
        netlink: &Netlink,
        plan: &Plan,
        traffic: &[Traffic],
    ) -> Result<Self, Error> {
        let (classifiers, redirects, devices, stages, detour, downlink) = Default::default();
        let mut shaper = Self {
            netlink: netlink.clone(),
            classifiers,
            redirects,
            devices,
            stages,
            detour,
            downlink,
            next_watch: Duration::ZERO,
            classes: BTreeSet::new(),
        };
        match shaper.build(plan, traffic).await {
            Ok(()) => Ok(shaper),
            Err(error) => shaper.remove().await.and(Err(error)),
        }
    }

    pub(crate) async fn change(&mut self, links: &[Link]) -> Result<(), Error> {
        for (netem_stage, link) in self.stages.iter_mut().zip(links) {
            netem_stage.cursor.note_replacement();
            netem_stage.set(&self.netlink, *link).await?;
        }
        Ok(())
    }

    pub(crate) fn start_schedules(&mut self, start: Duration) {
        self.next_watch = start;
        for netem_stage in self.stages.iter_mut() {
            netem_stage.cursor.begin(start);
        }
    }

    pub(crate) async fn reschedule(&mut self, plan: &Plan) -> Result<(), Error> {
        if let Some(device) = self.detour.as_ref().and_then(Detour::idle_device)
            && nests_netems(plan)
        {
            nesting::check(&self.netlink, device).await?;
        }
        for (netem_stage, stage) in self.stages.iter_mut().zip(&plan.stages) {
            netem_stage.cursor.replace(plan.schedules[stage.schedule].clone());
        }
        Ok(())
    }

    /// Outgoing packets are sent on the detour's entry before any netem, and incoming ones on the
    /// downlink's device after its netem.
    pub(crate) fn tap_devices(&self) -> Result<Vec<(u32, Direction)>, Error> {
        let Some(detour) = self.detour.as_ref().filter(|detour| detour.exit.is_some()) else {
            let why = "the peers are not all reached over Ethernet; use `--shaper userspace`";
            return Err(Error::os("see packets before netem", io::Error::other(why)));
        };
        Ok([detour.entry].into_iter().chain(self.downlink).map(|it| (it, Direction::Out)).collect())
    }

    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        let changes = self.stages.iter().filter_map(NetemStage::poll_timeout);
        changes.chain(self.needs_watching().then_some(self.next_watch)).min()
    }

    fn needs_watching(&self) -> bool {
        self.stages.iter().any(NetemStage::needs_watching)
    }

    pub(crate) async fn handle_timeout(&mut self, now: Duration) -> Result<(), Error> {
        if self.needs_watching() && self.next_watch <= now {
            self.next_watch = now + WATCH_INTERVAL;
            let qdiscs = Qdisc::all(&self.netlink).await?;
            for netem_stage in &mut self.stages {
                netem_stage.watch(&self.netlink, &qdiscs).await?;
            }
        }
        for netem_stage in &mut self.stages {
            if netem_stage.handle_timeout(&self.netlink, now).await? {
                // The stage may have got its bottleneck only now.
                self.next_watch = self.next_watch.max(now);
            }
        }
        Ok(())
    }

    pub(crate) async fn read(&self) -> Result<Vec<StageCounters>, Error> {
        let tampered = || Error::Tampered("netem".to_owned());
        let qdiscs = Qdisc::all(&self.netlink).await?;
        if let Some(classifiers) = &self.classifiers
            && !classifiers.are_intact(&self.netlink).await?
        {
            return Err(tampered());
        }
        for redirect in &self.redirects {
            redirect.check(&self.netlink).await?;
        }
        // A device does not say which stage's packets it dropped, so they count against every
        // stage.
        let mut dropped = 0;
        for &device in &self.devices {
            dropped += self.netlink.interface(device).await?.dropped;
        }
        let mut counters = Vec::new();
        for netem_stage in &self.stages {
            let read = netem_stage.read(&qdiscs).ok_or_else(tampered)?;
            counters.push(StageCounters { overflow: read.overflow + dropped, ..read });
        }
        Ok(counters)
    }

    /// The counters alone, with none of the checks of [`Self::read`].
    pub(crate) async fn glance(&self) -> Option<Vec<StageCounters>> {
        let qdiscs = Qdisc::all(&self.netlink).await.ok()?;
        self.stages.iter().map(|stage| stage.read(&qdiscs)).collect()
    }

    /// How many packets its paths have handed to an interface.
    pub(crate) async fn sent(&self) -> Result<u64, Error> {
        let qdiscs = Qdisc::all(&self.netlink).await?;
        let paths = qdiscs.iter().filter(|qdisc| qdisc.place.parent.major == OUR_HANDLE.major);
        Ok(paths.map(|qdisc| qdisc.sent).sum())
    }

    pub(crate) async fn remove(self) -> Result<(), Error> {
        let outcome = tc::remove_redirects(&self.netlink).await.map(drop);
        outcome.and(devices::remove_all(&self.netlink).await.map(drop))
    }

    async fn build(&mut self, plan: &Plan, traffic: &[Traffic]) -> Result<(), Error> {
        let netlink = &self.netlink.clone();
        let (outgoing, incoming): (Vec<&Traffic>, Vec<&Traffic>) =
            traffic.iter().partition(|traffic| traffic.direction == Direction::Out);
        let detour = Detour::create(netlink, &outgoing).await?;
        self.devices = detour.senders();
        if nests_netems(plan) {
            nesting::check(netlink, detour.entry).await?;
        }

        // By stage: the device that it is on, its parent there, and the bytes before the IP header.
        let mut places = BTreeMap::new();
        detour.add_htb(netlink, &outgoing).await?;
        for traffic in &outgoing {
            self.add_classes(traffic, detour.paths).await?;
            for path in &traffic.paths {
                let place = (detour.paths, class(path.stage), traffic.interface.header());
                places.insert(path.stage, place);
            }
        }
        let mut downlink = None;
        for (number, stage) in plan.stages.iter().enumerate() {
            let (device, parent, header) = match stage.id {
                StageId::Path(..) => *places
                    .get(&number)
                    .ok_or_else(|| Error::os("shape a link", io::ErrorKind::HostUnreachable))?,
                StageId::Up(_) => (detour.uplink()?, TcHandle::ROOT, ETHERNET_HEADER),
                StageId::Down(_) => {
                    let device = *downlink.insert(devices::create_downlink(netlink).await?);
                    (device, TcHandle::ROOT, incoming.first().map_or(0, |it| it.interface.header()))
                }
            };
            let cursor = plan.cursor(stage);
            let mtu = traffic.iter().map(|it| it.interface.mtu).max().unwrap_or_default();
            let framing = Framing { header: header as u32, mtu };
            let mut netem_stage =
                NetemStage::new(device, parent, number as u16 + 1, framing, cursor);
            netem_stage.set(netlink, stage.link.lossless()).await?;
            self.stages.push(netem_stage);
        }

        for traffic in outgoing {
            let redirect = Redirect::install(netlink, traffic, detour.entry, detour.exit);
            self.redirects.push(redirect.await?);
        }
        for (traffic, device) in incoming.into_iter().zip(downlink.into_iter().cycle()) {
            self.redirects.push(Redirect::install(netlink, traffic, device, None).await?);
        }
        (self.detour, self.downlink) = (Some(detour), downlink);
        Ok(())
    }

    /// Adds a class for each path to the htb on the device `interface`.
    async fn add_classes(&mut self, traffic: &Traffic, interface: u32) -> Result<(), Error> {
        let netlink = &self.netlink;
        let empty = Filters::under(interface, OUR_HANDLE, Direction::Out, traffic.protocol());
        let classifiers = self.classifiers.get_or_insert(empty);
        for path in &traffic.paths {
            let place = TcLocation { interface, parent: OUR_HANDLE, handle: class(path.stage) };
            // A peer with two addresses has one class.
            if self.classes.insert(path.stage) {
                let added =
                    tc::add_class(netlink, place.message_for("htb", payload::htb_class())).await;
                added.map_err(|error| error.context(format!("shape the link to {}", path.peer)))?;
            }
            for selector in &path.selectors {
                let rule = Rule { selector, class: Some(place.handle), ..Rule::default() };
                classifiers.append(netlink, rule).await?;
            }
        }
        Ok(())
    }
}

fn nests_netems(plan: &Plan) -> bool {
    let later_links = plan.schedules.iter().flat_map(|schedule| schedule.iter().map(|step| step.1));
    plan.links()
        .into_iter()
        .chain(later_links)
        .any(|link| link.bottleneck.is_some() || link.dwells())
}

fn class(stage: usize) -> TcHandle {
    tc::handle(OUR_HANDLE.major, stage as u16 + 1)
}
