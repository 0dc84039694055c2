//! Finding all that programs started. A daemon leaves its process group, but not its environment.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use crate::owner;

/// Holds the agent that a process comes from.
pub(super) const TAG: &str = "PADDLEBENCH_AGENT";
pub(super) const FOLDER_PREFIX: &str = "paddlebench-files-";
/// A process may fork between being listed and being killed.
const ROUNDS: usize = 20;

/// Removes the programs and the files of agents that have died, and says what that was.
pub fn end_strays() -> Vec<String> {
    let is_dead = |agent: &str| owner::is_alive(agent) == Some(false);
    let mut removed =
        Vec::from_iter(end_tagged(is_dead).then(|| "a dead run's programs".to_owned()));
    for entry in temporary_folders().flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name();
        if name.to_str().and_then(|name| name.strip_prefix(FOLDER_PREFIX)).is_some_and(is_dead) {
            removed
                .extend(fs::remove_dir_all(entry.path()).map(|()| "a dead run's files".to_owned()));
        }
    }
    removed
}

pub(super) fn temporary_folders() -> impl Iterator<Item = PathBuf> {
    [std::env::temp_dir()].into_iter().chain(["/var/tmp", "/dev/shm"].map(PathBuf::from))
}

/// Says whether there were any.
pub(super) fn end_tagged(is_wanted: impl Fn(&str) -> bool) -> bool {
    let end = |entry: fs::DirEntry| {
        let pid = entry
            .file_name()
            .to_str()?
            .parse::<u32>()
            .ok()
            .filter(|pid| *pid != std::process::id())?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        let mut variables = environment.split(|byte| *byte == 0);
        let tag = variables
            .find_map(|variable| variable.strip_prefix(TAG.as_bytes())?.strip_prefix(b"="))?;
        is_wanted(str::from_utf8(tag).ok()?).then_some(())?;
        kill_process(Pid::from_raw(pid as i32)?, Signal::KILL).ok()
    };
    let round = |_: &usize| {
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(end).count() > 0
    };
    (0..ROUNDS).take_while(round).count() > 0
}
