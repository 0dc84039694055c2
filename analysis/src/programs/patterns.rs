//! Matches a program's `extract` and its `ready: { log }` against each line of its output.

use paddlebench_scenario::Program;
use paddlebench_scenario::internal::{Ready, RunMode};
use regex::bytes::Regex;

use super::output::{MAX_LINE, quote};

pub(super) struct LineMatcher<'a> {
    extracts: Vec<(&'a str, Regex)>,
    /// `None` once it has matched.
    ready: Option<Regex>,
    /// The unfinished last line of stdout, and of stderr.
    unfinished: [Vec<u8>; 2],
    /// The last line that was not blank, of stdout and of stderr.
    last_lines: [Vec<u8>; 2],
}

/// Custom metrics' names and values.
pub(super) type Found<'a> = Vec<(&'a str, f64)>;

impl<'a> LineMatcher<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        let compile = |pattern: &str| Regex::new(pattern).expect("the scenario was validated");
        let extracts = program.extract.iter().map(|(name, it)| (&name[..], compile(&it.regex)));
        let ready = match &program.mode {
            RunMode::Service(Ready::Log(pattern)) => Some(compile(pattern)),
            _ => None,
        };
        let (unfinished, last_lines) = Default::default();
        Self { extracts: extracts.collect(), ready, unfinished, last_lines }
    }

    pub(super) fn has_seen_ready(&self) -> bool {
        self.ready.is_none()
    }

    /// Its last line, from stderr if it wrote any there.
    pub(super) fn last_line(&self) -> Option<String> {
        self.last_lines.iter().rfind(|line| !line.is_empty()).map(|line| quote(line))
    }

    /// A carriage return ends a line too, since progress meters use it.
    pub(super) fn read(&mut self, is_error: bool, bytes: &[u8]) -> Result<Found<'a>, String> {
        let (stream, mut found) = (usize::from(is_error), Vec::new());
        let is_end = |byte: &u8| b"\r\n".contains(byte);
        for piece in bytes.split_inclusive(is_end) {
            self.unfinished[stream].extend(piece.iter().filter(|byte| !is_end(byte)));
            if piece.last().is_some_and(is_end) || self.unfinished[stream].len() >= MAX_LINE {
                self.end_line(stream, &mut found)?;
            }
        }
        // A prompt has no line end.
        self.ready.take_if(|ready| ready.is_match(&self.unfinished[stream]));
        Ok(found)
    }

    /// For a process that has ended. If it was killed, its last lines may hold half a number.
    pub(super) fn close(&mut self, was_killed: bool) -> Result<Found<'a>, String> {
        let mut found = Vec::new();
        let ended = (0..2).try_for_each(|stream| self.end_line(stream, &mut found));
        if was_killed { Ok(Vec::new()) } else { ended.map(|()| found) }
    }

    fn end_line(&mut self, stream: usize, found: &mut Found<'a>) -> Result<(), String> {
        let line = std::mem::take(&mut self.unfinished[stream]);
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        self.ready.take_if(|ready| ready.is_match(&line));
        for (name, regex) in &self.extracts {
            for groups in regex.captures_iter(&line) {
                let text =
                    groups.iter().skip(1).flatten().next().map_or(&groups[0], |it| it.as_bytes());
                let number = String::from_utf8_lossy(text).trim().parse().ok();
                let number = number.filter(|number: &f64| number.is_finite()).ok_or_else(|| {
                    format!("`extract` found `{}` for `{name}`, which is not a number", quote(text))
                })?;
                found.push((name, number));
            }
        }
        self.last_lines[stream] = line;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use paddlebench_scenario::Scenario;
    use proptest::prelude::*;

    use super::*;

    fn scenario() -> Scenario {
        let text = r"{ hosts: 2, networks: { n: {} }, workloads: { protocol: command, command: x,
            ready: { log: '^ready$' }, extract: { ms: 't=(\S+)|in (\d+) ms', all: '^-?\d+$' } } }";
        Scenario::from_yaml(text).unwrap()
    }

    #[test]
    fn a_match_that_is_no_number_is_an_error_and_a_cut_line_is_no_sample() {
        let scenario = scenario();
        let mut matcher = LineMatcher::new(&scenario.points[0].programs()[0]);
        assert!(matcher.read(false, b"t=1,234\n").unwrap_err().contains("`1,234` for `ms`"));
        assert_eq!(matcher.read(false, b"t=12"), Ok(Vec::new()));
        assert_eq!(matcher.close(true), Ok(Vec::new()));
        assert!(!matcher.has_seen_ready());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_match_counts_however_the_output_is_split(size in 1..40usize) {
            let scenario = scenario();
            let (mut matcher, mut found) = (LineMatcher::new(&scenario.points[0].programs()[0]), Vec::new());
            for piece in b"t=1.5 t=2e1\r\n\xff in 30 ms\rready\n-4".chunks(size) {
                found.extend(matcher.read(false, piece).unwrap());
                found.extend(matcher.read(true, b"noise ").unwrap());
            }
            found.extend(matcher.close(false).unwrap());
            prop_assert_eq!(found, [("ms", 1.5), ("ms", 20.0), ("ms", 30.0), ("all", -4.0)]);
            prop_assert!(matcher.has_seen_ready());
        }
    }
}
