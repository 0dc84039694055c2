//! The containers of services. Each joins the network and the process ids of its host's agent, and runs the
//! agent's launcher. Its volumes are the run's own, and its bind mounts lead to copies in one of those.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use bollard::models::{ContainerCreateBody, VolumeCreateRequest};
use bollard::query_parameters::{CreateContainerOptions, UploadToContainerOptions};
use paddlebench_control::{CONTAINER_VARIABLE, IN_SERVICE};
use paddlebench_scenario::{MountSource, Service};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::container::Template;
use crate::agent_log::agent_arguments;
use crate::reaper::run_all;
use crate::{Error, image};

/// Where an agent has the volume with the copies, and where it and its service have that for scratch files.
const COPIES: &str = "/.paddlebench-copies";
const SCRATCH: &str = "/.paddlebench-tmp";
/// They are held in memory, and sent for each trial.
const MOST_COPIED_BYTES: usize = 1 << 30;

impl Template<'_> {
    /// What the agent's container needs on a host that has a service.
    pub(super) fn beside_service(&self, mut body: Value, index: usize, service: &Service) -> Value {
        // To signal and measure another user's processes, and to handle their files.
        let capabilities = [
            "SYS_NICE",
            "NET_ADMIN",
            "NET_RAW",
            "KILL",
            "SYS_PTRACE",
            "DAC_OVERRIDE",
            "CHOWN",
            "FOWNER",
        ];
        let more = json!({
            "Env": [format!("{CONTAINER_VARIABLE}=agent"), format!("TMPDIR={SCRATCH}/{index}")],
            "HostConfig": { "CapAdd": capabilities, "Init": false, "Mounts": [self.mount(COPIES, COPIES), self.mount(SCRATCH, SCRATCH)] },
            "NetworkingConfig": { "EndpointsConfig": { &self.network: { "Aliases": service.aliases } } },
        });
        [&more, &service.network].into_iter().for_each(|it| merge(&mut body, it));
        body
    }

    /// Returns where the daemon keeps the copies.
    pub(super) async fn create_volumes(&self) -> Result<String, Error> {
        let mounts = self.spec.services.values().flat_map(|it| &it.mounts);
        let named = mounts.filter_map(|it| {
            if let MountSource::Volume(name) = &it.source { Some(&name[..]) } else { None }
        });
        let mut place = String::new();
        for name in BTreeSet::from_iter(named).into_iter().chain([SCRATCH, COPIES]) {
            let request = VolumeCreateRequest {
                name: Some(self.volume(name)),
                labels: Some(self.labels.clone()),
                ..Default::default()
            };
            place = self
                .docker
                .create_volume(request)
                .await
                .map_err(Error::cannot("create a Docker volume"))?
                .mountpoint;
        }
        Ok(place)
    }

    /// `agents` has the container of each host's agent, and `place` is what [`Self::create_volumes`] returned.
    pub(super) async fn start_services(
        &self,
        agents: &BTreeMap<&str, String>,
        place: &str,
    ) -> Result<(), Error> {
        let services = Vec::from_iter(
            self.spec.services.iter().map(|(host, it)| (host, it, &agents[&host[..]])),
        );
        let sources = services.iter().flat_map(|(_, it, _)| &it.mounts).map(|it| &it.source);
        let sources = Vec::from_iter(BTreeSet::from_iter(sources));
        for archive in [self.layer.clone(), pack(&sources)?.into()] {
            let to = UploadToContainerOptions { path: COPIES.to_owned(), ..Default::default() };
            let upload = self.docker.upload_to_container(
                services[0].2,
                Some(to),
                bollard::body_full(archive),
            );
            upload.await.map_err(Error::cannot("copy the services' files"))?;
        }
        let failed = |host: &String, error: &dyn std::error::Error| Error::Start {
            host: host.clone(),
            cause: error.to_string(),
        };
        let is_podman = super::daemon::is_podman(self.docker).await;
        // One at a time, since the first to have a volume fills it from its image.
        for &(host, service, agent) in &services {
            let mut body = self.service_body(host, service, agent, &sources, place);
            // Docker has it from the agent's container, and refuses another.
            if is_podman {
                body["Hostname"] = service.network.get("Hostname").cloned().unwrap_or(json!(host));
            }
            let body: ContainerCreateBody =
                serde_json::from_value(body).map_err(|it| failed(host, &it))?;
            let named = CreateContainerOptions {
                name: Some(format!("{agent}-service")),
                ..Default::default()
            };
            self.docker
                .create_container(Some(named), body)
                .await
                .map_err(|it| failed(host, &it))?;
        }
        let start = async |&(host, _, agent): &(&String, _, &String)| {
            self.docker
                .start_container(&format!("{agent}-service"), None)
                .await
                .map_err(|it| failed(host, &it))
        };
        run_all(services.iter().map(start), super::CONCURRENCY).await.map(drop)
    }

    fn service_body(
        &self,
        host: &str,
        service: &Service,
        agent: &str,
        sources: &[&MountSource],
        place: &str,
    ) -> Value {
        let bind = |name: &str| json!({ "Type": "bind", "Source": format!("{place}/{name}") });
        let mut launcher = bind(&image::FOLDER[1..]);
        merge(&mut launcher, &json!({ "Target": image::FOLDER, "ReadOnly": true }));
        let mut mounts = vec![launcher, self.mount(SCRATCH, SCRATCH)];
        for mount in &service.mounts {
            let mut entry = match &mount.source {
                MountSource::Volume(name) => self.mount(name, ""),
                copied => bind(&sources.partition_point(|it| *it < copied).to_string()),
            };
            merge(&mut entry, &json!({ "Target": mount.target, "ReadOnly": mount.is_read_only }));
            mounts.push(entry);
        }
        let (mut body, shared) = (service.container.clone(), format!("container:{agent}"));
        let mut env = body["Env"].as_array().cloned().unwrap_or_default();
        env.push(format!("{CONTAINER_VARIABLE}={IN_SERVICE}").into());
        let ours = json!({
            "Image": service.image, "Entrypoint": self.entrypoint, "Cmd": agent_arguments(host), "Env": env,
            "Labels": self.labels, "Healthcheck": { "Test": ["NONE"] },
            "HostConfig": {
                "NetworkMode": shared, "PidMode": shared, "Mounts": mounts, "AutoRemove": true, "Init": false, "LogConfig": { "Type": "none" },
            },
        });
        merge(&mut body, &ours);
        // An image that the user's Compose has built has that project's label, by which Compose finds containers.
        body["Labels"]["com.docker.compose.project"] = self.network.clone().into();
        body
    }

    fn volume(&self, name: &str) -> String {
        format!("{}-{}", self.network, name.trim_start_matches('/'))
    }

    fn mount(&self, volume: &str, target: &str) -> Value {
        json!({ "Type": "volume", "Source": self.volume(volume), "Target": target })
    }
}

fn merge(into: &mut Value, more: &Value) {
    match more {
        Value::Null => {}
        Value::Object(entries) => {
            entries.iter().for_each(|(key, value)| merge(&mut into[key], value))
        }
        _ => *into = more.clone(),
    }
}

/// A tar archive in which each source is named by its position.
fn pack(sources: &[&MountSource]) -> Result<Vec<u8>, Error> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    for (name, source) in (0..).map(|it: u32| it.to_string()).zip(sources) {
        let packed = match source {
            MountSource::Volume(_) => Ok(()),
            MountSource::Secret(bytes) => add_made_up(&mut archive, &name, Some(bytes)),
            MountSource::Copy(path) if !path.exists() => add_made_up(&mut archive, &name, None),
            MountSource::Copy(path) => add_tree(&mut archive, &name, path),
        };
        packed.map_err(Error::cannot("copy a bind mount"))?;
    }
    archive.into_inner().map_err(Error::cannot("copy the bind mounts"))
}

/// A file, or with no bytes a folder.
fn add_made_up(
    archive: &mut tar::Builder<Vec<u8>>,
    name: &str,
    bytes: Option<&[u8]>,
) -> io::Result<()> {
    let (mut header, content) = (tar::Header::new_gnu(), bytes.unwrap_or_default());
    header.set_entry_type(if bytes.is_some() {
        tar::EntryType::Regular
    } else {
        tar::EntryType::Directory
    });
    header.set_mode(if bytes.is_some() { 0o444 } else { 0o755 });
    header.set_size(content.len() as u64);
    header.set_uid(0);
    header.set_gid(0);
    archive.append_data(&mut header, name, content)
}

/// With its owners and modes, as a bind mount shows them.
fn add_tree(archive: &mut tar::Builder<Vec<u8>>, name: &str, top: &Path) -> io::Result<()> {
    let top = top.canonicalize()?;
    for entry in WalkDir::new(&top) {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        if archive.get_ref().len() as u64 + entry.metadata()?.len() > MOST_COPIED_BYTES as u64 {
            return Err(io::Error::other(format!(
                "{} is over the limit of 1 GiB; mount less, or use a volume",
                top.display()
            )));
        } else if kind.is_file() || kind.is_dir() || kind.is_symlink() {
            let inside = Path::new(name)
                .components()
                .chain(path.strip_prefix(&top).unwrap_or(path).components());
            let added = archive.append_path_with_name(path, std::path::PathBuf::from_iter(inside));
            added.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        }
    }
    Ok(())
}
