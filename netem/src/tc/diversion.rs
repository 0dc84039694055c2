//! Sending the peers' packets through another device, where one stage can hold them all.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use rtnetlink::packet_route::tc::TcHandle;

use super::{CREATE, Filters, OURS, Place, Qdisc, Way, handle};
use crate::netlink::Refusal;
use crate::{Error, Netlink, Scope};

const DIVERTED: TcHandle = handle(OURS.major, 0xffff);

pub(crate) struct Diversion {
    /// Each interface's filters, and how many of them divert.
    filters: BTreeMap<u32, (Filters, usize)>,
}

impl Diversion {
    /// [`remove_diversions`] undoes it, also if it fails halfway.
    pub(crate) async fn install(
        netlink: &Netlink,
        way: Way,
        (scope, peers): (&Scope, &[SocketAddrV4]),
        device: u32,
    ) -> Result<Self, Error> {
        let failed = |no: Refusal| match no.code {
            libc::ENOENT => Error::NoAccessLinks,
            _ => no.to("divert packets to an access link"),
        };
        let mut filters = BTreeMap::new();
        for peer in peers {
            let interface = netlink.interface_toward(*peer.ip()).await?;
            let under = hook(interface.index, way);
            if !filters.contains_key(&interface.index) {
                let is_there = |qdisc: &Qdisc| qdisc.place == clsact(interface.index);
                match Qdisc::all(netlink).await?.into_iter().find(is_there) {
                    Some(Qdisc { kind, .. }) if kind != "clsact" => {
                        return Err(Error::ForeignIngress(interface.name));
                    }
                    Some(_) => {}
                    None => {
                        let qdisc = clsact(interface.index).holding("clsact", Vec::new());
                        super::set_qdisc(netlink, qdisc, CREATE).await.map_err(failed)?;
                    }
                }
                under.spare(netlink, scope).await.map_err(failed)?;
            }
            let added = under
                .claim(netlink, (scope, *peer), DIVERTED, Some(device))
                .await
                .map_err(failed)?;
            filters.entry(interface.index).or_insert((under, 0)).1 += added;
        }
        Ok(Self { filters })
    }

    pub(crate) async fn check(&self, netlink: &Netlink) -> Result<(), Error> {
        for (filters, count) in self.filters.values() {
            let found = super::filters(netlink, filters.place).await?;
            if found.iter().filter(|class| **class == Some(DIVERTED)).count() != *count {
                return Err(Error::Tampered("a filter of an access link".to_owned()));
            }
        }
        Ok(())
    }
}

/// Others' filters stay, and with them the qdisc that holds them.
pub(crate) async fn remove_diversions(netlink: &Netlink) -> Result<Vec<String>, Error> {
    let mut removed = Vec::new();
    for Qdisc { place, .. } in
        Qdisc::all(netlink).await?.into_iter().filter(|qdisc| qdisc.kind == "clsact")
    {
        let (mut had_ours, mut has_others) = (false, false);
        for filters in [Way::In, Way::Out].map(|way| hook(place.interface, way)) {
            let classes = super::filters(netlink, filters.place).await?;
            if classes.iter().flatten().any(|class| class.major == OURS.major) {
                filters.delete(netlink).await.map_err(|no| no.to("remove a filter"))?;
                had_ours = true;
            }
            has_others |= !super::filters(netlink, filters.place).await?.is_empty();
        }
        if had_ours && !has_others {
            super::delete_qdisc(netlink, place).await.map_err(|no| no.to("remove a qdisc"))?;
        }
        removed.extend(had_ours.then(|| "the filters of an access link".to_owned()));
    }
    Ok(removed)
}

fn clsact(interface: u32) -> Place {
    Place { interface, parent: TcHandle::INGRESS, handle: handle(0xffff, 0) }
}

fn hook(interface: u32, way: Way) -> Filters {
    Filters::under(interface, handle(0xffff, if way == Way::In { 0xfff2 } else { 0xfff3 }), way)
}
