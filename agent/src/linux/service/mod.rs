//! The agent's main loop: it greets the controller, serves its requests, and undoes every change
//! when the controller goes away.

mod packed;
mod session;
mod shaping;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use paddlebench_control::{ChannelError, GREETING, Request, VERSION};
use paddlebench_netem::Netlink;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use self::packed::PackedHosts;
use self::session::Session;
use super::engine::{HostSlot, Threads};

/// Serves a controller on stdin and stdout until it hangs up or falls silent.
pub fn serve() -> ExitCode {
    if std::env::var_os(paddlebench_control::CONTAINER_VARIABLE)
        .is_some_and(|it| it == paddlebench_control::IN_SERVICE)
    {
        return super::programs::launcher::serve()
            .map_or(ExitCode::from(3), |()| ExitCode::SUCCESS);
    }
    super::logging::init();
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            let outcome = runtime.block_on(run());
            // A thread may be blocked on stdin for good.
            runtime.shutdown_background();
            outcome
        });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "paddlebench agent: {error}");
            ExitCode::from(3)
        }
    }
}

async fn run() -> io::Result<()> {
    if !crate::linux::pod::prepare()? {
        return Ok(());
    }
    crate::linux::priority::favour_brief_work();
    let netlink = Netlink::open()?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut child_ended = signal(SignalKind::child())?;
    writeln!(io::stdout(), "\n{GREETING}{VERSION}")?;

    tracing::info!(version = VERSION, build = crate::BUILD_ID, pid = std::process::id(), "started");
    let (input, output) = stdio();
    let (mut inbound, replies) = paddlebench_control::open::<_, Request, _>(input, output);
    // Reading has its own task, so that nothing else restarts the wait for a heartbeat.
    let (forward, mut requests) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            let request = inbound.receive().await;
            let last = request.is_err();
            if forward.send(request).is_err() || last {
                return;
            }
        }
    });

    let place = HostSlot { slot: 0, namespace: Default::default(), threads: Threads::new(1)? };
    let mut session = Session::new(place, netlink, replies.clone());
    let mut packed: Option<PackedHosts> = None;
    let outcome = loop {
        tokio::select! {
            request = requests.recv() => match request {
                Some(Ok(Request::ServeHosts(count))) => packed = Some(PackedHosts::start(count, &replies)?),
                Some(Ok(request)) => match &mut packed {
                    Some(hosts) => hosts.handle(request),
                    None => session.handle(request).await,
                },
                Some(Err(ChannelError::Closed)) | None => break Ok(()),
                Some(Err(broken)) => break Err(io::Error::other(format!("left the controller: {broken}"))),
            },
            timeout = session.wait_for_timeout() => match timeout {
                Ok(()) => session.handle_timeout().await,
                Err(failure) => break Err(failure),
            },
            Some(failure) = async { Some(packed.as_mut()?.failure().await) } => break Err(failure),
            _ = child_ended.recv() => session.reap_children(),
            _ = terminate.recv() => break Err(io::Error::other("ended by SIGTERM")),
            _ = hangup.recv() => break Err(io::Error::other("ended by SIGHUP")),
            _ = interrupt.recv() => break Err(io::Error::other("ended by SIGINT")),
        }
    };
    tracing::info!("exiting");
    match packed {
        Some(hosts) => hosts.close().await.and(outcome),
        None => session.close().await.and(outcome),
    }
}

/// stdin and stdout. Pipes are polled on this thread; for anything else, tokio needs two more.
fn stdio() -> (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>) {
    let input = io::stdin().as_fd().try_clone_to_owned().and_then(pipe::Receiver::from_owned_fd);
    let output = io::stdout().as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd);
    (
        if let Ok(pipe) = input { Box::new(pipe) } else { Box::new(tokio::io::stdin()) },
        if let Ok(pipe) = output { Box::new(pipe) } else { Box::new(tokio::io::stdout()) },
    )
}
