use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use futures_util::{StreamExt, TryStreamExt};
use rtnetlink::packet_core::{DefaultNla, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use rtnetlink::packet_route::RouteNetlinkMessage;
use rtnetlink::packet_route::link::{LinkAttribute, LinkFlags, LinkLayerType, LinkMessage};
use rtnetlink::packet_route::route::{RouteAttribute, RouteProtocol, RouteScope, RouteType};
use rtnetlink::sys::AsyncSocket;
use rtnetlink::{Handle, LinkMessageBuilder, LinkUnspec, RouteMessageBuilder};

use crate::Error;
use crate::linux::selector::{ETHERNET_HEADER, Mac};

/// A route socket in the network namespace where it was opened.
#[derive(Clone)]
pub struct Netlink(Handle);

/// The network device that packets to some peer leave by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub(crate) index: u32,
    pub(crate) name: String,
    /// `None` unless it carries Ethernet frames.
    pub(crate) mac: Option<Mac>,
    pub(crate) mtu: u32,
    pub(crate) is_up: bool,
    /// Outgoing packets, as its driver counts them.
    pub(crate) sent: u64,
    pub(crate) dropped: u64,
}

impl Interface {
    /// Bytes in front of the IP header, which a qdisc counts and `bandwidth` must not.
    pub(crate) fn header(&self) -> usize {
        if self.mac.is_some() { ETHERNET_HEADER } else { 0 }
    }
}

impl Netlink {
    /// Opens the socket. It needs a tokio runtime.
    pub fn open() -> io::Result<Self> {
        let (mut connection, handle, _) = rtnetlink::new_connection()?;
        let socket = connection.socket_mut().socket_mut();
        // Errors then carry the kernel's explanation, and no copy of the request.
        socket.set_ext_ack(true)?;
        socket.set_cap_ack(true)?;
        tokio::spawn(connection);
        Ok(Self(handle))
    }

    /// The underlying rtnetlink handle.
    pub fn handle(&self) -> &Handle {
        &self.0
    }

    /// Sends one request, and gathers the replies.
    pub(crate) async fn request(
        &self,
        message: RouteNetlinkMessage,
        flags: u16,
    ) -> Result<Vec<RouteNetlinkMessage>, NetlinkError> {
        let mut request = NetlinkMessage::from(message);
        request.header.flags = NLM_F_REQUEST | flags;
        let mut responses = self.0.clone().request(request)?;
        let mut replies = Vec::new();
        while let Some(response) = responses.next().await {
            match response.payload {
                NetlinkPayload::InnerMessage(reply) => replies.push(reply),
                NetlinkPayload::Error(error) if error.code.is_some() => {
                    return Err(rtnetlink::Error::NetlinkError(error).into());
                }
                _ => {}
            }
        }
        Ok(replies)
    }

    pub(crate) async fn interface(&self, index: u32) -> Result<Interface, Error> {
        let link = self.0.link().get().match_index(index).execute().try_next().await;
        let missing = || Error::os("read an interface", io::ErrorKind::NotFound);
        link.map_err(failed("read an interface"))?.map(Interface::from).ok_or_else(missing)
    }

    /// Brings a device of our own up, with no IPv6 address, so that it sends nothing by itself.
    pub(crate) async fn start_device(
        &self,
        index: u32,
        settings: LinkMessageBuilder<LinkUnspec>,
    ) -> Result<(), Error> {
        const IFLA_AF_SPEC: u16 = 26;
        const IFLA_INET6_ADDR_GEN_MODE: u16 = 8;
        const NONE: u8 = 1;
        let (mut mode, mut by_family) = (Vec::new(), Vec::new());
        push_attribute(&mut mode, IFLA_INET6_ADDR_GEN_MODE, &[NONE]);
        push_attribute(&mut by_family, libc::AF_INET6 as u16, &mode);
        let no_address = LinkUnspec::new_with_index(index)
            .append_extra_attribute(LinkAttribute::Other(DefaultNla::new(IFLA_AF_SPEC, by_family)));
        // A kernel without IPv6 refuses this, and does not need it.
        let _ = self.0.link().set(no_address.build()).execute().await;
        self.0.link().set(settings.up().build()).execute().await.map_err(failed("start a device"))
    }

    /// The kernel then splits every GSO batch just before the device's driver gets it.
    pub(crate) async fn turn_gso_off(&self, index: u32) -> Result<(), Error> {
        let link =
            LinkUnspec::new_with_index(index).append_extra_attribute(LinkAttribute::GsoMaxSegs(1));
        self.0.link().set(link.build()).execute().await.map_err(failed("turn GSO off"))
    }

    /// Gives a host of a private network a default route and a multicast route, on the interface that
    /// `peer` is on. The gateway does not exist, so no packet can leave the network by them.
    pub async fn add_local_routes(&self, peer: Ipv4Addr) -> Result<(), Error> {
        /// RFC 7600's dummy address.
        const NO_GATEWAY: Ipv4Addr = Ipv4Addr::new(192, 0, 0, 8);
        /// Any route that a program adds takes precedence.
        const LAST_RESORT: u32 = 4096;
        let (interface, routes) = (self.route_toward(peer.into()).await?, self.0.route());
        let route = || RouteMessageBuilder::<Ipv4Addr>::new().output_interface(interface);
        // Some versions of Docker give even an internal network a default route, to their machine.
        let mut existing = route().build();
        existing.header.protocol = RouteProtocol::Unspec;
        let _ = routes.del(existing).execute().await;
        let default = route().gateway(NO_GATEWAY).onlink();
        let multicast =
            route().destination_prefix(Ipv4Addr::new(224, 0, 0, 0), 4).scope(RouteScope::Link);
        for route in [default, multicast] {
            routes
                .add(route.priority(LAST_RESORT).build())
                .execute()
                .await
                .map_err(failed("add a route"))?;
        }
        Ok(())
    }

    /// The index of the interface that packets to `peer` leave by.
    pub(crate) async fn route_toward(&self, peer: IpAddr) -> Result<u32, Error> {
        let failed = |error: NetlinkError| error.context(format!("find a route to {peer}"));
        let query = match peer {
            IpAddr::V4(peer) => {
                RouteMessageBuilder::<Ipv4Addr>::new().destination_prefix(peer, 32).build()
            }
            IpAddr::V6(peer) => {
                RouteMessageBuilder::<Ipv6Addr>::new().destination_prefix(peer, 128).build()
            }
        };
        let replies =
            self.request(RouteNetlinkMessage::GetRoute(query), 0).await.map_err(failed)?;
        for reply in replies {
            let RouteNetlinkMessage::NewRoute(route) = reply else { continue };
            if route.header.kind == RouteType::Local {
                return Err(Error::LocalPeer(peer));
            }
            for attribute in route.attributes {
                if let RouteAttribute::Oif(index) = attribute {
                    return Ok(index);
                }
            }
        }
        Err(failed(NetlinkError { code: libc::ENETUNREACH, reason: None }))
    }
}

pub(crate) fn index_of(name: &str) -> io::Result<u32> {
    Ok(rustix::net::netdevice::name_to_index(std::os::unix::net::UnixDatagram::unbound()?, name)?)
}

impl From<LinkMessage> for Interface {
    fn from(link: LinkMessage) -> Self {
        let is_ethernet = link.header.link_layer_type == LinkLayerType::Ether;
        let mut interface = Self {
            index: link.header.index,
            name: String::new(),
            mac: None,
            mtu: 0,
            is_up: link.header.flags.contains(LinkFlags::Up),
            sent: 0,
            dropped: 0,
        };
        for attribute in link.attributes {
            match attribute {
                LinkAttribute::IfName(name) => interface.name = name,
                LinkAttribute::Address(mac) if is_ethernet => interface.mac = mac.try_into().ok(),
                LinkAttribute::Mtu(mtu) => interface.mtu = mtu,
                LinkAttribute::Stats64(stats) => {
                    (interface.sent, interface.dropped) = (stats.tx_packets, stats.tx_dropped)
                }
                _ => {}
            }
        }
        interface
    }
}

/// The kernel's answer to a request that it would not carry out.
#[derive(Debug)]
pub(crate) struct NetlinkError {
    pub(crate) code: i32,
    reason: Option<String>,
}

impl NetlinkError {
    pub(crate) fn context(self, action: impl Into<String>) -> Error {
        let reason = self.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        Error::os(action.into() + &reason, io::Error::from_raw_os_error(self.code))
    }

    /// For a request that names a kind of device, qdisc, filter or action.
    pub(crate) fn or_missing_module(self, action: &str) -> Error {
        match self.code {
            libc::ENOENT | libc::EOPNOTSUPP => Error::MissingModule,
            _ => self.context(action),
        }
    }
}

pub(crate) fn failed(action: &'static str) -> impl Fn(rtnetlink::Error) -> Error {
    move |error| NetlinkError::from(error).context(action)
}

impl From<rtnetlink::Error> for NetlinkError {
    fn from(error: rtnetlink::Error) -> Self {
        const REQUEST_HEADER: usize = 16;
        const NLMSGERR_ATTR_MSG: u16 = 1;
        let rtnetlink::Error::NetlinkError(message) = error else {
            return Self { code: libc::EIO, reason: Some(error.to_string()) };
        };
        let extra = message.header.get(REQUEST_HEADER..).unwrap_or_default();
        let reason = find_attribute(extra, NLMSGERR_ATTR_MSG)
            .map(|text| String::from_utf8_lossy(text).trim_end_matches('\0').to_owned());
        Self { code: message.raw_code().saturating_abs(), reason }
    }
}

pub(crate) fn find_attribute(bytes: &[u8], kind: u16) -> Option<&[u8]> {
    let mut attributes = rtnetlink::packet_core::NlasIterator::new(bytes).map_while(Result::ok);
    let found = attributes.find(|attribute| attribute.kind() == kind)?;
    let length = usize::from(found.length());
    found.into_inner().get(4..length)
}

pub(crate) fn push_attribute(bytes: &mut Vec<u8>, kind: u16, value: &[u8]) {
    bytes.extend((value.len() as u16 + 4).to_ne_bytes());
    bytes.extend(kind.to_ne_bytes());
    bytes.extend(value);
    bytes.resize(bytes.len().next_multiple_of(4), 0);
}
