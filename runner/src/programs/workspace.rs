//! Gives a trial's programs their throw-away files, and takes what is to outlive them: their artifacts,
//! and the names of the files that they ran.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use paddlebench_control::{FilePart, Job, Layer, Reply, Request, Watch, WorkFolder, Workspace};
use paddlebench_lab::{Error, HostLocation};
use paddlebench_netcode::HostId;
use paddlebench_results::folder::program_file_name;
use paddlebench_scenario::Trial;
use walkdir::WalkDir;

use super::instance::Instance;
use crate::Checkout;
use crate::error::TrialError;
use crate::testbed::Testbed;

/// A gate's checksum needs every file. Any other run only wants to notice a change when it is resumed.
const WATCHED_IN_A_GATE: usize = 50_000;
const WATCHED_IN_A_RUN: usize = 1000;

/// What is needed of a trial's jobs once they have ended.
#[derive(Default)]
pub(crate) struct TrialFiles {
    hosts: BTreeSet<HostId>,
    /// By a job's number, the folder for its artifacts.
    artifacts: BTreeMap<u32, PathBuf>,
    /// By [`Job::summary_folder`], the files that numbers are read from. They are not kept.
    summaries: BTreeMap<u32, Vec<u8>>,
    /// Whether programs may have opened files unseen.
    is_partial: bool,
    /// The files that were uploaded, started or opened.
    pub(crate) used: BTreeSet<PathBuf>,
}

impl TrialFiles {
    /// `folder` is the results folder.
    pub(super) async fn open(
        &mut self,
        testbed: &mut Testbed,
        trial: &Trial<'_>,
        instances: &[Instance<'_>],
        folder: &Path,
    ) -> Result<(), Error> {
        let (checkout, directory) = (&testbed.checkout, trial.scenario.directory());
        let folder = folder.join(format!("artifacts/trial-{}", trial.number));
        // They would be those of an earlier attempt.
        let _ = fs::remove_dir_all(&folder);
        let mut workspaces: BTreeMap<HostId, Workspace> = BTreeMap::new();
        let (mut uploads, mut watched_roles, here) =
            (BTreeSet::new(), BTreeSet::new(), std::sync::OnceLock::new());
        let mut watched_hosts = BTreeSet::new();
        for Instance { host, program, number, job, .. } in instances {
            self.artifacts.insert(*number, folder.join(program_file_name(trial, *host, program)));
            uploads.extend(trial.scenario.uploads(*host, Some(program)));
            let workspace = workspaces.entry(*host).or_default();
            match testbed.reach {
                HostLocation::ThisMachine => {
                    *workspace = here
                        .get_or_init(|| of_this_machine(checkout, directory, trial.repeat == 1))
                        .clone();
                    // A user may have only 128 watchers, so in a crowd one host stands for its role.
                    if watched_roles.insert(&program.role) || instances.len() <= crate::SMALL_RUN {
                        watched_hosts.insert(*host);
                    }
                    if !watched_hosts.contains(host) {
                        self.is_partial |= workspace.watch.take().is_some();
                    }
                    let program = checkout.find_program(
                        &program.command[0],
                        directory,
                        &program.search_path(),
                    );
                    self.used.extend(program.map(|path| checkout.resolve(&path)));
                }
                HostLocation::Machines
                    if workspace.layers.iter().all(|it| it.over != job.folder) =>
                {
                    workspace.layers.push(Layer { over: job.folder.clone(), shows: None });
                }
                _ => {}
            }
        }
        let uploaded = uploads.iter().flat_map(|it| checkout.walk(&it.source)).flatten();
        self.used.extend(uploaded.map(|(_, path)| path));
        self.hosts = workspaces.keys().copied().collect();
        let requests = workspaces.into_iter().map(|(host, it)| (host, Request::OpenWorkspace(it)));
        testbed.hosts.ask(requests.collect()).await.map(drop)
    }

    /// The file of a job's `extract` at this position, if the job wrote it.
    pub(super) fn summary(&self, job: u32, position: usize) -> Option<&[u8]> {
        self.summaries.get(&Job::summary_folder(job, position)).map(Vec::as_slice)
    }

    /// Ends the programs if they still run. It does nothing the second time.
    pub(crate) async fn collect(&mut self, testbed: &mut Testbed) -> Result<(), TrialError> {
        let hosts = Vec::from_iter(std::mem::take(&mut self.hosts));
        testbed.hosts.ask_each(&hosts, Request::EndPrograms).await?;
        let mut is_partial = self.is_partial;
        for reply in testbed.hosts.ask_each(&hosts, Request::ReadOpened).await?.into_values() {
            let Reply::Opened(opened) = reply else { continue };
            // In a worktree, `.git` is a file that names the side.
            self.used
                .extend(opened.paths.iter().map(PathBuf::from).filter(|it| !it.ends_with(".git")));
            is_partial |= opened.is_partial;
        }
        if let Some(copy) = testbed.checkout.copy.as_ref().filter(|_| is_partial) {
            let all = WalkDir::new(&copy.path)
                .into_iter()
                .filter_entry(|it| it.file_name() != ".git")
                .flatten();
            let inside = |it: walkdir::DirEntry| {
                Some(testbed.checkout.root.join(it.path().strip_prefix(&copy.path).ok()?))
            };
            self.used.extend(all.filter_map(inside));
        }
        for host in hosts {
            while let Reply::Artifact(part) =
                testbed.hosts.ask_one(host, Request::NextArtifact).await?
            {
                if self.artifacts.contains_key(&part.folder) {
                    self.store(&part)?;
                } else {
                    self.summaries
                        .entry(part.folder)
                        .or_default()
                        .extend(part.bytes.unwrap_or_default());
                }
            }
        }
        Ok(())
    }

    fn store(
        &self,
        FilePart { folder, path, is_executable, offset, bytes }: &FilePart,
    ) -> io::Result<()> {
        let is_inside =
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let folder = self
            .artifacts
            .get(folder)
            .filter(|_| is_inside)
            .ok_or(io::ErrorKind::InvalidFilename)?;
        let path = folder.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mode = if *is_executable { 0o777 } else { 0o666 };
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(*offset == 0)
            .mode(mode)
            .open(path)?;
        file.write_all_at(bytes.as_deref().unwrap_or_default(), *offset)
    }
}

/// The folders elsewhere that links near the top of the working folder lead to, such as one for data.
fn linked_folders(checkout: &Checkout, directory: &Path) -> Vec<PathBuf> {
    const SEARCHED: usize = 2000;
    let top = checkout.locate(directory);
    let levels =
        (1..=3).flat_map(|depth| WalkDir::new(&top).min_depth(depth).max_depth(depth)).flatten();
    let links = levels.take(SEARCHED).filter(|it| it.path_is_symlink());
    let targets = links.filter_map(|it| {
        Some(checkout.resolve(&directory.join(it.path().strip_prefix(&top).ok()?)))
    });
    // Sockets and devices do not work through a layer.
    let is_special = |path: &Path| {
        ["/proc", "/sys", "/dev", "/run", "/tmp/.X11-unix"].iter().any(|it| path.starts_with(it))
    };
    let overlaps = |path: &Path| {
        [&checkout.root, directory, &top]
            .iter()
            .any(|it| path.starts_with(it) || it.starts_with(path))
    };
    let mut folders =
        Vec::from_iter(targets.filter(|it| it.is_dir() && !is_special(it) && !overlaps(it)));
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

/// Later repeats run the same files as the first, so they are not watched.
fn of_this_machine(checkout: &Checkout, directory: &Path, is_watched: bool) -> Workspace {
    let Checkout { root, copy, .. } = checkout;
    let layer = |over: &Path, shows: Option<&PathBuf>| Layer {
        over: WorkFolder::At(over.to_owned()),
        shows: shows.cloned(),
    };
    let mut layers = Vec::from_iter((!directory.starts_with(root)).then(|| layer(directory, None)));
    layers.push(layer(root, copy.as_ref().map(|it| &it.path)));
    layers.extend(copy.iter().map(|it| layer(&it.git[1], Some(&it.git[0]))));
    layers.extend(linked_folders(checkout, directory).iter().map(|it| layer(it, None)));
    let most_folders = if copy.is_some() { WATCHED_IN_A_GATE } else { WATCHED_IN_A_RUN };
    Workspace { layers, watch: is_watched.then(|| Watch { root: root.clone(), most_folders }) }
}
