//! Which hosts each role has. Networks name roles, so this is found before the workloads are read, and
//! mistakes are left for their reader to report.

use std::collections::BTreeMap;

use paddlebench_model::HostId;

use crate::hosts::{Host, Hosts};
use crate::problem::{Diagnostic, Problem, Problems};
use crate::sweep::quantity::COUNT;
use crate::yaml::Node;
use crate::{SweepKey, limits, sweep, units};

/// Each role of a workload: its name, and its keys.
fn roles_of(workload: &Node) -> impl Iterator<Item = (String, &Node)> {
    let roles =
        workload.get_any_case("roles").and_then(|it| it.entries("").ok()).unwrap_or_default();
    roles.iter().filter_map(|(name, role)| Some((name.value(units::name).ok()?, role)))
}

pub(super) fn read_count(text: &str) -> Result<usize, Diagnostic> {
    units::count(text, 1..=limits::HOSTS).map(|count| count as usize)
}

/// The hosts that roles with a `count` need, for the highest that each has in any workload. The largest
/// crowd comes last, so that a trial with a lower count can leave the last hosts out.
pub(crate) fn crowd_hosts(workloads: &Node) -> Vec<Host> {
    let mut crowds: BTreeMap<String, (usize, Option<String>)> = BTreeMap::new();
    for (name, role) in workloads.items().iter().flat_map(roles_of) {
        let Some(count) = role.get_any_case(COUNT) else { continue };
        let values = sweep::read_values(count, SweepKey::new(COUNT), &mut Problems::default());
        let counts = values.iter().flatten().flat_map(|it| it.value(read_count));
        let (most, region) = crowds.entry(name).or_insert((1, None));
        *most = counts.fold(*most, usize::max);
        *region =
            region.take().or(role.get_any_case("region").and_then(|it| it.value(units::name).ok()));
    }
    let mut crowds = Vec::from_iter(crowds);
    crowds.sort_by_key(|(_, (most, _))| *most);
    let hosts = |(role, (most, region)): (String, (usize, Option<String>))| {
        (1..=most).map(move |number| Host {
            name: format!("{role}-{number}"),
            region: region.clone(),
            crowd: Some(role.clone()),
            ..Host::default()
        })
    };
    crowds.into_iter().flat_map(hosts).collect()
}

/// By role, its hosts, or `None` if workloads disagree on them.
pub(crate) fn hosts_by_role(
    workloads: &Node,
    hosts: &Hosts,
) -> BTreeMap<String, Option<Vec<HostId>>> {
    let named = |role: &Node| -> Option<Result<Vec<HostId>, Problem>> {
        Some(hosts.find_set(role.get_any_case("hosts")?))
    };
    let mut found = BTreeMap::new();
    for workload in workloads.items() {
        let taken =
            Vec::from_iter(roles_of(workload).filter_map(|(_, role)| named(role)?.ok()).flatten());
        for (name, role) in roles_of(workload) {
            let own = match named(role) {
                _ if role.get_any_case(COUNT).is_some() => hosts.of_crowd(&name).collect(),
                Some(own) => own.unwrap_or_default(),
                None => HostId::all(hosts.listed()).filter(|it| !taken.contains(it)).collect(),
            };
            found.entry(name).or_insert(Some(own.clone())).take_if(|known| *known != own);
        }
    }
    found
}
