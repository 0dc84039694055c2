use std::collections::HashMap;
use std::time::Duration;

use bollard::Docker;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error as ApiError;
use bollard::models::{
    ContainerCreateBody, DeviceMapping, HealthConfig, HostConfig, HostConfigLogConfig,
};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, UploadToContainerOptions, WaitContainerOptions,
};
use bytes::Bytes;
use futures_util::StreamExt;
use paddlebench_control::is_host_name;
use paddlebench_model::HostAddresses;
use tokio::io::{AsyncWriteExt, duplex};

use crate::agent_log::{agent_arguments, exit_reason, read_stderr};
use crate::provisioned::AgentProcess;
use crate::spec::LabSpec;

type Failure = Box<dyn std::error::Error>;

/// How long to wait for a container that has ended to report why.
const EXIT_REASON_TIMEOUT: Duration = Duration::from_secs(3);
const TUN: &str = "/dev/net/tun";
const PIPE: usize = 64 << 10;

/// What every container of a run has in common.
pub(super) struct Template<'a> {
    pub(super) docker: &'a Docker,
    pub(super) image: String,
    pub(super) network: String,
    pub(super) labels: HashMap<String, String>,
    pub(super) spec: &'a LabSpec,
    /// For an image of the user's: the agent's command line, and its files as a tar archive.
    pub(super) entrypoint: Vec<String>,
    pub(super) layer: Bytes,
    /// Whether the daemon is the snap, under which AppArmor starts nothing with `no-new-privileges`.
    pub(super) is_snap: bool,
}

impl Template<'_> {
    /// Returns the container's name too.
    pub(super) async fn start(
        &self,
        index: usize,
        host: &str,
    ) -> Result<(String, AgentProcess), Failure> {
        let name = format!("{}-{}", self.network, index + 1);
        match self.try_start(&name, (index, host), self.is_privileged()).await {
            // The kernel shaper does without the device, and the agent says if neither works.
            Err(error) if error.to_string().contains(TUN) => {
                let name = format!("{name}b");
                self.try_start(&name, (index, host), false).await.map(|it| (name, it))
            }
            outcome => outcome.map(|it| (name, it)),
        }
    }

    /// Programs' packets are measured, and their hosts get routes, even with no shaping.
    fn is_privileged(&self) -> bool {
        self.spec.shaped || self.spec.runs_programs
    }

    async fn try_start(
        &self,
        name: &str,
        (index, host): (usize, &str),
        with_tun: bool,
    ) -> Result<AgentProcess, Failure> {
        let docker = self.docker;
        tracing::debug!(host, container = name, with_tun, "creating a container");
        let named = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
        let mut body = self.config(host, with_tun);
        if let Some(service) = self.spec.services.get(host) {
            body = serde_json::from_value(self.beside_service(
                serde_json::to_value(body)?,
                index,
                service,
            ))?;
        }
        docker.create_container(Some(named), body).await?;
        if self.spec.images.contains_key(host) {
            let root = UploadToContainerOptions { path: "/".to_owned(), ..Default::default() };
            docker
                .upload_to_container(name, Some(root), bollard::body_full(self.layer.clone()))
                .await?;
        }
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let AttachContainerResults { mut output, input } =
            docker.attach_container(name, Some(streams)).await?;
        docker.start_container(name, None).await?;
        let removed = Some(WaitContainerOptions { condition: "removed".to_owned() });
        let (daemon, own_name) = (docker.clone(), name.to_owned());
        let exit =
            tokio::spawn(async move { daemon.wait_container(&own_name, removed).next().await });

        let ((stdout, mut to_stdout), (stderr, mut to_stderr)) = (duplex(PIPE), duplex(PIPE));
        tokio::spawn(async move {
            while let Some(Ok(chunk)) = output.next().await {
                let pipe = if matches!(chunk, LogOutput::StdErr { .. }) {
                    &mut to_stderr
                } else {
                    &mut to_stdout
                };
                pipe.write_all(chunk.as_ref()).await.ok()?;
            }
            Some(())
        });
        let stderr = tokio::spawn(read_stderr(host.to_owned(), stderr));
        let ending = Box::pin(async move {
            let status = match exit.await {
                Ok(Some(Err(ApiError::DockerContainerWaitError { code, .. }))) => {
                    format!("exit code {code}")
                }
                Ok(Some(Ok(_))) => "exit code 0".to_owned(),
                _ => "its container is gone".to_owned(),
            };
            exit_reason(stderr.await.unwrap_or_default(), status)
        });
        let address = match self.address(name).await {
            Ok(address) => address,
            Err(why) => {
                // An agent that died at once has no address, and its own stderr explains more.
                let ended = tokio::time::timeout(EXIT_REASON_TIMEOUT, ending).await;
                return Err(ended
                    .unwrap_or(format!("cannot find its container's address: {why}"))
                    .into());
            }
        };
        Ok(AgentProcess {
            address,
            node: None,
            stdout: Box::new(stdout),
            stdin: Box::new(input),
            ending,
        })
    }

    async fn address(&self, name: &str) -> Result<HostAddresses, Failure> {
        let settings = self.docker.inspect_container(name, None).await?.network_settings;
        let endpoint = settings.and_then(|settings| settings.networks?.remove(&self.network));
        let given =
            endpoint.into_iter().flat_map(|it| [it.ip_address, it.global_ipv6_address]).flatten();
        let addresses = HostAddresses::among(given.filter_map(|address| address.parse().ok()));
        Ok(addresses.v4.and(Some(addresses)).ok_or("Docker gave it none")?)
    }

    fn config(&self, host: &str, with_tun: bool) -> ContainerCreateBody {
        let words = |words: &[&str]| Some(words.iter().map(|word| word.to_string()).collect());
        let tun = DeviceMapping {
            path_on_host: Some(TUN.to_owned()),
            path_in_container: Some(TUN.to_owned()),
            cgroup_permissions: Some("rw".to_owned()),
        };
        // SELinux denies a labelled container the device, whatever its mode.
        let security =
            [(!self.is_snap).then_some("no-new-privileges"), with_tun.then_some("label=disable")];
        // The user's image gets what `docker run` would give it; the agent's own gets nothing.
        let own_image = self.spec.images.get(host);
        ContainerCreateBody {
            image: Some(own_image.unwrap_or(&self.image).clone()),
            entrypoint: Some(self.entrypoint.clone()),
            hostname: (self.spec.runs_programs && is_host_name(host)).then(|| host.to_owned()),
            // Only root keeps the capabilities that shaping needs.
            user: Some("0".to_owned()),
            healthcheck: Some(HealthConfig { test: words(&["NONE"]), ..Default::default() }),
            cmd: Some(agent_arguments(host)),
            labels: Some(self.labels.clone()),
            // With these, the container ends and goes by itself when the controller does.
            open_stdin: Some(true),
            stdin_once: Some(true),
            attach_stdin: Some(true),
            host_config: Some(HostConfig {
                auto_remove: Some(true),
                network_mode: Some(self.network.clone()),
                cap_drop: words(&["ALL"]).filter(|_| own_image.is_none()),
                cap_add: words(if self.is_privileged() {
                    &["SYS_NICE", "NET_ADMIN", "NET_RAW"]
                } else {
                    &["SYS_NICE"]
                }),
                devices: with_tun.then(|| vec![tun]),
                security_opt: words(&Vec::from_iter(security.into_iter().flatten())),
                // A read-only root would include /etc/hosts.
                readonly_rootfs: Some(own_image.is_none() && !self.spec.runs_programs),
                tmpfs: (own_image.is_none() && self.spec.runs_programs)
                    .then(|| HashMap::from([("/tmp".to_owned(), "exec".to_owned())])),
                // The control channel is stdout, and must not land in a log.
                log_config: Some(HostConfigLogConfig {
                    typ: Some("none".to_owned()),
                    config: None,
                }),
                ..Default::default()
            }),
            ..Default::default()
        }
    }
}
