//! The scheduler's settings for one thread.
#![allow(unsafe_code)]

use std::io;
use std::time::Duration;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

const RESERVATION_PERIOD: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub(super) enum Policy {
    RoundRobin(u32),
    /// So much of each period is reserved for it, and it may also use time that no other has reserved.
    Deadline(Duration),
    /// Kernels before 6.12 ignore the slice.
    Fair {
        niceness: i32,
        slice: Duration,
    },
    Idle,
}

/// Returns whether the kernel allowed it.
pub(super) fn set(thread: Pid, policy: Policy) -> bool {
    let nanos = |time: Duration| time.as_nanos() as u64;
    let base = |policy: i32| libc::sched_attr {
        sched_policy: policy as u32,
        sched_flags: libc::SCHED_FLAG_RESET_ON_FORK as u64,
        sched_nice: niceness(thread),
        ..blank()
    };
    let attributes = match policy {
        Policy::RoundRobin(level) => {
            libc::sched_attr { sched_priority: level, ..base(libc::SCHED_RR) }
        }
        Policy::Deadline(reserved) => libc::sched_attr {
            sched_flags: (libc::SCHED_FLAG_RESET_ON_FORK | libc::SCHED_FLAG_RECLAIM) as u64,
            sched_runtime: nanos(reserved),
            sched_deadline: nanos(RESERVATION_PERIOD),
            ..base(libc::SCHED_DEADLINE)
        },
        Policy::Fair { niceness, slice } => libc::sched_attr {
            sched_nice: niceness,
            sched_runtime: nanos(slice),
            ..base(libc::SCHED_OTHER)
        },
        Policy::Idle => base(libc::SCHED_IDLE),
    };
    // SAFETY: the kernel reads `attributes.size` bytes, which is the struct's size.
    unsafe {
        libc::syscall(libc::SYS_sched_setattr, thread.as_raw_pid(), &raw const attributes, 0) == 0
    }
}

pub(super) fn niceness(thread: Pid) -> i32 {
    rustix::process::getpriority_process(Some(thread)).unwrap_or(0)
}

/// Whether nobody has chosen its policy or its niceness.
pub(super) fn is_default(thread: Pid) -> bool {
    policy(thread) == libc::SCHED_OTHER && niceness(thread) == 0
}

pub(super) fn has_reservation(thread: Pid) -> bool {
    policy(thread) & !libc::SCHED_RESET_ON_FORK == libc::SCHED_DEADLINE
}

fn policy(thread: Pid) -> i32 {
    // SAFETY: it takes only an integer.
    unsafe { libc::syscall(libc::SYS_sched_getscheduler, thread.as_raw_pid()) as i32 }
}

/// Keeps the calling thread on one of the cores that it may use, by position. The kernel otherwise
/// tends to wake two timed threads on the same core, where one waits for the other.
///
/// Under a CPU quota it does nothing, since other containers then use the same cores.
pub(crate) fn pin_to_core(position: usize) -> io::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let has_quota = std::thread::available_parallelism()?.get() < allowed.count() as usize;
    let core = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).nth(position);
    if let Some(core) = core.filter(|_| !has_quota) {
        let mut only = CpuSet::new();
        only.set(core);
        sched_setaffinity(None, &only)?;
    }
    Ok(())
}

fn blank() -> libc::sched_attr {
    // SAFETY: the struct holds only integers.
    libc::sched_attr { size: size_of::<libc::sched_attr>() as u32, ..unsafe { std::mem::zeroed() } }
}

#[test]
fn a_thread_is_pinned_to_the_last_core_unless_there_is_a_quota() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let before = sched_getaffinity(None).unwrap();
    pin_to_core(cores - 1).unwrap();
    let after = sched_getaffinity(None).unwrap();
    if cores < before.count() as usize {
        assert_eq!(after, before);
    } else {
        let last = (0..CpuSet::MAX_CPU).rfind(|&core| before.is_set(core)).unwrap();
        assert_eq!((after.count(), after.is_set(last)), (1, true));
    }
}
