//! What the supervisor does with each message about a program, and which of them are failures.

use paddlebench_control::{Call, Chunk, Ending, FromProgram, Phase, Reply, Stream, ToProgram};
use paddlebench_lab::Error;
use paddlebench_netcode::{HostId, Time};
use paddlebench_results::InvalidReason;
use paddlebench_scenario::{Ready, RunMode, shorten, units};
use rustix::process::Signal;

use super::instance::{Instance, State};
use super::supervisor::{EXIT_TIMEOUT, ProgramSupervisor, describe_start_failure};
use crate::error::TrialError;
use crate::hosts::Hosts;
use crate::programs::output::ProgramError;
use crate::records::Records;

impl ProgramSupervisor<'_> {
    /// Handles any record. One about an earlier trial's program is dropped.
    pub(crate) fn handle(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        records: &mut Records,
        host: HostId,
        record: Reply,
    ) -> Result<(), TrialError> {
        if let Reply::Usage(samples) = &record {
            self.check_for_starvation(samples, records)?;
        }
        let Reply::Program(number, message) = record else {
            return Ok(records.add(host, record)?);
        };
        let Ok(index) = self.instances.binary_search_by_key(&number, |it| it.number) else {
            return Ok(());
        };
        self.handle_message(hosts, records, index, message)
    }

    /// The error for a program's `fault`, with what it last said and the path of its log.
    pub(super) fn error(&mut self, index: usize, fault: &str) -> TrialError {
        let reader = &mut self.recorder.readers[index];
        reader.close(None).err().unwrap_or_else(|| reader.error_with_last_line(fault)).into()
    }

    fn handle_output(
        &mut self,
        index: usize,
        chunk: &Chunk,
        records: &mut Records,
    ) -> Result<(), TrialError> {
        if !self.instances[index].program.is_plain() {
            self.check_for_hang(index, chunk.read, records)?;
        }
        let instance = &mut self.instances[index];
        instance.activity.note(chunk);
        self.recorder.handle_output(index, phase_of(instance, records), chunk)?;
        let is_late = instance.exited.unwrap_or(chunk.read) > records.window(instance.host).end;
        if instance.runs_until_exit() && instance.state == State::Launched && is_late {
            let limit = units::show_time(self.trial.longest_window());
            return Err(self.error(
                index,
                &format!("it had not exited after {limit}, the limit that `duration` sets"),
            ));
        }
        Ok(())
    }

    fn handle_message(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        records: &mut Records,
        index: usize,
        message: FromProgram,
    ) -> Result<(), TrialError> {
        let instance = &mut self.instances[index];
        let (host, window) = (instance.host, records.window(instance.host));
        let seconds_in = |time: Time| window.offset(time).0 as f64 / 1e9;
        match message {
            FromProgram::Output(chunks) => {
                for chunk in &chunks {
                    self.handle_output(index, chunk, records)?;
                }
                self.instances[index]
                    .acknowledge(hosts, chunks.iter().map(|chunk| chunk.bytes.len()).sum());
                self.recorder.match_deliveries(&mut records.aggregator)?;
            }
            FromProgram::Ended(ending) => self.handle_end(index, ending, records)?,
            FromProgram::Taken(_) => {}
            // Reading on would blame the program for the lines that are missing.
            FromProgram::ReportsLost => {
                let host = self.trial.scenario.hosts.name(host).to_owned();
                return Err(TrialError::Overloaded(InvalidReason::ReportsLost(host)));
            }
            FromProgram::Started(at) => {
                if instance.runs_until_exit() {
                    instance.tell(hosts, ToProgram::EndOfInput);
                }
                if *instance.started.get_or_insert(at) == at && instance.state != State::Killed {
                    return Ok(());
                }
                instance.restarts += 1;
                instance.state = State::Launched;
                instance.activity.note_restart(at);
                self.recorder.readers[index]
                    .note(&format!("restarted at {:.3} s", seconds_in(at)))?;
                self.recorder.set_dead(index, false);
                if !instance.program.is_plain() {
                    instance.tell(hosts, ToProgram::Input(self.start_lines[&host].clone().into()));
                }
            }
            FromProgram::Killed { is_restarting } => {
                instance.state = if is_restarting { State::Launched } else { State::Killed };
                self.recorder.readers[index].close(None)?;
                self.recorder.readers[index].note("killed by the schedule")?;
                self.recorder.set_dead(index, true);
            }
            FromProgram::Ready => instance.is_ready = true,
            FromProgram::Exited(at) => instance.exited = Some(at),
            FromProgram::Call(call) if instance.makes_calls() => {
                records.aggregator.add_call(host, instance.program.role_name(), window, &call)?;
                // What the warm-up's last calls print is no total of the trial's.
                let phase = Some(window.phase(call.due)).filter(|it| *it != Phase::Drain);
                self.recorder.handle_call(
                    index,
                    phase.unwrap_or(Phase::Warmup),
                    &call,
                    seconds_in(call.due),
                )?;
            }
            FromProgram::Call(mut probe) => {
                probe.output = probe
                    .output
                    .map(|it| self.recorder.readers[index].without_secrets(&it).into_owned());
                instance.probe_error = Some(describe_probe(&probe));
            }
        }
        Ok(())
    }

    fn handle_end(
        &mut self,
        index: usize,
        ending: Ending,
        records: &Records,
    ) -> Result<(), TrialError> {
        let instance = &mut self.instances[index];
        let (now, phase) = (instance.activity.now, phase_of(instance, records));
        instance.state = State::Ended;
        self.recorder.readers[index]
            .close((!matches!(ending, Ending::Signal(_))).then_some(phase))?;
        let end = instance.activity.window.as_ref().map(|window| window.end);
        let is_over = end.is_some_and(|end| now + 2 * self.trial.tick_rate().period() >= end);
        self.check_exit(index, ending, is_over)?;
        // Advance its time, so that the drain does not wait for output that cannot come.
        let silence = Chunk {
            read: end.unwrap_or(now).max(now) + EXIT_TIMEOUT,
            stream: Stream::Stdout,
            bytes: Vec::new(),
        };
        Ok(self.recorder.handle_output(index, phase, &silence)?)
    }

    fn check_exit(
        &mut self,
        index: usize,
        ending: Ending,
        is_over: bool,
    ) -> Result<(), TrialError> {
        let Instance { host, program, .. } = self.instances[index];
        let crashes = [Signal::SEGV, Signal::ABORT, Signal::BUS, Signal::ILL, Signal::FPE]
            .map(Signal::as_raw);
        // A server for one client may well exit a moment before that client does.
        let may_end =
            program.is_plain() && self.trial.point.runs_until_exit() && self.is_ready(index);
        // As under Compose, a service that nothing depends on may do its work and exit.
        let is_a_job = match program.mode {
            RunMode::Service(Ready::Healthy) => !self.trial.point.is_server(program),
            ref mode => *mode == RunMode::Service(Ready::Exit),
        };
        let fault = match ending {
            Ending::NotStarted { not_found, cause } => {
                let host = self.trial.scenario.hosts.name(host).to_owned();
                let cause =
                    describe_start_failure(
                        &String::from_utf8_lossy(&self.recorder.readers[index].without_secrets(
                            self.instances[index].job.command[0].as_encoded_bytes(),
                        )),
                        not_found,
                        &cause,
                    );
                return Err(Error::Refused { host, cause }.into());
            }
            Ending::Signal(signal) if crashes.contains(&signal) || !self.is_stopped => {
                format!("it was killed by signal {signal}")
            }
            // Its peers are being stopped too, which it may treat as an error.
            _ if self.is_stopped => return Ok(()),
            Ending::Code(0) if is_a_job => {
                self.instances[index].is_ready = true;
                return Ok(());
            }
            Ending::Code(0) if is_over || may_end || program.mode.is_timed() => return Ok(()),
            Ending::Code(0) if program.is_plain() => {
                "it exited before the window's end (a server must \
                stay in the foreground, and a program that ends by itself needs `until: exit`)"
                    .to_owned()
            }
            Ending::Code(0) => "it exited before the window's end".to_owned(),
            Ending::Code(code) | Ending::Signal(code) => format!("it exited with code {code}"),
        };
        Err(self.error(index, &fault))
    }

    /// A hang fails the trial, which still runs to the end of its window and keeps its figures.
    fn check_for_hang(
        &mut self,
        index: usize,
        now: Time,
        records: &mut Records,
    ) -> Result<(), TrialError> {
        let Instance { program, state, ref activity, .. } = self.instances[index];
        // A server that only relays has nothing to report.
        let is_watched = || program.role.is_none() || self.recorder.has_reported(index);
        if self.has_hung
            || self.is_stopped
            || state == State::Killed
            || !self.hang_rule.is_hung(activity, now, || self.recorder.is_awaited(index))
            || !is_watched()
        {
            return Ok(());
        }
        self.has_hung = true;
        let limit = units::show_time(self.hang_rule.timeout);
        let fault = format!("it hung, writing nothing for `hang_timeout` ({limit})");
        match self.recorder.readers[index].error_with_last_line(&fault) {
            ProgramError::Program(fault) => records.aggregator.fail_program(fault),
            error => return Err(error.into()),
        }
        Ok(())
    }
}

/// The part of the trial that a program's latest output belongs to. All that a program writes until
/// it exits is of the window, even if it is read a moment after.
fn phase_of(instance: &Instance, records: &Records) -> Phase {
    if instance.runs_until_exit() {
        Phase::Window(Default::default())
    } else {
        records.window(instance.host).phase(instance.activity.now)
    }
}

fn describe_probe(Call { error, output, .. }: &Call) -> String {
    let output = String::from_utf8_lossy(&output.join(&b'\n')).into_owned();
    let said =
        output.trim().lines().last().map(|line| format!(", saying `{}`", shorten(line, 160)));
    error.clone().unwrap_or_default() + &said.unwrap_or_default()
}
