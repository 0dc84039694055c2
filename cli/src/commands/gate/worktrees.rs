//! A temporary git worktree for each side of a gate. The change gets one too, so that neither a
//! build nor a program writes to the user's checkout.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::{fs, io};

use anyhow::Context;
use paddlebench_results::Origin;
use paddlebench_scenario::Diagnostic;

use crate::git;

/// Waits until its stdin closes, which happens however this process ends, and then removes the
/// worktrees. Some build tools leave read-only folders.
const REMOVE_ON_EXIT: &str = r#"read -r _
chmod -R u+w "$1"; rm -rf "$1"
for side in change base; do git worktree remove --force --force "$1/$side"; done"#;

pub(super) struct Worktree {
    pub(super) name: &'static str,
    pub(super) path: PathBuf,
    /// The root of the user's own checkout.
    pub(super) checkout: PathBuf,
    pub(super) origin: Origin,
}

impl Worktree {
    /// This side's counterpart of a path in the user's checkout. Any other path stays as it is.
    pub(super) fn locate(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.checkout).map_or(path.to_owned(), |inside| self.path.join(inside))
    }

    fn check_out(&self) -> anyhow::Result<()> {
        let commit = self.origin.commit.as_deref().unwrap_or("HEAD");
        let arguments = ["worktree", "add", "--quiet", "--detach"].map(Path::new);
        git::output(&self.checkout, &[&arguments[..], &[&self.path, Path::new(commit)]].concat())
            .map_err(|why| anyhow::anyhow!("cannot check {self} out: {why}"))
            .map(drop)
    }

    /// Adds what the user has not committed, except for files that git ignores.
    fn copy_uncommitted(&self) -> anyhow::Result<()> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let listing = git::output(&self.checkout, &status).map_err(anyhow::Error::msg)?;
        // Each entry is two letters, a space and a path.
        let paths = listing.split(|byte| *byte == 0).filter_map(|entry| entry.get(3..));
        let paths = Vec::from_iter(paths.map(git::as_path));
        // Removals come first, since a file may have become a folder or the reverse.
        for path in &paths {
            let _ = fs::remove_file(self.path.join(path));
        }
        for path in paths {
            let source = self.checkout.join(path);
            copy_file_or_link(&source, &self.path.join(path))
                .with_context(|| format!("cannot copy {}", source.display()))?;
        }
        Ok(())
    }
}

impl std::fmt::Display for Worktree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} ({})", self.name, self.origin.short_commit().unwrap_or_default())
    }
}

/// Dropping it removes both.
pub(super) struct Worktrees {
    pub(super) change: Worktree,
    pub(super) base: Worktree,
    remover: Child,
}

impl Worktrees {
    /// Uses the repository that holds `directory`, or else the working folder's.
    pub(super) fn create(directory: &Path, base: &str) -> anyhow::Result<Self> {
        let checkout = find_checkout(directory).or_else(|_| find_checkout(Path::new(".")))?;
        let base_origin = git::origin_of_commit(&checkout, &resolve(&checkout, base)?);
        let folder = tempfile::Builder::new().prefix("paddlebench-gate-").tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let path = folder.path().canonicalize()?;
        let mut remover = git::command_in(&checkout, "sh");
        remover.args(["-c", REMOVE_ON_EXIT, "paddlebench-gate"]).arg(&path);
        // Its own process group keeps Ctrl-C away from it.
        remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let remover = remover.spawn().context("cannot run sh")?;
        let _ = folder.keep();

        let tree = |name, origin| Worktree {
            name,
            path: path.join(name),
            checkout: checkout.clone(),
            origin,
        };
        let worktrees = Self {
            change: tree("change", git::origin(&checkout)),
            base: tree("base", base_origin),
            remover,
        };
        worktrees.base.check_out()?;
        worktrees.change.check_out()?;
        worktrees.change.copy_uncommitted()?;
        Ok(worktrees)
    }
}

impl Drop for Worktrees {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.remover.wait();
    }
}

fn find_checkout(folder: &Path) -> Result<PathBuf, Diagnostic> {
    let root = git::output(folder, &["rev-parse", "--show-toplevel"]).map_err(|why| {
        Diagnostic::new(
            format!("`gate` needs a git checkout: {why}"),
            "run it inside your repository",
        )
    })?;
    Ok(git::as_path(root.strip_suffix(b"\n").unwrap_or(&root)).to_owned())
}

/// The commit that `revision` names.
fn resolve(checkout: &Path, revision: &str) -> Result<String, Diagnostic> {
    let commit = format!("{revision}^{{commit}}");
    git::text(checkout, &["rev-parse", "--verify", "--end-of-options", &commit]).map_err(|_| {
        if git::text(checkout, &["rev-parse", "--is-shallow-repository"]).as_deref() == Ok("true") {
            Diagnostic::new(
                format!("--base: this is a shallow clone, and `{revision}` is not in it"),
                "fetch that commit, or clone with the whole history (`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)",
            )
        } else {
            Diagnostic::new(format!("--base: there is no commit `{revision}`"), "check the name, or run `git fetch`")
        }
    })
}

/// Does nothing if `source` is gone, or is a folder, as a submodule is.
fn copy_file_or_link(source: &Path, target: &Path) -> io::Result<()> {
    if !source.is_symlink() && !source.is_file() {
        return Ok(());
    }
    let _ = fs::remove_dir_all(target);
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    match fs::read_link(source) {
        Ok(link) => std::os::unix::fs::symlink(link, target),
        Err(_) => fs::copy(source, target).map(drop),
    }
}
