use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use paddlebench_scenario::{Diagnostic, image_name, units};

use crate::HostOptions;

/// How to reach the hosts.
#[derive(clap::Args)]
pub(super) struct AccessArgs {
    /// Maps the scenario's hosts to machines: our YAML, an Ansible inventory, or the text of
    /// `terraform output -json`. It implies `--backend ssh`
    #[arg(long, value_name = "FILE", help_heading = "Machines over ssh")]
    pub(super) inventory: Option<PathBuf>,
    /// An ssh configuration to use instead of your own
    #[arg(long, value_parser = existing_file, value_name = "FILE", help_heading = "Machines over ssh")]
    ssh_config: Option<PathBuf>,
    /// How long to wait for a machine that does not answer ssh yet
    #[arg(long, default_value = "2min", value_parser = units::time, value_name = "TIME", help_heading = "Machines over ssh")]
    ssh_wait: Duration,
    /// The agent to run on the hosts [default: the one for their architecture beside this program]
    #[arg(long, value_parser = existing_file, value_name = "FILE")]
    agent_binary: Option<PathBuf>,
    /// Each host takes the first of these ports that is free for UDP and TCP
    #[arg(long, default_value = "24700-24707", value_parser = ports, value_name = "FIRST-LAST")]
    ports: RangeInclusive<u16>,
    /// The kubeconfig's context, for k8s [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = "Kubernetes")]
    context: Option<String>,
    /// The namespace for the pods [default: the context's]
    #[arg(long, value_name = "NAME", help_heading = "Kubernetes")]
    namespace: Option<String>,
    /// The agent's image in the cluster [default: the name that `image` gives it]
    #[arg(long, value_parser = image_name, value_name = "NAME", help_heading = "Kubernetes")]
    image: Option<String>,
    /// How long a pod may stay pending
    #[arg(long, default_value = "2min", value_parser = units::positive_time, value_name = "TIME", help_heading = "Kubernetes")]
    pod_timeout: Duration,
}

impl AccessArgs {
    pub(super) fn options(&self) -> HostOptions {
        HostOptions {
            inventory: self.inventory.clone(),
            ssh_config: self.ssh_config.clone(),
            ssh_wait: self.ssh_wait,
            agent_binary: self.agent_binary.clone(),
            ports: self.ports.clone(),
            context: self.context.clone(),
            namespace: self.namespace.clone(),
            image: self.image.clone(),
            pod_timeout: self.pod_timeout,
            ..HostOptions::default()
        }
    }
}

pub(super) fn existing_file(text: &str) -> Result<PathBuf, Diagnostic> {
    let path = std::path::absolute(text).ok().filter(|path| path.exists() && !path.is_dir());
    path.ok_or_else(|| Diagnostic::new("there is no such file", "check the path"))
}

fn ports(text: &str) -> Result<RangeInclusive<u16>, Diagnostic> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = units::count(first.trim(), 1..=65_535)?;
    Ok(first as u16..=units::count(last.trim(), first..=65_535)? as u16)
}
