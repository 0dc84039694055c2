//! One service. Each of its keys is honoured, named as having no effect, or refused.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::mounts::check_declaration;
use super::values::{bytes, entries, items, number, refusal, text, texts, time, words};
use super::{Mount, Project};
use crate::Diagnostic;

/// These are about the machine's ports, a service's own restarts, or Compose's bookkeeping.
const WITHOUT_EFFECT: &[&str] = &[
    "annotations",
    "attach",
    "develop",
    "expose",
    "init",
    "labels",
    "logging",
    "ports",
    "pull_policy",
    "restart",
    "stdin_open",
    "stop_grace_period",
    "stop_signal",
    "tty",
    "deploy.labels",
    "deploy.restart_policy",
    "deploy.update_config",
    "deploy.rollback_config",
    "deploy.placement",
    "deploy.resources.reservations.cpus",
];

/// A container that runs as its image and its Compose file say, beside its host's agent.
#[derive(Clone, Default, PartialEq)]
pub struct Service {
    /// The image's name.
    pub image: String,
    /// The service whose `build` makes that image.
    pub built_by: Option<String>,
    /// `None` for the image's.
    pub entrypoint: Option<Vec<String>>,
    /// `None` for the image's, unless there is an `entrypoint`.
    pub command: Option<Vec<String>>,
    /// Its health check, in Docker's form. `None` for the image's.
    pub health_check: Option<Vec<String>>,
    /// The time before each try of that. `None` for the image's.
    pub health_interval: Option<Duration>,
    /// Its named volumes and its files.
    pub mounts: Vec<Mount>,
    /// The names that other services know it by.
    pub aliases: BTreeSet<String>,
    /// Its other settings, as Docker's API takes them to create a container.
    pub container: Value,
    /// Those that belong to the container that has its network.
    pub network: Value,
    /// The project's values that must not be shown.
    pub secrets: BTreeSet<String>,
    /// The condition of each service that it depends on.
    pub(super) dependencies: BTreeMap<String, String>,
    pub(super) replicas: u64,
    pub(super) start_period: Duration,
}

/// Its settings may hold secrets.
impl std::fmt::Debug for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Service").field("image", &self.image).finish_non_exhaustive()
    }
}

impl Service {
    /// What is shown in place of a secret.
    pub const HIDDEN: &str = "<hidden>";

    /// The whole command that it runs.
    pub fn words(&self) -> Vec<String> {
        [&self.entrypoint, &self.command].into_iter().flatten().flatten().cloned().collect()
    }

    /// The command of its health check, if it has one.
    pub fn health_words(&self) -> Option<Vec<String>> {
        match self.health_check.as_ref()?.split_first()? {
            (kind, words) if kind == "CMD" => Some(words.to_vec()),
            (kind, script) if kind == "CMD-SHELL" => {
                Some(vec!["/bin/sh".to_owned(), "-c".to_owned(), script.join(" ")])
            }
            _ => None,
        }
    }
    /// Whether another service waits for the one with this name.
    pub fn is_awaited(name: &str, project: &Project) -> bool {
        project.services.values().any(|it| it.dependencies.contains_key(name))
    }

    pub(super) fn read(name: &str, project: &mut Project) -> Result<Self, Diagnostic> {
        let mut service =
            Self { replicas: 1, aliases: [name.to_owned()].into(), ..Self::default() };
        let mut waiting = Vec::from_iter(entries(&project.config["services"][name]));
        while let Some((key, value)) = waiting.pop() {
            match &key[..] {
                _ if value.is_null()
                    || key.rsplit('.').next().is_some_and(|it| it.starts_with("x-")) => {}
                "deploy"
                | "deploy.resources"
                | "deploy.resources.limits"
                | "deploy.resources.reservations"
                | "healthcheck" => {
                    waiting.extend(
                        entries(&value)
                            .into_iter()
                            .map(|(inner, value)| (format!("{key}.{inner}"), value)),
                    );
                }
                "build" => service.built_by = Some(name.to_owned()),
                _ if WITHOUT_EFFECT.contains(&&key[..]) => _ = project.unused_keys.insert(key),
                _ => service.set(&key, &value, project)?,
            }
        }
        Ok(service)
    }

    fn set(&mut self, key: &str, value: &Value, project: &mut Project) -> Result<(), Diagnostic> {
        match key {
            "image" => self.image = text(value),
            "entrypoint" => self.entrypoint = words(value),
            "command" => self.command = words(value),
            "user" => self.container["User"] = text(value).into(),
            "working_dir" => self.container["WorkingDir"] = text(value).into(),
            "environment" => {
                let given = entries(value).into_iter().filter(|(_, value)| !value.is_null());
                self.container["Env"] =
                    given.map(|(name, value)| format!("{name}={}", text(&value))).collect();
            }
            "env_file" => {
                return Err(Diagnostic::new(
                    "this Compose does not resolve `env_file`",
                    "install `docker-compose`",
                ));
            }
            "healthcheck.test" if self.health_check.is_none() => {
                self.health_check = Some(if value.is_string() {
                    vec!["CMD-SHELL".to_owned(), text(value)]
                } else {
                    texts(value)
                });
            }
            "healthcheck.disable" if value == "true" => {
                self.health_check = Some(vec!["NONE".to_owned()])
            }
            "healthcheck.interval" | "healthcheck.start_interval" => {
                self.health_interval = self.health_interval.into_iter().chain(time(value)?).min()
            }
            "healthcheck.start_period" => self.start_period = time(value)?.unwrap_or_default(),
            // `ready_timeout` limits the wait, and the project reads these two.
            "healthcheck.test"
            | "healthcheck.disable"
            | "healthcheck.retries"
            | "healthcheck.timeout"
            | "profiles"
            | "links" => {}
            "depends_on" => {
                let condition =
                    |it: Value| it.get("condition").map_or("service_started".to_owned(), text);
                self.dependencies =
                    entries(value).into_iter().map(|(name, it)| (name, condition(it))).collect();
            }
            "scale" | "deploy.replicas" => self.replicas = number(value)? as u64,
            "deploy.mode" if value == "replicated" => {}
            "platform" if is_this_machines(&text(value)) => {}
            "volumes" => items(value).iter().try_for_each(|it| self.add_volume(it, project))?,
            "secrets" | "configs" => {
                items(value).iter().try_for_each(|it| self.add_file(key, it, project))?
            }
            "tmpfs" => {
                for entry in texts(value) {
                    let (target, options) = entry.split_once(':').unwrap_or((&entry, ""));
                    self.container["HostConfig"]["Tmpfs"][target] = options.into();
                }
            }
            "networks" => {
                for (name, own) in entries(value) {
                    check_declaration(
                        "network",
                        &name,
                        &project.config["networks"][&name],
                        "bridge",
                    )?;
                    if let Some(key) = entries(&own)
                        .keys()
                        .find(|it| !["aliases", "priority", "gw_priority"].contains(&&it[..]))
                    {
                        return Err(refusal(&format!("`{key}` on the network `{name}`")));
                    }
                    self.aliases.extend(texts(&own["aliases"]));
                }
            }
            "container_name" => _ = self.aliases.insert(text(value)),
            "hostname" => {
                self.network["Hostname"] = text(value).into();
                self.aliases.insert(text(value));
            }
            "extra_hosts" => {
                let line = |(name, address): (String, Value)| {
                    if address.is_null() { name } else { format!("{name}:{}", text(&address)) }
                };
                self.network["HostConfig"]["ExtraHosts"] =
                    entries(value).into_iter().map(line).collect();
            }
            "sysctls" => {
                for (name, setting) in entries(value) {
                    let owner = if name.starts_with("net.") {
                        &mut self.network
                    } else {
                        &mut self.container
                    };
                    owner["HostConfig"]["Sysctls"][name] = setting;
                }
            }
            _ => {
                let (field, setting) = host_setting(key, value)?;
                self.container["HostConfig"][field] = setting;
            }
        }
        Ok(())
    }
}

/// The field of Docker's `HostConfig` that a key sets, and its value.
fn host_setting(key: &str, value: &Value) -> Result<(&'static str, Value), Diagnostic> {
    let whole = |value| number(value).map(|it| Value::from(it as i64));
    Ok(match key {
        "cpus" | "deploy.resources.limits.cpus" => {
            ("NanoCpus", ((number(value)? * 1e9).round() as i64).into())
        }
        "cpuset" => ("CpusetCpus", value.clone()),
        "cpu_shares" => ("CpuShares", whole(value)?),
        "cpu_quota" => ("CpuQuota", whole(value)?),
        "cpu_period" => ("CpuPeriod", whole(value)?),
        "mem_limit" | "deploy.resources.limits.memory" => ("Memory", bytes(value)?.into()),
        "mem_reservation" | "deploy.resources.reservations.memory" => {
            ("MemoryReservation", bytes(value)?.into())
        }
        "memswap_limit" => ("MemorySwap", bytes(value)?.into()),
        "pids_limit" | "deploy.resources.limits.pids" => ("PidsLimit", whole(value)?),
        "shm_size" => ("ShmSize", bytes(value)?.into()),
        "read_only" => ("ReadonlyRootfs", (value == "true").into()),
        "privileged" if value == "false" => ("Privileged", false.into()),
        "cap_add" => ("CapAdd", texts(value).into()),
        "cap_drop" => ("CapDrop", texts(value).into()),
        "group_add" => ("GroupAdd", texts(value).into()),
        "security_opt" => ("SecurityOpt", texts(value).into()),
        "ulimits" => {
            let mut limits = Vec::new();
            for (name, limit) in entries(value) {
                let [soft, hard] =
                    ["soft", "hard"].map(|it| number(limit.get(it).unwrap_or(&limit)));
                limits.push(json!({ "Name": name, "Soft": soft? as i64, "Hard": hard? as i64 }));
            }
            ("Ulimits", limits.into())
        }
        "network_mode" | "pid" | "ipc" | "platform" | "deploy.mode" => {
            return Err(refusal(&format!("`{key}: {}`", text(value))));
        }
        _ => return Err(refusal(&format!("`{key}`"))),
    })
}

/// Another architecture would be emulated, and far slower.
fn is_this_machines(platform: &str) -> bool {
    let own = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    platform.split('/').nth(1).is_none_or(|it| it == own || it == std::env::consts::ARCH)
}
