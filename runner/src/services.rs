//! Finds the container of each service. In a gate, each side has its own Compose files and builds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use paddlebench_lab::BuiltImages;
use paddlebench_results::Code;
use paddlebench_scenario::{
    Diagnostic, Mount, MountSource, Point, Program, Project, Scenario, Service,
};
use walkdir::WalkDir;

use crate::{Checkout, Error, Runner};

/// A build's context can be large, and its digests only serve to notice a change when a run is resumed.
const MOST_DIGESTED: (usize, u64) = (5000, 16 << 20);

/// The side's folder, and the Compose files with their services, or else the image.
pub(crate) type ProjectKey = (PathBuf, Vec<PathBuf>, BTreeSet<String>);

/// A project whose images are there.
pub(crate) struct Prepared {
    project: Project,
    /// The images and the files that it runs.
    code: Code,
    _images: Option<BuiltImages>,
}

impl Runner {
    /// The point's services by host, and what they run.
    pub(crate) async fn services(
        &mut self,
        scenario: &Scenario,
        point: &Point,
    ) -> Result<(BTreeMap<String, Service>, Vec<Code>), Error> {
        let (checkout, mut services, mut code) =
            (self.checkout(scenario), BTreeMap::new(), BTreeMap::new());
        for (host, program) in
            point.instances(&scenario.hosts).into_iter().filter(|(_, it)| it.is_service())
        {
            let (files, own) =
                (scenario.compose_files(program), &scenario.hosts.all()[host.index()]);
            let (name, names) = if files.is_empty() {
                let image = program.image.clone().or(own.image.clone()).unwrap_or_default();
                (image.clone(), BTreeSet::from([image]))
            } else {
                let alike =
                    point.programs().iter().filter(|it| scenario.compose_files(it) == files);
                (
                    program.role_name().to_owned(),
                    alike.map(Program::role_name).map(str::to_owned).collect(),
                )
            };
            let key = (checkout.on_disk(&checkout.root), files, names);
            if !self.projects.contains_key(&key) {
                let prepared = self.prepare(&key, &checkout).await?;
                self.projects.insert(key.clone(), prepared);
            }
            let prepared = &self.projects[&key];
            let mut service = prepared.project.services[&name].clone();
            if program.command.is_empty() && service.words().is_empty() {
                return Err(Diagnostic::new(
                    format!("the image of `{}` has no command", program.role_name()),
                    "give it a `command`",
                )
                .into());
            }
            let folder =
                Path::new(service.container["WorkingDir"].as_str().unwrap_or("/")).to_owned();
            for upload in scenario.uploads(host, Some(program)) {
                let (source, target) = (
                    checkout.locate(&upload.source),
                    folder.join(upload.target).components().collect(),
                );
                service.mounts.push(Mount {
                    source: MountSource::Copy(source),
                    target,
                    is_read_only: false,
                });
            }
            let is_shared = |file: &String| {
                service.mounts.iter().any(|it| folder.join(file).starts_with(&it.target))
            };
            if let Some((.., file, _)) =
                program.summaries().find(|(.., file, _)| program.count > Some(1) && is_shared(file))
            {
                let cause = format!(
                    "the replicas of `{}` would overwrite each other's {file}",
                    program.role_name()
                );
                return Err(
                    Diagnostic::new(cause, "write it outside any volume, as in /tmp").into()
                );
            }
            services.insert(own.name.clone(), service);
            code.entry(key).or_insert_with(|| prepared.code.clone());
        }
        Ok((services, code.into_values().collect()))
    }

    async fn prepare(
        &self,
        (_, files, names): &ProjectKey,
        checkout: &Checkout,
    ) -> Result<Prepared, Error> {
        let mut project = match names.first() {
            Some(image) if files.is_empty() => Project::of_image(image, image),
            _ => checkout.load_project(files, names)?,
        };
        let given = BTreeMap::from_iter(
            project.services.iter().map(|(name, it)| (name.clone(), it.image.clone())),
        );
        for service in project.services.values_mut().filter(|it| it.built_by.is_none()) {
            service.image = checkout.images.get(&service.image).unwrap_or(&service.image).clone();
        }
        let images = self.target.provider.prepare_services(&mut project).await?;
        let mut code = Code::default();
        for (name, service) in &project.services {
            match &service.built_by {
                None => _ = code.images.insert(given[name].clone(), service.image.clone()),
                Some(builder) if checkout.copy.is_some() => {
                    _ = code
                        .images
                        .insert(format!("of the service {builder}"), service.image.clone())
                }
                // Another build of the same files need not have the same ID.
                Some(_) => {}
            }
        }
        let files = project.inputs.iter().flat_map(|it| source_files(it)).take(MOST_DIGESTED.0);
        let names = files.map(|path| checkout.name(&checkout.as_known(&path)));
        code.files.extend(names.filter_map(|name| Some((name.clone(), checkout.digest(&name)?))));
        Ok(Prepared { project, code, _images: images })
    }
}

impl Checkout {
    /// This side's version of a project, which must have just these services.
    pub fn load_project(
        &self,
        files: &[PathBuf],
        names: &BTreeSet<String>,
    ) -> Result<Project, Diagnostic> {
        let project =
            Project::load(&Vec::from_iter(files.iter().map(|it| self.locate(it))), names)?;
        if let Some(name) =
            BTreeSet::from_iter(project.services.keys().cloned()).symmetric_difference(names).next()
        {
            let cause =
                format!("only one version of {} has the service `{name}`", self.name(&files[0]));
            return Err(Diagnostic::new(
                cause,
                "a run keeps its services, and a gate needs the same on both sides",
            ));
        }
        Ok(project)
    }

    /// The path by which programs know a file of this side on the disk.
    pub fn as_known(&self, path: &Path) -> PathBuf {
        let inside = self.copy.as_ref().and_then(|it| path.strip_prefix(&it.path).ok());
        inside.map_or(path.to_owned(), |it| self.root.join(it))
    }
}

/// The files under `top`, apart from hidden ones, those with variables, results and the usual products.
fn source_files(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_source = |it: &walkdir::DirEntry| {
        let name = it.file_name().to_string_lossy();
        let is_other = name.starts_with('.')
            || name.ends_with(".env")
            || ["node_modules", "target", "results", "secrets"].contains(&&*name);
        it.depth() == 0 || !(is_other || it.path().join("run.json").exists())
    };
    let entries =
        WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(is_source).flatten();
    entries
        .filter(|it| it.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_DIGESTED.1))
        .map(walkdir::DirEntry::into_path)
}
