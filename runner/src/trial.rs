//! One attempt at one trial, step by step.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use paddlebench_control::{Reply, Request, Schedule, TickTimebase};
use paddlebench_model::{Link, StageId};
use paddlebench_netcode::{HostId, Time};
use paddlebench_results::{Attempt, InvalidReason, TrialAggregator, TrialContext, column};
use paddlebench_scenario::Trial;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

use crate::connect::connect;
use crate::error::{Error, TrialError};
use crate::probing;
use crate::programs::supervisor::ProgramSupervisor;
use crate::programs::workspace::TrialFiles;
use crate::records::Records;
use crate::shaped_network::{Coverage, ShapedNetwork};
use crate::testbed::Testbed;

pub(crate) struct AttemptOutcome {
    pub(crate) attempt: Attempt,
    /// Whether a failure stopped the attempt before the hosts were reset.
    pub(crate) ended_early: bool,
    /// The user's files that it ran.
    pub(crate) files: BTreeSet<PathBuf>,
}

/// Runs attempt `number`. A failure that another attempt could avoid makes this one invalid; any
/// other is an error. Temporary files and programs' logs go to `folder`.
pub(crate) async fn attempt(
    testbed: &mut Testbed,
    trial: &Trial<'_>,
    number: u32,
    folder: &Path,
) -> Result<AttemptOutcome, Error> {
    let span = tracing::info_span!("trial", number = trial.number, attempt = number);
    tracing::info!(parent: &span, point = trial.point.name, network = trial.network.label(), "starting");
    let mut run =
        TrialRun::new(testbed, trial, number, folder).map_err(Error::storing_in(folder))?;
    let (may_swamp, too_large) = (run.may_swamp(), run.too_large());
    let mut outcome = tokio::select! {
        outcome = run.all_steps().instrument(span.clone()) => outcome,
        () = crate::swamped::wait(), if may_swamp => Err(too_large),
    };

    if matches!(outcome, Err(TrialError::Program(_) | TrialError::Invalid(_))) {
        // A failed program's files may say why, but are not worth another error.
        let _ = run.files.collect(run.testbed).await;
    }
    if matches!(outcome, Err(TrialError::Program(_))) {
        outcome = run.check_last_usage().and(outcome);
    }
    let Records { mut context, aggregator, .. } = run.records;
    context.failure = match outcome {
        Ok(()) => None,
        Err(TrialError::Invalid(cause)) => Some(InvalidReason::EndedEarly(cause)),
        Err(TrialError::Overloaded(reason)) => Some(reason),
        Err(TrialError::Program(cause)) => Some(InvalidReason::ProgramFailed(cause)),
        Err(TrialError::Lab(death @ paddlebench_lab::Error::Died { .. })) => {
            Some(InvalidReason::EndedEarly(death.to_string()))
        }
        Err(TrialError::Lab(error)) => return Err(error.into()),
        Err(TrialError::Disk(error)) => return Err(Error::storing_in(folder)(error)),
    };
    let ended_early = context.failure.is_some();
    context.ended_before_launch = !run.has_launched;
    // The figures are of the window as it turned out.
    let mut scenario = Cow::Borrowed(trial.scenario);
    if let Some(length) = run.window_length.filter(|_| trial.point.runs_until_exit()) {
        scenario.to_mut().set_duration(length);
    }
    let attempt = aggregator
        .finish(&Trial { scenario: &scenario, ..*trial }, context)
        .map_err(Error::storing_in(folder))?;
    let (valid, reason) =
        (attempt.summary.get(column::VALID), attempt.summary.get(column::INVALID_REASON));
    tracing::info!(parent: &span, valid, reason, "finished");
    Ok(AttemptOutcome { attempt, ended_early, files: run.files.used })
}

/// An attempt in progress.
pub(crate) struct TrialRun<'a> {
    pub(crate) testbed: &'a mut Testbed,
    pub(crate) trial: &'a Trial<'a>,
    /// The hosts that play, relay or serve in this trial.
    participants: Vec<HostId>,
    pub(crate) network: ShapedNetwork,
    pub(crate) records: Records,
    folder: PathBuf,
    /// Only in a trial of the user's own programs.
    supervisor: Option<ProgramSupervisor<'a>>,
    /// Whether any of them may have started.
    has_launched: bool,
    files: TrialFiles,
    /// How long their window lasted.
    window_length: Option<Duration>,
}

impl<'a> TrialRun<'a> {
    pub(crate) fn new(
        testbed: &'a mut Testbed,
        trial: &'a Trial<'a>,
        number: u32,
        folder: &Path,
    ) -> io::Result<Self> {
        let links = trial.network.spec(&trial.scenario.hosts);
        let layout = trial.layout(&links, |from, to| testbed.path(from, to));
        let participants = layout.hosts();
        let shaped =
            layout.directions().filter(|(from, to)| links.needs_shaper(StageId::Path(*from, *to)));
        let shaper = testbed.shaper_names(shaped.map(|(from, _)| from));
        // A simulated run must give the same bytes each time.
        let now = if testbed.is_simulated() { SystemTime::UNIX_EPOCH } else { SystemTime::now() };
        let coverage =
            if trial.point.kind.is_programs() { Coverage::AllTraffic } else { Coverage::DataPorts };
        let network = ShapedNetwork::new(links.clone(), layout.clone(), trial.seed(), coverage);
        let mut context = TrialContext::new(number, now, testbed.backend, &shaper, layout, links);
        for &host in &participants {
            if let Some(node) = &testbed.hosts.get(host).node {
                context.nodes.insert(host, node.clone());
            }
        }
        let mut aggregator = TrialAggregator::new(folder, paddlebench_results::Roles::of(trial))?;
        if testbed.has_real_paths() {
            aggregator.note_shared_network();
        }
        if testbed.samples {
            aggregator.record_samples(&trial.scenario.hosts)?;
        }
        Ok(Self {
            testbed,
            trial,
            participants,
            network,
            records: Records::new(context, aggregator),
            folder: folder.to_owned(),
            supervisor: None,
            has_launched: false,
            files: TrialFiles::default(),
            window_length: None,
        })
    }

    /// Bots that were starved miss their limits through no fault of theirs. Call it once they are ended.
    fn check_last_usage(&mut self) -> Result<(), TrialError> {
        for (_, record) in self.testbed.hosts.take_records() {
            if let (Reply::Usage(samples), Some(supervisor)) = (record, &mut self.supervisor) {
                supervisor.check_for_starvation(&samples, &self.records)?;
            }
        }
        Ok(())
    }

    fn may_swamp(&self) -> bool {
        self.testbed.is_large_and_local() && self.trial.point.kind.is_programs()
    }

    fn too_large(&self) -> TrialError {
        TrialError::too_large(self.trial, self.participants.len())
    }

    async fn all_steps(&mut self) -> Result<(), TrialError> {
        self.prepare().await?;
        let clocks_at_start = self.testbed.clocks.clone();
        let deadline = self.start().await?;
        let giving_way = self.may_swamp().then(paddlebench_agent::GiveWay::start);
        self.receive_until_drained(deadline).await?;
        drop(giving_way);
        self.collect().await?;
        // Only programs are ended before this, so only their network falls quiet.
        let hop = self
            .supervisor
            .is_some()
            .then(|| self.trial.longest_hop(&self.network.spec, self.testbed.longest_path()));
        self.records.finish_monitors(&mut *self.testbed.hosts, hop).await?;
        self.files.collect(self.testbed).await?;
        if let Some(supervisor) = self.supervisor.take() {
            self.window_length = supervisor.window_length();
            supervisor.finish(&mut self.records, &self.files)?;
        }
        self.testbed.hosts.ask_each(&self.participants, Request::Reset).await?;

        self.prove_other_links().await?;
        // Comparing the clocks again shows how far they can have drifted during the trial.
        let players = &self.records.context.layout.players;
        probing::unshaped(self.testbed, players, &[]).await?;
        self.records.context.clock_error =
            self.testbed.clocks.bound_since(&clocks_at_start, players);
        Ok(())
    }

    pub(crate) async fn prepare(&mut self) -> Result<(), TrialError> {
        tracing::debug!("probing and shaping");
        let edges = crate::link_proof::edges_to_probe_first(
            self.trial,
            &self.records.context.layout,
            self.testbed.probes_every_pair,
        );
        self.network.probe_unshaped(self.testbed, &edges).await?;
        self.network.install(self.testbed).await?;
        self.records.context.links =
            self.network.verify(self.testbed, &self.trial.validity()).await?;
        self.network.open_gateways(self.testbed).await?;
        if self.trial.point.kind.is_programs() || self.testbed.captures {
            self.records.start_monitors(self.testbed, self.trial, &self.folder).await?;
        }
        self.connect().await?;
        if self.trial.point.kind.is_programs() {
            tracing::debug!("launching programs");
            self.has_launched = true;
            let supervisor = ProgramSupervisor::launch(
                self.testbed,
                self.trial,
                &self.folder,
                &mut self.records,
                &mut self.files,
            );
            self.supervisor = Some(supervisor.await?);
        }
        if self.testbed.samples && self.supervisor.is_none() {
            self.testbed.hosts.ask_each(&self.participants, Request::RecordSamples).await?;
        }
        Ok(self.network.go_live(self.testbed).await?)
    }

    async fn connect(&mut self) -> Result<(), TrialError> {
        const HANDSHAKE_BYTES: usize = 1500;
        tracing::debug!("connecting");
        let (protocol, context) = (self.trial.point.kind.protocol(), &self.records.context);
        // All handshakes may have to cross the same access link.
        let handshakes = if context.network.shaped_access(&self.participants).is_empty() {
            1
        } else {
            self.participants.len() as u32
        };
        let transit =
            |link: &Link| link.longest_delay() + link.sending_time(HANDSHAKE_BYTES) * handshakes;
        let longest_transit = context
            .links
            .iter()
            .map(|record| context.network.route(record.from, record.to).total(transit))
            .max()
            .unwrap_or_default();
        // Users' programs make their own connections; the agents beside them only keep time.
        let layout = protocol.map(|_| context.measured_layout()).unwrap_or_default();
        let setup = self.trial.setup(HostId(0), layout);
        connect(
            self.testbed,
            &self.participants,
            protocol.map(|it| it.name),
            &setup,
            context.network.any_ecn(),
            longest_transit,
        )
        .await
    }

    /// Starts the warm-up, and returns the latest time at which the drain may end.
    pub(crate) async fn start(&mut self) -> Result<Instant, TrialError> {
        let invalid = |cause: &str| TrialError::Invalid(cause.to_owned());
        let asked = Instant::now();
        let clocks = self.testbed.hosts.ask_each(&self.participants, Request::ReadClock).await?;
        let Some((reference, Reply::Clock(reading))) = clocks.into_iter().next() else {
            return Err(invalid("no host reported its time"));
        };
        // Long enough for every host to get its schedule before the first tick.
        let lead = 5 * asked.elapsed() + Duration::from_millis(20);
        let mut schedules = BTreeMap::new();
        for &host in &self.participants {
            let schedule = self.schedule(host, reference, reading + lead);
            schedules.insert(
                host,
                schedule.ok_or_else(|| invalid("the hosts' clocks could not be compared"))?,
            );
        }

        let scenario = self.trial.scenario;
        let deadline =
            Instant::now() + lead + scenario.warmup + scenario.duration + self.longest_drain();
        if !self.testbed.is_simulated() {
            self.records.context.started = SystemTime::now() + lead + scenario.warmup;
        }
        let drain_limit = self.drain_limit();
        tracing::debug!(?drain_limit, "playing");
        let (start, of_programs) = (reading + lead + scenario.warmup, self.supervisor.is_some());
        self.records.open_window(self.testbed, reference, start, of_programs).await?;
        let hosts = &mut *self.testbed.hosts;
        hosts.set_drain_limit(drain_limit);
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.start(hosts, &mut self.records, &schedules, asked + lead + scenario.warmup);
        }
        let requests =
            schedules.into_iter().map(|(host, schedule)| (host, Request::Start(schedule)));
        hosts.ask(requests.collect()).await?;
        if let Some(supervisor) = &self.supervisor {
            hosts.ask(supervisor.faults(&self.records)).await?;
            self.records.announce_windows(hosts).await?;
        }

        Ok(deadline)
    }

    fn drain_limit(&self) -> Duration {
        self.trial.drain(
            &self.records.context.layout,
            &self.network.spec,
            self.testbed.longest_path(),
        )
    }

    /// The limit plus a margin, because a host's own window ends up to a few ticks late.
    fn longest_drain(&self) -> Duration {
        self.drain_limit() + 4 * self.trial.tick_rate().period()
    }

    /// Receives records through the warm-up, the window and the drain, and then stops the hosts.
    async fn receive_until_drained(&mut self, deadline: Instant) -> Result<(), TrialError> {
        let (drain, mut draining_hosts) = (self.longest_drain(), self.participants.len());
        // Programs' drains are timed on their hosts, so that all their output up to the limit is
        // read even if the controller is behind.
        let has_deadline = self.supervisor.is_none() && !self.testbed.is_simulated();
        let (hosts, records) = (&mut *self.testbed.hosts, &mut self.records);
        while draining_hosts > 0
            || self
                .supervisor
                .as_ref()
                .is_some_and(|supervisor| !supervisor.is_drained(records, drain))
        {
            let (host, record) = if has_deadline {
                let Ok(record) = timeout_at(deadline, hosts.next_record()).await else {
                    tracing::debug!(draining_hosts, "the drain reached its limit");
                    break;
                };
                record?
            } else {
                hosts.next_record().await?
            };
            match (record, &mut self.supervisor) {
                // What programs did counts even in an invalid attempt, so they get their drain.
                (Reply::Drained, _) | (Reply::GaveUp, Some(_)) => draining_hosts -= 1,
                (Reply::GaveUp, None) => break,
                (Reply::FellBehind, _) => return Err(self.too_large()),
                (record, Some(supervisor)) => {
                    supervisor.handle(hosts, records, host, record)?;
                    supervisor.end_window_if_done(hosts, records).await?;
                }
                (record, _) => records.add(host, record)?,
            }
        }
        hosts.ask_each(&self.participants, Request::Stop).await?;
        match &mut self.supervisor {
            Some(supervisor) => supervisor.stop(hosts, records).await,
            None => Ok(()),
        }
    }

    /// Every host's ticks as `me` sees them, given the `start` on the clock of `reference`.
    ///
    /// Each host's first tick is fixed on its own clock, and then converted straight to the clock
    /// of `me`, so that the errors of several conversions do not add up.
    fn schedule(&self, me: HostId, reference: HostId, start: Time) -> Option<Schedule> {
        let clocks = &self.testbed.clocks;
        let mut origins = vec![TickTimebase::default(); self.trial.scenario.hosts.count()];
        for &host in &self.participants {
            let own_first_tick =
                clocks.mapping(reference, host)?.apply(start) + self.trial.phase(host);
            let to_me = clocks.mapping(host, me)?;
            origins[host.index()] =
                TickTimebase { first_tick: to_me.apply(own_first_tick), skew: to_me.skew };
        }
        // An agent cannot know when programs will exit, so it keeps time until it is stopped.
        let (window, has_end) = (self.trial.window(), !self.trial.point.runs_until_exit());
        Some(Schedule {
            origins,
            window: if has_end { window } else { window.start..window.start },
            epoch: clocks.mapping(reference, me)?.apply(start) + self.trial.scenario.warmup,
            disturbances: self.trial.disturbances(),
            times_ticks: self.supervisor.as_ref().is_none_or(|it| it.has_ticks_on(me)),
            limits: has_end.then(|| self.trial.validity()),
            spin: self.testbed.spin(me, self.wakes_per_second()),
        })
    }

    /// An estimate for an average host: its ticks, plus the packets that its shaper releases.
    fn wakes_per_second(&self) -> f64 {
        let context = &self.records.context;
        let shaped_links =
            context.links.iter().filter(|record| context.network.needs_shaper(record.id())).count();
        let packets_per_tick = if self.trial.point.kind.has_receive_queue() {
            context.layout.players.len() as f64
        } else {
            2.0
        };
        let releases = packets_per_tick * shaped_links as f64 / self.participants.len() as f64;
        self.trial.tick_rate().hertz() * (1.0 + releases)
    }

    /// Fetches the final records a few hosts at a time, to bound the histograms held in memory.
    async fn collect(&mut self) -> Result<(), TrialError> {
        tracing::debug!("collecting");
        let batch_size = if self.testbed.has_real_paths() { 16 } else { 2 };
        let (hosts, mut received) = (&mut *self.testbed.hosts, Vec::new());
        for batch in self.participants.chunks(batch_size) {
            // One batch is on its way while the one before is added.
            let add = async {
                received.drain(..).try_for_each(|(host, record)| self.records.add(host, record))
            };
            let (replies, added) =
                tokio::join!(biased; hosts.ask_each(batch, Request::Collect), add);
            added?;
            received.extend(hosts.take_records().into_iter().chain(replies?));
        }
        received.into_iter().try_for_each(|(host, record)| Ok(self.records.add(host, record)?))
    }
}
