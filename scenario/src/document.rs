//! Writes a resolved scenario back in the scenario format. Results folders store it that way, so
//! there is only one format to keep compatible.

use paddlebench_netcode::Value as OptionValue;
use serde_json::{Map, Value, json};

use crate::scenario::VERSION;
use crate::sweep::STORED_KEY;
use crate::units::{show_rate, show_time};
use crate::workload::show_value;
use crate::yaml::Node;
use crate::{Hosts, InputError, Point, Program, Scenario, Source};

impl Scenario {
    /// The scenario in its file format, with defaults filled in and sweeps expanded.
    pub fn to_json(&self) -> Value {
        let networks = self.networks.iter().map(|net| (net.label(), net.write(&self.hosts)));
        let mut document = json!({
            "version": VERSION,
            "name": self.name,
            "hosts": self.hosts.write_all(),
            "networks": networks.collect::<Value>(),
            "workloads": self.points.iter().map(|point| write_point(point, &self.hosts)).collect::<Value>(),
            "tick_rate": show_rate(self.tick_rate),
            "warmup": show_time(self.warmup),
            "duration": show_time(self.duration),
            "countdown": show_time(self.countdown),
            "repeats": if self.has_auto_repeats() { json!("auto") } else { json!(self.repeats()) },
            "seed": self.seed,
            "budgets": self.budgets.iter().map(crate::Budget::write).collect::<Value>(),
            "validity": {
                "late_p99": show_time(self.validity.late_p99),
                "late_max": show_time(self.validity.late_max),
                "link_tolerance": show_time(self.validity.link_tolerance),
            },
        });
        if !self.has_duration() && self.points.iter().any(Point::runs_until_exit) {
            document.as_object_mut().map(|keys| keys.shift_remove("duration"));
        }
        if self.follows_tick_rate {
            document["validity"].as_object_mut().map(|keys| keys.shift_remove("late_p99"));
        }
        if self.ip().has_v6() {
            document["ip"] = <&str>::from(self.ip()).into();
        }
        if let Some(drain) = self.drain {
            document["drain"] = show_time(drain).into();
        }
        let has_files =
            !self.files.is_empty() || self.hosts.all().iter().any(|host| !host.files.is_empty());
        if has_files || self.points.iter().any(|point| point.kind.is_programs()) {
            document["files"] = json!(self.files);
            document["directory"] = self.directory().to_string_lossy().into();
        }
        document
    }

    /// Reads what [`Scenario::to_json`] wrote. `origin` names the document in errors.
    pub fn from_json(origin: &str, document: &Value) -> Result<Self, InputError> {
        Self::from_node(&Node::from_json(document), &Source::new(origin, b""))
    }
}

fn write_point(point: &Point, hosts: &Hosts) -> Value {
    let mut entries = Map::new();
    entries.insert("protocol".to_owned(), point.kind.name().into());
    entries.insert("name".to_owned(), point.workload.as_str().into());
    for spec in point.kind.options() {
        let value = match point.options.get(spec.key) {
            None => continue,
            Some(OptionValue::Count(count)) => json!(count),
            Some(OptionValue::Switch(on)) => json!(on),
            Some(OptionValue::Edges(edges)) => {
                edges.iter().map(|(a, b)| json!([hosts.name(*a), hosts.name(*b)])).collect()
            }
            Some(other) => show_value(other, hosts).into(),
        };
        entries.insert(spec.key.to_owned(), value);
    }
    entries.extend(Program::write_all(&point.programs, hosts));
    let further = [
        ("tick_rate", point.tick_rate.map(|rate| show_rate(rate).into())),
        (crate::workload::HEADLINE, point.headline.map(|metric| metric.column.into())),
        ("params", (!point.params.is_empty()).then(|| json!(point.params))),
        (STORED_KEY, (!point.coordinates.is_empty()).then(|| point.coordinates.write().into())),
    ];
    entries.extend(further.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    entries.into()
}
