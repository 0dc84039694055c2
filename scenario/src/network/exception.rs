use paddlebench_netcode::HostId;
use serde_json::{Map, Value};

use super::settings::{self, Settings};
use crate::Hosts;
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::Node;

/// One entry under `links`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Exception {
    /// `None` is every host.
    from: Option<Vec<HostId>>,
    to: Option<Vec<HostId>>,
    pub(super) settings: Settings,
}

impl Exception {
    pub(super) fn read(node: &Node, hosts: &Hosts, problems: &mut Problems) -> Option<Self> {
        let keys = [&["between", "from", "to"], settings::KEYS].concat();
        let fields = Fields::read(node, &keys, problems)?;
        let settings = Settings::read(&fields, problems);
        let [from, to] = problems.keep(ends(&fields, hosts))?;
        Some(Self { from, to, settings })
    }

    pub(super) fn write(&self, hosts: &Hosts) -> Value {
        let ends = match self.from == self.to {
            true => vec![("between", &self.from)],
            false => vec![("from", &self.from), ("to", &self.to)],
        };
        let names = |(key, ids): (&str, &Option<Vec<HostId>>)| {
            Some((key.to_owned(), ids.as_ref()?.iter().map(|id| hosts.name(*id)).collect()))
        };
        let entry: Map<String, Value> = ends.into_iter().filter_map(names).collect();
        entry.into_iter().chain(self.settings.write()).collect()
    }

    /// The receivers to which this entry changes `sender`'s links.
    pub(super) fn receivers(&self, sender: HostId, hosts: usize) -> Vec<HostId> {
        if self.from.as_ref().is_some_and(|from| from.binary_search(&sender).is_err()) {
            return Vec::new();
        }
        let mut receivers = self.to.clone().unwrap_or_else(|| HostId::all(hosts).collect());
        receivers.retain(|receiver| *receiver != sender);
        receivers
    }
}

fn ends(fields: &Fields, hosts: &Hosts) -> Result<[Option<Vec<HostId>>; 2], Problem> {
    let group = |key| {
        let sorted = |mut ids: Vec<HostId>| {
            ids.sort();
            ids.dedup();
            ids
        };
        fields.get(key).map(|node| hosts.find_all(node).map(sorted)).transpose()
    };
    let ends = match (group("between")?, group("from")?, group("to")?) {
        (Some(between), None, None) => [Some(between.clone()), Some(between)],
        (None, from, to) if from.is_some() || to.is_some() => {
            if let Some(rtt) = fields.get("rtt") {
                let mend = "use `delay` for one direction, or `between` for both";
                return Err(rtt.refuse("one direction has no round trip", mend));
            }
            [from, to]
        }
        _ => {
            let mend = "give either `between: [a, b]`, or `from: a` and `to: b`";
            return Err(fields.node.refuse("this entry does not say which links it means", mend));
        }
    };
    if ends[0] == ends[1] && ends[0].as_ref().is_some_and(|ids| ids.len() < 2) {
        return Err(fields.node.refuse("a host has no link to itself", "name two different hosts"));
    }
    Ok(ends)
}
