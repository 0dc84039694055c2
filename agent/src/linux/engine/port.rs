use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;

use mio::net::{TcpListener, UdpSocket};
use paddlebench_model::Ecn;
use paddlebench_netem::{DatagramShaper, PacketForwarder};
use socket2::{Domain, SockRef, Socket, Type};

use crate::clock;
use crate::transport::DatagramSender;

const BUFFER: usize = 4 << 20;
/// Datagrams that are read with one system call, and the room for each.
const BATCH: usize = 32;
const MAX_DATAGRAM: usize = 2048;

/// A host's one data port, for UDP and TCP. It listens on every address, because behind NAT
/// the address that peers use is on no interface.
pub(crate) struct Port {
    pub(crate) number: u16,
    pub(super) udp: UdpSocket,
    pub(super) tcp: TcpListener,
    refused: u64,
    /// What the UDP socket puts in the packets that it sends.
    ecn: Ecn,
}

impl Port {
    pub(crate) fn bind(any: IpAddr, choices: RangeInclusive<u16>) -> io::Result<Self> {
        let (first, last) = choices.clone().into_inner();
        for number in choices {
            match Self::bind_one(SocketAddr::new(any, number)) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                outcome => return outcome,
            }
        }
        Err(io::Error::other(format!("ports {first}-{last} are all in use; widen `--ports`")))
    }

    fn bind_one(address: SocketAddr) -> io::Result<Self> {
        let udp = UdpSocket::bind(address)?;
        SockRef::from(&udp).set_recv_buffer_size(BUFFER)?;
        SockRef::from(&udp).set_send_buffer_size(BUFFER)?;
        match address {
            SocketAddr::V4(_) => SockRef::from(&udp).set_recv_tos_v4(true)?,
            SocketAddr::V6(_) => SockRef::from(&udp).set_recv_tclass_v6(true)?,
        }
        let tcp = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
        tcp.set_reuse_address(true)?;
        tcp.bind(&address.into())?;
        tcp.listen(1024)?;
        Ok(Self {
            number: address.port(),
            udp,
            tcp: TcpListener::from_std(tcp.into()),
            refused: 0,
            ecn: Ecn::Incapable,
        })
    }

    /// The datagrams that this host's own socket dropped. Unnoticed, they would look like loss on
    /// the link.
    pub(super) fn dropped(&self) -> u64 {
        let is_ipv6 = self.udp.local_addr().is_ok_and(|address| address.is_ipv6());
        let (table, digits) = if is_ipv6 { ("udp6", 32) } else { ("udp", 8) };
        let read = |name: &str| {
            std::fs::read_to_string(format!("/proc/thread-self/net/{name}")).unwrap_or_default()
        };
        let sockets = read(table);
        let address = format!("{:0digits$}:{:04X}", 0, self.number);
        let ours = sockets.lines().find(|line| line.split_whitespace().nth(1) == Some(&address));
        let mut unread =
            ours.and_then(|line| line.split_whitespace().last()?.parse().ok()).unwrap_or(0);
        // That count includes damaged datagrams, which are the link's doing. Only the counters of the
        // whole namespace tell them apart.
        if unread > 0
            && let Some(most) = udp_overflows(&read("snmp"), &read("snmp6"))
        {
            unread = most.min(unread);
        }
        self.refused + unread
    }
}

/// The datagrams that found no room in a UDP socket, from the texts of `/proc/net/snmp` and `snmp6`.
fn udp_overflows(snmp: &str, snmp6: &str) -> Option<u64> {
    let mut rows = snmp.lines().filter_map(|line| line.strip_prefix("Udp:"));
    let ipv4 = rows.next()?.split_whitespace().zip(rows.next()?.split_whitespace());
    let ipv6 = snmp6.lines().filter_map(|line| line.strip_prefix("Udp6")?.split_once('\t'));
    let counts =
        ipv4.chain(ipv6).filter(|(name, _)| ["RcvbufErrors", "MemErrors"].contains(&name.trim()));
    counts.map(|(_, count)| count.parse::<u64>().ok()).sum()
}

impl DatagramSender for Port {
    fn send(&mut self, to: SocketAddr, datagram: &[u8], ecn: Ecn) {
        let socket = SockRef::from(&self.udp);
        let marked = match to {
            _ if std::mem::replace(&mut self.ecn, ecn) == ecn => Ok(()),
            SocketAddr::V4(_) => socket.set_tos_v4(ecn as u32),
            SocketAddr::V6(_) => socket.set_tclass_v6(ecn as u32),
        };
        self.refused += u64::from(marked.and_then(|()| self.udp.send_to(datagram, to)).is_err());
    }
}

/// The datagrams of one read. A thread's engines share it.
pub(super) struct ReceiveBuffers {
    bytes: Vec<u8>,
    /// Each datagram's sender, length and ECN field.
    received: Vec<(SocketAddr, usize, Ecn)>,
}

/// The one control message that the socket gives: a byte for IPv4, and an integer for IPv6.
#[repr(C)]
struct TrafficClass {
    header: libc::cmsghdr,
    value: [u8; 4],
}

impl Default for ReceiveBuffers {
    fn default() -> Self {
        Self { bytes: vec![0; BATCH * MAX_DATAGRAM], received: Vec::new() }
    }
}

impl ReceiveBuffers {
    /// Reads waiting datagrams, and returns whether there may be more.
    #[allow(unsafe_code)]
    pub(super) fn fill(&mut self, socket: &UdpSocket) -> bool {
        // SAFETY: these are C structs of integers and pointers, which may be null.
        let (mut senders, mut classes, mut parts, mut headers): (
            [libc::sockaddr_in6; BATCH],
            [TrafficClass; BATCH],
            [libc::iovec; BATCH],
            [libc::mmsghdr; BATCH],
        ) = unsafe { std::mem::zeroed() };
        let rooms = self.bytes.chunks_exact_mut(MAX_DATAGRAM).zip(&mut senders).zip(&mut parts);
        for ((((room, sender), part), class), header) in rooms.zip(&mut classes).zip(&mut headers) {
            header.msg_hdr.msg_controllen = size_of_val(class) as _;
            header.msg_hdr.msg_control = std::ptr::from_mut(class).cast();
            *part = libc::iovec { iov_base: room.as_mut_ptr().cast(), iov_len: room.len() };
            header.msg_hdr.msg_namelen = size_of_val(sender) as u32;
            header.msg_hdr.msg_name = std::ptr::from_mut(sender).cast();
            (header.msg_hdr.msg_iov, header.msg_hdr.msg_iovlen) = (part, 1);
        }
        // SAFETY: each header points to buffers of the stated sizes, which outlive the call.
        let count = unsafe {
            libc::recvmmsg(
                socket.as_raw_fd(),
                headers.as_mut_ptr(),
                BATCH as u32,
                0,
                std::ptr::null_mut(),
            )
        };
        self.received.clear();
        for ((sender, class), header) in
            senders.iter().zip(&classes).zip(&headers).take(count.max(0) as usize)
        {
            // A `sockaddr_in` has its port in the same place, and its address in that of the flow label.
            let address: IpAddr = match i32::from(sender.sin6_family) {
                libc::AF_INET6 => sender.sin6_addr.s6_addr.into(),
                _ => Ipv4Addr::from_bits(u32::from_be(sender.sin6_flowinfo)).into(),
            };
            self.received.push((
                SocketAddr::new(address, u16::from_be(sender.sin6_port)),
                header.msg_len as usize,
                // Whatever the byte order, all but one of the bytes are zero.
                Ecn::of_bits(class.value.into_iter().max().unwrap_or(0)),
            ));
        }
        self.received.len() == BATCH
    }

    pub(super) fn datagrams(&self) -> impl Iterator<Item = (SocketAddr, &[u8], Ecn)> {
        let rooms = self.bytes.chunks_exact(MAX_DATAGRAM);
        self.received
            .iter()
            .zip(rooms)
            .map(|((from, length, ecn), room)| (*from, &room[..*length], *ecn))
    }
}

/// Sends a node's datagrams. Those that the user-space shaper would read back from the kernel are
/// handed to it directly, which saves three system calls each.
pub(super) struct DatagramSink<'a> {
    pub(super) port: &'a mut Port,
    pub(super) forwarder: Option<&'a PacketForwarder>,
    pub(super) datagram_shaper: Option<&'a DatagramShaper>,
}

impl DatagramSender for DatagramSink<'_> {
    fn send(&mut self, to: SocketAddr, datagram: &[u8], ecn: Ecn) {
        let now = || clock::as_span(clock::now());
        let is_taken = match (self.forwarder, self.datagram_shaper, to) {
            (Some(forwarder), _, SocketAddr::V4(to)) if ecn == Ecn::Incapable => {
                forwarder.handle_datagram(now(), self.port.number, to, datagram)
            }
            (_, Some(shaper), _) => shaper.handle_outgoing(now(), to, datagram, ecn),
            _ => false,
        };
        if !is_taken {
            self.port.send(to, datagram, ecn);
        }
    }
}

#[test]
fn bad_checksums_are_not_the_sockets_drops() {
    let snmp = "Udp: InErrors RcvbufErrors InCsumErrors MemErrors\nUdp: 25 4 20 1\nUdpLite: RcvbufErrors\nUdpLite: 7\n";
    let snmp6 = "Udp6InErrors    \t300\nUdp6RcvbufErrors \t200\nUdpLite6RcvbufErrors\t7\n";
    assert_eq!(udp_overflows(snmp, snmp6), Some(205));
    assert_eq!(udp_overflows(snmp, ""), Some(5));
    assert_eq!(udp_overflows("", snmp6), None);
}

#[test]
fn a_full_receive_buffer_counts_as_the_sockets_drops() {
    let mut port = Port::bind(Ipv4Addr::UNSPECIFIED.into(), 0..=0).unwrap();
    port.number = port.udp.local_addr().unwrap().port();
    SockRef::from(&port.udp).set_recv_buffer_size(1).unwrap();
    for _ in 0..50 {
        port.send((Ipv4Addr::LOCALHOST, port.number).into(), &[0; 1000], Ecn::Incapable);
    }
    assert!((40..50).contains(&port.dropped()), "{}", port.dropped());
}

#[test]
fn the_ecn_field_crosses_the_socket() {
    for address in [IpAddr::from(Ipv4Addr::LOCALHOST), std::net::Ipv6Addr::LOCALHOST.into()] {
        let (mut port, mut buffers) =
            (Port::bind(address, 0..=0).unwrap(), ReceiveBuffers::default());
        let sent = [Ecn::Capable, Ecn::Congested, Ecn::Incapable];
        for ecn in sent {
            port.send(port.udp.local_addr().unwrap(), b"x", ecn);
        }
        buffers.fill(&port.udp);
        assert_eq!(Vec::from_iter(buffers.datagrams().map(|(.., ecn)| ecn)), sent);
    }
}
