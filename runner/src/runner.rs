//! Runs trials one after another, and retries those that are invalid.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use paddlebench_lab::HostLocation;
use paddlebench_results::{Attempt, Code, Folder, RunInfo, Writer};
use paddlebench_scenario::{Diagnostic, Network, Scenario, Selector, Trial};

use crate::error::Error;
use crate::resume::{self, PendingTrial};
use crate::target::{Notice, RunTarget, fallback_warning};
use crate::testbed::Testbed;
use crate::{Checkout, parallel, requirements, simulator, survey, trial};

/// Follows a run, as a progress bar does.
pub trait Observer {
    /// Called before each attempt.
    fn attempt_started(&mut self, _trial: &Trial) {}

    /// Called once an attempt is stored.
    fn attempt_finished(&mut self, _trial: &Trial, _attempt: &Attempt) {}
}

/// Observes nothing.
impl Observer for () {}

/// Creates hosts when they are first needed, and again after a failure. Call [`Runner::close`].
pub struct Runner {
    pub(crate) target: RunTarget,
    pub(crate) testbed: Option<Testbed>,
    /// By default it is the one around the scenario.
    checkout: Option<Checkout>,
    /// The ID that each image had at its first trial. A tag may move during a run.
    image_ids: BTreeMap<String, String>,
    /// The points whose crowds have used links that could not be probed afterwards.
    meshes: BTreeSet<String>,
    pub(crate) projects: BTreeMap<crate::services::ProjectKey, crate::services::Prepared>,
}

impl Runner {
    /// Creates no host yet.
    pub fn new(target: RunTarget) -> Self {
        Self {
            target,
            testbed: None,
            checkout: None,
            image_ids: BTreeMap::new(),
            meshes: BTreeSet::new(),
            projects: BTreeMap::new(),
        }
    }

    /// Refuses trials that the target cannot run.
    pub fn check(&self, trials: &[Trial]) -> Result<(), Diagnostic> {
        trials.iter().filter(|it| it.repeat == 1).try_for_each(Trial::check)?;
        if let Some(name) = trials.first().and_then(|it| it.scenario.hidden_variable()) {
            return Err(Diagnostic::new(
                format!("a results folder does not hold the value of `{name}`"),
                "name the scenario's file, with the values that it had",
            ));
        }
        if self.is_simulated() { simulator::check(trials) } else { Ok(()) }
    }

    /// Whether trials run in virtual time, and so side by side.
    pub fn is_simulated(&self) -> bool {
        self.target.provider.name() == RunInfo::SIMULATED
    }

    /// Creates the hosts for the `first` trial, and describes the run for its results folder.
    pub async fn set_up(&mut self, only: &Selector, first: &Trial<'_>) -> Result<RunInfo, Error> {
        let scenario = first.scenario;
        self.select_hosts(scenario, Some(first)).await?;
        Ok(self.testbed(scenario, first.network).await?.describe_run(scenario, only))
    }

    /// Refuses to add to `earlier` if its trials ran on other hosts than those of `now`.
    pub fn check_resumable(&self, earlier: &Folder, now: &RunInfo) -> Result<(), Diagnostic> {
        resume::check_same_hosts(earlier, now)
    }

    /// The name of a file or an image that has changed since `earlier` ran it.
    pub async fn find_changed(
        &self,
        earlier: &Code,
        checkout: &Checkout,
    ) -> Result<Option<String>, Error> {
        for (name, id) in &earlier.images {
            let now = match checkout.images.get(name) {
                Some(built) => Some(built.clone()),
                None => self.target.provider.image_id(name).await?,
            };
            if now.as_ref() != Some(id) {
                return Ok(Some(format!("the image {name}")));
            }
        }
        let changed =
            earlier.files.iter().find(|(name, sum)| checkout.digest(name).as_ref() != Some(sum));
        Ok(changed.map(|(name, _)| name.clone()))
    }

    /// Runs the trials and stores each attempt as it ends, so cancelling loses no finished one.
    pub async fn run(
        &mut self,
        pending: &[PendingTrial<'_>],
        writer: &mut Writer,
        observer: &mut dyn Observer,
    ) -> Result<(), Error> {
        if self.is_simulated() {
            return parallel::run(&self.target, pending, writer, observer).await;
        }
        for PendingTrial { trial, next_attempt } in pending {
            for number in *next_attempt.. {
                observer.attempt_started(trial);
                self.select_hosts(trial.scenario, Some(trial)).await?;
                let checkout = self.checkout(trial.scenario);
                let is_mesh = self.meshes.contains(&trial.point.name);
                let testbed = self.clean_testbed(trial).await?;
                (testbed.checkout, testbed.probes_every_pair) = (checkout.clone(), is_mesh);
                testbed.is_in_attempt = true;
                let outcome = trial::attempt(testbed, trial, number, writer.path()).await?;
                testbed.is_in_attempt = false;
                if trial.point.kind.is_programs() {
                    self.record_code(trial, &outcome.files, &checkout, writer).await?;
                }
                writer.append(std::slice::from_ref(&outcome.attempt))?;
                observer.attempt_finished(trial, &outcome.attempt);
                if outcome
                    .attempt
                    .reasons
                    .iter()
                    .any(|it| matches!(it, paddlebench_results::InvalidReason::Unprobed(_)))
                {
                    self.meshes.insert(trial.point.name.clone());
                }
                if outcome.ended_early {
                    // The agents' state is unknown, so the next attempt gets new hosts.
                    self.close().await;
                }
                if outcome.attempt.is_final() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn record_code(
        &mut self,
        trial: &Trial<'_>,
        files: &BTreeSet<PathBuf>,
        checkout: &Checkout,
        writer: &mut Writer,
    ) -> Result<(), Error> {
        let (known, mut code) = (writer.origin().code.as_ref(), Code::default());
        for name in files.iter().map(|path| checkout.name(path)) {
            if known.is_none_or(|known| !known.files.contains_key(&name)) {
                code.files.extend(checkout.digest(&name).map(|sum| (name, sum)));
            }
        }
        for name in
            BTreeSet::from_iter(requirements::images(trial.scenario, Some(trial)).into_values())
        {
            if self.image_id(&name).is_none() {
                let id = self.target.provider.image_id(&name).await?;
                self.image_ids.extend(id.map(|id| (name.clone(), id)));
            }
            code.images.extend(self.image_id(&name).map(|id| (name, id)));
        }
        writer.add_code(code);
        self.services(trial.scenario, trial.point)
            .await?
            .1
            .into_iter()
            .for_each(|it| writer.add_code(it));
        Ok(())
    }

    pub(crate) fn checkout(&self, scenario: &Scenario) -> Checkout {
        self.checkout.clone().unwrap_or_else(|| Checkout::around(scenario.directory()))
    }

    fn image_id(&self, name: &str) -> Option<String> {
        self.checkout
            .as_ref()
            .and_then(|it| it.images.get(name))
            .or(self.image_ids.get(name))
            .cloned()
    }

    /// Makes the next trials run this side's files and images.
    pub fn select_checkout(&mut self, checkout: &Checkout) {
        self.checkout = Some(checkout.clone());
    }

    /// Removes the hosts, if there are any.
    pub async fn close(&mut self) {
        /// A large lab takes seconds to remove. After Ctrl-C, its agents and its reaper finish that alone.
        const AFTER_INTERRUPTION: Duration = Duration::from_secs(1);
        let Some(testbed) = self.testbed.take() else { return };
        if testbed.is_in_attempt && testbed.is_large_and_local() {
            let _ = tokio::time::timeout(AFTER_INTERRUPTION, testbed.hosts.close()).await;
        } else {
            testbed.hosts.close().await;
        }
    }

    /// Whether [`Runner::select_agent`] has any effect. The simulator has no agent, a cluster's is in
    /// an image, and an inventory may name its own.
    pub fn can_select_agent(&self) -> bool {
        let RunTarget { provider, spec, .. } = &self.target;
        let has_own = |host: &String| {
            let machine = spec.inventory.as_ref().and_then(|it| it.machine(host).ok());
            machine.is_some_and(|machine| machine.agent_binary.is_some())
        };
        provider.name() != RunInfo::SIMULATED
            && provider.reach() != HostLocation::Cluster
            && !spec.hosts.iter().any(has_own)
    }

    /// Makes the next trials run on this agent. Another agent than before needs new hosts.
    pub async fn select_agent(&mut self, agent: &Path) {
        if self.target.spec.agent_binary.as_deref() != Some(agent) {
            self.target.spec.agent_binary = Some(agent.to_owned());
            self.close().await;
        }
    }

    /// Makes the next hosts those that the trial needs, with its images. The last hosts of a crowd that it
    /// does not use are left out, unless they are machines that are there anyway.
    pub(crate) async fn select_hosts(
        &mut self,
        scenario: &Scenario,
        trial: Option<&Trial<'_>>,
    ) -> Result<(), Error> {
        let (hosts, is_fixed) = (
            &scenario.hosts,
            self.is_simulated() || self.target.provider.reach() == HostLocation::Machines,
        );
        if let Some(trial) = trial.filter(|_| hosts.listed() < hosts.count() && !is_fixed) {
            let used = trial
                .point
                .instances(hosts)
                .last()
                .map_or(0, |(last, _)| last.index() + 1)
                .max(hosts.listed());
            if used != self.target.spec.hosts.len() {
                self.target.spec.hosts =
                    hosts.all()[..used].iter().map(|it| it.name.clone()).collect();
                self.close().await;
            }
        }
        if !self.target.provider.has_images() || !self.target.spec.runs_programs {
            return Ok(());
        }
        let point =
            trial.map(|it| it.point).or(scenario.points.iter().find(|it| it.has_services()));
        let services = match point {
            Some(point) => self.services(scenario, point).await?.0,
            None => BTreeMap::new(),
        };
        let mut images = self.target.spec.images.clone();
        if trial.is_none_or(|trial| trial.point.kind.is_programs()) {
            images = requirements::images(scenario, trial);
            images.retain(|host, _| !services.contains_key(host));
            images
                .values_mut()
                .for_each(|image| *image = self.image_id(image).unwrap_or(image.clone()));
        }
        let spec = &mut self.target.spec;
        if (&spec.images, &spec.services) != (&images, &services) {
            (spec.images, spec.services) = (images, services);
            self.close().await;
        }
        Ok(())
    }

    /// The hosts for this network, which are created and examined first if they are not up.
    pub(crate) async fn testbed(
        &mut self,
        scenario: &Scenario,
        network: &Network,
    ) -> Result<&mut Testbed, Error> {
        let inventory = self.target.spec.inventory.as_mut();
        let is_elsewhere =
            inventory.is_some_and(|inventory| inventory.select_network(&network.name));
        if is_elsewhere || self.testbed.as_ref().is_some_and(|testbed| testbed.is_spent) {
            self.close().await;
        }
        if self.testbed.is_none() {
            match (self.open(scenario).await, self.target.fallback.take()) {
                (Err(error), Some(fallback)) if !error.is_input() => {
                    self.close().await;
                    let warning = fallback_warning(fallback.name(), &error);
                    (self.target.notify)(Notice::Warning(&warning));
                    self.target.provider = fallback;
                    self.open(scenario).await?;
                }
                (outcome, _) => outcome?,
            }
        }
        Ok(self.testbed.as_mut().expect("it was opened"))
    }

    async fn open(&mut self, scenario: &Scenario) -> Result<(), Error> {
        // Stored at once, so that `close` finds it if a later step fails.
        let testbed = self.testbed.insert(Testbed::open(&self.target).await?);
        if self.target.spec.shaped {
            testbed.choose_shapers(&self.target).await?;
        }
        if self.target.spec.runs_programs {
            testbed.set_up_for_programs(&self.target).await?;
        }
        if testbed.has_real_paths() {
            survey::survey(testbed, scenario, &self.target).await?;
        }
        Ok(())
    }
}
