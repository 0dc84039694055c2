//! The keys that say how a program is run, and what is read from its output.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{read_command, word};
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, check_custom_name, limits, units};

pub(crate) const READY_KEYS: &[&str] = &["tcp", "udp", "http", "log", "command"];
pub(crate) const EXTRACT_KEYS: &[&str] = &["regex", "file", "pointer", "unit", "default"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// Starting a process takes about this long.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

/// How a program is run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RunMode {
    /// It runs for the whole trial, and reports in JSON lines. All other programs are plain.
    #[default]
    Reporting,
    /// It runs for the whole trial.
    Service(Ready),
    /// It starts with the window, which ends when all such programs have exited.
    UntilExit,
    /// It is called on a schedule.
    Calls {
        /// The time between two calls.
        every: Duration,
        /// How long after it was due a call is killed.
        timeout: Duration,
    },
}

/// When a plain program counts as ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ready {
    /// This TCP port is listening.
    Tcp(u16),
    /// This UDP port is bound.
    Udp(u16),
    /// A line of its output matches this regular expression.
    Log(String),
    /// This command succeeds.
    Command(Vec<String>),
    /// This URL answers with a status below 400.
    Http(HttpUrl),
    /// Its process has been started.
    Started,
    /// Its container's health check succeeds. With none, it has been started.
    Healthy,
    /// It has exited with success: it is a set-up job.
    Exit,
}

/// An `http://` URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpUrl {
    /// A name or an address.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// The path, with any query.
    pub path: String,
}

impl HttpUrl {
    fn parse(text: &str) -> Result<Self, Diagnostic> {
        let pattern =
            regex::Regex::new(r"^(?i:http)://(\[[0-9a-fA-F:]+\]|[\w.-]+)(?::(\d+))?(/[!-~]*)?$")
                .expect("it is valid");
        let parts = pattern.captures(text).ok_or_else(|| {
            Diagnostic::new(
                "this is no `http://` URL",
                "write it as in `http://localhost:8080/health`; for TLS use `tcp` or `command`",
            )
        })?;
        let port = parts.get(2).map_or(Ok(80), |it| units::count(it.as_str(), 1..=65_535))? as u16;
        Ok(Self {
            host: parts[1].to_owned(),
            port,
            path: parts.get(3).map_or("/", |it| it.as_str()).to_owned(),
        })
    }
}

impl std::fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "http://{}:{}{}", self.host, self.port, self.path)
    }
}

/// Where a custom metric's samples are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExtractSource {
    /// In a program's output. A sample is the first group, or the whole match if there is none.
    Regex(String),
    /// There is one, in a JSON file that the program writes.
    Json {
        /// Its path, which starts where an artifact's does.
        file: String,
        /// A JSON Pointer.
        pointer: String,
    },
}

/// How to find a custom metric's samples in a program's output.
#[derive(Clone, Debug, PartialEq)]
pub struct Extract {
    /// Where they are.
    pub source: ExtractSource,
    /// What the samples are in.
    pub unit: Option<String>,
    /// The sample of a program or a call that prints none.
    pub default: Option<f64>,
}

// A default is never NaN.
impl Eq for Extract {}

impl RunMode {
    /// Whether it is a server that is ready once its port is open.
    pub fn listens(&self) -> bool {
        matches!(self, Self::Service(Ready::Tcp(_) | Ready::Udp(_) | Ready::Http(_)))
    }
    /// Whether it starts with the trial's clock, and not while the programs get ready.
    pub fn is_timed(&self) -> bool {
        matches!(self, Self::UntilExit | Self::Calls { .. })
    }

    /// The mode that `fields` give, or else this one.
    pub(super) fn overridden_by(self, fields: &Fields) -> Result<Self, Problem> {
        let mode = match ["ready", "until", "every"].map(|key| fields.get(key)) {
            [None, None, None] => self,
            [Some(ready), None, None] => Self::Service(Ready::read(ready)?),
            [None, Some(until), None] => {
                until.value(|text| units::keyword("condition", text, &["exit"]))?;
                Self::UntilExit
            }
            [None, None, Some(every)] => {
                let timeout = match self {
                    Self::Calls { timeout, .. } => timeout,
                    _ => DEFAULT_TIMEOUT,
                };
                Self::Calls { every: every.value(read_interval)?, timeout }
            }
            _ => {
                let cause = "a program takes only one of `ready`, `until` and `every`";
                let help = "give a server `ready`, a load that ends by itself `until: exit`, and a \
                            command to repeat `every`";
                return Err(fields.node.error(cause, help));
            }
        };
        match (mode, fields.get("timeout")) {
            (mode, None) => Ok(mode),
            (Self::Calls { every, .. }, Some(timeout)) => {
                Ok(Self::Calls { every, timeout: timeout.value(units::positive_time)? })
            }
            (_, Some(timeout)) => Err(timeout.error(
                "`timeout` limits the calls of `every`",
                "add `every` beside it; `duration` limits `until: exit`, and `ready_timeout` limits `ready`",
            )),
        }
    }

    pub(super) fn write(&self) -> Map<String, Value> {
        let entries = match self {
            Self::Reporting => Vec::new(),
            Self::UntilExit | Self::Service(Ready::Exit) => vec![("until", json!("exit"))],
            Self::Service(ready) => vec![("ready", ready.write())],
            Self::Calls { every, timeout } => vec![
                ("every", json!(units::show_time(*every))),
                ("timeout", json!(units::show_time(*timeout))),
            ],
        };
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

impl Ready {
    fn read(node: &Node) -> Result<Self, Problem> {
        const HELP: &str = "write `{ tcp: 6379 }`, `{ udp: 53 }`, `{ http: URL }`, `{ log: REGEX }`, \
                            `{ command: ... }` or `started`";
        let (key, value) = match &node.content {
            Content::Text(text) if units::normalized(text) == "started" => {
                return Ok(Self::Started);
            }
            Content::Text(text) if units::normalized(text) == "healthy" => {
                return Ok(Self::Healthy);
            }
            Content::Map(entries) if entries.len() == 1 => &entries[0],
            _ => return Err(node.mismatch("one condition", HELP)),
        };
        let port = || value.value(|text| units::count(text, 1..=65_535)).map(|port| port as u16);
        Ok(match key.value(|text| units::keyword("condition", text, READY_KEYS))? {
            "tcp" => Self::Tcp(port()?),
            "udp" => Self::Udp(port()?),
            "http" => Self::Http(value.value(HttpUrl::parse)?),
            "log" => Self::Log(read_regex(value)?),
            _ => match read_command(value)? {
                command if command.is_empty() => {
                    return Err(value.error("the command is empty", HELP));
                }
                command => Self::Command(command),
            },
        })
    }

    fn write(&self) -> Value {
        match self {
            Self::Tcp(port) => json!({ "tcp": port }),
            Self::Udp(port) => json!({ "udp": port }),
            Self::Log(regex) => json!({ "log": regex }),
            Self::Command(command) => json!({ "command": command }),
            Self::Http(url) => json!({ "http": url.to_string() }),
            Self::Started => json!("started"),
            Self::Healthy => json!("healthy"),
            Self::Exit => Value::Null,
        }
    }
}

impl Extract {
    pub(super) fn read_all(node: &Node, problems: &mut Problems) -> BTreeMap<String, Self> {
        let mut all = BTreeMap::new();
        let entries = problems.record(node.entries(r"ops_per_s: '([0-9.]+) requests'"));
        for (key, value) in entries.unwrap_or_default() {
            let name = key.value(|name| check_custom_name(name).map(|()| name.to_owned()));
            if let Some((name, extract)) = problems.record(name).zip(Self::read(value, problems))
                && all.insert(name.clone(), extract).is_some()
            {
                problems.add(key.error(format!("`{name}` is given twice"), "rename or remove one"));
            }
        }
        if all.len() > limits::CUSTOM_METRICS {
            let cause = format!("this is over the limit of {} names", limits::CUSTOM_METRICS);
            problems.add(node.error(cause, "remove some"));
        }
        all
    }

    fn read(node: &Node, problems: &mut Problems) -> Option<Self> {
        if !matches!(node.content, Content::Map(_)) {
            return Some(Self {
                source: ExtractSource::Regex(problems.record(read_regex(node))?),
                unit: None,
                default: None,
            });
        }
        let fields = Fields::read(node, EXTRACT_KEYS, problems)?;
        let source = problems.record(ExtractSource::read(&fields))?;
        let default = fields.value("default", problems, |text| {
            match units::quantity(text, "a plain number")? {
                (number, unit) if unit.is_empty() => Ok(number),
                _ => Err(Diagnostic::new(
                    "a default is in its `extract`'s unit",
                    "write a plain number",
                )),
            }
        });
        Some(Self { source, unit: fields.value("unit", problems, units::name), default })
    }

    pub(super) fn write(&self) -> Value {
        let more = [
            ("unit", self.unit.as_deref().map(Value::from)),
            ("default", self.default.map(Value::from)),
        ];
        let more = Vec::from_iter(more.into_iter().filter_map(|(key, value)| Some((key, value?))));
        let source = match &self.source {
            ExtractSource::Regex(regex) if more.is_empty() => return json!(regex),
            ExtractSource::Regex(regex) => vec![("regex", json!(regex))],
            ExtractSource::Json { file, pointer } => {
                vec![("file", json!(file)), ("pointer", json!(pointer))]
            }
        };
        source.into_iter().chain(more).collect()
    }
}

impl ExtractSource {
    fn read(fields: &Fields) -> Result<Self, Problem> {
        match ["regex", "file", "pointer"].map(|key| fields.get(key)) {
            [_, None, None] => {
                fields.require("regex", "'([0-9.]+) ms'").and_then(read_regex).map(Self::Regex)
            }
            [Some(regex), ..] => Err(regex.error(
                "a `regex` reads the output, and a `pointer` reads a `file`",
                "keep one of the two",
            )),
            _ => {
                let (file, pointer) = (
                    fields.require("file", "summary.json")?,
                    fields.require("pointer", "/metrics/p99")?,
                );
                if !pointer.text()?.starts_with('/') {
                    return Err(pointer.error(
                        "this is no JSON Pointer",
                        "write it as in `/end/sum_sent/bits_per_second`",
                    ));
                }
                Ok(Self::Json { file: super::read_pattern(file)?, pointer: word(pointer)? })
            }
        }
    }
}

fn read_interval(text: &str) -> Result<Duration, Diagnostic> {
    match units::positive_time(text)? {
        every if every < SHORTEST_INTERVAL => Err(Diagnostic::new(
            "a process cannot be started more than once a millisecond",
            "use a load generator, with `until: exit`",
        )),
        every => Ok(every),
    }
}

fn read_regex(node: &Node) -> Result<String, Problem> {
    const HELP: &str = "put it in single quotes, as in '([0-9.]+) ms'";
    let pattern = word(node).map_err(|_| node.mismatch("a regular expression", HELP))?;
    thread_local! {
        /// Every point of a sweep reads its workload again, and compiling can take a second.
        static VALID: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
    }
    if VALID.with_borrow(|valid| valid.contains(&pattern)) {
        return Ok(pattern);
    }
    match regex::bytes::Regex::new(&pattern) {
        Ok(_) => {
            VALID.with_borrow_mut(|valid| valid.insert(pattern.clone()));
            Ok(pattern)
        }
        Err(error) => {
            // The lines before the last repeat the pattern.
            let message = error.to_string();
            let reason = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(node.error(format!("this is not a regular expression: {reason}"), HELP))
        }
    }
}
