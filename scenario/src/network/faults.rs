//! The scheduled events that act on programs rather than on links.

use std::time::Duration;

use paddlebench_model::FaultAction;
use paddlebench_netcode::HostId;
use serde_json::{Map, Value};

use crate::fields::Fields;
use crate::problem::Problem;
use crate::yaml::Node;
use crate::{Diagnostic, Hosts};

pub(super) const ACTIONS: [(&str, FaultAction); 3] =
    [("kill", FaultAction::Kill), ("restart", FaultAction::Restart), ("pause", FaultAction::Pause)];

/// Something that is done to programs at a set time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedFault {
    /// From the start of the window.
    pub at: Duration,
    /// What is done.
    pub action: FaultAction,
    pub(super) target: Target,
}

impl PlannedFault {
    /// Whether it acts on the program with this host and role.
    pub fn affects(&self, host: HostId, role: Option<&str>) -> bool {
        let Target { hosts, role: only_role } = &self.target;
        hosts.as_ref().is_none_or(|hosts| hosts.contains(&host))
            && only_role.as_deref().is_none_or(|only| Some(only) == role)
    }
}

/// The programs that a fault acts on. `None` means every host, or every role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Target {
    hosts: Option<Vec<HostId>>,
    role: Option<String>,
}

impl Target {
    /// `node` names hosts or one role. Beside hosts, the key `role` narrows them down.
    pub(super) fn read(
        node: &Node,
        fields: &Fields,
        hosts: &Hosts,
        roles: &[String],
    ) -> Result<Self, Problem> {
        let find_role = |name: &str| {
            let found = roles.iter().find(|role| *role == name).cloned();
            found.ok_or_else(|| Diagnostic::unknown("role", name, roles))
        };
        let role = fields.get("role").map(|node| node.value(find_role)).transpose()?;
        // A lab's programs have no roles, so there a role stands for its hosts.
        let named = if roles.is_empty() { hosts.find_groups(node) } else { hosts.find_set(node) };
        match (named, node.text()) {
            (Ok(hosts), _) => Ok(Self { hosts: Some(hosts), role }),
            (Err(_), Ok(name)) if role.is_none() && !roles.is_empty() => {
                let known = hosts.all().iter().map(|host| &host.name).chain(roles);
                let unknown = |_| node.locate(Diagnostic::unknown("host or role", name, known));
                Ok(Self { hosts: None, role: Some(find_role(name).map_err(unknown)?) })
            }
            (Err(problem), _) => Err(problem),
        }
    }

    pub(super) fn write(&self, key: &str, hosts: &Hosts) -> Map<String, Value> {
        let values =
            self.hosts.iter().map(|ids| hosts.write(ids)).chain(self.role.clone().map(Value::from));
        [key, "role"].into_iter().map(str::to_owned).zip(values).collect()
    }

    /// Such as `h1 and h2`, `server`, or `server on h1`.
    pub(super) fn describe(&self, hosts: &Hosts) -> String {
        let names = self.hosts.as_ref().map(|ids| match &ids[..] {
            [_, _, _, ..] => format!("{} hosts", ids.len()),
            few => Vec::from_iter(few.iter().map(|id| hosts.name(*id))).join(" and "),
        });
        Vec::from_iter(self.role.clone().into_iter().chain(names)).join(" on ")
    }

    pub(super) fn has_role(&self) -> bool {
        self.role.is_some()
    }

    /// Whether it includes every program of `other`, whichever hosts the roles are on.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let has_hosts = |ours: &Vec<HostId>| {
            other.hosts.as_ref().is_some_and(|theirs| theirs.iter().all(|it| ours.contains(it)))
        };
        self.hosts.as_ref().is_none_or(has_hosts)
            && (self.role.is_none() || self.role == other.role)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let hosts = self.hosts.as_ref().zip(other.hosts.as_ref());
        hosts.is_none_or(|(ours, theirs)| ours.iter().any(|host| theirs.contains(host)))
            && self
                .role
                .as_ref()
                .zip(other.role.as_ref())
                .is_none_or(|(ours, theirs)| ours == theirs)
    }
}
