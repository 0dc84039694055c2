//! Polls until a program is ready. A port is looked up in the kernel's tables and never connected to,
//! because some servers serve only one client.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use paddlebench_control::{FromProgram, ReadyProbe};
use procfs::net::TcpState;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::calls::call;
use super::job::Reporter;
use super::spawner::{ProcessSpec, Spawner};
use crate::clock;
use crate::linux::namespace::this_thread;

const PORT_INTERVAL: Duration = Duration::from_millis(20);
const HTTP_INTERVAL: Duration = Duration::from_millis(100);
const HTTP_TIMEOUT: Duration = Duration::from_secs(5);

/// `spec` is the program's. Each failure of a command is reported as a call, so that the controller
/// can say why the program never became ready.
pub(super) async fn wait(
    probe: ReadyProbe,
    spec: ProcessSpec,
    spawner: &Spawner,
    reporter: &Reporter,
) {
    let (port, is_open): (_, fn(u16) -> bool) = match probe {
        ReadyProbe::Tcp(port) => (port, is_listening),
        ReadyProbe::Udp(port) => (port, is_bound),
        ReadyProbe::Http(addresses, request) => loop {
            for address in &addresses {
                if let Ok(Ok(..400)) =
                    tokio::time::timeout(HTTP_TIMEOUT, status(*address, &request)).await
                {
                    return;
                }
            }
            tokio::time::sleep(HTTP_INTERVAL).await;
        },
        ReadyProbe::Command { command, interval, timeout } => {
            let spec = ProcessSpec { command, exit_codes: Vec::new(), ..spec };
            loop {
                tokio::time::sleep(interval).await;
                match call(spawner.spawn(&spec), clock::now(), timeout).await {
                    Some(call) if call.error.is_some() => reporter.send(FromProgram::Call(call)),
                    _ => return,
                }
            }
        }
    };
    while !is_open(port) {
        tokio::time::sleep(PORT_INTERVAL).await;
    }
}

async fn status(address: SocketAddr, request: &str) -> io::Result<u16> {
    let (mut stream, mut line) =
        (BufReader::new(TcpStream::connect(address).await?), String::new());
    stream.write_all(request.as_bytes()).await?;
    (&mut stream).take(1000).read_line(&mut line).await?;
    // A server may log an error if its answer is cut off.
    let _ =
        tokio::time::timeout(HTTP_INTERVAL, tokio::io::copy(&mut stream, &mut tokio::io::sink()))
            .await;
    let code = line.strip_prefix("HTTP/").and_then(|it| it.split_whitespace().nth(1)?.parse().ok());
    code.ok_or(io::ErrorKind::InvalidData.into())
}

fn is_listening(port: u16) -> bool {
    let mut sockets =
        this_thread().into_iter().flat_map(|it| [it.tcp(), it.tcp6()]).flatten().flatten();
    sockets.any(|it| it.local_address.port() == port && it.state == TcpState::Listen)
}

/// A UDP socket receives on its port whether or not it is connected.
fn is_bound(port: u16) -> bool {
    this_thread()
        .into_iter()
        .flat_map(|it| [it.udp(), it.udp6()])
        .flatten()
        .flatten()
        .any(|it| it.local_address.port() == port)
}
