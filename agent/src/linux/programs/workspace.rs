//! One trial's view of the host's files.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use paddlebench_control::{FilePart, Job, OpenedFiles, Watch};

use super::artifacts::Artifacts;
use super::files::Files;
use super::layers::Layers;
use super::opened::Watcher;

const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// The times of files are coarser than the clock, by up to this.
const FILE_TIME_STEP: Duration = Duration::from_millis(10);

pub(super) struct Workspace {
    /// A container needs none, since it is thrown away itself.
    layers: Option<Layers>,
    /// Holds the layers if the agent's usual folder is under one of them.
    _spare_files: Option<Files>,
    /// Stands in for the machine's temporary folder, wherever there are layers.
    temporary_folder: Option<PathBuf>,
    watcher: Option<Arc<Mutex<Watcher>>>,
    artifacts: Artifacts,
    opened_at: SystemTime,
}

impl Workspace {
    /// `pairs` are folders, each with the path to show it at. `files` must be given if there are any.
    pub(super) async fn open(
        pairs: Vec<(PathBuf, PathBuf)>,
        watch: Option<Watch>,
        files: Option<&Files>,
        may_mount: bool,
    ) -> io::Result<Self> {
        let (mut layers, mut spare_files, mut temporary_folder) = (None, None, None);
        if let Some(files) = files.filter(|_| !pairs.is_empty()) {
            let targets = Vec::from_iter(pairs.iter().map(|(_, target)| target.clone()));
            if targets.iter().any(|target| files.is_in(target) && target.parent().is_some()) {
                spare_files = Some(Files::create(None, &targets)?);
            }
            let (usual, files) = (files, spare_files.as_ref().unwrap_or(files));
            let mut new = Layers::new(files.create_scratch_folder("layers")?, may_mount);
            let made = in_thread(move || new.add(&pairs).map(|()| new))
                .await?
                .map_err(io::Error::other)?;
            layers.insert(made).renew_shared_memory(|it| usual.is_in(it) || files.is_in(it));
            let folder = temporary_folder.insert(files.create_scratch_folder("tmp")?);
            fs::set_permissions(folder, Permissions::from_mode(0o1777))?;
        }
        let watcher =
            in_thread(|| watch.map(|it| Arc::new(Mutex::new(Watcher::start(it))))).await?;
        if let Some(watcher) = watcher.as_ref().map(Arc::downgrade) {
            tokio::spawn(async move {
                while watcher.upgrade().map(|it| it.lock().map(|mut it| _ = it.read()).is_ok())
                    == Some(true)
                {
                    tokio::time::sleep(WATCH_INTERVAL).await;
                }
            });
        }
        let (opened_at, artifacts) = (SystemTime::now(), Artifacts::default());
        tokio::time::sleep(FILE_TIME_STEP).await;
        Ok(Self {
            layers,
            _spare_files: spare_files,
            temporary_folder,
            watcher,
            artifacts,
            opened_at,
        })
    }

    pub(super) async fn close(self) {
        let _ = in_thread(move || drop(self)).await;
    }

    /// Tells a job of its temporary folder, and returns the one to start it in.
    pub(super) fn admit(
        &mut self,
        job: &mut Job,
        number: u32,
        [root, folder]: [&Path; 2],
        scratch: Option<&Path>,
    ) -> PathBuf {
        let folder = self.layers.as_ref().map_or(folder.to_owned(), |it| it.locate(folder));
        let summaries =
            job.summaries.iter().enumerate().map(|(at, it)| (Job::summary_folder(number, at), it));
        for (number, pattern) in job.artifacts.iter().map(|it| (number, it)).chain(summaries) {
            self.artifacts.add(number, pattern, [root, &folder, scratch.unwrap_or(&folder)]);
        }
        if let Some(path) = &self.temporary_folder {
            // The job's own variables come later, and so win.
            job.env.insert(0, ("TMPDIR".to_owned(), path.to_string_lossy().into_owned()));
        }

        folder
    }

    /// Ends the watch.
    pub(super) fn opened_files(&mut self) -> OpenedFiles {
        let read = |it: Arc<Mutex<Watcher>>| {
            it.lock().unwrap_or_else(PoisonError::into_inner).read().clone()
        };
        self.watcher.take().map(read).unwrap_or_default()
    }

    pub(super) fn next_artifact(&mut self) -> io::Result<Option<FilePart>> {
        self.artifacts.next_part(self.opened_at)
    }
}

/// Keeps the control channel alive during slow work on files. The thread is new, because an older one
/// would not be in the agent's own mount namespace.
async fn in_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    outcome.await.map_err(io::Error::other)
}
