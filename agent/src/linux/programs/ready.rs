//! Polls until a program is ready. A port is looked up in the kernel's tables and never connected to,
//! because some servers serve only one client.

use std::time::Duration;

use paddlebench_control::{FromProgram, ReadyProbe};
use procfs::net::{self, TcpState};

use super::calls::call;
use super::job::Reporter;
use super::spawner::{ProcessSpec, Spawner};
use crate::clock;

const PORT_INTERVAL: Duration = Duration::from_millis(20);
const COMMAND_INTERVAL: Duration = Duration::from_millis(100);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(5);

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
        ReadyProbe::Command(command) => {
            let spec = ProcessSpec { command, ..spec };
            while let Some(call) = call(spawner.spawn(&spec), clock::now(), COMMAND_TIMEOUT).await
                && call.error.is_some()
            {
                reporter.send(FromProgram::Call(call));
                tokio::time::sleep(COMMAND_INTERVAL).await;
            }
            return;
        }
    };
    while !is_open(port) {
        tokio::time::sleep(PORT_INTERVAL).await;
    }
}

fn is_listening(port: u16) -> bool {
    let mut sockets = [net::tcp(), net::tcp6()].into_iter().flatten().flatten();
    sockets.any(|it| it.local_address.port() == port && it.state == TcpState::Listen)
}

/// A UDP socket receives on its port whether or not it is connected.
fn is_bound(port: u16) -> bool {
    [net::udp(), net::udp6()]
        .into_iter()
        .flatten()
        .flatten()
        .any(|it| it.local_address.port() == port)
}
