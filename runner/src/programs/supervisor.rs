//! Supervises the user's programs in one trial, from their launch to their end. Every wait has a
//! limit, which is timed on the programs' hosts: each agent reports its time ten times a second.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use paddlebench_control::{CallSchedule, Fault, Request, Schedule, Start, ToProgram};
use paddlebench_model::FaultAction;
use paddlebench_netcode::HostId;
use paddlebench_results::Window;
use paddlebench_scenario::{Ready, RunMode, Trial, units};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::Instant;

use super::hang::HangRule;
use super::instance::{Instance, State};
use super::workspace::TrialFiles;
use crate::error::TrialError;
use crate::hosts::Hosts;
use crate::programs::output::{ProgramRecorder, waits_for_responses};
use crate::records::Records;
use crate::swamped::LaunchPace;
use crate::testbed::Testbed;

/// How long a program may take to exit after SIGTERM.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct ProgramSupervisor<'a> {
    pub(super) trial: &'a Trial<'a>,
    pub(super) recorder: ProgramRecorder<'a>,
    pub(super) instances: Vec<Instance<'a>>,
    /// By host, the line that tells such a program its times.
    pub(super) start_lines: BTreeMap<HostId, String>,
    pub(super) hang_rule: HangRule,
    pub(super) has_hung: bool,
    pub(super) bot_times: BTreeMap<&'a str, super::starvation::BotTimes>,
    /// When the window starts, on the controller's clock.
    window_start: Option<Instant>,
    /// `None` while programs that run until they exit still do.
    window_length: Option<Duration>,
    waits_for_responses: bool,
    pub(super) is_stopped: bool,
}

impl<'a> ProgramSupervisor<'a> {
    /// Starts the programs in the order of their `after`, and returns once every one is ready. Those
    /// that run until they exit or on a schedule wait for [`Self::start`].
    pub(crate) async fn launch(
        testbed: &mut Testbed,
        trial: &'a Trial<'a>,
        folder: &Path,
        records: &mut Records,
        files: &mut TrialFiles,
    ) -> Result<Self, TrialError> {
        let clocks = testbed.clocks.clone();
        let to_clock =
            move |from, to, time| clocks.mapping(from, to).unwrap_or_default().apply(time);
        let mut supervisor = Self {
            trial,
            recorder: ProgramRecorder::new(trial, folder, Box::new(to_clock)),
            instances: Instance::prepare_all(testbed, trial).await?,
            start_lines: BTreeMap::new(),
            hang_rule: HangRule::of(trial),
            has_hung: false,
            bot_times: BTreeMap::new(),
            window_start: None,
            window_length: (!trial.point.runs_until_exit()).then_some(trial.scenario.duration),
            waits_for_responses: waits_for_responses(trial),
            is_stopped: false,
        };
        files.open(testbed, trial, &supervisor.instances, folder).await?;
        for Instance { host, number, program, .. } in &supervisor.instances {
            records.aggregator.name_group(*host, *number, program.role_name());
        }
        let secrets = BTreeSet::from_iter(testbed.services.values().flat_map(|it| &it.secrets));
        supervisor.recorder.readers.iter_mut().for_each(|it| it.hide(&secrets));
        if testbed.samples {
            supervisor.recorder.record_samples();
        }
        let mut pace = testbed.is_large_and_local().then(LaunchPace::new);
        let hosts = &mut *testbed.hosts;
        while supervisor.launch_next(hosts, pace.as_mut())? {
            supervisor.receive(hosts, records).await?;
            // A pass over a crowd costs more than one of its messages does.
            while let Some(record) = hosts.next_record().now_or_never() {
                let (host, record) = record?;
                supervisor.handle(hosts, records, host, record)?;
            }
        }
        Ok(supervisor)
    }

    /// Launches what no longer waits for another role. Returns whether any is not ready yet.
    fn launch_next(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        pace: Option<&mut LaunchPace>,
    ) -> Result<bool, TrialError> {
        let timeout = self.trial.point.options.time("ready_timeout");
        let unready = Vec::from_iter((0..self.instances.len()).filter(|it| !self.is_ready(*it)));
        let unready_roles =
            BTreeSet::from_iter(unready.iter().filter_map(|it| self.instances[*it].role()));
        let unstarted_roles = BTreeSet::from_iter(
            self.instances.iter().filter(|it| it.started.is_none()).filter_map(Instance::role),
        );
        let is_due = |it: &Instance| {
            it.state == State::NotLaunched
                && !it.program.after.iter().any(|role| unready_roles.contains(&&role[..]))
                && !it.program.after_start.iter().any(|role| unstarted_roles.contains(&&role[..]))
        };
        let mut due =
            Vec::from_iter(unready.iter().copied().filter(|it| is_due(&self.instances[*it])));
        if let Some(pace) = pace.filter(|_| !due.is_empty()) {
            // Those that `join` later take no core yet.
            let period = self.trial.tick_rate().period();
            let is_starting = |it: &&Instance| {
                it.state == State::Launched && it.started.is_none() && it.delay <= period
            };
            let room = pace.room(self.instances.iter().filter(is_starting).count());
            due.truncate(room.ok_or_else(|| TrialError::too_large(self.trial, hosts.all().len()))?);
        }
        due.into_iter().for_each(|index| self.instances[index].launch(hosts));
        for &index in &unready {
            let instance = &self.instances[index];
            if instance.activity.time_running() >= timeout + instance.delay {
                let limit = format!("within `ready_timeout` ({})", units::show_time(timeout));
                let fault = describe_unready(instance, &limit);
                return Err(self.error(index, &fault));
            }
        }
        Ok(!unready.is_empty())
    }

    pub(super) fn is_ready(&self, index: usize) -> bool {
        let instance = &self.instances[index];
        match &instance.program.mode {
            RunMode::Reporting => self.recorder.is_ready(index),
            RunMode::Service(Ready::Log(_)) => self.recorder.readers[index].has_seen_ready(),
            RunMode::Service(Ready::Started) => instance.started.is_some(),
            RunMode::Service(Ready::Healthy) if instance.job.ready.is_none() => {
                instance.started.is_some()
            }
            RunMode::Service(_) => instance.is_ready,
            RunMode::UntilExit | RunMode::Calls { .. } => true,
        }
    }

    /// Gives each program its times. `window_start` is on the controller's clock.
    pub(crate) fn start(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        records: &mut Records,
        schedules: &BTreeMap<HostId, Schedule>,
        window_start: Instant,
    ) {
        self.window_start = Some(window_start);
        for (&host, schedule @ &Schedule { epoch: start, .. }) in schedules {
            self.recorder.start(host, start, schedule.disturbances(self.trial.tick_rate()));
            records
                .windows
                .insert(host, Window { start, end: start + self.trial.longest_window() });
        }
        for (instance, reader) in self.instances.iter_mut().zip(&mut self.recorder.readers) {
            reader.samples.start(records.window(instance.host).start);
        }
        for instance in &mut self.instances {
            let (host, schedule) = (instance.host, &schedules[&instance.host]);
            let first_tick = schedule.origins[host.index()].first_tick;
            let Window { start, end } = records.window(host);
            instance.activity.start(first_tick, start..end);
            match instance.program.mode {
                RunMode::Reporting => {
                    let times =
                        json!({ "start_ns": first_tick.0, "window_ns": start.0, "end_ns": end.0 });
                    let line = self.start_lines.entry(host).or_insert(format!("{times}\n"));
                    instance.tell(hosts, ToProgram::Input(line.clone().into_bytes()));
                }
                RunMode::Service(_) => {}
                RunMode::UntilExit => {
                    instance.job.start = Start::At(start + instance.delay);
                    instance.launch(hosts);
                }
                RunMode::Calls { every, timeout } => {
                    // One call is due just as the window starts, so every trial has the same number.
                    let in_warmup = self.trial.scenario.warmup.div_duration_f64(every) as u32;
                    let span = start - every * in_warmup..end;
                    instance.job.calls = Some(CallSchedule { span, every, timeout });
                    instance.launch(hosts);
                }
            }
        }
    }

    /// The requests that give each host the schedule's faults. Call it after [`Self::start`].
    pub(crate) fn faults(&self, records: &Records) -> Vec<(HostId, Request)> {
        let mut by_host: BTreeMap<HostId, Vec<Fault>> = BTreeMap::new();
        for fault in self.trial.network.faults() {
            for instance in self.instances.iter().filter(|it| fault.affects(it.host, it.role())) {
                let (at, group) = (records.window(instance.host).start + fault.at, instance.number);
                by_host.entry(instance.host).or_default().push(Fault {
                    at,
                    group,
                    action: fault.action,
                });
            }
        }
        by_host.into_iter().map(|(host, faults)| (host, Request::Faults(faults))).collect()
    }

    /// Ends the window if it waits for programs to exit, and they all have.
    pub(crate) async fn end_window_if_done(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        records: &mut Records,
    ) -> Result<(), TrialError> {
        let loads = || self.instances.iter().filter(|it| it.runs_until_exit());
        let is_done = |it: &Instance| match it.state {
            State::Killed => {
                let restarts = self.trial.network.faults().into_iter().filter(|fault| {
                    fault.action == FaultAction::Restart
                        && fault.at < self.trial.longest_window()
                        && fault.affects(it.host, it.role())
                });
                it.restarts >= restarts.count()
            }
            state => state == State::Ended,
        };
        if self.window_length.is_some() || !loads().all(is_done) {
            return Ok(());
        }
        let end_of = |it: &Instance| it.exited.unwrap_or(it.activity.now);
        let ends = loads().map(|it| end_of(it).since(records.window(it.host).start));
        let length = ends.fold(Duration::from_nanos(1), Duration::max);
        let run_times: Option<Vec<Duration>> =
            loads().map(|it| Some(it.exited?.since(it.started?))).collect();
        if let Some(longest) = run_times.into_iter().flatten().max() {
            records.aggregator.set_run_time(longest);
        }

        self.window_length = Some(length);
        for window in records.windows.values_mut() {
            window.end = window.start + length;
        }
        for (index, instance) in self.instances.iter_mut().enumerate() {
            let Window { start, end } = records.window(instance.host);
            instance.activity.window = Some(start..end);
            self.recorder.end_window(index, end);
            if instance.makes_calls() {
                instance.tell(hosts, ToProgram::EndCalls(end));
            }
        }
        Ok(records.announce_windows(hosts).await?)
    }

    /// Whether a program on this host is told when to tick.
    pub(crate) fn has_ticks_on(&self, host: HostId) -> bool {
        self.instances.iter().any(|it| it.host == host && !it.program.is_plain())
    }

    /// How long the window lasted, once that is known.
    pub(crate) fn window_length(&self) -> Option<Duration> {
        self.window_length
    }

    /// Whether all the window's messages, calls and requests are accounted for, or `drain` has passed
    /// on every host. A call is waited for until its own timeout.
    pub(crate) fn is_drained(&self, records: &Records, drain: Duration) -> bool {
        let Some(since_window) = self.time_past_window() else { return false };
        let limit = if self.has_hung { Duration::ZERO } else { drain };
        let (mut plain_are_past, mut others_are_past) = (true, true);
        for instance in self.instances.iter().filter(|it| it.state != State::Ended) {
            let past_window = instance.activity.time_past_window();
            if instance.program.is_plain() {
                plain_are_past &= past_window.is_some() && !instance.makes_calls();
            }
            if !instance.program.is_plain() || self.recorder.has_messages() {
                others_are_past &= past_window >= Some(limit);
            }
        }
        plain_are_past
            && (!self.waits_for_responses || since_window >= limit || records.has_all_responses())
            && (others_are_past || self.recorder.has_everything())
    }

    /// On the controller's clock. It is zero before the window's end, and `None` if that is not known.
    fn time_past_window(&self) -> Option<Duration> {
        Some((self.window_start? + self.window_length?).elapsed())
    }

    /// Ends the programs, and takes the rest of their output.
    pub(crate) async fn stop(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        records: &mut Records,
    ) -> Result<(), TrialError> {
        self.is_stopped = true;
        let is_running = |it: &&Instance| it.state == State::Launched && !it.makes_calls();
        for instance in self.instances.iter().filter(is_running) {
            instance.tell(hosts, ToProgram::EndOfInput);
            instance.tell(hosts, ToProgram::Signal(Signal::TERM.as_raw()));
        }
        let limit = self.time_past_window().map(|time| time + EXIT_TIMEOUT);
        while self
            .instances
            .iter()
            .filter(is_running)
            .any(|it| it.activity.time_past_window() < limit)
        {
            self.receive(hosts, records).await?;
        }
        Ok(hosts.ask_each(&records.context.layout.hosts(), Request::EndPrograms).await.map(drop)?)
    }

    /// Call it once `files` are collected.
    pub(crate) fn finish(
        mut self,
        records: &mut Records,
        files: &TrialFiles,
    ) -> Result<(), TrialError> {
        for (instance, reader) in self.instances.iter().zip(&mut self.recorder.readers) {
            reader.read_summaries(self.trial.scenario, |position| {
                files.summary(instance.number, position)
            })?;
        }
        Ok(self.recorder.finish(&mut records.aggregator)?)
    }

    async fn receive(
        &mut self,
        hosts: &mut (dyn Hosts + 'static),
        records: &mut Records,
    ) -> Result<(), TrialError> {
        let (host, record) = hosts.next_record().await?;
        self.handle(hosts, records, host, record)
    }
}

fn describe_unready(instance: &Instance, limit: &str) -> String {
    match &instance.program.mode {
        RunMode::Service(Ready::Tcp(port)) => format!("nothing listened on tcp/{port} {limit}"),
        RunMode::Service(Ready::Udp(port)) => format!("nothing was bound to udp/{port} {limit}"),
        RunMode::Service(Ready::Log(regex)) => {
            format!("no line matched `{regex}` {limit}, or its output is buffered")
        }
        RunMode::Service(Ready::Http(url)) => format!("{url} gave no status below 400 {limit}"),
        RunMode::Service(Ready::Exit) => format!("it is a set-up job, and had not exited {limit}"),
        RunMode::Service(ready) => {
            let last = instance.probe_error.as_deref().unwrap_or("had not ended");
            let probe = if *ready == Ready::Healthy {
                "its health check"
            } else {
                "the command of its `ready`"
            };
            format!("{probe} did not succeed {limit}: it {last}")
        }
        _ => format!(
            "it hung, or its output is buffered: no `{{\"ready\": true}}` came {limit}, which a \
             program owes unless it has `ready`, `until` or `every`,"
        ),
    }
}

/// The message for a program that could not be started.
pub fn describe_start_failure(program: &str, not_found: bool, cause: &str) -> String {
    let help =
        "; install it there, list it under `files`, or for containers name an `image` that has it";
    format!("cannot run `{program}`: {cause}{}", if not_found { help } else { "" })
}
