//! This host's ends of the tunnels through which programs outside a lab reach its hosts.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use paddlebench_control::{Outbound, Protocol, Reply, Tunnel, TunnelEnd};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::mpsc;

#[derive(Default)]
pub(super) struct Tunnels(BTreeMap<u32, mpsc::UnboundedSender<Tunnel>>);

impl Tunnels {
    pub(super) fn handle(&mut self, number: u32, message: Tunnel, replies: &Outbound<Reply>) {
        let Tunnel::Open(protocol, to) = message else {
            return drop(self.0.get(&number).map(|end| end.send(message)));
        };
        let ((sender, inbox), replies) = (mpsc::unbounded_channel(), replies.downgrade());
        self.0.retain(|_, end| !end.is_closed());
        self.0.insert(number, sender);
        let send = move |message| {
            if let Some(replies) = replies.upgrade() {
                let _ = replies.send(Reply::Tunnel(number, message));
            }
        };
        tokio::spawn(async move {
            let end = TunnelEnd { inbox, send };
            match protocol {
                Protocol::Tcp => drop(end.carry_stream(TcpStream::connect(to).await).await),
                Protocol::Udp => match connect_udp(to).await {
                    Ok(socket) => {
                        end.carry_datagrams(|| receive(&socket), |bytes| deliver(&socket, bytes))
                            .await
                    }
                    Err(error) => (end.send)(Tunnel::Failed(error.to_string())),
                },
            }
        });
    }
}

async fn connect_udp(to: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr =
        if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(to).await.map(|()| socket)
}

/// An error is about an earlier datagram, which found the port closed. The server may yet start.
async fn receive(socket: &UdpSocket) -> Option<Vec<u8>> {
    loop {
        let mut bytes = Vec::with_capacity(u16::MAX.into());
        if socket.recv_buf(&mut bytes).await.is_ok() {
            return Some(bytes.to_vec());
        }
    }
}

/// A send that only reports such an error has sent nothing.
async fn deliver(socket: &UdpSocket, bytes: Vec<u8>) {
    if socket.send(&bytes).await.is_err() {
        let _ = socket.send(&bytes).await;
    }
}
