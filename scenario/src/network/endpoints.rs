use paddlebench_netcode::HostId;
use serde_json::{Map, Value};

use crate::Hosts;
use crate::fields::Fields;
use crate::problem::Problem;

pub(crate) const KEYS: &[&str] = &["between", "from", "to"];

/// The senders and receivers that an entry applies to. `None` means every host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Endpoints {
    pub(super) from: Option<Vec<HostId>>,
    pub(super) to: Option<Vec<HostId>>,
}

impl Endpoints {
    pub(super) fn read(fields: &Fields, hosts: &Hosts) -> Result<Self, Problem> {
        read_groups(fields, hosts).map(|[from, to]| Self { from, to })
    }

    pub(super) fn write(&self, hosts: &Hosts) -> Map<String, Value> {
        let endpoints = if self.from == self.to {
            vec![("between", &self.from)]
        } else {
            vec![("from", &self.from), ("to", &self.to)]
        };
        let names = |(key, ids): (&str, &Option<Vec<HostId>>)| {
            Some((key.to_owned(), hosts.write(ids.as_ref()?)))
        };
        endpoints.into_iter().filter_map(names).collect()
    }

    pub(super) fn start_at(&self, host: HostId) -> bool {
        holds(&self.from, host)
    }

    pub(super) fn cover(&self, from: HostId, to: HostId) -> bool {
        holds(&self.from, from) && holds(&self.to, to)
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &[HostId]> {
        self.from.iter().chain(&self.to).map(Vec::as_slice)
    }
}

fn holds(group: &Option<Vec<HostId>>, host: HostId) -> bool {
    group.as_ref().is_none_or(|group| group.binary_search(&host).is_ok())
}

fn read_groups(fields: &Fields, hosts: &Hosts) -> Result<[Option<Vec<HostId>>; 2], Problem> {
    let group = |key| fields.get(key).map(|node| hosts.find_groups(node)).transpose();
    let endpoints = match (group("between")?, group("from")?, group("to")?) {
        (Some(between), None, None) => [Some(between.clone()), Some(between)],
        (None, from, to) if from.is_some() || to.is_some() => {
            if let Some(rtt) = fields.get("rtt") {
                let help = "use `delay` for one direction, or `between` for both";
                return Err(rtt.error("one direction has no round trip", help));
            }
            [from, to]
        }
        _ => {
            let help = "give either `between: [a, b]`, or `from: a` and `to: b`";
            return Err(fields.node.error("this entry does not say which links it means", help));
        }
    };
    if endpoints[0] == endpoints[1] && endpoints[0].as_ref().is_some_and(|ids| ids.len() < 2) {
        return Err(fields.node.error("a host has no link to itself", "name two different hosts"));
    }
    Ok(endpoints)
}
