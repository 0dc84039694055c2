use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use paddlebench_control::{Chunk, Ending, FLOW_WINDOW, FromProgram, Outbound, Stream, ToProgram};
use paddlebench_runner::{Caller, describe_start_failure};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use super::interruption::Interruption;
use super::lab_socket;
use super::own_terminal::{self, RawMode};
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::lab::server::{Answer, Call};

/// Run a program on a host of a running `lab`, with stdio, terminal, signals and exit code
/// passed through
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench exec h2 -- iperf3 --server --one-off &
  paddlebench exec h1 -- iperf3 --client $PADDLEBENCH_ADDR_h2")]
pub(crate) struct Exec {
    /// A host, or a role that has one
    host: String,
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

impl Exec {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let more = [
            SignalKind::hangup(),
            SignalKind::quit(),
            SignalKind::user_defined1(),
            SignalKind::user_defined2(),
        ];
        let mut interruption = Interruption::listen(&more)?;
        let (mut answers, calls) = lab_socket::connect("exec").await?;

        let program = self.command[0].to_string_lossy().into_owned();
        let caller = Caller::here().context("cannot find the working folder")?;
        let (terminal, mut raw_mode) = (own_terminal::describe(), None);
        let _ = calls.send(Call::Run {
            host: self.host.clone(),
            command: self.command,
            caller,
            terminal,
        });
        let tell = |message| drop(calls.send(Call::Program(message)));
        let room = Arc::new(Semaphore::new(FLOW_WINDOW));
        tokio::spawn(forward_input(calls.clone(), room.clone()));
        let signals = calls.clone();
        tokio::spawn(async move {
            while signals
                .send(Call::Program(ToProgram::Signal(interruption.next().await.as_raw())))
                .is_ok()
            {}
        });
        loop {
            // A background server normally ends with its lab, and the lab reports any failure
            // itself.
            let Ok(answer) = answers.receive().await else {
                return Ok(Exit::of_signal(Signal::HUP.as_raw()));
            };
            let answer = match answer {
                Ok(answer) => answer,
                Err(refusal) => return Ok(lab_socket::report(refusal)),
            };
            match answer {
                Answer::Launched { has_terminal: true } => {
                    raw_mode = Some(RawMode::enter().context("cannot set the terminal up")?);
                    tokio::spawn(forward_size(calls.clone(), signal(SignalKind::window_change())?));
                }
                Answer::Program(FromProgram::Taken(bytes)) => room.add_permits(bytes),
                Answer::Program(FromProgram::Output(chunks)) => {
                    for chunk in chunks {
                        match write(&chunk).await {
                            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                                return Ok(Exit::of_signal(Signal::PIPE.as_raw()));
                            }
                            written => written.context("cannot pass the program's output on")?,
                        }
                        tell(ToProgram::Taken(chunk.bytes.len()));
                    }
                }
                Answer::Program(FromProgram::Ended(Ending::Code(code))) => {
                    return Ok(Exit::Program(code as u8));
                }
                Answer::Program(FromProgram::Ended(Ending::Signal(signal))) => {
                    return Ok(Exit::of_signal(signal));
                }
                Answer::Program(FromProgram::Ended(Ending::NotStarted { not_found, cause })) => {
                    drop(raw_mode);
                    terminal::error(&anyhow!(
                        "on {}: {}",
                        self.host,
                        describe_start_failure(&program, not_found, &cause)
                    ));
                    return Ok(Exit::of_failed_start(not_found));
                }
                _ => {}
            }
        }
    }
}

async fn forward_input(calls: Outbound<Call>, room: Arc<Semaphore>) {
    // Reading the terminal from the background would stop this process.
    let is_ours = !io::stdin().is_terminal() || terminal::is_foreground();
    let (mut stdin, mut buffer) = (tokio::io::stdin(), vec![0; 32 << 10]);
    while is_ours
        && let Ok(size @ 1..) = stdin.read(&mut buffer).await
        && let Ok(permits) = room.acquire_many(size as u32).await
    {
        permits.forget();
        let _ = calls.send(Call::Program(ToProgram::Input(buffer[..size].to_vec())));
    }
    let _ = calls.send(Call::Program(ToProgram::EndOfInput));
}

async fn forward_size(calls: Outbound<Call>, mut resized: tokio::signal::unix::Signal) {
    while resized.recv().await.is_some() {
        let _ = calls.send(Call::Program(ToProgram::Resize(own_terminal::size())));
    }
}

async fn write(chunk: &Chunk) -> io::Result<()> {
    let stream: &mut (dyn tokio::io::AsyncWrite + Unpin) = if chunk.stream == Stream::Stderr {
        &mut tokio::io::stderr()
    } else {
        &mut tokio::io::stdout()
    };
    stream.write_all(&chunk.bytes).await?;
    stream.flush().await
}
