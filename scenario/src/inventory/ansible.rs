//! Ansible's inventories: their groups and variables, and their YAML form.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;

use super::{Entry, Machine, native};
use crate::problem::{Position, Problem, Problems};
use crate::source::expand_home;
use crate::yaml::{Content, Node};
use crate::{Diagnostic, limits, units};

/// The group that every host is in.
pub(super) const ALL: &str = "all";
/// `hostvars` is in the output of `ansible-inventory --list`.
const GROUP_KEYS: [&str; 4] = ["hosts", "vars", "children", "hostvars"];
const MAX_HOSTS: usize = 16 * limits::HOSTS as usize;

pub(super) type Variables = BTreeMap<String, Node>;

#[derive(Default)]
pub(super) struct Group {
    pub(super) variables: Variables,
    pub(super) parents: BTreeSet<String>,
}

impl Group {
    fn priority(&self) -> i64 {
        let given = self.variables.get("ansible_group_priority");
        given.and_then(|it| it.text().ok()?.parse().ok()).unwrap_or(1)
    }
}

#[derive(Default)]
struct Host {
    place: Position,
    variables: Variables,
    groups: BTreeSet<String>,
}

/// An inventory as either syntax gives it.
#[derive(Default)]
pub(super) struct Groups {
    groups: BTreeMap<String, Group>,
    hosts: BTreeMap<String, Host>,
    host_order: Vec<String>,
}

impl Groups {
    pub(super) fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    /// Adds the hosts of a pattern such as `vm1`, `vm1:2222` or `vm[01:03]`.
    pub(super) fn add_hosts(
        &mut self,
        group: &str,
        pattern: &Node,
        mut variables: Variables,
    ) -> Result<(), Problem> {
        let mut names = pattern.text()?;
        if let Some((before, port)) = names.rsplit_once(':')
            && port.parse::<u16>().is_ok()
            && (!before.contains(':') || before.contains(']'))
        {
            let port = Node { place: pattern.place, content: Content::Text(port.to_owned()) };
            variables.entry("ansible_port".to_owned()).or_insert(port);
            names = before;
        }
        // Brackets around an IPv6 address are no range.
        let inside = names.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let names = inside.filter(|it| it.parse::<Ipv6Addr>().is_ok()).unwrap_or(names);
        let room = MAX_HOSTS - self.hosts.len();
        for name in expand(names, room).map_err(|error| pattern.locate(error))? {
            if !self.hosts.contains_key(&name) {
                self.host_order.push(name.clone());
            }
            let host = self.hosts.entry(name).or_default();
            host.place = pattern.place;
            host.variables.extend(variables.clone());
            host.groups.insert(group.to_owned());
        }
        Ok(())
    }

    /// The hosts that Ansible would reach with ssh, in the file's order.
    pub(super) fn entries(&self, problems: &mut Problems) -> Option<Vec<Entry>> {
        let (depths, mut entries) = (self.depths(), Vec::new());
        for name in &self.host_order {
            let host = &self.hosts[name];
            let name = Node { place: host.place, content: Content::Text(name.clone()) };
            let entry = read_entry(&name, &self.variables_of(host, &depths));
            entries.extend(problems.record(entry).flatten());
        }
        if entries.is_empty() && problems.count() == 0 {
            let help = "add one to this Ansible inventory, as in `h1 ansible_host=203.0.113.10`";
            let diagnostic = Diagnostic::new("there is no host that ssh reaches", help);
            problems.add(Problem { place: Position::default(), diagnostic });
        }
        Some(entries)
    }

    /// How many groups lie above each. The rounds are limited, since groups could form a cycle.
    fn depths(&self) -> BTreeMap<&str, usize> {
        let mut depths = BTreeMap::from([(ALL, 0)]);
        for _ in 0..limits::NESTING {
            for (name, group) in self.groups.iter().filter(|(name, _)| *name != ALL) {
                let above = group.parents.iter().filter_map(|parent| depths.get(parent.as_str()));
                depths.insert(name, above.max().map_or(1, |deepest| deepest + 1));
            }
        }
        depths
    }

    /// A host's own variables win, then those of its deepest group, of the one with the higher
    /// `ansible_group_priority`, and of the later name.
    fn variables_of<'a>(
        &'a self,
        host: &'a Host,
        depths: &BTreeMap<&str, usize>,
    ) -> BTreeMap<&'a str, &'a Node> {
        let mut pending: Vec<&str> = host.groups.iter().map(String::as_str).chain([ALL]).collect();
        let mut ranked = BTreeMap::new();
        while let Some(name) = pending.pop() {
            if let Some(group) = self.groups.get(name)
                && ranked.insert((depths[name], group.priority(), name), &group.variables).is_none()
            {
                pending.extend(group.parents.iter().map(String::as_str));
            }
        }
        let in_order = ranked.into_values().chain([&host.variables]).flatten();
        in_order.map(|(key, value)| (key.as_str(), value)).collect()
    }

    fn read_group(&mut self, name: &str, node: &Node, problems: &mut Problems) {
        self.group(name);
        for (key, value) in problems.record(node.entries("hosts: { h1: {} }")).unwrap_or_default() {
            match problems.record(key.value(|text| units::keyword("key", text, &GROUP_KEYS))) {
                Some("vars") => self.group(name).variables.extend(variables(value, problems)),
                Some("children") => {
                    for (child, details) in members(value) {
                        let Some(child) = problems.record(child.text()) else { continue };
                        self.group(child).parents.insert(name.to_owned());
                        if let Some(details) = details {
                            self.read_group(child, details, problems);
                        }
                    }
                }
                Some(_) => {
                    for (pattern, details) in members(value) {
                        let own = details.map(|details| variables(details, problems));
                        problems.record(self.add_hosts(name, pattern, own.unwrap_or_default()));
                    }
                }
                None => {}
            }
        }
    }
}

/// Whether the top of the document holds groups. paddlebench's own format has `hosts` there.
pub(super) fn is_yaml_inventory(node: &Node) -> bool {
    let is_named = |key: &Node, names: &[&str]| {
        key.text().is_ok_and(|key| names.contains(&key.to_lowercase().as_str()))
    };
    let is_group = |node: &Node| members(node).iter().any(|(key, _)| is_named(key, &GROUP_KEYS));
    let top = node.entries("").unwrap_or_default();
    top.iter().all(|(key, _)| !is_named(key, &["hosts"]))
        && top.iter().any(|(_, value)| is_group(value))
}

pub(super) fn read_yaml(node: &Node, problems: &mut Problems) -> Groups {
    let mut groups = Groups::default();
    let mut top: Vec<_> = node.entries("").unwrap_or_default().iter().collect();
    // `_meta` has the variables of hosts that the other groups list, in their own order.
    top.sort_by_key(|(name, _)| name.text() == Ok("_meta"));
    for (name, group) in top {
        match problems.record(name.text()) {
            Some("_meta") => {
                let hostvars = group.get("hostvars").map(members).unwrap_or_default();
                for (host, details) in hostvars {
                    let own = details.map(|details| variables(details, problems));
                    problems.record(groups.add_hosts(ALL, host, own.unwrap_or_default()));
                }
            }
            Some(name) => groups.read_group(name, group, problems),
            None => {}
        }
    }
    groups
}

/// `ansible-inventory --list` wraps each value that came from a plugin.
fn unwrapped(node: &Node) -> &Node {
    node.get("__ansible_unsafe").unwrap_or(node)
}

/// The keys of a map with their values, or the items of a list.
fn members(node: &Node) -> Vec<(&Node, Option<&Node>)> {
    match &node.content {
        Content::Map(entries) => entries.iter().map(|(key, value)| (key, Some(value))).collect(),
        _ => node.items().iter().map(|item| (unwrapped(item), None)).collect(),
    }
}

fn variables(node: &Node, problems: &mut Problems) -> Variables {
    let mut variables = Variables::new();
    for (key, value) in problems.record(node.entries("ansible_user: ubuntu")).unwrap_or_default() {
        variables.extend(
            problems.record(key.text()).map(|key| (key.to_owned(), unwrapped(value).clone())),
        );
    }
    variables
}

/// Expands ranges such as `[01:03]`, `[a:c]` and `[0:8:2]` into at most `room` names.
fn expand(pattern: &str, room: usize) -> Result<Vec<String>, Diagnostic> {
    let mut names = vec![String::new()];
    let mut rest = units::name(pattern).map(|_| pattern)?;
    while let Some((before, after)) = rest.split_once('[') {
        let malformed = || {
            let help = "write it as in `vm[01:03]` or `vm-[a:c]`";
            Diagnostic::new(format!("`{pattern}` has a malformed range"), help)
        };
        let (range, after) = after.split_once(']').ok_or_else(malformed)?;
        let values = range_values(range).filter(|all| !all.is_empty()).ok_or_else(malformed)?;
        let longer = names
            .iter()
            .flat_map(|name| values.iter().map(move |value| format!("{name}{before}{value}")));
        (names, rest) = (longer.take(room + 1).collect(), after);
    }
    if names.len() > room {
        let help = "keep only the hosts that the run needs";
        return Err(Diagnostic::new(format!("there are more than {MAX_HOSTS} hosts"), help));
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn range_values(range: &str) -> Option<Vec<String>> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0)?),
        _ => return None,
    };
    if let (Ok(low), Ok(high)) = (first.parse::<u32>(), last.parse()) {
        let numbers = (low..=high).step_by(step).take(MAX_HOSTS + 1);
        return Some(numbers.map(|number| format!("{number:00$}", first.len())).collect());
    }
    let letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic);
    Some((letter(first)?..=letter(last)?).step_by(step).map(String::from).collect())
}

/// `None` for a host that Ansible reaches in another way than ssh.
fn read_entry(name: &Node, variables: &BTreeMap<&str, &Node>) -> Result<Option<Entry>, Problem> {
    // As in Ansible, a name with `ssh_` wins over the same name without.
    let get = |key: &str| {
        let names = [format!("ansible_ssh_{key}"), format!("ansible_{key}")];
        match names.iter().find_map(|name| variables.get(name.as_str())) {
            Some(node) if node.text()?.contains("{{") => Err(node.error(
                "paddlebench does not evaluate Ansible's templates",
                "write the value itself",
            )),
            found => Ok(found.copied()),
        }
    };
    let connection = get("connection")?.map_or(Ok("ssh"), Node::text)?;
    if !["ssh", "smart", "paramiko"].iter().any(|kind| connection.contains(kind)) {
        return Ok(None);
    }
    let mut ssh = get("host")?.unwrap_or(name).value(native::destination)?;
    let is_ipv6 = ssh.parse::<Ipv6Addr>().is_ok();
    if let Some(user) = get("user")? {
        ssh = format!("{}@{ssh}", user.value(native::destination)?);
    }
    let mut ssh_arguments = Vec::new();
    match get("port")?.map(|port| port.value(|text| units::count(text, 1..=65_535))).transpose()? {
        // Many versions of ssh refuse an IPv6 address in a URI.
        Some(port) if is_ipv6 => ssh_arguments.extend(["-p".to_owned(), port.to_string()]),
        Some(port) => ssh = format!("ssh://{ssh}:{port}"),
        None => {}
    }
    if let Some(key) = get("private_key_file")? {
        ssh_arguments.extend(["-i".to_owned(), expand_home(key.text()?).display().to_string()]);
    }
    for node in [get("common_args")?, get("extra_args")?].into_iter().flatten() {
        let unclosed = || node.error("a quote is not closed", "close it");
        ssh_arguments.extend(shlex::split(node.text()?).ok_or_else(unclosed)?);
    }
    let address = variables.get("paddlebench_address").map(|node| node.value(native::address));
    let machine = Machine { ssh: Some(ssh), address: address.transpose()?, ..Machine::default() };
    Ok(Some(Entry { host: name.value(units::name)?, machine, ssh_arguments }))
}
