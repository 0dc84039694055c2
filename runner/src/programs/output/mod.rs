//! Turns the output of the user's programs into a trial's records. Only a sender knows when a
//! message was due, so sends and deliveries are matched here, on the controller.

mod addressees;
mod drain;
mod gaps;
mod line;
mod log;
mod messages;
mod number;
mod patterns;
mod progress;
mod reader;
mod stages;

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::time::Duration;

use paddlebench_control::{Accounts, Call, Chunk, Delivery, Phase, ScheduledEvents, Stream};
use paddlebench_model::Series;
use paddlebench_netcode::{HostId, InputId, Time};
use paddlebench_results::{Lowest, Pace, ProgramFacts, TrialAggregator};
use paddlebench_scenario::Trial;

pub(crate) use self::drain::waits_for_responses;
use self::line::{Arrival, MessageId, ReportLine};
use self::messages::{End, Messages};
use self::progress::SendProgress;
pub(crate) use self::reader::ProgramError;
use self::reader::{LineNumber, OutputReader, quote};

/// Slices that a program keeps open for late deliveries.
const OPEN_SLICES: u32 = 3;

/// Turns a time on the first host's clock into one on the second's.
pub(crate) type ToClock<'a> = Box<dyn Fn(HostId, HostId, Time) -> Time + 'a>;

/// Reads the output of the user's programs in one trial, and turns it into that trial's records.
pub struct ProgramRecorder<'a> {
    trial: &'a Trial<'a>,
    to_clock: ToClock<'a>,
    /// These two have one entry for each role on each host, in the order of the point's instances.
    pub(super) readers: Vec<OutputReader<'a>>,
    programs: Vec<Program<'a>>,
    messages: Messages<'a>,
    /// The roles that have sent or delivered a message.
    players: BTreeSet<Option<&'a str>>,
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
    spec: &'a paddlebench_scenario::Program,
    host: HostId,
    /// What its messages are counted under.
    seat: HostId,
    accounts: Accounts,
    progress: SendProgress,
    pace: Pace,
    /// How many messages it has sent, and whether another program has delivered any.
    sent: u64,
    is_heard: bool,
    /// The time on its host up to which its output has been read.
    read_until: Time,
    least_round_trip_ns: Option<i64>,
    /// What it has reported: anything, that it is ready, and a delivery.
    has_written: bool,
    is_ready: bool,
    has_delivered: bool,

    /// Whether a scheduled fault has killed it, and it has not started again.
    is_dead: bool,
    /// Its lines about messages whose `send` line has not been read yet, and all later ones.
    unmatched: VecDeque<Unmatched>,
}

struct Unmatched {
    line: LineNumber,
    id: MessageId,
    from: Option<HostId>,
    arrival: Arrival,
    at: Time,
}

impl<'a> Program<'a> {
    fn role(&self) -> Option<&'a str> {
        self.spec.role.as_deref()
    }
}

impl<'a> ProgramRecorder<'a> {
    /// Creates a recorder that writes the programs' logs into the results `folder`.
    pub fn new(trial: &'a Trial<'a>, folder: &Path, to_clock: ToClock<'a>) -> Self {
        let (instances, seats) = (
            trial.point.instances(&trial.scenario.hosts),
            trial.point.seats(&trial.scenario.hosts),
        );
        let program = |(&(host, spec), seat)| Program {
            spec,
            host,
            seat,
            accounts: Accounts::new(seat, true),
            progress: SendProgress::new(trial.tick_rate().period()),
            read_until: Time(0),
            pace: Pace::default(),
            sent: 0,
            is_heard: false,
            least_round_trip_ns: None,
            has_written: false,
            is_ready: false,
            has_delivered: false,

            is_dead: false,
            unmatched: VecDeque::new(),
        };
        Self {
            trial,
            to_clock,
            readers: instances
                .iter()
                .map(|(host, program)| OutputReader::new(trial, *host, program, folder))
                .collect(),
            programs: instances.iter().zip(seats).map(program).collect(),
            messages: Messages::new(trial),
            players: BTreeSet::new(),
            has_delivered: false,
            reported_series: BTreeSet::new(),
            budgeted_series: drain::budgeted_series(trial),
        }
    }

    /// Makes the slices carry single messages too.
    pub fn record_samples(&mut self) {
        self.programs.iter_mut().for_each(|program| program.accounts.record_samples());
        self.readers.iter_mut().for_each(|reader| reader.samples.keep_each());
    }

    /// Sets when the window starts on the host's own clock.
    pub fn start(&mut self, host: HostId, window: Time, disturbances: ScheduledEvents) {
        let end = window + self.trial.longest_window();
        for program in self.programs.iter_mut().filter(|it| it.host == host) {
            program.accounts.set_window(window..end, disturbances.clone());
        }
    }

    /// Ends an instance's window early, at this time on its host's clock.
    pub fn end_window(&mut self, instance: usize, end: Time) {
        self.programs[instance].accounts.end_window(end);
    }

    /// Notes that a scheduled fault has killed an instance, or that it runs again.
    pub fn set_dead(&mut self, instance: usize, is_dead: bool) {
        self.programs[instance].is_dead = is_dead;
        self.messages.note_restart(instance);
    }

    /// Whether an instance has reported that it is ready.
    pub fn is_ready(&self, instance: usize) -> bool {
        self.programs[instance].is_ready
    }

    /// Whether it has ever sent or delivered.
    pub fn has_reported(&self, instance: usize) -> bool {
        self.programs[instance].sent > 0 || self.programs[instance].has_delivered
    }

    /// Whether any has.
    pub fn has_messages(&self) -> bool {
        !self.players.is_empty()
    }

    /// Handles output of the point's instance at this position, from this part of the trial. Empty
    /// output only advances the time.
    pub fn handle_output(
        &mut self,
        instance: usize,
        phase: Phase,
        chunk: &Chunk,
    ) -> Result<(), ProgramError> {
        let (reports, program) =
            (self.readers[instance].read(phase, chunk)?, &mut self.programs[instance]);
        program.read_until = program.read_until.max(chunk.read);
        if !chunk.bytes.is_empty() && chunk.stream != Stream::Stderr {
            program.progress.note_output(chunk.read);
        }
        self.handle_reports(instance, reports)
    }

    /// Handles the output of one of an instance's calls.
    pub(crate) fn handle_call(
        &mut self,
        instance: usize,
        phase: Phase,
        call: &Call,
        due_s: f64,
    ) -> Result<(), ProgramError> {
        let reports = self.readers[instance].read_call(phase, call, due_s)?;
        self.handle_reports(instance, reports)
    }

    /// Matches deliveries with their sends where possible, and passes finished slices to the
    /// aggregator.
    pub fn match_deliveries(
        &mut self,
        aggregator: &mut TrialAggregator,
    ) -> Result<(), ProgramError> {
        for instance in 0..self.programs.len() {
            while self.match_next(instance)? {}
            let Program { accounts, read_until, seat, .. } = &mut self.programs[instance];
            let Phase::Window(step) = accounts.phase(*read_until) else { continue };
            while let Some(slice) =
                accounts.take_slice(|second| second + OPEN_SLICES <= step.second())
            {
                aggregator.add_slice(*seat, &slice)?;
            }
        }
        Ok(())
    }

    /// Adds the programs' records to the aggregator. Call it after the agents' own have been added.
    pub fn finish(mut self, aggregator: &mut TrialAggregator) -> Result<(), ProgramError> {
        for instance in 0..self.programs.len() {
            while self.match_next(instance)? || self.skip_unmatched(instance)? {}
        }
        self.address_messages(aggregator);
        self.staged_deliveries().iter().for_each(|it| aggregator.add_message_stages(it));
        let expects_deliveries = self.expects_deliveries();
        let gaps = Vec::from_iter(
            self.programs.iter().map(|it| (self.owed_by(it), self.unreported_by(it))),
        );
        for mut reader in self.readers {
            reader.close(None)?;
            aggregator.add_log(reader.host, reader.program.role_name(), reader.window_lines);
            aggregator.add_custom(reader.host, reader.program.role_name(), reader.samples);
        }
        for (program, (owed, unreported)) in self.programs.into_iter().zip(gaps) {
            let (seat, own_role) = (program.seat, program.role());
            let (slices, mut pairs, mut record) = program.accounts.finish();
            pairs.retain(|pair| pair.expected.is_some() && expects_deliveries);
            // A program that nothing was sent to has no gap between arrivals.
            if pairs.is_empty() {
                record.max_gap = Duration::ZERO;
            }
            slices.iter().try_for_each(|slice| aggregator.add_slice(seat, slice))?;
            pairs.iter().for_each(|pair| aggregator.add_pair(seat, pair));
            let reported = self.reported_series.iter().filter(|(role, _)| *role == own_role);
            let facts = ProgramFacts {
                series: reported.map(|(_, series)| *series).collect(),
                unreported,
                awaits_deliveries: expects_deliveries,
                owed,
                gives_due_times: program.progress.gives_due_times,
                lowest_round_trip: Lowest::of(&record.round_trip, program.least_round_trip_ns),
            };
            aggregator.add_program(seat, record, facts);
        }
        Ok(())
    }

    fn line_error(&self, instance: usize, line: LineNumber, why: &str) -> ProgramError {
        self.readers[instance].error(&format!("{line} {why}"))
    }

    fn handle_reports(
        &mut self,
        instance: usize,
        reports: Vec<(LineNumber, ReportLine)>,
    ) -> Result<(), ProgramError> {
        for (line, report) in reports {
            self.handle_report(instance, line, report)
                .map_err(|why| self.line_error(instance, line, &why))?;
        }
        Ok(())
    }

    fn handle_report(
        &mut self,
        instance: usize,
        line: LineNumber,
        report: ReportLine,
    ) -> Result<(), String> {
        let program = &mut self.programs[instance];
        program.has_written = true;
        match report {
            ReportLine::Ready => program.is_ready = true,
            ReportLine::Send { id, to, due, is_due_given } => {
                let phase = program.accounts.phase(due);
                let Some(receivers) = self.messages.send(instance, id, to, due, phase)? else {
                    return Ok(());
                };
                self.players.insert(program.role());
                program.sent += 1;
                program.progress.note_send(receivers.clone(), due, is_due_given);
                let Phase::Window(_) = phase else { return Ok(()) };
                program.pace.add(due);
                program.accounts.send(phase, 0);
                program.accounts.expect(Series::Own, 1);
                program.accounts.expect(Series::RoundTrip, 1);
                receivers
                    .iter()
                    .for_each(|to| self.programs[*to].accounts.expect(Series::Latency, 1));
            }
            ReportLine::Arrive { id, from, arrival, at } => {
                let from = from.map(|name| self.messages.host(&name)).transpose()?;
                if let Arrival::Delivery { .. } = arrival {
                    (self.has_delivered, program.has_delivered) = (true, true);
                    self.players.insert(program.role());
                }
                program.unmatched.push_back(Unmatched { line, id, from, arrival, at });
            }
            ReportLine::Confirm { id, supersedes, at } => {
                let place = self
                    .messages
                    .find_own(&id, instance)
                    .ok_or("confirms an id that it has not sent")?;
                self.reported_series.insert((program.role(), Series::RoundTrip));
                self.messages.reach(place, End::Confirmation, supersedes, at, |_, message| {
                    program.accounts.confirm(message.number, message.phase, message.due, at);
                    if let Phase::Window(_) = message.phase {
                        let least = program.least_round_trip_ns.get_or_insert(i64::MAX);
                        *least = (at.0 - message.due.0).min(*least);
                    }
                });
            }
            ReportLine::Number { name, value, at } => {
                self.readers[instance].samples.add(&name, value, program.accounts.phase(at), at)?
            }
        }
        Ok(())
    }

    /// Matches an instance's oldest unmatched line. Returns false if there is none, or if its send is not
    /// known yet.
    fn match_next(&mut self, instance: usize) -> Result<bool, ProgramError> {
        let Some(Unmatched { line, id, from, .. }) = self.programs[instance].unmatched.front()
        else {
            return Ok(false);
        };
        let Some(place) =
            self.messages.find(id, *from).map_err(|why| self.line_error(instance, *line, &why))?
        else {
            return Ok(false);
        };
        let Unmatched { line, arrival, at, .. } =
            self.programs[instance].unmatched.pop_front().expect("it was matched");
        let supersedes = match arrival {
            Arrival::Delivery { supersedes } => supersedes,
            Arrival::Stage(name) => {
                let marked = self.messages.mark(place, &name, instance, at);
                return marked.map(|()| true).map_err(|why| self.line_error(instance, line, &why));
            }
        };
        let (programs, mut tied) = (&mut self.programs, false);
        self.messages.reach(place, End::At(instance), supersedes, at, |from, message| {
            if from == instance {
                self.reported_series.insert((programs[from].role(), Series::Own));
            }
            programs[from].is_heard |= from != instance;
            let id = InputId { origin: programs[from].seat, tick: message.number };
            let due = (self.to_clock)(programs[from].host, programs[instance].host, message.due);
            let delivery = Delivery { id, at, forced: false, tied };
            programs[instance].accounts.deliver(delivery, std::iter::once((message.phase, due)));
            tied = true;
        });
        Ok(true)
    }

    /// Drops the oldest unmatched line. That is an error unless it came after the window, when its
    /// sender may have been stopped before reporting the send.
    fn skip_unmatched(&mut self, instance: usize) -> Result<bool, ProgramError> {
        let program = &mut self.programs[instance];
        match program.unmatched.pop_front() {
            Some(Unmatched { line, id, at, .. }) if at < program.accounts.window().end => {
                let why = format!(
                    "is about `{}`, which no program reported as sent",
                    quote(id.to_string().as_bytes())
                );
                Err(self.line_error(instance, line, &why))
            }
            other => Ok(other.is_some()),
        }
    }
}

#[cfg(test)]
mod tests;
