use std::collections::BTreeMap;

use paddlebench_netcode::HostId;

use crate::directory::Directory;
use crate::fields::{Fields, Names};
use crate::problem::{Problem, Problems};
use crate::program::cast;
use crate::yaml::{Content, Node};
use crate::{Diagnostic, limits, program, units};

pub(crate) const KEYS: &[&str] = &["region", "image", "files", CROWD_KEY];
/// The key under which a stored host says whose `count` made it.
pub(crate) const CROWD_KEY: &str = "crowd";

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
    /// The role whose `count` made it. No other workload or role runs there.
    pub(crate) crowd: Option<String>,
}

/// A scenario's hosts: those that it lists, in that order, and then those of its crowds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hosts {
    hosts: Vec<Host>,
    by_name: BTreeMap<String, HostId>,
    by_region: Vec<Vec<HostId>>,
    as_one_group: [Vec<HostId>; 1],
    /// `None` for a role that has other hosts in each workload.
    by_role: BTreeMap<String, Option<Vec<HostId>>>,
}

impl Hosts {
    /// The number of hosts.
    pub fn count(&self) -> usize {
        self.hosts.len()
    }

    /// How many of them, from the first, belong to no crowd.
    pub fn listed(&self) -> usize {
        self.hosts.partition_point(|host| host.crowd.is_none())
    }

    pub(crate) fn of_crowd(&self, role: &str) -> impl Iterator<Item = HostId> {
        self.ids().filter(move |id| self.hosts[id.index()].crowd.as_deref() == Some(role))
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

    /// The host with this name, or else the hosts of that role.
    pub fn find_group(&self, name: &str) -> Result<Vec<HostId>, Diagnostic> {
        match (self.find(name), self.by_role.get(name)) {
            (Ok(host), _) => Ok(vec![host]),
            (_, Some(Some(hosts))) => Ok(hosts.clone()),
            (_, Some(None)) => Err(Diagnostic::new(
                format!("the role `{name}` has other hosts in each workload"),
                "name the hosts",
            )),
            (Err(unknown), None) if self.by_role.is_empty() => Err(unknown),
            (_, None) => Err(Diagnostic::unknown(
                "host or role",
                name,
                self.by_role.keys().chain(self.hosts.iter().map(|it| &it.name)),
            )),
        }
    }

    /// The one host that has this name or this role.
    pub fn find_one(&self, name: &str) -> Result<HostId, Diagnostic> {
        match self.find_group(name)?[..] {
            [only] => Ok(only),
            ref all => {
                let example = all.first().map_or("HOST", |it| self.name(*it));
                Err(Diagnostic::new(
                    format!("the role `{name}` has {} hosts", all.len()),
                    format!("name one, such as `{example}`"),
                ))
            }
        }
    }

    /// Like [`Self::find_set`], and a role stands for its hosts.
    pub(crate) fn find_groups(&self, node: &Node) -> Result<Vec<HostId>, Problem> {
        if node.items().is_empty() {
            return self.find_set(node);
        }
        let groups: Result<Vec<_>, _> =
            node.items().iter().map(|it| it.value(|name| self.find_group(name))).collect();
        Ok(Vec::from_iter(std::collections::BTreeSet::from_iter(groups?.concat())))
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

    /// The hosts as a scenario's `hosts`.
    pub(crate) fn write_all(&self) -> serde_json::Value {
        let write = |host: &Host| {
            let entries = [
                ("region", host.region.as_deref().map(Into::into)),
                ("image", host.image.as_deref().map(Into::into)),
                ("files", (!host.files.is_empty()).then(|| host.files.clone().into())),
                (CROWD_KEY, host.crowd.as_deref().map(Into::into)),
            ];
            let given = entries
                .into_iter()
                .filter_map(|(key, value): (_, Option<serde_json::Value>)| Some((key, value?)));
            (host.name.clone(), given.collect::<serde_json::Value>())
        };
        self.hosts.iter().map(write).collect()
    }

    /// Reads those that `node` lists, and adds those that the crowds of `workloads` lack.
    pub(crate) fn read(
        node: &Node,
        workloads: Option<&Node>,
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
                host.crowd = fields.value(CROWD_KEY, problems, units::name);
            }
            Some(host)
        };
        let crowds = workloads.map(cast::crowd_hosts).unwrap_or_default();
        let hosts: Vec<Option<Host>> = match &node.content {
            Content::Empty if !crowds.is_empty() => Vec::new(),
            Content::List(items) => items.iter().map(|name| host(name, None)).collect(),
            Content::Map(entries) => {
                entries.iter().map(|(name, more)| host(name, Some(more))).collect()
            }
            _ => {
                let count = problems.record(node.value(|text| {
                    units::count(text, if crowds.is_empty() { 2 } else { 0 }..=limits::HOSTS)
                }))?;
                (1..=count)
                    .map(|n| Some(Host { name: format!("h{n}"), ..Host::default() }))
                    .collect()
            }
        };
        let mut hosts: Vec<Host> = hosts.into_iter().collect::<Option<_>>()?;
        for new in crowds {
            if let Some(role) =
                new.crowd.as_ref().filter(|role| hosts.iter().any(|it| it.name == **role))
            {
                problems.add(node.error(
                    format!("`{role}` names both a host and a role that has a `count`"),
                    "remove that host, or rename it",
                ));
                return None;
            }
            match hosts.iter().find(|it| it.name == new.name) {
                None => hosts.push(new),
                Some(known) if known.crowd == new.crowd => {}
                Some(_) => {
                    problems.add(node.error(
                        format!("`{}` is also a host that a role's `count` makes", new.name),
                        "rename one of the two",
                    ));
                    return None;
                }
            }
        }
        hosts.sort_by_key(|host| host.crowd.is_some());
        if !(2..=limits::HOSTS).contains(&(hosts.len() as u64)) {
            let help = format!("name from 2 to {} hosts, or give their number", limits::HOSTS);
            problems
                .add(node.error(format!("a total of {} is outside the limits", hosts.len()), help));
            return None;
        }
        let by_name =
            hosts.iter().map(|host| host.name.clone()).zip(HostId::all(hosts.len())).collect();
        let mut by_region: BTreeMap<_, Vec<HostId>> = BTreeMap::new();
        for (id, host) in HostId::all(hosts.len()).zip(&hosts) {
            by_region.entry(&host.region).or_default().push(id);
        }
        let by_region = by_region.into_values().collect();
        let as_one_group = [HostId::all(hosts.len()).collect()];
        let mut hosts = Self { as_one_group, hosts, by_name, by_region, by_role: BTreeMap::new() };
        hosts.by_role = workloads.map(|it| cast::hosts_by_role(it, &hosts)).unwrap_or_default();
        Some(hosts)
    }
}
