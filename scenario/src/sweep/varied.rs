//! Reads a scenario again with some numbers replaced, for a search over them.

use std::collections::BTreeSet;

use super::places;
use super::quantity::{NETWORK, SweepKey, TICK_RATE};
use crate::network::settings;
use crate::yaml::{Content, Node};
use crate::{Diagnostic, Hosts, InputError, Scenario, Source, WorkloadKind, units, workload};

/// A scenario file, and the one of its networks to vary.
pub struct Template {
    source: Source,
    node: Node,
    network: String,
    hosts: Hosts,
}

impl Template {
    /// `scenario` is what `source` reads as.
    pub fn new(source: Source, scenario: &Scenario, network: &str) -> Result<Self, InputError> {
        let (mut node, _) = Scenario::parse_document(&source)?;
        // They may select values that are no longer there.
        remove(&mut node, "budgets");
        if let Some(Content::Map(networks)) = entry(&mut node, "networks").map(|it| &mut it.content)
        {
            networks.retain(|(name, _)| name.text().map(str::trim) == Ok(network));
        }
        Ok(Self { source, node, network: network.to_owned(), hosts: scenario.hosts.clone() })
    }

    /// Gives every variant the hosts of the one with these values, which must be the highest. Returns the
    /// whole scenario, with those hosts too.
    pub fn make_room(&mut self, highest: &[(SweepKey, f64)]) -> Result<Scenario, InputError> {
        let (mut whole, notes) = Scenario::parse_document(&self.source)?;
        let counts = Vec::from_iter(highest.iter().copied().filter(|(key, _)| key.is_count()));
        if self.hosts.listed() < self.hosts.count() {
            set(&mut self.node, "hosts", Node::from_json(&self.hosts.write_all()));
            self.hosts = self.with_values(&counts)?.hosts;
            for node in [&mut whole, &mut self.node] {
                set(node, "hosts", Node::from_json(&self.hosts.write_all()));
            }
        }
        Scenario::from_node(&whole, &self.source).map(|it| it.with_notes(notes))
    }

    /// Looks up something that can be varied, by its key, its short key or its column.
    pub fn key(&self, text: &str) -> Result<SweepKey, Diagnostic> {
        let (mut node, mut keys) = (self.node.clone(), vec![SweepKey::new(TICK_RATE)]);
        for (protocol, workload) in workloads(&mut node) {
            keys.extend(protocol.options().map(|spec| SweepKey::new(spec.key)));
            keys.extend(workload::places(workload, protocol).iter().map(|place| place.key));
        }
        keys.extend(settings::KEYS.iter().map(|key| SweepKey::new(&format!("{NETWORK}{key}"))));
        if let Some(network) = self.network_in(&mut node) {
            keys.extend(places::in_network(network, &self.hosts).iter().map(|place| place.key));
        }
        crate::selector::find_key(text, &Vec::from_iter(BTreeSet::from_iter(keys))).map_err(
            |unknown| {
                let nested =
                    "a nested setting, such as `loss_burst`, must be in the file to be varied";
                Diagnostic::new(&unknown.cause, format!("{nested}; {}", unknown.help))
            },
        )
    }

    /// The scenario with its one network, no budgets, and these values as sweeps of one value each.
    pub fn with_values(&self, values: &[(SweepKey, f64)]) -> Result<Scenario, InputError> {
        let mut node = self.node.clone();
        for &(key, number) in values {
            let sweep = Node::from_json(&serde_json::json!([key.show(number)]));
            if key.is_of_network() {
                self.set_in_network(&mut node, key, sweep);
                continue;
            }
            for (protocol, workload) in workloads(&mut node) {
                let places = workload::places(workload, protocol);
                if key.name() == TICK_RATE || protocol.options().any(|spec| spec.key == key.name())
                {
                    set(workload, key.name(), sweep.clone());
                } else if let Some(place) = places.iter().find(|place| place.key == key) {
                    *place.find_mut(workload) = sweep.clone();
                }
            }
        }
        Scenario::from_node(&node, &self.source)
    }

    fn set_in_network(&self, scenario: &mut Node, key: SweepKey, sweep: Node) {
        let Some(network) = self.network_in(scenario) else { return };
        match places::in_network(network, &self.hosts).iter().find(|place| place.key == key) {
            Some(place) => *place.find_mut(network) = sweep,
            None => {
                if ["rtt", "delay"].contains(&key.short_name()) {
                    remove(network, "rtt");
                    remove(network, "delay");
                }
                set(network, key.short_name(), sweep);
            }
        }
    }

    fn network_in<'a>(&self, scenario: &'a mut Node) -> Option<&'a mut Node> {
        entry(entry(scenario, "networks")?, &self.network)
    }
}

impl Scenario {
    /// Adds the networks and points of `other` that it lacks.
    pub fn absorb(&mut self, other: &Self) {
        self.follows_tick_rate |= other.follows_tick_rate;
        for network in &other.networks {
            if !self
                .networks
                .iter()
                .any(|it| (&it.name, &it.coordinates) == (&network.name, &network.coordinates))
            {
                self.networks.push(network.clone());
            }
        }
        for point in &other.points {
            if !self.points.iter().any(|it| it.name == point.name) {
                self.points.push(point.clone());
            }
        }
    }
}

/// Replaces each swept count with its first value. The budgets may select the others, so they go too.
pub(crate) fn keep_first_counts(scenario: &mut Node) {
    let mut has_changed = false;
    for (protocol, workload) in workloads(scenario) {
        for place in workload::places(workload, protocol).iter().filter(|it| it.key.is_count()) {
            if let Some(values) =
                super::read_values(place.find(workload), place.key, &mut Default::default())
            {
                (*place.find_mut(workload), has_changed) = (values[0].clone(), true);
            }
        }
    }
    if has_changed {
        remove(scenario, "budgets");
    }
}

fn workloads(scenario: &mut Node) -> Vec<(WorkloadKind, &mut Node)> {
    let all: &mut [Node] = match entry(scenario, "workloads") {
        Some(Node { content: Content::List(items), .. }) => items,
        Some(only) => std::slice::from_mut(only),
        None => &mut [],
    };
    all.iter_mut().filter_map(|it| Some((workload::read_kind(it).ok()?, it))).collect()
}

fn is_named(key: &Node, name: &str) -> bool {
    key.text().is_ok_and(|key| units::normalized(key) == units::normalized(name))
}

pub(crate) fn entry<'a>(map: &'a mut Node, name: &str) -> Option<&'a mut Node> {
    let Content::Map(entries) = &mut map.content else { return None };
    entries.iter_mut().find(|(key, _)| is_named(key, name)).map(|(_, value)| value)
}

pub(crate) fn remove(map: &mut Node, name: &str) {
    if let Content::Map(entries) = &mut map.content {
        entries.retain(|(key, _)| !is_named(key, name));
    }
}

/// Replaces or adds an entry.
pub(crate) fn set(map: &mut Node, name: &str, value: Node) {
    if let Some(existing) = entry(map, name) {
        *existing = value;
        return;
    }
    let entry = (Node { place: map.place, content: Content::Text(name.to_owned()) }, value);
    match &mut map.content {
        Content::Map(entries) => entries.push(entry),
        empty => *empty = Content::Map(vec![entry]),
    }
}
