//! Makes a host of a private network look, to its programs, as if it were behind a NAT. It lasts as
//! long as the host does.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use futures_util::TryStreamExt;
use ipnet::Ipv4Net;
use paddlebench_model::GatewayPlan;
use rtnetlink::RouteMessageBuilder;
use rtnetlink::packet_route::route::RouteScope;

use crate::linux::netlink::failed;
use crate::linux::selector::Mac;
use crate::{Error, Netlink};

/// For frames to the host's own public address. The shaper turns them round.
const HAIRPIN: Mac = [0x02, 0x70, 0x62, 0, 0, 1];
const PRIVATE_PREFIX: u8 = 24;

/// `macs` are those of the other hosts.
pub(crate) async fn set_up(
    netlink: &Netlink,
    interface: u32,
    plan: &GatewayPlan,
    macs: &BTreeMap<Ipv4Addr, Mac>,
) -> Result<(), Error> {
    let (handle, mut neighbours) = (netlink.handle(), macs.clone());
    if let Some((nat, position)) = plan.own_nat() {
        let private = nat.members[position].1;
        let query = handle.address().get().set_address_filter(plan.me.into()).execute();
        let public: Vec<_> = query.try_collect().await.map_err(failed("list addresses"))?;
        let added = handle.address().add(interface, private.into(), PRIVATE_PREFIX).execute();
        added.await.map_err(failed("add a private address"))?;
        for address in public {
            let subnet = Ipv4Net::new_assert(plan.me, address.header.prefix_len).trunc();
            handle
                .address()
                .del(address)
                .execute()
                .await
                .map_err(failed("remove the public address"))?;
            let route = RouteMessageBuilder::<Ipv4Addr>::new()
                .destination_prefix(subnet.addr(), subnet.prefix_len());
            let route = route.output_interface(interface).scope(RouteScope::Link).build();
            handle.route().add(route).execute().await.map_err(failed("add a route"))?;
        }
        neighbours.insert(plan.me, HAIRPIN);
        neighbours.extend(
            nat.members.iter().filter_map(|(host, private)| Some((*private, *macs.get(host)?))),
        );
    }
    // Nobody answers ARP for a public address any more.
    for (address, mac) in neighbours {
        let entry = handle.neighbours().add(interface, address.into()).link_layer_address(&mac);
        entry.replace().execute().await.map_err(failed("add a neighbour"))?;
    }
    Ok(())
}
