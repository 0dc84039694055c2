//! Asks the `git` command about the user's checkout.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use paddlebench_results::Origin;

/// A git hook is started with these, and they would point every command at the user's own index.
pub(crate) const REPOSITORY_VARIABLES: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// A command that runs in `folder` and sees the repository that is there.
pub(crate) fn command_in(folder: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    // Without the variable, even `git status` writes to the index.
    command.current_dir(folder).stdin(Stdio::null()).env("GIT_OPTIONAL_LOCKS", "0");
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command
}

/// Runs git with no hooks, and returns its output, or else its message.
pub(crate) fn output(folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, String> {
    let mut git = command_in(folder, "git");
    let output = git.args(["-c", "core.hooksPath=/dev/null"]).args(arguments).output();
    let output = output.map_err(|error| format!("cannot run git: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim().to_owned());
    }
    Ok(output.stdout)
}

pub(crate) fn text(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&output(folder, arguments)?).trim().to_owned())
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The state of the checkout that `folder` is in, or nothing if it is in none.
pub(crate) fn origin(folder: &Path) -> Origin {
    let origin = origin_of_commit(folder, "HEAD");
    if origin.commit.is_none() {
        return origin;
    }
    // CI systems check a commit out, and name its branch in a variable.
    let named_by_ci = ["GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|branch| !branch.is_empty()));
    let changes = output(folder, &["status", "--porcelain", "--untracked-files=no"]);
    Origin {
        branch: text(folder, &["symbolic-ref", "--short", "HEAD"]).ok().or(named_by_ci),
        dirty: changes.ok().map(|changes| !changes.is_empty()),
        ..origin
    }
}

pub(crate) fn origin_of_commit(folder: &Path, revision: &str) -> Origin {
    let listing = text(folder, &["rev-list", "--timestamp", "--max-count=1", revision, "--"]);
    let Some((seconds, commit)) = listing.as_ref().ok().and_then(|line| line.split_once(' '))
    else {
        return Origin::default();
    };
    let time = seconds.parse().ok().and_then(|it| jiff::Timestamp::from_second(it).ok());
    let count = text(folder, &["rev-list", "--first-parent", "--count", commit, "--"]);
    Origin {
        commit: Some(commit.to_owned()),
        commit_time: time.map(|time| time.to_string()),
        commit_count: count.ok().and_then(|count| count.parse().ok()),
        dirty: Some(false),
        ..Origin::default()
    }
}

/// The paths of a listing that was made with `-z`.
pub(crate) fn paths(listing: &[u8]) -> impl Iterator<Item = &Path> {
    listing.split(|byte| *byte == 0).filter(|entry| !entry.is_empty()).map(as_path)
}
