//! Splits one program's output into lines. Report lines are parsed, and the rest go to its log.

use std::io;
use std::time::Duration;

use paddlebench_netcode::Time;

use super::line::ReportLine;
use super::log::Log;

pub(super) const MAX_LINE: usize = 64 << 10;
/// How many bytes a program may write at first, and then each second: to its log, and as report
/// lines.
const LOG_LIMIT: (u64, u64) = (16 << 20, 64 << 10);
const REPORT_LIMIT: (u64, u64) = (16 << 20, 8 << 20);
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

pub(super) struct ProgramOutput {
    pub(super) log: Log,
    /// The unfinished last line of stdout, and of stderr.
    unfinished: [Vec<u8>; 2],
    /// The number of complete lines on stdout.
    pub(super) lines: u64,
    pub(super) stderr_tail: String,
    first_read: Option<Time>,

    reported: u64,
}

impl ProgramOutput {
    pub(super) fn new(log: Log) -> Self {
        let (unfinished, lines, stderr_tail, first_read, reported) = Default::default();
        Self { log, unfinished, lines, stderr_tail, first_read, reported }
    }

    /// Returns the report lines in this output, each with its line number.
    pub(super) fn read(
        &mut self,
        read: Time,
        is_error: bool,
        bytes: &[u8],
    ) -> Result<Vec<(u64, ReportLine)>, ProgramError> {
        let started = *self.first_read.get_or_insert(read);
        let mut text = std::mem::take(&mut self.unfinished[usize::from(is_error)]);
        text.extend(bytes);
        let (mut reports, mut logged, mut fault) = (Vec::new(), Vec::new(), None);
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            let is_whole = line.ends_with(b"\n");
            if !is_whole && line.len() < MAX_LINE {
                self.unfinished[usize::from(is_error)] = line.to_vec();
                break;
            }
            let number = self.lines + 1;
            self.lines += u64::from(is_whole && !is_error);
            match if is_error { Ok(None) } else { ReportLine::parse(line, started, read) } {
                Ok(Some(report)) => {
                    self.reported += line.len() as u64;
                    reports.push((number, report));
                    continue;
                }
                Ok(None) if is_error && !line.trim_ascii().is_empty() => {
                    self.stderr_tail = quote(line)
                }
                Ok(None) => {}
                Err(why) => {
                    _ = fault.get_or_insert(format!(
                        "line {number} of its output {why}: {}",
                        quote(line)
                    ))
                }
            }
            logged.extend(line);
        }
        self.log.write(&logged)?;
        match fault.or_else(|| self.flood(read.since(started))) {
            Some(fault) => Err(ProgramError::Program(fault)),
            None => Ok(reports),
        }
    }

    /// Logs what is left. An unfinished last line is not parsed, since our own signal may have cut
    /// it short.
    pub(super) fn close(&mut self) -> io::Result<()> {
        let [output, errors] = std::mem::take(&mut self.unfinished);
        if !errors.trim_ascii().is_empty() {
            self.stderr_tail = quote(&errors);
        }
        self.log.write(&[output, errors].concat())
    }

    fn flood(&self, running: Duration) -> Option<String> {
        let is_over = |bytes, (at_once, each_second): (u64, u64)| {
            bytes > at_once + each_second * running.as_secs()
        };
        (is_over(self.log.written, LOG_LIMIT) || is_over(self.reported, REPORT_LIMIT)).then(|| {
            let mebibytes = (self.log.written + self.reported) >> 20;
            format!(
                "it flooded its output with {mebibytes} MiB in {} s, by line {}",
                running.as_secs() + 1,
                self.lines
            )
        })
    }
}

/// A line, shortened and made safe for a terminal and for a CSV cell.
pub(super) fn quote(line: &[u8]) -> String {
    paddlebench_scenario::shorten(&String::from_utf8_lossy(line.trim_ascii()), MAX_QUOTED_CHARS)
}
