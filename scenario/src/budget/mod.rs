mod requirement;

use serde_json::{Value, json};

pub use self::requirement::{Reference, Requirement};
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, InputError, Network, Point, Scenario, Selector, Source};

pub(crate) const KEYS: &[&str] = &["require", "where"];

/// A bound on one metric, which every selected point must meet on every selected network.
#[derive(Clone, Debug)]
pub struct Budget {
    /// The bound, as the user wrote it.
    pub text: String,
    /// The parsed bound.
    pub requirement: Requirement,
    /// Which points and networks it applies to.
    pub selector: Selector,
}

impl Budget {
    /// Reads a file that holds a `budgets:` list; it may be a whole scenario.
    pub fn parse_all(source: &Source, scenario: &Scenario) -> Result<Vec<Self>, InputError> {
        let (node, mut problems) = (Node::parse(source)?, Problems::default());
        let list = match node.content {
            Content::List(_) => Some(&node),
            _ => Fields::read(&node, crate::scenario::KEYS, &mut problems).and_then(|fields| {
                problems.record(fields.require("budgets", "[{ require: latency_p99 < 400ms }]"))
            }),
        };
        let budgets = list.map(|list| Self::read_all(list, scenario, &mut problems));
        problems.finish(source, budgets)
    }

    /// The networks and points that it applies to. A network or workload is never compared with
    /// itself.
    pub fn cells<'a>(
        &self,
        scenario: &'a Scenario,
    ) -> impl Iterator<Item = (&'a Network, &'a Point)> {
        scenario.cells().filter(move |(network, point)| self.covers(network, point, scenario))
    }

    /// Whether this is one of its [`Self::cells`].
    pub fn covers(&self, network: &Network, point: &Point, scenario: &Scenario) -> bool {
        let is_reference = matches!(&self.requirement.reference, Some(Reference::Sibling { key, name })
            if Selector::value(key, network, point, scenario).as_ref() == Some(name));
        !is_reference && self.selector.matches(network, point, scenario)
    }

    pub(crate) fn read_all(list: &Node, scenario: &Scenario, problems: &mut Problems) -> Vec<Self> {
        list.items().iter().filter_map(|node| Self::read(node, scenario, problems)).collect()
    }

    pub(crate) fn write(&self) -> Value {
        json!({ "require": self.text, "where": self.selector.write() })
    }

    fn read(node: &Node, scenario: &Scenario, problems: &mut Problems) -> Option<Self> {
        let (require, conditions) = match node.content {
            Content::Text(_) => (node, None),
            _ => {
                let fields = Fields::read(node, KEYS, problems)?;
                (
                    problems.record(fields.require("require", "latency_p99 < 400ms"))?,
                    fields.get("where"),
                )
            }
        };
        let requirement = problems.record(require.value(|text| Requirement::parse(text, scenario)));
        let selector =
            conditions.map_or(Ok(Selector::default()), |node| read_selector(node, scenario));
        let text = require.text().ok()?.split_whitespace().collect::<Vec<_>>().join(" ");
        let budget = Self { text, selector: problems.record(selector)?, requirement: requirement? };
        problems.record(budget.check(scenario).map_err(|diagnostic| require.locate(diagnostic)))?;
        Some(budget)
    }

    fn check(&self, scenario: &Scenario) -> Result<(), Diagnostic> {
        let Some(Reference::Sibling { key, name }) = &self.requirement.reference else {
            return Ok(());
        };
        if self.cells(scenario).next().is_none() {
            let cause =
                format!("this budget selects nothing but the {key} `{name}` that it compares with");
            return Err(Diagnostic::new(cause, format!("select another {key} in `where`")));
        }
        // Each point has the same counterpart on every network, and each network for every point.
        let (mut checked, is_network) = (std::collections::BTreeSet::new(), *key == "network");
        for cell in self.cells(scenario) {
            let label = if is_network { cell.0.label() } else { cell.1.name.clone() };
            if !checked.insert(label.clone()) || scenario.counterpart(cell, key, name).is_some() {
                continue;
            }
            if is_network {
                let cause = format!("no single network of the grid `{name}` matches `{label}`");
                return Err(Diagnostic::new(cause, "sweep the same settings in both networks"));
            } else {
                let cause = format!("no single point of `{name}` matches `{}`", cell.1.label);
                return Err(Diagnostic::new(cause, "sweep the same options in both workloads"));
            }
        }
        Ok(())
    }
}

fn read_selector(node: &Node, scenario: &Scenario) -> Result<Selector, Problem> {
    let mut selector = Selector::default();
    let mut seen = Vec::new();
    for (key, values) in node.entries("{ network: wan }")? {
        let name = key.value(|text| Selector::key_in(text, scenario))?;
        if seen.contains(&name) || values.items().is_empty() {
            return Err(key.error(
                format!("`{name}` must be given once, with a value"),
                "for several, use a list",
            ));
        }
        seen.push(name);
        values.items().iter().try_for_each(|value| {
            value.value(|text| selector.add(key.text().unwrap_or(name).trim(), text, scenario))
        })?;
    }
    selector.check(scenario).map_err(|diagnostic| node.locate(diagnostic))?;
    Ok(selector)
}
