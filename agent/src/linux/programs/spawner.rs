//! Starts one host's processes, and signals them by group.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use paddlebench_control::{NAMESPACES_VARIABLE, POD_VARIABLE, TerminalSize};
use paddlebench_orphans::{TAG, owner, process};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::oneshot;

use super::children::{self, Exit};
use super::launcher::{Launcher, Order};
use super::login::Login;
use super::terminal;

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

/// Clones share their settings.
#[derive(Clone)]
pub(super) struct Spawner(Arc<Mutex<State>>);

struct State {
    agent: String,
    /// The user that programs run as, if not the agent's.
    login: Option<Login>,
    /// Only on a host that has a service.
    launcher: Option<Launcher>,
}

impl Spawner {
    pub(super) fn new() -> Self {
        let state = State { agent: owner::this_process(), login: None, launcher: None };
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
            command
                .env_remove(POD_VARIABLE)
                .env_remove(NAMESPACES_VARIABLE)
                .current_dir(&spec.folder);
            state.login.as_mut().map_or(Ok(()), |login| login.apply_to(command))
        };
        // `children::reap` waits for it.
        let id = match &mut state.launcher {
            Some(launcher) => launcher.start(&order, theirs)?,
            None => Pid::from_child(&order.start(theirs, prepare)?),
        };
        let exit = children::adopt(id, spec.group, spec.exit_codes.clone())?;
        Ok(Process {
            id,
            stdin: Some(ChildStdin::from_std(stdin.into())?),
            stdout: Some(ChildStdout::from_std(stdout.into())?),
            stderr: stderr.map(|it| ChildStderr::from_std(it.into())).transpose()?,
            terminal,
            exit,
        })
    }

    /// Signals every process of a group.
    pub(super) fn signal_group(&self, group: u32, signal: Signal) {
        children::signal(group, signal);
        let (mark, known) = (Some(self.state().mark(group)), children::groups());
        for pid in process::others().filter(|pid| !known.contains_key(&(*pid as i32))) {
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

/// The group of an orphan, if it has kept its environment.
pub(crate) fn group_of_orphan(id: i32) -> Option<u32> {
    process::variable(id as u32, GROUP_VARIABLE)?.rsplit_once('.')?.1.parse().ok()
}
