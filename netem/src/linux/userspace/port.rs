//! One direction of one interface, as the user-space shaper reads and writes it.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};

use rtnetlink::LinkUnspec;

use super::Frame;
use super::tun::{self, OffloadHeader};
use crate::ip_packet::set_reserved_flag;
use crate::linux::netlink::index_of;
use crate::linux::packet_socket::FrameSender;
use crate::linux::selector::{self, ANY, Mac, Selector};
use crate::linux::tc::{self, Action, Direction, Rule};
use crate::linux::traffic::Traffic;
use crate::{Error, Netlink};

/// Packets that can wait in the device while the agent is busy.
const DEVICE_QUEUE: u32 = 10_000;
/// An incoming frame passes the interface's ingress filters again when it is released. This source
/// address tells them to let it through.
const RELEASED: Mac = [0x02, 0x70, 0x62, 0, 0, 0];

pub(super) struct Port {
    /// The TAP or TUN device that the interface's filters redirect to, and its index.
    pub(super) device: File,
    pub(super) index: u32,
    /// Bytes in front of the IP header.
    pub(super) header: usize,
    /// `None` for incoming traffic, which is written back to the device.
    sender: Option<FrameSender>,
    /// Whether frames come and go with an [`OffloadHeader`]. Only a private network's interface is
    /// known to take a batch whole.
    may_offload: bool,
}

impl Port {
    pub(super) async fn open(
        netlink: &Netlink,
        number: usize,
        traffic: &Traffic,
    ) -> Result<Self, Error> {
        let (interface, name) =
            (&traffic.interface, format!("{}{number}", crate::linux::DEVICE_PREFIX));
        if interface.mac.is_none() && traffic.has_ipv6 {
            let why = format!("{} is not Ethernet; use `--shaper netem`", interface.name);
            return Err(Error::os("shape IPv6 in user space", io::Error::other(why)));
        }
        let may_offload = traffic.is_whole_interface && traffic.direction == Direction::Out;
        let device = tun::create(&name, interface.mac.is_some(), may_offload)?;
        let index = index_of(&name).map_err(|error| Error::os(format!("find {name}"), error))?;
        let mut settings = LinkUnspec::new_with_index(index).txqueuelen(DEVICE_QUEUE);
        // The kernel tells by the device's address whether a frame written to it is for this host.
        if let Some(mac) = interface.mac {
            settings = settings.address(mac.to_vec());
        }
        netlink.start_device(index, settings).await?;

        let sender = if traffic.direction == Direction::Out {
            let protocol = if interface.mac.is_some() { 0 } else { libc::ETH_P_IP };
            let sender = FrameSender::open(interface.index, protocol)?.bypassing_qdisc()?;
            Some(if may_offload { sender.with_offload_headers()? } else { sender })
        } else {
            None
        };
        // So that sockets bound to the interface, and its multicast groups, get what is written.
        let actions = &[Action::ReceiveOn(interface.index)];
        let rule = Rule { selector: &[ANY], actions, ..Rule::default() };
        tc::ingress_filters(netlink, index).await?.append(netlink, rule).await?;
        Ok(Self { device, index, header: interface.header(), sender, may_offload })
    }

    pub(super) fn direction(&self) -> Direction {
        if self.sender.is_some() { Direction::Out } else { Direction::In }
    }

    pub(super) fn set_offload(&self, is_on: bool) -> Result<(), Error> {
        if self.may_offload { tun::set_offload(&self.device, is_on) } else { Ok(()) }
    }

    /// Reads one frame into `buffer`, and returns its length.
    pub(super) fn read(&self, buffer: &mut [u8]) -> io::Result<(usize, OffloadHeader)> {
        let mut offload = OffloadHeader::default();
        let header = if self.may_offload { offload.0.len() } else { 0 };
        let mut parts = [IoSliceMut::new(&mut offload.0[..header]), IoSliceMut::new(buffer)];
        Ok(((&self.device).read_vectored(&mut parts)?.saturating_sub(header), offload))
    }

    /// Sends as many of the frames as one system call takes, and returns their number.
    pub(super) fn send_many<'a>(&self, frames: impl Iterator<Item = &'a Frame>) -> usize {
        self.sender
            .as_ref()
            .map_or(0, |sender| sender.send_many(frames.map(|frame| self.parts(frame))))
    }

    /// Hands this host an IP packet in answer to one of its outgoing frames. One that finds no room is
    /// lost, as ICMP may be.
    pub(super) fn answer(&self, to: &Frame, packet: &[u8]) {
        let link_header = match &to.bytes[..self.header] {
            [] => Vec::new(),
            header => [&header[6..12], &RELEASED, &header[12..]].concat(),
        };
        let _ = (&self.device)
            .write_vectored(&self.parts(&Frame::new(to.port, [&link_header, packet].concat())));
    }

    fn parts<'a>(&self, frame: &'a Frame) -> [IoSlice<'a>; 2] {
        let header = if self.may_offload { &frame.offload.0[..] } else { &[] };
        [header, &frame.bytes].map(IoSlice::new)
    }

    pub(super) fn release(&self, frame: &mut Frame) -> io::Result<()> {
        if let Some(sender) = &self.sender {
            return sender.send_parts(&self.parts(frame));
        }
        let frame = &mut frame.bytes;
        if self.header > 0 {
            frame[6..12].copy_from_slice(&RELEASED);
        } else {
            // With no Ethernet header, the mark is IPv4's reserved flag.
            set_reserved_flag(frame);
        }
        (&self.device).write(frame).map(drop)
    }
}

/// Checks that the kernel supports the filters, on a temporary device.
pub(super) async fn try_filters(netlink: &Netlink) -> Result<(), Error> {
    let name = format!("{}0", crate::linux::DEVICE_PREFIX);
    let _device = tun::create(&name, true, false)?;
    let index = index_of(&name).map_err(|error| Error::os(format!("find {name}"), error))?;
    let rule = Rule { selector: &[ANY], actions: &[Action::SendOn(index)], ..Rule::default() };
    tc::ingress_filters(netlink, index).await?.append(netlink, rule).await
}

/// Matches the incoming packets that a port has released.
pub(super) fn released(traffic: &Traffic) -> Selector {
    match traffic.interface.mac {
        Some(_) => selector::source_mac(RELEASED),
        None => vec![selector::RESERVED_FLAG],
    }
}
