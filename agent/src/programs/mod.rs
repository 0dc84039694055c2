//! Runs the user's programs on this host. None outlives the agent.

mod files;
mod process;
mod strays;

use std::collections::BTreeMap;
use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use self::files::Files;
pub use self::strays::end_strays;
use crate::control::{
    Ending, FilePart, FromProgram, Launch, Outbound, Reply, ToProgram, WorkFolder,
};
use crate::owner;

pub(crate) struct Programs {
    replies: Outbound<Reply>,
    running: BTreeMap<u32, mpsc::UnboundedSender<ToProgram>>,
    files: Option<Files>,
    /// Whom they run as, if not as the agent.
    user: Option<(u32, u32)>,
    has_launched: bool,
    bystanders: strays::Bystanders,
}

impl Programs {
    pub(crate) fn new(replies: Outbound<Reply>) -> Self {
        Self {
            replies,
            running: BTreeMap::new(),
            files: None,
            user: None,
            has_launched: false,
            bystanders: strays::Bystanders::find(),
        }
    }

    /// `sudo` was asked for to shape links, not to run programs.
    pub(crate) fn run_as_login_user(&mut self) {
        let id = |name| std::env::var(name).ok()?.parse().ok();
        self.user = id("SUDO_UID").zip(id("SUDO_GID"));
    }

    pub(crate) fn upload(&mut self, part: &FilePart) -> Result<(), String> {
        let mut write = || match &mut self.files {
            Some(files) => files.write(part),
            none => none.insert(Files::create(self.user)?).write(part),
        };
        write().map_err(|error| format!("cannot store {}: {error}", part.path.display()))
    }

    pub(crate) fn handle(&mut self, number: u32, order: ToProgram) {
        let ToProgram::Launch(launch) = order else {
            return drop(self.running.get(&number).map(|program| program.send(order)));
        };
        // A program's task must not keep the control channel open.
        let replies = self.replies.downgrade();
        let tell = move |news| {
            if let Some(replies) = replies.upgrade() {
                let _ = replies.send(Reply::Program(number, news));
            }
        };
        self.has_launched = true;
        match self.spawn(&launch) {
            Ok(child) => {
                let (orders, inbox) = mpsc::unbounded_channel();
                self.running.retain(|_, program| !program.is_closed());
                self.running.insert(number, orders);
                tokio::spawn(process::attend(child, launch.batched, inbox, tell));
            }
            Err(error) => {
                let not_found = error.kind() == io::ErrorKind::NotFound;
                tell(FromProgram::Ended(Ending::NotStarted {
                    not_found,
                    cause: error.to_string(),
                }));
            }
        }
    }

    pub(crate) fn end_all(&mut self) {
        self.running.clear();
        if std::mem::take(&mut self.has_launched) {
            self.bystanders.end_other_descendants();
        }
    }

    fn spawn(&self, launch: &Launch) -> io::Result<Child> {
        let (program, arguments) = launch.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let mut command = Command::new(program);
        command.env_remove(crate::POD_VARIABLE);
        if let Some((user, group)) = self.user {
            // The agent was started in the login's home.
            command.uid(user).gid(group).env("HOME", std::env::current_dir()?);
            command.envs(
                std::env::var("SUDO_USER")
                    .iter()
                    .flat_map(|name| [("USER", name), ("LOGNAME", name)]),
            );
        }
        command
            .args(arguments)
            .envs(launch.env.iter().cloned())
            .env(strays::TAG, owner::this_process());
        match (&launch.folder, &self.files) {
            (WorkFolder::At(path), _) => _ = command.current_dir(path),
            (WorkFolder::Uploaded(number), Some(files)) => {
                _ = command.current_dir(files.folder(*number))
            }
            _ => {}
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.process_group(0).kill_on_drop(true).spawn()
    }
}

impl Drop for Programs {
    fn drop(&mut self) {
        self.end_all();
    }
}
