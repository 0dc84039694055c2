//! Reads the output of one role on one host: it splits lines, parses report lines, matches patterns
//! and keeps the log.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use paddlebench_control::{Call, Chunk, Phase, Stream};
use paddlebench_model::HostId;
use paddlebench_netcode::Time;
use paddlebench_results::CustomMetrics;
use paddlebench_results::folder::program_file_name;
use paddlebench_scenario::{Program, Scenario, Service, Trial};
use regex::bytes::Regex;

use super::line::ReportLine;
use super::log::Log;
use super::patterns::Patterns;

pub(super) const MAX_LINE: usize = 64 << 10;
/// How many bytes a program that reports may write at first, and then each second: to its log, and
/// as report lines.
const LOG_RATE: (u64, u64) = (16 << 20, 64 << 10);
const REPORT_RATE: (u64, u64) = (16 << 20, 8 << 20);
/// A plain program may write any amount, but its log ends here.
const PLAIN_LOG_LIMIT: u64 = 64 << 20;
const MAX_QUOTED_CHARS: usize = 160;

/// Why the output of a user's program cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    /// The program misbehaved, as the text says.
    #[error("{0}")]
    Program(String),
    /// Its log or the trial's records could not be written.
    #[error(transparent)]
    Disk(#[from] io::Error),
}

/// Which line of which stream one is.
#[derive(Clone, Copy)]
pub(super) struct LineNumber(Stream, u64);

impl std::fmt::Display for LineNumber {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "line {} of its {}",
            self.1,
            if self.0 == Stream::Reports { "reports" } else { "output" }
        )
    }
}

type Reports = Vec<(LineNumber, ReportLine)>;

pub(crate) struct OutputReader<'a> {
    pub(super) host: HostId,
    /// Such as "`server` on db".
    title: String,
    is_plain: bool,
    log: Log,
    patterns: Patterns<'a>,
    pub(crate) samples: CustomMetrics,
    /// What it logged in the window, for the timeline.
    pub(super) window_lines: paddlebench_results::LogLines,
    pub(super) program: &'a Program,
    /// By stream: the unfinished last line, the last one that was not blank, and how many are complete.
    unfinished: [Vec<u8>; 3],
    last_lines: [Vec<u8>; 3],
    lines: [u64; 3],
    /// Whether it reports on stdout. Until then, a line there that only resembles a report is for the log,
    /// and the first such is kept in case the program never gets ready.
    reports_on_stdout: bool,
    near_miss: Option<String>,
    /// Matches the values that must not be shown.
    secrets: Option<Regex>,
    first_read: Option<Time>,
    last_read: Time,
    reported: u64,
}

impl<'a> OutputReader<'a> {
    /// The log goes into the results `folder`.
    pub(super) fn new(
        trial: &Trial<'a>,
        host: HostId,
        program: &'a Program,
        folder: &Path,
    ) -> Self {
        let (host_name, is_plain) = (trial.scenario.hosts.name(host), program.is_plain());
        let file = program_file_name(trial, host, program);
        let title = match program.role.as_ref().filter(|_| is_plain) {
            Some(role) => format!("`{role}` on {host_name}"),
            None => format!("the program on {host_name}"),
        };
        let samples = CustomMetrics::on(host);
        let (log, patterns) =
            (Log::new(folder, trial, &file), Patterns::new(program, trial.scenario));
        let (unfinished, last_lines, lines, first_read, last_read, reported) = Default::default();
        Self {
            host,
            title,
            is_plain,
            log,
            patterns,
            samples,
            window_lines: Default::default(),
            program,
            unfinished,
            last_lines,
            lines,
            reports_on_stdout: false,
            near_miss: None,
            secrets: None,
            first_read,
            last_read,
            reported,
        }
    }

    /// Keeps these values out of its log, and out of all that is quoted from it.
    pub(crate) fn hide(&mut self, secrets: &BTreeSet<&String>) {
        // Of two that start alike, the longer must match.
        let patterns = Vec::from_iter(secrets.iter().rev().map(|it| regex::escape(it)));
        let mut builder = regex::bytes::RegexBuilder::new(&patterns.join("|"));
        self.secrets = (!secrets.is_empty())
            .then(|| builder.size_limit(usize::MAX).build().expect("they are escaped"));
    }

    pub(crate) fn without_secrets<'t>(&self, text: &'t [u8]) -> std::borrow::Cow<'t, [u8]> {
        self.secrets
            .as_ref()
            .map_or(text.into(), |it| it.replace_all(text, Service::HIDDEN.as_bytes()))
    }

    /// Takes the sample of each `extract` that reads a file. `file` gives that by its position.
    pub(crate) fn read_summaries<'f>(
        &mut self,
        scenario: &Scenario,
        file: impl Fn(usize) -> Option<&'f [u8]>,
    ) -> Result<(), ProgramError> {
        for (position, (name, extract, path, pointer)) in self.program.summaries().enumerate() {
            let fault =
                |why: &str| self.error(&format!("`extract` needs {path} for `{name}`, {why}"));
            let bytes = file(position).ok_or_else(|| fault("which it did not write"))?;
            let summary: serde_json::Value = serde_json::from_slice(bytes)
                .map_err(|error| fault(&format!("which is not JSON ({error})")))?;
            let found = summary.pointer(pointer).filter(|it| !it.is_null());
            let number = found.map_or(extract.default, |it| {
                it.as_f64().or(it.as_str().and_then(|it| it.parse().ok()))
            });
            let number = number
                .filter(|it| it.is_finite())
                .ok_or_else(|| fault(&format!("which has no number at `{pointer}`")))?;
            // A scenario has no more names than the limit.
            let _ = self.samples.add(
                name,
                number * scenario.stored_unit(self.program, name).1,
                Phase::Drain,
                self.last_read,
            );
        }
        Ok(())
    }

    /// Whether its `ready: { log }` has matched.
    pub(crate) fn has_seen_ready(&self) -> bool {
        self.patterns.has_seen_ready()
    }

    /// Handles output of this part of the trial. Returns its report lines.
    pub(super) fn read(&mut self, phase: Phase, chunk: &Chunk) -> Result<Reports, ProgramError> {
        let (started, stream, is_plain) = (
            *self.first_read.get_or_insert(chunk.read),
            chunk.stream as usize,
            self.is_plain && chunk.stream != Stream::Reports,
        );
        self.last_read = chunk.read;
        self.samples.note_time(phase, chunk.read);
        // A carriage return ends a plain program's line too, since progress meters use it.
        let is_end = |byte: &u8| *byte == b'\n' || (is_plain && *byte == b'\r');
        let mut text = std::mem::take(&mut self.unfinished[stream]);
        text.extend(&chunk.bytes);
        let (mut reports, mut logged, mut fault) = (Vec::new(), Vec::new(), None);
        for line in text.split_inclusive(is_end) {
            if !line.last().is_some_and(is_end) && line.len() < MAX_LINE {
                // A prompt has no line end.
                if chunk.stream != Stream::Reports {
                    self.patterns.look_for_ready(line);
                }
                self.unfinished[stream] = line.to_vec();
                break;
            }
            let number = LineNumber(chunk.stream, self.lines[stream] + 1);
            self.lines[stream] += u64::from(line.ends_with(b"\n"));
            if chunk.stream != Stream::Reports {
                fault = fault.or(self.end_line(stream, line, Some(phase)).err());
            }
            match self.parse(number, line, started) {
                Ok(Some(report)) => {
                    self.reported += line.len() as u64;
                    reports.push((number, report));
                    continue;
                }
                Ok(None) => {}
                Err(why) => fault = fault.or(Some(why)),
            }
            logged.extend(line);
            if let Phase::Window(_) = phase {
                self.window_lines.add(chunk.read, &without_colours(&self.without_secrets(line)));
            }
        }
        self.write(if self.logs_at_once() && is_plain { &chunk.bytes } else { &logged })?;
        match fault.or_else(|| self.flood(chunk.read.since(started))) {
            Some(fault) => Err(self.error(&fault)),
            None => Ok(reports),
        }
    }

    /// `None` for a line that is only for the log.
    fn parse(
        &mut self,
        number: LineNumber,
        line: &[u8],
        started: Time,
    ) -> Result<Option<ReportLine>, String> {
        let parse = || ReportLine::parse(line, started, self.last_read);
        let place = |why: String| format!("{number} {why}: {}", quote(line));
        match number.0 {
            Stream::Reports if !line.trim_ascii().is_empty() => {
                parse().and_then(|it| it.ok_or("is no report".to_owned())).map(Some).map_err(place)
            }
            Stream::Stdout if ReportLine::resembles(line) => match parse().map_err(place) {
                Err(why) if !self.reports_on_stdout => {
                    self.near_miss.get_or_insert(why);
                    Ok(None)
                }
                outcome => outcome.inspect(|report| {
                    self.reports_on_stdout |= match report {
                        Some(ReportLine::Ready | ReportLine::Number { .. }) => !self.is_plain,
                        other => other.is_some(),
                    }
                }),
            },
            _ => Ok(None),
        }
    }

    /// Call it when a process has ended. Its unfinished lines are samples of `phase`. Give `None` if
    /// it was killed, since they may then hold half a number.
    pub(crate) fn close(&mut self, phase: Option<Phase>) -> Result<(), ProgramError> {
        let [stdout, stderr, _] = std::mem::take(&mut self.unfinished);
        for (stream, line) in [stdout, stderr].into_iter().enumerate() {
            if !self.logs_at_once() {
                self.write(&line)?;
            }
            self.end_line(stream, &line, phase).map_err(|fault| self.error(&fault))?;
        }
        Ok(())
    }

    /// Logs a call's output. Only a call that succeeded has samples, or reports on stdout.
    pub(super) fn read_call(
        &mut self,
        phase: Phase,
        call: &Call,
        due_s: f64,
    ) -> Result<Reports, ProgramError> {
        let mut reports = Vec::new();
        if let Some(error) = &call.error {
            self.write(&call.output.concat())?;
            self.note(&format!("the call that was due at {due_s:.3} s {error}"))?;
        } else {
            for (bytes, stream) in call.output.iter().cloned().zip([Stream::Stdout, Stream::Stderr])
            {
                reports.extend(self.read(phase, &Chunk { read: call.ended, stream, bytes })?);
            }
            self.close(Some(phase))?;
        }
        if let Phase::Window(_) = phase {
            self.samples.end_call(self.patterns.defaults(), call.error.is_some(), call.is_cut);
        }
        Ok(reports)
    }

    /// Adds a line of the harness's own to a plain program's log.
    pub(crate) fn note(&mut self, text: &str) -> io::Result<()> {
        if self.is_plain {
            self.write(format!("[paddlebench] {text}\n").as_bytes())
        } else {
            Ok(())
        }
    }

    /// The error for the program's `fault`, with the path of its log.
    pub(super) fn error(&self, fault: &str) -> ProgramError {
        let fault = String::from_utf8_lossy(&self.without_secrets(fault.as_bytes())).into_owned();
        ProgramError::Program(format!("{} failed: {fault}{}", self.title, self.log.reference()))
    }

    /// The same, with how far the program had come.
    pub(crate) fn error_with_last_line(&self, fault: &str) -> ProgramError {
        let said = |lines: &[Vec<u8>], words: &str| {
            let line = lines.iter().rfind(|line| !line.is_empty());
            line.map(|line| format!(", {words} `{}`", quote(line))).unwrap_or_default()
        };
        self.error(&if self.is_plain {
            format!("{fault}{}", said(&self.last_lines, "last saying"))
        } else {
            let near_miss =
                self.near_miss.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
            format!(
                "{fault} after line {} of its output{}{near_miss}",
                self.lines[0],
                said(&self.last_lines[1..], "saying")
            )
        })
    }

    fn end_line(&mut self, stream: usize, line: &[u8], phase: Option<Phase>) -> Result<(), String> {
        let line = without_colours(line);
        for piece in
            line.split(|byte| b"\r\n".contains(byte)).filter(|it| !it.trim_ascii().is_empty())
        {
            self.last_lines[stream] = self.without_secrets(piece).into_owned();
            self.patterns.look_for_ready(piece);
            if let Some(phase) = phase {
                // A scenario has no more names than the limit.
                self.patterns.extract(piece, |name, value| {
                    drop(self.samples.add(name, value, phase, self.last_read))
                })?;
            }
        }
        Ok(())
    }

    /// Otherwise it logs whole lines, so that it can leave out reports and secrets.
    fn logs_at_once(&self) -> bool {
        self.is_plain && self.secrets.is_none()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let bytes = &*self.without_secrets(bytes);
        let is_full = |log: &Log| self.is_plain && log.written >= PLAIN_LOG_LIMIT;
        if !is_full(&self.log) {
            self.log.write(bytes)?;
            if is_full(&self.log) {
                self.log.write(
                    format!("\n[paddlebench] the log ends at {} MiB\n", PLAIN_LOG_LIMIT >> 20)
                        .as_bytes(),
                )?;
            }
        }
        Ok(())
    }

    fn flood(&self, running: Duration) -> Option<String> {
        let is_over = |bytes, (at_once, each_second): (u64, u64)| {
            bytes > at_once + each_second * running.as_secs()
        };
        ((!self.is_plain && is_over(self.log.written, LOG_RATE))
            || is_over(self.reported, REPORT_RATE))
        .then(|| {
            let mebibytes = (self.log.written + self.reported) >> 20;
            format!(
                "it flooded its output with {mebibytes} MiB in {} s, by line {}",
                running.as_secs() + 1,
                self.lines[0] + self.lines[2]
            )
        })
    }
}

/// A program that sees a terminal may colour its output.
fn without_colours(line: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("it is valid"));
    if line.contains(&0x1b) { ESCAPE.replace_all(line, b"") } else { line.into() }
}

/// A line, shortened and made safe for a terminal and for a CSV cell.
pub(super) fn quote(line: &[u8]) -> String {
    paddlebench_scenario::shorten(&String::from_utf8_lossy(line.trim_ascii()), MAX_QUOTED_CHARS)
}
