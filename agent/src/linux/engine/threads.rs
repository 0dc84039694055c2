//! An agent's threads, other than those that talk to the controller. Each starts when it is first
//! needed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use mio::{Poll, Waker};
use paddlebench_control::{Outbound, Priority, Reply};
use paddlebench_netcode::{HostId, Layout};
use tokio::sync::oneshot;

use super::event_loop::{EventLoop, WAKER};
use crate::linux::priority::{self, Watched};
use crate::node::RecordingWork;

/// An agent with fewer hosts may share the machine with many others, which would all choose the same
/// cores.
const HOSTS_PER_CORE_TO_PIN: usize = 8;

pub(crate) struct Threads {
    /// How many hosts the agent serves.
    pub(crate) hosts: usize,
    /// By number. `None` is the one for a hub.
    timed: Mutex<BTreeMap<Option<usize>, TimedThread>>,
    /// Only an agent with several hosts has one.
    pub(super) recording: Option<mpsc::Sender<RecordingJob>>,
}

type Task = Box<dyn FnOnce(&mut EventLoop) + Send>;

#[derive(Clone)]
pub(super) struct TimedThread {
    tasks: mpsc::Sender<Task>,
    waker: Arc<Waker>,
    pub(super) priority: Watched,
}

pub(super) struct RecordingJob {
    pub(super) work: RecordingWork,
    pub(super) replies: Outbound<Reply>,
}

impl Threads {
    pub(crate) fn new(hosts: usize) -> io::Result<Arc<Self>> {
        let recording = (hosts > 1).then(spawn_recording_thread).transpose()?;
        Ok(Arc::new(Self { hosts, timed: Mutex::default(), recording }))
    }

    /// The thread for the host `me`, which has this position among the agent's. There is one for each
    /// core, and a hub has one to itself. A hub that only serves also has a core left to it.
    pub(super) fn timed(
        &self,
        slot: usize,
        me: HostId,
        layout: &Layout,
    ) -> io::Result<TimedThread> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let has_server = layout.hub.is_some_and(|hub| layout.seat(hub).is_none());
        // With no layout, the hosts may run programs, which need cores too.
        let left = if layout.players.is_empty() { cores / 2 } else { usize::from(has_server) };
        let shared = (cores - left).max(1);
        let number = (layout.hub != Some(me) || self.hosts == 1).then_some(slot % shared);
        let is_large = self.hosts >= HOSTS_PER_CORE_TO_PIN * cores;
        // Beside a server, whose load comes in bursts, pinned threads are late more often.
        let core = number.filter(|_| is_large && left == 0);
        Ok(match self.timed.lock().unwrap_or_else(PoisonError::into_inner).entry(number) {
            Entry::Occupied(running) => running.get().clone(),
            Entry::Vacant(place) => place.insert(TimedThread::spawn(core)?).clone(),
        })
    }
}

impl TimedThread {
    fn spawn(core: Option<usize>) -> io::Result<Self> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
        let mut event_loop = EventLoop::new(poll)?;
        let ((tasks, queue), (started, has_started)) = (mpsc::channel::<Task>(), mpsc::channel());
        std::thread::Builder::new().name("engine".to_owned()).spawn(move || {
            let priority = Watched::raise_this_thread();
            // The kernel itself moves a real-time thread to a core that is free.
            let core =
                core.filter(|_| priority.lowest_since(crate::clock::now()) < Priority::RealTime);
            if let Some(Err(error)) = core.map(priority::pin_to_core) {
                tracing::debug!("cannot pin a timed thread: {error}");
            }
            let mut reservation = priority::ReservationGuard::new(&priority);
            let _ = started.send(priority);
            loop {
                reservation.iter_mut().for_each(priority::ReservationGuard::check);
                match event_loop.turn() {
                    Ok(false) => {}
                    Ok(true) => {
                        queue.try_iter().for_each(|task| task(&mut event_loop));
                        event_loop.adapt_to_engines();
                    }
                    Err(error) => return writeln!(io::stderr(), "a timed thread failed: {error}"),
                }
            }
        })?;
        Ok(Self { tasks, waker, priority: has_started.recv().map_err(io::Error::other)? })
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.waker, &other.waker)
    }

    /// Runs a short task on the thread.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut EventLoop) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (answer, answered) = oneshot::channel();
        // If the thread has ended, the task is dropped and the wait below fails.
        let _ = self.tasks.send(Box::new(move |event_loop| drop(answer.send(task(event_loop)))));
        self.waker.wake()?;
        answered.await.map_err(|_| io::Error::other("the engine has stopped"))?
    }
}

impl RecordingJob {
    pub(super) fn run(self) {
        self.work.run(|slice| drop(self.replies.send(Reply::Slice(Box::new(slice)))));
    }
}

fn spawn_recording_thread() -> io::Result<mpsc::Sender<RecordingJob>> {
    let (jobs, queue) = mpsc::channel();
    std::thread::Builder::new().name("recorder".to_owned()).spawn(move || {
        priority::stay_behind_timed_threads();
        queue.into_iter().for_each(RecordingJob::run);
    })?;
    Ok(jobs)
}
