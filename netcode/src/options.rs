//! A workload's options. Protocols declare them once; parsing, sweeps, selection and the
//! CSV columns all follow from the declaration.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::{Congestion, HostId, Rate, TransportKind};

/// The value of one option.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// A number, or a size in bytes.
    Count(u64),
    /// A duration.
    Time(Duration),
    /// A frequency.
    Rate(Rate),
    /// On or off.
    Switch(bool),
    /// One of a fixed set of words.
    Word(String),
    /// One of the scenario's hosts.
    Host(HostId),
    /// The edges of a tree.
    Edges(Vec<(HostId, HostId)>),
}

impl Value {
    /// A [`Value::Word`].
    pub fn word(word: &str) -> Self {
        Self::Word(word.to_owned())
    }
}

/// Which values an option takes, and so how it is parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    /// A whole number.
    Count {
        /// The lowest that is allowed.
        min: u64,
        /// The highest that is allowed.
        max: u64,
    },
    /// A size such as `64B`, held as a [`Value::Count`].
    Bytes,
    /// A time such as `50ms`.
    Time,
    /// A time, or one of these words that name a rule for computing it.
    TimeOr(&'static [&'static str]),
    /// A rate such as `20Hz`.
    Rate,
    /// `true` or `false`.
    Switch,
    /// One of these words.
    Word(&'static [&'static str]),
    /// A host's name.
    Host,
    /// One of the words, or a list of edges.
    Tree(&'static [&'static str]),
}

/// The declaration of one option.
#[derive(Debug)]
pub struct OptionSpec {
    /// Its key in a workload.
    pub key: &'static str,
    /// Which values it takes.
    pub kind: OptionKind,
    /// Returns the default value, or `None` if the option does not apply. It is given the options
    /// so far, the number of hosts and the tick rate.
    pub default: fn(&Options, hosts: usize, tick_rate: Rate) -> Option<Value>,
}

/// The options that every protocol takes.
pub(crate) const COMMON_OPTIONS: &[OptionSpec] = &[
    OptionSpec {
        key: "transport",
        kind: OptionKind::Word(TransportKind::VARIANTS),
        default: |_, _, _| Some(Value::word("quic")),
    },
    OptionSpec {
        key: "congestion",
        kind: OptionKind::Word(Congestion::VARIANTS),
        default: |options, _, _| options.transport().is_quic().then(|| Value::word("cubic")),
    },
    OptionSpec {
        key: "input_size",
        kind: OptionKind::Bytes,
        default: |_, _, _| Some(Value::Count(0)),
    },
];

pub(crate) const fn players(default: fn(&Options, usize, Rate) -> Option<Value>) -> OptionSpec {
    OptionSpec { key: "players", kind: OptionKind::Count { min: 1, max: 65_535 }, default }
}

/// Options that conflict with each other, or with the scenario's hosts.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct OptionError {
    /// The option to change.
    pub key: &'static str,
    /// What is wrong.
    pub cause: String,
    /// What would likely fix it.
    pub help: String,
}

impl OptionError {
    /// Creates an error about the option `key`.
    pub fn new(key: &'static str, cause: String, help: impl Into<String>) -> Self {
        Self { key, cause, help: help.into() }
    }
}

/// The option `players`, for a workload in which every host plays by default.
pub const PLAYERS: OptionSpec = players(crate::protocol::every_host);

/// One value for each option that applies to a workload point.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Options(BTreeMap<String, Value>);

impl Options {
    /// Sets an option.
    pub fn set(&mut self, key: &str, value: Value) {
        self.0.insert(key.to_owned(), value);
    }

    /// Fills in the defaults of `specs`, and removes the options that do not apply.
    pub fn with_defaults(
        mut self,
        specs: impl Iterator<Item = &'static OptionSpec>,
        hosts: usize,
        tick_rate: Rate,
    ) -> Result<Self, OptionError> {
        for spec in specs {
            match (spec.default)(&self, hosts, tick_rate) {
                None => _ = self.0.remove(spec.key),
                Some(default) => _ = self.0.entry(spec.key.to_owned()).or_insert(default),
            }
        }
        if self.count("players") > hosts {
            let cause = format!("{} players need more than {hosts} hosts", self.count("players"));
            return Err(OptionError::new("players", cause, "add hosts, or lower `players`"));
        }
        Ok(self)
    }

    /// The option's value, if it applies.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    /// The transport. For users' programs, which have none, it is UDP, because that needs no connection.
    pub fn transport(&self) -> TransportKind {
        self.word("transport").parse().unwrap_or(TransportKind::Udp)
    }

    /// QUIC's congestion controller.
    pub fn congestion(&self) -> Congestion {
        self.word("congestion").parse().unwrap_or_default()
    }

    /// A count or a size, or 0 if the option is absent.
    pub fn count(&self, key: &str) -> usize {
        match self.get(key) {
            Some(Value::Count(count)) => *count as usize,
            _ => 0,
        }
    }

    /// A time, or zero if the option is absent.
    pub fn time(&self, key: &str) -> Duration {
        match self.get(key) {
            Some(Value::Time(time)) => *time,
            _ => Duration::ZERO,
        }
    }

    /// A word, or `""` if the option is absent.
    pub fn word(&self, key: &str) -> &str {
        match self.get(key) {
            Some(Value::Word(word)) => word,
            _ => "",
        }
    }

    /// A rate, if the option is present.
    pub fn rate(&self, key: &str) -> Option<Rate> {
        match self.get(key) {
            Some(Value::Rate(rate)) => Some(*rate),
            _ => None,
        }
    }

    /// A host, or the first one if the option is absent.
    pub fn host(&self, key: &str) -> HostId {
        match self.get(key) {
            Some(Value::Host(host)) => *host,
            _ => HostId(0),
        }
    }

    /// Whether a switch is present and on.
    pub fn is_on(&self, key: &str) -> bool {
        self.get(key) == Some(&Value::Switch(true))
    }
}
