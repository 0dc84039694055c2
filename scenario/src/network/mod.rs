mod exception;
mod settings;

use paddlebench_netcode::HostId;
use paddlebench_netem::Link;
use serde_json::Value;

use self::exception::Exception;
use self::settings::Settings;
use crate::fields::{Fields, Names};
use crate::problem::Problems;
use crate::yaml::Node;
use crate::{Fault, Hosts, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub name: String,
    base: Settings,
    exceptions: Vec<Exception>,
}

/// Every direction between a scenario's hosts, on one network.
pub struct Links(Vec<Vec<Link>>);

impl Links {
    pub fn any_shaped(&self) -> bool {
        self.0.iter().flatten().any(Link::is_shaped)
    }

    pub fn get(&self, from: HostId, to: HostId) -> Link {
        self.0[from.index()][to.index()]
    }
}

impl Network {
    pub fn links(&self, hosts: &Hosts) -> Links {
        let row = |from| self.settings_from(from, hosts).iter().map(|(s, _)| s.link()).collect();
        Links(hosts.ids().map(row).collect())
    }

    /// The link where no exception applies.
    pub fn usual_link(&self) -> Link {
        self.base.link()
    }

    pub fn has_exceptions(&self) -> bool {
        !self.exceptions.is_empty()
    }

    pub(crate) fn read_all(
        node: &Node,
        hosts: Option<&Hosts>,
        problems: &mut Problems,
    ) -> Vec<Self> {
        const EXAMPLE: &str = "lan: { delay: 0.2ms }";
        let Some(entries) = problems.keep(node.entries(EXAMPLE)) else { return Vec::new() };
        if !(1..=limits::NETWORKS).contains(&entries.len()) {
            let cause = format!(
                "{} networks are outside the limits of 1 to {}",
                entries.len(),
                limits::NETWORKS
            );
            problems.add(node.refuse(cause, format!("name each as in `{EXAMPLE}`")));
            return Vec::new();
        }
        let mut names = Names::new();
        let read = |(name, node): &(Node, Node)| {
            let name = problems.keep(names.add(name))?;
            Self::read(name, node, hosts, problems)
        };
        entries.iter().filter_map(read).collect()
    }

    fn read(
        name: String,
        node: &Node,
        hosts: Option<&Hosts>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let before = problems.count();
        let fields = Fields::read(node, &[settings::KEYS, &["links"]].concat(), problems)?;
        let base = Settings::read(&fields, problems);
        let hosts = hosts?;
        let entries = fields.get("links").map(Node::items).unwrap_or_default();
        let exceptions = entries.iter().filter_map(|entry| Exception::read(entry, hosts, problems));
        let network = Self { name, base, exceptions: exceptions.collect() };
        if problems.count() == before
            && let Err((entry, fault)) = network.check(hosts)
        {
            let base = fields.get("jitter").unwrap_or(node);
            problems.add(entry.and_then(|entry| entries.get(entry)).unwrap_or(base).blame(fault));
        }
        Some(network)
    }

    pub(crate) fn write(&self, hosts: &Hosts) -> Value {
        let mut entries = self.base.write();
        if self.has_exceptions() {
            let links = self.exceptions.iter().map(|exception| exception.write(hosts));
            entries.insert("links".to_owned(), links.collect());
        }
        entries.into()
    }

    /// The first link that is at fault, and the last exception that touched it.
    fn check(&self, hosts: &Hosts) -> Result<(), (Option<usize>, Fault)> {
        if !self.has_exceptions() {
            return self.base.check().map_err(|fault| (None, fault));
        }
        for from in hosts.ids() {
            for (to, (settings, entry)) in hosts.ids().zip(self.settings_from(from, hosts)) {
                if let (true, Err(Fault { cause, mend })) = (from != to, settings.check()) {
                    let cause = format!("from {} to {}, {cause}", hosts.name(from), hosts.name(to));
                    return Err((entry, Fault { cause, mend }));
                }
            }
        }
        Ok(())
    }

    fn settings_from(&self, from: HostId, hosts: &Hosts) -> Vec<(Settings, Option<usize>)> {
        let mut row = vec![(self.base, None); hosts.count()];
        row[from.index()].0 = Settings::default();
        for (index, exception) in self.exceptions.iter().enumerate() {
            for to in exception.receivers(from, hosts.count()) {
                row[to.index()] = (exception.settings.over(&row[to.index()].0), Some(index));
            }
        }
        row
    }
}
