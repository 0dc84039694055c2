//! What a gate's trials are known to need before they run, and whether each side has its own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use paddlebench_lab::HostLocation;
use paddlebench_runner::Checkout;
use paddlebench_scenario::{Diagnostic, Point, Program, Scenario};

use super::worktrees::Worktree;
use crate::commands::exit::Undecidable;

/// All paths are as they are, or would be, in the user's checkout.
#[derive(Default)]
pub(super) struct Inputs {
    /// Files and folders that both sides must have.
    pub(super) required: BTreeSet<PathBuf>,
    /// Files that commands name. Both sides must have those that the change or the user has.
    named: BTreeSet<PathBuf>,
    /// Python's virtual environments that programs run in.
    environments: BTreeSet<PathBuf>,
    pub(super) images: Vec<String>,
}

impl Inputs {
    pub(super) fn of(
        scenario: &Scenario,
        points: &[&Point],
        reach: HostLocation,
        root: &Path,
    ) -> Result<Self, Undecidable> {
        let (mut inputs, mut images) = (Self::default(), BTreeSet::new());
        for (host, program) in points.iter().flat_map(|point| point.instances(&scenario.hosts)) {
            let uploads = scenario.uploads(host, Some(program));
            images
                .extend(program.image.clone().or(scenario.hosts.all()[host.index()].image.clone()));
            let names_checkout = |word: &&String| word.contains(&format!("{}/", root.display()));
            match (reach, program.command.iter().chain(program.env.values()).find(names_checkout)) {
                (HostLocation::ThisMachine, _) => {
                    inputs.add_command(program, scenario.directory(), uploads.is_empty())
                }
                (HostLocation::Machines, Some(_)) => {
                    return Err(Undecidable(format!(
                        "`{}` is given a path in {}, which on another machine leads to neither side; list the file \
                         under `files`, and use a relative path",
                        program.command[0],
                        root.display()
                    )));
                }
                _ => {}
            }
            inputs.required.extend(uploads.into_iter().map(|upload| upload.source));
        }
        Ok(Self { images: Vec::from_iter(images), ..inputs })
    }

    /// Adds the program, and the script that it may be given. Relative paths are of no use if it
    /// starts among uploaded files.
    fn add_command(&mut self, program: &Program, directory: &Path, starts_there: bool) {
        let is_usable = |word: &&String| {
            (starts_there || !word.contains('/') || word.starts_with('/')) && !word.contains('$')
        };
        let Some(first) = program.command.first().filter(is_usable) else { return };
        if let Some(found) =
            Checkout::default().find_program(first, directory, &program.search_path())
        {
            let environment = found.ancestors().nth(2).filter(|it| it.join("pyvenv.cfg").exists());
            self.environments.extend(environment.and_then(|it| it.canonicalize().ok()));
            self.required.insert(found);
        }
        let script = program.command[1..].iter().find(|word| !word.starts_with('-'));
        self.named.extend(script.filter(|_| starts_there).map(|word| directory.join(word)));
    }

    /// The digest of each such file that a side has.
    pub(super) fn digests(&self, tree: &Worktree) -> BTreeMap<String, String> {
        let all = self
            .required
            .iter()
            .chain(&self.named)
            .flat_map(|path| tree.checkout.walk(path))
            .flatten();
        let names = all.map(|(_, path)| tree.checkout.name(&path));
        names.filter_map(|name| Some((name.clone(), tree.checkout.digest(&name)?))).collect()
    }

    /// Fails if a side lacks a file, or would run a product of the user's own build.
    pub(super) fn check(&self, tree: &Worktree, change: &Worktree) -> anyhow::Result<()> {
        let named = self
            .named
            .iter()
            .filter(|path| path.is_file() || change.checkout.locate(path).is_file());
        if let Some(path) =
            self.required.iter().chain(named).find(|path| !tree.checkout.locate(path).exists())
        {
            return Err(lacks(tree, &tree.checkout.name(&tree.checkout.resolve(path))).into());
        }
        let root = &tree.checkout.root;
        for environment in self.environments.iter().chain(&tree.dependencies) {
            for (record, package) in installed_copies(environment, root) {
                let written = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
                if !environment.starts_with(root) {
                    return Err(Undecidable(format!(
                        "{} holds a copy of {package}, which both sides would share; install it with `pip install -e`",
                        environment.display()
                    ))
                    .into());
                } else if written(&record) == written(&tree.checkout.locate(&record)) {
                    return Err(Diagnostic::new(
                        format!(
                            "{tree} would run your own build of {package}, in {}",
                            tree.checkout.name(environment)
                        ),
                        "install it with `--build`, or once with `pip install -e`",
                    )
                    .into());
                }
            }
        }
        Ok(())
    }
}

pub(super) fn lacks(tree: &Worktree, what: &str) -> Diagnostic {
    Diagnostic::new(
        format!("{tree} lacks {what}"),
        "commit it, or make it with `--build`; a commit that lacks the program cannot be compared",
    )
}

/// The packages that were built from the checkout into a virtual environment, each with the file that
/// says so (PEP 610). An editable one counts if it has a compiled part there.
fn installed_copies(environment: &Path, root: &Path) -> Vec<(PathBuf, String)> {
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let packages =
        inside(environment.join("lib")).flat_map(|python| inside(python.join("site-packages")));
    let copy = |package: PathBuf| {
        let record = package.join("direct_url.json");
        let source: serde_json::Value = serde_json::from_slice(&fs::read(&record).ok()?).ok()?;
        let url = source["url"].as_str()?.strip_prefix("file://")?;
        let path = percent_encoding::percent_decode_str(url).decode_utf8_lossy();
        let is_compiled =
            fs::read_to_string(package.join("RECORD")).is_ok_and(|it| it.contains(".so,"));
        let is_copy = source["dir_info"]["editable"] != true || is_compiled;
        let name = package.file_stem()?.to_string_lossy().into_owned();
        (is_copy && Checkout::default().resolve(Path::new(&*path)).starts_with(root))
            .then_some((record, name))
    };
    packages.filter_map(copy).collect()
}
