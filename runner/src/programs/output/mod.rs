//! Turns the output of the user's programs into a trial's records. Only a sender knows when a
//! message was due, so sends and deliveries are matched here, on the controller.

mod drain;
mod gaps;
mod line;
mod log;
mod messages;
mod number;
mod patterns;
mod progress;
mod reader;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::time::Duration;

use paddlebench_control::{Accounts, Chunk, Delivery, Phase, Sample, ScheduledEvents};
use paddlebench_model::Series;
use paddlebench_netcode::{HostId, InputId, Time};
use paddlebench_results::{Lowest, Pace, ProgramFacts, TrialAggregator};
use paddlebench_scenario::Trial;

pub(crate) use self::drain::waits_for_responses;
use self::line::ReportLine;
use self::messages::Messages;
use self::progress::SendProgress;
pub(crate) use self::reader::ProgramError;
use self::reader::{OutputReader, quote};

/// Slices that a host keeps open for late deliveries.
const OPEN_SLICES: u32 = 3;

/// Turns a time on the first host's clock into one on the second's.
pub(crate) type ToClock<'a> = Box<dyn Fn(HostId, HostId, Time) -> Time + 'a>;

/// Reads the output of the user's programs in one trial, and turns it into that trial's records.
pub struct ProgramRecorder<'a> {
    trial: &'a Trial<'a>,
    to_clock: ToClock<'a>,
    /// One for each role on each host, in the order of the point's instances.
    pub(super) readers: Vec<OutputReader<'a>>,
    /// Those that report in JSON lines.
    programs: BTreeMap<HostId, Program<'a>>,
    messages: Messages<'a>,
    /// Whether any program has reported a delivery.
    has_delivered: bool,
    /// The roles that deliver their own messages, and those that confirm them. A sample is then
    /// expected for every send of every host in that role.
    reported_series: BTreeSet<(Option<&'a str>, Series)>,
    /// The series that a budget bounds in this trial. The drain waits for them even before their
    /// first sample.
    budgeted_series: BTreeSet<Series>,
}

struct Program<'a> {
    role: Option<&'a str>,
    /// The position of its reader.
    reader: usize,
    accounts: Accounts,
    progress: SendProgress,
    pace: Pace,
    /// How many messages it has sent, and whether another host has delivered any.
    sent: u64,
    is_heard: bool,
    /// The time on its host up to which its output has been read.
    read_until: Time,
    least_round_trip_ns: Option<i64>,
    is_ready: bool,
    has_reported: bool,
    /// Whether a scheduled fault has killed it, and it has not started again.
    is_dead: bool,
    /// Deliveries whose `send` line has not been read yet, and all later ones: each with its line
    /// number, id, sender and time.
    unmatched: VecDeque<(u64, String, Option<HostId>, Time)>,
}

impl<'a> ProgramRecorder<'a> {
    /// Creates a recorder that writes the programs' logs into the results `folder`.
    pub fn new(trial: &'a Trial<'a>, folder: &Path, to_clock: ToClock<'a>) -> Self {
        let hosts = &trial.scenario.hosts;
        let instances = trial.point.instances(hosts);
        let program =
            |(reader, &(host, program)): (usize, &(HostId, &'a paddlebench_scenario::Program))| {
                let program = Program {
                    role: program.role.as_deref(),
                    reader,
                    accounts: Accounts::new(host, true),
                    progress: SendProgress::new(trial.tick_rate().period()),
                    read_until: Time(0),
                    pace: Pace::default(),
                    sent: 0,
                    is_heard: false,
                    least_round_trip_ns: None,
                    is_ready: false,
                    has_reported: false,
                    is_dead: false,
                    unmatched: VecDeque::new(),
                };
                (host, program)
            };
        Self {
            trial,
            to_clock,
            readers: instances
                .iter()
                .map(|(host, program)| OutputReader::new(trial, *host, program, folder))
                .collect(),
            programs: instances
                .iter()
                .enumerate()
                .filter(|(_, (_, it))| !it.is_plain())
                .map(program)
                .collect(),
            has_delivered: false,
            messages: Messages::new(trial),
            reported_series: BTreeSet::new(),
            budgeted_series: drain::budgeted_series(trial),
        }
    }

    /// Makes the slices carry single messages too.
    pub fn record_samples(&mut self) {
        self.programs.values_mut().for_each(|program| program.accounts.record_samples());
        self.readers.iter_mut().for_each(|reader| reader.samples.keep_each());
    }

    /// Sets when the window starts on the host's own clock.
    pub fn start(&mut self, host: HostId, window: Time, disturbances: ScheduledEvents) {
        let end = window + self.trial.longest_window();
        self.program(host).accounts.set_window(window..end, disturbances);
    }

    /// Ends the window early, at this time on the host's own clock.
    pub fn end_window(&mut self, host: HostId, end: Time) {
        self.program(host).accounts.end_window(end);
    }

    /// Notes that a scheduled fault has killed the host's program, or that it runs again.
    pub fn set_dead(&mut self, host: HostId, is_dead: bool) {
        self.program(host).is_dead = is_dead;
        self.messages.note_restart(host);
    }

    /// Whether the host's program has printed its `ready` line.
    pub fn is_ready(&self, host: HostId) -> bool {
        self.programs[&host].is_ready
    }

    /// Whether it has ever sent or delivered.
    pub fn has_reported(&self, host: HostId) -> bool {
        self.programs[&host].has_reported
    }

    /// Handles output of the point's instance at this position, from this part of the trial. Empty
    /// output only advances the time.
    pub fn handle_output(
        &mut self,
        instance: usize,
        phase: Phase,
        chunk: &Chunk,
    ) -> Result<(), ProgramError> {
        let (host, reports) =
            (self.readers[instance].host, self.readers[instance].read(phase, chunk)?);
        let Some(program) = self.programs.get_mut(&host).filter(|it| it.reader == instance) else {
            return Ok(());
        };
        program.read_until = program.read_until.max(chunk.read);
        if !chunk.bytes.is_empty() && !chunk.is_error {
            program.progress.note_output(chunk.read);
        }
        for (line, report) in reports {
            self.handle_report(host, line, report).map_err(|why| {
                self.program_error(host, &format!("line {line} of its output {why}"))
            })?;
        }
        Ok(())
    }

    /// Matches deliveries with their sends where possible, and passes finished slices to the
    /// aggregator.
    pub fn match_deliveries(
        &mut self,
        aggregator: &mut TrialAggregator,
    ) -> Result<(), ProgramError> {
        for host in Vec::from_iter(self.programs.keys().copied()) {
            while self.match_next(host)? {}
            let Program { accounts, read_until, .. } = self.program(host);
            let Phase::Window(step) = accounts.phase(*read_until) else { continue };
            while let Some(slice) =
                accounts.take_slice(|second| second + OPEN_SLICES <= step.second())
            {
                aggregator.add_slice(host, &slice)?;
            }
        }
        Ok(())
    }

    fn program_error(&self, host: HostId, fault: &str) -> ProgramError {
        self.readers[self.programs[&host].reader].error(fault)
    }

    /// Adds the programs' records to the aggregator. Call it after the agents' own have been added.
    pub fn finish(mut self, aggregator: &mut TrialAggregator) -> Result<(), ProgramError> {
        for host in Vec::from_iter(self.programs.keys().copied()) {
            while self.match_next(host)? || self.skip_unmatched(host)? {}
        }
        let expects_deliveries = self.expects_deliveries();
        let gaps = Vec::from_iter(
            self.programs.values().map(|it| (self.owed_by(it), self.unreported_by(it))),
        );
        for mut reader in self.readers {
            reader.close(None)?;
            aggregator.add_log(reader.host, reader.program.role_name(), reader.window_lines);
            aggregator.add_custom(reader.host, reader.program.role_name(), reader.samples);
        }
        for ((host, program), (owed, unreported)) in self.programs.into_iter().zip(gaps) {
            let (slices, mut pairs, mut record) = program.accounts.finish();
            pairs.retain(|pair| pair.expected.is_some() && expects_deliveries);
            // A host that nothing was sent to has no gap between arrivals.
            if pairs.is_empty() {
                record.max_gap = Duration::ZERO;
            }
            slices.iter().try_for_each(|slice| aggregator.add_slice(host, slice))?;
            for pair in pairs.iter() {
                aggregator.add_pair(host, pair);
            }
            let reported = self.reported_series.iter().filter(|(role, _)| *role == program.role);
            let facts = ProgramFacts {
                series: reported.map(|(_, series)| *series).collect(),
                unreported,
                awaits_deliveries: expects_deliveries,
                owed,
                gives_due_times: program.progress.gives_due_times,
                lowest_round_trip: Lowest::of(&record.round_trip, program.least_round_trip_ns),
            };
            aggregator.add_program(host, record, facts);
        }
        Ok(())
    }

    fn program(&mut self, host: HostId) -> &mut Program<'a> {
        self.programs.get_mut(&host).expect("only a program's host has output")
    }

    fn handle_report(&mut self, host: HostId, line: u64, report: ReportLine) -> Result<(), String> {
        self.program(host).has_reported |=
            matches!(report, ReportLine::Send { .. } | ReportLine::Deliver { .. });
        match report {
            ReportLine::Ready => self.program(host).is_ready = true,
            ReportLine::Send { id, to, due, is_due_given } => {
                let phase = self.program(host).accounts.phase(due);
                let Some((tick, receivers)) =
                    self.messages.send(host, id.clone(), to, due, phase)?
                else {
                    return Ok(());
                };
                let Program { accounts, progress, pace, sent, .. } = self.program(host);
                *sent += 1;
                progress.note_send(receivers.clone(), due, is_due_given);
                let Phase::Window(_) = phase else { return Ok(()) };
                pace.add(due);
                accounts.send(phase, receivers.len() as u64);
                let due_ns = due.0 - accounts.window().start.0;
                accounts.log_sample(phase, || Sample::Sent {
                    tick,
                    due_ns,
                    addressed: Some((id, receivers.to_vec())),
                });
                accounts.expect(Series::Own, 1);
                accounts.expect(Series::RoundTrip, 1);
                for to in receivers.iter() {
                    let accounts = &mut self.program(*to).accounts;
                    accounts.expect(Series::Latency, 1);
                    *accounts.pair(host).expected.get_or_insert(0) += 1;
                }
            }
            ReportLine::Deliver { id, from, at } => {
                let from = from.map(|name| self.messages.host(&name)).transpose()?;
                self.has_delivered = true;
                self.program(host).unmatched.push_back((line, id, from, at));
            }
            ReportLine::Confirm { id, at } => {
                let message = self
                    .messages
                    .find(&id, Some(host))?
                    .ok_or("confirms an id that it has not sent")?;
                let (number, due, phase) = (message.number, message.due, message.phase);
                if !std::mem::replace(&mut message.is_confirmed, true) {
                    self.reported_series.insert((self.programs[&host].role, Series::RoundTrip));
                    let Program { accounts, least_round_trip_ns: least, .. } = self.program(host);
                    accounts.confirm(number, phase, due, at);
                    if let Phase::Window(_) = phase {
                        *least = Some(least.unwrap_or(i64::MAX).min(at.0 - due.0));
                    }
                }
            }
            ReportLine::Number { name, value, at } => {
                let Program { accounts, reader, .. } = &self.programs[&host];
                self.readers[*reader].samples.add(&name, value, accounts.phase(at), at)?;
            }
        }
        Ok(())
    }

    /// Matches the host's oldest unmatched delivery. Returns false if there is none, or if its send
    /// is not known yet.
    fn match_next(&mut self, host: HostId) -> Result<bool, ProgramError> {
        let Some((line, id, from, at)) = self.programs[&host].unmatched.front() else {
            return Ok(false);
        };
        let (line, at) = (*line, *at);
        let message = match self.messages.find(id, *from) {
            Ok(Some(message)) => message,
            Ok(None) => return Ok(false),
            Err(why) => {
                return Err(self.program_error(host, &format!("line {line} of its output {why}")));
            }
        };
        let (id, due, phase) =
            (InputId { origin: message.from, tick: message.number }, message.due, message.phase);
        if message.reach(host) {
            if id.origin == host {
                self.reported_series.insert((self.programs[&host].role, Series::Own));
            }
            self.program(id.origin).is_heard |= id.origin != host;
            let due = (self.to_clock)(id.origin, host, due);
            self.program(host).accounts.deliver(Delivery {
                id,
                phase,
                due,
                at,
                forced: false,
                tied: false,
            });
        }
        Ok(self.program(host).unmatched.pop_front().is_some())
    }

    /// Drops the oldest unmatched delivery. That is an error unless it came after the window, when
    /// its sender may have been stopped before printing the send.
    fn skip_unmatched(&mut self, host: HostId) -> Result<bool, ProgramError> {
        let program = self.program(host);
        match program.unmatched.pop_front() {
            Some((line, id, _, at)) if at < program.accounts.window().end => {
                let id = quote(id.as_bytes());
                Err(self.program_error(host, &format!("line {line} of its output delivers `{id}`, which no program reported as sent")))
            }
            other => Ok(other.is_some()),
        }
    }
}

#[cfg(test)]
mod tests;
