//! Work that gets only the CPU time that no test wants: emulated guests, and loops that keep a CPU awake.

use std::env;
use std::process::Command;

use super::Running;

/// The path of a lock file, less the number of its CPU. A guest holds one, so that a spinner leaves it that CPU.
const CPU_LOCK: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/idle-cpu-");

/// Runs a script that gives way to any other process, and ends with the test however that ends.
fn command(script: &str) -> Command {
    let mut command = Command::new("setsid");
    // The kernel may share CPUs out between sessions before it looks at a process's priority, so the
    // script gets a session of its own, with the least share.
    let script = format!("echo 19 >/proc/self/autogroup || true\n{script}");
    command.args(["setpriv", "--pdeathsig", "KILL", "chrt", "--idle", "0", "sh", "-ec", &script]);
    command
}

/// The command for a script that keeps one CPU busy for long.
pub(super) fn background(script: &str) -> Command {
    let cpu = env::var("NEXTEST_TEST_GROUP_SLOT").unwrap_or_default();
    command(&format!("exec 9>'{CPU_LOCK}{cpu}'; flock --shared 9\n{script}"))
}

/// A busy hypervisor takes milliseconds to wake a virtual CPU that has halted. This loop keeps one
/// running. It waits while a guest holds the CPU's lock, since the guest then does the same.
pub(super) fn spinner(cpu: usize) -> Running {
    Running::start(command(&format!(
        "while flock '{CPU_LOCK}{cpu}' true; do n=0; while [ $((n += 1)) -lt 50000 ]; do :; done; done"
    )))
}
