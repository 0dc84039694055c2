//! How the set-ups of two runs differ.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_model::{Gateway, Link, NetworkDifference, StageId};
use paddlebench_scenario::{Network, units};

use super::set_up::is_notable;
use crate::{Cell, Folder, column};

/// One way in which another run was set up otherwise. Each pair is this run's, and then the other's.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's own documentation names its fields")]
pub enum Difference {
    /// A setting of the whole run.
    Setting(Setting, [String; 2]),
    /// The seed, and whether that keeps repeats from being paired.
    Seed { seeds: [u64; 2], unpairs: bool },
    /// A stage of a network. The two links are equal if only their later changes differ.
    Stage { network: String, id: StageId, hosts: Vec<String>, links: [Link; 2] },
    /// A host's router on a network.
    Gateway { network: String, host: String, gateways: [Gateway; 2] },
    /// The delay between two hosts before any shaping.
    RealPath { hosts: [String; 2], delays_ms: [f64; 2] },
    /// What this network's schedule does to programs.
    Faults(String),
    /// The workloads or their commands.
    Workloads,
}

/// A setting of a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are named as in a scenario")]
pub enum Setting {
    Backend,
    Shaper,
    Hosts,
    TickRate,
    Duration,
    Machines,
    Ip,
    Repeats,
    Players,
}

impl Difference {
    /// How `other`'s set-up differs from `this` one's.
    pub fn between(this: &Folder, other: &Folder) -> Vec<Self> {
        let (ours, theirs) = (&this.scenario, &other.scenario);
        let mut found = Self::in_conditions(this, other);
        if !ours.has_auto_repeats()
            && !theirs.has_auto_repeats()
            && ours.repeats() != theirs.repeats()
        {
            found.push(Self::Setting(
                Setting::Repeats,
                [ours, theirs].map(|it| it.repeats().to_string()),
            ));
        }
        if ours.seed != theirs.seed {
            found.push(Self::Seed {
                seeds: [ours.seed, theirs.seed],
                unpairs: !ours.has_auto_repeats(),
            });
        }
        found
    }

    /// The first reason why `other`, of another run, cannot be compared with `this`.
    pub(super) fn between_cells(this: &Cell, other: &Cell) -> Option<Self> {
        let matters = |difference: &Self| match difference {
            // It is then only a limit.
            Self::Setting(Setting::Duration, _) => !this.point.runs_until_exit(),
            // A run has no shaper if `--only` left it nothing to shape.
            Self::Setting(Setting::Shaper, names) => names.iter().all(|name| name != "none"),
            _ => true,
        };
        let of_points = |setting, value: fn(&Cell) -> String| {
            let [ours, theirs] = [this, other].map(value);
            (ours != theirs).then_some(Self::Setting(setting, [ours, theirs]))
        };
        (Self::in_settings(this.folder, other.folder).into_iter().find(matters))
            .or_else(|| {
                of_points(Setting::Players, |it| it.point.options.count("players").to_string())
            })
            .or_else(|| {
                of_points(Setting::TickRate, |it| {
                    units::show_rate(it.folder.scenario.tick_rate_of(it.point))
                })
            })
            .or_else(|| {
                Self::in_network([this.folder, other.folder], [this.network, other.network])
            })
            .or_else(|| Self::in_real_paths(this, other))
    }

    /// Only the differences that change the figures themselves, and not just their noise.
    pub(crate) fn in_conditions(this: &Folder, other: &Folder) -> Vec<Self> {
        let theirs = BTreeMap::from_iter(other.scenario.networks.iter().map(|it| (it.label(), it)));
        let of_network =
            |ours: &Network| Self::in_network([this, other], [ours, theirs.get(&ours.label())?]);
        let mut found = Self::in_settings(this, other);
        found.extend(this.scenario.networks.iter().filter_map(of_network));
        found
    }

    fn in_settings(this: &Folder, other: &Folder) -> Vec<Self> {
        let has_machines = !this.run.is_simulated() && !other.run.is_simulated();
        let settings = |Folder { scenario, run, .. }: &Folder| {
            let machines = run
                .hosts
                .iter()
                .filter(|_| has_machines)
                .map(|it| format!("{} with {} CPUs", it.arch, it.cpus));
            [
                (Setting::Backend, run.backend.clone()),
                (Setting::Shaper, run.shaper.clone()),
                (Setting::Hosts, scenario.hosts.listed().to_string()),
                (Setting::TickRate, units::show_rate(scenario.tick_rate)),
                (Setting::Duration, units::show_time(scenario.duration)),
                (Setting::Machines, Vec::from_iter(BTreeSet::from_iter(machines)).join(" and ")),
                (Setting::Ip, <&str>::from(scenario.ip()).to_owned()),
            ]
        };
        let mut found = Vec::new();
        for ((setting, ours), (_, theirs)) in settings(this).into_iter().zip(settings(other)) {
            found.extend((ours != theirs).then_some(Self::Setting(setting, [ours, theirs])));
        }
        found
    }

    fn in_network([this, other]: [&Folder; 2], [ours, theirs]: [&Network; 2]) -> Option<Self> {
        let (hosts, network) = (&this.scenario.hosts, ours.label());
        let specs = [ours.spec(hosts), theirs.spec(&other.scenario.hosts)];
        match specs[0].first_difference(&specs[1]) {
            Some(NetworkDifference::Stage(id)) => {
                let ends =
                    if let StageId::Path(from, to) = id { vec![from, to] } else { vec![id.host()] };
                let hosts = ends.into_iter().map(|host| hosts.name(host).to_owned()).collect();
                Some(Self::Stage { network, id, hosts, links: specs.map(|it| it.stage(id).first) })
            }
            Some(NetworkDifference::Gateway(host)) => {
                let gateways = specs.map(|it| it.gateway(host).clone());
                Some(Self::Gateway { network, host: hosts.name(host).to_owned(), gateways })
            }
            Some(NetworkDifference::Ip) | None => {
                (ours.faults() != theirs.faults()).then_some(Self::Faults(network))
            }
        }
    }

    /// Compares the least delay that any repeat found, which a busy machine does not move.
    fn in_real_paths(this: &Cell, other: &Cell) -> Option<Self> {
        let [ours, theirs] = [this, other].map(|cell| {
            let mut least = BTreeMap::new();
            for link in cell.folder.links.of(&cell.valid) {
                let ms = link.get(column::PATH_DELAY_MS).unwrap_or(0.0);
                let hosts = [column::FROM, column::TO].map(|it| link.cell(it).to_owned());
                let entry =
                    least.entry(hosts).or_insert((ms, link.get(column::DELAY_MS).unwrap_or(0.0)));
                entry.0 = ms.min(entry.0);
            }
            least
        });
        ours.into_iter().find_map(|(hosts, (ms, configured))| {
            let (their_ms, _) = *theirs.get(&hosts)?;
            is_notable((ms - their_ms).abs(), ms + configured)
                .then_some(Self::RealPath { hosts, delays_ms: [ms, their_ms] })
        })
    }
}
