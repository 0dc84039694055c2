//! The user-space shaper, for kernels without netem. Filters on the interface redirect packets to a
//! TAP device. When they are due, outgoing ones are handed to the interface's driver through a
//! packet socket, and incoming ones are written back to the device.

mod forwarder;
mod port;
mod routing;
mod tun;

use paddlebench_model::{Plan, StageCounters};

pub(crate) use self::forwarder::Frame;
pub use self::forwarder::PacketForwarder;
use self::port::Port;
use crate::linux::packet_socket;
use crate::linux::tc::{self, Direction, Qdisc, Redirect};
use crate::linux::traffic::Traffic;
use crate::{Error, Netlink};

pub(crate) fn check() -> Result<(), Error> {
    packet_socket::open()?;
    tun::open().map(drop)
}

pub(crate) struct UserspaceShaper {
    netlink: Netlink,
    forwarder: PacketForwarder,
    redirects: Vec<Redirect>,
}

impl UserspaceShaper {
    /// Installs the shaper, and exempts the packets that it releases in `traffic`. Even with no
    /// traffic, it fails if this kernel could not shape any.
    pub(crate) async fn install(
        netlink: &Netlink,
        plan: &Plan,
        traffic: &mut [Traffic],
    ) -> Result<Self, Error> {
        if traffic.is_empty() {
            port::try_filters(netlink).await?;
        }
        let mut ports = Vec::new();
        for traffic in traffic.iter_mut() {
            if traffic.direction == Direction::In {
                traffic.exempt.push(port::released(traffic));
            }
            ports.push(Port::open(netlink, ports.len(), traffic).await?);
        }
        let forwarder = PacketForwarder::new(ports, traffic, plan)
            .map_err(|it| Error::os("poll a device", it))?;
        let mut redirects = Vec::new();
        for (traffic, port) in traffic.iter().zip(forwarder.ports()) {
            match Redirect::install(netlink, traffic, port.index, None).await {
                Ok(redirect) => redirects.push(redirect),
                Err(error) => return tc::remove_redirects(netlink).await.and(Err(error)),
            }
        }
        Ok(Self { netlink: netlink.clone(), forwarder, redirects })
    }

    pub(crate) fn forwarder(&self) -> PacketForwarder {
        self.forwarder.clone()
    }

    pub(crate) async fn read(&self) -> Result<Vec<StageCounters>, Error> {
        for redirect in &self.redirects {
            redirect.check(&self.netlink).await?;
        }
        let (qdiscs, mut dropped) = (Qdisc::all(&self.netlink).await?, 0);
        for port in self.forwarder.ports() {
            let device = self.netlink.interface(port.index).await.ok().filter(|it| it.is_up);
            let device = device.ok_or_else(|| Error::Tampered("the shaper's device".to_owned()))?;
            let queues = qdiscs.iter().filter(|qdisc| qdisc.place.interface == port.index);
            dropped += device.dropped + queues.map(|qdisc| qdisc.dropped).sum::<u64>();
        }
        // A device does not say which stage's packets it dropped, so they count against every
        // stage.
        let mut counters = self.forwarder.with_lines(|lines| lines.counters());
        for stage in &mut counters {
            stage.overflow += dropped;
        }
        Ok(counters)
    }

    /// Outgoing packets are sent on a port's device, and incoming ones are received from it.
    pub(crate) fn tap_devices(&self) -> Vec<(u32, Direction)> {
        self.forwarder.ports().iter().map(|port| (port.index, port.direction())).collect()
    }

    /// How many packets it has handed to an interface.
    pub(crate) fn sent(&self) -> u64 {
        self.forwarder.sent()
    }

    pub(crate) async fn remove(self) -> Result<(), Error> {
        tc::remove_redirects(&self.netlink).await.map(drop)
    }
}
