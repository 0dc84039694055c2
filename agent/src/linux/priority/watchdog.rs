//! Takes a timed thread's priority away while it is overloaded, so that it cannot freeze the machine.
//!
//! This is the job of a thread with a higher priority still, since a user's protocol may never return.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use paddlebench_control::Priority;
use paddlebench_netcode::Time;
use procfs::{FromRead, process::Schedstat};
use rustix::process::Pid;
use rustix::thread::gettid;

use super::Rank;
use crate::clock;

const INTERVAL: Duration = Duration::from_millis(250);
/// A thread is overloaded if it runs or waits for a core for more than this share of an interval.
const MOST_BUSY: f64 = 0.9;
/// It also is if it waits this much, which means that many timed threads fill the cores together.
const MOST_WAITING: f64 = 0.3;
/// At a low priority a thread may go on waiting for other work, so it gets a new try after this long.
const RETRY: Duration = Duration::from_secs(3);

/// The share of a core, and the burst beyond it, that a reservation is sure to cover.
const LIGHT_SHARE: f64 = 0.2;
const LIGHT_BURST: Duration = Duration::from_micros(2500);

/// A timed thread's priority. It is watched until every clone is dropped.
#[derive(Clone)]
pub(crate) struct Watched(Arc<Mutex<State>>);

struct State {
    thread: Pid,
    /// `None` while it is overloaded.
    rank: Option<Rank>,
    priority: Priority,
    /// When those were set.
    changed: Time,
    /// When it last gave each priority up.
    earlier: BTreeMap<Priority, Time>,
    /// The time of the latest reading, and how long the thread had then run and waited.
    latest: (Time, [Duration; 2]),
}

impl Watched {
    /// Gives the calling thread the highest priority that it can have, if it can be watched.
    pub(crate) fn raise_this_thread() -> Self {
        let (thread, now) = (gettid(), clock::now());
        let reading = read(thread);
        let watched = Self(Arc::new(Mutex::new(State {
            thread,
            rank: None,
            priority: super::take_moderate(thread),
            changed: now,
            earlier: BTreeMap::new(),
            latest: (now, reading.unwrap_or_default()),
        })));
        let (state, (started, has_started)) =
            (Arc::downgrade(&watched.0), std::sync::mpsc::channel());
        let watchdog = move || {
            let is_raised = super::take_highest(gettid(), Rank::Watchdog) > Priority::Ordinary;
            if started.send(is_raised).is_ok() && is_raised {
                watch(&state);
            }
        };
        if reading.is_some()
            && std::thread::Builder::new().name("watchdog".to_owned()).spawn(watchdog).is_ok()
            && has_started.recv() == Ok(true)
        {
            watched.state().set(Some(Rank::Light));
        }
        watched
    }

    /// The lowest priority that it has had from then on.
    pub(crate) fn lowest_since(&self, time: Time) -> Priority {
        let state = self.state();
        let since = state.earlier.iter().filter(|(_, until)| **until >= time);
        since.map(|(priority, _)| *priority).fold(state.priority, Priority::min)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The kernel suspends a thread that has used its reservation up, so one with much to do is better off
/// with none. It cannot wait for the watchdog to notice.
pub(crate) struct ReservationGuard {
    watched: Watched,
    /// When the thread's CPU time was last read, and what it was.
    latest: (Time, Duration),
    /// How far that is ahead of a light load's.
    excess: Duration,
}

impl ReservationGuard {
    /// `None` if the calling thread has no reservation.
    pub(crate) fn new(watched: &Watched) -> Option<Self> {
        let (watched, latest) = (watched.clone(), (clock::now(), cpu_time()));
        super::attributes::has_reservation(gettid()).then_some(Self {
            watched,
            latest,
            excess: Duration::ZERO,
        })
    }

    pub(crate) fn check(&mut self) {
        let (now, (then, before)) = (clock::now(), self.latest);
        if now.since(then) < LIGHT_BURST / 4 {
            return;
        }
        self.latest = (now, cpu_time());
        self.excess = (self.excess + self.latest.1 - before)
            .saturating_sub(now.since(then).mul_f64(LIGHT_SHARE));
        if self.excess > LIGHT_BURST {
            self.excess = Duration::ZERO;
            let mut state = self.watched.state();
            if state.rank == Some(Rank::Light) {
                state.set(Some(Rank::Heavy));
            }
        }
    }
}

fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn watch(state: &Weak<Mutex<State>>) {
    loop {
        std::thread::sleep(INTERVAL);
        if state.upgrade().and_then(|state| Watched(state).state().check()).is_none() {
            return;
        }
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
        let rank = if ran < LIGHT_SHARE { Rank::Light } else { Rank::Heavy };
        match self.rank {
            Some(_) if is_overloaded => self.set(None),
            None if !is_overloaded || now.since(self.changed) >= RETRY => self.set(Some(rank)),
            Some(Rank::Heavy) if rank == Rank::Light => self.set(Some(rank)),
            _ => {}
        }
        Some(())
    }

    fn set(&mut self, rank: Option<Rank>) {
        (self.rank, self.changed) = (rank, clock::now());
        self.earlier.insert(self.priority, self.changed);
        self.priority = rank.map_or_else(
            || super::take_moderate(self.thread),
            |it| super::take_highest(self.thread, it),
        );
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
