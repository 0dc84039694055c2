//! What a gate's trials are known to need before they run, and whether each side has its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use paddlebench_lab::HostLocation;
use paddlebench_model::expand_variables;
use paddlebench_runner::Checkout;
use paddlebench_scenario::{Diagnostic, Point, Program, Project, Scenario};

use super::dependencies::installed_copies;
use super::worktrees::{Worktree, Worktrees};
use crate::commands::exit::Undecidable;

/// All paths are as they are, or would be, in the user's checkout.
#[derive(Default)]
pub(super) struct Inputs {
    /// Files and folders that both sides must have.
    pub(super) required: BTreeSet<PathBuf>,
    /// Files that commands name. Both sides must have those that the change or the user has.
    named: BTreeSet<PathBuf>,
    /// Files outside the checkout that the build's command names.
    built: BTreeSet<PathBuf>,
    /// Python's virtual environments that programs run in.
    environments: BTreeSet<PathBuf>,
    pub(super) images: Vec<String>,
    /// What Compose projects are made of, each with the side that uses it.
    of_projects: BTreeSet<(PathBuf, &'static str)>,
    /// The images that their builds start from.
    pub(super) base_images: BTreeSet<String>,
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

    /// Adds the Compose projects, as this side has them.
    pub(super) fn add_projects(
        &mut self,
        scenario: &Scenario,
        points: &[&Point],
        tree: &Worktree,
    ) -> anyhow::Result<()> {
        let mut projects = BTreeSet::new();
        for point in points {
            let services = Vec::from_iter(
                point.programs().iter().filter(|it| !scenario.compose_files(it).is_empty()),
            );
            let names = BTreeSet::from_iter(services.iter().map(|it| it.role_name().to_owned()));
            projects.extend(services.first().map(|it| (scenario.compose_files(it), names)));
        }
        for (files, names) in projects {
            if let Some(file) = files.iter().find(|it| !tree.checkout.locate(it).is_file()) {
                return Err(lacks(tree, &tree.checkout.name(file)).into());
            }
            let theirs = Project::load(&files, &names)?;
            tree.copy_private_files(&theirs)?;
            let project =
                tree.checkout.load_project(&files, &names).with_context(|| format!("in {tree}"))?;
            let (root, known) = (
                &tree.checkout.root,
                BTreeSet::from_iter(project.inputs.iter().map(|it| tree.checkout.as_known(it))),
            );
            let is_the_users = |path: &&PathBuf| {
                !path.starts_with(tree.path()) && path.starts_with(root)
                    || path
                        .canonicalize()
                        .is_ok_and(|it| it.starts_with(root) && !it.starts_with(tree.path()))
            };
            if let Some(path) = project.inputs.iter().find(is_the_users) {
                let name = tree.checkout.as_known(path);
                return Err(Undecidable(format!("{} leads into your checkout by a full path, so both sides would use your own; make that relative", name.display())).into());
            }
            if let Some(path) =
                theirs.inputs.difference(&known).next().filter(|_| tree.name == "change")
            {
                return Err(Undecidable(format!("your project uses {}, and the sides would not; commit it, and name it by a path inside the checkout", path.display())).into());
            }
            self.of_projects.extend(known.into_iter().map(|it| (it, tree.name)));
            self.base_images.extend(project.base_images.iter().cloned());
            let images = project
                .services
                .into_values()
                .filter(|it| it.built_by.is_none())
                .map(|it| it.image);
            self.images = Vec::from_iter(BTreeSet::from_iter(
                images.chain(project.base_images).chain(self.images.drain(..)),
            ));
        }
        Ok(())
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
        let script = script.filter(|word| starts_there || word.starts_with('/'));
        self.named.extend(script.map(|word| directory.join(word)));
    }

    /// Adds what a build has left outside the checkout, as far as that can be told: the files that its
    /// command names, other than logs, and the programs' shared libraries.
    pub(super) fn add_products(&mut self, script: &str, tree: &Worktree) {
        let variables = BTreeMap::from_iter(
            std::env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
        );
        let script = script.replace("~/", "$HOME/");
        let mut text = expand_variables(&script, |name, _| variables.get(name).map(String::as_str));
        for program in
            self.required.iter().map(|path| tree.checkout.locate(path)).filter(|it| it.is_file())
        {
            let libraries = std::process::Command::new("ldd").arg(program).output();
            text.extend(libraries.map(|it| format!(" {}", String::from_utf8_lossy(&it.stdout))));
        }
        let words =
            text.split(|c: char| c.is_whitespace() || "'\";=<>,()".contains(c)).map(Path::new);
        let is_log = |path: &Path| path.extension().is_some_and(|it| it == "log");
        let outside = words.filter(|it| {
            it.is_absolute() && !it.starts_with(&tree.checkout.root) && !it.starts_with(tree.path())
        });
        self.built.extend(
            outside
                .filter(|it| it.is_file() && !it.starts_with("/dev") && !is_log(it))
                .map(Path::to_owned),
        );
    }

    /// The folders of dependencies that are not what both sides ask for, each with the file that says so.
    /// `since` is when the builds began.
    pub(super) fn outdated(
        &self,
        trees: &Worktrees,
        since: SystemTime,
    ) -> Result<BTreeMap<String, String>, Undecidable> {
        let (checkout, mut outdated) = (&trees.change.checkout, BTreeMap::new());
        for folder in self.environments.iter().chain(&trees.change.dependencies) {
            let Some(manifest) = trees.outdating_manifest(folder, since) else { continue };
            if !folder.starts_with(&checkout.root) {
                return Err(Undecidable(format!(
                    "{manifest} has changed, but both sides would use {}; make one in the checkout with `--build`",
                    folder.display()
                )));
            }
            outdated.insert(checkout.name(folder), manifest);
        }
        Ok(outdated)
    }

    /// A changed file that is neither a document nor among those that the programs are given.
    pub(super) fn change_not_given<'a>(&self, trees: &'a Worktrees) -> Option<&'a PathBuf> {
        let root = &trees.change.checkout.root;
        let is_given = |path: &Path| {
            self.required
                .iter()
                .chain(self.of_projects.iter().map(|(it, _)| it))
                .any(|it| root.join(path).starts_with(trees.change.checkout.resolve(it)))
        };
        trees
            .changed
            .iter()
            .find(|path| !is_given(path) && path.extension().is_none_or(|it| it != "md"))
    }

    /// The digest of each such file that a side has.
    pub(super) fn digests(&self, tree: &Worktree) -> BTreeMap<String, String> {
        let all = self
            .required
            .iter()
            .chain(&self.named)
            .chain(&self.built)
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
        let mounted = self
            .of_projects
            .iter()
            .filter(|(path, side)| *side == tree.name && path.exists())
            .map(|(path, _)| path);
        if let Some(path) = self
            .required
            .iter()
            .chain(named)
            .chain(mounted)
            .find(|path| !tree.checkout.locate(path).exists())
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
                        "install it with `--build`, or once as a link, as `pip install -e` and `npm install` do",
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
