//! Serves several hosts over one control channel. Each has a control thread in its own namespace.

use std::io;

use paddlebench_control::{Outbound, Reply, Request};
use paddlebench_netem::Netlink;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::mpsc;

use super::session::Session;
use crate::linux::engine::{HostSlot, Threads};
use crate::linux::namespace::Namespace;

/// Its namespace, its sockets, its shaper and its control thread's runtime. Programs take more, for
/// their pipes and their monitor.
const FILES_PER_HOST: u64 = 24;

pub(super) struct PackedHosts {
    requests: Vec<Outbound<Request>>,
    /// Which host the next request is for.
    next: usize,
    /// How each control thread has ended.
    outcomes: mpsc::UnboundedReceiver<io::Result<()>>,
}

impl PackedHosts {
    pub(super) fn start(count: u16, replies: &Outbound<Reply>) -> io::Result<Self> {
        raise_file_limit(count)?;
        let (threads, mut requests) = (Threads::new(count.into())?, Vec::new());
        let (ended, outcomes) = mpsc::unbounded_channel();
        for position in 0..count {
            let (own_replies, mut own_queue) = mpsc::unbounded_channel();
            let replies = replies.clone();
            // These tasks all run on one thread, so nothing comes between the two messages.
            tokio::spawn(async move {
                while let Some(reply) = own_queue.recv().await {
                    let _ = replies.send(Reply::NextIsFrom(position));
                    let _ = replies.send(reply);
                }
            });
            let slot = position.into();
            let place =
                HostSlot { slot, namespace: Namespace::of_host(slot)?, threads: threads.clone() };
            let ((sender, queue), ended) = (mpsc::unbounded_channel(), ended.clone());
            let thread = std::thread::Builder::new().name("control".to_owned());
            thread.spawn(move || {
                let serve = std::panic::AssertUnwindSafe(|| serve(place, queue, own_replies));
                let panicked = |_| Err(io::Error::other("a control thread panicked"));
                drop(ended.send(std::panic::catch_unwind(serve).unwrap_or_else(panicked)));
            })?;
            requests.push(sender);
        }
        Ok(Self { requests, next: 0, outcomes })
    }

    pub(super) fn handle(&mut self, request: Request) {
        match request {
            Request::NextIsFor(position) => self.next = position.into(),
            request => _ = self.requests.get(self.next).map(|host| host.send(request).is_ok()),
        }
    }

    /// Resolves if a host can no longer be served.
    pub(super) async fn failure(&mut self) -> io::Error {
        let outcome = self.outcomes.recv().await.and_then(Result::err);
        outcome.unwrap_or_else(|| io::Error::other("a control thread has stopped"))
    }

    /// Undoes every host's changes.
    pub(super) async fn close(mut self) -> io::Result<()> {
        self.requests.clear();

        let mut all = Ok(());
        while let Some(outcome) = self.outcomes.recv().await {
            all = all.and(outcome);
        }
        all
    }
}

fn serve(
    place: HostSlot,
    mut requests: mpsc::UnboundedReceiver<Request>,
    replies: Outbound<Reply>,
) -> io::Result<()> {
    place.namespace.enter()?;
    crate::linux::priority::favour_brief_work();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut session = Session::new(place, Netlink::open()?, replies);
        loop {
            tokio::select! {
                request = requests.recv() => match request {
                    Some(request) => session.handle(request).await,
                    None => return session.close().await,
                },
                timeout = session.wait_for_timeout() => {
                    timeout?;
                    session.handle_timeout().await;
                }
            }
        }
    })
}

fn raise_file_limit(hosts: u16) -> io::Result<()> {
    let (needed, limit) = (FILES_PER_HOST * (u64::from(hosts) + 2), getrlimit(Resource::Nofile));
    match limit.maximum {
        Some(most) if most < needed => Err(io::Error::other(format!(
            "{hosts} hosts in one agent need {needed} open files, and the limit is {most}; raise it, as with `ulimit -n {needed}`"
        ))),
        most => {
            // Programs inherit it, and some close every descriptor up to it.
            let enough = limit.current.map(|now| now.max(most.unwrap_or(u64::MAX).min(8 * needed)));
            Ok(setrlimit(Resource::Nofile, Rlimit { current: enough, ..limit })?)
        }
    }
}
