//! How the set-ups of two runs differ.

use std::collections::BTreeSet;

use paddlebench_model::{Gateway, Link, NetworkDifference, StageId};
use paddlebench_scenario::units;

use crate::Folder;

/// One way in which another run was set up otherwise. Each pair is this run's, and then the other's.
#[derive(Clone, Debug)]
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

    /// Only the differences that change the figures themselves, and not just their noise.
    pub(crate) fn in_conditions(this: &Folder, other: &Folder) -> Vec<Self> {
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
                (Setting::Hosts, scenario.hosts.count().to_string()),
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
        let hosts = &this.scenario.hosts;
        for ours in &this.scenario.networks {
            let network = ours.label();
            let Some(theirs) = other.scenario.networks.iter().find(|it| it.label() == network)
            else {
                continue;
            };
            found.extend((ours.faults() != theirs.faults()).then(|| Self::Faults(network.clone())));
            let specs = [ours.spec(hosts), theirs.spec(&other.scenario.hosts)];
            found.extend(match specs[0].first_difference(&specs[1]) {
                Some(NetworkDifference::Stage(id)) => {
                    let ends = if let StageId::Path(from, to) = id {
                        vec![from, to]
                    } else {
                        vec![id.host()]
                    };
                    let hosts = ends.into_iter().map(|host| hosts.name(host).to_owned()).collect();
                    Some(Self::Stage {
                        network,
                        id,
                        hosts,
                        links: specs.map(|it| it.stage(id).first),
                    })
                }
                Some(NetworkDifference::Gateway(host)) => {
                    let gateways = specs.map(|it| it.gateway(host).clone());
                    Some(Self::Gateway { network, host: hosts.name(host).to_owned(), gateways })
                }
                Some(NetworkDifference::Ip) | None => None,
            });
        }
        found
    }
}
