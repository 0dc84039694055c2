//! One line of a program's output.

use std::sync::LazyLock;
use std::time::Duration;

use paddlebench_netcode::Time;
use paddlebench_results::StagedDeliveries;
use paddlebench_scenario::check_custom_name;
use regex::bytes::Regex;
use serde_json::{Map, Value};

const KINDS: [&str; 6] = ["ready", "send", "deliver", "confirm", "reach", "metric"];
/// A time this far outside the program's life is of another clock, or in another unit.
const MAX_TIME_OFFSET: Duration = Duration::from_secs(60);
const MAX_WORD: usize = 800;

#[derive(Debug, PartialEq)]
pub(super) enum ReportLine {
    Ready,
    /// `to` holds the names of hosts or roles.
    Send {
        id: MessageId,
        to: Option<Vec<String>>,
        due: Time,
        is_due_given: bool,
    },
    /// A message was delivered, or has reached a stage.
    Arrive {
        id: MessageId,
        from: Option<String>,
        arrival: Arrival,
        at: Time,
    },
    Confirm {
        id: MessageId,
        supersedes: bool,
        at: Time,
    },
    Number {
        name: String,
        value: f64,
        at: Time,
    },
}

#[derive(Debug, PartialEq)]
pub(super) enum Arrival {
    Delivery { supersedes: bool },
    Stage(String),
}

/// What a program calls a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct MessageId {
    /// The program's own name for who made it, such as a player's number.
    pub(super) sender: Option<String>,
    pub(super) id: String,
}

/// Such as `17`, or `3/17` with a sender.
impl std::fmt::Display for MessageId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.sender.as_ref().map_or(Ok(()), |sender| write!(f, "{sender}/"))?;
        f.write_str(&self.id)
    }
}

impl ReportLine {
    /// Whether a line of stdout is meant as a report: it opens an object, and has a report's key.
    pub(super) fn resembles(line: &[u8]) -> bool {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r#"^\u{{feff}}?\s*\{{(?s-u:.)*["']({})["']\s*:"#, KINDS.join("|")))
                .expect("it is valid")
        });
        line.contains(&b'{') && START.is_match(line)
    }
    /// `None` for JSON that is no report. The agent first read from the program at
    /// `started`, and read this line at `read`.
    pub(super) fn parse(line: &[u8], started: Time, read: Time) -> Result<Option<Self>, String> {
        let line =
            line.trim_ascii().strip_prefix("\u{feff}".as_bytes()).unwrap_or(line.trim_ascii());

        let mut fields: Map<String, Value> = serde_json::from_slice(line).map_err(|error| {
            format!("is not JSON ({})", error.to_string().replace(" at line 1 ", " at "))
        })?;
        let Some((kind, subject)) =
            KINDS.iter().find_map(|kind| Some((*kind, fields.remove(*kind)?)))
        else {
            return Ok(None);
        };
        let mut time = |key: &str| {
            fields.remove(key).map(|value| time(key, &value, started, read)).transpose()
        };
        let (at, due) =
            (time("time_ns")?.unwrap_or(read), if kind == "send" { time("due_ns")? } else { None });
        if at > read {
            return Err("has a `time_ns` that is in the future".to_owned());
        }
        let mut take = |key| fields.remove(key).filter(|value| !value.is_null());
        let mut id = |subject| {
            let sender = take("sender").map(|name| word("sender", name)).transpose()?;
            Ok::<_, String>(MessageId { sender, id: word(kind, subject)? })
        };
        let supersedes = |value: Option<Value>| {
            value
                .map_or(Some(false), |it| it.as_bool())
                .ok_or("has a `supersedes` that is not `true` or `false`")
        };
        let report = match kind {
            "ready" if subject == true => Self::Ready,
            "ready" => return Err("has a `ready` that is not `true`".to_owned()),
            "send" => {
                let id = id(subject)?;
                let to = take("to").map(|to| match to {
                    Value::Array(names) => names.into_iter().map(|name| word("to", name)).collect(),
                    name => word("to", name).map(|name| vec![name]),
                });
                Self::Send {
                    id,
                    to: to.transpose()?,
                    due: due.unwrap_or(at),
                    is_due_given: due.is_some(),
                }
            }
            "deliver" | "reach" => {
                let (id, from) =
                    (id(subject)?, take("from").map(|name| word("from", name)).transpose()?);
                let arrival = if kind == "reach" {
                    Arrival::Stage(stage(take("stage"))?)
                } else {
                    Arrival::Delivery { supersedes: supersedes(take("supersedes"))? }
                };
                Self::Arrive { id, from, arrival, at }
            }
            "confirm" => {
                Self::Confirm { id: id(subject)?, supersedes: supersedes(take("supersedes"))?, at }
            }
            _ => {
                let name = word(kind, subject)?;
                check_custom_name(&name)
                    .map_err(|fault| format!("has a bad `metric`: {}", fault.help))?;
                let value = take("value")
                    .and_then(|value| value.as_f64())
                    .filter(|value| value.abs() < 1e30);
                Self::Number { name, value: value.ok_or("has no number as its `value`")?, at }
            }
        };
        // A misspelt `due_ns` would silently give other figures.
        match fields.keys().next() {
            Some(key) => {
                Err(format!("has `{}`, which a `{kind}` does not take", key.escape_debug()))
            }
            None => Ok(Some(report)),
        }
    }
}

fn time(key: &str, value: &Value, started: Time, read: Time) -> Result<Time, String> {
    let nanos = value.as_i64().or(value.as_f64().map(|nanos| nanos as i64));
    nanos
        .map(Time)
        .filter(|time| (started - MAX_TIME_OFFSET..read + MAX_TIME_OFFSET).contains(time))
        .ok_or_else(|| {
            format!(
                "has a `{key}` that is not in nanoseconds of CLOCK_MONOTONIC, which read {}",
                read.0
            )
        })
}

fn stage(name: Option<Value>) -> Result<String, String> {
    let name = word("stage", name.ok_or("has no `stage`")?)?;
    check_custom_name(&name).map_err(|fault| format!("has a bad `stage`: {}", fault.help))?;
    if name == StagedDeliveries::DELIVERY {
        return Err(format!("has the `stage` `{name}`, which is the name of every message's last"));
    }
    Ok(name)
}

fn word(key: &str, value: Value) -> Result<String, String> {
    match value {
        Value::String(text) if text.len() <= MAX_WORD => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(format!("has a `{key}` that is not a number or a short string")),
    }
}
