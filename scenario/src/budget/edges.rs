//! The keys of a budget's `where` that select edges.

use std::collections::BTreeMap;

use crate::network::access::PRESETS;
use crate::{Diagnostic, Hosts, Network, Point, Scenario, units};

pub(crate) const KEYS: &[&str] = &["from", "to", "role", "port", PRESET];
const PRESET: &str = "preset";

const ANY: &str = "any";

/// Joins the roles of a host that has several, where packets cannot tell them apart.
pub const ROLE_SEPARATOR: &str = " + ";

/// Picks edges by their roles and their port. Values of one key are alternatives; all keys must
/// match.
#[derive(Clone, Debug, Default)]
pub struct EdgeSelector(pub(super) BTreeMap<&'static str, Vec<String>>);

impl EdgeSelector {
    /// One that selects every edge, also those that the defaults leave out.
    pub fn every_edge() -> Self {
        Self(BTreeMap::from([(ANY, vec![String::new()])]))
    }

    /// One that selects each preset's part of every edge.
    pub fn every_preset() -> Self {
        Self(BTreeMap::from([(
            PRESET,
            Vec::from_iter(PRESETS.iter().map(|(name, _)| (*name).to_owned())),
        )]))
    }

    /// Whether it selects the parts that some presets have of edges, and not whole ones.
    pub fn is_of_presets(&self) -> bool {
        self.0.contains_key(PRESET)
    }

    /// Whether it leaves the choice to the defaults.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it selects the edge between these roles. `role` stands for either end.
    pub fn matches(&self, from: &str, to: &str, port: Option<u16>, preset: Option<&str>) -> bool {
        let has =
            |end: &str, role: &str| end == role || end.split(ROLE_SEPARATOR).any(|it| it == role);
        self.is_of_presets() == preset.is_some()
            && self.0.iter().all(|(key, values)| {
                values.iter().any(|value| match *key {
                    ANY => true,
                    PRESET => preset == Some(value),
                    "from" => has(from, value),
                    "to" => has(to, value),
                    "role" => has(from, value) || has(to, value),
                    _ => value.parse().ok() == port,
                })
            })
    }

    /// Whether the point has the roles that it names, and the network the presets.
    pub(super) fn applies_to(&self, network: &Network, point: &Point, hosts: &Hosts) -> bool {
        let has = |role: &String| point.selectable_roles().contains(&&role[..]);
        self.0.iter().all(|(key, values)| match *key {
            "port" => point.kind.is_programs(),
            PRESET => network.presets(hosts).values().any(|it| values.contains(it)),
            _ => values.iter().any(has),
        })
    }

    pub(super) fn add(
        &mut self,
        key: &'static str,
        text: &str,
        scenario: &Scenario,
    ) -> Result<(), Diagnostic> {
        let roles = std::collections::BTreeSet::from_iter(
            scenario.points.iter().flat_map(Point::selectable_roles),
        );
        let value = match key {
            "port" => units::count(text, 1..=65_535)?.to_string(),
            PRESET => units::keyword(
                PRESET,
                text,
                &Vec::from_iter(PRESETS.iter().map(|(name, _)| *name)),
            )?
            .to_owned(),
            _ if roles.contains(text) => text.to_owned(),
            _ => return Err(Diagnostic::unknown("role", text, roles)),
        };
        self.0.entry(key).or_default().push(value);
        Ok(())
    }
}

impl Point {
    /// The role of a built-in protocol's players.
    pub const PLAYER: &str = "player";
    /// That of its server. It has no edges, but uses CPU time and memory.
    pub const SERVER: &str = "server";

    fn selectable_roles(&self) -> Vec<&str> {
        let mut roles = self.role_names();
        roles.extend(self.kind.options().any(|it| it.key == Self::SERVER).then_some(Self::SERVER));
        roles
    }

    /// The names of its roles, as edges have them.
    pub fn role_names(&self) -> Vec<&str> {
        if self.kind.is_programs() {
            self.programs().iter().map(crate::Program::role_name).collect()
        } else {
            vec![Self::PLAYER]
        }
    }
}

impl crate::Program {
    /// Its role's name. A workload with no roles has one, called `program`.
    pub fn role_name(&self) -> &str {
        self.role.as_deref().unwrap_or("program")
    }
}
