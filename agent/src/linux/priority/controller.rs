//! The controller's priority. It has to obey Ctrl-C beside hundreds of busy programs, and yet reading a
//! crowd's reports must not keep that crowd from the cores.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use procfs::process::Process;
use procfs::{CurrentSI, KernelStats};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity};

use super::attributes::{Policy, niceness, set};
use super::{LONG_SLICE, favour};

const NICENESS: i32 = -16;
const FAVOURED: Policy = Policy::Fair { niceness: NICENESS, slice: LONG_SLICE };
const INTERVAL: Duration = Duration::from_millis(300);

/// Raises the priority of one of the controller's threads, if that is allowed.
pub fn favour_controller() {
    favour(NICENESS, LONG_SLICE);
}

/// While it lives, the favoured threads use only idle time, unless the machine has none left.
pub struct GiveWay {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl GiveWay {
    /// It leaves other threads alone, since they might not be allowed their priority back.
    pub fn start() -> Self {
        let (stop, stopped) = mpsc::channel();
        let follow_idle_time = move || {
            let threads = favoured_threads();
            let set_all = |policy| threads.iter().for_each(|thread| _ = set(*thread, policy));
            favour_controller();
            let mut before = idle_ticks();
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let now = idle_ticks();
                set_all(if now > before { Policy::Idle } else { FAVOURED });
                before = now;
            }
            set_all(FAVOURED);
        };
        Self { stop, thread: std::thread::Builder::new().spawn(follow_idle_time).ok() }
    }
}

impl Drop for GiveWay {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn favoured_threads() -> Vec<Pid> {
    let tasks = Process::myself().and_then(|own| own.tasks()).into_iter().flatten().flatten();
    // If the user has chosen the same niceness, this thread has it too, and must keep it.
    let is_favoured = |it: &Pid| niceness(*it) == NICENESS && *it != rustix::thread::gettid();
    tasks.filter_map(|task| Pid::from_raw(task.tid)).filter(is_favoured).collect()
}

/// Of the cores that this process may use.
fn idle_ticks() -> Option<u64> {
    let (allowed, cores) = (sched_getaffinity(None).ok()?, KernelStats::current().ok()?.cpu_time);
    let own = (0..CpuSet::MAX_CPU).zip(cores).filter(|(core, _)| allowed.is_set(*core));
    Some(own.map(|(_, time)| time.idle).sum())
}
