//! Throw-away layers over folders: overlays where the kernel allows them, and copies elsewhere.

use std::ffi::CString;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use paddlebench_orphans::remove_folder;
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_bind_recursive, unmount};
use walkdir::WalkDir;

/// Each host copies its folder for each trial, so there is a limit.
const MAX_COPIED_BYTES: u64 = 1 << 30;

/// Dropping it removes the layers.
pub(super) struct Layers {
    /// A private folder that no layer covers.
    storage: PathBuf,
    /// Whether the agent has a mount namespace of its own. Without one, it never mounts.
    may_mount: bool,
    made: usize,
    mounts: Vec<PathBuf>,
    /// Without mounts: each folder, and the copy that stands for it.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl Layers {
    pub(super) fn new(storage: PathBuf, may_mount: bool) -> Self {
        Self { storage, may_mount, made: 0, mounts: Vec::new(), copies: Vec::new() }
    }

    /// Shows each pair's first folder at the path of its second.
    pub(super) fn add(&mut self, pairs: &[(PathBuf, PathBuf)]) -> Result<(), String> {
        let failed = |folder: &Path, error: io::Error| {
            format!(
                "cannot give the programs a throw-away layer over {}: {error}",
                folder.display()
            )
        };
        // One layer may hide the source of another, so all are made before any is put in place.
        let mut made = Vec::new();
        for (source, target) in pairs {
            if target.parent().is_none() || (source != target && !self.may_mount) {
                let why = if self.may_mount {
                    "run them from another folder"
                } else {
                    "that needs a mount namespace"
                };
                return Err(failed(target, io::Error::other(why)));
            }
            made.push((self.stack(source).map_err(|error| failed(target, error))?, target));
        }
        for (layer, target) in made {
            if self.may_mount {
                self.bind(&layer, target).map_err(|error| failed(target, error))?;
            } else {
                self.copies.push((target.clone(), layer));
            }
        }
        Ok(())
    }

    /// Gives the calling thread's later programs shared memory that no other host or trial has. It is
    /// left alone if it holds a folder that they need.
    #[allow(unsafe_code)]
    pub(super) fn renew_shared_memory(&mut self, is_needed: impl Fn(&Path) -> bool) {
        let path = Path::new("/dev/shm");
        if self.may_mount {
            // SAFETY: only unsharing the file table is unsafe, and that flag is not given.
            let _ = unsafe { rustix::thread::unshare_unsafe(rustix::thread::UnshareFlags::NEWIPC) };
            let is_free = !is_needed(path) && !self.mounts.iter().any(|it| it.starts_with(path));
            if is_free
                && mount("tmpfs", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)
                    .is_ok()
            {
                self.mounts.push(path.to_owned());
            }
        }
    }

    /// The path by which programs reach the layer over `folder`.
    pub(super) fn locate(&self, folder: &Path) -> PathBuf {
        let in_copy = |(original, copy): &(PathBuf, PathBuf)| {
            Some(copy.join(folder.strip_prefix(original).ok()?))
        };
        self.copies.iter().rev().find_map(in_copy).unwrap_or(folder.to_owned())
    }

    /// Returns a path that has the files of `source`, and may be written to.
    fn stack(&mut self, source: &Path) -> io::Result<PathBuf> {
        self.made += 1;
        let place = self.storage.join(self.made.to_string());
        fs::create_dir(&place)?;
        if self.may_mount && source.is_dir() && self.overlay(source, &place) {
            let merged = place.join("merged");
            // An overlay shows one file system only.
            for inner in mounts_under(source)? {
                let layer = if inner.is_dir() || inner.is_file() {
                    self.stack(&inner)?
                } else {
                    inner.clone()
                };
                mount_bind_recursive(
                    layer,
                    merged.join(inner.strip_prefix(source).unwrap_or(&inner)),
                )?;
            }
            return Ok(merged);
        }
        let copy = place.join("copy");
        copy_tree(source, &copy).map(|()| copy)
    }

    /// Writes go to the disk, so that they take as long as usual. In a container, the disk is an
    /// overlay itself and cannot hold them, so they go to memory.
    fn overlay(&mut self, source: &Path, place: &Path) -> bool {
        if self.try_overlay(source, place).is_ok() {
            return true;
        }
        if mount("tmpfs", place, "tmpfs", MountFlags::empty(), None).is_err() {
            return false;
        }
        self.mounts.push(place.to_owned());
        let works = self.try_overlay(source, place).is_ok();
        if !works {
            self.mounts.pop().map(|place| unmount(place, UnmountFlags::DETACH));
        }
        works
    }

    fn try_overlay(&mut self, source: &Path, place: &Path) -> io::Result<()> {
        let [lower, upper, work, merged] =
            ["lower", "upper", "work", "merged"].map(|it| place.join(it));
        // The options could not hold a path with a comma or a colon.
        symlink(source, &lower)?;
        [&upper, &work, &merged].into_iter().try_for_each(fs::create_dir)?;
        let original = fs::metadata(source)?;
        fs::set_permissions(&upper, original.permissions())?;
        let _ = chown(&upper, Some(original.uid()), Some(original.gid()));
        let [lower, upper, work] = [&lower, &upper, &work].map(|it| it.display());
        let with = |option| {
            let options =
                CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},{option}"))?;
            io::Result::Ok(mount("overlay", &merged, "overlay", MountFlags::empty(), &*options)?)
        };
        // The first lets programs rename existing folders, and is for root alone.
        with("redirect_dir=on").or_else(|_| with("userxattr"))?;
        self.mounts.push(merged);
        Ok(())
    }

    fn bind(&mut self, layer: &Path, target: &Path) -> io::Result<()> {
        mount_bind_recursive(layer, target)?;
        self.mounts.push(target.to_owned());
        Ok(())
    }
}

impl Drop for Layers {
    fn drop(&mut self) {
        // Unmounting syncs the disk, which is quicker once the layers' files are gone.
        for number in 1..=self.made {
            let _ = remove_folder(&self.storage.join(format!("{number}/upper")));
        }
        for path in self.mounts.iter().rev() {
            let _ = unmount(path, UnmountFlags::DETACH);
        }
    }
}

/// The outermost mount points below `folder`.
fn mounts_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let all = crate::linux::namespace::this_thread()
        .and_then(|it| it.mountinfo())
        .map_err(io::Error::other)?;
    let paths = all
        .into_iter()
        .map(|it| PathBuf::from(it.mount_point.to_string_lossy().replace("\\040", " ")));
    let mut inner =
        Vec::from_iter(paths.filter(|it| it.starts_with(folder) && it != folder && it.exists()));
    inner.sort();
    inner.dedup_by(|later, outer| later.starts_with(outer));
    Ok(inner)
}

fn copy_tree(source: &Path, copy: &Path) -> io::Result<()> {
    let mut bytes = 0;
    for entry in WalkDir::new(source).into_iter().flatten() {
        bytes += entry.metadata().map_or(0, |it| it.len());
        if bytes > MAX_COPIED_BYTES {
            return Err(io::Error::other(
                "no overlay can be mounted here, and it is too large to copy; list what they need under `files`",
            ));
        }
    }
    let copied = Command::new("cp").arg("-pPR").arg(source).arg(copy).output()?;
    let said = String::from_utf8_lossy(&copied.stderr);
    copied.status.success().then_some(()).ok_or_else(|| io::Error::other(said.trim().to_owned()))
}
