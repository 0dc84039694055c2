use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use paddlebench_model::{IpVersions, Validity};
use paddlebench_netcode::{HostId, Rate};

use crate::directory::Directory;
use crate::fields::Fields;
use crate::problem::Problems;
use crate::repeats::Repeats;
use crate::sweep::quantity::SweepKey;
use crate::sweep::{self, Coordinates};
use crate::yaml::{Content, Node};
use crate::{
    Budget, Diagnostic, Hosts, InputError, Network, Point, Program, Source, Upload, units, workload,
};

/// The newest version of the scenario format.
pub(crate) const VERSION: u64 = 1;

const DEFAULT_DURATION: Duration = Duration::from_secs(5);

pub(crate) const KEYS: &[&str] = &[
    "hosts",
    "networks",
    "workloads",
    "version",
    "name",
    "tick_rate",
    "warmup",
    "duration",
    "drain",
    "countdown",
    "repeats",
    "ip",
    "seed",
    "validity",
    "budgets",
    "files",
    "directory",
];

pub(crate) const VALIDITY_KEYS: &[&str] = &["late_p99", "late_max", "link_tolerance"];

/// A scenario with its defaults filled in and its sweeps expanded.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// Names the results folder.
    pub name: String,
    /// The hosts.
    pub hosts: Hosts,
    /// The networks. The first is the one that the others are compared with.
    pub networks: Vec<Network>,
    /// Every combination of every workload's options.
    pub points: Vec<Point>,
    /// How many inputs each player makes per second, unless a workload or a sweep says otherwise. See
    /// [`crate::Trial::tick_rate`].
    pub tick_rate: Rate,
    /// How long a trial runs before it is measured.
    pub warmup: Duration,
    /// The length of the measurement window.
    pub duration: Duration,
    /// Whether `duration` was given as the limit of programs that run until they exit.
    is_duration_a_limit: bool,
    /// How long to wait after the window for messages still in flight. `None` derives it from the
    /// links.
    pub drain: Option<Duration>,
    /// The game's pause before each serve.
    pub countdown: Duration,
    /// `None` if neither the file nor a flag gives it.
    pub(crate) repeats: Option<Repeats>,
    /// The seed of tick phases, bots and shaping.
    pub seed: u64,
    /// When a trial counts as invalid.
    pub validity: Validity,
    /// Whether `late_p99` is at its default and points have tick rates of their own, so that it differs
    /// between them.
    pub(crate) follows_tick_rate: bool,
    /// The bounds that decide the verdict.
    pub budgets: Vec<Budget>,
    pub(crate) directory: Directory,
    /// The files to upload to every host.
    pub(crate) files: Vec<String>,
    /// How the files that it names were read.
    notes: Vec<String>,
    ip: IpVersions,
}

impl Scenario {
    /// Reads and checks a scenario.
    pub fn parse(source: &Source) -> Result<Self, InputError> {
        let (node, notes) = Self::parse_document(source)?;
        Self::from_node(&node, source).map(|it| it.with_notes(notes))
    }

    /// The file's tree with its Compose projects written out, and the notes on those.
    pub(crate) fn parse_document(source: &Source) -> Result<(Node, Vec<String>), InputError> {
        let (mut node, mut problems) = (Node::parse(source)?, Problems::default());
        crate::compose::workload::expand(&mut node, source, &mut problems);
        let notes = std::mem::take(&mut problems.notes);
        problems.finish(source, Some((node, notes)))
    }

    pub(crate) fn with_notes(mut self, notes: Vec<String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// Reads a scenario from its text. Paths in it are relative to the working folder.
    pub fn from_yaml(text: &str) -> Result<Self, InputError> {
        Self::parse(&Source::new("scenario", text.as_bytes()))
    }

    /// Reads a scenario file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        Self::parse(&Source::read(path.as_ref())?)
    }

    /// Looks one of the scenario's networks up by its name. One of a grid also needs its values, as in
    /// `wan rtt=20ms`.
    pub fn network(&self, name: &str) -> Result<&Network, Diagnostic> {
        if let Some(network) = self.networks.iter().find(|network| network.label() == name) {
            return Ok(network);
        }
        match &Vec::from_iter(self.networks.iter().filter(|network| network.name == name))[..] {
            [] => Err(Diagnostic::unknown("network", name, self.network_names())),
            [only] => Ok(only),
            grid @ [first, ..] => Err(Diagnostic::new(
                format!("`{name}` is a grid of {} networks", grid.len()),
                format!("name one of them, as in '{}'", first.label()),
            )),
        }
    }

    /// The keys under `networks`.
    pub fn network_names(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        self.networks
            .iter()
            .map(|network| &network.name[..])
            .filter(|name| seen.insert(*name))
            .collect()
    }

    /// Everything that is swept, other than protocols' options.
    pub fn swept_keys(&self) -> Vec<SweepKey> {
        let of_networks = self.networks.iter().map(|network| &network.coordinates);
        let mut keys = Vec::new();
        for (key, _) in of_networks
            .chain(self.points.iter().map(|it| &it.coordinates))
            .flat_map(Coordinates::iter)
        {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    /// The tick rate of one of its points.
    pub fn tick_rate_of(&self, point: &Point) -> Rate {
        point.tick_rate.unwrap_or(self.tick_rate)
    }

    /// Like [`Scenario::parse`], but `workloads` may be left out, as a lab needs only hosts and a
    /// network. A swept `count` has its first value.
    pub fn parse_for_lab(source: &Source) -> Result<Self, InputError> {
        let (node, notes) = Self::parse_document(source)?;
        Self::for_lab(node, source).map(|it| it.with_notes(notes))
    }

    /// The same, with a host of this name that has no role, unless there is one already.
    pub fn parse_for_lab_with(source: &Source, guest: &str) -> Result<Self, InputError> {
        let (mut node, notes) = Self::parse_document(source)?;
        let scenario = Self::for_lab(node.clone(), source)?.with_notes(notes.clone());
        if scenario.hosts.find(guest).is_ok() {
            return Ok(scenario);
        }
        let mut hosts = scenario.hosts.write_all();
        hosts[guest] = serde_json::json!({ crate::hosts::CROWD_KEY: "(guest)" });
        sweep::varied::set(&mut node, "hosts", Node::from_json(&hosts));
        Self::for_lab(node, source).map(|it| it.with_notes(notes))
    }

    fn for_lab(mut node: Node, source: &Source) -> Result<Self, InputError> {
        sweep::varied::keep_first_counts(&mut node);
        if let Content::Map(entries) = &mut node.content
            && entries
                .iter()
                .all(|(key, _)| key.text().map(units::normalized).as_deref() != Ok("workloads"))
        {
            let stand_in = serde_json::json!({ "protocol": "probe" });
            entries.push((Node::from_json(&"workloads".into()), Node::from_json(&stand_in)));
        }
        let mut scenario = Self::from_node(&node, source)?;
        for network in &mut scenario.networks {
            network.loop_traces_for(crate::limits::TIME);
        }
        Ok(scenario)
    }

    /// The versions of IP that its hosts use.
    pub fn ip(&self) -> IpVersions {
        self.ip
    }

    /// How the files that it names were read, such as the columns of a trace.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Where programs start on this machine, unless they have `files`.
    pub fn directory(&self) -> &Path {
        &self.directory.path
    }

    /// The files to upload to a host for this program, or with `None` for a lab.
    pub fn uploads(&self, host: HostId, program: Option<&Program>) -> Vec<Upload> {
        let own = self.hosts.all()[host.index()]
            .files
            .iter()
            .chain(program.into_iter().flat_map(|it| &it.files));
        self.files.iter().chain(own).map(|name| self.directory.upload(name)).collect()
    }

    /// The Compose files of a service's role.
    pub fn compose_files(&self, program: &Program) -> Vec<std::path::PathBuf> {
        program.compose.iter().map(|name| self.directory.upload(name).source).collect()
    }

    /// Sets `duration`, as if the file gave it.
    pub fn set_duration(&mut self, duration: Duration) {
        (self.duration, self.is_duration_a_limit) = (duration, true);
        self.loop_traces();
    }

    fn loop_traces(&mut self) {
        let window = self.duration.max(crate::plan::UNTIL_EXIT_LIMIT);
        for network in &mut self.networks {
            network.loop_traces_for(window);
        }
    }

    /// Whether `duration` was chosen, so that it also limits programs that run until they exit.
    pub(crate) fn has_duration(&self) -> bool {
        self.is_duration_a_limit || self.duration != DEFAULT_DURATION
    }

    /// The unit that an `extract` gives a custom metric.
    pub fn custom_unit(&self, name: &str) -> Option<&str> {
        let programs = self.points.iter().flat_map(Point::programs);
        programs.filter_map(|program| program.extract.get(name)).find_map(|it| it.unit.as_deref())
    }

    /// The scenario as a lab's results store it: with this network alone, and one workload that
    /// stands for whatever ran on the hosts. Each host is a role.
    pub fn of_lab(&self, network: &Network) -> Result<Self, InputError> {
        let role = |name: &String| (name.clone(), serde_json::json!({ "hosts": name }));
        let roles = serde_json::Map::from_iter(self.hosts.all().iter().map(|it| role(&it.name)));
        let workload = serde_json::json!({
            "protocol": "command", "name": "lab", "command": "paddlebench exec", "ready": "started",
            "roles": roles,
        });
        let mut document = self.to_json();
        document["networks"] = serde_json::json!({ network.label(): network.without_role_faults().write(&self.hosts) });
        (document["workloads"], document["budgets"]) = (workload, serde_json::json!([]));
        (document["repeats"], document["warmup"]) = (1.into(), "0s".into());
        Self::from_json(&self.name, &document)
    }

    pub(crate) fn from_node(node: &Node, source: &Source) -> Result<Self, InputError> {
        let mut problems = Problems::default();
        let scenario = Self::read(node, source, &mut problems);
        problems.finish(source, scenario)
    }

    fn read(node: &Node, source: &Source, problems: &mut Problems) -> Option<Self> {
        let fields = Fields::read(node, KEYS, problems)?;
        fields.value("version", problems, check_version);
        let stem = Path::new(&source.name).file_stem().unwrap_or_default().to_string_lossy();
        let name = fields.value("name", problems, units::name).or(units::name(stem.trim()).ok());
        let tick_rates = fields.get("tick_rate").filter(|node| sweep::is_sweep(node));
        let tick_rate =
            tick_rates.is_none().then(|| fields.value("tick_rate", problems, units::rate));
        let tick_rate = tick_rate.flatten().unwrap_or(Rate::whole(60));
        let warmup = fields.value("warmup", problems, units::time);
        let duration = fields.value("duration", problems, units::positive_time);
        let drain = fields.value("drain", problems, units::time);
        let countdown = fields.value("countdown", problems, units::time);
        let repeats: Option<Repeats> = fields.value("repeats", problems, str::parse);
        let seed = fields.value("seed", problems, |text| units::count(text, 0..=u64::MAX));
        let ip: IpVersions = fields
            .value("ip", problems, |text| units::variant("version of IP", text))
            .unwrap_or_default();
        let validity = read_validity(fields.get("validity"), tick_rate, problems);

        let has_crowd = fields
            .get("workloads")
            .is_some_and(|it| !crate::program::cast::crowd_hosts(it).is_empty());
        let nothing = Node { place: node.place, content: Content::Empty };
        let hosts = problems.record(
            fields.require("hosts", "4").or_else(|it| has_crowd.then_some(&nothing).ok_or(it)),
        );
        let networks = problems.record(fields.require("networks", "{ lan: { delay: 0.2ms } }"));
        let workloads = problems.record(fields.require("workloads", "[{ protocol: arrow }]"));
        let directory = Directory::read(&fields, source, problems);
        let files = directory.read_files(&fields, problems);
        let hosts = hosts.and_then(|node| Hosts::read(node, workloads, &directory, problems));
        let roles = workloads.map(workload::role_names).unwrap_or_default();
        let mut networks =
            networks.map(|node| Network::read_all(node, hosts.as_ref(), &roles, source, problems));
        for network in networks.iter_mut().flatten().filter(|_| ip.has_v6()) {
            let locate = |diagnostic| fields.get("ip").unwrap_or(node).locate(diagnostic);
            problems.record(network.set_ip(ip, hosts.as_ref()?).map_err(locate));
        }
        let trials_each = networks.as_ref().map_or(1, Vec::len).max(1) as u64
            * repeats.map_or(1, Repeats::at_least);
        let points = workload::read_points(
            workloads?,
            hosts.as_ref()?,
            tick_rate,
            tick_rates,
            trials_each,
            &directory,
            problems,
        );

        let is_duration_a_limit = duration.is_some() && points.iter().any(Point::runs_until_exit);
        let follows_tick_rate = validity.late_p99 == default_late_p99(tick_rate)
            && points
                .iter()
                .any(|it| it.tick_rate.is_some() || (it.is_plain() && tick_rate > PLAIN_TICK_RATE));
        let mut scenario = Self {
            ip,
            follows_tick_rate,
            name: name.unwrap_or("scenario".to_owned()),
            hosts: hosts?,
            networks: networks?,
            points,
            tick_rate,
            warmup: warmup.unwrap_or(Duration::from_secs(1)),
            duration: duration.unwrap_or(DEFAULT_DURATION),
            is_duration_a_limit,
            drain,
            countdown: countdown.unwrap_or(Duration::from_secs(3)),
            repeats: None,
            seed: seed.unwrap_or(1),
            validity,
            budgets: Vec::new(),
            directory,
            files,
            notes: std::mem::take(&mut problems.notes),
        };
        scenario.loop_traces();
        let locate = |diagnostic| fields.get("repeats").unwrap_or(node).locate(diagnostic);
        problems.record(scenario.override_repeats(repeats).map_err(locate))?;
        // With a broken network or workload, every budget that names it would be reported too.
        if let Some(list) = fields.get("budgets").filter(|_| problems.count() == 0) {
            scenario.budgets = Budget::read_all(list, &scenario, problems);
        }
        Some(scenario)
    }
}

/// Plain programs have no ticks, so no higher rate than this tightens their limit.
pub(crate) const PLAIN_TICK_RATE: Rate = Rate::whole(60);

pub(crate) fn default_late_p99(tick_rate: Rate) -> Duration {
    tick_rate.period() / 4
}

fn read_validity(node: Option<&Node>, tick_rate: Rate, problems: &mut Problems) -> Validity {
    let fields = node.and_then(|node| Fields::read(node, VALIDITY_KEYS, problems));
    let [late_p99, late_max, link_tolerance] = std::array::from_fn(|at| {
        fields.as_ref()?.value(VALIDITY_KEYS[at], problems, units::positive_time)
    });
    Validity {
        late_p99: late_p99.unwrap_or(default_late_p99(tick_rate)),
        late_max: late_max.unwrap_or(Duration::from_millis(100)),
        link_tolerance: link_tolerance.unwrap_or(Duration::from_micros(500)),
    }
}

pub(crate) fn check_version(text: &str) -> Result<(), Diagnostic> {
    match units::count(text, 1..=u64::MAX)? {
        ..=VERSION => Ok(()),
        newer => Err(Diagnostic::new(
            format!(
                "this file is of format version {newer}, and this paddlebench reads up to {VERSION}"
            ),
            "upgrade paddlebench",
        )),
    }
}
