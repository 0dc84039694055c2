//! Finds and removes the programs and the files of runs that have died. A program is recognised by
//! a variable that it inherits from its agent. It reads `/proc`, and finds nothing without one.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

pub mod owner;
pub mod process;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};

/// The environment variable that holds the owner id of a program's agent.
pub const TAG: &str = "PADDLEBENCH_AGENT";
/// Followed by an owner id, it names an agent's temporary folder. Anything may follow that after a `+`.
pub const FOLDER_PREFIX: &str = "paddlebench-files-";
/// Killing is repeated up to this often, because a process may fork between being listed and being
/// killed.
const ROUNDS: usize = 20;

/// Removes the programs and the files of agents that have died, and says what that was.
pub fn remove_orphans() -> Vec<String> {
    let is_dead = |agent: &str| owner::is_alive(agent) == Some(false);
    let mut removed = Vec::from_iter(
        kill_all(|pid| process::variable(pid, TAG).is_some_and(|agent| is_dead(&agent)))
            .then(|| "a dead run's programs".to_owned()),
    );
    for entry in temporary_folders().flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name();
        if name
            .to_str()
            .and_then(|name| name.strip_prefix(FOLDER_PREFIX)?.split('+').next())
            .is_some_and(is_dead)
        {
            removed.extend(remove_folder(&entry.path()).map(|()| "a dead run's files".to_owned()));
        }
    }
    removed
}

/// Removes a folder, also where a program or an overlay has left parts of it that cannot be entered.
pub fn remove_folder(path: &Path) -> std::io::Result<()> {
    fn open_up(folder: &Path) {
        let _ = fs::set_permissions(folder, PermissionsExt::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_type().is_ok_and(|it| it.is_dir()))
            .for_each(|it| open_up(&it.path()));
    }
    fs::remove_dir_all(path).or_else(|error| {
        if !path.symlink_metadata()?.is_dir() {
            return Err(error);
        }
        open_up(path);
        fs::remove_dir_all(path)
    })
}

/// Where an agent may keep its files, in order of preference.
pub fn temporary_folders() -> impl Iterator<Item = PathBuf> {
    [std::env::temp_dir()].into_iter().chain(["/var/tmp", "/dev/shm"].map(PathBuf::from))
}

/// Kills every process that `is_wanted` selects, and returns whether there were any.
pub fn kill_all(is_wanted: impl Fn(u32) -> bool) -> bool {
    let end = |pid: u32| {
        kill_process(Pid::from_raw(pid as i32).filter(|_| is_wanted(pid))?, Signal::KILL).ok()
    };
    let round = |_: &usize| process::others().filter_map(end).count() > 0;
    (0..ROUNDS).take_while(round).count() > 0
}
