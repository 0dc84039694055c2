use std::collections::BTreeMap;

use paddlebench_netcode::HostId;

use crate::directory::Directory;
use crate::fields::{Fields, Names};
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, limits, program, units};

pub(crate) const KEYS: &[&str] = &["region", "image", "files"];

/// One host of a scenario.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Host {
    /// Its name.
    pub name: String,
    /// Where it is, for a network with `regions`.
    pub region: Option<String>,
    /// The container image that this host runs, on back ends that use containers.
    pub image: Option<String>,
    pub(crate) files: Vec<String>,
}

/// A scenario's hosts, in the order given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hosts {
    hosts: Vec<Host>,
    by_name: BTreeMap<String, HostId>,
    by_region: Vec<Vec<HostId>>,
    as_one_group: [Vec<HostId>; 1],
}

impl Hosts {
    /// The number of hosts.
    pub fn count(&self) -> usize {
        self.hosts.len()
    }

    /// Their ids, in order.
    pub fn ids(&self) -> impl Iterator<Item = HostId> + Clone + use<> {
        HostId::all(self.count())
    }

    /// The hosts, in order.
    pub fn all(&self) -> &[Host] {
        &self.hosts
    }

    /// Every ordered pair of different hosts.
    pub fn directions(&self) -> impl Iterator<Item = (HostId, HostId)> {
        let pairs = self.ids().flat_map(|from| self.ids().map(move |to| (from, to)));
        pairs.filter(|(from, to)| from != to)
    }

    /// One host's name.
    pub fn name(&self, host: HostId) -> &str {
        &self.hosts[host.index()].name
    }

    /// Looks a host up by its name.
    pub fn find(&self, name: &str) -> Result<HostId, Diagnostic> {
        let names = self.hosts.iter().map(|host| &host.name);
        self.by_name.get(name).copied().ok_or_else(|| Diagnostic::unknown("host", name, names))
    }

    pub(crate) fn by_region(&self) -> &[Vec<HostId>] {
        &self.by_region
    }

    pub(crate) fn as_one_group(&self) -> &[Vec<HostId>] {
        &self.as_one_group
    }

    pub(crate) fn find_all(&self, node: &Node) -> Result<Vec<HostId>, Problem> {
        if node.items().is_empty() {
            return Err(node.mismatch("a host or a list of hosts", "name at least one"));
        }
        node.items().iter().map(|item| item.value(|name| self.find(name))).collect()
    }

    /// The hosts that `node` names, sorted and without duplicates.
    pub(crate) fn find_set(&self, node: &Node) -> Result<Vec<HostId>, Problem> {
        Ok(Vec::from_iter(std::collections::BTreeSet::from_iter(self.find_all(node)?)))
    }

    pub(crate) fn write(&self, ids: &[HostId]) -> serde_json::Value {
        ids.iter().map(|id| self.name(*id)).collect()
    }

    pub(crate) fn read(
        node: &Node,
        directory: &Directory,
        problems: &mut Problems,
    ) -> Option<Self> {
        let mut names = Names::new();
        let mut host = |name: &Node, details: Option<&Node>| {
            let mut host = Host { name: problems.record(names.add(name))?, ..Host::default() };
            if let Some(fields) = details.and_then(|details| Fields::read(details, KEYS, problems))
            {
                host.region = fields.value("region", problems, units::name);
                host.image = fields.value("image", problems, program::image);
                host.files = directory.read_files(&fields, problems);
            }
            Some(host)
        };
        let hosts: Vec<Option<Host>> = match &node.content {
            Content::List(items) => items.iter().map(|name| host(name, None)).collect(),
            Content::Map(entries) => {
                entries.iter().map(|(name, more)| host(name, Some(more))).collect()
            }
            _ => {
                let count =
                    problems.record(node.value(|text| units::count(text, 2..=limits::HOSTS)))?;
                (1..=count)
                    .map(|n| Some(Host { name: format!("h{n}"), ..Host::default() }))
                    .collect()
            }
        };
        if !(2..=limits::HOSTS).contains(&(hosts.len() as u64)) {
            let help = format!("name from 2 to {} hosts, or give their number", limits::HOSTS);
            problems
                .add(node.error(format!("a list of {} is outside the limits", hosts.len()), help));
            return None;
        }
        let hosts: Vec<Host> = hosts.into_iter().collect::<Option<_>>()?;
        let by_name =
            hosts.iter().map(|host| host.name.clone()).zip(HostId::all(hosts.len())).collect();
        let mut by_region: BTreeMap<_, Vec<HostId>> = BTreeMap::new();
        for (id, host) in HostId::all(hosts.len()).zip(&hosts) {
            by_region.entry(&host.region).or_default().push(id);
        }
        let by_region = by_region.into_values().collect();
        Some(Self { as_one_group: [HostId::all(hosts.len()).collect()], hosts, by_name, by_region })
    }
}
