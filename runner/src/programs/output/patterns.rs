//! Matches a program's `extract` and its `ready: { log }` against a line of its output.

use paddlebench_scenario::{Program, Ready, RunMode};
use regex::bytes::Regex;

use super::reader::quote;

pub(super) struct Patterns<'a> {
    extracts: Vec<(&'a str, Regex)>,
    /// `None` once it has matched.
    ready: Option<Regex>,
}

impl<'a> Patterns<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        let compile = |pattern: &str| Regex::new(pattern).expect("the scenario was validated");
        let extracts = program.extract.iter().map(|(name, it)| (&name[..], compile(&it.regex)));
        let ready = match &program.mode {
            RunMode::Service(Ready::Log(pattern)) => Some(compile(pattern)),
            _ => None,
        };
        Self { extracts: extracts.collect(), ready }
    }

    pub(super) fn has_seen_ready(&self) -> bool {
        self.ready.is_none()
    }

    pub(super) fn look_for_ready(&mut self, line: &[u8]) {
        self.ready.take_if(|ready| ready.is_match(line));
    }

    /// Passes the name and the value of each custom metric in the line to `keep`.
    pub(super) fn extract(
        &self,
        line: &[u8],
        mut keep: impl FnMut(&str, f64) -> Result<(), String>,
    ) -> Result<(), String> {
        for (name, regex) in &self.extracts {
            for groups in regex.captures_iter(line) {
                let text =
                    groups.iter().skip(1).flatten().next().map_or(&groups[0], |it| it.as_bytes());
                let number = String::from_utf8_lossy(text).trim().parse().ok();
                let number = number.filter(|number: &f64| number.is_finite());
                keep(
                    name,
                    number.ok_or_else(|| {
                        format!(
                            "`extract` found `{}` for `{name}`, which is not a number",
                            quote(text)
                        )
                    })?,
                )?;
            }
        }
        Ok(())
    }
}
