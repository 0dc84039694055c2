//! Measures CPU time and memory once a step, on a thread of its own.

mod process;
mod programs;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;

use paddlebench_control::{Outbound, Owner, Reply, Step, Usage, UsageSample};
use paddlebench_netcode::Time;

use self::process::ProcessMeter;
use self::programs::ProgramMeter;
use crate::clock;

/// Set while a thread measures this agent, which several hosts may share.
static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// What to measure.
pub(super) enum Subject {
    /// With the agent's children that are no programs.
    Programs(Vec<u32>),
    Agent,
}

/// Dropping it takes a last reading, and sends all that is unsent.
pub(super) struct UsageWatch {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

/// Gives what each owner has used since the previous call, or `None` if `/proc` does not say.
type Meter = Box<dyn FnMut() -> Option<Vec<(Owner, Usage)>>>;

impl UsageWatch {
    /// `None` if another of this agent's hosts has started one.
    pub(super) fn start(
        subject: Subject,
        is_shared: bool,
        from: Time,
        replies: &Outbound<Reply>,
    ) -> io::Result<Option<Self>> {
        if IS_WATCHED.swap(true, Ordering::Relaxed) {
            return Ok(None);
        }
        let ((stop, stopped), replies) = (mpsc::channel(), replies.clone());
        let mut watch = Self { stop, thread: None };
        let work = move || {
            super::priority::favour_bulk_work();
            sample(subject.meter(), is_shared, from, &stopped, &replies)
        };
        watch.thread = Some(std::thread::Builder::new().name("usage".to_owned()).spawn(work)?);
        Ok(Some(watch))
    }
}

impl Drop for UsageWatch {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
        IS_WATCHED.store(false, Ordering::Relaxed);
    }
}

impl Subject {
    fn meter(self) -> Meter {
        match self {
            Self::Programs(foreign) => {
                let mut meter = ProgramMeter::new(foreign);
                Box::new(move || meter.read())
            }
            Self::Agent => {
                // It may have hundreds of other threads, which sleep through a trial.
                let mut meter = ProcessMeter::of_own_threads_named("engine");
                Box::new(move || {
                    let reading = meter.read(|_| false)?;
                    let memory = reading.private_memory + reading.shared_memory;
                    let usage = Usage { seen_cpu: reading.usage.cpu, memory, ..reading.usage };
                    Some(vec![(Owner::Agent, usage)])
                })
            }
        }
    }
}

fn sample(
    mut meter: Meter,
    is_shared: bool,
    from: Time,
    stopped: &mpsc::Receiver<()>,
    replies: &Outbound<Reply>,
) {
    // The first reading only sets the counters off, and comes before any program of the window.
    let (mut due, mut previous, mut unsent) = (from - Step::LENGTH, None, Vec::new());
    for count in 1.. {
        let is_last =
            stopped.recv_timeout(due.since(clock::now())) != Err(RecvTimeoutError::Timeout);
        let now = clock::now();
        let used = meter().unwrap_or(vec![(Owner::Unknown, Usage::default())]);
        if let Some(then) = previous.replace(now) {
            let samples = used.into_iter().map(|(owner, usage)| UsageSample {
                owner: match owner {
                    Owner::Agent if is_shared => Owner::SharedAgent,
                    Owner::Unknown if is_shared => Owner::AnyHost,
                    known => known,
                },
                span: then..now,
                usage,
            });
            unsent.extend(samples);
        }
        if is_last || count % Step::PER_SECOND == 0 {
            let _ = replies.send(Reply::Usage(std::mem::take(&mut unsent)));
        }
        if is_last {
            return;
        }
        // With thousands of threads to read, it skips steps rather than load the host.
        let rested = now + (5 * clock::now().since(now)).min(10 * Step::LENGTH);
        while due <= rested {
            due = due + Step::LENGTH;
        }
    }
}
