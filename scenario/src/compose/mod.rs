//! Compose projects. Compose resolves its own format, and this reads what it prints.

mod mounts;
mod service;
mod values;
pub(crate) mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

pub use self::mounts::{Mount, MountSource};
pub use self::service::Service;
use self::values::{entries, items, text};
use crate::yaml::Node;
use crate::{Diagnostic, Source};

/// The names that Compose looks for, in its order.
pub const COMPOSE_FILES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const TOOLS: [&[&str]; 4] =
    [&["docker", "compose"], &["docker-compose"], &["podman", "compose"], &["podman-compose"]];
/// A shorter value, such as a port or `true`, is all over any log.
const SHORTEST_SECRET: usize = 6;

/// The services that `compose up` would start.
#[derive(Default)]
pub struct Project {
    /// By name.
    pub services: BTreeMap<String, Service>,
    /// The Compose files, and the files and folders that its services are made of, apart from secrets.
    pub inputs: BTreeSet<PathBuf>,
    /// The images that its builds may start from.
    pub base_images: BTreeSet<String>,
    /// The keys that it has and that make no difference to a trial.
    unused_keys: BTreeSet<String>,
    folder: PathBuf,
    config: Value,
    /// The variables of its `.env`.
    variables: BTreeMap<String, String>,
}

impl Project {
    /// One service, which is an image as it is.
    pub fn of_image(name: &str, image: &str) -> Self {
        let service = Service { image: image.to_owned(), ..Service::default() };
        Self { services: [(name.to_owned(), service)].into(), ..Self::default() }
    }

    /// `files` are absolute, and at least one. The `wanted` services count whatever their profiles.
    pub fn load(files: &[PathBuf], wanted: &BTreeSet<String>) -> Result<Self, Diagnostic> {
        let (files, folder) = (with_override(files), files[0].with_file_name(""));
        let public = String::from_iter(files.iter().flat_map(fs::read_to_string));
        let variables = values::read_env_file(&folder.join(".env"));
        let mut secrets = values::interpolated(&public);
        secrets.extend(variables.values().cloned());
        let resolve = |flags| {
            resolve(&files, &folder, flags).map_err(|it| without(it, &private(&secrets, &public)))
        };
        let mut config = resolve(&[])?;
        if wanted.iter().any(|name| config["services"].get(name).is_none()) {
            config = resolve(&["--profile", "*"])?;
        }
        let mut project = Self {
            inputs: files.iter().cloned().collect(),
            folder,
            config,
            variables,
            ..Self::default()
        };
        for name in project.active_services(wanted) {
            let service = Service::read(&name, &mut project).map_err(|it| {
                without(
                    Diagnostic::new(format!("the service `{name}`: {}", it.cause), it.help),
                    &private(&secrets, &public),
                )
            })?;
            project.services.extend((service.replicas > 0).then_some((name, service)));
        }
        project.add_links();
        project.share_builds()?;
        secrets.extend(project.given_values());
        let secrets = private(&secrets, &public);
        project.services.values_mut().for_each(|it| it.secrets = secrets.clone());
        Ok(project)
    }

    /// Has each service that is built use a tag that starts with `prefix`. Returns the command that builds
    /// them and no other tag, with its stdin.
    pub fn plan_build(&mut self, prefix: &str) -> Result<Option<(Command, String)>, Diagnostic> {
        let builders =
            BTreeSet::from_iter(self.services.values().filter_map(|it| it.built_by.clone()));
        let mut services = json!({});
        for (number, name) in (1..).zip(&builders) {
            let (tag, mut build) =
                (format!("{prefix}-{number}"), self.config["services"][name]["build"].clone());
            if let Some(keys) = build.as_object_mut() {
                keys.retain(|key, _| !["tags", "cache_to"].contains(&&key[..]));
            }
            services[name] = json!({ "image": tag, "build": build });
            self.services
                .values_mut()
                .filter(|it| it.built_by.as_ref() == Some(name))
                .for_each(|it| it.image = tag.clone());
        }
        if builders.is_empty() {
            return Ok(None);
        }
        let mut file = json!({ "services": services });
        if let Some(secrets) = self.config.get("secrets") {
            file["secrets"] = secrets.clone();
        }
        let mut command = compose(&self.folder)?;
        command.args(["-p", "paddlebench-build", "-f", "-", "build"]);
        // A failed step's container would stay, with the build's arguments.
        if !command.get_program().to_string_lossy().starts_with("podman") {
            command.arg("--force-rm");
        }
        Ok(Some((command, file.to_string())))
    }

    /// The files that its secrets are read from.
    pub fn secret_files(&self) -> impl Iterator<Item = PathBuf> {
        entries(&self.config["secrets"])
            .into_values()
            .filter_map(|it| Some(self.folder.join(text(it.get("file")?))))
    }

    /// As Compose finds it.
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().or(self.variables.get(name).cloned())
    }

    /// Compose 1 also prints the services of profiles that are off.
    fn active_services(&self, wanted: &BTreeSet<String>) -> BTreeSet<String> {
        let (all, profiles) =
            (&self.config["services"], self.variable("COMPOSE_PROFILES").unwrap_or_default());
        let is_on =
            |profile: &Value| profiles.split(',').any(|it| it == "*" || it.trim() == text(profile));
        let mut active = BTreeSet::new();
        let starts = |name: &String| {
            wanted.contains(name)
                || items(&all[name]["profiles"]).is_empty()
                || items(&all[name]["profiles"]).iter().any(is_on)
        };
        let mut waiting = Vec::from_iter(entries(all).into_keys().filter(starts));
        while let Some(name) = waiting.pop() {
            if all.get(&name).is_some() && active.insert(name.clone()) {
                waiting.extend(
                    entries(&all[&name]["depends_on"])
                        .into_iter()
                        .filter(|(_, it)| it["required"] != "false")
                        .map(|(name, _)| name),
                );
            }
        }
        active
    }

    /// A link gives another service one more name.
    fn add_links(&mut self) {
        let links = self
            .services
            .keys()
            .flat_map(|name| items(&self.config["services"][name]["links"]))
            .map(text);
        for link in Vec::from_iter(links) {
            if let Some((name, alias)) = link.split_once(':')
                && let Some(service) = self.services.get_mut(name)
            {
                service.aliases.insert(alias.to_owned());
            }
        }
    }

    /// A service may name the image that another builds. That tag is the user's, and may be stale.
    fn share_builds(&mut self) -> Result<(), Diagnostic> {
        let short = |image: &str| image.trim_end_matches(":latest").to_owned();
        let all = entries(&self.config["services"]);
        let built = all.iter().filter(|(_, it)| !it["build"].is_null() && !it["image"].is_null());
        let builders =
            BTreeMap::from_iter(built.map(|(name, it)| (short(&text(&it["image"])), name.clone())));
        let from =
            Regex::new(r"(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)|--from=(\S+)").expect("it is valid");
        for (name, service) in &mut self.services {
            service.built_by =
                service.built_by.take().or(builders.get(&short(&service.image)).cloned());
            let Some(build) = service.built_by.as_ref().map(|it| &all[it]["build"]) else {
                continue;
            };
            let context = self.folder.join(text(build.get("context").unwrap_or(build)));
            let dockerfile =
                context.join(build.get("dockerfile").map_or("Dockerfile".to_owned(), text));
            let recipe = fs::read_to_string(&dockerfile).unwrap_or_default();
            let arguments = entries(&build["args"]);
            let fill = |name: &str| {
                paddlebench_model::expand_variables(name, |name, _| arguments.get(name)?.as_str())
            };
            let bases = Vec::from_iter(
                from.captures_iter(&recipe)
                    .filter_map(|it| Some(short(&fill(it.get(1).or(it.get(2))?.as_str())))),
            );
            // Others are the names and numbers of a build's own stages.
            let is_image = |name: &&String| {
                crate::image_name(name).is_ok()
                    && name.parse::<u32>().is_err()
                    && (name.contains(':') || **name == name.to_lowercase())
            };
            self.base_images.extend(
                bases.iter().filter(is_image).filter(|it| !builders.contains_key(*it)).cloned(),
            );
            if let Some(base) = bases
                .into_iter()
                .find(|it| builders.contains_key(it))
                .filter(|_| build.get("additional_contexts").is_none())
            {
                return Err(Diagnostic::new(
                    format!(
                        "the service `{name}` is built on `{base}`, a tag that only your own Compose updates"
                    ),
                    format!(
                        "give its `build` the key `additional_contexts: {{ {base}: service:{} }}`",
                        builders[&base]
                    ),
                ));
            }
            self.inputs.extend([context, dockerfile]);
        }
        Ok(())
    }

    /// Those of its services' variables and secrets.
    fn given_values(&self) -> Vec<String> {
        let mut values = Vec::new();
        for (name, service) in &self.services {
            values
                .extend(entries(&self.config["services"][name]["environment"]).values().map(text));
            for mount in &service.mounts {
                if let MountSource::Secret(bytes) = &mount.source {
                    values.push(String::from_utf8_lossy(bytes).into_owned());
                }
            }
        }
        values
    }
}

/// Any value that does not stand in the Compose files themselves may be a secret.
fn private(values: &[String], public: &str) -> BTreeSet<String> {
    let lines = values.iter().flat_map(|it| it.lines()).map(str::trim);
    lines
        .filter(|it| it.len() >= SHORTEST_SECRET && !public.contains(it))
        .map(str::to_owned)
        .collect()
}

fn without(Diagnostic { cause, help }: Diagnostic, secrets: &BTreeSet<String>) -> Diagnostic {
    // Compose quotes the line of a file of variables that it cannot read.
    let quoted = Regex::new(r"(?s)(failed to read .*?line \d+).*").expect("it is valid");
    let cause = quoted.replace(&cause, "$1").into_owned();
    Diagnostic::new(
        secrets.iter().rev().fold(cause, |text, it| text.replace(it, Service::HIDDEN)),
        help,
    )
}

/// `compose up` merges the override file by itself, unless files are named.
fn with_override(files: &[PathBuf]) -> Vec<PathBuf> {
    let is_usual =
        |file: &&PathBuf| files.len() == 1 && COMPOSE_FILES.iter().any(|it| file.ends_with(it));
    let candidates = files
        .iter()
        .filter(is_usual)
        .flat_map(|it| ["override.yml", "override.yaml"].map(|end| it.with_extension(end)));
    files.iter().cloned().chain(candidates.filter(|it| it.is_file()).take(1)).collect()
}

fn compose(folder: &Path) -> Result<Command, Diagnostic> {
    fn command(words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::null());
        command
    }
    static FOUND: LazyLock<Option<&[&str]>> = LazyLock::new(|| {
        TOOLS
            .into_iter()
            .find(|it| command(it).arg("version").output().is_ok_and(|it| it.status.success()))
    });
    let missing = || {
        Diagnostic::new(
            "Compose is not installed",
            format!("install one of `{}`", TOOLS.map(|it| it.join(" ")).join("`, `")),
        )
    };
    let mut command = command(FOUND.ok_or_else(missing)?);
    command.current_dir(folder);
    Ok(command)
}

/// What `compose config` prints, with every scalar as text.
fn resolve(files: &[PathBuf], folder: &Path, flags: &[&str]) -> Result<Value, Diagnostic> {
    if let Some(file) = files.iter().find(|it| !it.is_file()) {
        return Err(Diagnostic::new(
            format!("there is no file {}", file.display()),
            "paths are relative to the scenario's folder",
        ));
    }
    let mut command = compose(folder)?;
    command
        .args(files.iter().flat_map(|file| ["-f".as_ref(), file.as_os_str()]))
        .args(flags)
        .arg("config");
    let failed = |why: &str| {
        Diagnostic::new(
            format!("Compose cannot read {}: {}", files[0].display(), why.trim()),
            "`docker compose config` shows the same",
        )
    };
    let output = command.output().map_err(|error| failed(&error.to_string()))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr)));
    }
    let printed = Source {
        name: String::new(),
        text: String::from_utf8_lossy(&output.stdout).into_owned(),
        is_before_build: false,
    };
    // The error would quote a line, which may hold a secret.
    Node::parse(&printed).map(|it| it.to_json()).map_err(|_| failed("it printed no YAML"))
}
