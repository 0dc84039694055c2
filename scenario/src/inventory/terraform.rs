//! The text of `terraform output -json`, or of OpenTofu's. Outputs have no fixed names, so the
//! machines are taken only from an output that is plainly the right one.

use std::net::Ipv4Addr;

use super::{Entry, Inventory, Machine, native};
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Source, units};

/// The output that holds an inventory in paddlebench's own format.
const OWN_OUTPUT: &str = "paddlebench";
const USER_OUTPUTS: [&str; 5] = ["ssh_user", "ssh_username", "admin_username", "username", "user"];
/// Words in the names of outputs whose addresses are not machines to log in to.
const NOT_HOSTS: [&str; 9] =
    ["nat", "lb", "balancer", "gateway", "bastion", "jump", "db", "resolver", "allowed"];

pub(super) fn is_output(node: &Node) -> bool {
    let outputs = node.entries("").unwrap_or_default();
    let is_output = |node: &Node| node.get("value").is_some() && node.get("type").is_some();
    !outputs.is_empty() && outputs.iter().all(|(_, output)| is_output(output))
}

pub(super) fn read(node: &Node, source: &Source, problems: &mut Problems) -> Option<Inventory> {
    let value_of = |name| node.get(name)?.get("value");
    if let Some(own) = value_of(OWN_OUTPUT) {
        return native::read(own, source, problems);
    }
    let user = USER_OUTPUTS.into_iter().find_map(value_of);
    let user = problems.record(user.map(|user| user.value(native::destination)).transpose())?;
    let prefix = user.map(|user| user + "@").unwrap_or_default();

    let addresses = problems.record(addresses_output(node))?;
    let mut entries = Vec::new();
    for (number, (key, place, address)) in (1..).zip(named_items(addresses)) {
        let host = key.map_or(Ok(format!("h{number}")), |key| key.value(units::name));
        let host = host.map(|name| place.map_or(name.clone(), |place| format!("{name}-{place}")));
        let ssh = problems.record(address.value(native::address)).map(|it| prefix.clone() + &it);
        let machine = Machine { ssh, ..Machine::default() };
        entries.push(Entry { host: problems.record(host)?, machine, ..Entry::default() });
    }
    Some(Inventory { entries, is_imported: true, ..Inventory::default() })
}

/// The only map or list of addresses, or among several, the only one that is named public.
fn addresses_output(node: &Node) -> Result<&Node, Problem> {
    let mut candidates = Vec::new();
    for (name, output) in node.entries("")? {
        let (name, value) = (name.text()?, output.get("value").unwrap_or(output));
        let is_address = |node: &Node| node.text().is_ok_and(|it| it.parse::<Ipv4Addr>().is_ok());
        let is_of_hosts = !name.split(['_', '-']).any(|word| NOT_HOSTS.contains(&word));
        if is_of_hosts && named_items(value).iter().any(|(.., item)| is_address(item)) {
            candidates.push((name, value));
        }
    }
    let public: Vec<_> = candidates.iter().filter(|(name, _)| name.contains("public")).collect();
    if let ([(_, only)], _) | (_, [(_, only)]) = (&candidates[..], &public[..]) {
        return Ok(only);
    }
    let names: Vec<&str> = candidates.iter().map(|(name, _)| *name).collect();
    let cause = match names[..] {
        [] => "no Terraform output is a map or a list of the machines' addresses".to_owned(),
        _ => format!("several Terraform outputs hold addresses: {}", names.join(", ")),
    };
    let help = format!(
        "add `output \"{OWN_OUTPUT}\" {{ value = {{ hosts = {{ h1 = \"ubuntu@${{aws_instance.a.public_ip}}\" }} }} }}`"
    );
    Err(node.error(cause, help))
}

/// Each item, with its key, and with its place from 1 if that key has a list of several.
fn named_items(node: &Node) -> Vec<(Option<&Node>, Option<usize>, &Node)> {
    let mut items = Vec::new();
    match &node.content {
        Content::Map(entries) => {
            for (key, value) in entries {
                let all = if let Content::List(all) = &value.content {
                    &all[..]
                } else {
                    std::slice::from_ref(value)
                };
                items.extend(
                    (1..)
                        .zip(all)
                        .map(|(place, item)| (Some(key), (all.len() > 1).then_some(place), item)),
                );
            }
        }
        Content::List(all) => items.extend(all.iter().map(|item| (None, None, item))),
        _ => {}
    }
    items
}
