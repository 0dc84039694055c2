//! Inventories: which machine each of a scenario's hosts is.

mod ansible;
mod ansible_ini;
pub(crate) mod native;
mod terraform;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::problem::Problems;
use crate::yaml::{Content, Node};
use crate::{Diagnostic, InputError, Source};

/// Where a scenario's hosts are. It is a file of its own so that one scenario runs anywhere.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    file: String,
    entries: Vec<Entry>,
    /// By network, the hosts that are other machines on that network.
    overrides: BTreeMap<String, Vec<Entry>>,
    /// The network whose overrides apply.
    network: Option<String>,
    /// Whether another tool's file named the hosts, with no scenario in mind.
    is_imported: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Entry {
    host: String,
    machine: Machine,
    ssh_arguments: Vec<String>,
}

/// Where one host is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    /// The destination to pass to `ssh`.
    pub ssh: Option<String>,
    /// The address that the other hosts use to reach this one: an IP address or a name.
    pub address: Option<String>,
    /// The agent to run there, if not the usual one.
    pub agent_binary: Option<PathBuf>,
    /// The labels that a pod's node must have.
    pub node_selector: BTreeMap<String, String>,
    /// The pod's CPU request, in Kubernetes' notation.
    pub cpu: Option<String>,
    /// The pod's memory request and limit.
    pub memory: Option<String>,
}

impl Inventory {
    /// Reads an inventory: paddlebench's own, Ansible's in INI or YAML, or the text of
    /// `terraform output -json`.
    pub fn parse(source: &Source) -> Result<Self, InputError> {
        let (parsed, mut problems) = (Node::parse(source), Problems::default());
        let imported = |entries| Self { entries, is_imported: true, ..Self::default() };
        let is_map = parsed.as_ref().is_ok_and(|node| matches!(node.content, Content::Map(_)));
        let inventory = if !is_map && ansible_ini::is_ini(&source.text) {
            ansible_ini::read(source, &mut problems).entries(&mut problems).map(imported)
        } else {
            match parsed? {
                node if terraform::is_output(&node) => {
                    terraform::read(&node, source, &mut problems)
                }
                node if ansible::is_yaml_inventory(&node) => {
                    ansible::read_yaml(&node, &mut problems).entries(&mut problems).map(imported)
                }
                node => native::read(&node, source, &mut problems),
            }
        };
        problems.finish(source, inventory.map(|it| Self { file: source.name.clone(), ..it }))
    }

    /// The hosts' names, in the file's order.
    pub fn hosts(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.host.clone()).collect()
    }

    /// Looks a host up by its name.
    pub fn machine(&self, host: &str) -> Result<&Machine, Diagnostic> {
        self.entry(host).map(|entry| &entry.machine).ok_or_else(|| {
            let help = format!(
                "add it beside {}; several hosts may name one machine",
                self.hosts().join(", ")
            );
            Diagnostic::new(
                format!("{} has no host `{host}`, which the scenario needs", self.file),
                help,
            )
        })
    }

    /// What `ssh` needs besides the destination to reach this host.
    pub fn ssh_arguments(&self, host: &str) -> &[String] {
        self.entry(host).map_or(&[], |entry| &entry.ssh_arguments)
    }

    /// If another tool's file has enough machines but none of these names, gives its first machines
    /// these names. Returns the names that they had.
    pub fn assign_in_order(&mut self, hosts: &[String]) -> Option<Vec<String>> {
        let shares_a_name = hosts.iter().any(|host| self.entry(host).is_some());
        if !self.is_imported || shares_a_name || self.entries.len() < hosts.len() {
            return None;
        }
        let mut replaced = Vec::new();
        for (entry, host) in self.entries.iter_mut().zip(hosts) {
            replaced.push(std::mem::replace(&mut entry.host, host.clone()));
        }
        Some(replaced)
    }

    /// The networks that have machines of their own, each with the hosts that they stand for.
    pub fn overrides(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        self.overrides.iter().map(|(network, entries)| {
            (network.as_str(), entries.iter().map(|entry| entry.host.clone()).collect())
        })
    }

    /// Makes lookups give this network's machines. Returns whether that changes any.
    pub fn select_network(&mut self, network: &str) -> bool {
        let selected = self.overrides.contains_key(network).then(|| network.to_owned());
        std::mem::replace(&mut self.network, selected) != self.network
    }

    /// The host's usual machine, and its machine on each network that has another. Empty if it is
    /// the same on all.
    pub fn describe_by_network(&self, host: &str) -> Vec<String> {
        let describe = |entries: &[Entry]| {
            let machine = &entries.iter().find(|entry| entry.host == host)?.machine;
            let labels = machine.node_selector.iter().map(|(key, value)| format!("{key}={value}"));
            let parts = machine.ssh.iter().chain(&machine.address).cloned().chain(labels);
            Some(parts.collect::<Vec<_>>().join(" "))
        };
        let mut machines = Vec::new();
        for (network, entries) in &self.overrides {
            machines.extend(describe(entries).map(|machine| format!("on {network}: {machine}")));
        }
        if !machines.is_empty() {
            machines.extend(describe(&self.entries).map(|usual| format!("otherwise: {usual}")));
        }
        machines
    }

    fn entry(&self, host: &str) -> Option<&Entry> {
        let overrides = self.network.iter().flat_map(|network| &self.overrides[network]);
        overrides.chain(&self.entries).find(|entry| entry.host == host)
    }
}
