//! The socket through which `paddlebench exec` and `paddlebench event` reach their lab.

use anyhow::{Context, anyhow};
use paddlebench_control::{Inbound, Outbound};
use paddlebench_scenario::Diagnostic;
use rustix::process::geteuid;
use tokio::net::unix::OwnedReadHalf;
use tokio::net::{UnixListener, UnixStream};

use super::exit::Exit;
use super::terminal;
use crate::lab::server::{Answer, Answers, Call, Connector, Refusal};

/// Holds the name of the lab's socket. It is an abstract one, which vanishes with the process.
pub(super) const VARIABLE: &str = "PADDLEBENCH_LAB";

/// Connects to the lab that this process runs in. `command` is for the error if there is none.
pub(super) async fn connect(
    command: &str,
) -> anyhow::Result<(Inbound<OwnedReadHalf, Result<Answer, Refusal>>, Outbound<Call>)> {
    let outside = Diagnostic::new(
        format!("`{command}` works only inside a lab"),
        "start one with `paddlebench lab SCENARIO`",
    );
    let socket = std::env::var(VARIABLE).map_err(|_| outside)?;
    let (input, output) =
        UnixStream::connect(format!("\0{socket}")).await.context("the lab has ended")?.into_split();
    let (mut answers, calls) = paddlebench_control::open(input, output);
    answers.disable_timeout();
    Ok((answers, calls))
}

/// Prints why the lab refused a call.
pub(super) fn report(Refusal { is_input, message }: Refusal) -> Exit {
    terminal::error(&anyhow!(message));
    if is_input { Exit::BadInput } else { Exit::Environment }
}

/// Passes each process that connects on to `server`, and returns the socket's name.
pub(super) fn listen(server: Connector) -> anyhow::Result<String> {
    let name =
        format!("paddlebench-lab-{:016x}", getrandom::u64().map_err(|error| anyhow!("{error}"))?);
    let listener = UnixListener::bind(format!("\0{name}")).context("cannot listen for `exec`")?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            // An abstract socket has no permissions of its own.
            if stream.peer_cred().is_ok_and(|peer| [0, geteuid().as_raw()].contains(&peer.uid())) {
                tokio::spawn(relay(stream, server.clone()));
            }
        }
    });
    Ok(name)
}

async fn relay(stream: UnixStream, server: Connector) {
    let (input, output) = stream.into_split();
    let (mut calls, answers) = paddlebench_control::open(input, output);
    // A client may be suspended with Ctrl-Z, and its death closes the socket anyway.
    calls.disable_timeout();
    let connection = server.connect(Answers::Socket(answers));
    while let Ok(call) = calls.receive().await {
        connection.send(call);
    }
}
