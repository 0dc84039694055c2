//! The user's programs in one trial, from their launch to their end. Every wait has a limit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use paddlebench_agent::control::{
    Ending, FromProgram, Launch, Reply, Request, Schedule, ToProgram,
};
use paddlebench_lab::{Error, Lab};
use paddlebench_netcode::HostId;
use paddlebench_results::Ledger;
use paddlebench_scenario::{Trial, units};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::cut::Cut;
use super::launching::{Roles, expand};
use super::records::Records;
use super::rig::Rig;

/// After SIGTERM.
const TO_EXIT: Duration = Duration::from_secs(2);
/// A program that was heard this near the window's end has seen it through.
const NEAR_THE_END: Duration = Duration::from_millis(500);

pub(super) struct Troupe<'a> {
    trial: &'a Trial<'a>,
    ledger: Ledger<'a>,
    number: u32,
    /// Those that are running, and when each last wrote anything.
    heard: BTreeMap<HostId, Instant>,
    /// On the controller's clock.
    window: Option<[Instant; 2]>,
    /// When the network is disturbed on purpose.
    excuses: BTreeSet<(Duration, Duration)>,
    is_stopped: bool,
}

impl<'a> Troupe<'a> {
    /// Returns once every program is ready.
    pub(super) async fn launch(
        rig: &mut Rig,
        trial: &'a Trial<'a>,
        folder: &Path,
        records: &mut Records,
    ) -> Result<Self, Cut> {
        let (scenario, clocks) = (trial.scenario, rig.clocks.clone());
        let cast = trial.point.cast(&scenario.hosts);
        let roles: Roles =
            cast.iter().map(|(host, program)| (*host, program.role.as_deref())).collect();
        let mut launches = Vec::new();
        for (&host, program) in &cast {
            let folder = rig
                .provide(host, scenario.uploads(host, Some(program)), scenario.directory())
                .await?;
            let ours = rig.environment(scenario, &roles, host, trial.seed().0 >> 33);
            let command = program.command.iter().map(|word| expand(word, &ours).into()).collect();
            let own = program.env.iter().map(|(name, value)| (name.clone(), expand(value, &ours)));
            launches.push((
                host,
                Launch {
                    command,
                    env: ours.clone().into_iter().chain(own).collect(),
                    folder,
                    batched: true,
                },
            ));
        }
        rig.launched += 1;
        let to_clock =
            move |from, to, time| clocks.mapping(from, to).unwrap_or_default().apply(time);
        let ledger = Ledger::new(trial, folder, Box::new(to_clock));
        let heard = cast.keys().map(|host| (*host, Instant::now())).collect();
        let mut excuses = trial.network.links(&scenario.hosts).outages(scenario.duration);
        excuses.extend(trial.network.disturbances().into_iter().map(|span| (span.start, span.end)));
        let mut troupe = Self {
            trial,
            excuses,
            ledger,
            number: rig.launched,
            heard,
            window: None,
            is_stopped: false,
        };
        launches
            .into_iter()
            .for_each(|(host, it)| troupe.tell(&rig.lab, host, ToProgram::Launch(Box::new(it))));

        let patience = trial.point.options.time("ready_timeout");
        let deadline = Instant::now() + patience;
        while let Some(&host) = cast.keys().find(|host| !troupe.ledger.is_ready(**host)) {
            if !troupe.hear(&mut rig.lab, records, deadline).await? {
                let fault = format!(
                    "it hung, or its output is buffered: no `{{\"ready\": true}}` came within `ready_timeout` ({})",
                    units::show_time(patience)
                );
                return Err(troupe.ledger.blame_after_last_line(host, &fault).into());
            }
        }
        Ok(troupe)
    }

    /// `window` is when it starts, on the controller's clock.
    pub(super) fn start(
        &mut self,
        lab: &Lab,
        schedules: &BTreeMap<HostId, Schedule>,
        window: Instant,
    ) {
        let scenario = self.trial.scenario;
        self.window = Some([window, window + scenario.duration]);
        for (&host, schedule) in schedules {
            self.ledger.start(host, schedule.epoch, schedule.disturbances(scenario.tick_rate));
            let (start, end) =
                (schedule.origins[host.index()].first_tick, schedule.epoch + scenario.duration);
            let line =
                json!({ "start_ns": start.0, "window_ns": schedule.epoch.0, "end_ns": end.0 });
            self.tell(lab, host, ToProgram::Input(format!("{line}\n").into_bytes()));
            self.heard.insert(host, Instant::now());
        }
    }

    pub(super) fn handle(
        &mut self,
        lab: &Lab,
        records: &mut Records,
        host: HostId,
        number: u32,
        news: FromProgram,
    ) -> Result<(), Cut> {
        match news {
            _ if number != self.number => {}
            FromProgram::Output(chunks) => {
                for chunk in &chunks {
                    self.ledger.handle_output(host, chunk.read, chunk.is_error, &chunk.bytes)?;
                    self.heard.entry(host).and_modify(|heard| *heard = Instant::now());
                }
                self.tell(
                    lab,
                    host,
                    ToProgram::Taken(chunks.iter().map(|chunk| chunk.bytes.len()).sum()),
                );
                self.ledger.settle(&mut records.tally)?;
                self.check_for_hang()?;
            }
            FromProgram::Taken(_) => {}
            FromProgram::Ended(ending) => {
                self.heard.remove(&host);
                self.judge_ending(host, ending)?;
            }
        }
        Ok(())
    }

    /// When the first silence becomes a hang, and whose it is. A network that is disturbed on
    /// purpose may well silence a program for as long.
    fn next_hang(&self) -> Option<(Instant, HostId)> {
        let [start, end] = self.window.filter(|_| !self.is_stopped)?;
        let cast = self.trial.point.cast(&self.trial.scenario.hosts);

        // A server that only relays has nothing to report.
        let is_watched =
            |host: HostId| cast[&host].role.is_none() || self.ledger.has_reported(host);
        let near_the_end = end - NEAR_THE_END.min(self.trial.scenario.duration / 2);
        let limit = |(host, heard): (&HostId, &Instant)| {
            let mut limit = *heard + self.trial.point.options.time("hang_timeout");
            for &(from, until) in &self.excuses {
                if start + from < limit && start + until > *heard {
                    limit += 2 * (until - from).min(self.trial.scenario.duration);
                }
            }
            // An outage that lasts to the end leaves nothing to wait for.
            let is_cut_off =
                self.excuses.iter().any(|(_, until)| *until >= self.trial.scenario.duration)
                    && limit > end;
            (is_watched(*host) && *heard < near_the_end && !is_cut_off).then_some((limit, *host))
        };
        self.heard.iter().filter_map(limit).min()
    }

    pub(super) fn check_for_hang(&mut self) -> Result<(), Cut> {
        let Some((_, host)) = self.next_hang().filter(|(limit, _)| *limit <= Instant::now()) else {
            return Ok(());
        };
        let limit = units::show_time(self.trial.point.options.time("hang_timeout"));
        Err(self
            .ledger
            .blame_after_last_line(
                host,
                &format!("it hung, writing nothing for `hang_timeout` ({limit})"),
            )
            .into())
    }

    /// Whether every send of the window has been heard of, and delivered.
    pub(super) fn has_everything(&self) -> bool {
        let is_past = |[_, end]: [Instant; 2]| {
            self.heard.values().all(|heard| *heard > end + NEAR_THE_END / 2)
                || Instant::now() > end + 2 * NEAR_THE_END
        };
        self.ledger.has_everything() && self.window.is_some_and(is_past)
    }

    /// Waits out any silence that may yet prove a hang, and then ends the programs.
    pub(super) async fn stop(&mut self, lab: &mut Lab, records: &mut Records) -> Result<(), Cut> {
        while let Some((limit, _)) = self.next_hang() {
            if !self.hear(lab, records, limit).await? {
                self.check_for_hang()?;
            }
        }
        self.is_stopped = true;

        let hosts = Vec::from_iter(self.trial.point.cast(&self.trial.scenario.hosts).into_keys());
        for &host in &hosts {
            self.tell(lab, host, ToProgram::EndOfInput);
            self.tell(lab, host, ToProgram::Signal(Signal::TERM.as_raw()));
        }
        let deadline = Instant::now() + TO_EXIT;
        while !self.heard.is_empty() && self.hear(lab, records, deadline).await? {}
        Ok(lab.ask_each(&hosts, Request::EndPrograms).await.map(drop)?)
    }

    pub(super) fn conclude(self, records: &mut Records) -> Result<(), Cut> {
        Ok(self.ledger.conclude(&mut records.tally)?)
    }

    /// Takes one record; false if none came in time.
    async fn hear(
        &mut self,
        lab: &mut Lab,
        records: &mut Records,
        deadline: Instant,
    ) -> Result<bool, Cut> {
        let Some(record) = timeout_at(deadline, lab.next_record())
            .await
            .ok()
            .filter(|_| Instant::now() < deadline + TO_EXIT)
        else {
            return Ok(false);
        };
        match record? {
            (host, Reply::Program(number, news)) => {
                self.handle(lab, records, host, number, news)?
            }
            (host, record) => records.file(host, record)?,
        }
        Ok(true)
    }

    fn judge_ending(&mut self, host: HostId, ending: Ending) -> Result<(), Cut> {
        let crashes = [Signal::SEGV, Signal::ABORT, Signal::BUS, Signal::ILL, Signal::FPE]
            .map(Signal::as_raw);
        let is_over = self.window.is_some_and(|[_, end]| {
            Instant::now() + 2 * self.trial.scenario.tick_rate.period() >= end
        });
        let fault = match ending {
            Ending::NotStarted { not_found, cause } => {
                let program = &self.trial.point.cast(&self.trial.scenario.hosts)[&host].command[0];
                let host = self.trial.scenario.hosts.name(host).to_owned();
                return Err(Error::Refused {
                    host,
                    cause: not_started(program, not_found, &cause),
                }
                .into());
            }
            Ending::Signal(signal) if crashes.contains(&signal) || !self.is_stopped => {
                format!("it was killed by signal {signal}")
            }
            // Its peers are going too, which it may take for an error.
            _ if self.is_stopped => return Ok(()),
            Ending::Code(0) if is_over => return Ok(()),
            Ending::Code(0) => "it exited before the window's end".to_owned(),
            Ending::Code(code) | Ending::Signal(code) => format!("it exited with code {code}"),
        };
        Err(self.ledger.blame_after_last_line(host, &fault).into())
    }

    fn tell(&self, lab: &Lab, host: HostId, order: ToProgram) {
        lab.tell(host, Request::Program(self.number, order));
    }
}

pub(crate) fn not_started(program: &str, not_found: bool, cause: &str) -> String {
    let mend =
        "; install it there, list it under `files`, or for containers name an `image` that has it";
    format!("cannot run `{program}`: {cause}{}", if not_found { mend } else { "" })
}
