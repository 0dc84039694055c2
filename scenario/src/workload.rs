//! Workloads, and the sweeps that turn each into points.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use paddlebench_netcode::{
    HostId, OptionError, OptionKind, OptionSpec, Options, PROTOCOLS, Protocol, Rate, Value,
};

use crate::directory::Directory;
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Fault, Hosts, Program, limits, program, units};

/// One combination of a workload's options.
#[derive(Clone, Debug)]
pub struct Point {
    /// The workload, its transport, and each option that is not at its default. It is the same
    /// in every scenario that holds this combination.
    pub name: String,
    /// A shorter name that tells it from the scenario's other points.
    pub label: String,
    pub workload: String,
    pub protocol: &'static Protocol,
    pub options: Options,
    pub(crate) programs: Arc<[Program]>,
}

impl Point {
    /// The value of an option as a user would write it.
    pub fn option(&self, key: &str, hosts: &Hosts) -> Option<String> {
        self.options.get(key).map(|value| show_value(value, hosts))
    }

    /// Which of the user's programs each host runs; empty for a built-in protocol.
    pub fn cast(&self, hosts: &Hosts) -> BTreeMap<HostId, &Program> {
        Program::cast(&self.programs, self.options.count("players"), hosts.count())
    }

    /// Whether what was not delivered is still on its way, rather than lost.
    pub fn is_reliable(&self) -> bool {
        self.options.transport().is_reliable() || self.options.is_on("reliable")
    }

    fn describe(&self, hosts: &Hosts, mention: impl Fn(&OptionSpec) -> bool) -> String {
        let specs = self.protocol.options().filter(|spec| spec.key != "transport" && mention(spec));
        let words = specs
            .filter_map(|spec| Some(format!(" {}={}", spec.key, self.option(spec.key, hosts)?)));
        let transport = self.option("transport", hosts).map(|name| format!("/{name}"));
        format!("{}{}{}", self.workload, transport.unwrap_or_default(), words.collect::<String>())
    }
}

pub(crate) fn read_points(
    node: &Node,
    hosts: &Hosts,
    tick_rate: Rate,
    directory: &Directory,
    problems: &mut Problems,
) -> Vec<Point> {
    if node.items().is_empty() {
        problems.add(node.refuse("there is no workload", "add one, such as `- protocol: arrow`"));
    }
    let mut points = Vec::new();
    let mut names = BTreeSet::new();
    for item in node.items() {
        let Some(workload) = Workload::read(item, hosts, directory, problems) else { continue };
        let room = limits::POINTS - points.len();
        for point in problems.keep(workload.points(hosts, tick_rate, room)).unwrap_or_default() {
            if !names.insert(point.name.clone()) {
                let mend = "remove one of the two, or give it its own `name`";
                problems.add(item.refuse(format!("`{}` is already a workload", point.name), mend));
            }
            points.push(point);
        }
    }
    label(&mut points, hosts);
    points
}

fn label(points: &mut [Point], hosts: &Hosts) {
    let mut first = BTreeMap::new();
    let mut varies = BTreeSet::new();
    for point in points.iter() {
        for spec in point.protocol.options() {
            let Some(value) = point.options.get(spec.key) else { continue };
            let slot = (point.workload.clone(), spec.key);
            if first.entry(slot.clone()).or_insert_with(|| value.clone()) != value {
                varies.insert(slot);
            }
        }
    }
    for point in points {
        let workload = point.workload.clone();
        point.label = point.describe(hosts, |spec| varies.contains(&(workload.clone(), spec.key)));
    }
}

struct Workload<'a> {
    fields: Fields<'a>,
    name: String,
    protocol: &'static Protocol,
    sweeps: Vec<(&'static str, Vec<Value>)>,
    programs: Arc<[Program]>,
}

impl<'a> Workload<'a> {
    fn read(
        node: &'a Node,
        hosts: &Hosts,
        directory: &Directory,
        problems: &mut Problems,
    ) -> Option<Self> {
        let protocol = problems.keep(read_protocol(node))?;
        let options = protocol.options().map(|spec| spec.key);
        let mut keys: Vec<&str> = ["protocol", "name"].into_iter().chain(options).collect();
        if protocol.runs_programs {
            keys.extend(program::KEYS.iter().chain(&["roles"]));
        }
        let fields = Fields::read(node, &keys, problems)?;
        let name = fields.value("name", problems, units::name).unwrap_or(protocol.name.to_owned());
        let sweep = |spec: &OptionSpec| {
            Some((spec.key, problems.keep(read_sweep(fields.get(spec.key)?, spec, hosts))?))
        };
        let sweeps = protocol.options().filter_map(sweep).collect();
        let programs = match protocol.runs_programs {
            true => Program::read_all(&fields, hosts, directory, problems)?.into(),
            false => Arc::default(),
        };
        Some(Self { fields, name, protocol, sweeps, programs })
    }

    fn points(&self, hosts: &Hosts, tick_rate: Rate, room: usize) -> Result<Vec<Point>, Problem> {
        let count =
            self.sweeps.iter().fold(1, |count, (_, values)| values.len().saturating_mul(count));
        if count > room {
            let cause = format!("the sweeps make more than the limit of {} points", limits::POINTS);
            return Err(self.fields.node.refuse(cause, "shorten the lists, or split the scenario"));
        }
        let mut points: Vec<Point> = Vec::new();
        let mut seen = BTreeSet::new();
        for index in 0..count {
            let mut given = Options::default();
            let mut rest = index;
            for (key, values) in self.sweeps.iter().rev() {
                given.set(key, values[rest % values.len()].clone());
                rest /= values.len();
            }
            self.count_roles(&mut given, hosts)?;
            let options = self.protocol.resolve(given, hosts.count(), tick_rate);
            let options = options.map_err(|OptionError { key, cause, mend }| {
                self.fields.get(key).unwrap_or(self.fields.node).refuse(cause, mend)
            })?;
            // Sweeping `congestion` beside `transport: [quic, tcp]` gives tcp one point only.
            if seen.insert(options.clone()) {
                points.push(self.point(options, hosts, tick_rate));
            }
        }
        for (key, _) in &self.sweeps {
            if points.iter().all(|point| point.options.get(key).is_none()) {
                let node = self.fields.get(key).unwrap_or(self.fields.node);
                let cause = format!("`{key}` has no effect with this workload's other options");
                return Err(node.refuse(cause, "remove it"));
            }
        }
        Ok(points)
    }

    /// `players` is how many hosts run a program, and every role needs one.
    fn count_roles(&self, given: &mut Options, hosts: &Hosts) -> Result<(), Problem> {
        if self.programs.is_empty() {
            return Ok(());
        }
        let asked = given.get("players").map(|_| given.count("players"));
        let cast = Program::cast(&self.programs, asked.unwrap_or(hosts.count()), hosts.count());
        let node =
            self.fields.get("players").or(self.fields.get("roles")).unwrap_or(self.fields.node);
        if let Some(idle) =
            self.programs.iter().find(|program| !cast.values().any(|it| it == program))
        {
            let cause =
                format!("no host is left for `{}`", idle.role.as_deref().unwrap_or_default());
            return Err(node.refuse(cause, "add hosts; `players` counts those of every role"));
        }
        if asked.is_some_and(|asked| asked != cast.len()) {
            let cause = format!("{} hosts run these programs", cast.len());
            return Err(node.refuse(cause, "leave `players` out, or make it that"));
        }
        given.set("players", Value::Count(cast.len() as u64));
        Ok(())
    }

    fn point(&self, options: Options, hosts: &Hosts, tick_rate: Rate) -> Point {
        let (name, label) = (String::new(), String::new());
        let point = Point {
            name,
            label,
            workload: self.name.clone(),
            protocol: self.protocol,
            options,
            programs: self.programs.clone(),
        };
        let is_unusual = |spec: &OptionSpec| {
            point.options.get(spec.key)
                != (spec.default)(&point.options, hosts.count(), tick_rate).as_ref()
        };
        Point { name: point.describe(hosts, is_unusual), ..point }
    }
}

fn read_protocol(workload: &Node) -> Result<&'static Protocol, Problem> {
    let entries = workload.entries("protocol: arrow")?;
    let is_protocol =
        |key: &Node| key.value(|text| units::keyword("key", text, &["protocol"])).is_ok();
    let Some((_, node)) = entries.iter().find(|(key, _)| is_protocol(key)) else {
        return Err(workload
            .refuse("this workload has no `protocol`", "add one, such as `protocol: arrow`"));
    };
    if matches!(node.content, Content::List(_)) {
        return Err(
            node.mismatch("one protocol", "make a workload for each, as their options differ")
        );
    }
    node.value(protocol_named)
}

pub(crate) fn protocol_named(text: &str) -> Result<&'static Protocol, Fault> {
    let names: Vec<&str> = PROTOCOLS.iter().map(|protocol| protocol.name).collect();
    let name = units::keyword("protocol", text, &names)?;
    Protocol::named(name).ok_or_else(|| Fault::unknown("protocol", text, names))
}

fn read_sweep(node: &Node, spec: &OptionSpec, hosts: &Hosts) -> Result<Vec<Value>, Problem> {
    let is_list = |node: &Node| matches!(node.content, Content::List(_));
    let is_edge = |node: &Node| is_list(node) && !node.items().iter().any(is_list);
    let is_tree = |node: &Node| {
        matches!(spec.kind, OptionKind::Tree(_))
            && is_list(node)
            && node.items().iter().all(is_edge)
    };
    let items = if is_tree(node) { std::slice::from_ref(node) } else { node.items() };
    if items.is_empty() {
        return Err(
            node.refuse(format!("`{}` has no value", spec.key), "give it one, or remove it")
        );
    }
    let mut seen = BTreeSet::new();
    let read = |item: &Node| {
        let value = match is_tree(item) {
            true => Value::Edges(
                item.items().iter().map(|edge| read_edge(edge, hosts)).collect::<Result<_, _>>()?,
            ),
            false => item.value(|text| parse_value(text, spec, hosts))?,
        };
        match seen.insert(value.clone()) {
            true => Ok(value),
            false => {
                Err(item
                    .refuse("this value is in the list twice", "for more trials, use `repeats`"))
            }
        }
    };
    items.iter().map(read).collect()
}

fn read_edge(node: &Node, hosts: &Hosts) -> Result<(HostId, HostId), Problem> {
    match hosts.find_all(node)?[..] {
        [a, b] => Ok((a, b)),
        _ => Err(node.refuse("an edge joins exactly two hosts", "write it as in `[h1, h2]`")),
    }
}

pub(crate) fn parse_value(text: &str, spec: &OptionSpec, hosts: &Hosts) -> Result<Value, Fault> {
    Ok(match spec.kind {
        OptionKind::Count { min, max } => Value::Count(units::count(text, min..=max)?),
        OptionKind::Bytes => Value::Count(units::bytes(text)?),
        OptionKind::Time => Value::Time(units::time(text)?),
        OptionKind::TimeOr(rules) if text.starts_with(char::is_alphabetic) => {
            Value::word(units::keyword("rule", text, rules)?)
        }
        OptionKind::TimeOr(_) => Value::Time(units::time(text)?),
        OptionKind::Rate => Value::Rate(units::rate(text)?),
        OptionKind::Switch => Value::Switch(units::switch(text)?),
        OptionKind::Host => Value::Host(hosts.find(text)?),
        OptionKind::Word(words) | OptionKind::Tree(words) => {
            Value::word(units::keyword(spec.key, text, words)?)
        }
    })
}

pub(crate) fn show_value(value: &Value, hosts: &Hosts) -> String {
    match value {
        Value::Count(count) => count.to_string(),
        Value::Time(time) => units::show_time(*time),
        Value::Rate(rate) => units::show_rate(*rate),
        Value::Switch(on) => on.to_string(),
        Value::Word(word) => word.clone(),
        Value::Host(host) => hosts.name(*host).to_owned(),
        Value::Edges(edges) => {
            let edge = |(a, b): &(HostId, HostId)| format!("{}-{}", hosts.name(*a), hosts.name(*b));
            edges.iter().map(edge).collect::<Vec<_>>().join("+")
        }
    }
}
