use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use paddlebench_scenario::Inventory;

use crate::error::Error;
use crate::own_program::own_executable;

/// Which hosts to create, and how to reach them.
#[derive(Clone, Debug)]
pub struct LabSpec {
    /// The hosts' names.
    pub hosts: Vec<String>,
    /// Whether any link will be shaped. Only then do agents get the privileges for it.
    pub shaped: bool,
    /// Whether users' programs will run on them.
    pub runs_programs: bool,
    /// By host name, the container image to run instead of the agent's own.
    pub images: BTreeMap<String, String>,
    /// By host name, the container in which its programs run, beside that of its agent.
    pub services: BTreeMap<String, paddlebench_scenario::Service>,
    /// Each host takes the first of these ports that is free.
    pub ports: RangeInclusive<u16>,
    /// The agent's program. `None` uses this program, which must then offer the `agent` command.
    pub agent_binary: Option<PathBuf>,
    /// Which machine each host is, for `ssh`, or where its pod goes, for `k8s`.
    pub inventory: Option<Inventory>,
    /// An ssh configuration file to use instead of the user's own.
    pub ssh_config: Option<PathBuf>,
    /// For the `k8s` back end.
    pub cluster: ClusterOptions,
    /// The longest that the hosts may live, on back ends that can enforce it.
    pub lifetime: Duration,
}

impl LabSpec {
    /// The cluster context and node labels that the host is pinned to, and its machine on each
    /// network if those differ. Trials from different placements must not be merged.
    pub fn placement(&self, host: &str) -> Vec<String> {
        let machine = self.inventory.as_ref().and_then(|all| all.machine(host).ok());
        let labels = machine.into_iter().flat_map(|machine| &machine.node_selector);
        let context = self.cluster.context.iter().map(|name| format!("context {name}"));
        let by_network = self.inventory.as_ref().map(|all| all.describe_by_network(host));
        match by_network.filter(|machines| !machines.is_empty()) {
            Some(machines) => context.chain(machines).collect(),
            None => {
                context.chain(labels.map(|(label, value)| format!("{label}={value}"))).collect()
            }
        }
    }

    pub(crate) fn agent_binary(&self) -> Result<PathBuf, Error> {
        self.agent_binary.clone().map_or_else(own_executable, Ok)
    }
}

/// Where the `k8s` back end puts its pods.
#[derive(Clone, Debug, Default)]
pub struct ClusterOptions {
    /// The kubeconfig's context. By default it is the current one.
    pub context: Option<String>,
    /// The pods' namespace. By default it is the context's.
    pub namespace: Option<String>,
    /// The agent's image. By default it is the one that `paddlebench image` writes, which is never
    /// pulled.
    pub image: Option<String>,
    /// How long a pod may stay pending before the run fails.
    pub pod_timeout: Duration,
}
