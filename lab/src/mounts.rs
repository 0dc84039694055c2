//! Runs a command that sees some folders at other paths.

use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::own_program::helper_command;

/// A command that runs a shell script in `folder`, with each pair's first folder mounted on its second.
/// It needs Linux, and root or user namespaces.
pub fn script_with_mounts(
    script: &str,
    folder: &Path,
    mounts: &[[PathBuf; 2]],
) -> Result<std::process::Command, Error> {
    let mut command = helper_command("mounted")?.into_std();
    command.arg("--").arg(script).arg(folder).args(mounts.iter().flatten());
    Ok(command)
}

/// The helper's side. It returns only if it fails.
#[cfg(all(target_os = "linux", not(portable)))]
#[allow(unsafe_code)]
pub(crate) fn run(script: &str, folder: &Path, mounts: &[PathBuf]) -> std::io::Result<()> {
    use std::fs;
    use std::os::unix::process::CommandExt;

    use rustix::mount::{MountPropagationFlags, mount_bind_recursive, mount_change};
    use rustix::process::{getegid, geteuid};
    use rustix::thread::{UnshareFlags, unshare_unsafe};

    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: only unsharing the file table is unsafe, and that flag is not given.
    let unshare = |flags| unsafe { unshare_unsafe(flags) };
    if unshare(UnshareFlags::NEWNS).is_err() {
        unshare(UnshareFlags::NEWNS | UnshareFlags::NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Otherwise the mounts would spread to the machine.
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    for pair in mounts.chunks_exact(2) {
        mount_bind_recursive(&pair[0], &pair[1])?;
    }
    Err(std::process::Command::new("sh")
        .args(["-ec", script])
        .current_dir(folder)
        .env("PWD", folder)
        .exec())
}
