//! Writing measured links as a scenario that people can read and edit.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_model::{Burst, Link, Probability};
use serde_json::{Value, json};

use crate::Scenario;
use crate::network::settings::Settings;

impl Scenario {
    /// The text of a scenario like this one, whose only network has these links, by the positions
    /// of their hosts. Budgets are left out, since they may name other networks.
    pub fn with_links(
        &self,
        network: &str,
        links: &BTreeMap<(usize, usize), Link>,
        comment: &str,
    ) -> String {
        let Value::Object(document) = self.to_json() else { return String::new() };
        let name = |host: usize| &self.hosts.all()[host].name;
        let mut text: String = comment.lines().map(|line| format!("# {line}\n")).collect();
        for (key, value) in document {
            text += &match (&key[..], value) {
                ("budgets" | "validity", _) => continue,
                ("name", _) => format!(
                    "name: {}\n",
                    flow(&json!(format!(
                        "{}-captured",
                        self.name.chars().take(100).collect::<String>()
                    )))
                ),
                ("networks", _) => {
                    let entry = |(&(from, to), link): (&(usize, usize), &Link)| {
                        let endpoints = [
                            ("from".to_owned(), json!(name(from))),
                            ("to".to_owned(), json!(name(to))),
                        ];
                        let entry: Value = endpoints
                            .into_iter()
                            .chain(Settings::of(&rounded(link)).write())
                            .collect();
                        format!("      - {}\n", flow(&entry))
                    };
                    format!(
                        "networks:\n  {}:\n    links:\n{}",
                        flow(&json!(network)),
                        links.iter().map(entry).collect::<String>()
                    )
                }
                ("workloads", Value::Array(points)) => {
                    format!(
                        "workloads:\n{}",
                        points
                            .iter()
                            .map(|point| format!("  - {}\n", flow(point)))
                            .collect::<String>()
                    )
                }
                (_, value) => format!("{key}: {}\n", flow(&value)),
            };
        }
        text
    }
}

/// Rounds a link's settings to the precision of a measurement.
fn rounded(link: &Link) -> Link {
    // Percentiles are rounded already, and their mean and deviation follow from them.
    let time = |time: Duration| match link.distribution.percentiles() {
        Some(_) => time,
        None => Duration::from_micros(((time.as_nanos() + 500) / 1000) as u64),
    };
    let share = |share: Probability| {
        Probability::new((share.fraction() * 1e5).floor() / 1e5).unwrap_or(share)
    };
    let loss = share(link.loss).fraction();
    let burst =
        |burst: Burst| Burst::new((burst.packets().max(loss / (1.0 - loss)) * 10.0).ceil() / 10.0);
    Link {
        delay: time(link.delay),
        jitter: time(link.jitter),
        loss: share(link.loss),
        burst: link.burst.and_then(burst),
        duplicate: share(link.duplicate),
        ..*link
    }
}

/// YAML on one line, with quotes only where a word needs them.
fn flow(value: &Value) -> String {
    let is_plain = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !text.eq_ignore_ascii_case("null")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-%/".contains(c))
    };
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) if !entries.is_empty() => {
            let entries = entries
                .iter()
                .map(|(key, value)| format!("{}: {}", flow(&json!(key)), flow(value)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}
