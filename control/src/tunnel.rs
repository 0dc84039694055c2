//! Carries one TCP connection or one UDP client over the control channel, which reaches every host
//! wherever it is. The controller and the agent each hold a socket, and run the same code on it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};

/// How many bytes may be unacknowledged in each direction.
const WINDOW: usize = 512 << 10;
/// The largest datagram, and so the most that is read at once.
const CHUNK: usize = 64 << 10;
/// What a message costs beyond its data, so that tiny ones cannot pile up either.
const OVERHEAD: usize = 64;
/// A UDP client has no end, so its tunnel is closed after this long with no datagram.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// What a tunnel carries.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Protocol {
    /// A stream.
    Tcp,
    /// Datagrams.
    Udp,
}

/// A message from one end of a tunnel to the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tunnel {
    /// The controller's first: the agent is to connect to this address.
    Open(Protocol, SocketAddr),
    /// One datagram, or the next bytes of a stream.
    Data(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Acknowledges this much.
    Taken(usize),
    /// The stream has no more bytes in this direction.
    Finished,
    /// The socket has failed, for this reason.
    Failed(String),
}

/// One end of a tunnel.
pub struct TunnelEnd<F> {
    /// The other end's messages.
    pub inbox: mpsc::UnboundedReceiver<Tunnel>,
    /// Sends one to the other end.
    pub send: F,
}

impl<F: Fn(Tunnel)> TunnelEnd<F> {
    /// Carries a connection until both directions have ended. A failure at either end resets the other.
    pub async fn carry_stream(mut self, stream: io::Result<TcpStream>) -> io::Result<()> {
        let outcome = match stream {
            Ok(mut stream) => {
                self.copy_both_ways(&mut stream).await.inspect_err(|_| _ = stream.set_zero_linger())
            }
            Err(error) => Err(error),
        };
        outcome.inspect_err(|error| (self.send)(Tunnel::Failed(error.to_string())))
    }

    async fn copy_both_ways(&mut self, stream: &mut TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (Self { inbox, send }, (mut reader, mut writer)) = (self, stream.split());
        let (room, (to_write, mut waiting)) = (Semaphore::new(WINDOW), mpsc::unbounded_channel());
        let read = async {
            let mut buffer = vec![0; CHUNK];
            while let size @ 1.. = reader.read(&mut buffer).await? {
                room.acquire_many((size + OVERHEAD) as u32)
                    .await
                    .map_err(io::Error::other)?
                    .forget();
                send(Tunnel::Data(buffer[..size].to_vec()));
            }
            send(Tunnel::Finished);
            io::Result::Ok(())
        };
        let write = async {
            let mut taken = 0;
            while let Some(Tunnel::Data(bytes)) = waiting.recv().await {
                writer.write_all(&bytes).await?;
                acknowledge(&mut taken, &bytes, send);
            }
            writer.shutdown().await
        };
        // It goes on while a write waits, or two full directions would wait for each other.
        let receive = async {
            loop {
                match inbox.recv().await {
                    Some(Tunnel::Taken(bytes)) => room.add_permits(bytes),
                    Some(Tunnel::Failed(cause)) => return io::Error::other(cause),
                    Some(message) => drop(to_write.send(message)),
                    None => return io::ErrorKind::ConnectionAborted.into(),
                }
            }
        };
        tokio::select! {
        both = async { tokio::try_join!(read, write) } => both.map(drop),
        error = receive => Err(error),
        }
    }

    /// Carries datagrams until the tunnel is idle, or `next` has no more. One that finds the window full
    /// is dropped, as at any full queue.
    pub async fn carry_datagrams<N: Future<Output = Option<Vec<u8>>>, D: Future>(
        mut self,
        next: impl Fn() -> N,
        deliver: impl Fn(Vec<u8>) -> D,
    ) {
        let (mut room, mut taken) = (WINDOW, 0);
        loop {
            tokio::select! {
            datagram = next() => {
            let Some(bytes) = datagram else { return };
            if let Some(left) = room.checked_sub(bytes.len() + OVERHEAD) {
            room = left;
            (self.send)(Tunnel::Data(bytes));
            }
            }
            message = self.inbox.recv() => match message {
            Some(Tunnel::Data(bytes)) => {
            acknowledge(&mut taken, &bytes, &self.send);
            deliver(bytes).await;
            }
            Some(Tunnel::Taken(bytes)) => room += bytes,
            _ => return,
            },
            () = tokio::time::sleep(IDLE_TIMEOUT) => return (self.send)(Tunnel::Finished),
            }
        }
    }
}

/// Few messages are acknowledged, since each would wake every process on the way.
fn acknowledge(taken: &mut usize, bytes: &[u8], send: &impl Fn(Tunnel)) {
    *taken += bytes.len() + OVERHEAD;
    if *taken >= WINDOW / 4 {
        send(Tunnel::Taken(std::mem::take(taken)));
    }
}
