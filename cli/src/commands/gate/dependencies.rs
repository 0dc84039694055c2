//! The virtual environments and the `node_modules` that git ignores. Each side gets a copy of the user's,
//! which is right only as long as both sides would have installed the same.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use paddlebench_runner::Checkout;
use serde_json::Value;
use walkdir::WalkDir;

use super::worktrees::Worktrees;
use crate::git;

const NODE_MODULES: &str = "node_modules";
const NODE_LOCKS: [&str; 6] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "bun.lockb",
];
const PYTHON_LOCKS: [&str; 8] = [
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "Pipfile.lock",
    "pixi.lock",
    "pylock.toml",
    "environment.yml",
    "environment.yaml",
];
const PYTHON_PROJECTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// Anything else that git ignores may be a product of the user's own build, which neither side must run.
pub(super) fn find(checkout: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let listing = git::output(checkout, &ignored).map_err(anyhow::Error::msg)?;
    let is_environment =
        |it: &Path| it.join("pyvenv.cfg").exists() || it.join("conda-meta").exists();
    // Such as those of tox and pixi, which are a few levels down.
    let mut found = BTreeSet::new();
    for path in git::paths(&listing).map(|it| checkout.join(it)) {
        let mut walk = WalkDir::new(PathBuf::from_iter(path.components())).max_depth(2).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            if entry.depth() == 0 && entry.file_name() == NODE_MODULES
                || is_environment(entry.path())
            {
                found.insert(entry.path().to_owned());
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
            }
        }
    }
    Ok(Vec::from_iter(found))
}

impl Worktrees {
    /// A file that asks for other dependencies in `folder` on one side than on the other, unless a build has
    /// written there `since` it began.
    pub(super) fn outdating_manifest(&self, folder: &Path, since: SystemTime) -> Option<String> {
        let sides = [&self.change.checkout, &self.base.checkout];
        let (root, is_node) = (&sides[0].root, folder.ends_with(NODE_MODULES));
        let project = folder.parent().filter(|_| is_node).unwrap_or(root);
        let manifest = self.changed.iter().find(|path| {
            let [ours, theirs] =
                sides.map(|side| requirements(&side.locate(&root.join(path)), is_node));
            root.join(path).starts_with(project) && ours != theirs
        })?;
        let is_reinstalled = |side: &&Checkout| {
            let mut entries = WalkDir::new(side.locate(folder)).max_depth(4).into_iter().flatten();
            entries.any(|it| it.metadata().ok().and_then(|it| it.modified().ok()) > Some(since))
        };
        // One outside the checkout cannot be each side's own.
        (!folder.starts_with(root) || !sides.iter().any(is_reinstalled))
            .then(|| manifest.display().to_string())
    }
}

/// The parts of a file that choose versions of dependencies.
fn requirements(path: &Path, is_node: bool) -> Vec<String> {
    let (name, read) = (path.file_name().unwrap_or_default().to_string_lossy(), || {
        String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
    });
    let lines = |is_wanted: fn(&str) -> bool| {
        read()
            .lines()
            .map(str::trim)
            .filter(|it| !it.starts_with('#') && is_wanted(it))
            .map(str::to_owned)
            .collect()
    };
    let is_list = name.ends_with(".txt")
        && path.iter().rev().take(2).any(|it| it.to_string_lossy().contains("requirements"));
    match &*name {
        "package.json" if is_node => {
            node_packages(path).iter().map(|it| format!("{it:?}")).collect()
        }
        name if is_node => Vec::from_iter(NODE_LOCKS.contains(&name).then(read)),
        name if is_list || PYTHON_LOCKS.contains(&name) => lines(|line| !line.is_empty()),
        name if PYTHON_PROJECTS.contains(&name) => {
            lines(|line| ["==", "~=", ">", "<", " @ "].iter().any(|it| line.contains(it)))
        }
        _ => Vec::new(),
    }
}

/// Each dependency in a `package.json`, with its version or its source.
fn node_packages(manifest: &Path) -> Vec<(String, String)> {
    let json: Value =
        serde_json::from_slice(&fs::read(manifest).unwrap_or_default()).unwrap_or_default();
    let lists =
        json.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("ependencies"));
    let packages = lists.filter_map(|(_, list)| list.as_object()).flatten();
    packages
        .filter_map(|(name, source)| Some((name.clone(), source.as_str()?.to_owned())))
        .collect()
}

/// The packages that were copied or built from the checkout into a folder of dependencies, each with a file
/// that installing it again would write.
pub(super) fn installed_copies(folder: &Path, root: &Path) -> Vec<(PathBuf, String)> {
    let resolve = |path: &Path| Checkout::default().resolve(path);
    if let Some(project) = folder.parent().filter(|_| folder.ends_with(NODE_MODULES)) {
        let copy = |(name, source): (String, String)| {
            let (source, installed) =
                (resolve(&project.join(source.strip_prefix("file:")?)), folder.join(&name));
            (source.starts_with(root)
                && source.is_dir()
                && installed.exists()
                && resolve(&installed) != source)
                .then(|| (installed.join("package.json"), name))
        };
        return node_packages(&project.join("package.json")).into_iter().filter_map(copy).collect();
    }
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let packages =
        inside(folder.join("lib")).flat_map(|python| inside(python.join("site-packages")));
    // PEP 610. An editable package counts if it has a compiled part there.
    let copy = |package: PathBuf| {
        let record = package.join("direct_url.json");
        let source: Value = serde_json::from_slice(&fs::read(&record).ok()?).ok()?;
        let url = source["url"].as_str()?.strip_prefix("file://")?;
        let path = percent_encoding::percent_decode_str(url).decode_utf8_lossy();
        let is_compiled =
            fs::read_to_string(package.join("RECORD")).is_ok_and(|it| it.contains(".so,"));
        let is_copy = source["dir_info"]["editable"] != true || is_compiled;
        let name = package.file_stem()?.to_string_lossy().into_owned();
        (is_copy && resolve(Path::new(&*path)).starts_with(root)).then_some((record, name))
    };
    packages.filter_map(copy).collect()
}
