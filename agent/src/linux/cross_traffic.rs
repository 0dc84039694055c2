//! This host's ends of bulk TCP transfers.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use paddlebench_control::{Token, TransferEnd};
use paddlebench_netcode::HostId;
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const CHUNK: usize = 64 << 10;

/// Dropping it ends them.
#[derive(Default)]
pub(super) struct CrossTraffic {
    /// They end only by failing.
    transfers: JoinSet<io::Error>,
    /// For each transfer that this host receives, whether anything has come.
    arrivals: Vec<Arc<AtomicBool>>,
}

impl CrossTraffic {
    /// Returns the port.
    pub(super) async fn listen(&mut self, any: SocketAddr, end: TransferEnd) -> io::Result<u16> {
        let listener = TcpListener::bind(any).await?;
        let port = listener.local_addr()?.port();
        self.spawn(end.sends, async move {
            loop {
                let (mut stream, mut greeting) =
                    (listener.accept().await?.0, [0; Token::HEADER_BYTES]);
                let read = timeout(CONNECT_TIMEOUT, stream.read_exact(&mut greeting)).await;
                if matches!(read, Ok(Ok(_))) && end.token.verify(&greeting).is_some() {
                    return Ok(stream);
                }
            }
        });
        Ok(port)
    }

    pub(super) async fn connect(&mut self, to: SocketAddr, end: TransferEnd) -> io::Result<()> {
        let failed = |cause: io::Error| {
            io::Error::other(format!("the cross traffic cannot connect to {to}: {cause}"))
        };
        let connecting = timeout(CONNECT_TIMEOUT, TcpStream::connect(to)).await;
        let (mut stream, mut greeting) =
            (connecting.unwrap_or_else(|late| Err(late.into())).map_err(failed)?, Vec::new());
        end.token.append_to(HostId(0), 0, &mut greeting);
        stream.write_all(&greeting).await?;
        self.spawn(end.sends, async { Ok(stream) });
        Ok(())
    }

    /// Without its cross traffic, a link would look better than it is.
    pub(super) fn fault(&mut self) -> Option<String> {
        if let Some(Ok(error)) = self.transfers.try_join_next() {
            return Some(format!("the cross traffic broke off: {error}"));
        }
        let is_silent = self.arrivals.iter().any(|has_come| !has_come.load(Ordering::Relaxed));
        is_silent.then(|| "no cross traffic arrived".to_owned())
    }

    fn spawn(
        &mut self,
        sends: bool,
        stream: impl Future<Output = io::Result<TcpStream>> + Send + 'static,
    ) {
        let has_come = Arc::new(AtomicBool::new(false));
        self.arrivals.extend((!sends).then(|| has_come.clone()));
        self.transfers.spawn(async move {
            let Err(error) = transfer(stream.await, sends, &has_come).await;
            error
        });
    }
}

async fn transfer(
    stream: io::Result<TcpStream>,
    sends: bool,
    has_come: &AtomicBool,
) -> io::Result<std::convert::Infallible> {
    let (mut stream, mut chunk) = (stream?, vec![0; CHUNK]);
    let socket = SockRef::from(&stream);
    // With a reset, nothing that is still buffered spills into the next trial.
    socket.set_linger(Some(Duration::ZERO))?;
    // A machine's default may be BBR, which avoids filling the queue. Reno is always allowed.
    socket.set_tcp_congestion(b"cubic").or_else(|_| socket.set_tcp_congestion(b"reno"))?;
    loop {
        if sends {
            stream.write_all(&chunk).await?;
        } else if stream.read(&mut chunk).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        has_come.store(true, Ordering::Relaxed);
    }
}
