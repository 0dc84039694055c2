//! Access links: each host's uplink and downlink, which all its paths share.

use std::sync::OnceLock;

use paddlebench_netcode::HostId;
use paddlebench_netem::Link;
use serde_json::{Value, json};

use super::resolve::WorkBudget;
use super::settings::{self, Settings};
use crate::fields::Fields;
use crate::problem::Problems;
use crate::yaml::{Content, Node};
use crate::{Diagnostic, Host, Hosts, Source, units};

pub(crate) const KEYS: &[&str] = &["hosts", "preset", "up", "down"];

/// The presets' figures are illustrative round numbers, not measurements.
pub(crate) const PRESETS: &[(&str, &str)] = &[
    (
        "wifi",
        "{ delay: 3ms, jitter: 2ms, distribution: pareto, loss: { rate: 0.2%, burst: 2 }, bandwidth: 50Mbit }",
    ),
    ("dsl", "{ delay: 10ms, jitter: 0.5ms, up: { bandwidth: 1Mbit, queue: 30 }, down: 16Mbit }"),
    (
        "4g",
        "{ delay: 25ms, jitter: 6ms, distribution: pareto, loss: { rate: 0.3%, burst: 3 }, up: 8Mbit, down: 25Mbit }",
    ),
    (
        "satellite",
        "{ delay: 290ms, jitter: 8ms, loss: 0.3%, up: { bandwidth: 3Mbit, queue: 200 }, down: { bandwidth: 25Mbit, queue: 1000 } }",
    ),
    ("modem", "{ delay: 50ms, jitter: 2ms, queue: 20, up: 33.6kbit, down: 48kbit }"),
];

/// One entry under `access`. A later one wins, key by key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Access {
    /// `None` is every host.
    hosts: Option<Vec<HostId>>,
    /// The uplink, and then the downlink.
    ways: [Settings; 2],
}

impl Access {
    /// Reads one entry, a list of them, or a map from hosts to entries.
    pub(super) fn read_all(node: &Node, hosts: &Hosts, problems: &mut Problems) -> Vec<Self> {
        let host = |name: &Node| name.value(|name| hosts.find(name));

        match &node.content {
            Content::Map(by_host) if is_by_host(node, hosts) => {
                let read = |(name, entry): &(Node, Node)| {
                    let hosts_named = Some(vec![problems.record(host(name))?]);
                    Some(Self { hosts: hosts_named, ..Self::read(entry, hosts, problems)? })
                };
                by_host.iter().filter_map(read).collect()
            }
            _ => node.items().iter().filter_map(|item| Self::read(item, hosts, problems)).collect(),
        }
    }

    /// Presets are written out in full, so that a stored run stays right if a preset changes.
    pub(super) fn write(&self, hosts: &Hosts) -> Value {
        let mut entry = json!({ "up": self.ways[0].write(), "down": self.ways[1].write() });
        if let Some(ids) = &self.hosts {
            entry["hosts"] = hosts.write(ids);
        }
        entry
    }

    /// Each host's uplink and downlink.
    pub(super) fn links(
        entries: &[Self],
        hosts: &Hosts,
        work_budget: &mut WorkBudget,
    ) -> Result<Vec<[Link; 2]>, Diagnostic> {
        let mut resolved = vec![[Settings::default(); 2]; hosts.count()];
        for Self { hosts: named, ways } in entries {
            work_budget.spend(named.as_ref().map_or(hosts.count(), Vec::len), 0)?;
            for host in named.clone().unwrap_or_else(|| hosts.ids().collect()) {
                let earlier = &mut resolved[host.index()];
                *earlier = [0, 1].map(|way| ways[way].over(&earlier[way]));
            }
        }
        let check = |(host, ways): (&Host, [Settings; 2])| {
            let checked = ways
                .iter()
                .try_for_each(|way| way.check_unused_keys().and(settings::check(&way.link())));
            let placed =
                |error: Diagnostic| error.prefixed(&format!("on {}'s access link, ", host.name));
            checked.map(|()| ways.map(|way| way.link())).map_err(placed)
        };
        hosts.all().iter().zip(resolved).map(check).collect()
    }

    fn read(node: &Node, hosts: &Hosts, problems: &mut Problems) -> Option<Self> {
        if matches!(node.content, Content::Text(_)) {
            return Self::preset(node, hosts, problems);
        }
        let fields = Fields::read(node, &keys(), problems)?;
        if let Some(rtt) = fields.get("rtt") {
            problems.add(rtt.error("an access link is one way", "use `delay`"));
        }
        let preset = fields.get("preset").and_then(|name| Self::preset(name, hosts, problems));
        let both = Settings::read(&fields, problems);
        let mut ways =
            preset.map(|preset| preset.ways).unwrap_or_default().map(|way| both.over(&way));
        for (way, key) in ways.iter_mut().zip(["up", "down"]) {
            *way = fields
                .get(key)
                .and_then(|node| read_way(node, problems))
                .unwrap_or_default()
                .over(way);
        }
        let hosts = fields.get("hosts").and_then(|node| problems.record(hosts.find_set(node)));
        Some(Self { hosts, ways })
    }

    fn preset(name: &Node, hosts: &Hosts, problems: &mut Problems) -> Option<Self> {
        let names: Vec<&str> = PRESETS.iter().map(|(name, _)| *name).collect();
        let found = problems.record(name.value(|text| units::keyword("preset", text, &names)))?;
        let at = names.iter().position(|name| *name == found)?;
        static READ: [OnceLock<Option<Access>>; PRESETS.len()] = [const { OnceLock::new() }; _];
        let read = || {
            Self::read(
                &Node::parse(&Source::new(found, PRESETS[at].1.as_bytes())).ok()?,
                hosts,
                &mut Problems::default(),
            )
        };
        READ[at].get_or_init(read).clone()
    }
}

/// Whether a map's keys are hosts, and not those of one entry.
pub(crate) fn is_by_host(node: &Node, hosts: &Hosts) -> bool {
    let is_host = |key: &Node| key.value(|name| hosts.find(name)).is_ok();
    let is_key = |key: &Node| key.value(|text| units::keyword("key", text, &keys())).is_ok();
    node.entries("")
        .is_ok_and(|entries| entries.iter().all(|(key, _)| is_host(key) || !is_key(key)))
}

fn keys() -> Vec<&'static str> {
    [KEYS, settings::KEYS].concat()
}

/// A single value is a bandwidth.
fn read_way(node: &Node, problems: &mut Problems) -> Option<Settings> {
    if matches!(node.content, Content::Text(_)) {
        let mut settings = Settings::default();
        settings.bandwidth = problems.record(node.value(units::bitrate));
        return Some(settings);
    }
    let one_way: Vec<&str> = settings::KEYS.iter().copied().filter(|key| *key != "rtt").collect();
    Some(Settings::read(&Fields::read(node, &one_way, problems)?, problems))
}
