//! The user's files, as one side of a run has them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use paddlebench_results::Code;

/// As in Linux.
const MAX_SYMLINKS: usize = 40;

/// Paths are given as programs know them. In a gate, those under `root` are elsewhere on the disk.
#[derive(Clone, Debug, Default)]
pub struct Checkout {
    /// The top of the user's git checkout, or else the scenario's folder.
    pub root: PathBuf,
    /// `None` outside a gate.
    pub copy: Option<SideCopy>,
    /// The ID to run in place of each image's name.
    pub images: BTreeMap<String, String>,
}

/// The folder that stands in for the user's checkout.
#[derive(Clone, Debug)]
pub struct SideCopy {
    /// Where it is.
    pub path: PathBuf,
    /// git's own folder, and the path at which the copy looks for it while it hides the checkout.
    pub git: [PathBuf; 2],
}

impl Checkout {
    /// The one that holds `directory`.
    pub fn around(directory: &Path) -> Self {
        let root =
            directory.ancestors().find(|it| it.parent().is_some() && it.join(".git").exists());
        Self { root: root.unwrap_or(directory).to_owned(), ..Self::default() }
    }

    /// Follows the symbolic links of an absolute path, as a program of this side would.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let parts = |path: &Path| {
            Vec::from_iter(path.components().rev().map(|it| PathBuf::from(it.as_os_str())))
        };
        let (mut resolved, mut rest, mut links) = (PathBuf::new(), parts(path), 0);
        while let Some(part) = rest.pop() {
            match part.components().next() {
                Some(Component::ParentDir) => _ = resolved.pop(),
                Some(Component::CurDir) => {}
                _ => resolved.push(part),
            }
            if let Some(target) =
                fs::read_link(self.on_disk(&resolved)).ok().filter(|_| links < MAX_SYMLINKS)
            {
                resolved.pop();
                rest.extend(parts(&target));
                links += 1;
            }
        }
        resolved
    }

    /// Where the controller finds what `path` leads to.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.on_disk(&self.resolve(path))
    }

    /// The file that a command's first word starts. `search_path` is its `PATH`.
    pub fn find_program(
        &self,
        word: &str,
        directory: &Path,
        search_path: &OsStr,
    ) -> Option<PathBuf> {
        if word.contains('/') {
            return Some(directory.join(word));
        }
        let is_program = |it: fs::Metadata| it.is_file() && it.permissions().mode() & 0o111 != 0;
        let mut candidates =
            std::env::split_paths(search_path).map(|it| directory.join(it).join(word));
        candidates.find(|path| self.locate(path).metadata().is_ok_and(is_program))
    }

    /// `path` and all below it, outermost first. Each comes with its path relative to `path`.
    pub fn walk(&self, path: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
        let mut found = Vec::new();
        let mut waiting = vec![(PathBuf::new(), vec![self.resolve(path)])];
        while let Some((relative, ancestors)) = waiting.pop() {
            let (path, outer) = ancestors.split_last().expect("it holds at least the path itself");
            if outer.contains(path) {
                return Err(io::Error::other(format!(
                    "{} links to a folder that holds it",
                    relative.display()
                )));
            }
            if self.on_disk(path).is_dir() {
                for entry in fs::read_dir(self.on_disk(path))? {
                    let entry = entry?;
                    let inner = path.join(entry.file_name());
                    let inner =
                        if entry.file_type()?.is_symlink() { self.resolve(&inner) } else { inner };
                    waiting.push((
                        relative.join(entry.file_name()),
                        [&ancestors[..], &[inner]].concat(),
                    ));
                }
            }
            found.push((relative, path.clone()));
        }
        Ok(found)
    }

    /// How the results name a file: relative to the checkout, if it is in it.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// The digest of the file with this name. `None` if it is no file, or cannot be read.
    pub fn digest(&self, name: &str) -> Option<String> {
        let path = Some(self.locate(&self.root.join(name))).filter(|path| path.is_file())?;
        Code::digest(BufReader::new(File::open(path).ok()?)).ok()
    }

    /// For a path with no symbolic links.
    pub(crate) fn on_disk(&self, path: &Path) -> PathBuf {
        match (&self.copy, path.strip_prefix(&self.root)) {
            (Some(copy), Ok(inside)) => copy.path.join(inside),
            _ => path.to_owned(),
        }
    }
}

#[test]
fn every_way_into_the_checkout_leads_to_the_side() -> io::Result<()> {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir()?;
    let [root, side, bin] = ["root", "side", "bin"].map(|it| folder.path().join(it));
    for (folder, text) in [(&root, "theirs"), (&side, "ours"), (&bin, "outside")] {
        fs::create_dir(folder)?;
        fs::write(folder.join("app"), text)?;
    }
    symlink(root.join("app"), side.join("absolute"))?;
    symlink("../bin/app", side.join("outward"))?;
    symlink("../root", bin.join("inward"))?;
    symlink("loop", bin.join("loop"))?;
    let copy = Some(SideCopy { path: side, git: Default::default() });
    let checkout = Checkout { root: root.clone(), copy, ..Default::default() };
    for (path, text) in [
        ("app", "ours"),
        ("absolute", "ours"),
        ("../bin/inward/./app", "ours"),
        ("outward", "outside"),
    ] {
        assert_eq!(fs::read_to_string(checkout.locate(&root.join(path)))?, text, "{path}");
    }
    assert_eq!(checkout.digest("../bin/loop"), None);
    let walked = BTreeMap::from_iter(checkout.walk(&bin)?);
    assert_eq!(walked[Path::new("inward/absolute")], root.join("app"));
    symlink("..", bin.join("up"))?;
    assert!(checkout.walk(&bin).is_err());
    Ok(())
}
