//! Matches a program's `extract` and its `ready: { log }` against a line of its output.

use paddlebench_model::{Dimension, Scale};
use paddlebench_scenario::{Program, Ready, RunMode, Scenario};
use regex::bytes::Regex;

use super::number::{self, Printed};
use super::reader::quote;

pub(super) struct Patterns<'a> {
    extracts: Vec<Extractor<'a>>,
    /// `None` once it has matched.
    ready: Option<Regex>,
}

struct Extractor<'a> {
    name: &'a str,
    regex: Regex,
    unit: Option<&'a str>,
    /// Converts from that unit to the one in which samples are stored.
    scale: f64,
    default: Option<f64>,
}

impl<'a> Patterns<'a> {
    pub(super) fn new(program: &'a Program, scenario: &'a Scenario) -> Self {
        let compile = |pattern: &str| Regex::new(pattern).expect("the scenario was validated");
        let extracts = program.extract.iter().filter_map(|(name, it)| {
            let paddlebench_scenario::ExtractSource::Regex(regex) = &it.source else { return None };
            let (stored, scale) = scenario.stored_unit(program, name);
            Some(Extractor {
                name,
                regex: compile(regex),
                unit: it.unit.as_deref().or(stored),
                scale,
                default: it.default,
            })
        });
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

    /// Each name, with its default.
    pub(super) fn defaults(&self) -> impl Iterator<Item = (&'a str, Option<f64>)> {
        self.extracts.iter().map(|it| (it.name, it.default.map(|value| value * it.scale)))
    }

    /// Passes each sample in the line to `keep`, with its name.
    pub(super) fn extract(
        &self,
        line: &[u8],
        mut keep: impl FnMut(&'a str, f64),
    ) -> Result<(), String> {
        for extractor @ Extractor { name, regex, .. } in &self.extracts {
            let mut previous = None;
            for groups in regex.captures_iter(line) {
                let whole = groups.get_match();
                let group = groups.iter().skip(1).flatten().next().unwrap_or(whole);
                let fault = |why: &str| {
                    format!(
                        "`extract` found `{}` for `{name}`, {why}, in `{}`",
                        quote(group.as_bytes()),
                        quote(line)
                    )
                };
                let printed = number::read(line, group.range(), whole.range()).map_err(fault)?;
                // `[0-9]+` matches `1.5` twice.
                if previous.replace(printed.start) != Some(printed.start) {
                    keep(
                        name,
                        extractor.scale * extractor.convert(&printed).map_err(|why| fault(&why))?,
                    );
                }
            }
        }
        Ok(())
    }
}

impl Extractor<'_> {
    fn convert(
        &self,
        &Printed { value, unit: printed, is_attached, .. }: &Printed,
    ) -> Result<f64, String> {
        let Some(printed) = printed else { return Ok(value) };
        let Some(own) = self.unit else {
            // The next run may print another unit, unless the regular expression insists on this one.
            let insists = Regex::new(&format!(r"\)(\\s| )?[*+?]?{}", regex::escape(printed)))
                .is_ok_and(|it| it.is_match(self.regex.as_str().as_bytes()));
            let is_plain = printed == "ms"
                || Scale::of(printed) == Some(Scale { dimension: Dimension::Rate, size: 1.0 });
            return if insists || is_plain {
                Ok(value)
            } else {
                Err(format!("which is in `{printed}`; give the `extract` a `unit`"))
            };
        };
        match Scale::factor(printed, own) {
            Some(factor) => Ok(value * factor),
            None if Scale::of(own).is_none() && !is_attached => Ok(value),
            None => Err(format!("which is in `{printed}` and not in `{own}`")),
        }
    }
}

#[test]
fn a_number_is_read_whole_and_in_its_printed_unit_or_refused() {
    let read = |regex: &str, unit, line: &str| {
        let extracts = vec![Extractor {
            name: "x",
            regex: Regex::new(regex).expect("it is valid"),
            unit,
            scale: 1.0,
            default: None,
        }];
        let mut values = Vec::new();
        Patterns { extracts, ready: None }
            .extract(line.as_bytes(), |_, value| values.push(value))
            .map(|()| values)
    };
    let (ms, number) = (Some("ms"), "x ([0-9.]+)");
    for (regex, unit, line, value) in [
        (number, ms, "x 1.45s", 1450.0),
        (number, ms, "x 250 µs", 0.25),
        (number, ms, "x 1.45  secs", 1450.0),
        (number, ms, "x 1.45 (s)", 1450.0),
        (number, ms, "x 1.45s 200.00ms", 1450.0),
        (number, ms, "12:30:45 x 5 100 200", 5.0),
        (r"([0-9.]+) ms", ms, "seq 1 204 ms", 204.0),
        (number, ms, "x 1m30s", 90_000.0),
        (r"x=(\S+)", ms, "x=1m30s y=2", 90_000.0),
        (number, ms, "x 40 min 3", 40.0),
        (number, ms, "x 40 requests", 40.0),
        (number, ms, "took x 40.", 40.0),
        (number, Some("Mbit/s"), "x 500 Kbits/sec", 0.5),
        (number, None, "x 6.5k", 6500.0),
        (number, None, "x 1.2e+03", 1200.0),
        (number, None, "x 1,000,000", 1e6),
        ("([0-9.]+) ms", ms, "p99 1,004.5 ms", 1004.5),
        ("([0-9.]+) s", None, "2 s", 2.0),
        ("[0-9]+", None, "is -1.5", -1.5),
        (",([0-9]+),", None, "1,234,5", 234.0),
    ] {
        assert_eq!(read(regex, unit, line), Ok(vec![value]), "{line}");
    }
    for (regex, unit, line, why) in [
        (number, ms, "x 1,004", "two ways"),
        (number, ms, "x 1.004,5", "two ways"),
        (number, ms, "x 1 min 30 s", "only a part"),
        (number, ms, "x 1m 30s", "only a part"),
        (number, ms, "x 0:01.45", "only a part"),
        (number, ms, "x 1 004 ms", "only a part"),
        (number, ms, "x 1_004 ms", "only a part"),
        (r"([0-9.]+)s", ms, "x 1m2.5s", "only a part"),
        (r"([0-9.]+)ms", ms, "x 1s 200ms", "only a part"),
        (r"([0-9.]+) ms", ms, "x 1 004 ms", "only a part"),
        (number, Some("/s"), "x 2.5s/it", "not in `/s`"),
        (number, ms, "x 1.2.3", "not a number"),
        (r"x (\S+)", ms, "x 12abc", "not a number"),
        (number, ms, "x 3MB", "not in `ms`"),
        (number, None, "x 1.45s", "a `unit`"),
    ] {
        assert!(read(regex, unit, line).is_err_and(|fault| fault.contains(why)), "{line}");
    }
}
