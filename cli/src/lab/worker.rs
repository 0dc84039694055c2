//! The thread that owns a lab. Its agents die with the thread that started them, so that thread
//! has to live as long as the lab does, wherever the lab is used from.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;

use paddlebench_control::{FromProgram, ToProgram};
use paddlebench_netcode::HostId;
use paddlebench_netem::Link;
use paddlebench_runner::internal::{LabSession, Requirements, Runner};
use paddlebench_scenario::{Network, Scenario};
use rustix::process::Signal;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::host_options::log_notice;
use crate::{Error, HostOptions, runtime};

type ReplyTo<T> = mpsc::Sender<Result<T, Error>>;

pub(super) enum Call {
    /// Replies with the program's number, and sends what it does to `events`.
    Launch {
        host: HostId,
        command: Vec<OsString>,
        folder: PathBuf,
        events: mpsc::Sender<FromProgram>,
        reply: ReplyTo<u32>,
    },
    Kill(u32),
    SetLink {
        from: HostId,
        to: HostId,
        link: Link,
        reply: ReplyTo<()>,
    },
    ShapingFaults(ReplyTo<Vec<String>>),
    Close,
}

pub(super) struct Opened {
    pub(super) addresses: Vec<Ipv4Addr>,
    pub(super) is_on_this_machine: bool,
}

pub(super) struct Worker {
    calls: UnboundedSender<Call>,
    /// Why the lab ended by itself, if it did.
    failure: Arc<OnceLock<String>>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    /// Returns once the lab is open.
    pub(super) fn start(
        scenario: Scenario,
        network: Network,
        hosts: HostOptions,
    ) -> Result<(Self, Opened), Error> {
        let ((calls, queue), (on_open, opened)) = (unbounded_channel(), mpsc::channel());
        let failure = Arc::new(OnceLock::new());
        let own_failure = failure.clone();
        let thread = std::thread::spawn(move || {
            let work = open_and_serve(&scenario, &network, &hosts, &on_open, queue, &own_failure);
            if let Err(error) = runtime::block_on(work).flatten() {
                let _ = on_open.send(Err(error));
            }
        });
        let worker = Self { calls, failure, thread: Some(thread) };
        let opened = opened.recv().map_err(|_| worker.ended())??;
        Ok((worker, opened))
    }

    pub(super) fn send(&self, call: Call) {
        // If the lab has ended, whoever waits for a reply finds that out.
        let _ = self.calls.send(call);
    }

    /// Sends a call, and waits for its reply.
    pub(super) fn call<T>(&self, make_call: impl FnOnce(ReplyTo<T>) -> Call) -> Result<T, Error> {
        let (reply, replied) = mpsc::channel();
        self.send(make_call(reply));
        replied.recv().map_err(|_| self.ended())?
    }

    pub(super) fn ended(&self) -> Error {
        let cause = self.failure.get().map_or("its thread panicked", String::as_str);
        Error::Environment(format!("the lab has ended: {cause}"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.send(Call::Close);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// An error is one from opening the lab; a later one goes to `failure`.
async fn open_and_serve(
    scenario: &Scenario,
    network: &Network,
    hosts: &HostOptions,
    on_open: &ReplyTo<Opened>,
    mut calls: UnboundedReceiver<Call>,
    failure: &OnceLock<String>,
) -> Result<(), Error> {
    let requirements = Requirements {
        shaping: true,
        bottlenecks: true,
        links_may_change: true,
        ..Requirements::of_lab(scenario, network)
    };
    let target = hosts.real_target(
        scenario,
        requirements,
        log_notice,
        "programs cannot run in the simulator",
    );
    let mut runner = Runner::new(target.await?);
    let outcome = async {
        let mut session = LabSession::open(&mut runner, scenario, network).await?;
        let addresses = scenario.hosts.ids().map(|host| session.address(host)).collect();
        let _ = on_open
            .send(Ok(Opened { addresses, is_on_this_machine: session.is_on_this_machine() }));
        // It outlives `serve`, so that `failure` is set before anyone sees a closed channel.
        let mut listeners = BTreeMap::new();
        if let Err(error) = serve(&mut session, &mut calls, &mut listeners).await {
            let _ = failure.set(error.to_string());
        }
        Ok(())
    };
    let outcome = outcome.await;
    runner.close().await;
    outcome
}

async fn serve(
    session: &mut LabSession<'_>,
    calls: &mut UnboundedReceiver<Call>,
    listeners: &mut BTreeMap<u32, mpsc::Sender<FromProgram>>,
) -> Result<(), Error> {
    loop {
        tokio::select! {
            call = calls.recv() => match call {
                None | Some(Call::Close) => return Ok(()),
                Some(call) => handle(session, call, listeners).await?,
            },
            event = session.receive() => forward(session, event?, listeners),
        }
    }
}

async fn handle(
    session: &mut LabSession<'_>,
    call: Call,
    listeners: &mut BTreeMap<u32, mpsc::Sender<FromProgram>>,
) -> Result<(), Error> {
    match call {
        Call::Launch { host, command, folder, events, reply } => {
            let launched = session.launch(host, command, &folder, None).await;
            if let Ok(program) = launched {
                session.send(program, ToProgram::EndOfInput);
                listeners.insert(program, events);
            }
            return answer(reply, launched);
        }
        Call::SetLink { from, to, link, reply } => {
            return answer(reply, session.set_link(from, to, link).await);
        }
        Call::ShapingFaults(reply) => return answer(reply, Ok(session.shaping_faults().await)),
        Call::Kill(program) => session.send(program, ToProgram::Signal(Signal::KILL.as_raw())),
        Call::Close => {}
    }
    Ok(())
}

/// An agent's death is reported only once, so it has to end the lab as well as the call.
fn answer<T>(reply: ReplyTo<T>, outcome: Result<T, Error>) -> Result<(), Error> {
    let death = match &outcome {
        Err(Error::Lab(death @ paddlebench_lab::Error::Died { .. })) => Some(death.to_string()),
        _ => None,
    };
    let _ = reply.send(outcome);
    death.map_or(Ok(()), |cause| Err(Error::Environment(cause)))
}

fn forward(
    session: &mut LabSession,
    (program, event): (u32, FromProgram),
    listeners: &mut BTreeMap<u32, mpsc::Sender<FromProgram>>,
) {
    if let FromProgram::Output(chunks) = &event {
        session.send(program, ToProgram::Taken(chunks.iter().map(|chunk| chunk.bytes.len()).sum()));
    }
    let has_ended = matches!(event, FromProgram::Ended(_));
    if let Some(listener) = listeners.get(&program) {
        let _ = listener.send(event);
    }
    if has_ended {
        listeners.remove(&program);
    }
}
