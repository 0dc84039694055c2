use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use paddlebench_model::Metric;
use paddlebench_report::{ExplanationText, Verdict, trial_in_brief};
use paddlebench_results::{Attempt, Caveat, Explanation, Folder, Question, Writer, column};
use paddlebench_runner::{Observer, Requirements, Runner};
use paddlebench_scenario::{Reference, Repeats, Scenario, Selector, Trial, metric_named, units};

use super::exit::Exit;
use super::host_args::HostArgs;
use super::interruption::Interruption;
use super::scenario_args::{self, ScenarioArgs};
use super::terminal;
use crate::explain::{FIRST_REPEATS, Inquiry};
use crate::run_folder;
use crate::side::Side;

/// Find why a figure is what it is, by taking one cause away at a time
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench explain game.yaml
  paddlebench explain game.yaml --network wan --metric latency_p99 --json")]
pub(crate) struct Explain {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Which of its networks [default: all]
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// What to explain [default: the failed budgets, or else each workload's headline]
    #[arg(long, value_parser = metric_named)]
    metric: Option<&'static Metric>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// When to stop adding repeats
    #[arg(long, value_parser = units::positive_time, default_value = "10min", value_name = "TIME", help_heading = "Trials")]
    max_time: Duration,
    /// The results folder; an existing one is never overwritten [default: results/<name>-explain-<time>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    hosts: HostArgs,
}

/// Says on stderr how each attempt went.
struct TrialNotes;

impl Observer for TrialNotes {
    fn attempt_finished(&mut self, trial: &Trial, Attempt { summary, .. }: &Attempt) {
        let result = summary
            .get(column::INVALID_REASON)
            .unwrap_or_else(|| trial_in_brief(trial.point, summary));
        terminal::note(&format!(
            "{} on {}, repeat {}: {result}",
            trial.point.label,
            trial.network.label(),
            trial.repeat
        ));
    }
}

impl Explain {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let mut interruption = Interruption::listen(&[])?;
        let mut inquiry = self.prepare()?;
        let (scenario, everything) = (inquiry.scenario.clone(), Selector::default());
        let mut trials = scenario.trials(&everything);
        trials.retain(|trial| trial.repeat == 1);
        // A budget may compare with a cell that was not asked about.
        let needs_others = scenario.budgets.iter().any(|it| it.requirement.reference.is_some());
        trials.retain(|it| {
            needs_others || inquiry.cells.contains(&(it.network.label(), it.point.name.clone()))
        });
        let requirements = Requirements {
            expected_duration: self.max_time,
            ..Requirements::of_trials(&scenario, &trials)
        };
        let mut runner = Runner::new(
            self.hosts.options().target(&scenario, requirements, terminal::notify).await?,
        );
        runner.check(&trials)?;
        let mut path = None;
        let work = async {
            let info = runner.set_up(&everything, &trials[0]).await?;
            terminal::note(&format!(
                "Explaining on back end {}, shaper {}.",
                info.backend, info.shaper
            ));
            let mut writer = match &self.out {
                Some(out) => Writer::create(out, info)?,
                None => run_folder::create(&scenario, run_folder::OF_EXPLAIN, info)?,
            };
            writer.record_search(Folder::explain_request())?;
            writer.record_origin(Side::of_run(&scenario, &self.hosts.options()).origin)?;
            path = Some(writer.path().to_owned());
            inquiry.run(&mut runner, &mut writer, &mut TrialNotes).await
        };
        let outcome = interruption.run_until_signal(work).await;
        runner.close().await;
        let answers = outcome.iter().flatten().flatten();
        let explanations = Vec::from_iter(answers.filter_map(|(_, answer)| answer.clone().ok()));
        let has_crashed = path.map(|path| publish(&path, &explanations)).transpose()? == Some(true);
        let Some(answers) = outcome.transpose()? else { return Ok(Exit::Interrupted) };
        answers.iter().for_each(warn_if_unanswered);
        terminal::print(&if self.json {
            serde_json::to_string_pretty(&explanations)?
        } else {
            as_text(&explanations)
        })?;
        Ok(match explanations.len() {
            _ if has_crashed => Exit::Failed,
            count @ 1.. if count == answers.len() => Exit::Success,
            _ => Exit::NoVerdict,
        })
    }

    fn prepare(&self) -> anyhow::Result<Inquiry> {
        self.out.as_deref().map(Writer::check_vacant).transpose()?;
        let mut scenario =
            Scenario::parse(&scenario_args::source(self.scenario.scenario.as_deref())?)?;
        scenario.override_repeats(Some(Repeats::Auto))?;
        let (mut scenario, mut only) = self.scenario.adjust(scenario)?;
        let max_time = scenario.has_auto_repeats().then_some(self.max_time);
        scenario.override_repeats(max_time.map(|_| Repeats::Fixed(FIRST_REPEATS.into())))?;
        scenario.budgets.retain(|budget| budget.requirement.reference != Some(Reference::Baseline));
        if let Some(network) = &self.network {
            only.narrow("network", network, &scenario).context("--network")?;
        }
        let cells =
            scenario.cells().filter(|(network, point)| only.matches(network, point, &scenario));
        let cells =
            Vec::from_iter(cells.map(|(network, point)| (network.label(), point.name.clone())));
        Ok(Inquiry { scenario, cells, metric: self.metric, max_time })
    }
}

/// Writes the folder's last files, and returns whether a program failed in it.
fn publish(path: &std::path::Path, explanations: &[Explanation]) -> anyhow::Result<bool> {
    let folder = Folder::open(path)?;
    folder.store_explanations(explanations)?;
    let report =
        paddlebench_report::publish(&folder, &Verdict::of(&folder, folder.budgets(), None))?;
    let warnings = paddlebench_report::overview::warnings(&folder, &folder.cells());
    warnings.iter().for_each(|warning| terminal::warn(warning));
    terminal::note(&format!("Results: {}\nReport:  {}\n", path.display(), report.display()));
    Ok(folder.summary.iter().any(|row| row.is_true(column::PROGRAM_FAILED)))
}

fn warn_if_unanswered((question, answer): &(Question, Result<Explanation, Caveat>)) {
    if let Err(why) = answer {
        let subject = format!("{} on {}", question.point, question.network.label());
        terminal::warn(&ExplanationText::of_failure(question.metric.name(), &subject, why));
    }
}

fn as_text(explanations: &[Explanation]) -> String {
    let one = |explanation| {
        let ExplanationText { title, parts, notes } = ExplanationText::of(explanation);
        let width = parts.iter().map(|(_, figure, _)| figure.chars().count()).max().unwrap_or(0);
        let parts = parts.iter().map(|(_, figure, phrase)| format!("  {figure:>width$}  {phrase}"));
        terminal::paragraphs(&Vec::from_iter([title].into_iter().chain(parts).chain(notes)))
    };
    if explanations.is_empty() {
        "Nothing could be explained.".to_owned()
    } else {
        Vec::from_iter(explanations.iter().map(one)).join("\n\n")
    }
}
