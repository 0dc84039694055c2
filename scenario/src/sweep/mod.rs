//! Sweeps of anything but a protocol's options. Each combination of values is written into a copy of
//! the network or the workload, which is then read like any other.

pub(crate) mod places;
pub(crate) mod quantity;
pub(crate) mod varied;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use self::places::Place;
use self::quantity::SweepKey;
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, limits};

pub(crate) const RANGE_KEYS: &[&str] = &["from", "to", "step"];
/// The key under which a stored network or workload says where in its grid it is.
pub(crate) const STORED_KEY: &str = "swept";

/// Where a network or a point is in its grid: each swept key with its value. It is empty if nothing
/// is swept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coordinates(Vec<(SweepKey, String)>);

impl Coordinates {
    /// Each key with its value, in the order of the file.
    pub fn iter(&self) -> impl Iterator<Item = (SweepKey, &str)> {
        self.0.iter().map(|(key, value)| (*key, &value[..]))
    }

    /// Whether nothing is swept.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value of the key with this full name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(key, _)| key.name() == name).map(|(_, value)| value)
    }

    pub(crate) fn push(&mut self, key: SweepKey, value: String) {
        self.0.push((key, value));
    }

    /// Such as ` rtt=20ms loss=1%`, to follow a name.
    pub(crate) fn suffix(&self) -> String {
        self.iter().map(|(key, value)| format!(" {}={value}", key.short_name())).collect()
    }

    /// Reads what [`Self::write`] wrote, leaving out the key `network`.
    pub(crate) fn read(node: &Node) -> Result<Self, Problem> {
        let mut values = Vec::new();
        for (key, value) in node.entries("net_rtt: 20ms")? {
            if key.text()? != "network" {
                values.push((SweepKey::new(key.text()?), value.text()?.to_owned()));
            }
        }
        Ok(Self(values))
    }

    pub(crate) fn write(&self) -> Map<String, Value> {
        self.iter().map(|(key, value)| (key.name().to_owned(), value.into())).collect()
    }
}

/// A network or a workload with the values of each of its sweeps.
pub(crate) struct Grid<'a> {
    node: &'a Node,
    axes: Vec<(Place, Vec<Node>)>,
}

impl<'a> Grid<'a> {
    /// `places` are all those in `node` that may hold a sweep.
    pub(crate) fn read(
        node: &'a Node,
        places: Vec<Place>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let mut axes: Vec<(Place, Vec<Node>)> = Vec::new();
        for place in places.into_iter().filter(|place| is_sweep(place.find(node))) {
            let sweep = place.find(node);
            if axes.iter().any(|(other, _)| other.key == place.key) {
                let cause = format!("`{}` is swept twice", place.key.short_name());
                problems.add(
                    sweep.error(cause, "sweep it once under `params`, and use that in both places"),
                );
                return None;
            }
            let values = read_values(sweep, place.key, problems)?;
            axes.push((place, values));
        }
        Some(Self { node, axes })
    }

    pub(crate) fn count(&self) -> usize {
        self.axes.iter().fold(1, |count, (_, values)| values.len().saturating_mul(count))
    }

    /// Each combination of values, with the last sweep changing fastest.
    pub(crate) fn combinations(&self) -> impl Iterator<Item = (Node, Coordinates)> {
        (0..self.count()).map(|mut rest| {
            let (mut node, mut coordinates) = (self.node.clone(), Vec::new());
            for (place, values) in self.axes.iter().rev() {
                let value = &values[rest % values.len()];
                rest /= values.len();
                *place.find_mut(&mut node) = value.clone();
                coordinates
                    .insert(0, (place.key, place.key.canonical(value.text().unwrap_or_default())));
            }
            (node, Coordinates(coordinates))
        })
    }
}

pub(crate) fn is_range(node: &Node) -> bool {
    let is_range_key =
        |key: &Node| key.text().is_ok_and(|key| RANGE_KEYS.contains(&&key.to_lowercase()[..]));
    matches!(&node.content, Content::Map(entries) if entries.iter().any(|(key, _)| is_range_key(key)))
}

pub(crate) fn is_sweep(node: &Node) -> bool {
    matches!(node.content, Content::List(_)) || is_range(node)
}

pub(crate) fn read_values(
    node: &Node,
    key: SweepKey,
    problems: &mut Problems,
) -> Option<Vec<Node>> {
    if is_range(node) {
        return read_range(node, key, problems);
    }
    let check = || {
        if node.items().is_empty() {
            return Err(node.error(
                format!("`{}` has no value", key.short_name()),
                "give it one, or remove it",
            ));
        }
        crate::workload::check_commas(node.items())?;
        let mut seen = BTreeSet::new();
        for item in node.items() {
            if !seen.insert(key.canonical(item.text()?)) {
                return Err(
                    item.error("this value is in the list twice", "for more trials, use `repeats`")
                );
            }
        }
        Ok(node.items().to_vec())
    };
    problems.record(check())
}

/// The values of `{ from, to, step }`. The last is `to`, or the last step below it.
pub(crate) fn read_range(node: &Node, key: SweepKey, problems: &mut Problems) -> Option<Vec<Node>> {
    let fields = Fields::read(node, RANGE_KEYS, problems)?;
    let mut number = |name| {
        problems.record(fields.require(name, "...").and_then(|it| it.value(|text| key.parse(text))))
    };
    let (from, to, step) = (number("from")?, number("to")?, number("step")?);
    let steps = ((to - from).abs() / step + 1e-6).floor();
    if step <= 0.0 || steps >= limits::POINTS as f64 {
        let cause = format!("this range is over the limit of {} values", limits::POINTS);
        problems.add(node.locate(Diagnostic::new(cause, "use a larger `step`")));
        return None;
    }
    let value = |index: u32| {
        let number = quantity::round(from + (to - from).signum() * step * f64::from(index));
        Node { place: node.place, content: Content::Text(key.show(number)) }
    };
    Some((0..=steps as u32).map(value).collect())
}
