//! The user who logged in and started the agent through `sudo`. Root is needed only for shaping, so
//! programs run as that user again.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Gid, Uid};
use rustix::thread::{set_thread_gid, set_thread_groups, set_thread_uid};

pub(super) struct Login {
    name: String,
    pub(super) user: u32,
    pub(super) group: u32,
    groups: Option<Vec<Gid>>,
}

impl Login {
    /// `None` unless `sudo` started the agent.
    pub(super) fn find() -> Option<Self> {
        let id = |name| std::env::var(name).ok()?.parse().ok();
        let name = std::env::var("SUDO_USER").ok()?;
        Some(Self { name, user: id("SUDO_UID")?, group: id("SUDO_GID")?, groups: None })
    }

    pub(super) fn apply_to(&mut self, command: &mut Command) -> io::Result<()> {
        // The agent was started in the login's home.
        command.env("HOME", std::env::current_dir()?);
        command.env("USER", &self.name).env("LOGNAME", &self.name);
        let groups = match &self.groups {
            Some(groups) => groups.clone(),
            None => self.groups.insert(self.find_groups()?).clone(),
        };
        let (user, group) = (Uid::from_raw(self.user), Gid::from_raw(self.group));
        // `Command::uid` would clear the supplementary groups.
        let drop_privileges = move || {
            set_thread_groups(&groups)?;
            set_thread_gid(group)?;
            Ok(set_thread_uid(user)?)
        };
        // SAFETY: the closure only makes system calls, and the child has a single thread.
        unsafe { command.pre_exec(drop_privileges) };
        Ok(())
    }

    /// The user's groups, from `id`, since a statically linked agent cannot use the machine's name
    /// services.
    fn find_groups(&self) -> io::Result<Vec<Gid>> {
        let unknown = |why| io::Error::other(format!("`id -G {}` failed: {why}", self.name));
        let output =
            Command::new("id").args(["-G", "--", &self.name]).stdin(Stdio::null()).output();
        let output = output.map_err(|error| unknown(error.to_string()))?;
        if !output.status.success() {
            return Err(unknown(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
        }
        let listed = String::from_utf8_lossy(&output.stdout);
        Ok(listed.split_whitespace().filter_map(|id| id.parse().ok()).map(Gid::from_raw).collect())
    }
}
