//! What happens to a network at set times, counted from the start of the window.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use paddlebench_model::FaultAction;
use paddlebench_netcode::HostId;
use serde_json::{Map, Value, json};

use super::endpoints::{self, Endpoints};
use super::faults::{ACTIONS, PlannedFault, Target};
use super::settings::{self, Settings};
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Hosts, limits, units};

pub(crate) const KEYS: &[&str] = &[
    "at",
    "for",
    "name",
    "spike",
    "outage",
    "partition",
    "heal",
    "kill",
    "restart",
    "pause",
    "role",
    "rebind",
];

/// A scenario's hosts, and the names of its roles.
type Targets<'a> = (&'a Hosts, &'a [String]);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Schedule(pub(super) Vec<Event>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Event {
    pub(super) at: Duration,
    length: Option<Duration>,
    /// When it ends: after its length, or at the next `heal` or `restart` that undoes it, whichever is
    /// first.
    pub(super) end: Option<Duration>,
    name: Option<String>,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Change {
        endpoints: Endpoints,
        settings: Settings,
        spike: Duration,
    },
    Outage(Endpoints),
    /// Groups that cannot reach each other. The hosts in no group form one more.
    Partition(Vec<Vec<HostId>>),
    Heal,
    Fault(FaultAction, Target),
    /// These hosts' NATs forget their mappings.
    Rebind(Vec<HostId>),
}

impl Schedule {
    pub(super) fn read(node: &Node, targets: Targets, problems: &mut Problems) -> Self {
        if problems.record(check_count(node, node.items().len())).is_none() {
            return Self::default();
        }
        Self::of(
            node.items()
                .iter()
                .filter_map(|item| Event::read(item, None, targets, problems))
                .collect(),
        )
    }

    /// Adds an event that starts `now`, and returns its faults.
    pub(super) fn add(
        &mut self,
        node: &Node,
        now: Duration,
        hosts: &Hosts,
        problems: &mut Problems,
    ) -> Option<Vec<PlannedFault>> {
        problems.record(check_count(node, self.0.len() + 1))?;
        let event = Event::read(node, Some(now), (hosts, &[]), problems)?;
        let faults = event.faults();
        *self = Self::of([&self.0[..], &[event]].concat());
        Some(faults)
    }

    /// Sorts the events, and works out when each ends.
    fn of(mut events: Vec<Event>) -> Self {
        events.sort_by_key(|event| event.at);
        for index in 0..events.len() {
            let event = &events[index];
            let undone = events[index..].iter().find(|later| later.undoes(event));
            let own_end = event.length.map(|length| event.at + length);
            let is_instant =
                matches!(event.kind, Kind::Fault(FaultAction::Restart, _) | Kind::Rebind(_));
            let ends = [own_end, undone.map(|later| later.at), is_instant.then_some(event.at)];
            events[index].end = ends.into_iter().flatten().min();
        }
        Self(events)
    }

    pub(super) fn faults(&self) -> Vec<PlannedFault> {
        let mut faults = Vec::from_iter(self.0.iter().flat_map(Event::faults));
        faults.sort_by_key(|fault| fault.at);
        faults
    }

    pub(super) fn rebinds(&self) -> BTreeMap<HostId, Vec<Duration>> {
        let mut times: BTreeMap<HostId, Vec<Duration>> = BTreeMap::new();
        for event in &self.0 {
            let Kind::Rebind(hosts) = &event.kind else { continue };
            hosts.iter().for_each(|host| times.entry(*host).or_default().push(event.at));
        }
        times
    }

    pub(super) fn first_event_from(&self, time: Duration) -> Option<(Duration, &str)> {
        let event = self.0.iter().find(|event| event.at >= time)?;
        Some((event.at, event.name.as_deref().unwrap_or(event.kind.word())))
    }

    pub(super) fn without_role_faults(&self) -> Self {
        let has_role = |event: &&Event| matches!(&event.kind, Kind::Fault(_, it) if it.has_role());
        Self::of(self.0.iter().filter(|event| !has_role(event)).cloned().collect())
    }

    /// An event that only undoes an earlier one is left out.
    pub(super) fn event_starts(&self) -> Vec<Duration> {
        let only_undoes = |event: &Event| {
            event.kind == Kind::Heal
                || self.0.iter().any(|it| it.end == Some(event.at) && event.undoes(it))
        };
        let mut starts =
            Vec::from_iter(self.0.iter().filter(|it| !only_undoes(it)).map(|it| it.at));
        starts.dedup();
        starts
    }

    pub(super) fn write(&self, hosts: &Hosts) -> Value {
        self.0.iter().map(|event| event.write(hosts)).collect()
    }

    /// A label for the start and the end of each event, in order of time.
    pub(super) fn event_labels(&self) -> Vec<(Duration, String)> {
        let mut event_labels = Vec::new();
        for event in &self.0 {
            let name = event.name.as_deref().unwrap_or(event.kind.word());
            event_labels.push((event.at, name.to_owned()));
            let own_end =
                event.length.map(|length| event.at + length).filter(|end| Some(*end) == event.end);
            event_labels.extend(own_end.map(|end| (end, format!("{name} ends"))));
        }
        event_labels.sort_by_key(|(at, _)| *at);
        event_labels
    }

    /// The start of the first event that never ends.
    pub(super) fn first_lasting_event(&self) -> Option<Duration> {
        let is_lasting = |event: &&Event| event.kind != Kind::Heal && event.end.is_none();
        self.0.iter().find(is_lasting).map(|event| event.at)
    }

    /// The spans in which some event that ends is in force.
    pub(super) fn disturbances(&self) -> Vec<Range<Duration>> {
        let mut spans: Vec<Range<Duration>> = Vec::new();
        for event in self.0.iter().filter(|event| event.kind != Kind::Heal) {
            match (event.end, spans.last_mut()) {
                (None, _) => {}
                (Some(end), Some(last)) if event.at <= last.end => last.end = last.end.max(end),
                (Some(end), _) => spans.push(event.at..end),
            }
        }
        spans
    }
}

impl Event {
    pub(super) fn covers(&self, from: HostId, to: HostId) -> bool {
        match &self.kind {
            Kind::Change { endpoints, .. } | Kind::Outage(endpoints) => endpoints.cover(from, to),
            Kind::Partition(groups) => {
                groups.iter().any(|group| group.contains(&from) != group.contains(&to))
            }
            Kind::Heal | Kind::Fault(..) | Kind::Rebind(_) => false,
        }
    }

    pub(super) fn groups(&self) -> Vec<&[HostId]> {
        match &self.kind {
            Kind::Change { endpoints, .. } | Kind::Outage(endpoints) => {
                endpoints.groups().collect()
            }
            Kind::Partition(groups) => groups.iter().map(Vec::as_slice).collect(),
            Kind::Heal | Kind::Fault(..) | Kind::Rebind(_) => Vec::new(),
        }
    }

    fn undoes(&self, earlier: &Self) -> bool {
        use FaultAction::{Kill, Pause, Restart};
        self.at > earlier.at
            && match (&self.kind, &earlier.kind) {
                (Kind::Fault(Restart, ours), Kind::Fault(Kill | Pause, theirs)) => {
                    ours.covers(theirs) || (ours.overlaps(theirs) && earlier.length.is_none())
                }
                (_, Kind::Fault(..)) => false,
                (kind, _) => *kind == Kind::Heal,
            }
    }

    fn faults(&self) -> Vec<PlannedFault> {
        let Kind::Fault(action, target) = &self.kind else { return Vec::new() };
        let undo =
            if *action == FaultAction::Pause { FaultAction::Resume } else { FaultAction::Restart };
        let own_end = self
            .length
            .map(|length| self.at + length)
            .filter(|at| self.end.is_none_or(|end| end == *at));
        let steps = [(self.at, *action)].into_iter().chain(own_end.map(|at| (at, undo)));
        steps.map(|(at, action)| PlannedFault { at, action, target: target.clone() }).collect()
    }

    /// With `now`, the entry has no `at`.
    fn read(
        node: &Node,
        now: Option<Duration>,
        (hosts, roles): Targets,
        problems: &mut Problems,
    ) -> Option<Self> {
        let fields =
            Fields::read(node, &[KEYS, endpoints::KEYS, settings::KEYS].concat(), problems)?;
        let before = problems.count();
        let at = problems.record(match (now, fields.get("at")) {
            (None, _) => fields.require("at", "2s").and_then(|at| at.value(units::time)),
            (Some(now), None) => Ok(now),
            (Some(_), Some(at)) => Err(at.error("this event starts now", "remove `at`")),
        });
        let length = fields.value("for", problems, units::positive_time);
        let mut name = fields.value("name", problems, units::name);
        let spike = fields.value("spike", problems, |text| {
            units::at_most(units::positive_time(text)?, limits::DELAY)
        });
        let settings = Settings::read_change(&fields, problems);
        let kind = (problems.count() == before)
            .then(|| Kind::read(&fields, (hosts, roles), settings, spike))?;
        let kind = problems.record(kind)?;
        // An outage of some hosts is stored as a partition with each of them in a group of its own.
        if let (Kind::Partition(_), Some(_)) = (&kind, fields.get("outage")) {
            name.get_or_insert("outage".to_owned());
        }
        if let Kind::Fault(_, target) = &kind {
            name.get_or_insert(format!("{} {}", kind.word(), target.describe(hosts)));
        }
        Some(Self { at: at?, length, end: None, name, kind })
    }

    fn write(&self, hosts: &Hosts) -> Value {
        let mut entry = Map::from_iter([("at".to_owned(), json!(units::show_time(self.at)))]);
        let mut set = |key: &str, value: Option<Value>| {
            entry.extend(value.map(|value| (key.to_owned(), value)))
        };
        set("for", self.length.map(|length| units::show_time(length).into()));
        set("name", self.name.as_deref().map(Value::from));
        match &self.kind {
            Kind::Change { endpoints, settings, spike } => {
                set("spike", (!spike.is_zero()).then(|| units::show_time(*spike).into()));
                entry.extend(endpoints.write(hosts).into_iter().chain(settings.write()));
            }
            Kind::Outage(endpoints) => {
                set("outage", Some(true.into()));
                entry.extend(endpoints.write(hosts));
            }
            Kind::Partition(groups) => {
                set("partition", Some(groups.iter().map(|ids| hosts.write(ids)).collect()))
            }
            Kind::Rebind(ids) => set("rebind", Some(hosts.write(ids))),
            Kind::Heal => set("heal", Some(true.into())),
            Kind::Fault(_, target) => entry.extend(target.write(self.kind.word(), hosts)),
        }
        entry.into()
    }
}

impl Kind {
    fn read(
        fields: &Fields,
        (hosts, roles): Targets,
        settings: Settings,
        spike: Option<Duration>,
    ) -> Result<Self, Problem> {
        let has_endpoints = endpoints::KEYS.iter().any(|key| fields.get(key).is_some());
        let endpoints =
            if has_endpoints { Endpoints::read(fields, hosts)? } else { Endpoints::default() };
        let changes = spike.is_some() || settings != Settings::default();
        let is_true = |node: &Node| node.text().is_ok_and(|text| text.eq_ignore_ascii_case("true"));
        let of_links = ["outage", "partition", "heal"].map(|key| fields.get(key));
        let faults =
            Vec::from_iter(ACTIONS.iter().filter_map(|(key, it)| Some((*it, fields.get(key)?))));
        if let Some(node) = fields.get("rebind") {
            let has_more = changes
                || has_endpoints
                || !faults.is_empty()
                || of_links.iter().any(Option::is_some);
            return match fields.get("for") {
                _ if has_more => Err(not_one_thing(fields.node)),
                Some(length) => {
                    Err(length.error("a rebind is immediate", "remove `for`, or add an `outage`"))
                }
                None => hosts.find_groups(node).map(Self::Rebind),
            };
        }
        match faults[..] {
            [] if fields.get("role").is_none() => {}
            [(action, node)]
                if !changes && !has_endpoints && of_links.iter().all(Option::is_none) =>
            {
                check_length(action, fields)?;
                return Ok(Self::Fault(action, Target::read(node, fields, hosts, roles)?));
            }
            _ => return Err(not_one_thing(fields.node)),
        }
        match (changes, of_links) {
            (true, [None, None, None]) => {
                Ok(Self::Change { endpoints, settings, spike: spike.unwrap_or_default() })
            }
            (false, [Some(all), None, None]) if is_true(all) => Ok(Self::Outage(endpoints)),
            (false, [Some(some), None, None]) if !has_endpoints => match hosts.find_groups(some) {
                Ok(named) => {
                    Ok(Self::Partition(named.into_iter().map(|host| vec![host]).collect()))
                }
                Err(_) if some.value(units::switch) == Ok(true) => Ok(Self::Outage(endpoints)),
                Err(problem) => Err(problem),
            },
            (false, [None, Some(groups), None]) if !has_endpoints => {
                read_partition(groups, hosts).map(Self::Partition)
            }
            (false, [None, None, Some(heal)])
                if !has_endpoints && heal.value(units::switch) == Ok(true) =>
            {
                Ok(Self::Heal)
            }
            _ => Err(not_one_thing(fields.node)),
        }
    }

    fn word(&self) -> &'static str {
        match self {
            Self::Change { spike, .. } if spike.is_zero() => "change",
            Self::Change { .. } => "spike",
            Self::Outage(_) => "outage",
            Self::Partition(_) => "partition",
            Self::Heal => "heal",
            Self::Rebind(_) => "rebind",
            Self::Fault(FaultAction::Kill, _) => "kill",
            Self::Fault(FaultAction::Restart, _) => "restart",
            Self::Fault(..) => "pause",
        }
    }
}

fn check_count(node: &Node, events: usize) -> Result<(), Problem> {
    if events > limits::EVENTS {
        let cause = format!("this is over the limit of {} events", limits::EVENTS);
        return Err(node.error(cause, "use a `trace`"));
    }
    Ok(())
}

fn check_length(action: FaultAction, fields: &Fields) -> Result<(), Problem> {
    match (action, fields.get("for")) {
        (FaultAction::Pause, _) => fields.require("for", "2s").map(drop),
        (FaultAction::Restart, Some(length)) => {
            Err(length.error("a restart is immediate", "use `kill` with `for` to keep it down"))
        }
        _ => Ok(()),
    }
}

fn not_one_thing(node: &Node) -> Problem {
    node.error(
"an event does exactly one thing",
"give `spike` or link settings, `outage: true` (each maybe with `between`, `from` or `to`), \
         `outage: HOST`, `partition: [[a, b], [c]]`, `rebind: HOST`, `heal: true`, or one of `kill`, `restart` and \
         `pause` with a host (maybe with `role`)",
)
}

fn read_partition(node: &Node, hosts: &Hosts) -> Result<Vec<Vec<HostId>>, Problem> {
    let is_nested = node.items().iter().any(|item| matches!(item.content, Content::List(_)));
    let groups = if is_nested { node.items() } else { std::slice::from_ref(node) };
    let groups: Vec<Vec<HostId>> =
        groups.iter().map(|group| hosts.find_groups(group)).collect::<Result<_, _>>()?;
    let mut seen = std::collections::BTreeSet::new();
    if let Some(twice) = groups.iter().flatten().find(|host| !seen.insert(**host)) {
        return Err(node.error(format!("{} is on two sides", hosts.name(*twice)), "keep it on one"));
    }
    if groups[0].len() == hosts.count() {
        return Err(node.error("every host is on one side", "write the sides as in `[[h1], [h2]]`"));
    }
    Ok(groups)
}
