//! Where in a network or a workload a sweep may stand, and what its key is called.

use super::is_range;
use super::quantity::{COUNT, ENV, EVERY, NETWORK, PARAM, SweepKey, TICK_RATE};
use crate::network::{access, settings};
use crate::yaml::{Content, Node};
use crate::{Hosts, units};

/// One value inside a node.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) key: SweepKey,
    /// The position in each list or map on the way to it.
    path: Vec<usize>,
}

impl Place {
    pub(crate) fn find<'a>(&self, mut node: &'a Node) -> &'a Node {
        for &position in &self.path {
            node = match &node.content {
                Content::List(items) => &items[position],
                Content::Map(entries) => &entries[position].1,
                _ => unreachable!("the path was made from this node"),
            };
        }
        node
    }

    pub(crate) fn find_mut<'a>(&self, mut node: &'a mut Node) -> &'a mut Node {
        for &position in &self.path {
            node = match &mut node.content {
                Content::List(items) => &mut items[position],
                Content::Map(entries) => &mut entries[position].1,
                _ => unreachable!("the path was made from this node"),
            };
        }
        node
    }
}

/// A node, with its path and the key that it would have.
#[derive(Clone)]
struct Cursor<'a> {
    node: &'a Node,
    path: Vec<usize>,
    /// Its own name in its map as it is written, and as it is compared.
    name: &'a str,
    word: String,
}

impl<'a> Cursor<'a> {
    fn root(node: &'a Node) -> Self {
        Self { node, path: Vec::new(), name: "", word: String::new() }
    }

    /// A map's values or a list's items.
    fn children(&self) -> Vec<Self> {
        let named: Vec<(&str, &Node)> = match &self.node.content {
            Content::Map(entries) => {
                entries.iter().map(|(key, value)| (key.text().unwrap_or_default(), value)).collect()
            }
            Content::List(items) => items.iter().map(|item| ("", item)).collect(),
            _ => Vec::new(),
        };
        let child = |(position, (name, node)): (usize, (&'a str, &'a Node))| Self {
            node,
            path: [&self.path[..], &[position]].concat(),
            name,
            word: units::normalized(name),
        };
        named.into_iter().enumerate().map(child).collect()
    }

    /// A list's items, or itself as the only one.
    fn items(&self) -> Vec<Self> {
        if matches!(self.node.content, Content::List(_)) {
            self.children()
        } else {
            vec![self.clone()]
        }
    }

    fn has_keys(&self) -> bool {
        matches!(self.node.content, Content::Map(_)) && !is_range(self.node)
    }

    fn place(&self, key: &str) -> Place {
        Place { key: SweepKey::new(key), path: self.path.clone() }
    }
}

/// A setting's key is its path: `net_rtt`, `net_links_2_delay` or `net_access_h1_up`.
pub(crate) fn in_network(node: &Node, hosts: &Hosts) -> Vec<Place> {
    let (root, mut places) = (Cursor::root(node), Vec::new());
    add_settings(&root, NETWORK.trim_end_matches('_'), &mut places);
    for part in root.children() {
        let key = format!("{NETWORK}{}", part.word);
        match (&part.word[..], &part.node.content) {
            ("access", Content::Map(_)) if access::is_by_host(part.node, hosts) => {
                for entry in part.children() {
                    add_access(&entry, &format!("{key}_{}", entry.name), &mut places);
                }
            }
            ("access", Content::List(items))
                if items.len() < 2 || items.iter().any(|it| it.text().is_err()) =>
            {
                for (number, entry) in (1..).zip(part.items()) {
                    add_access(&entry, &format!("{key}_{number}"), &mut places);
                }
            }
            ("access", _) => add_access(&part, &key, &mut places),
            ("links" | "schedule", _) => {
                for (number, entry) in (1..).zip(part.items()) {
                    add_settings(&entry, &format!("{key}_{number}"), &mut places);
                }
            }
            _ => {}
        }
    }
    places
}

fn add_access(entry: &Cursor, key: &str, places: &mut Vec<Place>) {
    if entry.has_keys() { add_settings(entry, key, places) } else { places.push(entry.place(key)) }
}

fn add_settings(entry: &Cursor, prefix: &str, places: &mut Vec<Place>) {
    for setting in entry.children() {
        let key = format!("{prefix}_{}", setting.word);
        match &setting.word[..] {
            "loss" | "up" | "down" if setting.has_keys() => add_settings(&setting, &key, places),
            "rate" | "preset" => places.push(setting.place(prefix)),
            "up" | "down" | "burst" | "spike" | "for" => places.push(setting.place(&key)),
            word if settings::KEYS.contains(&word) => places.push(setting.place(&key)),
            _ => {}
        }
    }
}

/// The tick rate, the `params`, the counts, the intervals and the variables of the workload and its roles. `keys` are those that
/// are not its protocol's options.
pub(crate) fn in_workload<'a>(node: &'a Node, keys: &[&str]) -> Vec<Place> {
    let named = |map: &Cursor, prefix: &str| {
        Vec::from_iter(map.children().iter().map(|it| it.place(&format!("{prefix}{}", it.name))))
    };
    let mut places = Vec::new();
    for part in Cursor::root(node).children() {
        match keys.iter().find(|key| units::normalized(key) == part.word).copied() {
            Some(key @ (TICK_RATE | EVERY)) => places.push(part.place(key)),
            Some("params") => places.extend(named(&part, PARAM)),
            Some("env") => places.extend(named(&part, ENV)),
            Some("roles") => {
                for key in [COUNT, EVERY] {
                    let own = |role: &Cursor<'a>| {
                        Some((role.name, role.children().into_iter().find(|it| it.word == key)?))
                    };
                    let all = Vec::from_iter(part.children().iter().filter_map(own));
                    let is_alone = all.len() == 1 && node.get_any_case(key).is_none();
                    places.extend(all.iter().map(|(role, it)| {
                        it.place(&if is_alone { key.to_owned() } else { format!("{key}_{role}") })
                    }));
                }
                let settings = part.children().into_iter().flat_map(|role| role.children());
                places
                    .extend(settings.filter(|it| it.word == "env").flat_map(|it| named(&it, ENV)));
            }
            _ => {}
        }
    }
    places
}
