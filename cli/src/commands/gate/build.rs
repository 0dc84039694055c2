//! Runs `--build` on one side's files.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use paddlebench_lab::script_with_mounts;
use paddlebench_orphans::{kill_all, process};

use super::worktrees::Worktree;
use crate::commands::exit::Undecidable;
use crate::commands::terminal;
use crate::git;

/// With one of these, both sides would be built into the same folder, and one measured twice.
const SHARED_OUTPUT_VARIABLES: [&str; 3] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
/// Where the side's files really are, for a daemon that does not share the build's mounts.
const SIDE_VARIABLE: &str = "PADDLEBENCH_SIDE";
/// Leads the build's process group, and kills all of it when its stdin closes: when the build is
/// over or cancelled, or however this process ends.
const KILL_ON_EXIT: &str = "read -r _; kill -s KILL 0";

/// A build's command, and how it sees the side's files.
pub(super) struct Build<'a> {
    pub(super) script: &'a str,
    /// Whether they are mounted at the checkout's own path.
    mounts: bool,
    /// Whether it also starts there, so that the paths that it records hold for the trials.
    starts_in_checkout: bool,
}

impl<'a> Build<'a> {
    /// An ordinary user's mounts need a user namespace, in which `sudo` and rootless Podman fail. So a
    /// build of images goes without.
    pub(super) fn new(
        script: &'a str,
        root: &Path,
        runs_here: bool,
        has_images: bool,
    ) -> Result<Self, Undecidable> {
        let probe = script_with_mounts(":", root, &[])
            .ok()
            .filter(|_| !has_images || rustix::process::geteuid().is_root());
        let mounts = probe.is_some_and(|mut it| it.output().is_ok_and(|it| it.status.success()));
        let below_home = std::env::home_dir()
            .and_then(|home| Some(root.strip_prefix(home).ok()?.display().to_string()));
        let at_home = below_home
            .iter()
            .flat_map(|it| ["~", "$HOME", "${HOME}"].map(|home| format!("{home}/{it}")));
        if !mounts && at_home.chain([root.display().to_string()]).any(|path| script.contains(&path))
        {
            return Err(Undecidable(format!(
                "`--build` names {}, which cannot be made to show each side's files here; use a relative path",
                root.display()
            )));
        }
        Ok(Self { script, mounts, starts_in_checkout: mounts && runs_here })
    }

    pub(super) async fn run(&self, tree: &Worktree) -> anyhow::Result<()> {
        terminal::note(&format!("Building {tree}: {}", self.script));
        let mut leader = Command::new("sh");
        leader.args(["-c", KILL_ON_EXIT]).stdin(Stdio::piped()).process_group(0);
        let mut leader = leader.spawn().context("cannot run sh")?;
        let mut command = self.command(tree)?;
        command.stdin(Stdio::null()).stdout(std::io::stderr()).process_group(leader.id() as i32);
        command.env(SIDE_VARIABLE, tree.path());
        for variable in SHARED_OUTPUT_VARIABLES.iter().chain(&git::REPOSITORY_VARIABLES) {
            command.env_remove(variable);
        }
        let status =
            tokio::process::Command::from(command).status().await.context("cannot run sh")?;
        // Waiting closes its stdin first.
        leader.wait()?;
        if self.mounts {
            // A build daemon, such as Gradle's, would show this side's files to the next build.
            kill_all(|pid| {
                process::variable(pid, SIDE_VARIABLE)
                    .is_some_and(|it| Path::new(&it) == tree.path())
            });
        }
        ensure!(status.success(), "the build of {tree} failed ({status}); its output is above");
        Ok(())
    }

    fn command(&self, tree: &Worktree) -> anyhow::Result<Command> {
        let (root, here) = (&tree.checkout.root, std::env::current_dir()?);
        let is_usable = here.starts_with(root) && tree.checkout.locate(&here).is_dir();
        let folder = if is_usable { here } else { root.clone() };
        let folder = if self.starts_in_checkout { folder } else { tree.checkout.locate(&folder) };
        if self.mounts {
            let git = tree.look_for_git_elsewhere()?;
            return Ok(script_with_mounts(
                self.script,
                &folder,
                &[git, [tree.path().to_owned(), root.clone()]],
            )?);
        }
        let mut command = git::command_in(&folder, "sh");
        command.args(["-ec", self.script]);
        for (name, value) in std::env::vars_os() {
            let is_inside = |path: &PathBuf| {
                path.is_absolute() && tree.checkout.resolve(path).starts_with(root)
            };
            let paths = Vec::from_iter(std::env::split_paths(&value));
            if paths.iter().any(is_inside) {
                let moved = paths
                    .into_iter()
                    .map(|it| if is_inside(&it) { tree.checkout.locate(&it) } else { it });
                command.env(name, std::env::join_paths(moved)?);
            }
        }
        Ok(command)
    }
}
