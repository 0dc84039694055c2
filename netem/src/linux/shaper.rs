use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use paddlebench_model::{
    GatewayPlan, Link, Plan, RunAddresses, ShaperKind, StageCounters, StageId,
};

use crate::linux::audit::{BypassAudit, Packets};
use crate::linux::datagram_shaper::DatagramShaper;
use crate::linux::kernel::{self, KernelShaper};
use crate::linux::tap::TapPoints;
use crate::linux::traffic::Traffic;
use crate::linux::userspace::{self, Frame, UserspaceShaper};
use crate::linux::{neighbours, private_address, tc};
use crate::{DelayLines, Error, LocalHost, Netlink, PacketForwarder};

/// Shaping that is in place. Call [`Shaper::remove`]: dropping it undoes only what the kernel
/// ties to the process, and leaves the rest to [`Shaper::clean`].
pub struct Shaper {
    executor: Executor,
    netlink: Netlink,
    audit: BypassAudit,
    /// In the plan's order.
    stages: Vec<StageId>,
    _lock: Option<UnixDatagram>,
}

enum Executor {
    Kernel(KernelShaper),
    Userspace(UserspaceShaper),
    Datagrams(DatagramShaper),
}

impl Shaper {
    /// Finds out whether a shaper works here, and changes nothing.
    pub async fn check(kind: ShaperKind, netlink: &Netlink) -> Result<(), Error> {
        match kind {
            ShaperKind::Netem => kernel::check(netlink).await,
            ShaperKind::Userspace => userspace::check(),
        }
    }

    /// Starts shaping, with every link lossless until [`Shaper::change`]. If there is a
    /// [`Shaper::forwarder`], the caller must drive it.
    ///
    /// On a private network, [`paddlebench_model::Scope::AllBut`] shapes every frame to the other
    /// hosts, and not only IP to their addresses.
    pub async fn install(
        kind: ShaperKind,
        netlink: &Netlink,
        host: &LocalHost,
        plan: &Plan,
    ) -> Result<Self, Error> {
        let lock = lock()?;
        remove_leftovers(netlink).await?;
        let mut traffic = Traffic::of(netlink, host, plan).await?;
        let executor = match kind {
            ShaperKind::Netem => {
                Executor::Kernel(KernelShaper::install(netlink, plan, &traffic).await?)
            }
            ShaperKind::Userspace => {
                Executor::Userspace(UserspaceShaper::install(netlink, plan, &mut traffic).await?)
            }
        };
        let mut shaper = Self::new(executor, netlink, plan, Some(lock));
        match BypassAudit::start(&shaper.netlink, kind, &traffic).await {
            Ok(audit) => shaper.audit = audit,
            Err(error) => return shaper.remove().await.and(Err(error)),
        }
        // A link that is to lose packets has not been given its loss yet.
        if plan.stages.iter().all(|stage| stage.link == stage.link.lossless())
            && let Err(error) = shaper.choose_offload()
        {
            return shaper.remove().await.and(Err(error));
        }
        Ok(shaper)
    }

    /// A shaper that changes nothing on the host. The caller passes its own datagrams through it.
    pub fn of_datagrams(
        netlink: &Netlink,
        plan: &Plan,
        addresses: &RunAddresses,
    ) -> (Self, DatagramShaper) {
        let lines = DatagramShaper::new(plan, addresses);
        (Self::new(Executor::Datagrams(lines.clone()), netlink, plan, None), lines)
    }

    fn new(
        executor: Executor,
        netlink: &Netlink,
        plan: &Plan,
        _lock: Option<UnixDatagram>,
    ) -> Self {
        let stages = plan.stages.iter().map(|stage| stage.id).collect();
        Self { executor, netlink: netlink.clone(), audit: BypassAudit::default(), stages, _lock }
    }

    /// Removes what a killed agent left on this host, and says what that was.
    pub async fn clean(netlink: &Netlink) -> Result<Vec<String>, Error> {
        match lock() {
            Ok(_lock) => remove_leftovers(netlink).await,
            Err(Error::Busy) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// The user-space shaper's packet loop. `None` for netem.
    pub fn forwarder(&self) -> Option<PacketForwarder> {
        match &self.executor {
            Executor::Userspace(shaper) => Some(shaper.forwarder()),
            _ => None,
        }
    }

    /// Replaces the links of the plan's stages.
    pub async fn change(&mut self, links: &[Link]) -> Result<(), Error> {
        match &mut self.executor {
            Executor::Kernel(shaper) => shaper.change(links).await?,
            _ => self.with_lines(|lines| lines.change(links)),
        }
        self.choose_offload()
    }

    /// Sets this host's part in the run's NATs, and its firewall. It takes the user-space shaper on a
    /// private network, whose `other_hosts` these are. The host's addresses stay changed for good.
    pub async fn set_gateway(
        &mut self,
        plan: GatewayPlan,
        other_hosts: &[Ipv4Addr],
    ) -> Result<(), Error> {
        let unsupported =
            || Error::os("set up a NAT or a firewall", std::io::ErrorKind::Unsupported);
        let (forwarder, peer) =
            self.forwarder().zip(other_hosts.first()).ok_or_else(unsupported)?;
        let interface =
            self.netlink.interface(self.netlink.route_toward((*peer).into()).await?).await?;
        let macs = neighbours::resolve(&self.netlink, &interface, other_hosts).await?;
        if !forwarder.has_gateway() {
            private_address::set_up(&self.netlink, interface.index, &plan, &macs).await?;
        }
        forwarder.set_gateway(plan, macs);
        self.choose_offload()
    }

    /// Sets the moment that the plan's schedules count from, on the clock that drives the shaper.
    pub fn start_schedules(&mut self, start: Duration) {
        match &mut self.executor {
            Executor::Kernel(shaper) => shaper.start_schedules(start),
            _ => self.with_lines(|lines| lines.start_schedules(start)),
        }
        if let Some(forwarder) = self.forwarder() {
            forwarder.start_rebinds(start);
        }
    }

    /// Replaces the stages' schedules with those of `plan`, which must have the same stages. They
    /// count from `start`.
    pub async fn reschedule(
        &mut self,
        plan: &Plan,
        start: Duration,
        now: Duration,
    ) -> Result<(), Error> {
        match &mut self.executor {
            Executor::Kernel(shaper) => shaper.reschedule(plan).await?,
            _ => self.with_lines(|lines| lines.reschedule(plan, start, now)),
        }
        self.start_schedules(start);
        self.choose_offload()
    }

    /// Where the shaped packets can be seen on the programs' side of the shaper.
    pub(crate) fn tap_points(&self) -> Result<TapPoints, Error> {
        let devices = match &self.executor {
            Executor::Kernel(shaper) => shaper.tap_devices()?,
            Executor::Userspace(shaper) => shaper.tap_devices(),
            Executor::Datagrams(_) => Vec::new(),
        };
        Ok(TapPoints { devices, stages: self.stages.iter().copied().collect() })
    }

    /// When [`Shaper::handle_timeout`] is next due. It is always `None` for the user-space shaper,
    /// whose forwarder applies the schedules itself.
    pub fn poll_timeout(&self) -> Option<Duration> {
        match &self.executor {
            Executor::Kernel(shaper) => shaper.poll_timeout(),
            _ => None,
        }
    }

    /// Applies the changes that are due. Call it also after starting or replacing schedules or links, for
    /// the first draw of each delay that dwells.
    pub async fn handle_timeout(&mut self, now: Duration) -> Result<(), Error> {
        match &mut self.executor {
            Executor::Kernel(shaper) => shaper.handle_timeout(now).await,
            _ => Ok(()),
        }
    }

    /// Checks that the shaping is still as it was set, and gives each stage's counters.
    pub async fn read(&self) -> Result<BTreeMap<StageId, StageCounters>, Error> {
        match &self.executor {
            Executor::Userspace(shaper) => Ok(self.by_stage(shaper.read().await?)),
            _ => self.count().await,
        }
    }

    /// Reads the counters with as few checks as possible, because all hosts do this at the same
    /// moment.
    pub async fn count(&self) -> Result<BTreeMap<StageId, StageCounters>, Error> {
        Ok(self.by_stage(match &self.executor {
            Executor::Kernel(shaper) => shaper.read().await?,
            _ => self.with_lines(|lines| lines.counters()),
        }))
    }

    /// The counters with no checks at all, for a timeline. No figure may rest on them.
    pub async fn glance(&self) -> Option<BTreeMap<StageId, StageCounters>> {
        Some(self.by_stage(match &self.executor {
            Executor::Kernel(shaper) => shaper.glance().await?,
            _ => self.with_lines(|lines| lines.counters()),
        }))
    }

    fn by_stage(&self, counters: Vec<StageCounters>) -> BTreeMap<StageId, StageCounters> {
        self.stages.iter().copied().zip(counters).collect()
    }

    /// How many of the plan's packets the interface has carried that did not pass the shaper.
    pub async fn count_bypassed(&mut self) -> Result<u64, Error> {
        let seen = self.audit.read(&self.netlink).await?;
        let mut bypassed = self.audit.unexplained(seen, self.handled().await?);
        if bypassed.received > 0 {
            // The interface counts an incoming packet a moment before the shaper does.
            tokio::time::sleep(Duration::from_millis(100)).await;
            bypassed.received = self.audit.unexplained(seen, self.handled().await?).received;
        }
        Ok(bypassed.sent + bypassed.received)
    }

    fn choose_offload(&self) -> Result<(), Error> {
        self.forwarder().map_or(Ok(()), |forwarder| forwarder.choose_offload())
    }

    /// It does nothing for netem, which has no delay lines of ours.
    fn with_lines<T: Default>(&self, act: impl FnOnce(&mut DelayLines<Frame>) -> T) -> T {
        match &self.executor {
            Executor::Kernel(_) => T::default(),
            Executor::Userspace(shaper) => shaper.forwarder().with_lines(act),
            Executor::Datagrams(shaper) => shaper.with_lines(act),
        }
    }

    async fn handled(&self) -> Result<Packets, Error> {
        let sent = match &self.executor {
            Executor::Kernel(shaper) => shaper.sent().await?,
            Executor::Userspace(shaper) => shaper.sent(),
            Executor::Datagrams(_) => 0,
        };
        let downlink = self.stages.iter().find(|id| matches!(id, StageId::Down(_)));
        let Some(stage) = downlink else { return Ok(Packets { sent, received: 0 }) };
        let downlink = self.read().await?[stage];
        Ok(Packets { sent, received: downlink.offered + downlink.overflow })
    }

    /// Removes the shaping, and restores the interface.
    pub async fn remove(self) -> Result<(), Error> {
        match self.executor {
            Executor::Kernel(shaper) => shaper.remove().await,
            Executor::Userspace(shaper) => shaper.remove().await,
            Executor::Datagrams(_) => Ok(()),
        }
    }
}

/// Takes this host's shaping lock. An abstract socket belongs to one network namespace and vanishes
/// with its process, so any shaping that its holder finds was left by a dead run.
fn lock() -> Result<UnixDatagram, Error> {
    let bound = SocketAddr::from_abstract_name("paddlebench-shaper")
        .and_then(|name| UnixDatagram::bind_addr(&name));
    bound.map_err(|error| match error.kind() {
        std::io::ErrorKind::AddrInUse => Error::Busy,
        _ => Error::os("lock the shaper", error),
    })
}

async fn remove_leftovers(netlink: &Netlink) -> Result<Vec<String>, Error> {
    let mut removed = tc::remove_redirects(netlink).await?;
    removed.extend(kernel::remove_devices(netlink).await?);
    Ok(removed)
}
