//! The socket through which `paddlebench exec` and `paddlebench event` reach their lab.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use paddlebench_control::internal::job::TerminalSize;
use paddlebench_control::{FromProgram, Inbound, Outbound, ToProgram};
use paddlebench_runner::internal::LabSession;
use paddlebench_scenario::{Diagnostic, Hosts, Source};
use rustix::process::{Signal, geteuid};
use serde::{Deserialize, Serialize};
use tokio::net::unix::OwnedReadHalf;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

use crate::Error;

/// Holds the name of the lab's socket. It is an abstract one, which vanishes with the process.
const LAB_VARIABLE: &str = "PADDLEBENCH_LAB";

/// From a client to the lab. `Run` or `Event` comes first, and only once.
#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    Run {
        host: String,
        command: Vec<OsString>,
        folder: PathBuf,
        terminal: Option<(TerminalSize, String)>,
    },
    Program(ToProgram),
    Resize(TerminalSize),
    /// A schedule entry, in YAML.
    Event(String),
}

/// From the lab to a client.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// The client's input is at fault.
    Refused(String),
    /// The hosts could not apply the event.
    Failed(String),
    /// The program gets the terminal that was asked for. Without this it has pipes.
    HasTerminal,
    Applied,
    Program(FromProgram),
}

/// Connects to the lab that this process runs in. `command` is for the error if there is none.
pub(super) async fn connect(
    command: &str,
) -> anyhow::Result<(Inbound<OwnedReadHalf, Answer>, Outbound<Call>)> {
    let outside = Diagnostic::new(
        format!("`{command}` works only inside a lab"),
        "start one with `paddlebench lab SCENARIO`",
    );
    let socket = std::env::var(LAB_VARIABLE).map_err(|_| outside)?;
    let stream = UnixStream::connect(format!("\0{socket}")).await.context("the lab has ended")?;
    let (input, output) = stream.into_split();
    let (mut answers, calls) = paddlebench_control::open(input, output);
    answers.disable_timeout();
    Ok((answers, calls))
}

/// One `exec` process.
struct Client {
    answers: Outbound<Answer>,
    /// Its program's number, once that has been launched.
    program: Option<u32>,
}

/// A client's number, and its call or `None` when it has disconnected.
type ClientEvent = (u64, Option<Call>);

pub(super) struct ExecServer {
    name: String,
    listener: UnixListener,
    clients: BTreeMap<u64, Client>,
    accepted: u64,
}

impl ExecServer {
    pub(super) fn listen() -> anyhow::Result<Self> {
        let name = format!(
            "paddlebench-lab-{:016x}",
            getrandom::u64().map_err(|error| anyhow!("{error}"))?
        );
        let listener =
            UnixListener::bind(format!("\0{name}")).context("cannot listen for `exec`")?;
        Ok(Self { name, listener, clients: BTreeMap::new(), accepted: 0 })
    }

    /// The environment variable by which `exec` finds this server.
    pub(super) fn variable(&self) -> (&str, &str) {
        (LAB_VARIABLE, &self.name)
    }

    /// Returns only if the lab fails.
    pub(super) async fn serve(
        &mut self,
        session: &mut LabSession<'_>,
        hosts: &Hosts,
    ) -> anyhow::Error {
        let (sender, mut events) = mpsc::unbounded_channel();
        loop {
            let step = tokio::select! {
                accepted = self.listener.accept() => {
                    accepted.map(|(stream, _)| self.accept(stream, &sender)).context("cannot serve `exec`")
                }
                Some(event) = events.recv() => self.handle(event, session, hosts).await,
                message = session.receive() => message.map(|message| self.forward(message)).map_err(Into::into),
            };
            if let Err(error) = step {
                return error;
            }
        }
    }

    fn accept(&mut self, stream: UnixStream, events: &mpsc::UnboundedSender<ClientEvent>) {
        // An abstract socket has no permissions of its own.
        if !stream.peer_cred().is_ok_and(|peer| [0, geteuid().as_raw()].contains(&peer.uid())) {
            return;
        }
        self.accepted += 1;
        let (number, events, (input, output)) =
            (self.accepted, events.clone(), stream.into_split());
        let (mut calls, answers) = paddlebench_control::open(input, output);
        // A client may be suspended with Ctrl-Z, and its death closes the socket anyway.
        calls.disable_timeout();
        self.clients.insert(number, Client { answers, program: None });
        tokio::spawn(async move {
            while let Ok(call) = calls.receive().await {
                let _ = events.send((number, Some(call)));
            }
            let _ = events.send((number, None));
        });
    }

    async fn handle(
        &mut self,
        (number, call): ClientEvent,
        session: &mut LabSession<'_>,
        hosts: &Hosts,
    ) -> anyhow::Result<()> {
        let Some(client) = self.clients.get_mut(&number) else { return Ok(()) };
        match (call, client.program) {
            (Some(Call::Run { host, command, folder, terminal }), _) => match hosts.find(&host) {
                Ok(host) => {
                    let has_terminal = terminal.is_some() && session.has_terminals(host).await?;
                    if has_terminal {
                        let _ = client.answers.send(Answer::HasTerminal);
                    }
                    let terminal = terminal.filter(|_| has_terminal);
                    client.program = Some(session.launch(host, command, &folder, terminal).await?);
                }
                Err(error) => _ = client.answers.send(Answer::Refused(error.to_string())),
            },
            (Some(Call::Program(message)), Some(program)) => session.send(program, message),
            (Some(Call::Resize(size)), Some(program)) => session.resize(program, size),
            (Some(Call::Program(_) | Call::Resize(_)), None) => {}
            (Some(Call::Event(entry)), _) => {
                let answer =
                    match session.apply_event(&Source::new("the event", entry.as_bytes())).await {
                        Ok(()) => Answer::Applied,
                        Err(death @ Error::Lab(paddlebench_lab::Error::Died { .. })) => {
                            return Err(death.into());
                        }
                        Err(error) if error.is_input() => Answer::Refused(error.to_string()),
                        Err(error) => Answer::Failed(error.to_string()),
                    };
                let _ = client.answers.send(answer);
            }
            (None, program) => {
                if let Some(program) = program {
                    session.send(program, ToProgram::Signal(Signal::KILL.as_raw()));
                }
                self.clients.remove(&number);
            }
        }
        Ok(())
    }

    fn forward(&self, (program, message): (u32, FromProgram)) {
        if let Some(client) = self.clients.values().find(|client| client.program == Some(program)) {
            let _ = client.answers.send(Answer::Program(message));
        }
    }
}
