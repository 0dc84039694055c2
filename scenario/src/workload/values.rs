//! The values of a workload's keys, read and written.

use std::collections::BTreeSet;

use paddlebench_netcode::{HostId, OptionKind, OptionSpec, Value};

use crate::problem::Problem;
use crate::yaml::{Content, Node};
use crate::{Diagnostic, Hosts, WorkloadKind, units};

pub(crate) fn read_kind(workload: &Node) -> Result<WorkloadKind, Problem> {
    let entries = workload.entries("protocol: arrow")?;
    let is_protocol =
        |key: &Node| key.value(|text| units::keyword("key", text, &["protocol"])).is_ok();
    let Some((_, node)) = entries.iter().find(|(key, _)| is_protocol(key)) else {
        return Err(
            workload.error("this workload has no `protocol`", "add one, such as `protocol: arrow`")
        );
    };
    if matches!(node.content, Content::List(_)) {
        return Err(
            node.mismatch("one protocol", "make a workload for each, as their options differ")
        );
    }
    node.value(kind_named)
}

pub(crate) fn kind_named(text: &str) -> Result<WorkloadKind, Diagnostic> {
    let all = WorkloadKind::all();
    let name =
        units::keyword("protocol", text, &Vec::from_iter(all.iter().map(|kind| kind.name())))?;
    Ok(all.into_iter().find(|kind| kind.name() == name).expect("it is one of their names"))
}

pub(super) fn read_sweep(
    node: &Node,
    spec: &OptionSpec,
    hosts: &Hosts,
) -> Result<Vec<Value>, Problem> {
    let is_list = |node: &Node| matches!(node.content, Content::List(_));
    let is_edge = |node: &Node| is_list(node) && !node.items().iter().any(is_list);
    let is_tree = |node: &Node| {
        matches!(spec.kind, OptionKind::Tree(_))
            && is_list(node)
            && node.items().iter().all(is_edge)
    };
    let items = if is_tree(node) { std::slice::from_ref(node) } else { node.items() };
    if items.is_empty() {
        return Err(node.error(format!("`{}` has no value", spec.key), "give it one, or remove it"));
    }
    check_commas(items)?;
    let mut seen = BTreeSet::new();
    let read = |item: &Node| {
        let value = if is_tree(item) {
            Value::Edges(
                item.items().iter().map(|edge| read_edge(edge, hosts)).collect::<Result<_, _>>()?,
            )
        } else {
            item.value(|text| parse_value(text, spec, hosts))?
        };
        if seen.insert(value.clone()) {
            Ok(value)
        } else {
            Err(item.error("this value is in the list twice", "for more trials, use `repeats`"))
        }
    };
    items.iter().map(read).collect()
}

fn read_edge(node: &Node, hosts: &Hosts) -> Result<(HostId, HostId), Problem> {
    match hosts.find_all(node)?[..] {
        [a, b] => Ok((a, b)),
        _ => Err(node.error("an edge joins exactly two hosts", "write it as in `[h1, h2]`")),
    }
}

pub(crate) fn parse_value(
    text: &str,
    spec: &OptionSpec,
    hosts: &Hosts,
) -> Result<Value, Diagnostic> {
    Ok(match spec.kind {
        OptionKind::Count { min, max } => Value::Count(units::count(text, min..=max)?),
        OptionKind::Bytes => Value::Count(units::bytes(text)?),
        OptionKind::Time => Value::Time(units::time(text)?),
        OptionKind::TimeOr(rules) if text.starts_with(char::is_alphabetic) => {
            Value::word(units::keyword("rule", text, rules)?)
        }
        OptionKind::TimeOr(_) => Value::Time(units::time(text)?),
        OptionKind::Rate => Value::Rate(units::rate(text)?),
        OptionKind::Switch => Value::Switch(units::switch(text)?),
        OptionKind::Host => Value::Host(hosts.find(text)?),
        OptionKind::Word(words) | OptionKind::Tree(words) => {
            Value::word(units::keyword(spec.key, text, words)?)
        }
    })
}

pub(crate) fn show_value(value: &Value, hosts: &Hosts) -> String {
    match value {
        Value::Count(count) => count.to_string(),
        Value::Time(time) => units::show_time(*time),
        Value::Rate(rate) => units::show_rate(*rate),
        Value::Switch(on) => on.to_string(),
        Value::Word(word) => word.clone(),
        Value::Host(host) => hosts.name(*host).to_owned(),
        Value::Edges(edges) => {
            let edge = |(a, b): &(HostId, HostId)| format!("{}-{}", hosts.name(*a), hosts.name(*b));
            edges.iter().map(edge).collect::<Vec<_>>().join("+")
        }
    }
}

/// Refuses a comma inside a number, since YAML splits `[0,5s]` and `[64, 1,024]` at every comma. A
/// plain `[2,4]` is allowed.
pub(crate) fn check_commas(items: &[Node]) -> Result<(), Problem> {
    fn touching(two: &[Node]) -> Option<[&str; 2]> {
        let (first, second) = (two[0].text().ok()?, two[1].text().ok()?);
        let end = two[0].place.column + first.chars().count();
        (two[0].place.line == two[1].place.line && two[1].place.column == end + 1)
            .then_some([first, second])
    }
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let has_spaces = items.windows(2).any(|two| touching(two).is_none());
    for two in items.windows(2) {
        if let Some([whole, rest]) = touching(two)
            && is_digits(whole)
            && rest.starts_with(|c: char| c.is_ascii_digit())
            && (has_spaces || !is_digits(rest) || rest.len() > 1 && rest.starts_with('0'))
        {
            let help = "in a list, write a number with no comma, and a space after each comma";
            return Err(two[0].error(format!("`{whole},{rest}` can be read in two ways"), help));
        }
    }
    Ok(())
}
