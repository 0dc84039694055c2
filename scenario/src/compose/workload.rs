//! Writes each workload that has `compose` out as one of roles, with a host for each.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::{Project, Service};
use crate::directory::Directory;
use crate::fields::Fields;
use crate::problem::{Diagnostic, Problem, Problems};
use crate::sweep::varied::{entry, remove, set};
use crate::yaml::{Content, Node};
use crate::{Source, units};

/// On a workload it names the project. It is stored on each of that project's roles.
pub(crate) const KEY: &str = "compose";
const USUAL_READY_TIMEOUT: Duration = Duration::from_secs(30);

/// Mistakes in anything else are left for the scenario's reader.
pub(crate) fn expand(scenario: &mut Node, source: &Source, problems: &mut Problems) {
    let Some(fields) = Fields::read(scenario, crate::scenario::KEYS, &mut Problems::default())
    else {
        return;
    };
    let (directory, mut hosts) =
        (Directory::read(&fields, source, &mut Problems::default()), None::<Vec<String>>);
    let workloads = match entry(scenario, "workloads") {
        Some(Node { content: Content::List(items), .. }) => items,
        Some(only) => std::slice::from_mut(only),
        None => return,
    };
    for workload in workloads.iter_mut().filter(|it| it.get_any_case(KEY).is_some()) {
        let own = expand_one(workload, &directory, &mut problems.notes);
        hosts.get_or_insert_default().extend(problems.record(own).unwrap_or_default());
    }
    if let Some(hosts) = hosts {
        add_hosts(scenario, hosts);
    }
}

/// Returns the hosts that it needs, apart from those of crowds.
fn expand_one(
    workload: &mut Node,
    directory: &Directory,
    notes: &mut Vec<String>,
) -> Result<Vec<String>, Problem> {
    let files = workload.get_any_case(KEY).expect("it was chosen for that").clone();
    let names = files.items().iter().map(Node::text).collect::<Result<Vec<_>, _>>()?;
    let first = *names
        .first()
        .ok_or_else(|| files.error("this names no file", "write `compose: compose.yaml`"))?;
    let mut roles = workload
        .get_any_case("roles")
        .map_or(Ok(&[][..]), |it| it.entries("load: { until: exit }"))?
        .to_vec();
    let wanted = BTreeSet::from_iter(roles.iter().flat_map(|(name, _)| name.value(units::name)));
    let paths = Vec::from_iter(names.iter().map(|it| directory.upload(it).source));
    let project = Project::load(&paths, &wanted).map_err(|it| files.locate(it))?;
    if !project.unused_keys.is_empty() {
        let keys = Vec::from_iter(project.unused_keys.iter().cloned()).join("`, `");
        notes.push(format!("In {first}, these have no effect on a trial: `{keys}`."));
    }

    let new = |value| Node::from_json(&value).placed_at(&files);
    let others = project.services.keys().filter(|it| !wanted.contains(*it));
    roles.extend(others.map(|name| (new(json!(name)), new(json!({})))));
    let mut hosts = Vec::new();
    for (key, role) in &mut roles {
        let name = key.value(units::name)?;
        role.entries("until: exit")?;
        match project.services.get(&name) {
            Some(service) => {
                for (key, value) in keys_of(&name, service, role, &project)? {
                    set(role, key, new(value));
                }
                set(role, KEY, files.clone());
            }
            None if ["command", "image"].iter().any(|it| role.get_any_case(it).is_some()) => {}
            None => {
                return Err(key.locate(Diagnostic::unknown(
                    "service",
                    &name,
                    project.services.keys(),
                )));
            }
        }
        if ["count", "hosts"].iter().all(|it| role.get_any_case(it).is_none()) {
            set(role, "hosts", new(json!(name)));
            hosts.push(name);
        }
    }
    let start_period =
        project.services.values().map(|it| it.start_period).max().filter(|it| !it.is_zero());
    let timeout =
        start_period.map(|it| ("ready_timeout", units::show_time(it + USUAL_READY_TIMEOUT)));
    for (key, value) in
        [("protocol", "command".to_owned()), ("name", KEY.to_owned())].into_iter().chain(timeout)
    {
        if workload.get_any_case(key).is_none() {
            set(workload, key, new(json!(value)));
        }
    }
    set(workload, "roles", Node { place: files.place, content: Content::Map(roles) });
    remove(workload, KEY);
    Ok(hosts)
}

/// What a service's `depends_on` and replicas add to the keys that the user gave its role.
fn keys_of(
    name: &str,
    service: &Service,
    role: &Node,
    project: &Project,
) -> Result<Vec<(&'static str, serde_json::Value)>, Problem> {
    let waiting = Vec::from_iter(
        project.services.iter().filter_map(|(other, it)| Some((other, it.dependencies.get(name)?))),
    );
    if let Some((timed, (other, _))) =
        role.get_any_case("until").or(role.get_any_case("every")).zip(waiting.first())
    {
        return Err(timed.error(
            format!("`{other}` depends on `{name}`, which therefore runs before the measurement"),
            format!("remove this key, or that dependency if `{name}` is the load"),
        ));
    }
    let dependencies = |is_started: bool| {
        let all =
            service.dependencies.iter().filter(|(other, _)| project.services.contains_key(*other));
        Vec::from_iter(
            all.filter(|(_, it)| (*it == "service_started") == is_started)
                .map(|(other, _)| &other[..]),
        )
    };
    let own =
        role.get_any_case("after").map(Node::items).unwrap_or_default().iter().map(Node::text);
    let after =
        own.chain(dependencies(false).into_iter().map(Ok)).collect::<Result<Vec<_>, _>>()?;
    let mut keys = vec![("after", json!(after)), ("after_start", json!(dependencies(true)))];
    if waiting.iter().any(|(_, it)| *it == "service_completed_successfully") {
        keys.push(("until", json!("exit")));
    }
    if service.replicas > 1 && role.get_any_case("count").is_none() {
        keys.push(("count", json!(service.replicas)));
    }
    Ok(keys)
}

fn add_hosts(scenario: &mut Node, mut names: Vec<String>) {
    let new = |value| Node::from_json(&value);
    let given = scenario.get_any_case("hosts").cloned().unwrap_or(new(json!({})));
    let mut hosts = match &given.content {
        Content::Map(entries) => entries.clone(),
        Content::Text(count) => match units::count(count, 0..=crate::limits::HOSTS) {
            Ok(count) => {
                (1..=count).map(|it| (new(json!(format!("h{it}"))), new(json!({})))).collect()
            }
            Err(_) => return,
        },
        _ => given.items().iter().map(|name| (name.clone(), new(json!({})))).collect(),
    };
    // A network needs two ends.
    if hosts.len() + names.len() == 1 {
        names.push("spare".to_owned());
    }
    for name in names {
        if hosts.iter().all(|(known, _)| known.value(units::name).ok().as_ref() != Some(&name)) {
            hosts.push((new(json!(name)), new(json!({}))));
        }
    }
    set(scenario, "hosts", Node { place: given.place, content: Content::Map(hosts) });
}
