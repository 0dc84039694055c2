//! Takes a timed thread's priority away while it is overloaded, so that it cannot freeze the machine.
//!
//! This is the job of a thread with a higher priority still, since a user's protocol may never return.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use paddlebench_control::Priority;
use paddlebench_netcode::Time;
use procfs::{FromRead, process::Schedstat};
use rustix::process::Pid;
use rustix::thread::gettid;

use crate::clock;

const INTERVAL: Duration = Duration::from_millis(250);
/// A thread is overloaded if it runs or waits for a core for more than this share of an interval.
const MOST_BUSY: f64 = 0.9;
/// It also is if it waits this much, which means that many timed threads fill the cores together.
const MOST_WAITING: f64 = 0.3;
/// At a low priority a thread may go on waiting for other work, so it gets a new try after this long.
const RETRY: Duration = Duration::from_secs(3);

/// A timed thread's priority. It is watched until every clone is dropped.
#[derive(Clone)]
pub(crate) struct Watched(Arc<Mutex<State>>);

struct State {
    thread: Pid,
    highest: Priority,
    /// The time of the latest reading, and how long the thread had then run and waited.
    latest: (Time, [Duration; 2]),
    /// Since when it has been without its priority.
    demoted_at: Option<Time>,
    /// The last time that it was without, and what it then had.
    last_demoted: Option<(Time, Priority)>,
}

impl Watched {
    /// Gives the calling thread the highest priority that it can have, if it can be watched.
    pub(crate) fn raise_this_thread() -> Self {
        let thread = gettid();
        let reading = read(thread);
        let watched = Self(Arc::new(Mutex::new(State {
            thread,
            highest: super::take_moderate(thread),
            latest: (clock::now(), reading.unwrap_or_default()),
            demoted_at: None,
            last_demoted: None,
        })));
        let (state, (started, has_started)) =
            (Arc::downgrade(&watched.0), std::sync::mpsc::channel());
        let watchdog = move || {
            let _ = started.send(super::take_highest(gettid(), 2));
            watch(&state);
        };
        if reading.is_some()
            && std::thread::Builder::new().name("watchdog".to_owned()).spawn(watchdog).is_ok()
            && has_started.recv().is_ok_and(|it| it > Priority::Ordinary)
        {
            watched.state().highest = super::take_highest(thread, 1);
        }
        watched
    }

    /// The lowest priority that it has had from then on.
    pub(crate) fn lowest_since(&self, time: Time) -> Priority {
        let state = self.state();
        let was_demoted = |(until, _): &(Time, _)| *until >= time || state.demoted_at.is_some();
        state.last_demoted.filter(was_demoted).map_or(state.highest, |(_, priority)| priority)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn watch(state: &Weak<Mutex<State>>) {
    while state.upgrade().and_then(|state| Watched(state).state().check()).is_some() {
        std::thread::sleep(INTERVAL);
    }
}

impl State {
    /// `None` once the thread has ended.
    fn check(&mut self) -> Option<()> {
        let (now, times) = (clock::now(), read(self.thread)?);
        let (then, before) = std::mem::replace(&mut self.latest, (now, times));
        let elapsed = now.since(then).max(INTERVAL);
        let [ran, waited] = [0, 1].map(|at| (times[at] - before[at]).div_duration_f64(elapsed));
        let is_overloaded = ran + waited > MOST_BUSY || waited > MOST_WAITING;
        match self.demoted_at {
            None if is_overloaded => {
                self.demoted_at = Some(now);
                self.last_demoted = Some((now, super::take_moderate(self.thread)));
            }
            Some(since) if !is_overloaded || now.since(since) >= RETRY => {
                self.demoted_at = None;
                self.last_demoted = self.last_demoted.map(|(_, priority)| (now, priority));
                self.highest = super::take_highest(self.thread, 1);
            }
            _ => {}
        }
        Some(())
    }
}

fn read(thread: Pid) -> Option<[Duration; 2]> {
    let times =
        Schedstat::from_file(format!("/proc/self/task/{}/schedstat", thread.as_raw_pid())).ok()?;
    // A kernel that keeps no such times shows zeros.
    (times.pcount > 0).then(|| [times.sum_exec_runtime, times.run_delay].map(Duration::from_nanos))
}

#[test]
#[ignore = "needs real-time priority"]
fn a_thread_that_never_rests_loses_its_priority_until_it_does() {
    let policy =
        || procfs::process::Process::new(gettid().as_raw_pid()).unwrap().stat().unwrap().policy;
    let (watched, start) = (Watched::raise_this_thread(), clock::now());
    assert_eq!(watched.lowest_since(start), Priority::RealTime);
    assert_eq!(std::thread::spawn(policy).join().unwrap(), Some(0), "it was inherited");
    while policy() != Some(0) {
        assert!(clock::now().since(start) < 8 * INTERVAL, "it was never demoted");
    }
    std::thread::sleep(4 * INTERVAL);
    assert_ne!(policy(), Some(0));
    assert_eq!(watched.lowest_since(start), Priority::Raised);
    assert_eq!(watched.lowest_since(clock::now()), Priority::RealTime);
}
