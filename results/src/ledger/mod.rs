//! From what the user's programs print to a trial's records. Only a sender knows when a message
//! was due, so sends and deliveries are matched here rather than on the hosts.

mod account;
mod line;
mod messages;
mod transcript;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;

use paddlebench_netcode::{HostId, InputId, Time};
use paddlebench_scenario::Trial;

use self::account::Account;
use self::line::Report;
use self::messages::Messages;
pub use self::transcript::Trouble;
use self::transcript::{Transcript, quote};
use crate::{Disturbances, Reading, Tally};

const MOST_NUMBERS: usize = 50;
/// Slices that a host keeps open for late deliveries.
const OPEN_SLICES: usize = 3;

/// Turns a time on the first host's clock into one on the second's.
pub type ToClock<'a> = Box<dyn Fn(HostId, HostId, Time) -> Time + 'a>;

pub struct Ledger<'a> {
    trial: &'a Trial<'a>,
    to_clock: ToClock<'a>,
    programs: BTreeMap<HostId, Program>,
    messages: Messages<'a>,
    /// From the window, and from after it.
    numbers: [BTreeMap<String, Reading>; 2],
    /// Deliveries of the window's messages that are still to come.
    awaited: u64,
}

struct Program {
    transcript: Transcript,
    account: Account,
    is_ready: bool,
    has_reported: bool,
    /// Deliveries whose sender's line has not come in yet, and all after them.
    unmatched: VecDeque<(u64, String, Option<HostId>, Time)>,
}

impl<'a> Ledger<'a> {
    /// Logs go into the results `folder`.
    pub fn new(trial: &'a Trial<'a>, folder: &Path, to_clock: ToClock<'a>) -> Self {
        let hosts = &trial.scenario.hosts;
        let program = |host: HostId| {
            let name = hosts.name(host);
            let safe = crate::file_name(name);
            let file = if safe == name {
                format!("{name}.log")
            } else {
                format!("{safe}.{}.log", host.0 + 1)
            };
            let transcript =
                Transcript::new(folder.join(format!("logs/trial-{}/{file}", trial.number)));
            let (account, is_ready, has_reported, unmatched) = Default::default();
            (host, Program { transcript, account, is_ready, has_reported, unmatched })
        };
        let programs = trial.point.cast(hosts).into_keys().map(program).collect();
        let (numbers, awaited) = Default::default();
        Self { trial, to_clock, programs, messages: Messages::new(trial), numbers, awaited }
    }

    /// `window` is when it starts on the host's own clock.
    pub fn start(&mut self, host: HostId, window: Time, disturbances: Disturbances) {
        let end = window + self.trial.scenario.duration;
        let account = &mut self.program(host).account;
        (account.window, account.disturbances) = (window..end, disturbances);
    }

    pub fn is_ready(&self, host: HostId) -> bool {
        self.programs[&host].is_ready
    }

    /// Whether it has ever sent or delivered.
    pub fn has_reported(&self, host: HostId) -> bool {
        self.programs[&host].has_reported
    }

    pub fn has_everything(&self) -> bool {
        self.awaited == 0
    }

    /// `read` is when the agent read these bytes.
    pub fn handle_output(
        &mut self,
        host: HostId,
        read: Time,
        is_error: bool,
        bytes: &[u8],
    ) -> Result<(), Trouble> {
        let reports = match self.program(host).transcript.read(read, is_error, bytes) {
            Err(Trouble::Program(fault)) => return Err(self.blame(host, &fault)),
            reports => reports?,
        };
        for (line, report) in reports {
            self.enter(host, line, report)
                .map_err(|why| self.blame(host, &format!("line {line} of its output {why}")))?;
        }
        Ok(())
    }

    /// Matches the deliveries that can be, and hands on the slices that are over.
    pub fn settle(&mut self, tally: &mut Tally) -> Result<(), Trouble> {
        for host in Vec::from_iter(self.programs.keys().copied()) {
            while self.match_next(host)? {}
            let slices = &mut self.program(host).account.slices;
            while let Some(oldest) =
                (slices.len() > OPEN_SLICES).then(|| slices.pop_first()).flatten()
            {
                tally.add_slice(host, &oldest.1)?;
            }
        }
        Ok(())
    }

    /// A program's fault, with its host and where to read more.
    pub fn blame(&self, host: HostId, fault: &str) -> Trouble {
        let log =
            self.programs[&host].transcript.log().map(|path| format!("; see {}", path.display()));
        let name = self.trial.scenario.hosts.name(host);
        Trouble::Program(format!(
            "the program on {name} failed: {fault}{}",
            log.unwrap_or_default()
        ))
    }

    /// The same, for a program that ended or fell silent.
    pub fn blame_after_last_line(&mut self, host: HostId, fault: &str) -> Trouble {
        let transcript = &mut self.program(host).transcript;
        if let Err(error) = transcript.close() {
            return error.into();
        }
        let Transcript { lines, last_words, .. } = transcript;
        let said =
            if last_words.is_empty() { String::new() } else { format!(", saying `{last_words}`") };
        let fault = format!("{fault} after line {lines} of its output{said}");
        self.blame(host, &fault)
    }

    /// Call it once the agents' own records are in the tally.
    pub fn conclude(mut self, tally: &mut Tally) -> Result<(), Trouble> {
        for host in Vec::from_iter(self.programs.keys().copied()) {
            while self.match_next(host)? || self.skip_unmatched(host)? {}
        }
        self.programs.into_iter().try_for_each(|(host, mut program)| {
            program.transcript.close()?;
            let mut account = program.account;
            // A host that nothing was for has had no news to wait for.
            if account.senders.values().any(|(pair, _)| pair.expected.is_some()) {
                account.note_news(Time(i64::MAX));
            }
            account.slices.values().try_for_each(|slice| tally.add_slice(host, slice))?;
            let pairs = account.senders.values().filter(|(pair, _)| pair.expected.is_some());
            pairs.for_each(|(pair, _)| tally.add_pair(host, pair));
            tally.add_program(host, account.record);
            io::Result::Ok(())
        })?;
        // A number that comes only after the window is a total of it.
        let [within, after] = self.numbers;
        tally.numbers = after.into_iter().chain(within).collect();
        Ok(())
    }

    fn program(&mut self, host: HostId) -> &mut Program {
        self.programs.get_mut(&host).expect("only a program's host has output")
    }

    fn enter(&mut self, host: HostId, line: u64, report: Report) -> Result<(), String> {
        self.program(host).has_reported |=
            matches!(report, Report::Send { .. } | Report::Deliver { .. });
        match report {
            Report::Ready => self.program(host).is_ready = true,
            Report::Send { id, to, due } => {
                let second = self.program(host).account.second(due);
                let receivers = self.messages.send(host, id, to, due, second)?;
                let Some((second, receivers)) = second.zip(receivers) else { return Ok(()) };
                let slice = self.program(host).account.slice(second);
                (slice.sent, slice.expected) =
                    (slice.sent + 1, slice.expected + receivers.len() as u64);
                self.awaited += receivers.len() as u64;
                for to in receivers.iter() {
                    *self.program(*to).account.sender(host).0.expected.get_or_insert(0) += 1;
                }
            }
            Report::Deliver { id, from, at } => {
                let from = from.map(|name| self.messages.host(&name)).transpose()?;
                self.program(host).unmatched.push_back((line, id, from, at));
            }
            Report::Confirm { id, at } => {
                let message = self
                    .messages
                    .find(&id, Some(host))?
                    .ok_or("confirms an id that it has not sent")?;
                let (due, counts) = (message.due, message.second.is_some());
                if !std::mem::replace(&mut message.is_confirmed, true) && counts {
                    self.program(host).account.record.round_trip.record(at.since(due));
                }
            }
            Report::Number { name, value, at }
                if at >= self.programs[&host].account.window.start =>
            {
                let numbers =
                    &mut self.numbers[usize::from(at >= self.programs[&host].account.window.end)];
                numbers.entry(name).or_default().add(value);
                if numbers.len() > MOST_NUMBERS {
                    return Err(format!(
                        "is over the limit of {MOST_NUMBERS} names for a `metric`"
                    ));
                }
            }
            Report::Number { .. } => {}
        }
        Ok(())
    }

    /// False if there is none, or its send is not known yet.
    fn match_next(&mut self, host: HostId) -> Result<bool, Trouble> {
        let Some((line, id, from, at)) = self.programs[&host].unmatched.front() else {
            return Ok(false);
        };
        let (line, at) = (*line, *at);
        let message = match self.messages.find(id, *from) {
            Ok(Some(message)) => message,
            Ok(None) => return Ok(false),
            Err(why) => return Err(self.blame(host, &format!("line {line} of its output {why}"))),
        };
        let (id, due, second) =
            (InputId { origin: message.from, tick: message.number }, message.due, message.second);
        if message.reach(host) {
            self.awaited -= u64::from(second.is_some() && id.origin != host);
            let due = (self.to_clock)(id.origin, host, due);
            self.program(host).account.deliver(id, id.origin == host, second, [due, at]);
        }
        Ok(self.program(host).unmatched.pop_front().is_some())
    }

    /// After the window, its sender may have been stopped before it could say so.
    fn skip_unmatched(&mut self, host: HostId) -> Result<bool, Trouble> {
        let program = self.program(host);
        match program.unmatched.pop_front() {
            Some((line, id, _, at)) if at < program.account.window.end => {
                let id = quote(id.as_bytes());
                Err(self.blame(host, &format!("line {line} of its output delivers `{id}`, which no program reported as sent")))
            }
            other => Ok(other.is_some()),
        }
    }
}

#[cfg(test)]
mod tests;
