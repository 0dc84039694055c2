//! The devices that hold access links. A packet that is sent to one goes on from where it was taken.

use rtnetlink::packet_route::link::InfoKind;
use rtnetlink::{LinkMessageBuilder, LinkUnspec};

use crate::netlink::{Refusal, index_of};
use crate::tc::Way;
use crate::{Error, Netlink};

fn name(way: Way) -> &'static str {
    if way == Way::In { "paddlebench-dn" } else { "paddlebench-up" }
}

pub(super) async fn create(netlink: &Netlink, way: Way) -> Result<u32, Error> {
    let device = LinkMessageBuilder::<LinkUnspec>::new_with_info_kind(InfoKind::Ifb)
        .name(name(way).to_owned());
    let added = netlink.handle().link().add(device.up().build()).execute().await;
    added.map_err(Refusal::from).map_err(|no| match no.code {
        libc::EOPNOTSUPP => Error::NoAccessLinks,
        _ => no.to("add an ifb device"),
    })?;
    index_of(name(way)).map_err(|error| Error::os("find the ifb device", error))
}

pub(super) async fn remove_all(netlink: &Netlink) -> Result<Vec<String>, Error> {
    let mut removed = Vec::new();
    for name in [Way::In, Way::Out].map(name) {
        let Ok(index) = index_of(name) else { continue };
        let deleted = netlink.handle().link().del(index).execute().await;
        deleted.map_err(|error| Refusal::from(error).to(format!("remove {name}")))?;
        removed.push(format!("the device {name}"));
    }
    Ok(removed)
}
