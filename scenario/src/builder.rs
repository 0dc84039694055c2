//! Building a scenario in code. The result is checked by the same reader as a file.

use std::time::Duration;

use paddlebench_model::Link;
use serde_json::{Map, Value};

use crate::network::settings::Settings;
use crate::{InputError, Scenario, Source, units};

/// Builds a [`Scenario`]. Start with [`Scenario::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ScenarioBuilder {
    document: Map<String, Value>,
    networks: Vec<(String, Value)>,
    workloads: Vec<Value>,
    budgets: Vec<Value>,
}

/// A protocol and its options, for [`ScenarioBuilder::workload`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload(Map<String, Value>);

impl Scenario {
    /// Starts a scenario with this name. It needs hosts and at least one network.
    pub fn builder(name: &str) -> ScenarioBuilder {
        let builder = ScenarioBuilder {
            document: Map::new(),
            networks: Vec::new(),
            workloads: Vec::new(),
            budgets: Vec::new(),
        };
        builder.set("name", name)
    }
}

impl ScenarioBuilder {
    /// Names the hosts.
    pub fn hosts<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        self.set("hosts", names.into_iter().map(Into::into).collect::<Vec<String>>())
    }

    /// Adds a network on which every direction has this link. The other networks are compared
    /// with the first.
    pub fn network(self, name: &str, link: Link) -> Self {
        self.network_with(name, Settings::of(&link).write())
    }

    /// Adds a network with any settings of the scenario format, such as `access` or `schedule`.
    pub fn network_with(mut self, name: &str, settings: impl Into<Value>) -> Self {
        self.networks.push((name.to_owned(), settings.into()));
        self
    }

    /// Adds a workload. A scenario with none, as for a lab, gets `probe`.
    pub fn workload(mut self, workload: Workload) -> Self {
        self.workloads.push(workload.0.into());
        self
    }

    /// Adds a budget, such as `latency_p99 < 200ms`.
    pub fn budget(mut self, requirement: &str) -> Self {
        self.budgets.push(requirement.into());
        self
    }

    /// Sets the length of each trial's measurement window.
    pub fn duration(self, duration: Duration) -> Self {
        self.set("duration", units::show_time(duration))
    }

    /// Sets how often each trial is repeated.
    pub fn repeats(self, repeats: u32) -> Self {
        self.set("repeats", repeats)
    }

    /// Sets a top-level key of the scenario format, as in `set("warmup", "200ms")`. Networks,
    /// workloads and budgets that were added with their own methods take precedence.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.document.insert(key.to_owned(), value.into());
        self
    }

    /// Checks the scenario. An error quotes the offending key and value.
    pub fn build(self) -> Result<Scenario, InputError> {
        let Self { mut document, networks, workloads, budgets } = self;
        let mut by_name = Map::new();
        for (name, settings) in networks {
            if by_name.insert(name.clone(), settings).is_some() {
                let twice = crate::Diagnostic::new(
                    format!("the network `{name}` is given twice"),
                    "rename or remove one",
                );
                return Err(InputError::of_file(ORIGIN, twice));
            }
        }
        if !by_name.is_empty() {
            document.insert("networks".to_owned(), by_name.into());
        }
        for (key, list) in [("workloads", workloads), ("budgets", budgets)] {
            if !list.is_empty() {
                document.insert(key.to_owned(), list.into());
            }
        }
        let text = format!("{:#}", Value::from(document));
        Scenario::parse_for_lab(&Source::new(ORIGIN, text.as_bytes()))
    }
}

/// Stands for the file's name in errors.
const ORIGIN: &str = "ScenarioBuilder";

impl Workload {
    /// A workload of the protocol with this name, with every option at its default.
    pub fn new(protocol: &str) -> Self {
        Self(Map::new()).set("protocol", protocol)
    }

    /// Sets a key as a file would, as in `set("flush_timeout", "50ms")`. An array is a sweep.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }
}

#[cfg(test)]
mod tests {
    use paddlebench_model::Probability;

    use super::*;

    fn builder() -> ScenarioBuilder {
        let wan = Link {
            delay: Duration::from_millis(40),
            loss: Probability::new(0.01).unwrap(),
            ..Link::default()
        };
        Scenario::builder("s").hosts(["a", "b: #"]).network("wan", wan)
    }

    #[test]
    fn it_gives_the_same_scenario_as_the_file_would() {
        let built = builder()
            .workload(Workload::new("arrow").set("transport", ["quic", "tcp"]))
            .duration(Duration::from_millis(1500))
            .repeats(3)
            .budget("latency_p99 < 1s");
        let text = "name: s\nhosts: [a, 'b: #']\nnetworks: { wan: { delay: 40ms, loss: 1% } }
workloads: [{ protocol: arrow, transport: [quic, tcp] }]
duration: 1.5s\nrepeats: 3\nbudgets: [latency_p99 < 1s]";
        assert_eq!(built.build().unwrap().to_json(), Scenario::from_yaml(text).unwrap().to_json());
    }

    #[test]
    fn a_mistake_is_refused_with_its_key() {
        let error = |builder: ScenarioBuilder| builder.build().unwrap_err().to_string();
        assert!(error(builder().set("warmup", 5)).contains(r#""warmup": 5"#));
        assert!(error(builder().network("wan", Link::default())).contains("`wan` is given twice"));
    }
}
