//! How the agent's threads get a core in time on a busy machine.
//!
//! Every setting here has `SCHED_RESET_ON_FORK`, so no process or thread inherits it.

mod attributes;
mod controller;
mod watchdog;

use std::time::{Duration, Instant};

use paddlebench_control::Priority;
use rustix::process::{Pid, Resource, getrlimit};
use rustix::thread::gettid;

pub(crate) use self::attributes::pin_to_core;
use self::attributes::{Policy, niceness, set};
pub use self::controller::{GiveWay, favour_controller};
pub(crate) use self::watchdog::{ReservationGuard, Watched};

/// Since Linux 6.12, a thread that wakes preempts one with a longer slice, with no privilege. The
/// kernel's default lies between these two.
const SHORT_SLICE: Duration = Duration::from_micros(500);
const LONG_SLICE: Duration = Duration::from_millis(4);
/// About eight times the usual weight: enough beside hundreds of busy programs, and no harm to them.
const MODERATE_NICENESS: i32 = -9;
const LOWEST_NICENESS: i32 = -20;

/// What a timed thread would get here.
pub(crate) fn available() -> Priority {
    std::thread::spawn(|| take_highest(gettid(), Rank::Light)).join().unwrap_or(Priority::Ordinary)
}

/// For a thread that reads programs' output and obeys the controller. Each of its turns is brief.
pub(crate) fn favour_brief_work() {
    favour(MODERATE_NICENESS, SHORT_SLICE);
}

/// For a thread that must keep up beside any number of programs, and should give way when one wakes.
pub(crate) fn favour_bulk_work() {
    favour(MODERATE_NICENESS, LONG_SLICE);
}

/// Breaks up bulk work. A pass over a whole crowd would keep its bots from a core for tens of milliseconds.
pub(crate) struct Pacer(Instant);

impl Pacer {
    const BURST: Duration = Duration::from_micros(500);

    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn rest_if_due(&mut self) {
        if self.0.elapsed() > Self::BURST {
            std::thread::sleep(2 * Self::BURST);
            *self = Self::start();
        }
    }
}

/// Makes the calling thread give way to the timed ones. If those have no priority, it has to give way
/// to all others too, and so falls behind on a busy machine.
pub(crate) fn stay_behind_timed_threads() {
    if available() == Priority::Ordinary {
        set(gettid(), Policy::Idle);
    }
}

/// A niceness that the user chose is left alone, so that programs get it too.
fn favour(niceness: i32, slice: Duration) {
    let thread = gettid();
    if attributes::is_default(thread) {
        share_fairly(thread, niceness, slice);
    }
}

/// What a thread asks for a high priority as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rank {
    Watchdog,
    /// A timed thread whose work fits a reservation.
    Light,
    Heavy,
}

/// The lowest real-time priorities leave audio and drivers ahead. Where a kernel budgets them by cgroup,
/// a container has none, and may still reserve time: little enough for the kernel to admit 16 hosts a core.
fn take_highest(thread: Pid, rank: Rank) -> Priority {
    let policies: &[Policy] = match rank {
        Rank::Watchdog => &[
            Policy::RoundRobin(2),
            Policy::RoundRobin(1),
            Policy::Deadline(Duration::from_micros(50)),
        ],
        Rank::Light => &[Policy::RoundRobin(1), Policy::Deadline(Duration::from_micros(500))],
        Rank::Heavy => &[Policy::RoundRobin(1)],
    };
    if policies.iter().any(|policy| set(thread, *policy)) {
        return Priority::RealTime;
    }
    share_fairly(thread, LOWEST_NICENESS, SHORT_SLICE)
}

/// What an overloaded thread is left with.
fn take_moderate(thread: Pid) -> Priority {
    share_fairly(thread, MODERATE_NICENESS, SHORT_SLICE)
}

/// Comes as near to the `wanted` niceness as is allowed.
fn share_fairly(thread: Pid, wanted: i32, slice: Duration) -> Priority {
    let by_limit = getrlimit(Resource::Nice).current.map_or(wanted, |it| 20 - it.min(40) as i32);
    let now = niceness(thread);
    let choices = [wanted, by_limit.clamp(wanted, now.max(wanted))];
    match choices.into_iter().find(|&niceness| set(thread, Policy::Fair { niceness, slice })) {
        Some(..0) => Priority::Raised,
        _ => Priority::Ordinary,
    }
}
