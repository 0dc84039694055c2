mod edges;
mod requirement;

use paddlebench_model::{Dimension, Metric, Scale, Series, Unit};
use serde_json::{Value, json};

pub use self::edges::{EdgeSelector, ROLE_SEPARATOR};
pub use self::requirement::{Reference, Requirement};
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, InputError, Network, Point, Scenario, Selector, Source, units};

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
    /// Which of their edges.
    pub edges: EdgeSelector,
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
        !is_reference && self.selects(network, point, scenario)
    }

    /// The same, but also for the cell that it compares with.
    pub fn selects(&self, network: &Network, point: &Point, scenario: &Scenario) -> bool {
        self.selector.matches(network, point, scenario)
            && self.edges.applies_to(network, point, &scenario.hosts)
    }

    /// Whether it allows for some failures of this series, which then do not count as late.
    pub fn allows_failures_of(&self, series: Series) -> bool {
        self.requirement.is_ceiling
            && self.requirement.metric.basis().failed_series() == Some(series)
    }

    pub(crate) fn read_all(list: &Node, scenario: &Scenario, problems: &mut Problems) -> Vec<Self> {
        list.items().iter().filter_map(|node| Self::read(node, scenario, problems)).collect()
    }

    pub(crate) fn write(&self) -> Value {
        let mut conditions = self.selector.write();
        for (key, values) in &self.edges.0 {
            conditions[key] = json!(values);
        }
        json!({ "require": self.text, "where": conditions })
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
        let selectors =
            conditions.map_or(Ok(Default::default()), |node| read_selector(node, scenario));
        let text = require.text().ok()?.split_whitespace().collect::<Vec<_>>().join(" ");
        let (selector, edges) = problems.record(selectors)?;
        let budget = Self { text, selector, edges, requirement: requirement? };
        problems.record(budget.check(scenario).map_err(|diagnostic| require.locate(diagnostic)))?;
        Some(budget)
    }

    fn check(&self, scenario: &Scenario) -> Result<(), Diagnostic> {
        let metric = self.requirement.metric;
        if !self.edges.is_empty() && !metric.basis().is_by_edge() {
            return Err(Diagnostic::new(
                format!("`{}` is a figure of the whole trial", metric.name()),
                "take `from`, `to`, `role`, `port` and `preset` out of `where`",
            ));
        }
        if !scenario.cells().any(|(network, point)| self.selects(network, point, scenario))
            && !self.edges.is_empty()
        {
            return Err(Diagnostic::new(
                "no selected workload has all these roles, or no `mix` deals this preset",
                "check `where`",
            ));
        }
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

fn read_selector(node: &Node, scenario: &Scenario) -> Result<(Selector, EdgeSelector), Problem> {
    let (mut selector, mut edges) = (Selector::default(), EdgeSelector::default());
    let mut seen = Vec::new();
    for (key, values) in node.entries("{ network: wan }")? {
        // An option or a swept value of the same name comes first.
        let (name, is_of_edges) = key.value(|text| match Selector::key_in(text, scenario) {
            Ok(name) => Ok((name, false)),
            Err(unknown) => units::keyword("key", text, edges::KEYS)
                .map(|name| (name, true))
                .map_err(|_| unknown),
        })?;
        if seen.contains(&name) || values.items().is_empty() {
            return Err(key.error(
                format!("`{name}` must be given once, with a value"),
                "for several, use a list",
            ));
        }
        seen.push(name);
        values.items().iter().try_for_each(|value| {
            value.value(|text| {
                if is_of_edges {
                    edges.add(name, text, scenario)
                } else {
                    selector.add(key.text().unwrap_or(name).trim(), text, scenario)
                }
            })
        })?;
    }
    selector.check(scenario).map_err(|diagnostic| node.locate(diagnostic))?;
    Ok((selector, edges))
}

impl Scenario {
    /// The unit that an `extract` gives a custom metric's values.
    pub fn unit_of(&self, metric: &Metric) -> Option<&str> {
        self.custom_unit(
            Metric::custom_name(metric.column).filter(|_| metric.unit == Unit::Number)?,
        )
    }

    /// The unit in which a program's samples of `name` are stored, and what converts its own to that. All
    /// that can be converted share the scenario's first.
    pub fn stored_unit<'a>(
        &'a self,
        program: &'a crate::Program,
        name: &str,
    ) -> (Option<&'a str>, f64) {
        let (own, first) =
            (program.extract.get(name).and_then(|it| it.unit.as_deref()), self.custom_unit(name));
        match own.zip(first).map(|(own, first)| Scale::factor(own, first)) {
            Some(None) => (own, 1.0),
            factor => (first, factor.flatten().unwrap_or(1.0)),
        }
    }

    /// The budgets on a time that lost messages will break, since nothing repairs or allows for those. Each
    /// comes with a network that loses some.
    pub fn budgets_without_allowance(&self) -> impl Iterator<Item = (&Budget, Series, &Network)> {
        self.budgets.iter().filter(|it| it.requirement.is_ceiling).filter_map(|budget| {
            let series = budget.requirement.metric.series().filter(|it| {
                (*it < Series::Response || *it == Series::PacketDelay)
                    && budget.requirement.reference != Some(Reference::Baseline)
            })?;
            let is_exposed = |(network, point): &(&Network, &Point)| {
                let is_allowed = self
                    .budgets
                    .iter()
                    .any(|it| it.allows_failures_of(series) && it.selects(network, point, self));
                !is_allowed
                    && (series == Series::PacketDelay || !point.delivers_everything())
                    && network
                        .spec(&self.hosts)
                        .links()
                        .any(|it| !it.loss.is_zero() || !it.corrupt.is_zero())
            };
            Some((budget, series, budget.cells(self).find(is_exposed)?.0))
        })
    }
    /// Whether more of a custom metric is better: it is a rate, or a budget bounds it from below.
    pub fn is_better_when_larger(&self, name: &str) -> bool {
        let is_floor = |it: &Budget| {
            !it.requirement.is_ceiling
                && it.requirement.metric.unit == Unit::Number
                && Metric::custom_name(it.requirement.metric.column) == Some(name)
        };
        let is_ceiling = |it: &Budget| {
            it.requirement.is_ceiling
                && Metric::custom_name(it.requirement.metric.column) == Some(name)
        };
        let is_rate =
            ["per_s", "rps", "qps", "tps", "throughput"].iter().any(|end| name.ends_with(end))
                || self
                    .custom_unit(name)
                    .and_then(Scale::of)
                    .is_some_and(|it| matches!(it.dimension, Dimension::Rate | Dimension::Bitrate));
        self.budgets.iter().any(is_floor) || (is_rate && !self.budgets.iter().any(is_ceiling))
    }
}
