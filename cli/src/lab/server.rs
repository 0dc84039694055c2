//! Serves a lab's clients: threads that use the library, and `exec`, `event` and `watch` processes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;

use paddlebench_control::{FromProgram, Outbound, TerminalSize, ToProgram};
use paddlebench_model::{HostId, Link};
use paddlebench_runner::{Caller, LabSession, LinkReading};
use paddlebench_scenario::{Hosts, Source};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::Error;

/// From a client to the lab. A client runs at most one program.
#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Run {
        host: String,
        command: Vec<OsString>,
        caller: Caller,
        terminal: Option<(TerminalSize, String)>,
    },
    Program(ToProgram),
    /// An event, in YAML.
    Event(String),
    ReadLinks,
    SetLink {
        from: HostId,
        to: HostId,
        link: Link,
    },
}

/// From the lab to a client.
#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    /// Without a terminal, the program has pipes.
    Launched {
        has_terminal: bool,
    },
    Applied,

    Links(Vec<LinkReading>),
    Program(FromProgram),
}

/// An [`Error`] as it crosses a socket.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) is_input: bool,
    pub(crate) message: String,
}

/// Where a client's answers go.
pub(crate) enum Answers {
    /// The client acknowledges output as it passes it on.
    Socket(Outbound<Result<Answer, Refusal>>),
    /// Output waits in the channel, so that a program that nobody reads yet keeps running.
    Thread(mpsc::Sender<Result<Answer, Error>>),
}

impl Answers {
    fn send(&self, answer: Result<Answer, Error>) {
        let refusal =
            |error: Error| Refusal { is_input: error.is_input(), message: error.to_string() };
        match self {
            Self::Socket(socket) => drop(socket.send(answer.map_err(refusal))),
            Self::Thread(channel) => drop(channel.send(answer)),
        }
    }
}

enum Event {
    Connected(Answers),
    Call(Call),
    Disconnected,
}

/// Makes new clients of one server.
#[derive(Clone)]
pub(crate) struct Connector(UnboundedSender<(u64, Event)>);

impl Connector {
    pub(crate) fn connect(&self, answers: Answers) -> Connection {
        static CLIENTS: AtomicU64 = AtomicU64::new(0);
        let connection =
            Connection { number: CLIENTS.fetch_add(1, Ordering::Relaxed), server: self.clone() };
        connection.post(Event::Connected(answers));
        connection
    }
}

/// A client's end. Dropping it kills the client's program.
pub(crate) struct Connection {
    number: u64,
    server: Connector,
}

impl Connection {
    pub(crate) fn send(&self, call: Call) {
        self.post(Event::Call(call));
    }

    fn post(&self, event: Event) {
        // If the lab has ended, whoever waits for an answer finds that out.
        let _ = self.server.0.send((self.number, event));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.post(Event::Disconnected);
    }
}

struct Client {
    answers: Answers,
    /// Its program's number, once that has been launched.
    program: Option<u32>,
}

pub(crate) struct Server {
    events: UnboundedReceiver<(u64, Event)>,
    clients: BTreeMap<u64, Client>,
}

impl Server {
    pub(crate) fn new() -> (Self, Connector) {
        let (sender, events) = unbounded_channel();
        (Self { events, clients: BTreeMap::new() }, Connector(sender))
    }

    /// Serves until `end` resolves, or until the lab fails. A call that has begun is finished first.
    pub(crate) async fn serve<T>(
        &mut self,
        session: &mut LabSession<'_>,
        hosts: &Hosts,
        end: impl Future<Output = T>,
    ) -> Result<T, Error> {
        let mut end = std::pin::pin!(end);
        loop {
            tokio::select! {
                value = &mut end => return Ok(value),
                Some((number, event)) = self.events.recv() => self.handle(number, event, session, hosts).await?,
                message = session.receive() => {
                    let (program, message) = message?;
                    self.forward(program, message, session);
                }
            }
        }
    }

    async fn handle(
        &mut self,
        number: u64,
        event: Event,
        session: &mut LabSession<'_>,
        hosts: &Hosts,
    ) -> Result<(), Error> {
        match event {
            Event::Connected(answers) => {
                _ = self.clients.insert(number, Client { answers, program: None })
            }
            Event::Call(call) => {
                let client = self.clients.get_mut(&number).expect("a client connects first");
                match client.call(call, session, hosts).await.transpose() {
                    // An agent's death is reported only once, so it has to end the lab.
                    Some(Err(death @ Error::Lab(paddlebench_lab::Error::Died { .. }))) => {
                        return Err(death);
                    }
                    Some(answer) => client.answers.send(answer),
                    None => {}
                }
            }
            Event::Disconnected => {
                if let Some(program) =
                    self.clients.remove(&number).and_then(|client| client.program)
                {
                    session.send(program, ToProgram::Signal(Signal::KILL.as_raw()));
                }
            }
        }
        Ok(())
    }

    fn forward(&self, program: u32, message: FromProgram, session: &mut LabSession) {
        let answers = self
            .clients
            .values()
            .find(|client| client.program == Some(program))
            .map(|client| &client.answers);
        if let (FromProgram::Output(chunks), None | Some(Answers::Thread(_))) = (&message, answers)
        {
            session.send(
                program,
                ToProgram::Taken(chunks.iter().map(|chunk| chunk.bytes.len()).sum()),
            );
        }
        if let Some(answers) = answers {
            answers.send(Ok(Answer::Program(message)));
        }
    }
}

impl Client {
    async fn call(
        &mut self,
        call: Call,
        session: &mut LabSession<'_>,
        hosts: &Hosts,
    ) -> Result<Option<Answer>, Error> {
        match call {
            Call::Run { host, command, caller, terminal } => {
                let host = hosts.find_one(&host)?;
                let has_terminal = terminal.is_some() && session.has_terminals(host).await?;
                self.program = Some(
                    session
                        .launch(host, command, caller, terminal.filter(|_| has_terminal))
                        .await?,
                );
                return Ok(Some(Answer::Launched { has_terminal }));
            }
            Call::Program(message) => {
                if let Some(program) = self.program {
                    session.send(program, message);
                }
                return Ok(None);
            }
            Call::Event(entry) => {
                session.apply_event(&Source::new("the event", entry.as_bytes())).await?
            }
            Call::ReadLinks => return Ok(Some(Answer::Links(session.read_links().await?))),
            Call::SetLink { from, to, link } => session.set_link(from, to, link).await?,
        }
        Ok(Some(Answer::Applied))
    }
}
