//! Redirecting packets at an interface's `clsact` hooks to a device of our own. The hooks see every
//! packet, whatever route or socket it came by.

use rtnetlink::packet_route::tc::TcHandle;

use super::{Action, CREATE, Direction, Filters, Qdisc, Rule, TcLocation, filter, handle};
use crate::linux::selector::ANY;
use crate::linux::traffic::Traffic;
use crate::{Error, Netlink};

pub(crate) struct Redirect {
    interface: String,
    filters: Filters,
}

impl Redirect {
    /// Packets that come back from the device named `returned_by` are not diverted again.
    /// [`remove_redirects`] undoes it, also if it fails halfway.
    pub(crate) async fn install(
        netlink: &Netlink,
        traffic: &Traffic,
        device: u32,
        returned_by: Option<&str>,
    ) -> Result<Self, Error> {
        let interface = &traffic.interface;
        let place = clsact(interface.index);
        match Qdisc::all(netlink).await?.into_iter().find(|qdisc| qdisc.place == place) {
            Some(Qdisc { kind, .. }) if kind != "clsact" => {
                return Err(Error::ForeignIngress(interface.name.clone()));
            }
            Some(_) => {}
            None => add_clsact(netlink, interface.index).await?,
        }
        let parent = hook(interface.index, traffic.direction).parent;
        let mut filters =
            Filters::under(interface.index, parent, traffic.direction, traffic.protocol());
        if returned_by.is_some() {
            let rule = Rule { selector: &[ANY], from_device: returned_by, ..Rule::default() };
            filters.append(netlink, rule).await?;
        }
        for selector in &traffic.exempt {
            filters.append(netlink, Rule { selector, ..Rule::default() }).await?;
        }
        for selector in &traffic.shaped {
            let actions = &[Action::SendOn(device)];
            filters.append(netlink, Rule { selector, actions, ..Rule::default() }).await?;
        }
        Ok(Self { interface: interface.name.clone(), filters })
    }

    pub(crate) async fn check(&self, netlink: &Netlink) -> Result<(), Error> {
        if self.filters.are_intact(netlink).await? {
            Ok(())
        } else {
            Err(Error::Tampered(format!("the shaper's filter on {}", self.interface)))
        }
    }
}

/// An empty list of filters for all that a device of our own receives.
pub(crate) async fn ingress_filters(netlink: &Netlink, device: u32) -> Result<Filters, Error> {
    add_clsact(netlink, device).await?;
    Ok(Filters::under(device, hook(device, Direction::In).parent, Direction::In, libc::ETH_P_ALL))
}

/// Removes our filters from every interface. Other filters stay, and so does the qdisc that holds
/// them.
pub(crate) async fn remove_redirects(netlink: &Netlink) -> Result<Vec<String>, Error> {
    let mut removed = Vec::new();
    for qdisc in Qdisc::all(netlink).await?.into_iter().filter(|qdisc| qdisc.kind == "clsact") {
        // The interface may have gone since, and filters on our own devices go with the devices.
        let interface = netlink.interface(qdisc.place.interface).await.ok();
        let Some(interface) =
            interface.filter(|it| !it.name.starts_with(crate::linux::DEVICE_PREFIX))
        else {
            continue;
        };
        let (mut had_ours, mut has_others) = (false, false);
        for direction in [Direction::In, Direction::Out] {
            let hook = hook(interface.index, direction);
            if filter::count_ours(netlink, hook).await? > 0 {
                had_ours = true;
                let deleted = filter::delete(netlink, hook, direction.priority()).await;
                deleted.map_err(|error| error.context("remove a filter"))?;
            }
            has_others |= !super::filters(netlink, hook).await?.is_empty();
        }
        if had_ours && !has_others {
            super::delete_qdisc(netlink, qdisc.place)
                .await
                .map_err(|error| error.context("remove a qdisc"))?;
        }
        removed.extend(had_ours.then(|| format!("the filters on {}", interface.name)));
    }
    Ok(removed)
}

async fn add_clsact(netlink: &Netlink, interface: u32) -> Result<(), Error> {
    let qdisc = clsact(interface).message_for("clsact", Vec::new());
    super::set_qdisc(netlink, qdisc, CREATE)
        .await
        .map_err(|error| error.or_missing_module("add clsact"))
}

fn clsact(interface: u32) -> TcLocation {
    TcLocation { interface, parent: TcHandle::INGRESS, handle: handle(0xffff, 0) }
}

fn hook(interface: u32, direction: Direction) -> TcLocation {
    let parent = handle(0xffff, if direction == Direction::In { 0xfff2 } else { 0xfff3 });
    TcLocation { interface, parent, handle: TcHandle::UNSPEC }
}
