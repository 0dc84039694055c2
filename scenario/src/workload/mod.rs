//! Workloads, and the sweeps that turn each into points.

mod kind;
mod point;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use paddlebench_netcode::{OptionSpec, Options, Rate, Value};

pub use self::kind::WorkloadKind;
pub use self::point::Point;
use self::point::label;
use self::values::read_sweep;
pub(crate) use self::values::{check_commas, kind_named, parse_value, read_kind, show_value};
use crate::directory::Directory;
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::sweep::places::{self, Place};
use crate::sweep::quantity::{SweepKey, TICK_RATE};
use crate::sweep::{self, Coordinates, Grid, STORED_KEY};
use crate::yaml::{Content, Node};
use crate::{Hosts, Program, limits, program, units};

pub(crate) const HEADLINE: &str = "headline";

/// `tick_rates` is the scenario's own sweep of the tick rate, if it has one. `trials_each` is how many
/// trials a point makes.
pub(crate) fn read_points(
    node: &Node,
    hosts: &Hosts,
    tick_rate: Rate,
    tick_rates: Option<&Node>,
    trials_each: u64,
    directory: &Directory,
    problems: &mut Problems,
) -> Vec<Point> {
    if node.items().is_empty() {
        problems.add(node.error("there is no workload", "add one, such as `- protocol: arrow`"));
    }
    let mut points = Vec::new();
    let mut names = BTreeSet::new();
    let mut combinations = Vec::new();
    for item in node.items() {
        let room = (limits::POINTS + 1).saturating_sub(combinations.len());
        combinations.extend(expand(item, tick_rates, room, problems).unwrap_or_default());
    }
    let (mut workloads, mut mistaken) = (Vec::new(), None);
    for (item, coordinates) in &combinations {
        // The rest of a grid would repeat its mistake.
        if coordinates.is_empty() || mistaken != Some(item.place) {
            let before = problems.count();
            workloads.extend(Workload::read(item, coordinates.clone(), hosts, directory, problems));
            mistaken = (problems.count() > before).then_some(item.place);
        }
    }
    let mut count = 0usize;
    for workload in &workloads {
        count = count.saturating_add(workload.count());
        let cause = match (count as u64).saturating_mul(trials_each) {
            _ if count > limits::POINTS => {
                format!("the sweeps make more than the limit of {} points", limits::POINTS)
            }
            trials if trials > limits::TRIALS => {
                format!("{trials} trials are over the limit of {}", limits::TRIALS)
            }
            _ => continue,
        };
        problems
            .add(workload.fields.node.error(cause, "use fewer repeats, networks or swept values"));
        return Vec::new();
    }
    for workload in workloads {
        let item = workload.fields.node;
        for point in problems.record(workload.points(hosts, tick_rate)).unwrap_or_default() {
            if !names.insert(point.name.clone()) {
                let help = "remove one of the two, or give it its own `name`";
                problems.add(item.error(format!("`{}` is already a workload", point.name), help));
            }
            points.push(point);
        }
    }
    label(&mut points, hosts);
    points
}

/// Up to `room` combinations of the sweeps other than those of the protocol's options.
fn expand(
    item: &Node,
    tick_rates: Option<&Node>,
    room: usize,
    problems: &mut Problems,
) -> Option<Vec<(Node, Coordinates)>> {
    let (kind, mut item) = (problems.record(read_kind(item))?, item.clone());
    let has_own_rate = places(&item, kind).iter().any(|place| place.key.name() == TICK_RATE);
    if let Some(rates) = tick_rates.filter(|_| !has_own_rate) {
        sweep::varied::set(&mut item, TICK_RATE, rates.clone());
    }
    Some(Grid::read(&item, places(&item, kind), problems)?.combinations().take(room).collect())
}

pub(crate) fn places(workload: &Node, kind: WorkloadKind) -> Vec<Place> {
    places::in_workload(workload, &own_keys(kind))
}

struct Workload<'a> {
    fields: Fields<'a>,
    name: String,
    kind: WorkloadKind,
    sweeps: Vec<(&'static str, Vec<Value>)>,
    programs: Arc<[Program]>,
    coordinates: Coordinates,
    tick_rate: Option<Rate>,
    params: BTreeMap<String, String>,
    headline: Option<&'static paddlebench_model::Metric>,
}

impl<'a> Workload<'a> {
    fn read(
        node: &'a Node,
        coordinates: Coordinates,
        hosts: &Hosts,
        directory: &Directory,
        problems: &mut Problems,
    ) -> Option<Self> {
        let kind = problems.record(read_kind(node))?;
        let fields = Fields::read(node, &keys(kind), problems)?;
        let name = fields.value("name", problems, units::name).unwrap_or(kind.name().to_owned());
        let sweep = |spec: &OptionSpec| {
            let mut node = fields.get(spec.key)?.clone();
            if sweep::is_range(&node) {
                node.content =
                    Content::List(sweep::read_range(&node, SweepKey::new(spec.key), problems)?);
            }
            Some((spec.key, problems.record(read_sweep(&node, spec, hosts))?))
        };
        let sweeps = kind.options().filter_map(sweep).collect();
        let programs: Arc<[Program]> = if kind.is_programs() {
            Program::read_all(&fields, hosts, directory, problems)?.into()
        } else {
            Arc::default()
        };
        let own = |key| fields.get(key).filter(|_| own_keys(kind).contains(&key));
        let coordinates =
            problems.record(own(STORED_KEY).map_or(Ok(coordinates), Coordinates::read))?;
        let tick_rate = own(TICK_RATE).and_then(|node| problems.record(node.value(units::rate)));
        let params = problems
            .record(own("params").map(|it| program::read_params(it, &programs)).transpose())?
            .unwrap_or_default();
        let headline = own(HEADLINE)
            .and_then(|node| problems.record(node.value(crate::metric::headline_named)));
        Some(Self {
            fields,
            name,
            kind,
            sweeps,
            programs,
            coordinates,
            tick_rate,
            params,
            headline,
        })
    }

    fn count(&self) -> usize {
        self.sweeps.iter().fold(1, |count, (_, values)| values.len().saturating_mul(count))
    }

    fn points(&self, hosts: &Hosts, tick_rate: Rate) -> Result<Vec<Point>, Problem> {
        let tick_rate = self.tick_rate.unwrap_or(tick_rate);
        let mut points: Vec<Point> = Vec::new();
        let mut seen = BTreeSet::new();
        for index in 0..self.count() {
            let mut given = Options::default();
            let mut rest = index;
            for (key, values) in self.sweeps.iter().rev() {
                given.set(key, values[rest % values.len()].clone());
                rest /= values.len();
            }
            self.count_roles(&mut given, hosts)?;
            let options = self.kind.resolve(given, self.pool(hosts), tick_rate);
            let options = options.map_err(|error| {
                let node = self.fields.get(error.key).unwrap_or(self.fields.node);
                node.error(&error.cause, error.help)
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
                return Err(node.error(cause, "remove it"));
            }
        }
        Ok(points)
    }

    /// How many hosts it could use.
    fn pool(&self, hosts: &Hosts) -> usize {
        hosts.listed() + self.programs.iter().filter_map(|it| it.count).sum::<usize>()
    }

    /// `players` is how many hosts run a program, and every role needs one.
    fn count_roles(&self, given: &mut Options, hosts: &Hosts) -> Result<(), Problem> {
        if self.programs.is_empty() {
            return Ok(());
        }
        let asked = given.get("players").map(|_| given.count("players"));
        let instances =
            Program::instances(&self.programs, asked.unwrap_or(hosts.count()), hosts.listed());
        let mut players = BTreeSet::from_iter(instances.iter().map(|(host, _)| host)).len();
        // One plain program is enough, since a host with none still answers a ping.
        if self.programs.iter().all(|program| program.is_plain() && program.hosts.is_some()) {
            players = players.max(2);
        }
        let node =
            self.fields.get("players").or(self.fields.get("roles")).unwrap_or(self.fields.node);
        if let Some(idle) =
            self.programs.iter().find(|program| !instances.iter().any(|(_, it)| it == program))
        {
            let cause =
                format!("no host is left for `{}`", idle.role.as_deref().unwrap_or_default());
            return Err(node.error(cause, "add hosts; `players` counts those of every role"));
        }
        if asked.is_some_and(|asked| asked != players) {
            let cause = format!("{players} hosts run these programs");
            return Err(node.error(cause, "leave `players` out, or make it that"));
        }
        given.set("players", Value::Count(players as u64));
        Ok(())
    }

    fn point(&self, options: Options, hosts: &Hosts, tick_rate: Rate) -> Point {
        let has_crowd = self.programs.iter().any(|it| it.count.is_some());
        let is_non_default = |spec: &&OptionSpec| {
            !(has_crowd && spec.key == "players")
                && options.get(spec.key)
                    != (spec.default)(&options, self.pool(hosts), tick_rate).as_ref()
        };
        let point = Point {
            name: String::new(),
            label: String::new(),
            workload: self.name.clone(),
            kind: self.kind,
            chosen_options: self.kind.options().filter(is_non_default).map(|it| it.key).collect(),
            options,
            programs: self.programs.clone(),
            coordinates: self.coordinates.clone(),
            tick_rate: self.tick_rate,
            params: self.params.clone(),
            headline: self.headline,
        };
        Point {
            name: point.describe(hosts, |spec| point.chosen_options.contains(&spec.key)),
            ..point
        }
    }
}

/// The names of all workloads' roles, which schedules refer to before the workloads are read.
pub(crate) fn role_names(workloads: &Node) -> Vec<String> {
    let mut names = BTreeSet::new();
    for (key, roles) in workloads.items().iter().flat_map(|it| it.entries("").unwrap_or_default()) {
        if key.text().is_ok_and(|key| units::normalized(key) == "roles") {
            let entries = roles.entries("").unwrap_or_default();
            names.extend(entries.iter().flat_map(|(name, _)| name.value(units::name)));
        }
    }
    names.into_iter().collect()
}

/// The keys that a workload of this protocol may have.
pub(crate) fn keys(kind: WorkloadKind) -> Vec<&'static str> {
    let options = kind.options().map(|spec| spec.key);
    ["protocol", "name"].into_iter().chain(options).chain(own_keys(kind)).collect()
}

/// Those that are not options. A registered protocol may have an option with one of these names.
fn own_keys(kind: WorkloadKind) -> Vec<&'static str> {
    let of_programs =
        program::KEYS.iter().chain(&["roles", "params"]).filter(|_| kind.is_programs());
    let keys = of_programs.copied().chain([TICK_RATE, HEADLINE, STORED_KEY]);
    keys.filter(|key| kind.options().all(|spec| spec.key != *key)).collect()
}
