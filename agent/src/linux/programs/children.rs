//! The processes that the agent has started, on all its hosts, and how each has ended.
//!
//! Each thread waits for the processes that it started. Orphans go to the main thread, since the agent
//! is a subreaper.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use paddlebench_control::Ending;
use paddlebench_netcode::Time;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, kill_process_group, pidfd_open};
use tokio::io::unix::AsyncFd;
use tokio::sync::oneshot;

use crate::clock;

static CHILDREN: Mutex<Children> = Mutex::new(Children {
    running: BTreeMap::new(),
    reaped: None,
    networks: BTreeMap::new(),
    has_adopted: false,
});

struct Children {
    /// By process id.
    running: BTreeMap<i32, Child>,
    /// Kept only while someone takes them.
    reaped: Option<Vec<Reaped>>,
    has_adopted: bool,
    /// By network namespace, the group of all that was started there. It is `None` if there were several.
    networks: BTreeMap<PathBuf, Option<u32>>,
}

struct Child {
    /// Hosts that share an agent have no group in common.
    group: u32,
    is_killed: bool,
    /// Those that count as 0.
    exit_codes: Vec<i32>,
    ended: oneshot::Sender<Exit>,
}

pub(super) struct Exit {
    pub(super) ending: Ending,
    pub(super) at: Time,
    /// Whether a fault killed it.
    pub(super) is_planned: bool,
}

/// What a child of the agent had used when it ended, with the children that it waited for.
pub(crate) struct Reaped {
    pub(crate) id: i32,
    /// `None` for an orphan.
    pub(crate) group: Option<u32>,
    pub(crate) cpu: Duration,
    /// The kernel counts the agent's own peak in, as that of the process before its `exec`.
    pub(crate) peak_memory: u64,
}

pub(super) fn is_main_thread() -> bool {
    rustix::thread::gettid() == getpid()
}

/// Takes charge of a process that the calling thread has just started.
pub(super) fn adopt(
    id: Pid,
    group: u32,
    exit_codes: Vec<i32>,
) -> io::Result<oneshot::Receiver<Exit>> {
    let (ended, exit) = oneshot::channel();
    children()
        .running
        .insert(id.as_raw_pid(), Child { group, is_killed: false, exit_codes, ended });
    children().has_adopted = true;
    // Only the main thread listens for SIGCHLD, which would wake every host for each process.
    if !is_main_thread() {
        if let Ok(network) = std::fs::read_link("/proc/thread-self/ns/net") {
            children().networks.entry(network).or_insert(Some(group)).take_if(|it| *it != group);
        }
        let handle = pidfd_open(id, PidfdFlags::empty()).map_err(|error| {
            io::Error::other(format!("a shared agent needs Linux 5.3, or else `--pack 1`: {error}"))
        })?;
        // SAFETY: an `OwnedFd` stays open and the same for as long as it is registered.
        let handle = unsafe { AsyncFd::register(handle) }?;
        tokio::spawn(async move { handle.readable().await.map(|_| reap(drop)) });
    }
    Ok(exit)
}

/// Whether any process has been started since the last call.
pub(super) fn take_has_adopted() -> bool {
    std::mem::take(&mut children().has_adopted)
}

/// Waits for every child of the calling thread that has ended, and passes its id to `forget`.
pub(super) fn reap(mut forget: impl FnMut(u32)) {
    while let Some((status, mut reaped)) = wait_for_any() {
        forget(reaped.id as u32);
        let children = &mut *children();
        let child = children.running.remove(&reaped.id);
        reaped.group = child.as_ref().map(|child| child.group);
        if let Some(kept) = &mut children.reaped {
            kept.push(reaped);
        }
        if let Some(child) = child {
            let signal = Ending::Signal(status.signal().unwrap_or(0));
            let ending = status.code().map_or(signal, |code| {
                Ending::Code(if child.exit_codes.contains(&code) { 0 } else { code })
            });
            let _ =
                child.ended.send(Exit { ending, at: clock::now(), is_planned: child.is_killed });
        }
    }
}

/// The children that have ended since the last call. `keeps_on` says whether another follows.
pub(crate) fn take_reaped(keeps_on: bool) -> Vec<Reaped> {
    std::mem::replace(&mut children().reaped, keeps_on.then(Vec::new)).unwrap_or_default()
}

/// The group of each running child that is no orphan, by process id.
pub(crate) fn groups() -> BTreeMap<i32, u32> {
    children().running.iter().map(|(id, child)| (*id, child.group)).collect()
}

/// In a shared agent, the group of the host that this process is on, if it has only one.
pub(crate) fn only_group_beside(process: i32) -> Option<u32> {
    let network = std::fs::read_link(format!("/proc/{process}/ns/net")).ok()?;
    *children().networks.get(&network)?
}

/// Signals the process groups that a group's children lead. Deaths by SIGKILL then count as planned.
pub(super) fn signal(group: u32, signal: Signal) {
    for (id, child) in children().running.iter_mut().filter(|(_, child)| child.group == group) {
        child.is_killed |= signal == Signal::KILL;
        let _ = Pid::from_raw(*id).map(|id| kill_process_group(id, signal));
    }
}

fn children() -> MutexGuard<'static, Children> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Only `wait4` says what a child used.
fn wait_for_any() -> Option<(ExitStatus, Reaped)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, and both pointers outlive the call.
    let (id, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WNOTHREAD, &mut usage), usage)
    };
    let time = |it: libc::timeval| Duration::new(it.tv_sec as u64, it.tv_usec as u32 * 1000);
    let (cpu, peak_memory) =
        (time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss as u64 * 1024);
    (id > 0).then(|| (ExitStatus::from_raw(status), Reaped { id, group: None, cpu, peak_memory }))
}
