use std::io;
use std::sync::Arc;

use paddlebench_control::{Membership, Outbound, Priority, Reply};
use paddlebench_netcode::{HostId, Layout, Time};
use tokio::sync::oneshot;

use super::threads::{Threads, TimedThread};
use super::{Engine, Port};
use crate::linux::namespace::Namespace;

/// Where in an agent one host is served.
#[derive(Clone)]
pub(crate) struct HostSlot {
    /// The host's position among the agent's.
    pub(crate) slot: usize,
    pub(crate) namespace: Namespace,
    pub(crate) threads: Arc<Threads>,
}

/// Lets a control thread run short tasks on its host's engine.
pub(crate) struct EngineHandle {
    me: HostId,
    place: HostSlot,
    thread: TimedThread,
    /// Resolves if the engine ends, which it does only if its thread fails.
    ended: oneshot::Receiver<()>,
}

impl EngineHandle {
    pub(crate) async fn start(
        place: HostSlot,
        member: Membership,
        port: Port,
        replies: Outbound<Reply>,
    ) -> io::Result<Self> {
        let (me, (alive, ended)) = (member.me, oneshot::channel());
        let mut engine = Box::new(Engine::new(place.slot, member, port, replies, alive));
        engine.recording_thread = place.threads.recording.clone();
        let thread = place.threads.timed(place.slot, me, &Layout::default())?;
        thread.run(|event_loop| event_loop.insert(engine)).await?;
        Ok(Self { me, place, thread, ended })
    }

    /// Moves the engine to the thread that suits this layout. It must have no connections.
    pub(crate) async fn choose_thread(&mut self, layout: &Layout) -> io::Result<()> {
        let slot = self.place.slot;
        let thread = self.place.threads.timed(slot, self.me, layout)?;
        if !thread.is(&self.thread) {
            let engine = self.thread.run(move |event_loop| event_loop.remove(slot)).await?;
            self.thread = thread;
            self.thread.run(|event_loop| event_loop.insert(engine)).await?;
        }
        Ok(())
    }

    /// The task runs in the host's namespace, so it may open sockets.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> io::Result<T> {
        let (slot, namespace) = (self.place.slot, self.place.namespace.clone());
        self.thread
            .run(move |event_loop| {
                namespace.enter().and_then(|()| event_loop.with_engine(slot, task))
            })
            .await
    }

    /// The lowest priority that its thread has had from then on.
    pub(crate) fn priority_since(&self, time: Time) -> Priority {
        self.thread.priority.lowest_since(time)
    }

    pub(crate) async fn failure(&mut self) -> io::Error {
        let _ = (&mut self.ended).await;
        io::Error::other("the engine has stopped")
    }
}
