use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use paddlebench_netcode::{HostId, OptionSpec, Options, Protocol, Rate};

use super::show_value;
use crate::program::rules::RunMode;
use crate::sweep::Coordinates;
use crate::{Hosts, Program};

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
    /// The workload's protocol.
    pub protocol: &'static Protocol,
    /// The value of each option that applies.
    pub options: Options,
    /// The options that are not at their defaults.
    #[doc(hidden)]
    pub chosen_options: Vec<&'static str>,
    /// Its swept tick rate, variables and `params`.
    #[doc(hidden)]
    pub coordinates: Coordinates,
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

    /// Which of the user's programs each host runs; empty for a built-in protocol. Of several roles on
    /// one host, it is the one that reports in JSON lines, or else the first.
    pub fn assignments(&self, hosts: &Hosts) -> BTreeMap<HostId, &Program> {
        let mut instances = self.instances(hosts);
        instances.sort_by_key(|(_, program)| program.is_plain());
        instances.into_iter().rev().collect()
    }

    /// Every program with each of its hosts, by host and then by role.
    #[doc(hidden)]
    pub fn instances(&self, hosts: &Hosts) -> Vec<(HostId, &Program)> {
        Program::instances(&self.programs, self.options.count("players"), hosts.count())
    }

    /// The hosts whose links are shaped for its programs. A plain program can talk to any host, such as
    /// by a ping, so then they all are.
    #[doc(hidden)]
    pub fn program_hosts(&self, hosts: &Hosts) -> Vec<HostId> {
        if self.programs.iter().any(Program::is_plain) {
            hosts.ids().collect()
        } else {
            self.assignments(hosts).into_keys().collect()
        }
    }

    /// Replaces each `${name}` of its `params` in a word of a command, or in a variable's value.
    #[doc(hidden)]
    pub fn fill_params(&self, word: &str) -> String {
        let mut parts = word.split("${");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match part.split_once('}').and_then(|(name, rest)| Some((self.params.get(name)?, rest)))
            {
                Some((value, rest)) => filled.extend([value, rest]),
                None => filled.extend(["${", part]),
            }
        }
        filled
    }

    /// One program for each role.
    #[doc(hidden)]
    pub fn programs(&self) -> &[Program] {
        &self.programs
    }

    /// Whether its trials end when programs exit, and not after a set time.
    #[doc(hidden)]
    pub fn runs_until_exit(&self) -> bool {
        self.programs.iter().any(|program| program.mode == RunMode::UntilExit)
    }

    /// Whether it has plain programs only, so that ticks, players and inputs mean nothing to it.
    #[doc(hidden)]
    pub fn is_plain(&self) -> bool {
        self.protocol.runs_programs && self.programs.iter().all(Program::is_plain)
    }

    /// Whether its transport or its program is reliable, so that an undelivered message is late and
    /// not lost.
    pub fn is_reliable(&self) -> bool {
        self.options.transport().is_reliable() || self.options.is_on("reliable")
    }

    pub(super) fn describe(&self, hosts: &Hosts, mention: impl Fn(&OptionSpec) -> bool) -> String {
        let specs = self.protocol.options().filter(|spec| spec.key != "transport" && mention(spec));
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
