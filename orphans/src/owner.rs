//! Identifies the process that owns a run's resources, so that those of dead runs can be removed.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

/// An id for this process that no other has, at any time or on any machine.
pub fn this_process() -> String {
    let pid = std::process::id();
    format!("{}.{pid}.{}", process_table(), start_time(pid).unwrap_or_default())
}

/// Whether the process with this id still runs. `None` if it cannot be seen, as on another machine,
/// in another container, or on a system with no /proc.
pub fn is_alive(owner: &str) -> Option<bool> {
    let (pid, started) =
        owner.strip_prefix(&process_table())?.strip_prefix('.')?.split_once('.')?;
    let pid = pid.parse().ok()?;
    match start_time(pid) {
        _ if started.is_empty() => None,
        Some(time) => Some(time == started),
        // `hidepid` hides another user's process from /proc, but not from `kill`.
        None if is_anothers(pid) => None,
        None => Some(false),
    }
}

fn is_anothers(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::PERM))
}

fn process_table() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino());
    format!("{}.{namespace}", boot.split('-').next().unwrap_or_default())
}

/// A process id is used again, but never with the same start time.
fn start_time(pid: u32) -> Option<String> {
    Some(crate::process::status(pid)?.start_time.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_alive_dead_or_out_of_sight() {
        let me = this_process();
        assert_eq!(
            [&me, &format!("{me}0"), &format!("x{me}")].map(|owner| is_alive(owner)),
            [Some(true), Some(false), None]
        );
        let (without_start_time, _) = me.rsplit_once('.').unwrap();
        assert_eq!(is_alive(&format!("{without_start_time}.")), None);
    }
}
