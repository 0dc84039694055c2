//! Lets programs on this machine into a lab, through ports that lead out of one of its hosts.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use paddlebench_control::{Protocol, Request, Tunnel, TunnelEnd};
use paddlebench_lab::TunnelChannel;
use paddlebench_model::{HostId, RunAddresses};
use paddlebench_runner::Notice;
use paddlebench_scenario::{Diagnostic, Hosts};
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::mpsc;

use super::terminal;

/// How many of one client's datagrams may wait for its tunnel.
const WAITING_DATAGRAMS: usize = 1024;

/// One `--forward`.
#[derive(Clone)]
pub(super) struct Forward {
    protocol: Protocol,
    /// `None` is loopback.
    address: Option<IpAddr>,
    port: u16,
    /// A host or a role, and its port.
    target: (String, u16),
}

impl Forward {
    pub(super) fn parse(text: &str) -> Result<Self, Diagnostic> {
        let read = || {
            let ((protocol, own), target) = text
                .split_once('=')
                .and_then(|(own, target)| Some((own.split_once(':')?, target)))?;
            let (address, port) = match own.parse::<SocketAddr>() {
                Ok(whole) => (Some(whole.ip()), whole.port()),
                Err(_) => (None, own.parse().ok()?),
            };
            let (host, its_port) = target
                .rsplit_once(':')
                .map_or(Some((target, port)), |(host, port)| Some((host, port.parse().ok()?)))?;
            (its_port > 0).then_some(Self {
                protocol: protocol.parse().ok()?,
                address,
                port,
                target: (host.to_owned(), its_port),
            })
        };
        read().ok_or_else(|| {
            Diagnostic::new(
                "this is no forward",
                "write it as in `udp:7777=server:7777` or `tcp:192.0.2.1:8080=web:80`",
            )
        })
    }

    /// Takes its ports. `entry` is the host that its clients are in the lab.
    pub(super) async fn listen(&self, hosts: &Hosts, entry: HostId) -> anyhow::Result<Listening> {
        let target = hosts.find_one(&self.target.0).context("--forward")?;
        if target == entry {
            return Err(Diagnostic::new(
                format!("from {0} to {0} no link is crossed", hosts.name(entry)),
                "give `--as` another host",
            )
            .into());
        }
        let first = SocketAddr::new(self.address.unwrap_or(Ipv4Addr::LOCALHOST.into()), self.port);
        let mut sockets = vec![
            self.bind(first)
                .await
                .with_context(|| format!("cannot listen on {} {first}", self.protocol))?,
        ];
        let address = sockets[0].address()?;
        if self.address.is_none() {
            // `localhost` may mean this. If another program has it, clients would get that one, unshaped.
            let second = SocketAddr::new(Ipv6Addr::LOCALHOST.into(), address.port());
            match self.bind(second).await {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    return Err(error)
                        .context(format!("cannot listen on {} {second}", self.protocol));
                }
                bound => sockets.extend(bound),
            }
        }
        let title = format!(
            "{} {address} to {}:{}, as {}",
            self.protocol,
            hosts.name(target),
            self.target.1,
            hosts.name(entry)
        );
        Ok(Listening { sockets, target: (target, self.target.1), title })
    }

    async fn bind(&self, address: SocketAddr) -> io::Result<Socket> {
        match self.protocol {
            Protocol::Tcp => TcpListener::bind(address).await.map(Socket::Tcp),
            Protocol::Udp => UdpSocket::bind(address).await.map(Socket::Udp),
        }
    }
}

/// A forward that has its ports, and no lab yet.
pub(super) struct Listening {
    sockets: Vec<Socket>,
    target: (HostId, u16),
    title: String,
}

enum Socket {
    Tcp(TcpListener),
    Udp(UdpSocket),
}

impl Socket {
    fn address(&self) -> io::Result<SocketAddr> {
        match self {
            Self::Tcp(listener) => listener.local_addr(),
            Self::Udp(socket) => socket.local_addr(),
        }
    }
}

/// Serves the forwards until the process ends.
pub(super) fn serve(
    forwards: Vec<Listening>,
    TunnelChannel { requests, mut messages }: TunnelChannel,
    addresses: &RunAddresses,
) {
    let tunnels = Tunnels { requests, ends: Arc::default() };
    for Listening { sockets, target: (host, port), title } in forwards {
        terminal::note(&format!("Forwarding {title}"));
        let to = SocketAddr::new(addresses.public(host), port);
        for socket in sockets {
            match socket {
                Socket::Tcp(listener) => {
                    tokio::spawn(tunnels.clone().serve_tcp(listener, to, title.clone()))
                }
                Socket::Udp(socket) => {
                    tokio::spawn(tunnels.clone().serve_udp(Arc::new(socket), to))
                }
            };
        }
    }
    tokio::spawn(async move {
        while let Some((number, message)) = messages.recv().await {
            let ends = tunnels.ends.lock().unwrap_or_else(PoisonError::into_inner);
            let _ = ends.get(&number).map(|end| end.send(message));
        }
    });
}

#[derive(Clone)]
struct Tunnels {
    requests: mpsc::WeakUnboundedSender<Request>,
    ends: Arc<Mutex<BTreeMap<u32, mpsc::UnboundedSender<Tunnel>>>>,
}

impl Tunnels {
    fn open(&self, protocol: Protocol, to: SocketAddr) -> TunnelEnd<impl Fn(Tunnel) + use<>> {
        let (mut ends, (sender, inbox)) =
            (self.ends.lock().unwrap_or_else(PoisonError::into_inner), mpsc::unbounded_channel());
        let (number, requests) = (
            ends.last_key_value().map_or(0, |(last, _)| last.wrapping_add(1)),
            self.requests.clone(),
        );
        ends.retain(|_, end| !end.is_closed());
        ends.insert(number, sender);
        let send = move |message| {
            if let Some(requests) = requests.upgrade() {
                let _ = requests.send(Request::Tunnel(number, message));
            }
        };
        send(Tunnel::Open(protocol, to));
        TunnelEnd { inbox, send }
    }

    async fn serve_tcp(self, listener: TcpListener, to: SocketAddr, title: String) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // It is out of files for now.
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                continue;
            };
            let (end, title) = (self.open(Protocol::Tcp, to), title.clone());
            tokio::spawn(async move {
                // Any other kind is the client's own doing.
                if let Err(error) = end.carry_stream(Ok(stream)).await
                    && error.kind() == io::ErrorKind::Other
                {
                    terminal::notify(Notice::Warning(&format!("Forwarding {title}: {error}")));
                }
            });
        }
    }

    /// Each client gets a tunnel, and so a port of its own in the lab.
    async fn serve_udp(self, socket: Arc<UdpSocket>, to: SocketAddr) {
        let (mut clients, mut buffer) =
            (BTreeMap::<SocketAddr, mpsc::Sender<Vec<u8>>>::new(), vec![0; u16::MAX.into()]);
        loop {
            let Ok((size, client)) = socket.recv_from(&mut buffer).await else { continue };
            if clients.get(&client).is_none_or(mpsc::Sender::is_closed) {
                let ((sender, waiting), end, socket) = (
                    mpsc::channel(WAITING_DATAGRAMS),
                    self.open(Protocol::Udp, to),
                    socket.clone(),
                );
                clients.retain(|_, it| !it.is_closed());
                clients.insert(client, sender);
                tokio::spawn(async move {
                    let (waiting, socket) = (&tokio::sync::Mutex::new(waiting), &socket);
                    let next = move || async move { waiting.lock().await.recv().await };
                    end.carry_datagrams(next, move |bytes| async move {
                        socket.send_to(&bytes, client).await
                    })
                    .await;
                });
            }
            let _ = clients[&client].try_send(buffer[..size].to_vec());
        }
    }
}
