//! Makes TCP ask for ECN. Linux has no socket option for that, and its sysctl would change every
//! connection of the machine. A route can do it for one peer, and matters only while a SYN is sent.

use std::net::IpAddr;

use rtnetlink::RouteMessageBuilder;
use rtnetlink::packet_core::{NLM_F_ACK, NLM_F_CREATE};
use rtnetlink::packet_route::RouteNetlinkMessage::{DelRoute, GetRoute, NewRoute};
use rtnetlink::packet_route::route::{
    RouteAttribute, RouteFlags, RouteMessage, RouteMetric, RouteScope,
};

use crate::{Error, Netlink};

const RTAX_FEATURE_ECN: u32 = 1;

impl Netlink {
    /// Runs `connect` while the connections that are opened to these peers ask for ECN.
    pub async fn asking_for_ecn<T>(
        &self,
        peers: impl IntoIterator<Item = IpAddr>,
        connect: impl Future<Output = T>,
    ) -> Result<T, Error> {
        let mut added = Vec::new();
        let outcome = async {
            for peer in peers {
                added.push(self.add_ecn_route(peer).await?);
            }
            Ok(connect.await)
        };
        let outcome = outcome.await;
        for route in added {
            let removed = self.request(DelRoute(route), NLM_F_ACK).await;
            removed.map_err(|error| error.context("remove a route"))?;
        }
        outcome
    }

    /// The route is for the peer alone, and leads the same way as before.
    async fn add_ecn_route(&self, peer: IpAddr) -> Result<RouteMessage, Error> {
        let action = || format!("ask {peer} for ECN");
        let route = RouteMessageBuilder::<IpAddr>::new()
            .destination_prefix(peer, if peer.is_ipv4() { 32 } else { 128 });
        let mut route =
            route.map_err(|error| Error::os(action(), std::io::Error::other(error)))?.build();
        let replies = self.request(GetRoute(route.clone()), 0).await;
        let mut metrics = vec![RouteMetric::Features(RTAX_FEATURE_ECN)];
        route.header.scope = RouteScope::Link;
        for reply in replies.map_err(|error| error.context(action()))? {
            let NewRoute(found) = reply else { continue };
            for attribute in found.attributes {
                match attribute {
                    RouteAttribute::Metrics(own) => metrics.extend(own),
                    RouteAttribute::Gateway(_) => {
                        (route.header.scope, route.header.flags) =
                            (RouteScope::Universe, RouteFlags::Onlink);
                        route.attributes.push(attribute);
                    }
                    RouteAttribute::Oif(_) | RouteAttribute::PrefSource(_) => {
                        route.attributes.push(attribute)
                    }
                    _ => {}
                }
            }
        }
        route.attributes.push(RouteAttribute::Metrics(metrics));
        let added = self.request(NewRoute(route.clone()), NLM_F_ACK | NLM_F_CREATE).await;
        added.map(|_| route).map_err(|error| error.context(action()))
    }
}
