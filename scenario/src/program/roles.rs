//! Checks that a workload's roles fit together.

use std::collections::{BTreeMap, BTreeSet};

use super::{Program, RunMode};
use crate::fields::Fields;
use crate::problem::Problem;
use crate::yaml::Node;
use crate::{Diagnostic, Hosts, units};

/// A role, and the nodes of its name and of its `after`.
pub(super) struct Role<'a> {
    pub(super) program: Program,
    pub(super) name: &'a Node,
    pub(super) after: Option<&'a Node>,
}

pub(super) fn check(roles: &[Role], hosts: &Hosts) -> Result<(), Problem> {
    check_hosts(roles, hosts)?;
    for role in roles {
        for name in role.after.into_iter().flat_map(Node::items) {
            name.value(|name| check_dependency(roles, name))?;
        }
    }
    let mut started = BTreeSet::new();
    let mut waiting = Vec::from_iter(roles);
    while let Some(next) =
        waiting.iter().position(|role| role.program.after.iter().all(|it| started.contains(it)))
    {
        started.extend(waiting.remove(next).program.role.clone());
    }
    match waiting.first() {
        Some(role) => Err(role.after.unwrap_or(role.name).error(
            "this never starts, because roles wait for each other",
            "remove one of their `after`",
        )),
        None => Ok(()),
    }
}

/// Checks the keys that only a role has against each other.
pub(super) fn check_keys(fields: &Fields, program: &Program) -> Result<(), Problem> {
    match ["count", "hosts", "region", "join"].map(|key| fields.get(key)) {
        [Some(_), Some(hosts), ..] => {
            Err(hosts.error("`count` gives a role hosts of its own", "remove `hosts` or `count`"))
        }
        [None, _, Some(region), _] => Err(region
            .error("this is for the hosts that `count` makes", "give the region under `hosts`")),
        [_, _, Some(region), _] if region.value(units::name).is_err() => {
            region.value(units::name).map(drop)
        }
        [.., Some(join)] if matches!(program.mode, RunMode::Calls { .. }) => {
            Err(join.error("calls start by their schedule", "remove `join`"))
        }
        _ => Ok(()),
    }
}

fn check_hosts(roles: &[Role], hosts: &Hosts) -> Result<(), Problem> {
    if let Some(second) = roles.iter().filter(|role| role.program.hosts.is_none()).nth(1) {
        let cause = "two roles take the remaining hosts";
        return Err(second.name.error(cause, "give one of them `hosts`"));
    }
    let mut images = BTreeMap::new();
    for Role { program, name, .. } in roles {
        for &host in program.hosts.iter().flatten() {
            let host_name = hosts.name(host);
            if let Some(image) = &program.image
                && *images.entry(host).or_insert(image) != image
            {
                let cause = format!("{host_name} is one container, and its roles name two images");
                return Err(name.error(cause, "use one image that has both programs, or two hosts"));
            }
        }
    }
    Ok(())
}

fn check_dependency(roles: &[Role], name: &str) -> Result<(), Diagnostic> {
    let names = roles.iter().filter_map(|role| role.program.role.as_ref());
    match roles.iter().find(|role| role.program.role.as_deref() == Some(name)) {
        None => Err(Diagnostic::unknown("role", name, names)),
        Some(role) if role.program.mode.is_timed() => Err(Diagnostic::new(
            format!("`{name}` starts only once every other role is ready"),
            "name a role that has `ready`; to prepare data, use `ready: { command: ... }` on the server",
        )),
        Some(_) => Ok(()),
    }
}
