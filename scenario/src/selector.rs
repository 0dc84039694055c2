use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::sweep::Coordinates;
use crate::sweep::quantity::{NETWORK, SweepKey, TICK_RATE};
use crate::workload::{kind_named, parse_value, show_value};
use crate::{Diagnostic, Network, Point, Scenario, WorkloadKind, units};

/// Picks trials by network, workload, protocol, option or swept value. Values of one key are alternatives;
/// all keys must match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(BTreeMap<&'static str, Vec<String>>);

impl Selector {
    /// Parses `KEY=VALUE` conditions. It fails if they select no trial.
    pub fn parse(conditions: &[String], scenario: &Scenario) -> Result<Self, Diagnostic> {
        let mut selector = Self::default();
        for condition in conditions {
            let (key, value) = condition.split_once('=').ok_or_else(|| {
                Diagnostic::new(format!("`{condition}` has no `=`"), "write it as in `network=wan`")
            })?;
            selector.add(key.trim(), value.trim(), scenario)?;
        }
        selector.check(scenario)?;
        Ok(selector)
    }

    /// The canonical spelling of a selector's key.
    pub fn key(text: &str) -> Result<&'static str, Diagnostic> {
        let mut keys = vec!["network", "workload", "protocol", "point"];
        for spec in WorkloadKind::all().into_iter().flat_map(|protocol| protocol.options()) {
            if !keys.contains(&spec.key) {
                keys.push(spec.key);
            }
        }
        units::keyword("key", text, &keys)
    }

    /// Like [`Self::key`], and also for what `scenario` sweeps.
    pub fn key_in(text: &str, scenario: &Scenario) -> Result<&'static str, Diagnostic> {
        let swept = scenario.swept_keys();
        match (Self::key(text), find_key(text, &swept)) {
            // A short name can be that of an option too.
            (Ok(key), Ok(other))
                if scenario
                    .cells()
                    .all(|(net, it)| Self::value(key, net, it, scenario).is_none()) =>
            {
                Ok(other.name())
            }
            (Ok(key), _) => Ok(key),
            (Err(_), Ok(key)) => Ok(key.name()),
            _ if crate::network::settings::KEYS.contains(&text.trim_start_matches(NETWORK)) => {
                Err(Diagnostic::new(
                    format!("no network of this scenario sweeps `{text}`"),
                    "select by `network`, or give the setting a list of values",
                ))
            }
            (Err(unknown), Err(_)) if swept.is_empty() => Err(unknown),
            (Err(unknown), Err(_)) => {
                let names = Vec::from_iter(swept.iter().map(|key| key.name())).join(", ");
                Err(Diagnostic::new(
                    &unknown.cause,
                    format!("this scenario sweeps {names}; {}", unknown.help),
                ))
            }
        }
    }

    /// The value of `key` for one point on one network.
    pub fn value(
        key: &str,
        network: &Network,
        point: &Point,
        scenario: &Scenario,
    ) -> Option<String> {
        match key {
            "network" => Some(network.name.clone()),
            "workload" => Some(point.workload.clone()),
            "protocol" => Some(point.kind.name().to_owned()),
            "point" => Some(point.name.clone()),
            _ if point.options.get(key).is_some() => point.option(key, &scenario.hosts),
            TICK_RATE => Some(units::show_rate(scenario.tick_rate_of(point))),
            _ if SweepKey::new(key).is_of_network() => network.setting(SweepKey::new(key)),
            _ => point.coordinates.get(key).map(str::to_owned),
        }
    }

    /// Whether it selects this point on this network.
    pub fn matches(&self, network: &Network, point: &Point, scenario: &Scenario) -> bool {
        self.0.iter().all(|(key, values)| {
            Self::value(key, network, point, scenario).is_some_and(|value| values.contains(&value))
                || (*key == "network"
                    && !network.coordinates.is_empty()
                    && values.contains(&network.label()))
        })
    }

    /// Its conditions, each as `KEY=VALUE`.
    pub fn conditions(&self) -> Vec<String> {
        let pairs =
            self.0.iter().flat_map(|(key, values)| values.iter().map(move |value| (key, value)));
        pairs.map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// Replaces the values that `key` may have with this one.
    pub fn narrow(&mut self, key: &str, text: &str, scenario: &Scenario) -> Result<(), Diagnostic> {
        self.0.remove(key);
        self.add(key, text, scenario)
    }

    pub(crate) fn write(&self) -> serde_json::Value {
        self.0.iter().map(|(key, values)| (*key, values.clone())).collect()
    }

    pub(crate) fn add(
        &mut self,
        key: &str,
        text: &str,
        scenario: &Scenario,
    ) -> Result<(), Diagnostic> {
        let (given, key) = (key, Self::key_in(key, scenario)?);
        let mut specs = WorkloadKind::all().into_iter().flat_map(|protocol| protocol.options());
        let value = match specs.find(|spec| spec.key == key) {
            Some(spec) => show_value(&parse_value(text, spec, &scenario.hosts)?, &scenario.hosts),
            None if key == "protocol" => kind_named(text)?.name().to_owned(),
            None if SweepKey::is_column(key) => {
                // Under its column's name, a value may be that column's plain number.
                let swept = SweepKey::new(key);
                match text
                    .parse()
                    .ok()
                    .filter(|_| given == swept.column() && !swept.is_of_program())
                {
                    Some(number) => swept.show(number),
                    None => swept.canonical(text),
                }
            }
            None if key == "network" && scenario.networks.iter().any(|it| it.label() == text) => {
                self.0.entry(key).or_default().push(text.to_owned());
                return Ok(());
            }
            None => text.to_owned(),
        };
        let present =
            scenario.cells().filter_map(|(net, point)| Self::value(key, net, point, scenario));
        let present: BTreeSet<String> = present.collect();
        if !present.contains(&value) {
            let unknown = Diagnostic::unknown(key, &value, present);
            return Err(Diagnostic::new(format!("no trial has {key} `{value}`"), unknown.help));
        }
        self.0.entry(key).or_default().push(value);
        Ok(())
    }

    pub(crate) fn check(&self, scenario: &Scenario) -> Result<(), Diagnostic> {
        if scenario.cells().any(|(network, point)| self.matches(network, point, scenario)) {
            return Ok(());
        }
        Err(Diagnostic::new(
            format!("no trial has all of {self}"),
            "`paddlebench plan` lists the trials",
        ))
    }
}

/// Looks a key up by its full name, its column, or a short name that no other has.
pub(crate) fn find_key(text: &str, keys: &[SweepKey]) -> Result<SweepKey, Diagnostic> {
    let tests: [&dyn Fn(&SweepKey) -> bool; 3] = [
        &|key| key.name() == text || key.column() == text,
        &|key| key.short_name() == text,
        &|key| {
            [key.name(), key.short_name()].map(units::normalized).contains(&units::normalized(text))
        },
    ];
    for test in tests {
        match Vec::from_iter(keys.iter().copied().filter(test))[..] {
            [] => {}
            [only] => return Ok(only),
            [one, other, ..] => return Err(units::ambiguous(text, one.name(), other.name())),
        }
    }
    Err(Diagnostic::unknown("key", text, keys.iter().map(|key| key.short_name())))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.conditions().join(", "))
    }
}

impl Scenario {
    /// The network and point that are the same as these, except that `key` has `value`. `None`
    /// unless there is exactly one.
    pub fn counterpart(
        &self,
        (network, point): (&Network, &Point),
        key: &str,
        value: &str,
    ) -> Option<(&Network, &Point)> {
        let has_value = |network: &Network, point: &Point| {
            Selector::value(key, network, point, self).as_deref() == Some(value)
        };
        let is_of_network = key == "network" || SweepKey::new(key).is_of_network();
        let networks = self.networks.iter().filter(|other| {
            let is_alike = match key {
                "network" => true,
                _ if is_of_network => other.name == network.name,
                _ => other.name == network.name && other.coordinates == network.coordinates,
            };
            is_alike && (!is_of_network || has_value(other, point))
        });
        let networks = closest(networks.collect(), network, key, |it| &it.coordinates);

        let spans_workloads = ["workload", "protocol"].contains(&key);
        let points = self.points.iter().filter(|other| match is_of_network {
            true => other.name == point.name,
            false => {
                (spans_workloads || other.workload == point.workload) && has_value(network, other)
            }
        });
        let mut points = closest(points.collect(), point, key, |it| &it.coordinates);
        // Only options that tell the candidates apart have to agree.
        for option in point.kind.options().map(|spec| spec.key).filter(|option| *option != key) {
            let ours = point.options.get(option);
            if ours.is_some()
                && points
                    .windows(2)
                    .any(|two| two[0].options.get(option) != two[1].options.get(option))
            {
                points.retain(|other| {
                    other.options.get(option).is_none_or(|theirs| Some(theirs) == ours)
                });
            }
        }
        match (&networks[..], &points[..]) {
            ([network], [point]) => Some((network, point)),
            _ => None,
        }
    }
}

/// The candidates that are where `ours` is in their grids, apart from the key `except`. One that does not
/// sweep a key will do if none has our value.
fn closest<'a, T>(
    mut candidates: Vec<&'a T>,
    ours: &T,
    except: &str,
    place: fn(&T) -> &Coordinates,
) -> Vec<&'a T> {
    let keys = BTreeSet::from_iter(
        candidates.iter().flat_map(|it| place(it).iter().map(|(key, _)| key.name())),
    );
    for key in keys.into_iter().filter(|key| *key != except) {
        let wanted = place(ours).get(key);
        if candidates.iter().any(|it| place(it).get(key) == wanted) {
            candidates.retain(|it| place(it).get(key) == wanted);
        } else if wanted.is_some() {
            candidates.retain(|it| place(it).get(key).is_none());
        }
    }
    candidates
}
