//! Checks that a workload's roles fit together.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::{ExtractSource, Ready};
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
    /// Its own, and not the workload's.
    pub(super) extract: Option<&'a Node>,
}

/// Gives services their default mode, and makes a set-up job of each role that exits and that another waits for.
pub(super) fn settle_modes(roles: &mut [Role], hosts: &Hosts) -> Result<(), Problem> {
    let awaited = BTreeSet::from_iter(roles.iter().flat_map(|it| it.program.awaited().cloned()));
    for Role { program, name, extract, .. } in roles {
        let own_hosts = program.hosts.clone().unwrap_or(hosts.ids().collect());
        let has_image = program.image.is_some()
            || own_hosts.iter().all(|it| hosts.all()[it.index()].image.is_some());
        match (program.compose.is_empty(), &program.mode) {
            (true, _) if program.command.is_empty() && !has_image => {
                return Err(name.error(
                    "`command` is missing",
                    "add `command: python3 game.py`, or an `image`",
                ));
            }
            (false, _) if program.image.is_some() => {
                return Err(name.error("a service has its image from Compose", "remove `image`"));
            }
            (_, RunMode::Reporting) if program.is_service() => {
                program.mode = RunMode::Service(Ready::Healthy)
            }
            (_, RunMode::Service(Ready::Healthy)) if !program.is_service() => {
                return Err(name.error(
                    "`healthy` is for an image that runs its own command",
                    "remove `command`, or give another `ready`",
                ));
            }
            (_, RunMode::UntilExit)
                if program.role.as_ref().is_some_and(|it| awaited.contains(it)) =>
            {
                if let Some(node) = extract {
                    return Err(node.error(
                        "another role waits for this one, so it ends before the measurement",
                        "remove `extract`, or that `after`",
                    ));
                }
                (program.mode, program.extract) = (RunMode::Service(Ready::Exit), BTreeMap::new());
            }
            (_, RunMode::Calls { .. })
                if program
                    .extract
                    .values()
                    .any(|it| matches!(it.source, ExtractSource::Json { .. })) =>
            {
                return Err(extract.unwrap_or(name).error(
                    "calls overlap, so they cannot share a `file`",
                    "print the number, and use a `regex`",
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn check(roles: &[Role], hosts: &Hosts) -> Result<(), Problem> {
    check_hosts(roles, hosts)?;
    for role in roles {
        for name in role.after.into_iter().flat_map(Node::items) {
            name.value(|name| check_dependency(roles, name))?;
        }
        for name in &role.program.after_start {
            check_dependency(roles, name).map_err(|it| role.name.locate(it))?;
        }
    }
    let mut started = BTreeSet::new();
    let mut waiting = Vec::from_iter(roles);
    while let Some(next) =
        waiting.iter().position(|role| role.program.awaited().all(|it| started.contains(it)))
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
            let is_here = |it: &&Role| {
                it.program.is_service() && it.program.hosts.iter().flatten().any(|it| *it == host)
            };
            if roles.iter().filter(is_here).count() > 1 {
                return Err(name.error(
                    format!("{host_name} has two services"),
                    "give each a host of its own",
                ));
            }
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
            "name a role that has `ready`, or a set-up job with `until: exit`",
        )),
        Some(_) => Ok(()),
    }
}
