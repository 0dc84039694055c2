//! A temporary git worktree for each side of a gate. The change gets one too, so that neither a
//! build nor a program writes to the user's checkout.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::{fs, io};

use anyhow::Context;
use paddlebench_results::{Code, Origin};
use paddlebench_runner::{Checkout, SideCopy};
use paddlebench_scenario::Diagnostic;

use super::dependencies;
use crate::commands::exit::Undecidable;
use crate::git;

/// Waits until its stdin closes, which happens however this process ends, and then removes the
/// worktrees. Some build tools leave read-only folders.
const REMOVE_ON_EXIT: &str = r#"read -r _
chmod -R u+w "$1"; rm -rf "$1"
for side in change base; do git worktree remove --force --force "$1/$side"; done"#;

pub(super) struct Worktree {
    pub(super) name: &'static str,
    pub(super) checkout: Checkout,
    pub(super) origin: Origin,
    /// The installed dependencies that were copied in, by their paths in the user's checkout.
    pub(super) dependencies: Vec<PathBuf>,
    /// The names and the digests of the files that differ from its commit.
    uncommitted: String,
}

impl Worktree {
    fn copy(&self) -> &SideCopy {
        self.checkout.copy.as_ref().expect("a worktree is a copy")
    }

    pub(super) fn path(&self) -> &Path {
        &self.copy().path
    }

    /// One digest of all that a build with this command gets.
    pub(super) fn digest_for(&self, script: &str) -> io::Result<String> {
        Code::digest(format!("{:?}\0{script}\0{}", self.origin.commit, self.uncommitted).as_bytes())
    }

    /// Mounted on the checkout, the worktree would hide the repository that it is of. This makes it
    /// look at another path, and returns the repository and that path.
    pub(super) fn look_for_git_elsewhere(&self) -> anyhow::Result<[PathBuf; 2]> {
        let (link, [repository, stand_in]) = (self.path().join(".git"), self.copy().git.clone());
        let text = fs::read(&link)?;
        let own = git::as_path(text.trim_ascii_end())
            .file_name()
            .context("the worktree has no `.git`")?;
        let moved = stand_in.join("worktrees").join(own);
        fs::write(link, [b"gitdir: ", moved.as_os_str().as_bytes(), b"\n"].concat())?;
        Ok([repository, stand_in])
    }

    /// Adds the files of variables and secrets that a Compose project needs, and that git ignores.
    pub(super) fn copy_private_files(
        &self,
        theirs: &paddlebench_scenario::Project,
    ) -> anyhow::Result<()> {
        let (root, listing) = (
            &self.checkout.root,
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"],
        );
        let ignored = git::output(root, &listing).map_err(anyhow::Error::msg)?;

        let has_variables = |path: &&Path| {
            path.file_name()
                .is_some_and(|it| it.to_string_lossy().split('.').any(|part| part == "env"))
        };
        let of_variables = git::paths(&ignored).filter(has_variables).map(|it| root.join(it));
        for source in
            of_variables.chain(theirs.secret_files().map(|it| Checkout::default().resolve(&it)))
        {
            let target = self.checkout.locate(&source);
            if source.is_file() && !target.exists() {
                copy_tree(&source, &target)?;
            }
        }
        Ok(())
    }

    fn check_out(&self) -> anyhow::Result<()> {
        let commit = self.origin.commit.as_deref().unwrap_or("HEAD");
        let arguments = ["worktree", "add", "--quiet", "--detach"].map(Path::new);
        git::output(
            &self.checkout.root,
            &[&arguments[..], &[self.path(), Path::new(commit)]].concat(),
        )
        .map_err(|why| anyhow::anyhow!("cannot check {self} out: {why}"))?;
        for source in &self.dependencies {
            let target = self.path().join(self.checkout.name(source));
            if target.symlink_metadata().is_err() {
                copy_tree(source, &target)?;
                // Build tools keep their products there.
                if !target.is_symlink() {
                    let _ = fs::remove_dir_all(target.join(".cache"));
                }
            }
        }
        Ok(())
    }

    /// Adds what the user has not committed, except for results and for files that git ignores. Returns the
    /// paths.
    fn copy_uncommitted(&mut self) -> anyhow::Result<Vec<PathBuf>> {
        let root = &self.checkout.root;
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let listing = git::output(root, &status).map_err(anyhow::Error::msg)?;
        let is_results = |it: &Path| {
            it != ""
                && ["run.json", "latency.hlog"].iter().all(|file| root.join(it).join(file).exists())
        };
        // Each entry is two letters, a space and a path.
        let paths = listing.split(|byte| *byte == 0).filter_map(|entry| entry.get(3..));
        let mut paths = Vec::from_iter(
            paths.map(git::as_path).filter(|path| !path.ancestors().any(is_results)),
        );
        // git does not look at files that are marked `assume-unchanged` or `skip-worktree`.
        let index = git::output(root, &["ls-files", "-v", "-z"]).map_err(anyhow::Error::msg)?;
        let marked = index.split(|byte| *byte == 0).filter(|entry| !entry.starts_with(b"H"));
        for path in marked.filter_map(|entry| entry.get(2..)).map(git::as_path) {
            if fs::read(root.join(path))
                .is_ok_and(|own| fs::read(self.path().join(path)).ok() != Some(own))
            {
                paths.push(path);
                self.origin.dirty = Some(true);
            }
        }
        // Removals come first, since a file may have become a folder or the reverse.
        for path in &paths {
            let _ = fs::remove_file(self.path().join(path));
        }
        for path in &paths {
            let source = root.join(path);
            // An untracked repository is listed as a folder.
            if path.as_os_str().as_bytes().ends_with(b"/") {
                copy_tree(&source, &PathBuf::from_iter(self.path().join(path).components()))?;
            }
            copy_file_or_link(&source, &self.path().join(path))
                .with_context(|| format!("cannot copy {}", source.display()))?;
            self.uncommitted +=
                &format!("{path:?} {:?}\n", self.checkout.digest(&path.to_string_lossy()));
        }
        Ok(paths.into_iter().map(Path::to_owned).collect())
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
    /// The paths that differ between them, relative to the checkout.
    pub(super) changed: BTreeSet<PathBuf>,
    /// Those that the user has not committed.
    uncommitted: Vec<PathBuf>,
    remover: Child,
}

impl Worktrees {
    /// Uses the repository that holds `directory`, or else the working folder's.
    pub(super) fn create(directory: &Path, base: &str) -> anyhow::Result<Self> {
        let checkout = find_checkout(directory).or_else(|_| find_checkout(Path::new(".")))?;
        let base_origin = git::origin_of_commit(&checkout, &resolve(&checkout, base)?);
        let folder = tempfile::Builder::new()
            .prefix("paddlebench-gate-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let path = folder.path().canonicalize()?;
        let mut remover = git::command_in(&checkout, "sh");
        remover.args(["-c", REMOVE_ON_EXIT, "paddlebench-gate"]).arg(&path);
        // Its own process group keeps Ctrl-C away from it.
        remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let remover = remover.spawn().context("cannot run sh")?;
        let _ = folder.keep();

        let repository = git::output(&checkout, &["rev-parse", "--git-common-dir"])
            .map_err(anyhow::Error::msg)?;
        let git = [
            checkout.join(git::as_path(repository.trim_ascii_end())).canonicalize()?,
            path.join("git"),
        ];
        fs::create_dir(&git[1])?;
        let dependencies = dependencies::find(&checkout)?;
        let tree = |name, origin| Worktree {
            name,
            checkout: Checkout {
                root: checkout.clone(),
                copy: Some(SideCopy { path: path.join(name), git: git.clone() }),
                images: Default::default(),
            },
            origin,
            dependencies: dependencies.clone(),
            uncommitted: String::new(),
        };
        let mut worktrees = Self {
            change: tree("change", git::origin(&checkout)),
            base: tree("base", base_origin),
            changed: BTreeSet::new(),
            uncommitted: Vec::new(),
            remover,
        };
        worktrees.base.check_out()?;
        worktrees.change.check_out()?;
        worktrees.uncommitted = worktrees.change.copy_uncommitted()?;
        let base = worktrees.base.origin.commit.as_deref().unwrap_or("HEAD");
        let listing =
            git::output(&checkout, &["diff", "--name-only", "--no-renames", "-z", base, "--"])
                .map_err(anyhow::Error::msg)?;
        let [ours, theirs] = [&worktrees.change, &worktrees.base]
            .map(|tree| move |path: &Path| fs::read(tree.path().join(path)).ok());
        let edited = worktrees
            .uncommitted
            .iter()
            .filter(|path| theirs(path).is_some() && ours(path) != theirs(path));
        worktrees.changed =
            git::paths(&listing).map(Path::to_owned).chain(edited.cloned()).collect();
        Ok(worktrees)
    }

    /// Fails if this build would take from git what the user has only in the working tree.
    pub(super) fn check_is_committed(&self, script: &str) -> Result<(), Undecidable> {
        let root = &self.change.checkout.root;
        let is_submodule = |path: &Path| {
            root.join(path).join(".git").exists()
                && !self.change.path().join(path).join(".git").exists()
        };
        let is_missed = |path: &&PathBuf| {
            is_submodule(path) || script.contains("git archive") && self.changed.contains(*path)
        };
        self.uncommitted.iter().find(is_missed).map_or(Ok(()), |path| {
            Err(Undecidable(format!(
                "the build would take {} from git, without your changes; commit them",
                path.display()
            )))
        })
    }

    /// Whether the change has a file from which an image is built.
    pub(super) fn has_dockerfile(&self) -> bool {
        let patterns = [
            "ls-files",
            "--cached",
            "--others",
            "--exclude-standard",
            "*Dockerfile*",
            "*Containerfile*",
        ];
        git::text(&self.change.checkout.root, &patterns).is_ok_and(|found| !found.is_empty())
    }
}

impl Drop for Worktrees {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.remover.wait();
    }
}

fn copy_tree(source: &Path, target: &Path) -> anyhow::Result<()> {
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    let copied = std::process::Command::new("cp").arg("-pPR").arg(source).arg(target).output()?;
    let said = String::from_utf8_lossy(&copied.stderr);
    anyhow::ensure!(copied.status.success(), "cannot copy {}: {}", source.display(), said.trim());
    Ok(())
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
