//! The user's own programs, as a `command` workload names them.

pub(crate) mod cast;
mod roles;
pub(crate) mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_netcode::HostId;
use serde_json::{Map, Value, json};

use self::roles::Role;
use self::rules::{Extract, Ready, RunMode};
use crate::directory::Directory;
use crate::fields::{Fields, Names};
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, Hosts, units};

use crate::compose::workload::KEY as COMPOSE;

pub(crate) const KEYS: &[&str] = &[
    "command",
    "env",
    "image",
    "files",
    "ready",
    "until",
    "every",
    "timeout",
    "extract",
    "artifacts",
    "exit_codes",
];
/// The keys that only a role has.
pub(crate) const ROLE_KEYS: &[&str] =
    &["hosts", "after", "count", "join", "region", "after_start", COMPOSE];

/// One of the user's programs, and where it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// Its role, or `None` if the workload runs the same program on every host.
    pub role: Option<String>,
    /// The program and its arguments. Empty for a service that runs its own.
    pub command: Vec<String>,
    /// Variables to add to its environment.
    pub env: BTreeMap<String, String>,
    /// The container image to run it in.
    pub image: Option<String>,
    /// How it is run.
    pub mode: RunMode,
    /// How many hosts of its own it has, if it is a crowd.
    pub count: Option<usize>,
    /// The time over which its hosts' starts are spread.
    pub join: Duration,
    /// The roles that must be ready before it starts.
    pub after: Vec<String>,
    /// The roles that must only have started.
    pub after_start: Vec<String>,
    /// The exit codes that count as 0 does.
    pub exit_codes: Vec<i32>,
    /// By name, the custom metrics to read from its output.
    pub extract: BTreeMap<String, Extract>,
    /// Patterns of the files that it writes and that are kept in the results folder.
    pub artifacts: Vec<String>,
    pub(crate) files: Vec<String>,
    /// The Compose files, if it is the service of its role's name.
    pub(crate) compose: Vec<String>,
    /// The hosts that it runs on. `None` means those that no other role names.
    pub(crate) hosts: Option<Vec<HostId>>,
}

impl Program {
    /// Reads a workload's programs. Its own keys are defaults for each of its roles.
    pub(crate) fn read_all(
        workload: &Fields,
        hosts: &Hosts,
        directory: &Directory,
        problems: &mut Problems,
    ) -> Option<Vec<Self>> {
        const EXAMPLE: &str = "server: { hosts: h1, command: ./server }";
        let before = problems.count();
        let shared = Self::default().with_overrides(workload, directory, problems);
        let entries = workload.get("roles").map(|node| problems.record(node.entries(EXAMPLE)));
        let (mut roles, mut names) = (Vec::new(), Names::new());
        for (name, node) in entries.unwrap_or(Some(&[]))? {
            let fields = Fields::read(node, &[KEYS, ROLE_KEYS].concat(), problems)?;
            let after = fields.get("after");
            let (role, count) = (
                problems.record(names.add(name)),
                fields.value("count", problems, cast::read_count),
            );
            let mut words = |key| {
                Vec::from_iter(
                    fields
                        .get(key)
                        .into_iter()
                        .flat_map(Node::items)
                        .filter_map(|it| problems.record(word(it))),
                )
            };
            let (after_ready, after_start, compose) =
                (words("after"), words("after_start"), words(COMPOSE));
            let own = role
                .as_ref()
                .zip(count)
                .map(|(role, count)| hosts.of_crowd(role).take(count).collect());
            let program = Self {
                role,
                count,
                join: fields.value("join", problems, units::time).unwrap_or_default(),
                hosts: own
                    .or(fields.get("hosts").and_then(|node| problems.record(hosts.find_set(node)))),
                after: after_ready,
                after_start,
                compose,
                ..shared.clone().with_overrides(&fields, directory, problems)
            };
            problems.record(roles::check_keys(&fields, &program));
            roles.push(Role {
                program,
                name,
                after: after.filter(|it| !it.items().is_empty()),
                extract: fields.get("extract"),
            });
        }
        if roles.is_empty() {
            roles.push(Role { program: shared, name: workload.node, after: None, extract: None });
        }
        if problems.count() > before {
            return None;
        }
        let checked =
            roles::settle_modes(&mut roles, hosts).and_then(|()| roles::check(&roles, hosts));
        problems.record(checked);
        (problems.count() == before).then(|| roles.into_iter().map(|role| role.program).collect())
    }

    pub(crate) fn write_all(programs: &[Self], hosts: &Hosts) -> Map<String, Value> {
        let write = |program: &Self| {
            let extract = program.extract.iter().map(|(name, it)| (name, it.write()));
            let entries = [
                ("command", Some(json!(program.command))),
                ("env", Some(json!(program.env))),
                ("files", Some(json!(program.files))),
                ("image", program.image.as_deref().map(Value::from)),
                (
                    "hosts",
                    program
                        .hosts
                        .as_ref()
                        .filter(|_| program.count.is_none())
                        .map(|ids| hosts.write(ids)),
                ),
                ("count", program.count.map(Value::from)),
                ("join", (!program.join.is_zero()).then(|| units::show_time(program.join).into())),
                ("after", (!program.after.is_empty()).then(|| json!(program.after))),
                (
                    "after_start",
                    (!program.after_start.is_empty()).then(|| json!(program.after_start)),
                ),
                (COMPOSE, (!program.compose.is_empty()).then(|| json!(program.compose))),
                ("exit_codes", (!program.exit_codes.is_empty()).then(|| json!(program.exit_codes))),
                ("artifacts", (!program.artifacts.is_empty()).then(|| json!(program.artifacts))),
                ("extract", (!program.extract.is_empty()).then(|| extract.collect())),
            ];
            entries
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value?)))
                .chain(program.mode.write())
                .collect::<Map<_, _>>()
        };
        match programs {
            [] => Map::new(),
            [only @ Self { role: None, .. }] => write(only),
            roles => {
                let roles =
                    roles.iter().map(|role| (role.role.clone().unwrap_or_default(), write(role)));
                Map::from_iter([("roles".to_owned(), roles.collect())])
            }
        }
    }

    /// Assigns programs to hosts, by host and then by role. Each role gets the hosts that it names. The
    /// role that names none gets the first of the remaining hosts, up to `players` hosts in all.
    pub(crate) fn instances(
        programs: &[Self],
        players: usize,
        hosts: usize,
    ) -> Vec<(HostId, &Self)> {
        let named =
            programs.iter().flat_map(|it| it.hosts.iter().flatten().map(move |host| (*host, it)));
        let mut instances: Vec<(HostId, &Self)> = named.collect();
        if let Some(rest) = programs.iter().find(|program| program.hosts.is_none()) {
            let taken: BTreeSet<HostId> = instances.iter().map(|(host, _)| *host).collect();
            let free = HostId::all(hosts).filter(|host| !taken.contains(host));
            instances
                .extend(free.take(players.saturating_sub(taken.len())).map(|host| (host, rest)));
        }
        instances.sort_by_key(|(host, _)| *host);
        instances
    }

    /// The `PATH` that it has on this machine.
    pub fn search_path(&self) -> std::ffi::OsString {
        self.env
            .get("PATH")
            .map(Into::into)
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or_default()
    }

    /// Whether it runs in a container of its own, as its image or its Compose file says.
    pub fn is_service(&self) -> bool {
        self.command.is_empty() || !self.compose.is_empty()
    }

    /// Each `extract` that reads a file: its name, itself, the file and the pointer.
    pub fn summaries(&self) -> impl Iterator<Item = (&String, &Extract, &String, &String)> {
        self.extract.iter().filter_map(|(name, it)| match &it.source {
            rules::ExtractSource::Json { file, pointer } => Some((name, it, file, pointer)),
            rules::ExtractSource::Regex(_) => None,
        })
    }

    /// The roles that it waits for.
    pub fn awaited(&self) -> impl Iterator<Item = &String> {
        self.after.iter().chain(&self.after_start)
    }

    /// Whether it owes no reports.
    pub fn is_plain(&self) -> bool {
        self.mode != RunMode::Reporting
    }

    fn with_overrides(
        mut self,
        fields: &Fields,
        directory: &Directory,
        problems: &mut Problems,
    ) -> Self {
        if let Some(command) =
            fields.get("command").and_then(|node| problems.record(read_command(node)))
        {
            self.command = command;
        }
        let env =
            fields.get("env").and_then(|node| problems.record(node.entries("{ LEVEL: debug }")));
        self.env.extend(
            env.unwrap_or_default()
                .iter()
                .filter_map(|entry| problems.record(read_variable(entry))),
        );
        self.image = fields.value("image", problems, image).or(self.image);
        self.files.extend(directory.read_files(fields, problems));
        let patterns = fields.get("artifacts").map(Node::items).unwrap_or_default();
        self.artifacts.extend(patterns.iter().filter_map(|it| problems.record(read_pattern(it))));
        self.mode = problems.record(self.mode.overridden_by(fields)).unwrap_or_default();
        if let Some(node) = fields.get("exit_codes") {
            let read = |it: &Node| problems.record(it.value(|text| units::count(text, 0..=255)));
            self.exit_codes =
                node.items().iter().filter_map(read).map(|code| code as i32).collect();
        }
        if let Some(node) = fields.get("extract") {
            self.extract.extend(Extract::read_all(node, problems));
        }
        self
    }
}

/// Reads a workload's `params`, each of which must be used.
pub(crate) fn read_params(
    node: &Node,
    programs: &[Program],
) -> Result<BTreeMap<String, String>, Problem> {
    let mut params = BTreeMap::new();
    for entry @ (key, _) in node.entries("{ batch: [1, 8] }")? {
        let (name, value) = read_variable(entry)?;
        let placeholder = format!("${{{name}}}");
        let is_used = |program: &Program| {
            let probe = match &program.mode {
                RunMode::Service(Ready::Command(words)) => &words[..],
                _ => &[],
            };
            program
                .command
                .iter()
                .chain(probe)
                .chain(program.env.values())
                .any(|word| word.contains(&placeholder))
        };
        if !programs.iter().any(is_used) {
            return Err(key.error(
                format!("no command or variable uses `{name}`"),
                format!("write `{placeholder}` where its value belongs"),
            ));
        }
        params.insert(name, value);
    }
    Ok(params)
}

/// Checks that `text` can be the name of a container image.
pub fn image(text: &str) -> Result<String, Diagnostic> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    let fits =
        text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed);
    let text = units::name(text)?;
    if fits && !text.contains("..") {
        Ok(text)
    } else {
        Err(Diagnostic::new(
            format!("`{text}` cannot be an image"),
            "write one such as `python:3.12`",
        ))
    }
}

/// A line is split into words as a shell would, but no shell runs it: an image may have none.
fn read_command(node: &Node) -> Result<Vec<String>, Problem> {
    let Content::Text(line) = &node.content else {
        return node.items().iter().map(word).collect();
    };
    let words = shlex::split(&word(node)?)
        .ok_or_else(|| node.error("a quote is not closed", "close it"))?;
    let is_operator =
        |word: &String| ["|", "||", "&", "&&", ";", "<", ">", ">>", "2>&1"].contains(&&word[..]);
    let is_assignment =
        words.first().is_some_and(|first| first.contains('=') && !first.contains('/'));
    let is_script = line.trim().contains('\n') && !line.contains(['\'', '"', '\\']);
    if words.iter().any(is_operator) || is_assignment || is_script {
        return Err(node.error(
            "this uses shell syntax, but commands are not run by a shell",
            "write `[sh, -c, \"...\"]`",
        ));
    }
    Ok(words)
}

fn read_pattern(node: &Node) -> Result<String, Problem> {
    let pattern = word(node)?;
    let mistake = match glob::Pattern::new(&pattern) {
        Err(error) => error.msg,
        Ok(_) if pattern.trim().is_empty() => "it is empty",
        Ok(_) if pattern.split('/').any(|part| part == "..") => "it has `..`",
        Ok(_) => return Ok(pattern),
    };
    let help = "write a path in the working folder, as in `[summary.json, \"out/*.prof\"]`";
    Err(node.error(format!("this cannot name artifacts: {mistake}"), help))
}

fn read_variable((name, value): &(Node, Node)) -> Result<(String, String), Problem> {
    let key = word(name)?;
    if key.is_empty() || key.contains('=') {
        return Err(name.error("this cannot be a variable's name", "write it as in `LEVEL: debug`"));
    }
    Ok((key, if matches!(value.content, Content::Empty) { String::new() } else { word(value)? }))
}

fn word(node: &Node) -> Result<String, Problem> {
    let text = node.text()?;
    if text.contains('\0') {
        Err(node.error("a program cannot be given a NUL", "remove it"))
    } else {
        Ok(text.to_owned())
    }
}
