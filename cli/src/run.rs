use std::path::PathBuf;
use std::time::Duration;

use paddlebench_netcode::PROTOCOLS;
use paddlebench_report::Verdict;
use paddlebench_results::{Folder, Origin, RunInfo, RunOptions, Writer};
use paddlebench_runner::{Notice, Observer, Requirements, Runner};
use paddlebench_scenario::{Diagnostic, Scenario, Selector, Trial};

use crate::host_options::log_notice;
use crate::side::Side;
use crate::trial_queue::TrialQueue;
use crate::{Backend, Error, HostOptions, Results, reentry, run_folder, runtime};

/// Runs every trial of a scenario, as `paddlebench run` does.
#[derive(Debug)]
#[must_use]
pub struct Run {
    pub(crate) scenario: Scenario,
    pub(crate) conditions: Vec<String>,
    pub(crate) hosts: HostOptions,
    out: Option<PathBuf>,
    baseline: Option<PathBuf>,
    pub(crate) options: RunOptions,
    pub(crate) label: Option<String>,
    /// When `repeats: auto` stops adding repeats.
    pub(crate) max_time: Duration,
    /// In a gate, the change and then the base.
    pub(crate) sides: Vec<Side>,
}

/// Follows a run from its planning on.
pub(crate) trait RunObserver: Observer {
    fn planned(&mut self, _scenario: &Scenario, _trials: &[Trial]) -> Result<(), Error> {
        Ok(())
    }

    fn hosts_ready(&mut self, _scenario: &Scenario, _info: &RunInfo) -> Result<(), Error> {
        Ok(())
    }

    /// These trials are about to run. With `repeats: auto`, more may follow.
    fn trials_queued(&mut self, _trials: &[Trial]) {}

    /// The next trial is for this side of a gate.
    fn side_selected(&mut self, _name: Option<&'static str>) {}

    /// `repeats: auto` has used its time up.
    fn out_of_time(&mut self, _limit: Duration) {}
}

impl RunObserver for () {}

/// How far a run got.
pub(crate) struct RunEnd {
    /// `None` if it ended before its results folder was created.
    pub(crate) folder: Option<PathBuf>,
    /// `None` if it was interrupted.
    pub(crate) outcome: Option<Result<(), Error>>,
}

impl Run {
    /// Prepares a run on the `auto` back end.
    pub fn new(scenario: Scenario) -> Self {
        Self {
            scenario,
            conditions: Vec::new(),
            hosts: HostOptions::default(),
            out: None,
            baseline: None,
            options: RunOptions::default(),
            label: None,
            max_time: Duration::from_secs(600),
            sides: Vec::new(),
        }
    }

    /// Chooses the hosts, by a [`Backend`] or by [`HostOptions`].
    pub fn on(self, hosts: impl Into<HostOptions>) -> Self {
        Self { hosts: hosts.into(), ..self }
    }

    /// Keeps only the trials that match a condition such as `network=wan`. Values of one key are
    /// alternatives, and all keys must match.
    pub fn only(mut self, condition: &str) -> Self {
        self.conditions.push(condition.to_owned());
        self
    }

    /// Names the results folder, which must be empty or not exist. The default is
    /// `results/<name>-<time>`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Names the results folder that `baseline` in a budget stands for.
    pub fn baseline(self, folder: impl Into<PathBuf>) -> Self {
        Self { baseline: Some(folder.into()), ..self }
    }

    /// Runs the trials, writes the results folder and judges the budgets.
    ///
    /// A failed budget or an invalid trial is not an error: see [`Results::verdict`]. After an
    /// error, the folder keeps the trials that were finished.
    pub fn execute(self) -> Result<Results, Error> {
        reentry::enable();
        self.check_agent_knows_protocols()?;
        let baseline = self.baseline.as_deref().map(Folder::open).transpose()?;
        // A thread of its own, because the caller's may be inside an async runtime.
        let on_thread = || {
            let never = std::future::pending();
            runtime::block_on(self.run_trials(
                Vec::new(),
                baseline.as_ref(),
                &mut (),
                log_notice,
                never,
            ))
        };
        let joined = std::thread::scope(|scope| scope.spawn(on_thread).join());
        let RunEnd { folder, outcome } =
            joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))??;
        outcome.transpose()?;

        let folder = Folder::open(&folder.unwrap_or_default())?;
        paddlebench_report::publish(
            &folder,
            &Verdict::of(&folder, folder.budgets(), baseline.as_ref()),
        )?;
        Results::open(&folder.path)
    }

    /// Runs trials until `interrupted` resolves: all, or those that the `resumed` folder of each side
    /// lacks. The hosts are gone when it returns. An error means that nothing was started.
    pub(crate) async fn run_trials(
        &self,
        resumed: Vec<(Writer, Folder)>,
        baseline: Option<&Folder>,
        observer: &mut impl RunObserver,
        notify: fn(Notice),
        interrupted: impl Future<Output = ()>,
    ) -> Result<RunEnd, Error> {
        let (mut writers, earlier): (Vec<Writer>, Vec<Folder>) = resumed.into_iter().unzip();
        if earlier.is_empty() {
            self.check_out_is_vacant()?;
        }
        let (scenario, sides) = (&self.scenario, self.sides_or_own());
        let only = Selector::parse(&self.conditions, scenario)?;
        let trials = Vec::from_iter(sides.iter().flat_map(|_| scenario.trials(&only)));
        let mut requirements = Requirements::of_trials(scenario, &trials);
        if scenario.has_auto_repeats() {
            requirements.expected_duration += self.max_time;
        }
        if self.options.pcap {
            if self.hosts.backend == Backend::Sim {
                return Err(Diagnostic::new(
                    "the simulator has no packets for `--pcap`",
                    "choose another `--backend`",
                )
                .into());
            }
            // Capturing takes the same privileges as shaping.
            (requirements.captures, requirements.shaping) = (true, true);
        }
        let target = self.hosts.target(scenario, requirements, notify).await?;
        let mut runner =
            Runner::new(if self.options.samples { target.with_samples() } else { target });
        runner.check(&trials)?;
        if sides.iter().any(|side| side.agent.is_some()) && !runner.can_select_agent() {
            let cause = "these hosts cannot run each side's own build of the built-in protocols";
            let help = "use netns, Docker, or an inventory with no `agent_binary`";
            return Err(Diagnostic::new(cause, help).into());
        }
        for (side, earlier) in sides.iter().zip(&earlier) {
            side.check_resumable(earlier, &runner).await?;
        }
        observer.planned(scenario, &trials)?;

        let work = async {
            let mut queue = TrialQueue::new(scenario, &sides, &only, baseline, &earlier);
            let Some(first) = queue.first_trial() else { return Ok(()) };
            runner.select_checkout(&sides[0].checkout);
            let info = runner.set_up(&only, &first).await?;
            observer.hosts_ready(scenario, &info)?;
            match earlier.first() {
                Some(earlier) => runner.check_resumable(earlier, &info)?,
                None => self.create_folders(&sides, info, &mut writers)?,
            }
            queue.run(&mut runner, &mut writers, self.max_time, observer).await
        };
        let outcome = tokio::select! {
            outcome = work => Some(outcome),
            () = interrupted => None,
        };
        runner.close().await;
        Ok(RunEnd { folder: writers.first().map(|writer| writer.path().to_owned()), outcome })
    }

    pub(crate) fn check_out_is_vacant(&self) -> Result<(), Error> {
        Ok(self.out.as_deref().map_or(Ok(()), Writer::check_vacant)?)
    }

    fn sides_or_own(&self) -> Vec<Side> {
        match &self.sides[..] {
            [] => vec![Side::of_run(&self.scenario, &self.hosts)],
            sides => sides.to_vec(),
        }
    }

    fn create_folders(
        &self,
        sides: &[Side],
        info: RunInfo,
        writers: &mut Vec<Writer>,
    ) -> Result<(), Error> {
        for side in sides {
            let mut writer = match (writers.first(), &self.out) {
                (Some(change), _) => {
                    Writer::create(&change.path().join(Origin::BASE_FOLDER), info.clone())?
                }
                (None, Some(out)) => Writer::create(out, info.clone())?,
                (None, None) => {
                    run_folder::create(&self.scenario, run_folder::OF_RUN, info.clone())?
                }
            };
            let no_budgets = self.options.no_budgets || !writers.is_empty();
            writer.record_options(RunOptions { no_budgets, ..self.options.clone() })?;
            writer.record_origin(Origin { label: self.label.clone(), ..side.origin.clone() })?;
            writers.push(writer);
        }
        Ok(())
    }

    /// An agent that is started before `main` has none of the protocols that `main` registers.
    fn check_agent_knows_protocols(&self) -> Result<(), Diagnostic> {
        if self.hosts.backend == Backend::Sim || self.hosts.agent_binary.is_some() {
            return Ok(());
        }
        for Trial { point, .. } in
            self.scenario.trials(&Selector::parse(&self.conditions, &self.scenario)?)
        {
            if !point.kind.is_programs()
                && PROTOCOLS.iter().all(|built_in| built_in.name != point.kind.name())
            {
                return Err(Diagnostic::new(
                    format!("real hosts need an agent that knows `{}`", point.kind.name()),
                    "set `agent_binary` to a program that registers it and calls `paddlebench::main`",
                ));
            }
        }
        Ok(())
    }
}
