//! Relays one running program's streams and signals.

use std::time::Duration;

use paddlebench_control::{Chunk, FLOW_WINDOW, FromProgram, Stream, ToProgram};
use rustix::process::{Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::backlog::{self, Backlog};
use super::children::Exit;
use super::job::{JobTask, Reporter};
use super::reports::ReportPipe;
use super::spawner::Process;
use super::terminal;
use crate::clock;

pub(super) const BATCH: Duration = Duration::from_millis(100);
/// For an agent that serves many hosts. With a stall that is still allowed, a send is then read before
/// the controller would take its sender to be behind.
const SHARED_BATCH: Duration = Duration::from_millis(150);
const CHUNK: usize = 16 << 10;
/// A program's children may keep its streams open forever, so after it exits they are read only
/// until they are idle for this long.
const IDLE_TIMEOUT: Duration = Duration::from_millis(30);

/// Returns once the process has ended and its output is sent.
///
/// The output of a program that is being measured is sent in batches, and is buffered so that the
/// program never blocks. An otherwise empty batch gets an empty chunk with the time, so that the
/// controller can tell a silent program from its own delay.
pub(super) async fn until_exit(process: &mut Process, job: &mut JobTask) -> Option<Exit> {
    let Process { id, stdin, stdout, stderr, terminal, exit } = process;
    let JobTask { reporter, orders, interference, reports, .. } = job;
    let (input, waiting) = mpsc::unbounded_channel();
    tokio::spawn(write_input(stdin.take(), waiting, reporter.clone()));
    let (mut input, is_measured) = (Some(input), interference.is_some());
    let mut backlog = Backlog::new(if is_measured { backlog::CAPACITY } else { 0 });
    let mut next_batch = Instant::now();
    let exit = loop {
        let (mut chunk, has_room) = (None, !backlog.is_full());
        tokio::select! {
            exit = &mut *exit => break exit.ok()?,
            read = read(stdout, Stream::Stdout), if stdout.is_some() && has_room => chunk = read,
            read = read(stderr, Stream::Stderr), if stderr.is_some() && has_room => chunk = read,
            read = ReportPipe::read(reports), if has_room => chunk = Some(read),
            () = sleep_until(next_batch), if is_measured => {}
            order = orders.recv() => match order? {
                ToProgram::Input(bytes) => drop(input.as_ref().map(|input| input.send(bytes))),
                ToProgram::EndOfInput => input = None,
                ToProgram::Taken(bytes) => backlog.handle_taken(bytes),
                ToProgram::Signal(number) => {
                    let _ = Signal::from_named_raw(number).map(|it| kill_process_group(*id, it));
                }
                ToProgram::Resize(size) => drop(terminal.as_ref().map(|it| terminal::resize(it, size))),
                ToProgram::Start(_) | ToProgram::EndCalls(_) => {}
            },
        }
        if let Some(chunk) = chunk {
            backlog.push(chunk);
        }
        if let Some(interference) = interference {
            if backlog.is_full() {
                interference.note_blocked(format!(
                    "the controller fell {} MiB behind its output",
                    backlog::CAPACITY >> 20
                ));
            }
            if Instant::now() < next_batch && !backlog.has_batch() {
                continue;
            }
            interference.note_pause(next_batch.elapsed());
            next_batch = Instant::now()
                + if super::children::is_main_thread() { BATCH } else { SHARED_BATCH };
            if let Some(chunk) =
                reports.as_mut().filter(|_| has_room).and_then(ReportPipe::take_batch)
            {
                backlog.push(chunk);
            }
            if backlog.is_empty() {
                backlog.push(time_stamp());
            }
        }
        let batch = backlog.next_batch();
        if !batch.is_empty() {
            reporter.send(FromProgram::Output(batch));
        }
    };

    if !exit.is_planned {
        reporter.send(FromProgram::Exited(exit.at));
    }
    let mut rest = read_remaining(process).await;
    rest.extend(reports.as_mut().and_then(ReportPipe::take));
    for chunk in rest.into_iter().chain(is_measured.then(time_stamp)) {
        backlog.push(chunk);
    }
    while !backlog.is_empty() {
        backlog.handle_taken(usize::MAX);
        reporter.send(FromProgram::Output(backlog.next_batch()));
    }
    Some(exit)
}

/// For a process that has ended. Closing its pipes would kill a server that it left running, at that
/// server's next write.
pub(super) async fn discard_output(Process { mut stdout, mut stderr, .. }: Process) {
    while stdout.is_some() || stderr.is_some() {
        tokio::select! {
            _ = read(&mut stdout, Stream::Stdout), if stdout.is_some() => {}
            _ = read(&mut stderr, Stream::Stderr), if stderr.is_some() => {}
        }
    }
}

/// What a process that has ended left in its streams.
pub(super) async fn read_remaining(Process { stdout, stderr, .. }: &mut Process) -> Vec<Chunk> {
    let (output, errors) = tokio::join!(
        read_until_idle(stdout, Stream::Stdout),
        read_until_idle(stderr, Stream::Stderr)
    );
    [output, errors].concat()
}

pub(super) fn time_stamp() -> Chunk {
    Chunk { read: clock::now(), stream: Stream::Stdout, bytes: Vec::new() }
}

async fn write_input(
    mut stdin: Option<ChildStdin>,
    mut waiting: mpsc::UnboundedReceiver<Vec<u8>>,
    reporter: Reporter,
) {
    while let Some((bytes, stdin)) = waiting.recv().await.zip(stdin.as_mut()) {
        if stdin.write_all(&bytes).await.is_err() {
            return;
        }
        reporter.send(FromProgram::Taken(bytes.len()));
    }
}

/// Reads one chunk. At the pipe's end, it sets the pipe to `None`.
pub(super) async fn read(
    pipe: &mut Option<impl AsyncRead + Unpin>,
    stream: Stream,
) -> Option<Chunk> {
    let mut bytes = Vec::with_capacity(CHUNK);
    match pipe.as_mut()?.read_buf(&mut bytes).await {
        Ok(1..) => Some(Chunk { read: clock::now(), stream, bytes: bytes.to_vec() }),
        _ => pipe.take().and(None),
    }
}

async fn read_until_idle(pipe: &mut Option<impl AsyncRead + Unpin>, stream: Stream) -> Vec<Chunk> {
    let (mut chunks, until) = (Vec::new(), Instant::now() + 10 * IDLE_TIMEOUT);
    while chunks.len() < 2 * FLOW_WINDOW / CHUNK
        && Instant::now() < until
        && let Ok(Some(chunk)) = timeout(IDLE_TIMEOUT, read(pipe, stream)).await
    {
        chunks.push(chunk);
    }
    chunks
}
