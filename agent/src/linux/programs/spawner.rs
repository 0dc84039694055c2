//! Starts processes, signals them by group, and tells when and how each has ended.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use paddlebench_control::{Ending, POD_VARIABLE, TerminalSize};
use paddlebench_netcode::Time;
use paddlebench_orphans::{TAG, owner, process};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::oneshot;

use super::launcher::{Launcher, Order};
use super::login::Login;
use super::terminal;
use crate::clock;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

/// Marks every process of a group, including those that leave their process group.
const GROUP_VARIABLE: &str = "PADDLEBENCH_GROUP";

/// How to start a process.
#[derive(Clone)]
pub(super) struct ProcessSpec {
    pub(super) command: Vec<OsString>,
    pub(super) base_env: Option<Vec<(OsString, OsString)>>,
    pub(super) env: Vec<(String, String)>,
    pub(super) folder: PathBuf,
    pub(super) group: u32,
    pub(super) terminal: Option<TerminalSize>,
    pub(super) is_line_buffered: bool,
    /// Those that count as 0.
    pub(super) exit_codes: Vec<i32>,
}

pub(super) struct Process {
    /// It leads a process group of its own.
    pub(super) id: Pid,
    pub(super) stdin: Option<ChildStdin>,
    pub(super) stdout: Option<ChildStdout>,
    pub(super) stderr: Option<ChildStderr>,
    /// Our end of its terminal, if it has one.
    pub(super) terminal: Option<OwnedFd>,
    pub(super) exit: oneshot::Receiver<Exit>,
}

pub(super) struct Exit {
    pub(super) ending: Ending,
    pub(super) at: Time,
    /// Whether a fault killed it.
    pub(super) is_planned: bool,
}

/// Clones share one list of processes.
#[derive(Clone)]
pub(crate) struct Spawner(Arc<Mutex<State>>);

/// What a child of the agent had used when it ended, with the children that it waited for.
pub(crate) struct Reaped {
    pub(crate) id: i32,
    /// `None` for an orphan.
    pub(crate) group: Option<u32>,
    pub(crate) cpu: Duration,
    /// The kernel counts the agent's own peak in, as that of the process before its `exec`.
    pub(crate) peak_memory: u64,
}

struct State {
    agent: String,
    /// The user that programs run as, if not the agent's.
    login: Option<Login>,
    /// Only on a host that has a service.
    launcher: Option<Launcher>,
    /// By process id.
    children: BTreeMap<i32, Child>,
    /// Kept only while someone takes them.
    reaped: Option<Vec<Reaped>>,
}

struct Child {
    group: u32,
    is_killed: bool,
    exit_codes: Vec<i32>,
    ended: oneshot::Sender<Exit>,
}

impl Spawner {
    pub(super) fn new() -> Self {
        let state = State {
            agent: owner::this_process(),
            login: None,
            launcher: None,
            children: BTreeMap::new(),
            reaped: None,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    pub(super) fn run_as_login_user(&self) {
        self.state().login = Login::find();
    }

    /// Has all programs run in the container of this host's service.
    pub(super) async fn use_launcher(&self) -> io::Result<()> {
        let launcher = Launcher::connect().await?;
        self.state().launcher = Some(launcher);
        Ok(())
    }

    /// See [`Launcher::folders`].
    pub(super) fn service_folders(&self) -> Option<[PathBuf; 2]> {
        self.state().launcher.as_ref().map(Launcher::folders)
    }

    /// The user and group that programs run as, if not the agent's.
    pub(super) fn user(&self) -> Option<(u32, u32)> {
        let state = self.state();
        state
            .launcher
            .as_ref()
            .map(Launcher::user)
            .or(state.login.as_ref().map(|login| (login.user, login.group)))
    }

    pub(super) fn spawn(&self, spec: &ProcessSpec) -> io::Result<Process> {
        let state = &mut *self.state();
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let Streams { theirs, stdin, stdout, stderr, terminal } = Streams::open(spec)?;
        let plain = terminal::PLAIN_VARIABLES.into_iter().filter(|_| spec.is_line_buffered);
        let marks = [
            (TAG.to_owned(), state.agent.clone()),
            (GROUP_VARIABLE.to_owned(), state.mark(spec.group)),
        ];
        let env = plain
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .chain(spec.env.iter().cloned())
            .chain(marks);
        let order = Order {
            command: spec.command.clone(),
            env: env.collect(),
            has_terminal: terminal.is_some(),
        };
        let prepare = |command: &mut Command| {
            if let Some(variables) = &spec.base_env {
                command.env_clear().envs(variables.iter().cloned());
            }
            command.env_remove(POD_VARIABLE).current_dir(&spec.folder);
            state.login.as_mut().map_or(Ok(()), |login| login.apply_to(command))
        };
        // `reap` waits for it.
        let id = match &mut state.launcher {
            Some(launcher) => launcher.start(&order, theirs)?,
            None => Pid::from_child(&order.start(theirs, prepare)?),
        };
        let (ended, exit) = oneshot::channel();
        state.children.insert(
            id.as_raw_pid(),
            Child {
                group: spec.group,
                is_killed: false,
                exit_codes: spec.exit_codes.clone(),
                ended,
            },
        );
        Ok(Process {
            id,
            stdin: Some(ChildStdin::from_std(stdin.into())?),
            stdout: Some(ChildStdout::from_std(stdout.into())?),
            stderr: stderr.map(|it| ChildStderr::from_std(it.into())).transpose()?,
            terminal,
            exit,
        })
    }

    /// Waits for every child that has ended, and passes its id to `forget`. The agent is a
    /// subreaper, so besides the programs those are all the orphans that they leave.
    pub(super) fn reap(&self, mut forget: impl FnMut(u32)) {
        while let Some((status, mut reaped)) = wait_for_any() {
            forget(reaped.id as u32);
            let state = &mut *self.state();
            let child = state.children.remove(&reaped.id);
            reaped.group = child.as_ref().map(|child| child.group);
            if let Some(kept) = &mut state.reaped {
                kept.push(reaped);
            }
            if let Some(child) = child {
                let signal = Ending::Signal(status.signal().unwrap_or(0));
                let ending = status.code().map_or(signal, |code| {
                    Ending::Code(if child.exit_codes.contains(&code) { 0 } else { code })
                });
                let _ = child.ended.send(Exit {
                    ending,
                    at: clock::now(),
                    is_planned: child.is_killed,
                });
            }
        }
    }

    /// The children that have ended since the last call. `keeps_on` says whether another follows.
    pub(crate) fn take_reaped(&self, keeps_on: bool) -> Vec<Reaped> {
        std::mem::replace(&mut self.state().reaped, keeps_on.then(Vec::new)).unwrap_or_default()
    }

    /// The group of one of the agent's children, which may be an orphan.
    pub(crate) fn group_of(&self, id: i32) -> Option<u32> {
        let own = self.state().children.get(&id).map(|child| child.group);
        own.or_else(|| {
            process::variable(id as u32, GROUP_VARIABLE)?.rsplit_once('.')?.1.parse().ok()
        })
    }

    /// Signals every process of a group. Deaths by SIGKILL then count as planned.
    pub(super) fn signal_group(&self, group: u32, signal: Signal) {
        let state = &mut *self.state();
        for (id, child) in state.children.iter_mut().filter(|(_, child)| child.group == group) {
            child.is_killed |= signal == Signal::KILL;
            let _ = Pid::from_raw(*id).map(|id| kill_process_group(id, signal));
        }
        let mark = Some(state.mark(group));
        for pid in process::others() {
            if process::variable(pid, GROUP_VARIABLE) == mark {
                let _ = Pid::from_raw(pid as i32).map(|id| kill_process(id, signal));
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A new process's stdin, stdout and stderr, and our ends of them.
struct Streams {
    theirs: [OwnedFd; 3],
    stdin: OwnedFd,
    stdout: OwnedFd,
    stderr: Option<OwnedFd>,
    terminal: Option<OwnedFd>,
}

impl Streams {
    fn open(spec: &ProcessSpec) -> io::Result<Self> {
        if let Some(size) = spec.terminal {
            let (ours, theirs) = terminal::open()?;
            terminal::resize(&ours, size)?;
            let theirs = [theirs.try_clone()?, theirs.try_clone()?, theirs];
            return Ok(Self {
                theirs,
                stdin: ours.try_clone()?,
                stdout: ours.try_clone()?,
                stderr: None,
                terminal: Some(ours),
            });
        }
        let pipe = || rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC);
        let ((their_stdin, stdin), (stderr, their_stderr)) = (pipe()?, pipe()?);
        let (stdout, their_stdout) =
            if spec.is_line_buffered { terminal::open_raw()? } else { pipe()? };
        Ok(Self {
            theirs: [their_stdin, their_stdout, their_stderr],
            stdin,
            stdout,
            stderr: Some(stderr),
            terminal: None,
        })
    }
}

impl State {
    fn mark(&self, group: u32) -> String {
        format!("{}.{group}", self.agent)
    }
}

/// Takes a child that has ended, if there is one. Only `wait4` says what it used.
#[allow(unsafe_code)]
fn wait_for_any() -> Option<(ExitStatus, Reaped)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, and both pointers outlive the call.
    let (id, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), usage)
    };
    let time = |it: libc::timeval| Duration::new(it.tv_sec as u64, it.tv_usec as u32 * 1000);
    let (cpu, peak_memory) =
        (time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss as u64 * 1024);
    (id > 0).then(|| (ExitStatus::from_raw(status), Reaped { id, group: None, cpu, peak_memory }))
}
