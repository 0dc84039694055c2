use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use paddlebench_model::expand_variables;
use paddlebench_netcode::{Delays, HostId, Layout, OptionSpec, Options, Rate};

use super::show_value;
use crate::program::rules::RunMode;
use crate::sweep::Coordinates;
use crate::{Hosts, Program, WorkloadKind};

/// One combination of a workload's options.
#[derive(Clone, Debug)]
pub struct Point {
    /// The workload, its transport, and each option that is not at its default. It is the same
    /// in every scenario that holds this combination.
    pub name: String,
    /// A shorter name, with only the options that distinguish it from the scenario's other points.
    pub label: String,
    /// The workload's name.
    pub workload: String,
    /// What it runs.
    pub kind: WorkloadKind,
    /// The value of each option that applies.
    pub options: Options,
    /// The options that are not at their defaults.
    pub chosen_options: Vec<&'static str>,
    /// Its swept tick rate, variables and `params`.
    pub coordinates: Coordinates,
    /// The metric that its results lead with, if the user chose one.
    pub headline: Option<&'static paddlebench_model::Metric>,
    pub(crate) programs: Arc<[Program]>,
    /// `None` for the scenario's.
    pub(crate) tick_rate: Option<Rate>,
    pub(crate) params: BTreeMap<String, String>,
}

impl Point {
    /// The value of an option as a user would write it.
    pub fn option(&self, key: &str, hosts: &Hosts) -> Option<String> {
        self.options.get(key).map(|value| show_value(value, hosts))
    }

    /// Every program with each of its hosts, by host and then by role.
    pub fn instances(&self, hosts: &Hosts) -> Vec<(HostId, &Program)> {
        Program::instances(&self.programs, self.options.count("players"), hosts.listed())
    }

    /// The number that each of its instances sends and receives messages under. The first on a host has
    /// that host's id, and the others have ids beyond the last host.
    pub fn seats(&self, hosts: &Hosts) -> Vec<HostId> {
        let (mut taken, mut spare) = (BTreeSet::new(), (hosts.count() as u16..).map(HostId));
        let seat = |(host, _)| if taken.insert(host) { Some(host) } else { spare.next() };
        self.instances(hosts).into_iter().filter_map(seat).collect()
    }

    /// Whether other roles wait for this one, or it opens a port for them.
    pub fn is_server(&self, program: &Program) -> bool {
        program.mode.listens()
            || self
                .programs
                .iter()
                .flat_map(Program::awaited)
                .any(|it| Some(it) == program.role.as_ref())
    }

    /// Whether this is a crowd that makes the load. A bot too may listen, or be waited for.
    pub fn is_bots(&self, program: &Program) -> bool {
        let serves = self.is_server(program)
            && program.awaited().next().is_none()
            && self.programs.len() > 1;
        program.count.is_some() && !serves && (program.mode.is_timed() || !program.is_service())
    }

    /// The hosts of the programs that serve others, apart from bots.
    pub fn servers(&self, hosts: &Hosts) -> Vec<HostId> {
        let serves = |program: &Program| self.is_server(program) && !self.is_bots(program);
        self.instances(hosts)
            .into_iter()
            .filter(|(_, it)| serves(it))
            .map(|(host, _)| host)
            .collect()
    }

    /// Who plays, and which hosts are connected. A plain program can talk to any host, such as by a
    /// ping, so then they all are.
    pub fn layout(&self, hosts: &Hosts, delays: Delays) -> Layout {
        match self.kind {
            WorkloadKind::Peers(protocol) => protocol.layout(&self.options, hosts.listed(), delays),
            WorkloadKind::Programs => {
                let idle = HostId::all(hosts.listed())
                    .filter(|_| self.programs.iter().any(Program::is_plain));
                let used = self.instances(hosts).into_iter().map(|(host, _)| host);
                Layout::mesh(Vec::from_iter(BTreeSet::from_iter(idle.chain(used))))
            }
        }
    }

    /// Replaces each `${name}` of its `params` in a word of a command, or in a variable's value.
    pub fn fill_params(&self, word: &str) -> String {
        expand_variables(word, |name, has_braces| {
            self.params.get(name).filter(|_| has_braces).map(String::as_str)
        })
    }

    /// One program for each role.
    pub fn programs(&self) -> &[Program] {
        &self.programs
    }

    /// Whether any of its programs is a service.
    pub fn has_services(&self) -> bool {
        self.programs.iter().any(Program::is_service)
    }

    /// Whether its trials end when programs exit, and not after a set time.
    pub fn runs_until_exit(&self) -> bool {
        self.programs.iter().any(|program| program.mode == RunMode::UntilExit)
    }

    /// Whether it has plain programs only, so that ticks, players and inputs mean nothing to it.
    pub fn is_plain(&self) -> bool {
        self.kind.is_programs() && self.programs.iter().all(Program::is_plain)
    }

    /// Whether its transport or its program is reliable, so that an undelivered message is late and
    /// not lost.
    pub fn is_reliable(&self) -> bool {
        self.options.transport().is_reliable() || self.options.is_on("reliable")
    }

    /// Whether every message arrives in the end, by its transport or by its protocol's own repairs.
    pub fn delivers_everything(&self) -> bool {
        self.is_reliable()
            || self
                .kind
                .protocol()
                .is_some_and(|it| it.delivers_everything(self.options.transport()))
    }

    pub(super) fn describe(&self, hosts: &Hosts, mention: impl Fn(&OptionSpec) -> bool) -> String {
        let specs = self.kind.options().filter(|spec| spec.key != "transport" && mention(spec));
        let words = specs
            .filter_map(|spec| Some(format!(" {}={}", spec.key, self.option(spec.key, hosts)?)));
        let transport = self.option("transport", hosts).map(|name| format!("/{name}"));
        let words = words.collect::<String>() + &self.coordinates.suffix();
        format!("{}{}{words}", self.workload, transport.unwrap_or_default())
    }
}

pub(super) fn label(points: &mut [Point], hosts: &Hosts) {
    let mut first = BTreeMap::new();
    let mut varies = BTreeSet::new();
    for point in points.iter() {
        for spec in point.kind.options() {
            let Some(value) = point.options.get(spec.key) else { continue };
            let slot = (point.workload.clone(), spec.key);
            if first.entry(slot.clone()).or_insert_with(|| value.clone()) != value {
                varies.insert(slot);
            }
        }
    }
    for point in points {
        let workload = point.workload.clone();
        // A crowd's count says how many players there are.
        let is_told = point.coordinates.iter().any(|(key, _)| key.is_count());
        point.label = point.describe(hosts, |spec| {
            varies.contains(&(workload.clone(), spec.key)) && !(is_told && spec.key == "players")
        });
    }
}
