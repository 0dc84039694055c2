//! The devices that packets pass through on their way to and from the interface.

use std::collections::BTreeSet;
use std::io;

use rtnetlink::packet_route::link::{InfoKind, LinkMessage};
use rtnetlink::packet_route::tc::TcHandle;
use rtnetlink::{LinkMessageBuilder, LinkUnspec, LinkVeth};

use super::payload;
use crate::linux::netlink::{NetlinkError, failed, index_of};
use crate::linux::selector::{ANY, TO_ONE_HOST};
use crate::linux::tc::{self, Action, OUR_HANDLE, Rule, TcLocation};
use crate::linux::traffic::Traffic;
use crate::{Error, Netlink};

const ENTRY: &str = "paddlebench-in";
const UPLINK: &str = "paddlebench-up";
const PATHS: &str = "paddlebench-tx";
const EXIT: &str = "paddlebench-out";
const DOWNLINK: &str = "paddlebench-dn";

/// The devices that outgoing packets pass through before they return to their interface. All
/// qdiscs are on these, so the interface keeps its own.
///
/// The detour does three more things. The redirect detaches a packet from its socket; otherwise TCP
/// would not retransmit a segment while netem holds it. GSO batches are split, because netem would
/// lose or keep each as a whole. Each receiver gets its own copy of a multicast or a broadcast.
pub(super) struct Detour {
    pub(super) entry: u32,
    /// The device whose root qdisc they all pass after being split, if there is one.
    pub(super) uplink: Option<u32>,
    /// The device with the htb that holds a netem for each path.
    pub(super) paths: u32,
    /// The device that they come back from. `None` for an ifb, whose packets skip the interface's
    /// filters by themselves.
    pub(super) exit: Option<&'static str>,
}

impl Detour {
    pub(super) async fn create(netlink: &Netlink, outgoing: &[&Traffic]) -> Result<Self, Error> {
        if outgoing.iter().all(|traffic| traffic.interface.mac.is_some()) {
            return Self::through_veth_pairs(netlink, outgoing).await;
        }
        // A veth carries only Ethernet.
        let entry = create_ifb(netlink, PATHS).await?;
        Ok(Self { entry, uplink: None, paths: entry, exit: None })
    }

    /// Packets cross the first pair, turn round at its far end and cross it again. Then they cross
    /// the second pair.
    async fn through_veth_pairs(netlink: &Netlink, outgoing: &[&Traffic]) -> Result<Self, Error> {
        let (entry, uplink) = create_veth_pair(netlink, ENTRY, UPLINK).await?;
        let (paths, exit) = create_veth_pair(netlink, PATHS, EXIT).await?;
        netlink.turn_gso_off(entry).await?;
        let turn = Rule { selector: &[ANY], actions: &[Action::SendOn(uplink)], ..Rule::default() };
        tc::ingress_filters(netlink, uplink).await?.append(netlink, turn).await?;

        let mut to_paths = tc::ingress_filters(netlink, entry).await?;
        let mut to_interface = tc::ingress_filters(netlink, exit).await?;
        let actions = &[Action::SendOn(paths)];
        to_paths
            .append(netlink, Rule { selector: &[TO_ONE_HOST], actions, ..Rule::default() })
            .await?;
        for traffic in outgoing {
            for (number, (mac, _)) in (1..).zip(&traffic.receivers) {
                let is_last = number == traffic.receivers.len();
                let send = if is_last { Action::SendOn } else { Action::SendCopyOn };
                let actions = &[Action::SetDestination(*mac), send(paths)];
                to_paths
                    .append(netlink, Rule { selector: &[ANY], actions, ..Rule::default() })
                    .await?;
            }
            for selector in &traffic.shaped {
                let actions = &[Action::SendOn(traffic.interface.index)];
                to_interface.append(netlink, Rule { selector, actions, ..Rule::default() }).await?;
            }
        }
        Ok(Self { entry, uplink: Some(uplink), paths, exit: Some(EXIT) })
    }

    /// Adds the htb. An ifb would split batches only after its qdiscs, so there a tbf that limits
    /// nothing sits above the htb and splits whatever exceeds the MTU.
    pub(super) async fn add_htb(
        &self,
        netlink: &Netlink,
        outgoing: &[&Traffic],
    ) -> Result<(), Error> {
        let mut place =
            TcLocation { interface: self.paths, parent: TcHandle::ROOT, handle: OUR_HANDLE };
        if self.exit.is_none() {
            let largest = outgoing.iter().map(|it| it.interface.mtu + it.interface.header() as u32);
            let options = payload::tbf_splitter(largest.max().unwrap_or_default());
            let tbf = TcLocation { handle: tc::handle(1, 0), ..place }.message_for("tbf", options);
            let added = tc::set_qdisc(netlink, tbf, tc::CREATE).await;
            added.map_err(|error| match error.code {
                libc::ENOENT => Error::MissingQdisc("tbf"),
                _ => error.context("add tbf"),
            })?;
            place.parent = tc::handle(1, 1);
        }
        let htb = place.message_for("htb", payload::htb_root());
        tc::set_qdisc(netlink, htb, tc::CREATE).await.map_err(|error| error.context("add htb"))
    }

    /// The devices that send packets on, and so can drop them.
    pub(super) fn senders(&self) -> BTreeSet<u32> {
        [self.entry, self.paths].into_iter().chain(self.uplink).collect()
    }

    /// A device of the detour that never sends, if there is one.
    pub(super) fn idle_device(&self) -> Option<u32> {
        index_of(self.exit?).ok()
    }

    pub(super) fn uplink(&self) -> Result<u32, Error> {
        let why = "the peers are not all reached over Ethernet; use `--shaper userspace`";
        self.uplink.ok_or_else(|| Error::os("shape an uplink with netem", io::Error::other(why)))
    }
}

/// Creates the ifb device for the downlink. A packet that leaves an ifb continues from where it was
/// redirected.
pub(super) async fn create_downlink(netlink: &Netlink) -> Result<u32, Error> {
    create_ifb(netlink, DOWNLINK).await
}

pub(crate) async fn remove_all(netlink: &Netlink) -> Result<Vec<String>, Error> {
    let mut removed = Vec::new();
    // Deleting one end of a veth pair deletes the other too.
    for name in [DOWNLINK, UPLINK, PATHS] {
        let Ok(index) = index_of(name) else { continue };
        netlink.handle().link().del(index).execute().await.map_err(failed("remove a device"))?;
        removed.push(format!("the device {name}"));
    }
    Ok(removed)
}

async fn create_veth_pair(netlink: &Netlink, near: &str, far: &str) -> Result<(u32, u32), Error> {
    add(netlink, LinkVeth::new(near, far).build()).await?;
    Ok((start(netlink, near).await?, start(netlink, far).await?))
}

async fn create_ifb(netlink: &Netlink, name: &str) -> Result<u32, Error> {
    let ifb = LinkMessageBuilder::<LinkUnspec>::new_with_info_kind(InfoKind::Ifb);
    add(netlink, ifb.name(name.to_owned()).build()).await?;
    start(netlink, name).await
}

async fn add(netlink: &Netlink, device: LinkMessage) -> Result<(), Error> {
    let added = netlink.handle().link().add(device).execute().await;
    added.map_err(|error| NetlinkError::from(error).or_missing_module("add a device"))
}

async fn start(netlink: &Netlink, name: &str) -> Result<u32, Error> {
    let index = index_of(name).map_err(|error| Error::os(format!("find {name}"), error))?;
    let settings = LinkUnspec::new_with_index(index).mtu(u16::MAX.into());
    netlink.start_device(index, settings).await.map(|()| index)
}
