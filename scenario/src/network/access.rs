//! Access links: each host's uplink and downlink, which all its paths share.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use paddlebench_model::{ByHost, Factor, Gateway, Timeline};
use paddlebench_netcode::HostId;
use serde_json::{Value, json};

use super::gateway::{self, GatewaySettings};
use super::resolve::WorkBudget;
use super::settings::{self, Settings};
use super::timeline::Recipe;
use super::trace::{Trace, Way};
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, Hosts, Source, limits, units};

pub(crate) const KEYS: &[&str] = &[
    "hosts",
    "preset",
    "mix",
    LABEL_KEY,
    "up",
    "down",
    "trace",
    gateway::KEYS[0],
    gateway::KEYS[1],
    gateway::KEYS[2],
];

/// The key under which a stored entry names the preset that it was dealt.
pub(crate) const LABEL_KEY: &str = "dealt";
/// Shares such as three of 33% may miss the whole by this much.
const ROUNDING: f64 = 0.011;

/// The presets' figures are illustrative round numbers, not measurements.
pub(crate) const PRESETS: &[(&str, &str)] = &[
    (
        "wifi",
        "{ delay: 3ms, jitter: 2ms, distribution: pareto, dwell: 100ms, loss: { rate: 0.2%, burst: 2 }, bandwidth: 50Mbit }",
    ),
    ("dsl", "{ delay: 10ms, jitter: 0.5ms, up: { bandwidth: 1Mbit, queue: 30 }, down: 16Mbit }"),
    (
        "4g",
        "{ delay: 25ms, jitter: 6ms, distribution: pareto, dwell: 100ms, loss: { rate: 0.3%, burst: 3 }, up: 8Mbit, down: 25Mbit }",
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
    traces: [Option<Trace>; 2],
    gateway: GatewaySettings,
    /// The preset that it starts from. It is kept only on a network that has a `mix`.
    label: Option<String>,
}

/// What reading an entry needs besides its text.
pub(super) struct Context<'a> {
    pub(super) hosts: &'a Hosts,
    pub(super) source: &'a Source,
    pub(super) work_budget: &'a mut WorkBudget,
}

impl Access {
    /// Reads one entry, a list of them, or a map from hosts to entries.
    pub(super) fn read_all(
        node: &Node,
        context: &mut Context,
        problems: &mut Problems,
    ) -> Vec<Self> {
        let (hosts, mut all, mut has_mix) = (context.hosts, Vec::new(), false);
        let entries = match &node.content {
            Content::Map(by_host) if is_by_host(node, hosts) => {
                by_host.iter().map(|(name, entry)| (Some(name), entry)).collect()
            }
            _ => Vec::from_iter(node.items().iter().map(|item| (None, item))),
        };
        for (name, entry) in entries {
            let Some(named) = problems.record(name.map(|it| hosts.find_groups(it)).transpose())
            else {
                continue;
            };
            let mix = entry.get_any_case("mix");
            has_mix |= mix.is_some() || entry.get(LABEL_KEY).is_some();
            let Some(mut own) = Self::read(entry, None, context, problems) else { continue };
            own.hosts = named.or(own.hosts);
            let Some(mix) = mix else {
                all.push(own);
                continue;
            };
            for (preset, ids) in problems
                .record(deal(mix, own.hosts.unwrap_or(hosts.ids().collect())))
                .unwrap_or_default()
            {
                let dealt =
                    Self::read(entry, Some(preset), context, problems).filter(|_| !ids.is_empty());
                all.extend(dealt.map(|it| Self { hosts: Some(ids), ..it }));
            }
        }
        all.iter_mut().filter(|_| !has_mix).for_each(|it| it.label = None);
        all
    }

    /// The preset of each host that has one, if some were dealt theirs.
    pub(super) fn labels(entries: &[Self], hosts: &Hosts) -> BTreeMap<HostId, String> {
        let mut labels = BTreeMap::new();
        for (entry, label) in entries.iter().filter_map(|it| Some((it, it.label.as_ref()?))) {
            labels.extend(
                entry
                    .hosts
                    .clone()
                    .unwrap_or(hosts.ids().collect())
                    .into_iter()
                    .map(|host| (host, label.clone())),
            );
        }
        labels
    }

    /// A live event's entry: its hosts lose all that earlier entries gave their links.
    pub(super) fn replace(entries: &mut Vec<Self>, new: Vec<Self>, hosts: &Hosts) {
        let all = |entry: &Self| entry.hosts.clone().unwrap_or(hosts.ids().collect());
        let replaced = Vec::from_iter(new.iter().flat_map(all));
        let mut routers = Vec::new();
        for entry in entries.iter_mut() {
            let (gone, kept) = all(entry).into_iter().partition(|it| replaced.contains(it));
            routers.push(Self {
                hosts: Some(gone),
                ways: Default::default(),
                traces: [None, None],
                label: None,
                ..entry.clone()
            });
            entry.hosts = Some(kept);
        }
        entries.extend(
            routers.into_iter().filter(|it| it.gateway != GatewaySettings::default()).chain(new),
        );
        entries.retain(|it| it.hosts.as_ref().is_none_or(|ids| !ids.is_empty()));
    }

    /// Presets are written out in full, so that a stored run stays right if a preset changes.
    pub(super) fn write(&self, hosts: &Hosts) -> Value {
        let mut entry = json!({ "up": self.ways[0].write(), "down": self.ways[1].write() });
        for (key, trace) in ["up", "down"].into_iter().zip(&self.traces) {
            if let Some(trace) = trace {
                entry[key]["trace"] = trace.write();
            }
        }
        for (key, value) in self.gateway.write() {
            entry[key] = value;
        }
        if let Some(label) = &self.label {
            entry[LABEL_KEY] = label.as_str().into();
        }
        if let Some(ids) = &self.hosts {
            entry["hosts"] = hosts.write(ids);
        }
        entry
    }

    pub(super) fn has_trace(&self) -> bool {
        self.traces.iter().any(Option::is_some)
    }

    /// For each host that an entry names, the positions of all entries that apply to it. Under `None`
    /// are those for every other host.
    fn positions_by_host(entries: &[Self]) -> BTreeMap<Option<HostId>, Vec<usize>> {
        let mut positions = BTreeMap::from([(None, Vec::new())]);
        for (position, entry) in entries.iter().enumerate() {
            let Some(named) = &entry.hosts else {
                positions.values_mut().for_each(|it| it.push(position));
                continue;
            };
            let so_far = positions[&None].clone();
            for host in named {
                positions.entry(Some(*host)).or_insert_with(|| so_far.clone()).push(position);
            }
        }
        positions
    }

    /// Each host's gateway, with the times at which it `rebinds`.
    pub(super) fn gateways(
        entries: &[Self],
        hosts: &Hosts,
        rebinds: &BTreeMap<HostId, Vec<Duration>>,
    ) -> Result<ByHost<Gateway>, Diagnostic> {
        let positions = Self::positions_by_host(entries);
        let special = positions.keys().flatten().chain(rebinds.keys()).copied().collect();
        let gateways = ByHost::new(hosts.count(), &special, |host| {
            let rebinds = rebinds.get(&host).cloned().unwrap_or_default();
            let mut gateway = Gateway { rebinds, ..Gateway::default() };
            for position in positions.get(&Some(host)).unwrap_or(&positions[&None]) {
                entries[*position].gateway.apply_to(&mut gateway);
            }
            Ok(gateway)
        })?;
        let has_nat = gateways.values().any(|it| it.nat.is_some());
        let mut shared = BTreeMap::new();
        for host in hosts.ids().take_while(|_| has_nat) {
            let Some(settings) = &gateways[host].nat else { continue };
            let Some(name) = &settings.name else { continue };
            let (first, members) = shared.entry(name).or_insert((settings, 0));
            *members += 1;
            if *first != settings || *members > limits::HOSTS_BEHIND_A_NAT {
                let help = format!(
                    "give its hosts, {} at most, the same `kind`, timeouts and `hairpin`",
                    limits::HOSTS_BEHIND_A_NAT
                );
                return Err(Diagnostic::new(
                    format!("the hosts of the NAT `{name}` cannot share it"),
                    help,
                ));
            }
        }
        Ok(gateways)
    }

    /// Each host's uplink and downlink.
    pub(super) fn links(
        entries: &[Self],
        hosts: &Hosts,
        horizon: Duration,
        removed: &[Factor],
        work_budget: &mut WorkBudget,
    ) -> Result<ByHost<[Timeline; 2]>, Diagnostic> {
        let (positions, mut known) = (Self::positions_by_host(entries), BTreeMap::new());
        work_budget.spend(positions.values().map(Vec::len).sum(), 0)?;
        let mut link = |host: HostId, way: usize| {
            // Its settings, and the entry of its trace.
            let (mut below, mut traced) = (Settings::default(), None);
            for &position in positions.get(&Some(host)).unwrap_or(&positions[&None]) {
                below = entries[position].ways[way].over(&below);
                traced = entries[position].traces[way].as_ref().map(|_| (position, way)).or(traced);
            }
            let layer = (below, traced);
            if let Some(link) = known.get(&layer) {
                return Ok(Timeline::clone(link));
            }
            let recipe = Recipe {
                below: &layer.0,
                trace: traced.and_then(|(position, way)| entries[position].traces[way].as_ref()),
                above: &Settings::default(),
                region: Duration::ZERO,
                events: Vec::new(),
                removed,
            };
            let place =
                |it: Diagnostic| it.prefixed(&format!("on {}'s access link, ", hosts.name(host)));
            let link = recipe.resolve(horizon, work_budget).map_err(place)?;
            known.insert(layer, link.clone());
            Ok(link)
        };
        let special = positions.keys().flatten().copied().collect();
        ByHost::new(hosts.count(), &special, |host| Ok([link(host, 0)?, link(host, 1)?]))
    }

    /// `dealt` is one of the presets of its `mix`.
    fn read(
        node: &Node,
        dealt: Option<&Node>,
        context: &mut Context,
        problems: &mut Problems,
    ) -> Option<Self> {
        if matches!(node.content, Content::Text(_)) {
            return Self::preset(node, context, problems);
        }
        let fields = Fields::read(node, &keys(), problems)?;
        if let Some(rtt) = fields.get("rtt") {
            problems.add(rtt.error("an access link is one way", "use `delay`"));
        }
        if let Some((preset, _)) = fields.get("preset").zip(fields.get("mix")) {
            problems
                .add(preset.error("`mix` chooses each host's preset", "remove `preset` or `mix`"));
            return None;
        }
        let preset =
            dealt.or(fields.get("preset")).and_then(|name| Self::preset(name, context, problems));
        let label = fields
            .value(LABEL_KEY, problems, units::name)
            .or(preset.as_ref().and_then(|it| it.label.clone()));
        let both = Settings::read(&fields, problems);
        let mut ways =
            preset.map(|preset| preset.ways).unwrap_or_default().map(|way| both.over(&way));
        let mut traces = [None, None];
        for (at, (key, way)) in [("up", Way::Up), ("down", Way::Down)].into_iter().enumerate() {
            let (own, trace) =
                fields.get(key).and_then(|node| read_way(node, problems)).unwrap_or_default();
            ways[at] = own.over(&ways[at]);
            traces[at] = trace.or(fields.get("trace")).and_then(|node| {
                Trace::read(node, (context.source, way), context.work_budget, problems)
            });
            // A trace for both directions may know only one.
            if let Some(node) = trace {
                problems.record(traces[at].as_ref().map_or(Ok(()), |it| it.check_is_used(node)));
            }
        }
        let hosts =
            fields.get("hosts").and_then(|node| problems.record(context.hosts.find_groups(node)));
        Some(Self { hosts, ways, traces, gateway: GatewaySettings::read(&fields, problems), label })
    }

    fn preset(name: &Node, context: &mut Context, problems: &mut Problems) -> Option<Self> {
        let names: Vec<&str> = PRESETS.iter().map(|(name, _)| *name).collect();
        let found = problems.record(name.value(|text| units::keyword("preset", text, &names)))?;
        let at = names.iter().position(|name| *name == found)?;
        static READ: [OnceLock<Option<Access>>; PRESETS.len()] = [const { OnceLock::new() }; _];
        let read = || {
            Self::read(
                &Node::parse(&Source::new(found, PRESETS[at].1.as_bytes())).ok()?,
                None,
                context,
                &mut Problems::default(),
            )
        };
        Some(Self { label: Some(found.to_owned()), ..READ[at].get_or_init(read).clone()? })
    }
}

/// Gives each host in turn the preset that is furthest below its share. So the first hosts of any
/// number have the shares too, as nearly as they can, and no seed matters.
fn deal(mix: &Node, hosts: Vec<HostId>) -> Result<Vec<(&Node, Vec<HostId>)>, Problem> {
    let mut hands = Vec::new();
    for (preset, share) in mix.entries("{ wifi: 70%, 4g: 30% }")? {
        hands.push((preset, share.value(units::probability)?.fraction(), Vec::new()));
    }
    let total: f64 = hands.iter().map(|(_, share, _)| share).sum();
    if (total - 1.0).abs() > ROUNDING {
        return Err(mix.error(
            format!("these shares add up to {}%", units::decimal(100.0 * total, 2)),
            "make them 100%",
        ));
    }
    for (dealt, host) in (1..).zip(hosts) {
        let owed = |(_, share, own): &(_, f64, Vec<HostId>)| {
            ((share / total * f64::from(dealt) - own.len() as f64) * 1e6).round() as i64
        };
        hands
            .iter_mut()
            .rev()
            .max_by_key(|hand| owed(hand))
            .expect("the shares are not 0")
            .2
            .push(host);
    }
    Ok(hands.into_iter().map(|(preset, _, own)| (preset, own)).collect())
}

/// Whether a map's keys are hosts, and not those of one entry.
pub(crate) fn is_by_host(node: &Node, hosts: &Hosts) -> bool {
    let is_host = |key: &Node| key.value(|name| hosts.find_group(name)).is_ok();
    let is_key = |key: &Node| key.value(|text| units::keyword("key", text, &keys())).is_ok();
    node.entries("")
        .is_ok_and(|entries| entries.iter().all(|(key, _)| is_host(key) || !is_key(key)))
}

fn keys() -> Vec<&'static str> {
    [KEYS, settings::KEYS].concat()
}

/// Returns the settings and the `trace`. A single value is a bandwidth.
fn read_way<'a>(node: &'a Node, problems: &mut Problems) -> Option<(Settings, Option<&'a Node>)> {
    if matches!(node.content, Content::Text(_)) {
        let mut settings = Settings::default();
        settings.bandwidth = problems.record(node.value(units::bitrate));
        return Some((settings, None));
    }
    let one_way = settings::KEYS.iter().copied().filter(|key| *key != "rtt");
    let fields = Fields::read(node, &Vec::from_iter(one_way.chain(["trace"])), problems)?;
    Some((Settings::read(&fields, problems), fields.get("trace")))
}
