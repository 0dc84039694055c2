//! Sets up the hosts' NATs, firewalls and cross traffic.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use paddlebench_control::{Reply, Request, Token, TransferEnd};
use paddlebench_lab::Error;
use paddlebench_model::{Gateway, GatewayPlan, Nat, NetworkSpec, Way};
use paddlebench_netcode::{HostId, Layout};

use crate::testbed::Testbed;

/// The ends of the cross traffic that are still to connect.
pub(crate) type Transfers = Vec<(HostId, TransferEnd)>;

impl Testbed {
    /// Call it once `hosts` are shaped and probed, and again if the schedule changes. The hosts then
    /// serve no other network.
    pub(crate) async fn set_up_gateways(
        &mut self,
        links: &NetworkSpec,
        hosts: &[HostId],
    ) -> Result<(), Error> {
        if !hosts.iter().any(|host| links.gateway(*host).filters()) {
            return Ok(());
        }
        let address = |host: HostId| self.addresses[host].v4.expect("a private network has IPv4");
        let (mut nats, mut numbers) = (Vec::<Nat>::new(), BTreeMap::new());
        for (host, settings) in
            hosts.iter().filter_map(|host| Some((*host, links.gateway(*host).nat.as_ref()?)))
        {
            let number = *numbers.entry(settings.name.as_ref().ok_or(host)).or_insert(nats.len());
            if number == nats.len() {
                nats.push(Nat { settings: settings.clone(), members: Vec::new() });
            }
            let (nat, [high, low]) = (&mut nats[number], (number as u16).to_be_bytes());
            let private = Ipv4Addr::new(10, 200 + high, low, nat.members.len() as u8 + 2);
            nat.members.push((address(host), private));
        }
        let request = |&host: &HostId| {
            let Gateway { blocks_udp, rebinds, nat: _, cross_traffic: _ } =
                links.gateway(host).clone();
            (
                host,
                Request::Gateway(GatewayPlan {
                    me: address(host),
                    nats: nats.clone(),
                    blocks_udp,
                    rebinds,
                }),
            )
        };
        let requests = hosts.iter().map(request).collect();
        self.addresses.put_behind(&nats);
        self.is_spent = true;
        self.hosts.ask(requests).await.map(drop)
    }

    /// A host's cross traffic is with its first neighbour that is behind no NAT. This makes those
    /// listen.
    pub(crate) async fn listen_for_cross_traffic(
        &mut self,
        links: &NetworkSpec,
        layout: &Layout,
    ) -> Result<Transfers, Error> {
        let (mut transfers, asks_for_ecn) = (Vec::new(), links.any_ecn());
        for host in layout.hosts() {
            for sends in links.gateway(host).cross_traffic.ways().iter().map(|way| *way == Way::Up)
            {
                let neighbours = BTreeSet::from_iter(layout.neighbours(host));
                let peer = neighbours
                    .into_iter()
                    .find(|it| links.gateway(*it).nat.is_none())
                    .ok_or_else(|| {
                        let name = &self.hosts.get(host).name;
                        Error::Usage(format!(
                            "the cross traffic of {name} needs a neighbour that is behind no NAT"
                        ))
                    })?;
                let token =
                    Token::generate().map_err(|error| Error::Environment(error.to_string()))?;
                let listen = Request::Transfer(TransferEnd {
                    connects_to: None,
                    sends: !sends,
                    token,
                    asks_for_ecn,
                });
                if let Reply::Bound(port) = self.hosts.ask_one(peer, listen).await? {
                    transfers.push((
                        host,
                        TransferEnd { connects_to: Some((peer, port)), sends, token, asks_for_ecn },
                    ));
                }
            }
        }
        self.cross_traffic_ports =
            transfers.iter().filter_map(|(_, end)| Some(end.connects_to?.1)).collect();
        Ok(transfers)
    }

    pub(crate) async fn start_cross_traffic(&mut self, transfers: Transfers) -> Result<(), Error> {
        for (host, end) in transfers {
            self.hosts.ask_one(host, Request::Transfer(end)).await?;
        }
        Ok(())
    }
}
