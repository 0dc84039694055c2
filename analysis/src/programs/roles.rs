//! What is read from any program's output, whether or not it reports in JSON lines.

use std::path::Path;

use paddlebench_control::internal::Phase;
use paddlebench_control::internal::job::Call;
use paddlebench_netcode::HostId;
use paddlebench_scenario::{Program, Trial};

use super::ProgramError;
use super::log::Log;
use super::patterns::{Found, LineMatcher};
use crate::TrialAggregator;
use crate::custom::CustomMetrics;
use crate::folder::unique_file_name;

/// A plain program may write any amount, but its log ends here.
const LOG_LIMIT: u64 = 64 << 20;

/// Reads the output of one role on one host.
pub struct RoleOutput<'a> {
    /// Such as "`server` on db".
    title: String,
    matcher: LineMatcher<'a>,
    /// `None` for a program that reports in JSON lines, whose log its recorder keeps.
    log: Option<Log>,
    samples: CustomMetrics,
}

impl<'a> RoleOutput<'a> {
    /// A plain program's log goes into the results `folder`.
    pub fn new(trial: &Trial, host: HostId, program: &'a Program, folder: &Path) -> Self {
        let host_name = trial.scenario.hosts.name(host);
        let mut file = unique_file_name(host_name, host.index());
        let mut title = format!("the program on {host_name}");
        if let Some(role) = &program.role {
            let position = trial.point.programs().iter().position(|it| it == program);
            file = format!("{file}.{}", unique_file_name(role, position.unwrap_or(0)));
            title = format!("`{role}` on {host_name}");
        }
        let mut samples = CustomMetrics::default();
        program.extract.keys().for_each(|name| samples.expect(name));
        let log = program.is_plain().then(|| Log::new(folder, trial, &file));
        Self { title, matcher: LineMatcher::new(program), log, samples }
    }

    /// Whether its `ready: { log }` has matched.
    pub fn has_seen_ready(&self) -> bool {
        self.matcher.has_seen_ready()
    }

    /// Handles output that was written in this part of the trial.
    pub fn read(&mut self, phase: Phase, is_error: bool, bytes: &[u8]) -> Result<(), ProgramError> {
        self.write(bytes)?;
        let found = self.matcher.read(is_error, bytes);
        self.keep(found, phase)
    }

    /// Call it when a process has ended.
    pub fn close(&mut self, phase: Phase, was_killed: bool) -> Result<(), ProgramError> {
        let found = self.matcher.close(was_killed);
        self.keep(found, phase)
    }

    /// Logs a call's output. Only a call that succeeded has samples.
    pub fn read_call(&mut self, phase: Phase, call: &Call, due_s: f64) -> Result<(), ProgramError> {
        let Some(error) = &call.error else {
            self.read(phase, false, &call.output[0])?;
            self.read(phase, true, &call.output[1])?;
            return self.close(phase, false);
        };
        self.write(&call.output.concat())?;
        self.note(&format!("the call that was due at {due_s:.3} s {error}"))
    }

    /// Adds a line of the harness's own to the log.
    pub fn note(&mut self, text: &str) -> Result<(), ProgramError> {
        self.write(format!("[paddlebench] {text}\n").as_bytes())
    }

    /// The error for the program's `fault`, with its last line and the path of its log.
    pub fn error(&self, fault: &str) -> ProgramError {
        let said = self.matcher.last_line().map(|line| format!(", last saying `{line}`"));
        let log = self.log.as_ref().map(Log::reference);
        let [said, log] = [said, log].map(Option::unwrap_or_default);
        ProgramError::Program(format!("{} failed: {fault}{said}{log}", self.title))
    }

    /// Adds its samples to the trial's.
    pub fn finish(self, aggregator: &mut TrialAggregator) {
        aggregator.custom_metrics.merge(self.samples);
    }

    fn keep(&mut self, found: Result<Found, String>, phase: Phase) -> Result<(), ProgramError> {
        let add = |(name, value): (&str, f64)| self.samples.add(name.to_owned(), value, phase);
        let kept = found.and_then(|found| found.into_iter().try_for_each(add));
        kept.map_err(|fault| self.error(&fault))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), ProgramError> {
        let Some(log) = self.log.as_mut().filter(|log| log.written < LOG_LIMIT) else {
            return Ok(());
        };
        log.write(bytes)?;
        if log.written >= LOG_LIMIT {
            log.write(
                format!("\n[paddlebench] the log ends at {} MiB\n", LOG_LIMIT >> 20).as_bytes(),
            )?;
        }
        Ok(())
    }
}
