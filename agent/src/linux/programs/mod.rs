//! Runs the user's programs on this host. None outlives the agent.

mod artifacts;
mod backlog;
mod calls;
pub(crate) mod children;
mod files;
mod interference;
mod job;
pub(crate) mod launcher;
mod layers;
mod login;
mod opened;
mod preexisting;
mod ready;
mod relay;

mod reports;
mod spawner;
mod terminal;
mod workspace;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use paddlebench_control::{
    Fault, FilePart, Job, OpenedFiles, Outbound, REPORT_VARIABLE, Reply, SCRATCH_VARIABLE,
    ToProgram, WorkFolder,
};
use paddlebench_model::FaultAction;
use paddlebench_netcode::Time;
use rustix::process::Signal;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use self::files::Files;
use self::interference::Interference;
use self::job::{Condition, JobTask, Reporter};
use self::preexisting::PreexistingChildren;
use self::reports::ReportPipe;
use self::spawner::{ProcessSpec, Spawner};
use self::workspace::Workspace;
use crate::clock;

pub(crate) use self::spawner::group_of_orphan;

/// Held while a host ends the programs, so that no other goes on before they are gone.
static ENDING: Mutex<()> = Mutex::new(());

pub(crate) struct Programs {
    replies: Outbound<Reply>,
    jobs: BTreeMap<u32, JobHandle>,
    /// The faults that are still to come, in order.
    faults: Vec<Fault>,
    /// It comes first, since it has to be dropped before the files.
    workspace: Option<Workspace>,
    files: Option<Files>,
    /// Whether the agent has a mount namespace of its own.
    pub(crate) may_mount: bool,
    spawner: Spawner,
    pub(crate) interference: Interference,
    preexisting_children: PreexistingChildren,
}

struct JobHandle {
    group: u32,
    orders: mpsc::UnboundedSender<ToProgram>,
    condition: watch::Sender<Condition>,
    task: JoinHandle<()>,
}

impl Programs {
    pub(crate) fn new(replies: Outbound<Reply>) -> Self {
        Self {
            replies,
            jobs: BTreeMap::new(),
            faults: Vec::new(),
            workspace: None,
            files: None,
            may_mount: false,
            spawner: Spawner::new(),
            interference: Interference::default(),
            preexisting_children: PreexistingChildren::find(),
        }
    }

    pub(crate) fn run_as_login_user(&mut self) {
        self.spawner.run_as_login_user();
    }

    /// Does nothing on a host that has no service.
    pub(crate) async fn connect_to_service(&self) -> io::Result<()> {
        match std::env::var_os(paddlebench_control::CONTAINER_VARIABLE) {
            Some(_) => self.spawner.use_launcher().await,
            None => Ok(()),
        }
    }

    pub(super) fn as_subject(&self) -> super::usage::Subject {
        super::usage::Subject::Programs(self.preexisting_children.0.clone())
    }

    pub(crate) fn check_terminal() -> io::Result<()> {
        terminal::open().map(drop)
    }

    pub(crate) fn upload(&mut self, part: &FilePart) -> Result<(), String> {
        let written = self.files().and_then(|files| files.write(part));
        written.map_err(|error| format!("cannot store {}: {error}", part.path.display()))
    }

    pub(crate) async fn open_workspace(
        &mut self,
        wanted: paddlebench_control::Workspace,
    ) -> io::Result<()> {
        let mut pairs = Vec::new();
        for layer in wanted.layers {
            let target = self.find(&layer.over)?;
            pairs.push((layer.shows.unwrap_or(target.clone()), target));
        }
        if !pairs.is_empty() {
            self.files()?;
        }
        self.workspace =
            Some(Workspace::open(pairs, wanted.watch, self.files.as_ref(), self.may_mount).await?);
        Ok(())
    }

    pub(crate) fn opened_files(&mut self) -> OpenedFiles {
        self.workspace.as_mut().map(Workspace::opened_files).unwrap_or_default()
    }

    pub(crate) fn next_artifact(&mut self) -> Result<Option<FilePart>, String> {
        let part = self.workspace.as_mut().map_or(Ok(None), Workspace::next_artifact);
        part.map_err(|error| format!("cannot read an artifact: {error}"))
    }

    pub(crate) fn handle(&mut self, number: u32, message: ToProgram) {
        match message {
            ToProgram::Start(job) => self.start(number, *job),
            order => _ = self.jobs.get(&number).map(|job| job.orders.send(order)),
        }
    }

    /// Replaces the faults that are still to come, and applies those that are due.
    pub(crate) fn set_faults(&mut self, faults: Vec<Fault>) {
        self.faults = faults;
        self.faults.sort_by_key(|fault| fault.at);
        self.handle_timeout();
    }

    /// When the next fault is due.
    pub(crate) fn poll_timeout(&self) -> Option<Time> {
        self.faults.first().map(|fault| fault.at)
    }

    pub(crate) fn handle_timeout(&mut self) {
        while self.poll_timeout().is_some_and(|due| due <= clock::now()) {
            let Fault { group, action, .. } = self.faults.remove(0);
            tracing::info!(group, ?action, "applying a fault");
            let (signal, condition) = match action {
                FaultAction::Kill => (Signal::KILL, Condition::Killed),
                FaultAction::Restart => (Signal::KILL, Condition::Running),
                FaultAction::Pause => (Signal::STOP, Condition::Paused),
                FaultAction::Resume => (Signal::CONT, Condition::Running),
            };
            for job in self.jobs.values().filter(|job| job.group == group) {
                if signal == Signal::KILL || *job.condition.borrow() != Condition::Killed {
                    job.condition.send_replace(condition);
                }
            }
            self.spawner.signal_group(group, signal);
        }
    }

    pub(crate) fn reap(&mut self) {
        children::reap(|ended| self.preexisting_children.forget(ended));
    }

    /// It ends the processes of all the agent's hosts, which one search then finds.
    pub(crate) fn end_all(&mut self) {
        for job in std::mem::take(&mut self.jobs).into_values() {
            job.task.abort();
        }
        self.faults.clear();
        let _ending = ENDING.lock().unwrap_or_else(PoisonError::into_inner);
        if children::take_has_adopted() {
            self.preexisting_children.end_other_descendants();
        }
    }

    /// Call it after [`Self::end_all`], once nothing is timed any more.
    pub(crate) async fn close_workspace(&mut self) {
        if let Some(workspace) = self.workspace.take() {
            workspace.close().await;
        }
        if let Some(files) = &self.files {
            files.remove_scratch_folders();
        }
    }

    fn start(&mut self, number: u32, mut job: Job) {
        let reporter = Reporter { number, replies: self.replies.downgrade() };
        let reports = job.report_bytes.and_then(|bytes| self.create_report_pipe(&reporter, bytes));
        let spec = match self.prepare(number, &mut job, reports.as_ref()) {
            Ok(spec) => spec,
            Err(error) => return reporter.not_started(&error),
        };
        let (orders, order_queue) = mpsc::unbounded_channel();
        let condition = watch::Sender::new(Condition::Running);
        let task = JobTask {
            spec,
            spawner: self.spawner.clone(),
            reporter,
            orders: order_queue,
            condition: condition.subscribe(),
            interference: job.is_measured.then(|| self.interference.clone()),
            reports,
        };
        let task = match job.calls {
            Some(schedule) => tokio::spawn(task.run_calls(schedule)),
            None => tokio::spawn(task.run(job.start, job.ready)),
        };
        self.jobs.retain(|_, job| !job.task.is_finished());
        self.jobs.insert(number, JobHandle { group: job.group, orders, condition, task });
    }

    fn find(&mut self, folder: &WorkFolder) -> io::Result<PathBuf> {
        match folder {
            WorkFolder::Agents => std::env::current_dir(),
            WorkFolder::At(path) => Ok(path.clone()),
            WorkFolder::Uploaded(number) => Ok(self.files()?.folder(*number)),
        }
    }

    /// A program may well never use it, so it runs without one too.
    fn create_report_pipe(&mut self, reporter: &Reporter, bytes: usize) -> Option<ReportPipe> {
        let (number, interference) = (reporter.number, self.interference.clone());
        let folder = self.files().and_then(|it| it.create_scratch_folder(&format!("{number}r")));
        let pipe =
            folder.and_then(|it| ReportPipe::create(&it, bytes, interference, reporter.clone()));
        pipe.inspect_err(|error| tracing::warn!("no pipe for reports: {error}")).ok()
    }

    fn prepare(
        &mut self,
        number: u32,
        job: &mut Job,
        reports: Option<&ReportPipe>,
    ) -> io::Result<ProcessSpec> {
        let [root, mut folder] = match self.spawner.service_folders() {
            Some(folders) => folders,
            None => ["/".into(), self.find(&job.folder)?],
        };
        let scratch =
            job.is_measured.then(|| self.files()?.create_scratch_folder(&number.to_string()));
        // A program may well never use it.
        let scratch = scratch.and_then(|it| it.inspect_err(|error| tracing::warn!("{error}")).ok());
        if let Some(workspace) = &mut self.workspace {
            folder = workspace.admit(job, number, [&root, &folder], scratch.as_deref());
        }
        for (variable, path) in
            [(SCRATCH_VARIABLE, scratch.as_ref()), (REPORT_VARIABLE, reports.map(|it| &it.path))]
        {
            if let Some(path) = path {
                job.set_variable(variable, &path.to_string_lossy());
            }
        }
        let (command, env) = (job.command.clone(), job.env.clone());
        Ok(ProcessSpec {
            command,
            base_env: job.base_env.take(),
            env,
            folder,
            group: job.group,
            terminal: job.terminal,
            is_line_buffered: job.is_line_buffered,
            exit_codes: job.exit_codes.clone(),
        })
    }

    fn files(&mut self) -> io::Result<&Files> {
        match &mut self.files {
            Some(files) => Ok(files),
            none => Ok(none.insert(Files::create(self.spawner.user(), &[])?)),
        }
    }
}

impl Drop for Programs {
    fn drop(&mut self) {
        self.end_all();
    }
}
