//! One running program: its streams, its signals and its end.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use crate::clock;
use crate::control::{Chunk, Ending, FromProgram, ToProgram, WINDOW};

const BATCH: Duration = Duration::from_millis(100);
const CHUNK: usize = 16 << 10;
/// What it started may hold its streams open for good, so they are read only until they run dry.
const DRY: Duration = Duration::from_millis(30);

pub(super) async fn attend(
    mut child: Child,
    batched: bool,
    mut orders: mpsc::UnboundedReceiver<ToProgram>,
    tell: impl Fn(FromProgram) + Clone + Send + 'static,
) {
    let group = child.id().and_then(|pid| Pid::from_raw(pid as i32));
    let (input, waiting) = mpsc::unbounded_channel();
    tokio::spawn(feed(child.stdin.take(), waiting, tell.clone()));
    let (mut stdout, mut stderr, mut input) =
        (child.stdout.take(), child.stderr.take(), Some(input));
    let (mut chunks, mut untaken, mut send_by) = (Vec::new(), 0, None);
    let status = loop {
        let mut chunk = None;
        tokio::select! {
            status = child.wait() => break status,
            read = read(&mut stdout, false), if stdout.is_some() && untaken < WINDOW => chunk = read,
            read = read(&mut stderr, true), if stderr.is_some() && untaken < WINDOW => chunk = read,
            () = sleep_until(send_by.unwrap_or_else(Instant::now)), if send_by.is_some() => {}
            order = orders.recv() => match order {
                Some(ToProgram::Input(bytes)) => drop(input.as_ref().map(|input| input.send(bytes))),
                Some(ToProgram::EndOfInput) => input = None,
                Some(ToProgram::Taken(bytes)) => untaken = untaken.saturating_sub(bytes),
                Some(ToProgram::Signal(number)) => {
                    let _ = group.zip(Signal::from_named_raw(number)).map(|(group, it)| kill_process_group(group, it));
                }
                Some(ToProgram::Launch(_)) => {}
                None => return drop(child.kill().await),
            },
        }
        if let Some(chunk) = chunk {
            untaken += chunk.bytes.len();
            chunks.push(chunk);
            send_by.get_or_insert(Instant::now() + BATCH);
        }
        if send_by.take_if(|by| !batched || untaken > WINDOW / 4 || *by <= Instant::now()).is_some()
        {
            tell(FromProgram::Output(std::mem::take(&mut chunks)));
        }
    };
    let (output, errors) = tokio::join!(run_dry(&mut stdout, false), run_dry(&mut stderr, true));
    tell(FromProgram::Output([chunks, output, errors].concat()));
    tell(FromProgram::Ended(match status.map(|status| (status.code(), status.signal())) {
        Ok((Some(code), _)) => Ending::Code(code),
        other => Ending::Signal(other.ok().and_then(|(_, signal)| signal).unwrap_or(0)),
    }));
    // Closing them would kill a server that was left running, at its next line.
    while stdout.is_some() || stderr.is_some() {
        tokio::select! {
            _ = read(&mut stdout, false), if stdout.is_some() => {}
            _ = read(&mut stderr, true), if stderr.is_some() => {}
        }
    }
}

async fn feed(
    mut stdin: Option<ChildStdin>,
    mut waiting: mpsc::UnboundedReceiver<Vec<u8>>,
    tell: impl Fn(FromProgram),
) {
    while let Some((bytes, stdin)) = waiting.recv().await.zip(stdin.as_mut()) {
        if stdin.write_all(&bytes).await.is_err() {
            return;
        }
        tell(FromProgram::Taken(bytes.len()));
    }
}

/// Takes the stream away at its end.
async fn read(stream: &mut Option<impl AsyncRead + Unpin>, is_error: bool) -> Option<Chunk> {
    let mut bytes = Vec::with_capacity(CHUNK);
    match stream.as_mut()?.read_buf(&mut bytes).await {
        Ok(1..) => Some(Chunk { read: clock::now(), is_error, bytes: bytes.to_vec() }),
        _ => stream.take().and(None),
    }
}

async fn run_dry(stream: &mut Option<impl AsyncRead + Unpin>, is_error: bool) -> Vec<Chunk> {
    let (mut chunks, until) = (Vec::new(), Instant::now() + 10 * DRY);
    while chunks.len() < 2 * WINDOW / CHUNK
        && Instant::now() < until
        && let Ok(Some(chunk)) = timeout(DRY, read(stream, is_error)).await
    {
        chunks.push(chunk);
    }
    chunks
}
