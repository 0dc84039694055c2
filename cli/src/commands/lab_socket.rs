//! The socket through which `exec`, `event` and `watch` reach their lab. A user's labs all have theirs in
//! one private folder, so that another terminal can find them.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use paddlebench_control::{Inbound, Outbound};
use paddlebench_scenario::Diagnostic;
use rustix::process::geteuid;
use tempfile::TempPath;
use tokio::net::unix::OwnedReadHalf;
use tokio::net::{UnixListener, UnixStream};

use super::exit::Exit;
use super::terminal;
use crate::lab::server::{Answer, Answers, Call, Connector, Refusal};

/// Holds the path of the lab's socket.
pub(super) const VARIABLE: &str = "PADDLEBENCH_LAB";

/// `$TMPDIR` is passed over, since terminals may differ in it. `sudo` may leave another user's folder set.
fn folder() -> anyhow::Result<PathBuf> {
    let user = geteuid().as_raw();
    let runtime = std::env::var_os("XDG_RUNTIME_DIR")
        .filter(|it| fs::metadata(it).is_ok_and(|it| it.uid() == user));
    let folder =
        PathBuf::from(runtime.unwrap_or("/tmp".into())).join(format!(".paddlebench-labs-{user}"));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    let found = fs::symlink_metadata(&folder)?;
    ensure!(
        found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0,
        "{} is not private; set XDG_RUNTIME_DIR to a folder of your own",
        folder.display()
    );
    Ok(folder)
}

/// Connects to each of the user's labs, and removes the sockets of those that were killed.
async fn running_labs() -> anyhow::Result<Vec<(PathBuf, UnixStream)>> {
    let mut labs = Vec::new();
    for path in fs::read_dir(folder()?)?.flatten().map(|it| it.path()) {
        match UnixStream::connect(&path).await {
            Ok(stream) => labs.push((path, stream)),
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                drop(fs::remove_file(path))
            }
            Err(_) => {}
        }
    }
    Ok(labs)
}

async fn only_lab(command: &str) -> anyhow::Result<UnixStream> {
    let mut labs = running_labs().await?;
    if labs.len() > 1 {
        let paths =
            Vec::from_iter(labs.iter().map(|(path, _)| path.to_string_lossy())).join(" or ");
        return Err(Diagnostic::new(
            format!("{} labs are running", labs.len()),
            format!("set {VARIABLE} to {paths}"),
        )
        .into());
    }
    let none = || {
        Diagnostic::new(
            format!("`{command}` needs a lab, and none is running"),
            "start one with `paddlebench lab SCENARIO`",
        )
    };
    Ok(labs.pop().ok_or_else(none)?.1)
}

/// Connects to the lab that this process runs in, or else to the user's only one. `command` is for the
/// error if there is none.
pub(super) async fn connect(
    command: &str,
) -> anyhow::Result<(Inbound<OwnedReadHalf, Result<Answer, Refusal>>, Outbound<Call>)> {
    let stream = match std::env::var_os(VARIABLE) {
        Some(path) => UnixStream::connect(path).await.context("the lab has ended")?,
        None => only_lab(command).await?,
    };
    let (input, output) = stream.into_split();
    let (mut answers, calls) = paddlebench_control::open(input, output);
    answers.disable_timeout();
    Ok((answers, calls))
}

/// Prints why the lab refused a call.
pub(super) fn report(Refusal { is_input, message }: Refusal) -> Exit {
    terminal::error(&anyhow!(message));
    if is_input { Exit::BadInput } else { Exit::Environment }
}

/// Passes each process that connects on to `server`. Dropping the path removes the socket.
pub(super) async fn listen(server: Connector) -> anyhow::Result<TempPath> {
    running_labs().await?;
    let prefix = format!("{}-", std::process::id());
    let made = tempfile::Builder::new()
        .prefix(&prefix)
        .make_in(folder()?, |path| UnixListener::bind(path));
    let (listener, path) = made.context("cannot listen for `exec`")?.into_parts();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(relay(stream, server.clone()));
        }
    });
    Ok(path)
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
