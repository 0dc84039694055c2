//! Removing a run's containers, volumes and network, also when the run cannot.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use bollard::Docker;
use bollard::errors::Error as ApiError;
use bollard::query_parameters::{
    ListContainersOptions, ListNetworksOptions, ListVolumesOptions, RemoveContainerOptions,
    RemoveVolumeOptions,
};
use futures_util::future::join_all;
use paddlebench_orphans::owner;
use serde_json::{Value, json};

use super::daemon;
use crate::error::Error;
use crate::reaper::{OWNER, RUN};

const STARTED: &str = "paddlebench.started";
/// A run whose controller is on another machine has this long to start its first container.
const STARTUP_GRACE: Duration = Duration::from_secs(10);
/// Containers that are removing themselves hold on to the network for a moment.
const REMOVE_ATTEMPTS: u32 = 40;
const REMOVE_RETRY_DELAY: Duration = Duration::from_millis(250);

pub(super) fn labels(run: &str) -> HashMap<String, String> {
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let labels =
        [(RUN, run.to_owned()), (OWNER, owner::this_process()), (STARTED, started.to_string())];
    labels.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Removes what dead runs left, and says what that was.
pub(super) async fn remove_leftovers(docker: &Docker) -> Result<Vec<String>, Error> {
    let found =
        Found::list(docker, RUN).await.map_err(Error::cannot("list Docker's containers"))?;
    let mut dead = BTreeSet::new();
    for labels in &found.labels {
        let label = |key: &str| labels.get(key).map_or("", String::as_str);
        let started = SystemTime::UNIX_EPOCH
            + Duration::from_secs(label(STARTED).parse::<u32>().unwrap_or(0).into());
        let seems_alive = || {
            found.running.contains(label(RUN))
                || started.elapsed().unwrap_or_default() < STARTUP_GRACE
        };
        if !owner::is_alive(label(OWNER)).unwrap_or_else(seems_alive) {
            dead.insert(label(RUN));
        }
    }
    let mut removed = Vec::new();
    for run in dead {
        remove(docker, run).await?;
        removed.push(format!("Docker's network and containers of run {run}"));
    }
    removed.extend(
        super::service_images::remove_leftovers(docker)
            .await?
            .iter()
            .map(|tag| format!("the image {tag}")),
    );
    Ok(removed)
}

pub(super) async fn remove_run(run: &str) -> Result<(), Error> {
    remove(&daemon::connect().await?, run).await
}

async fn remove(docker: &Docker, run: &str) -> Result<(), Error> {
    let action = format!("remove Docker's containers and network of run {run}");
    for _ in 0..REMOVE_ATTEMPTS {
        let found =
            Found::list(docker, &format!("{RUN}={run}")).await.map_err(Error::cannot(&action))?;
        if found.labels.is_empty() {
            return Ok(());
        }
        let forced = || Some(RemoveContainerOptions { force: true, v: true, ..Default::default() });
        let containers =
            join_all(found.containers.iter().map(|id| docker.remove_container(id, forced()))).await;
        let networks = join_all(found.networks.iter().map(|id| docker.remove_network(id))).await;
        let volumes = join_all(
            found
                .volumes
                .iter()
                .map(|name| docker.remove_volume(name, None::<RemoveVolumeOptions>)),
        )
        .await;
        if containers.iter().chain(&networks).chain(&volumes).any(Result::is_err) {
            tokio::time::sleep(REMOVE_RETRY_DELAY).await;
        }
    }
    Err(Error::cannot(&action)("they are still there"))
}

#[derive(Default)]
struct Found {
    containers: Vec<String>,
    networks: Vec<String>,
    volumes: Vec<String>,
    labels: Vec<HashMap<String, String>>,
    /// Runs with a container that is running.
    running: BTreeSet<String>,
}

impl Found {
    async fn list(docker: &Docker, label: &str) -> Result<Self, ApiError> {
        let filters = || Some(HashMap::from([("label".to_owned(), vec![label.to_owned()])]));
        let mut found = Self::default();
        let all = ListContainersOptions { all: true, filters: filters(), ..Default::default() };
        let containers: Value = match docker.list_containers(Some(all)).await {
            // Podman has states that Docker's schema lacks, such as `stopped`.
            Err(ApiError::JsonDataError { contents, .. }) => serde_json::from_str(&contents)?,
            listed => json!(listed?),
        };
        for container in containers.as_array().into_iter().flatten() {
            let labels: HashMap<String, String> =
                serde_json::from_value(container["Labels"].clone())?;
            if container["State"] == "running" {
                found.running.extend(labels.get(RUN).cloned());
            }
            found.containers.extend(container["Id"].as_str().map(str::to_owned));
            found.labels.push(labels);
        }
        for network in
            docker.list_networks(Some(ListNetworksOptions { filters: filters() })).await?
        {
            found.networks.extend(network.id);
            found.labels.extend(network.labels);
        }
        for volume in docker
            .list_volumes(Some(ListVolumesOptions { filters: filters() }))
            .await?
            .volumes
            .unwrap_or_default()
        {
            found.volumes.push(volume.name);
            found.labels.push(volume.labels);
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::UnixListener;

    use super::*;

    /// A real Podman has such a container only for a moment.
    #[tokio::test]
    async fn a_container_in_podmans_state_stopped_is_listed() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("api.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let containers = json!([
            { "Id": "a", "State": "stopped", "Labels": { RUN: "ended" } },
            { "Id": "b", "State": "running", "Labels": { RUN: "live" } },
        ]);
        tokio::spawn(async move {
            for body in [containers, json!([]), json!({})] {
                let (mut client, mut line) =
                    (BufReader::new(listener.accept().await?.0), String::new());
                while !line.ends_with("\r\n\r\n") {
                    client.read_line(&mut line).await?;
                }
                let reply = format!("HTTP/1.0 200 OK\r\n\r\n{body}");
                client.write_all(reply.as_bytes()).await?;
            }
            std::io::Result::Ok(())
        });
        let path = socket.to_str().unwrap();
        let docker = Docker::connect_with_unix(path, 10, bollard::API_DEFAULT_VERSION).unwrap();
        let found = Found::list(&docker, RUN).await.unwrap();
        assert_eq!(found.containers, ["a", "b"]);
        assert_eq!(found.running, BTreeSet::from(["live".to_owned()]));
    }
}
