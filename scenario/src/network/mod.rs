pub(crate) mod access;
pub(crate) mod endpoints;
mod factors;
pub(crate) mod faults;
pub(crate) mod gateway;
pub(crate) mod live;
mod matrix;
mod matrix_json;
mod percentiles;
mod regions;
mod resolve;
pub(crate) mod schedule;
pub(crate) mod settings;
mod timeline;
pub(crate) mod trace;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use paddlebench_model::{IpVersions, Link, NetworkSpec};
use paddlebench_netcode::HostId;
use serde_json::Value;

use self::access::Access;
use self::endpoints::Endpoints;
use self::faults::PlannedFault;
use self::regions::Regions;
use self::resolve::WorkBudget;
use self::schedule::Schedule;
use self::settings::Settings;
use self::trace::{Trace, Way};
use crate::fields::{Fields, Names};
use crate::problem::Problems;
use crate::sweep::quantity::SweepKey;
use crate::sweep::{Coordinates, Grid, STORED_KEY, places};
use crate::yaml::Node;
use crate::{Diagnostic, Hosts, Source, limits, units};

pub(crate) const KEYS: &[&str] = &["links", "access", "regions", "schedule", "trace", STORED_KEY];

/// One of a scenario's networks: the links between all its hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    /// Its key under `networks`. All the networks of one grid have the same.
    pub name: String,
    /// Where in its grid it is.
    pub coordinates: Coordinates,
    base: Settings,
    regions: Option<Regions>,
    trace: Option<Trace>,
    exceptions: Vec<Exception>,
    access: Vec<Access>,
    schedule: Schedule,
    /// How long its traces keep looping.
    horizon: Duration,
    /// The scenario's versions of IP.
    ip: IpVersions,
}

/// One entry under `links`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Exception {
    endpoints: Endpoints,
    settings: Settings,
    trace: Option<Trace>,
}

impl Network {
    /// Works out every direction. `hosts` must be those of the network's own scenario.
    pub fn spec(&self, hosts: &Hosts) -> NetworkSpec {
        self.resolve(hosts, &mut WorkBudget::full())
            .expect("the network was validated with these hosts")
    }

    /// Its name with its place in its grid, such as `wan rtt=20ms`. No other network has the same.
    pub fn label(&self) -> String {
        self.name.clone() + &self.coordinates.suffix()
    }

    /// The value of a swept setting. A network that does not sweep it has that of its default link, unless
    /// regions or a trace set its links.
    pub fn setting(&self, key: SweepKey) -> Option<String> {
        if let Some(swept) = self.coordinates.get(key.name()) {
            return Some(swept.to_owned());
        }
        let link =
            Some(self.default_link()).filter(|_| self.regions.is_none() && self.trace.is_none())?;
        Some(match key.short_name() {
            "delay" => units::show_time(link.delay),
            "rtt" => units::show_time(2 * link.delay),
            "jitter" => units::show_time(link.jitter),
            "loss" => units::show_probability(link.loss),
            "duplicate" => units::show_probability(link.duplicate),
            "bandwidth" => units::show_bitrate(link.bottleneck?.bandwidth),
            "queue" => link.bottleneck?.queue.to_string(),
            _ => return None,
        })
    }

    /// The link of every direction that has no exception.
    pub fn default_link(&self) -> Link {
        self.base.link()
    }

    /// What it has besides its default link, such as "regions" or "a schedule".
    pub fn features(&self) -> Vec<&'static str> {
        let has_trace = self.trace.is_some()
            || self.exceptions.iter().any(|it| it.trace.is_some())
            || self.access.iter().any(Access::has_trace);
        let features = [
            (self.regions.is_some(), "regions"),
            (!self.exceptions.is_empty(), "exceptions"),
            (!self.access.is_empty(), "access links"),
            (has_trace, "a trace"),
            (!self.schedule.0.is_empty(), "a schedule"),
        ];
        features.into_iter().filter_map(|(has, word)| has.then_some(word)).collect()
    }

    /// A label for the start and the end of each scheduled event, with its time from the start of
    /// the window.
    pub fn event_labels(&self) -> Vec<(Duration, String)> {
        self.schedule.event_labels()
    }

    /// The start and the name of the first event that a window of this length does not reach.
    pub fn event_after(&self, window: Duration) -> Option<(Duration, &str)> {
        self.schedule.first_event_from(window)
    }

    /// The start of the first event on links that has none between these hosts.
    pub(crate) fn event_that_misses(&self, hosts: &[HostId]) -> Option<Duration> {
        let pairs = || {
            hosts
                .iter()
                .flat_map(|from| hosts.iter().map(move |to| (*from, *to)))
                .filter(|(from, to)| from != to)
        };
        let mut of_hosts = self.schedule.0.iter().filter(|it| !it.groups().is_empty());
        of_hosts.find(|it| !pairs().any(|(from, to)| it.covers(from, to))).map(|it| it.at)
    }

    /// The periods of the scheduled events that have an end, with overlapping ones joined.
    pub fn disturbances(&self) -> Vec<Range<Duration>> {
        self.schedule.disturbances()
    }

    /// The start of each scheduled event that can interrupt a service, in order.
    pub fn event_starts(&self) -> Vec<Duration> {
        self.schedule.event_starts()
    }

    /// Sets the versions of IP, unless its settings rule them out.
    pub(crate) fn set_ip(&mut self, ip: IpVersions, hosts: &Hosts) -> Result<(), Diagnostic> {
        self.ip = ip;
        // Any other mistake has been reported already.
        let (name, Ok(spec)) = (&self.name, self.resolve(hosts, &mut WorkBudget::full())) else {
            return Ok(());
        };
        if ip == IpVersions::V6 && spec.gateways.values().any(|it| it.nat.is_some()) {
            return Err(Diagnostic::new(
                format!("`{name}` has a NAT, which is for IPv4"),
                "write `ip: dual`, or remove `nat`",
            ));
        }
        match spec.lowest_mtu().map(|mtu| mtu.bytes) {
            Some(mtu @ ..1280) => Err(Diagnostic::new(
                format!("`{name}` has an MTU of {mtu}, and IPv6 needs 1280"),
                "raise `mtu`",
            )),
            _ => Ok(()),
        }
    }

    /// What the schedule does to programs, in order of time.
    pub fn faults(&self) -> Vec<PlannedFault> {
        self.schedule.faults()
    }

    /// Each host's preset, if the network deals some out with `mix`.
    pub fn presets(&self, hosts: &Hosts) -> BTreeMap<HostId, String> {
        Access::labels(&self.access, hosts)
    }

    /// Makes its traces loop through a window of this length, and the drain after it.
    pub(crate) fn loop_traces_for(&mut self, window: Duration) {
        self.horizon = window + Duration::from_secs(60);
    }

    pub(crate) fn without_role_faults(&self) -> Self {
        Self { schedule: self.schedule.without_role_faults(), ..self.clone() }
    }

    pub(crate) fn first_lasting_event(&self) -> Option<Duration> {
        self.schedule.first_lasting_event()
    }

    pub(crate) fn read_all(
        node: &Node,
        hosts: Option<&Hosts>,
        roles: &[String],
        source: &Source,
        problems: &mut Problems,
    ) -> Vec<Self> {
        const EXAMPLE: &str = "lan: { delay: 0.2ms }";
        let Some(entries) = problems.record(node.entries(EXAMPLE)) else { return Vec::new() };
        if !(1..=limits::NETWORKS).contains(&entries.len()) {
            let cause = format!(
                "{} networks are outside the limits of 1 to {}",
                entries.len(),
                limits::NETWORKS
            );
            problems.add(node.error(cause, format!("name each as in `{EXAMPLE}`")));
            return Vec::new();
        }
        let (mut names, mut work_budget) = (Names::new(), WorkBudget::full());
        let mut networks = Vec::new();
        for (key, node) in entries {
            let places = hosts.map(|hosts| places::in_network(node, hosts)).unwrap_or_default();
            let Some(name) = problems.record(names.add(key)) else { continue };
            let Some(grid) = Grid::read(node, places, problems) else { continue };
            if networks.len().saturating_add(grid.count()) > limits::NETWORKS {
                let cause =
                    format!("the sweeps make more than the limit of {} networks", limits::NETWORKS);
                problems.add(
                    node.error(cause, "sweep fewer values, or search with `paddlebench limit`"),
                );
                return Vec::new();
            }
            let before = problems.count();
            for (node, coordinates) in grid.combinations() {
                let context = (hosts, roles, source);
                networks.extend(Self::read(
                    (name.clone(), coordinates),
                    &node,
                    context,
                    &mut work_budget,
                    problems,
                ));
                // The rest of the grid would repeat the mistake.
                if problems.count() > before {
                    break;
                }
            }
        }
        networks
    }

    pub(crate) fn write(&self, hosts: &Hosts) -> Value {
        let exception = |Exception { endpoints, settings, trace }: &Exception| {
            let trace = trace.iter().map(|trace| ("trace".to_owned(), trace.write()));
            endpoints
                .write(hosts)
                .into_iter()
                .chain(settings.write())
                .chain(trace)
                .collect::<Value>()
        };
        let mut place = self.coordinates.write();
        place.insert("network".to_owned(), self.name.as_str().into());
        let parts = [
            (STORED_KEY, (!self.coordinates.is_empty()).then(|| place.into())),
            ("regions", self.regions.as_ref().map(Regions::write)),
            ("trace", self.trace.as_ref().map(Trace::write)),
            ("links", Some(self.exceptions.iter().map(exception).collect())),
            ("access", Some(self.access.iter().map(|access| access.write(hosts)).collect())),
            ("schedule", Some(self.schedule.write(hosts))),
        ];
        let given = parts.into_iter().filter_map(|(key, value)| {
            Some((
                key.to_owned(),
                value
                    .filter(|value: &Value| value.as_array().is_none_or(|list| !list.is_empty()))?,
            ))
        });
        self.base.write().into_iter().chain(given).collect()
    }

    fn read(
        (mut name, mut coordinates): (String, Coordinates),
        node: &Node,
        (hosts, roles, source): (Option<&Hosts>, &[String], &Source),
        work_budget: &mut WorkBudget,
        problems: &mut Problems,
    ) -> Option<Self> {
        let before = problems.count();
        let fields = Fields::read(node, &[settings::KEYS, KEYS].concat(), problems)?;
        let base = Settings::read(&fields, problems);
        let hosts = hosts?;
        if let Some(stored) = fields.get(STORED_KEY) {
            coordinates = problems.record(Coordinates::read(stored))?;
            name = problems.record(stored.get("network").unwrap_or(stored).value(units::name))?;
        }
        let entries = fields.get("links").map(Node::items).unwrap_or_default();
        let mut network = Self {
            name,
            coordinates,
            base,
            regions: fields
                .get("regions")
                .and_then(|node| Regions::read(node, hosts, source, problems)),
            trace: fields
                .get("trace")
                .and_then(|node| Trace::read(node, (source, Way::Path), work_budget, problems)),
            horizon: Duration::ZERO,
            ip: IpVersions::V4,
            exceptions: entries
                .iter()
                .filter_map(|it| Exception::read(it, (hosts, source), work_budget, problems))
                .collect(),
            access: fields
                .get("access")
                .map(|node| {
                    Access::read_all(
                        node,
                        &mut access::Context { hosts, source, work_budget },
                        problems,
                    )
                })
                .unwrap_or_default(),
            schedule: fields
                .get("schedule")
                .map(|node| Schedule::read(node, (hosts, roles), problems))
                .unwrap_or_default(),
        };
        // An event may meet a later round of a trace, so it is checked with those.
        network.horizon =
            network.schedule.event_labels().last().map_or(Duration::ZERO, |(at, _)| *at);
        if problems.count() == before
            && let Err((entry, diagnostic)) = network.resolve(hosts, work_budget)
        {
            let base = fields.get("jitter").unwrap_or(node);
            problems
                .add(entry.and_then(|entry| entries.get(entry)).unwrap_or(base).locate(diagnostic));
        }
        Some(network)
    }
}

impl Exception {
    fn read(
        node: &Node,
        (hosts, source): (&Hosts, &Source),
        work_budget: &mut WorkBudget,
        problems: &mut Problems,
    ) -> Option<Self> {
        let fields =
            Fields::read(node, &[endpoints::KEYS, settings::KEYS, &["trace"]].concat(), problems)?;
        let settings = Settings::read(&fields, problems);
        let trace = fields
            .get("trace")
            .and_then(|node| Trace::read(node, (source, Way::Path), work_budget, problems));
        Some(Self { endpoints: problems.record(Endpoints::read(&fields, hosts))?, settings, trace })
    }
}
