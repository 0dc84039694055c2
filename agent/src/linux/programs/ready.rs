//! Polls until a program is ready. A port is looked up in the kernel's tables and never connected to,
//! because some servers serve only one client.

use std::fs;
use std::time::Duration;

use paddlebench_control::internal::job::{FromJob, ReadyProbe};

use super::calls::call;
use super::job::Reporter;
use super::spawner::{ProcessSpec, Spawner};
use crate::clock;

const PORT_INTERVAL: Duration = Duration::from_millis(20);
const COMMAND_INTERVAL: Duration = Duration::from_millis(100);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(5);
/// Socket states, as `/proc/net` writes them.
const LISTENING: &str = "0A";
const UNCONNECTED: &str = "07";

/// `spec` is the program's. Each failure of a command is reported as a call, so that the controller
/// can say why the program never became ready.
pub(super) async fn wait(
    probe: ReadyProbe,
    spec: ProcessSpec,
    spawner: &Spawner,
    reporter: &Reporter,
) {
    let (protocol, port, state) = match probe {
        ReadyProbe::Tcp(port) => ("tcp", port, LISTENING),
        ReadyProbe::Udp(port) => ("udp", port, UNCONNECTED),
        ReadyProbe::Command(command) => {
            let spec = ProcessSpec { command, ..spec };
            while let Some(call) = call(spawner.spawn(&spec), clock::now(), COMMAND_TIMEOUT).await
                && call.error.is_some()
            {
                reporter.job(FromJob::Call(call));
                tokio::time::sleep(COMMAND_INTERVAL).await;
            }
            return;
        }
    };
    let tables = [format!("/proc/net/{protocol}"), format!("/proc/net/{protocol}6")];
    while !tables.iter().flat_map(fs::read_to_string).any(|table| has_socket(&table, port, state)) {
        tokio::time::sleep(PORT_INTERVAL).await;
    }
}

fn has_socket(table: &str, port: u16, state: &str) -> bool {
    let suffix = format!(":{port:04X}");
    table.lines().any(|line| {
        let fields: Vec<&str> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, its_state] if local.ends_with(&suffix) && its_state == state)
    })
}
