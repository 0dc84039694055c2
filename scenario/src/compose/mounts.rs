//! A service's volumes, secrets and configs. None leads to anything of the user's that could be written.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::values::{bytes, entries, number, refusal, text};
use super::{Project, Service};
use crate::Diagnostic;

/// A copy of these would show nothing of the machine that the service is after.
const OF_THE_MACHINE: [&str; 6] = ["/proc", "/sys", "/dev", "/run", "/var/run", "/var/lib/docker"];

/// Something that a service finds at a path.
#[derive(Clone, PartialEq)]
pub struct Mount {
    /// What it is.
    pub source: MountSource,
    /// Its path in the container.
    pub target: PathBuf,
    /// Whether the service may only read it.
    pub is_read_only: bool,
}

/// What is mounted.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum MountSource {
    /// A new volume, which the services that give it this name share.
    Volume(String),
    /// A copy of this file or folder, shared likewise. If there is none, an empty folder.
    Copy(PathBuf),
    /// A file with these bytes, which any user may read.
    Secret(Vec<u8>),
}

impl Service {
    /// Adds an entry of `volumes`.
    pub(super) fn add_volume(
        &mut self,
        entry: &Value,
        project: &mut Project,
    ) -> Result<(), Diagnostic> {
        let entry = if entry.is_string() {
            long_form(entry.as_str().unwrap_or_default())
        } else {
            entry.clone()
        };
        let (source, target, is_read_only) =
            (text(&entry["source"]), text(&entry["target"]), entry["read_only"] == "true");
        let source = match entry["type"].as_str().unwrap_or("volume") {
            "tmpfs" => {
                let size = entry["tmpfs"]
                    .get("size")
                    .map(bytes)
                    .transpose()?
                    .map(|it| format!("size={it}"));
                let mode = entry["tmpfs"]
                    .get("mode")
                    .map(number)
                    .transpose()?
                    .map(|it| format!("mode={:o}", it as u32));
                self.container["HostConfig"]["Tmpfs"][target] =
                    Vec::from_iter(size.into_iter().chain(mode)).join(",").into();
                return Ok(());
            }
            "volume" if source.is_empty() => {
                self.container["Volumes"][target] = json!({});
                return Ok(());
            }
            "volume" => {
                let declared = &project.config["volumes"][&source];
                check_declaration("volume", &source, declared, "local")?;
                if let Some(key) = ["subpath", "nocopy"]
                    .into_iter()
                    .find(|it| entry["volume"].get(it).is_some_and(|it| it != "false"))
                {
                    return Err(refusal(&format!("`{key}` on the volume `{source}`")));
                }
                MountSource::Volume(source)
            }
            "bind" => project.copy_of(&source)?,
            other => return Err(refusal(&format!("a volume of the type `{other}`"))),
        };
        self.mounts.push(Mount { source, target: target.into(), is_read_only });
        Ok(())
    }

    /// Adds an entry of `secrets` or `configs`, which `kind` names.
    pub(super) fn add_file(
        &mut self,
        kind: &str,
        entry: &Value,
        project: &mut Project,
    ) -> Result<(), Diagnostic> {
        let name = text(entry.get("source").unwrap_or(entry));
        let declared = project.config[kind][&name].clone();
        check_declaration(kind.trim_end_matches('s'), &name, &declared, "")?;
        let unreadable = |why: String| {
            Diagnostic::new(
                format!("`{name}` cannot be read: {why}"),
                format!("check it under `{kind}`"),
            )
        };
        let source = match [&declared["file"], &declared["environment"]]
            .map(|it| it.as_str().map(|_| text(it)))
        {
            [Some(file), _] if kind == "configs" => project.copy_of(&file)?,
            [Some(file), _] => MountSource::Secret(
                std::fs::read(project.folder.join(&file))
                    .map_err(|it| unreadable(format!("{file}: {it}")))?,
            ),
            [_, Some(variable)] => MountSource::Secret(
                project
                    .variable(&variable)
                    .ok_or_else(|| unreadable(format!("{variable} is not set")))?
                    .into(),
            ),
            _ => MountSource::Secret(text(&declared["content"]).into()),
        };
        let folder = Path::new(if kind == "secrets" { "/run/secrets" } else { "/" });
        let target = folder.join(entry.get("target").map_or(name, text));
        self.mounts.push(Mount { source, target, is_read_only: true });
        Ok(())
    }
}

impl Project {
    fn copy_of(&mut self, name: &str) -> Result<MountSource, Diagnostic> {
        let path = self.folder.join(crate::source::expand_home(name));
        let is_special = path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let is_the_machines = path.parent().is_none()
            || OF_THE_MACHINE.iter().any(|it| path.starts_with(it) && !self.folder.starts_with(it));
        if is_special || is_the_machines {
            return Err(refusal(&format!("the bind mount of {}", path.display())));
        }
        self.inputs.insert(path.clone());
        Ok(MountSource::Copy(path))
    }
}

/// Refuses a volume, a network, a secret or a config that exists outside the project, or is of a special kind.
pub(super) fn check_declaration(
    kind: &str,
    name: &str,
    declared: &Value,
    usual_driver: &str,
) -> Result<(), Diagnostic> {
    if declared.get("external").is_some_and(|it| it != "false") {
        Err(refusal(&format!("the external {kind} `{name}`")))
    } else if declared.get("driver").is_some_and(|it| it != usual_driver) {
        Err(refusal(&format!("the `driver` of the {kind} `{name}`")))
    } else if !entries(&declared["driver_opts"]).is_empty() {
        Err(refusal(&format!("the `driver_opts` of the {kind} `{name}`")))
    } else {
        Ok(())
    }
}

fn long_form(short: &str) -> Value {
    let parts = Vec::from_iter(short.splitn(3, ':'));
    let [source, target, ..] = parts[..] else { return json!({ "target": short }) };
    let has =
        |option| parts.get(2).is_some_and(|all| all.split(',').any(|it| it == option)).to_string();
    let kind = if source.starts_with(['/', '.', '~']) { "bind" } else { "volume" };
    json!({ "type": kind, "source": source, "target": target, "read_only": has("ro"), "volume": { "nocopy": has("nocopy") } })
}
