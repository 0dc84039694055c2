//! The kinds of value that can be swept, and how each is a number in a column.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use paddlebench_netcode::{OptionKind, OptionSpec};

use crate::{Diagnostic, WorkloadKind, units};

/// The prefixes of the keys of a network's settings, a program's variables and a workload's `params`.
pub(crate) const NETWORK: &str = "net_";
pub(crate) const ENV: &str = "env_";
pub(crate) const PARAM: &str = "param_";
pub(crate) const TICK_RATE: &str = "tick_rate";
/// The key of a role's count. If a workload has several, each has its role's name after an underscore.
pub(crate) const COUNT: &str = "count";

/// The key of the time between a program's calls, likewise.
pub(crate) const EVERY: &str = "every";

/// Something that a sweep varies: a link setting, the tick rate, a variable, a parameter or an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SweepKey(&'static str);

/// Each kind of number is in its column's unit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quantity {
    Millis,
    Share,
    Kbps,
    Hertz,
    Count,
    Bytes,
    Number,
    Word,
}

impl SweepKey {
    /// `name` is the full key, such as `net_rtt`.
    pub fn new(name: &str) -> Self {
        static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let name = known.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
        known.insert(name);
        Self(name)
    }

    /// The full key, as a [`crate::Selector`] holds it.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// The key without its prefix, as it is written in a scenario.
    pub fn short_name(self) -> &'static str {
        let prefixes = [NETWORK, ENV, PARAM].into_iter().filter(|_| self.option().is_none());
        prefixes.into_iter().find_map(|prefix| self.0.strip_prefix(prefix)).unwrap_or(self.0)
    }

    /// The name of its column in the results.
    pub fn column(self) -> String {
        let suffix = match self.quantity() {
            Quantity::Millis => "_ms",
            Quantity::Kbps => "_kbps",
            Quantity::Hertz => "_hz",
            _ => "",
        };
        format!("{}{suffix}", self.0)
    }

    /// Whether a column with this name is that of a key other than an option.
    pub fn is_column(name: &str) -> bool {
        [NETWORK, ENV, PARAM, TICK_RATE].iter().any(|prefix| name.starts_with(prefix))
            || is_count(name)
            || is_interval(name)
    }

    /// Whether it belongs to a network, and not to a workload.
    pub fn is_of_network(self) -> bool {
        self.0.starts_with(NETWORK) && self.option().is_none()
    }

    /// Whether its values are the user's own text, which is passed on as it is written.
    pub fn is_of_program(self) -> bool {
        (self.0.starts_with(ENV) || self.0.starts_with(PARAM)) && self.option().is_none()
    }

    /// Whether it is the size of a crowd.
    pub fn is_count(self) -> bool {
        is_count(self.0) && self.option().is_none()
    }

    /// Whether it takes only whole numbers.
    pub fn is_whole(self) -> bool {
        matches!(self.quantity(), Quantity::Count | Quantity::Bytes)
    }

    /// Whether less of it is the harder case.
    pub fn is_worse_when_lower(self) -> bool {
        self.quantity() == Quantity::Kbps || is_interval(self.0)
    }

    /// The unit to draw it in, and what its column's numbers are multiplied by for that.
    pub fn axis_unit(self) -> (&'static str, f64) {
        match self.quantity() {
            Quantity::Millis => ("ms", 1.0),
            Quantity::Share => ("%", 100.0),
            Quantity::Kbps => ("kbit/s", 1.0),
            Quantity::Hertz => ("Hz", 1.0),
            Quantity::Bytes => ("bytes", 1.0),
            Quantity::Count | Quantity::Number | Quantity::Word => ("", 1.0),
        }
    }

    /// A value as a number in its column's unit.
    pub fn parse(self, text: &str) -> Result<f64, Diagnostic> {
        let no_number = || {
            let cause =
                format!("`{text}` is no number, so `{}` cannot range over it", self.short_name());
            Diagnostic::new(cause, "list its values, as in `[a, b]`")
        };
        Ok(match self.quantity() {
            Quantity::Millis => units::millis(units::time(text)?),
            Quantity::Share => round(units::probability(text)?.fraction()),
            Quantity::Kbps => units::bitrate(text)?.bits_per_second() as f64 / 1e3,
            Quantity::Hertz => round(units::rate(text)?.hertz()),
            Quantity::Count => units::count(text, 0..=u32::MAX.into())? as f64,
            Quantity::Bytes => units::bytes(text)? as f64,
            Quantity::Number => {
                text.parse().ok().filter(|it: &f64| it.is_finite()).ok_or_else(no_number)?
            }
            Quantity::Word => return Err(no_number()),
        })
    }

    /// A number in its column's unit, as a scenario would give it.
    pub fn show(self, number: f64) -> String {
        match self.quantity() {
            Quantity::Millis => {
                units::show_time(Duration::from_nanos((number * 1e6).round() as u64))
            }
            Quantity::Share => units::decimal(number * 100.0, 7) + "%",
            Quantity::Kbps if number >= 1e3 => units::decimal(number / 1e3, 6) + "Mbit",
            Quantity::Kbps => units::decimal(number, 3) + "kbit",
            Quantity::Hertz => units::decimal(number, 3) + "Hz",
            _ => units::decimal(number, 9),
        }
    }

    /// The one spelling of a value by which it is stored and compared.
    pub(crate) fn canonical(self, text: &str) -> String {
        match self.parse(text.trim()) {
            _ if self.is_of_program() => text.to_owned(),
            Ok(number) => self.show(number),
            Err(_) => text.trim().to_lowercase(),
        }
    }

    pub(crate) fn option(self) -> Option<&'static OptionSpec> {
        WorkloadKind::all()
            .into_iter()
            .flat_map(WorkloadKind::options)
            .find(|spec| spec.key == self.0)
    }

    fn quantity(self) -> Quantity {
        if let Some(spec) = self.option() {
            return match spec.kind {
                OptionKind::Count { .. } => Quantity::Count,
                OptionKind::Bytes => Quantity::Bytes,
                OptionKind::Time | OptionKind::TimeOr(_) => Quantity::Millis,
                OptionKind::Rate => Quantity::Hertz,
                _ => Quantity::Word,
            };
        }
        match self.0.rsplit('_').next().unwrap_or_default() {
            _ if self.0 == TICK_RATE => Quantity::Hertz,
            _ if self.is_of_program() => Quantity::Number,
            _ if self.is_count() => Quantity::Count,
            _ if is_interval(self.0) => Quantity::Millis,
            "delay" | "rtt" | "jitter" | "spike" | "for" => Quantity::Millis,
            "loss" | "duplicate" | "corrupt" => Quantity::Share,
            "bandwidth" | "up" | "down" => Quantity::Kbps,
            "queue" | "mtu" => Quantity::Count,
            "burst" => Quantity::Number,
            _ => Quantity::Word,
        }
    }
}

fn is_count(name: &str) -> bool {
    name.split('_').next() == Some(COUNT)
}

fn is_interval(name: &str) -> bool {
    name.split('_').next() == Some(EVERY)
}

/// Removes the error of a value that is stored in binary.
pub(super) fn round(number: f64) -> f64 {
    (number * 1e9).round() / 1e9
}
