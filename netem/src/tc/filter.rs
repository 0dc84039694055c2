//! u32 filters that pick out a scope's packets (`linux/pkt_cls.h`).

use std::net::SocketAddrV4;

use rtnetlink::packet_core::NLM_F_ACK;
use rtnetlink::packet_route::RouteNetlinkMessage as Route;
use rtnetlink::packet_route::tc::{TcHandle, TcMessage};

use super::{CREATE, OURS, Place, words};
use crate::netlink::{Refusal, push_attribute};
use crate::{Netlink, Scope};

const U32_CLASSID: u16 = 1;
const U32_SEL: u16 = 5;
const U32_ACT: u16 = 7;
const PORTS_OFFSET: u32 = 20;

/// A mask, a value, and their offset in the IP header.
type Key = (u32, u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    In,
    Out,
}

/// Our filters under one parent. The first that matches decides.
#[derive(Clone, Copy)]
pub(crate) struct Filters {
    pub(crate) place: Place,
    way: Way,
}

impl Filters {
    pub(crate) fn under(interface: u32, parent: TcHandle, way: Way) -> Self {
        Self { place: Place { interface, parent, handle: TcHandle::UNSPEC }, way }
    }

    /// Lets through what the scope leaves out. It has to come before any `claim`.
    pub(crate) async fn spare(self, netlink: &Netlink, scope: &Scope) -> Result<(), Refusal> {
        const IS_TCP: Key = (0x00ff_0000, (libc::IPPROTO_TCP as u32) << 16, 8);
        let Scope::AllBut(ports) = scope else { return Ok(()) };
        for key in ports.iter().flat_map(|port| [source_port(*port), destination_port(*port)]) {
            self.add(netlink, &[IS_TCP, key], OURS, None).await?;
        }
        Ok(())
    }

    /// Gives one peer's packets to `class`, or to another device. Says how many filters it took.
    pub(crate) async fn claim(
        self,
        netlink: &Netlink,
        (scope, peer): (&Scope, SocketAddrV4),
        class: TcHandle,
        device: Option<u32>,
    ) -> Result<usize, Refusal> {
        let address = (u32::MAX, peer.ip().to_bits(), if self.way == Way::In { 12 } else { 16 });
        let matches = match *scope {
            Scope::AllBut(_) => vec![vec![address]],
            // A TCP connection has a data port at one end only.
            Scope::DataPort(own) => {
                let (from, to) =
                    if self.way == Way::In { (peer.port(), own) } else { (own, peer.port()) };
                vec![vec![address, source_port(from)], vec![address, destination_port(to)]]
            }
        };
        for keys in &matches {
            self.add(netlink, keys, class, device).await?;
        }
        Ok(matches.len())
    }

    pub(crate) async fn delete(self, netlink: &Netlink) -> Result<(), Refusal> {
        netlink
            .request(Route::DelTrafficFilter(ours(self.place.message())), NLM_F_ACK)
            .await
            .map(drop)
    }

    async fn add(
        self,
        netlink: &Netlink,
        keys: &[Key],
        class: TcHandle,
        device: Option<u32>,
    ) -> Result<(), Refusal> {
        const TERMINAL: u8 = 1;
        let mut selector = vec![TERMINAL, 0, keys.len() as u8];
        selector.resize(16, 0);
        for (mask, value, offset) in keys {
            selector.extend(words(&[mask.to_be(), value.to_be(), *offset, 0]));
        }
        let mut options = Vec::new();
        push_attribute(&mut options, U32_CLASSID, &u32::from(class).to_ne_bytes());
        push_attribute(&mut options, U32_SEL, &selector);
        device
            .into_iter()
            .for_each(|device| push_attribute(&mut options, U32_ACT, &redirect(device)));
        let message = ours(self.place.holding("u32", options));
        netlink.request(Route::NewTrafficFilter(message), CREATE).await.map(drop)
    }
}

fn ours(mut message: TcMessage) -> TcMessage {
    message.header.info = u32::from(OURS) | u32::from((libc::ETH_P_IP as u16).to_be());
    message
}

fn source_port(port: u16) -> Key {
    (0xffff_0000, u32::from(port) << 16, PORTS_OFFSET)
}

fn destination_port(port: u16) -> Key {
    (0xffff, port.into(), PORTS_OFFSET)
}

/// A list of one mirred action (`linux/tc_act/tc_mirred.h`).
fn redirect(device: u32) -> Vec<u8> {
    const ACT_KIND: u16 = 1;
    const ACT_OPTIONS: u16 = 2;
    const MIRRED_PARMS: u16 = 2;
    const STOLEN: u32 = 4;
    const EGRESS_REDIRECT: u32 = 1;
    let (mut options, mut action, mut list) = (Vec::new(), Vec::new(), Vec::new());
    push_attribute(
        &mut options,
        MIRRED_PARMS,
        &words(&[0, 0, STOLEN, 0, 0, EGRESS_REDIRECT, device]),
    );
    push_attribute(&mut action, ACT_KIND, b"mirred\0");
    push_attribute(&mut action, ACT_OPTIONS, &options);
    push_attribute(&mut list, 1, &action);
    list
}
