use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use futures_util::{StreamExt, TryStreamExt};
use rtnetlink::packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use rtnetlink::packet_route::RouteNetlinkMessage;
use rtnetlink::packet_route::link::{LinkAttribute, LinkLayerType, LinkMessage};
use rtnetlink::packet_route::route::{RouteAttribute, RouteType};
use rtnetlink::sys::AsyncSocket;
use rtnetlink::{Handle, RouteMessageBuilder};

use crate::Error;

/// A route socket in the network namespace where it was opened.
#[derive(Clone)]
pub struct Netlink(Handle);

/// The network device that packets to some peer leave by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub(crate) index: u32,
    pub(crate) name: String,
    pub(crate) mtu: u32,
    /// Bytes in front of the IP header, which a qdisc counts and `bandwidth` must not.
    pub(crate) header: i32,
    pub(crate) dropped: u64,
    /// How many TCP segments the kernel may hand down as one packet.
    pub(crate) batch: u32,
}

impl Netlink {
    /// Needs a tokio runtime.
    pub fn open() -> io::Result<Self> {
        let (mut connection, handle, _) = rtnetlink::new_connection()?;
        let socket = connection.socket_mut().socket_mut();
        // Errors then carry the kernel's own words, and no copy of the request.
        socket.set_ext_ack(true)?;
        socket.set_cap_ack(true)?;
        tokio::spawn(connection);
        Ok(Self(handle))
    }

    pub fn handle(&self) -> &Handle {
        &self.0
    }

    /// Sends one request, and gathers the replies.
    pub(crate) async fn request(
        &self,
        message: RouteNetlinkMessage,
        flags: u16,
    ) -> Result<Vec<RouteNetlinkMessage>, Refusal> {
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

    pub(crate) async fn interface(&self, index: u32) -> Result<Interface, Refusal> {
        let link = self.0.link().get().match_index(index).execute().try_next().await?;
        link.map(Interface::from).ok_or(Refusal { code: libc::ENODEV, reason: None })
    }

    pub(crate) async fn set_batch(&self, index: u32, segments: u32) -> Result<(), Refusal> {
        let link = rtnetlink::LinkUnspec::new_with_index(index)
            .append_extra_attribute(LinkAttribute::GsoMaxSegs(segments));
        Ok(self.0.link().set(link.build()).execute().await?)
    }

    pub(crate) async fn interface_toward(&self, peer: Ipv4Addr) -> Result<Interface, Error> {
        let failed = |refusal: Refusal| refusal.to(format!("find a route to {peer}"));
        let query = RouteMessageBuilder::<Ipv4Addr>::new().destination_prefix(peer, 32).build();
        let replies =
            self.request(RouteNetlinkMessage::GetRoute(query), 0).await.map_err(failed)?;
        for reply in replies {
            let RouteNetlinkMessage::NewRoute(route) = reply else { continue };
            if route.header.kind == RouteType::Local {
                return Err(Error::LocalPeer(peer));
            }
            for attribute in route.attributes {
                if let RouteAttribute::Oif(index) = attribute {
                    return self.interface(index).await.map_err(failed);
                }
            }
        }
        Err(failed(Refusal { code: libc::ENETUNREACH, reason: None }))
    }
}

pub(crate) fn index_of(name: &str) -> io::Result<u32> {
    Ok(rustix::net::netdevice::name_to_index(std::os::unix::net::UnixDatagram::unbound()?, name)?)
}

/// This host's address as it stands in packets to `peer`; behind NAT, not the one peers see.
pub(crate) fn source_toward(peer: Ipv4Addr) -> io::Result<Ipv4Addr> {
    // Connecting a UDP socket only looks the route up; nothing is sent.
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.connect((peer, 1))?;
    match socket.local_addr()? {
        SocketAddr::V4(address) => Ok(*address.ip()),
        SocketAddr::V6(_) => Err(io::ErrorKind::AddrNotAvailable.into()),
    }
}

impl From<LinkMessage> for Interface {
    fn from(link: LinkMessage) -> Self {
        let header = if link.header.link_layer_type == LinkLayerType::Ether { 14 } else { 0 };
        let mut interface = Self {
            index: link.header.index,
            name: String::new(),
            mtu: 1500,
            header,
            dropped: 0,
            batch: 1,
        };
        for attribute in link.attributes {
            match attribute {
                LinkAttribute::IfName(name) => interface.name = name,
                LinkAttribute::Mtu(mtu) => interface.mtu = mtu,
                LinkAttribute::GsoMaxSegs(segments) => interface.batch = segments,
                LinkAttribute::Stats64(stats) => interface.dropped = stats.tx_dropped,
                _ => {}
            }
        }
        interface
    }
}

/// The kernel's answer to a request that it would not carry out.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) code: i32,
    reason: Option<String>,
}

impl Refusal {
    pub(crate) fn to(self, action: impl Into<String>) -> Error {
        let reason = self.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        Error::os(action.into() + &reason, io::Error::from_raw_os_error(self.code))
    }
}

impl From<rtnetlink::Error> for Refusal {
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
