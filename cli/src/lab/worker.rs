//! The thread that owns a lab. Its agents die with the thread that started them, so that thread
//! has to live as long as the lab does, wherever the lab is used from.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;

use paddlebench_model::RunAddresses;
use paddlebench_runner::{LabSession, Requirements, Runner};
use paddlebench_scenario::{Network, Scenario};
use tokio::sync::oneshot;

use super::server::{Answer, Answers, Call, Connection, Connector, Server};
use crate::host_options::log_notice;
use crate::{Error, HostOptions, runtime};

type Thread = JoinHandle<Result<(), Error>>;

pub(super) struct Opened {
    pub(super) addresses: RunAddresses,
    pub(super) is_on_this_machine: bool,
}

pub(super) struct Worker {
    server: Connector,
    /// Why the lab ended by itself, if it did.
    failure: Arc<OnceLock<String>>,
    /// Dropping the sender ends the thread.
    thread: Option<(oneshot::Sender<()>, Thread)>,
}

/// One call, and its answers.
pub(super) struct Exchange<'a> {
    worker: &'a Worker,
    pub(super) connection: Connection,
    answers: mpsc::Receiver<Result<Answer, Error>>,
}

impl Exchange<'_> {
    pub(super) fn receive(&self) -> Result<Answer, Error> {
        self.answers.recv().map_err(|_| self.worker.ended())?
    }
}

impl Worker {
    /// Returns once the lab is open.
    pub(super) fn start(
        scenario: Scenario,
        network: Network,
        hosts: HostOptions,
    ) -> Result<(Self, Opened), Error> {
        let ((mut server, connector), (on_open, opened), (close, closed)) =
            (Server::new(), mpsc::channel(), oneshot::channel());
        let failure = Arc::new(OnceLock::new());
        let own_failure = failure.clone();
        let thread = std::thread::spawn(move || {
            let outcome = runtime::block_on(open_and_serve(
                &scenario,
                &network,
                &hosts,
                on_open,
                &mut server,
                closed,
            ))
            .flatten();
            // The server is still there, so `failure` is set before anyone sees a closed channel.
            outcome.inspect_err(|error| drop(own_failure.set(error.to_string())))
        });
        let mut worker = Self { server: connector, failure, thread: Some((close, thread)) };
        match opened.recv() {
            Ok(opened) => Ok((worker, opened)),
            Err(_) => Err(worker.close().err().unwrap_or_else(|| worker.ended())),
        }
    }

    pub(super) fn call(&self, call: Call) -> Exchange<'_> {
        let (sender, answers) = mpsc::channel();
        let connection = self.server.connect(Answers::Thread(sender));
        connection.send(call);
        Exchange { worker: self, connection, answers }
    }

    /// Removes the lab. It fails if the shaping was not as configured.
    pub(super) fn close(&mut self) -> Result<(), Error> {
        let Some((close, thread)) = self.thread.take() else { return Ok(()) };
        drop(close);
        thread.join().map_err(|_| self.ended())?
    }

    fn ended(&self) -> Error {
        let cause = self.failure.get().map_or("its thread panicked", String::as_str);
        Error::Environment(format!("the lab has ended: {cause}"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

async fn open_and_serve(
    scenario: &Scenario,
    network: &Network,
    hosts: &HostOptions,
    on_open: mpsc::Sender<Opened>,
    server: &mut Server,
    closed: oneshot::Receiver<()>,
) -> Result<(), Error> {
    let requirements = Requirements {
        shaping: true,
        nested_netems: true,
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
    let faults = async {
        let mut session = LabSession::open(&mut runner, scenario, network, None).await?;
        let _ = on_open.send(Opened {
            addresses: session.addresses().clone(),
            is_on_this_machine: session.is_on_this_machine(),
        });
        let _ = server.serve(&mut session, &scenario.hosts, closed).await?;
        session.finish().await
    };
    let faults = faults.await;
    runner.close().await;
    match &faults?[..] {
        [] => Ok(()),
        faults => Err(Error::Environment(
            Vec::from_iter(faults.iter().map(ToString::to_string)).join("; "),
        )),
    }
}
