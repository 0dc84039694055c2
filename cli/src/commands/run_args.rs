//! The flags and the steps that `run` and `gate` share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use paddlebench_report::Verdict;
use paddlebench_results::{Folder, Origin, RunOptions, Writer};
use paddlebench_scenario::{Diagnostic, Scenario, Selector, Source, units};

use super::exit::Exit;
use super::export_args::ExportArgs;
use super::host_args::HostArgs;
use super::interruption::Interruption;
use super::report;
use super::scenario_args::ScenarioArgs;
use super::terminal::{self, Progress};
use super::verdict_args::{VerdictArgs, base_of};
use crate::run::RunEnd;
use crate::{Backend, HostOptions, Run, run_folder};

type Load = fn(&ScenarioArgs) -> anyhow::Result<(Scenario, Selector)>;
/// The folder of each side of a run that is being resumed. It is empty for a new run.
pub(super) type Resumed = Vec<(Writer, Folder)>;

#[derive(clap::Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// With `repeats: auto`, when to stop adding repeats [default: 10min]
    #[arg(long, value_parser = units::positive_time, value_name = "TIME", help_heading = "Trials")]
    max_time: Option<Duration>,
    /// The results folder; an existing one is never overwritten [default: results/<name>-<time>]
    #[arg(long, value_name = "DIR", help_heading = "Results")]
    out: Option<PathBuf>,
    /// A note to store with the results, which `trend` shows
    #[arg(long, value_name = "TEXT", help_heading = "Results")]
    label: Option<String>,
    /// Run the trials that an interrupted run lacks: the one in --out, or the scenario's latest
    #[arg(long, help_heading = "Trials")]
    resume: bool,
    /// Measure without judging budgets, as when recording a baseline
    #[arg(long, help_heading = "Budgets")]
    no_budgets: bool,
    /// Write each host's packets, as its programs saw them, to pcap/ in the results folder
    #[arg(long, help_heading = "Results")]
    pcap: bool,
    /// Write a row for each message and receiver to samples/ in the results folder
    #[arg(long, help_heading = "Results")]
    samples: bool,
    #[command(flatten)]
    hosts: HostArgs,
    #[command(flatten)]
    export: ExportArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
}

impl RunArgs {
    /// Reads the scenario with `load`, or reopens the run that is to be resumed.
    pub(super) fn prepare(&self, load: Load) -> anyhow::Result<(Run, Resumed)> {
        let (resumed, mut hosts) = (self.reopen(load)?, self.hosts.options());
        let (scenario, only) = match resumed.first() {
            Some((_, folder)) => self.as_before(folder, &mut hosts, load)?,
            None => load(&self.scenario)?,
        };
        if self.max_time.is_some() && !scenario.has_auto_repeats() {
            terminal::warn(
                "--max-time has no effect on a fixed number of repeats. Add `--repeats auto`.",
            );
        }
        let mut run = Run::new(scenario).on(hosts);
        (run.conditions, run.label) = (only.conditions(), self.label.clone());
        let has_secrets = run.scenario.without_secrets().hidden_variable().is_some();
        let file =
            self.scenario.scenario.as_deref().filter(|_| has_secrets).map(std::path::absolute);
        let earlier = resumed.first().map(|(_, folder)| folder.options.clone()).unwrap_or_default();
        run.options = RunOptions {
            no_budgets: self.no_budgets,
            samples: self.samples || earlier.samples,
            pcap: self.pcap || earlier.pcap,
            scenario_file: file.transpose()?.map(|path| path.to_string_lossy().into_owned()),
        };
        run.max_time = self.max_time.unwrap_or(run.max_time);
        if let Some(out) = &self.out {
            run = run.out(out);
        }
        Ok((run, resumed))
    }

    pub(super) async fn run_and_report(
        &self,
        run: &Run,
        resumed: Resumed,
        baseline: Option<Folder>,
        mut interruption: Interruption,
    ) -> anyhow::Result<Exit> {
        let mut progress = Progress::new();
        let interrupted = async { _ = interruption.next().await };
        let RunEnd { folder, outcome } = run
            .run_trials(resumed, baseline.as_ref(), &mut progress, terminal::notify, interrupted)
            .await?;
        drop(progress);

        // The finished trials are reported even if the run failed or was interrupted.
        let exit = folder.map(|path| self.judge_and_report(&path, baseline)).transpose();
        let Some(outcome) = outcome else { return Ok(Exit::Interrupted) };
        outcome?;
        Ok(exit?.unwrap_or(Exit::NoVerdict))
    }

    fn judge_and_report(&self, path: &Path, baseline: Option<Folder>) -> anyhow::Result<Exit> {
        let folder = Folder::open(path)?;
        let base = base_of(&folder)?;
        let budgets = if self.no_budgets { &[][..] } else { folder.budgets() };
        let verdict = Verdict::of(&folder, budgets, base.as_ref().or(baseline.as_ref()));
        let published = paddlebench_report::publish(&folder, &verdict);
        report::print_overview(&folder, &verdict)?;
        let exit = self.verdict.announce(&folder, &verdict);
        terminal::print(&format!(
            "\nResults: {}\nReport:  {}",
            path.display(),
            published?.display()
        ))?;
        if let Some(base) = base {
            terminal::print(&format!(
                "Base:    {}",
                paddlebench_report::publish(&base, &Verdict::stored_in(&base)?)?.display()
            ))?;
        }
        self.export.write(&folder)?;
        if folder.finished().count() < folder.planned_trials() {
            terminal::note("To run the rest, add --resume and give that folder as --out.");
        }
        exit
    }

    fn reopen(&self, load: Load) -> anyhow::Result<Resumed> {
        let path = match (self.resume, &self.out) {
            (false, _) => return Ok(Vec::new()),
            (true, Some(out)) => out.clone(),
            (true, None) => run_folder::latest(&load(&self.scenario)?.0, run_folder::OF_RUN)?,
        };
        let mut resumed = vec![Writer::resume(&path)?];
        if resumed[0].1.search.is_some() {
            let cause = format!("{} holds the trials of a search", path.display());
            return Err(Diagnostic::new(cause, "add `--resume` to that `limit` command").into());
        }
        if resumed[0].1.origin.base.is_some() {
            resumed.push(Writer::resume(&path.join(Origin::BASE_FOLDER))?);
        }
        Ok(resumed)
    }

    /// A resumed run uses its stored scenario and hosts. Any flags on the command line must agree
    /// with them.
    fn as_before(
        &self,
        folder: &Folder,
        hosts: &mut HostOptions,
        load: Load,
    ) -> anyhow::Result<(Scenario, Selector)> {
        let (scenario, only) = match self.scenario.scenario {
            Some(_) => load(&self.scenario)?,
            None => {
                let (mut stored, file) =
                    (folder.scenario.clone(), folder.options.scenario_file.as_ref());
                if let Some(Ok(original)) = file.map(|it| {
                    Source::read(it.as_ref()).and_then(|it| Scenario::parse(&it.before_build()))
                }) {
                    stored.restore_secrets(&original);
                }
                self.scenario.adjust(stored)?
            }
        };
        if scenario.without_secrets().to_json() != folder.scenario.without_secrets().to_json()
            || ![&folder.only, &Selector::default()].contains(&&only)
        {
            let cause =
                format!("{} was run with another scenario or other flags", folder.path.display());
            return Err(Diagnostic::new(
                cause,
                "to continue with the stored settings, give only `--resume --out DIR`",
            )
            .into());
        }
        if hosts.backend == Backend::Auto {
            hosts.backend = folder.run.backend.parse().unwrap_or_default();
        }
        // If the hosts had no shaper or different ones, each chooses again.
        hosts.shaper = hosts.shaper.or(folder.run.shaper.parse().ok());
        Ok((scenario, folder.only.clone()))
    }
}
