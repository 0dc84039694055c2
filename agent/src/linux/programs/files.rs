//! The folders that hold uploaded files and programs' scratch files. None outlives the agent.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt, lchown};
use std::path::{Component, Path, PathBuf};

use paddlebench_control::FilePart;
use paddlebench_orphans::{FOLDER_PREFIX, owner, remove_folder, temporary_folders};
use rustix::fs::{StatVfsMountFlags, statvfs};

/// It is short, since programs make sockets in such folders, and their paths have a limit.
const SCRATCH_PREFIX: &str = "_";

pub(super) struct Files {
    root: PathBuf,
    user: Option<(u32, u32)>,
}

impl Files {
    /// It is in none of the folders to `avoid`.
    pub(super) fn create(user: Option<(u32, u32)>, avoid: &[PathBuf]) -> io::Result<Self> {
        let make = |base: PathBuf| {
            // An image may have no such folder at all.
            fs::create_dir_all(&base).ok()?;
            let base = base
                .canonicalize()
                .ok()
                .filter(|base| !avoid.iter().any(|it| base.starts_with(it)))?;
            statvfs(&base)
                .ok()
                .filter(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC))?;
            // Each host of a shared agent has its own thread.
            let thread = (!super::children::is_main_thread())
                .then(|| format!("+{}", rustix::thread::gettid().as_raw_pid()));
            let root = base.join(format!(
                "{FOLDER_PREFIX}{}{}",
                owner::this_process(),
                thread.unwrap_or_default()
            ));
            fs::create_dir(&root).ok()?;
            fs::set_permissions(&root, Permissions::from_mode(0o711))
                .ok()
                .map(|()| Self { root, user })
        };
        temporary_folders().find_map(make).ok_or_else(|| {
            io::Error::other(
                "none of $TMPDIR, /var/tmp and /dev/shm is writable and allows programs to run",
            )
        })
    }

    pub(super) fn is_in(&self, folder: &Path) -> bool {
        self.root.starts_with(folder)
    }

    pub(super) fn folder(&self, number: u32) -> PathBuf {
        self.root.join(number.to_string())
    }

    pub(super) fn create_scratch_folder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.root.join(format!("{SCRATCH_PREFIX}{name}"));
        DirBuilder::new().mode(0o700).create(&path)?;
        if let Some((user, group)) = self.user {
            lchown(&path, Some(user), Some(group))?;
        }
        Ok(path)
    }

    pub(super) fn remove_scratch_folders(&self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) {
                let _ = remove_folder(&entry.path());
            }
        }
    }

    pub(super) fn write(
        &self,
        FilePart { folder, path, is_executable, offset, bytes }: &FilePart,
    ) -> io::Result<()> {
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let path = self.folder(*folder).join(path);
        let parent = if bytes.is_some() { path.parent().unwrap_or(&path) } else { &path };
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        if let Some(bytes) = bytes {
            let mode = if *is_executable { 0o700 } else { 0o600 };
            let file = File::options()
                .create(true)
                .write(true)
                .truncate(*offset == 0)
                .mode(mode)
                .open(&path)?;
            file.write_all_at(bytes, *offset)?;
        }
        let Some((user, group)) = self.user else { return Ok(()) };
        path.ancestors()
            .take_while(|it| *it != self.root)
            .try_for_each(|it| lchown(it, Some(user), Some(group)))
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        let _ = remove_folder(&self.root);
    }
}
