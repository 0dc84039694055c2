use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use paddlebench_lab::{ClusterOptions, Order};
use paddlebench_scenario::{Fault, Inventory, Source, image_name, units};

/// How to get at the hosts.
#[derive(clap::Args)]
pub(super) struct AccessArgs {
    /// Maps the scenario's hosts to machines
    #[arg(long, value_name = "FILE")]
    pub(super) inventory: Option<PathBuf>,
    /// An ssh configuration to use instead of your own
    #[arg(long, value_parser = existing_file, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// The agent to run on the hosts [default: this program]
    #[arg(long, value_parser = existing_file, value_name = "FILE")]
    agent_binary: Option<PathBuf>,
    /// Each host takes the first free one, for UDP and TCP
    #[arg(long, default_value = "24700-24707", value_parser = ports, value_name = "FIRST-LAST")]
    ports: RangeInclusive<u16>,
    /// The kubeconfig's context, for k8s [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Where pods go [default: the context's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The agent's image in the cluster [default: the name that `image` gives it]
    #[arg(long, value_parser = image_name, value_name = "NAME")]
    image: Option<String>,
    /// How long a pod may stay pending
    #[arg(long, default_value = "2min", value_parser = units::positive_time, value_name = "TIME")]
    pod_timeout: Duration,
}

impl AccessArgs {
    pub(super) fn order(&self, hosts: Vec<String>, shaped: bool) -> anyhow::Result<Order> {
        let inventory =
            self.inventory.as_deref().map(|path| Inventory::parse(&Source::read(path)?));
        Ok(Order {
            hosts,
            shaped,
            runs_programs: false,
            images: Default::default(),
            ports: self.ports.clone(),
            agent_binary: self.agent_binary.clone(),
            inventory: inventory.transpose()?,
            ssh_config: self.ssh_config.clone(),
            cluster: ClusterOptions {
                context: self.context.clone(),
                namespace: self.namespace.clone(),
                image: self.image.clone(),
                patience: self.pod_timeout,
            },
            lifetime: Duration::from_secs(600),
        })
    }

    pub(super) fn warn_if_given(&self, backend: &str) {
        if self.inventory.is_some() || self.names_a_cluster() {
            crate::terminal::warn(&format!(
                "an inventory or a cluster's flags have no effect on {backend}."
            ));
        }
    }

    pub(super) fn names_a_cluster(&self) -> bool {
        self.context.is_some() || self.namespace.is_some() || self.image.is_some()
    }
}

pub(super) fn existing_file(text: &str) -> Result<PathBuf, Fault> {
    let path = std::path::absolute(text).ok().filter(|path| path.exists() && !path.is_dir());
    path.ok_or_else(|| Fault::new("there is no such file", "check the path"))
}

fn ports(text: &str) -> Result<RangeInclusive<u16>, Fault> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = units::count(first.trim(), 1..=65_535)?;
    Ok(first as u16..=units::count(last.trim(), first..=65_535)? as u16)
}
