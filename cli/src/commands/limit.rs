use std::path::PathBuf;

use anyhow::Context;
use paddlebench_report::{Verdict, mark};
use paddlebench_results::{Folder, Limit as Found, Outcome, RunInfo, SearchRange, Tried, Writer};
use paddlebench_runner::{Requirements, Runner};
use paddlebench_scenario::{
    Diagnostic, Reference, Repeats, Scenario, Selector, SweepKey, Template,
};
use serde_json::{Value, json};

use super::exit::Exit;
use super::host_args::HostArgs;
use super::interruption::Interruption;
use super::scenario_args::{self, ScenarioArgs};
use super::terminal;
use crate::limit::LimitSearch;
use crate::side::Side;
use crate::{Error, run_folder};

/// Search for the worst value at which the budgets still pass
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench limit game.yaml --network wan --vary rtt=10ms..500ms
  paddlebench limit game.yaml --network wan --vary players=2..32
  paddlebench limit bots.yaml --vary count=2..200
  paddlebench limit envelope --backend sim --vary rtt=10ms..500ms --vary loss=0%..10%")]
pub(crate) struct Limit {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Which of its networks; needed if it has several
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// A link setting, option, variable or parameter, and its range; a second one traces the boundary
    #[arg(long, value_name = "KEY=LOW..HIGH", required = true)]
    vary: Vec<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// The results folder; an existing one is never overwritten [default: results/<name>-limit-<time>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on with the same search: the one in --out, or the scenario's latest
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    hosts: HostArgs,
}

/// A search that has been checked, and not started.
struct Prepared {
    search: LimitSearch,
    only: Selector,
    network: String,
    /// What was asked for, as the folder stores it.
    request: Value,
    earlier: Option<(Writer, Folder)>,
}

impl Limit {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let mut interruption = Interruption::listen(&[])?;
        let Prepared { mut search, only, network, request, earlier } = self.prepare()?;
        let trials = search.sample_trials(&only, &network);
        let requirements = Requirements {
            expected_duration: Default::default(),
            hosts: None,
            ..Requirements::of_trials(&search.scenario, &trials)
        };
        let target =
            self.hosts.options().target(&search.scenario, requirements, terminal::notify).await?;
        let mut runner = Runner::new(target);
        runner.check(&trials)?;

        let side = Side::of_run(&search.scenario, &self.hosts.options());
        if let Some((_, folder)) = &earlier {
            side.check_resumable(folder, &runner).await?;
        }
        let mut path = None;
        let work = async {
            let everything = Selector::default();
            let info =
                runner.set_up(&everything, &search.sample_trials(&only, &network)[0]).await?;
            terminal::note(&format!(
                "Searching on back end {}, shaper {}.",
                info.backend, info.shaper
            ));
            let mut writer = match earlier {
                Some((writer, folder)) => {
                    runner.check_resumable(&folder, &info).map(|()| writer)?
                }
                None => self.create_folder(&search.scenario, info, request, side)?,
            };
            path = Some(writer.path().to_owned());
            search.run(&mut runner, &mut writer, note_value).await
        };
        let outcome = interruption.run_until_signal(work).await;
        runner.close().await;

        if let Some(path) = path {
            let folder = Folder::open(&path)?;
            match &outcome {
                Some(Ok(found)) => folder.store_limits(found)?,
                _ => terminal::note("To go on, add --resume to this command."),
            }
            let report = paddlebench_report::publish(
                &folder,
                &Verdict::of(&folder, folder.budgets(), None),
            )?;
            terminal::note(&format!(
                "Results: {}\nReport:  {}\n",
                path.display(),
                report.display()
            ));
        }
        let Some(found) = outcome.transpose()? else { return Ok(Exit::Interrupted) };
        terminal::print(&if self.json {
            serde_json::to_string_pretty(&found)?
        } else {
            as_text(&found)
        })?;
        Ok(exit_of(&found))
    }

    fn prepare(&self) -> anyhow::Result<Prepared> {
        let source = scenario_args::source(self.scenario.scenario.as_deref())?;
        let scenario = Scenario::parse(&source)?;
        let network = super::network_args::choose(&scenario, self.network.as_deref())?.to_owned();
        if !scenario.network_names().contains(&&network[..]) {
            return Err(Diagnostic::unknown("network", &network, scenario.network_names()).into());
        }
        let mut template = Template::new(source, &scenario, &network)?;
        let ranges = self.ranges(&template).context("--vary")?;
        let mut scenario =
            template.make_room(&Vec::from_iter(ranges.iter().map(|it| (it.key, it.ends[1]))))?;
        scenario.override_repeats(Some(Repeats::Auto))?;
        let (mut scenario, only) = self.scenario.adjust(scenario)?;
        scenario.budgets.retain(|budget| budget.requirement.reference != Some(Reference::Baseline));
        let request = json!({
            "scenario": scenario.without_secrets().to_json(), "network": network, "only": only.conditions(),
            "vary": Vec::from_iter(ranges.iter().map(|it| json!({ it.key.name(): it.ends }))),
        });
        let mut search = LimitSearch::new(template, scenario, &only, &ranges)?;
        let earlier = self.reopen(&search.scenario, &request)?;
        if let Some((_, folder)) = &earlier {
            let original = std::mem::replace(&mut search.scenario, folder.scenario.clone());
            search.scenario.restore_secrets(&original);
        }
        Ok(Prepared { search, only, network, request, earlier })
    }

    fn ranges(&self, template: &Template) -> Result<Vec<SearchRange>, Diagnostic> {
        let mut ranges: Vec<SearchRange> = Vec::new();
        for text in &self.vary {
            let no_key = || {
                Diagnostic::new(format!("`{text}` has no `=`"), "write it as in `rtt=10ms..500ms`")
            };
            let (key, range) = text.split_once('=').ok_or_else(no_key)?;
            ranges.push(SearchRange::parse(template.key(key.trim())?, range)?);
        }
        // A round trip and a delay are two ways to give one setting.
        let setting = |range: SearchRange| range.key.name().replace("_rtt", "_delay");
        match ranges[..] {
            [_] => Ok(ranges),
            [first, second] if setting(first) != setting(second) => Ok(ranges),
            _ => Err(Diagnostic::new(
                "a search varies one setting, or two different ones",
                "sweep any others in the scenario; `rtt` and `delay` are the same setting",
            )),
        }
    }

    fn reopen(
        &self,
        scenario: &Scenario,
        request: &Value,
    ) -> Result<Option<(Writer, Folder)>, Error> {
        let path = match (self.resume, &self.out) {
            (false, out) => {
                return Ok(out.as_deref().map(Writer::check_vacant).transpose().map(|_| None)?);
            }
            (true, Some(out)) => out.clone(),
            (true, None) => run_folder::latest(scenario, run_folder::OF_LIMIT)?,
        };
        let (writer, folder) = Writer::resume(&path)?;
        if folder.search.as_ref() != Some(request) {
            let cause = format!("{} does not hold this search", path.display());
            return Err(Diagnostic::new(cause, "give the same scenario and flags as before").into());
        }
        Ok(Some((writer, folder)))
    }

    fn create_folder(
        &self,
        scenario: &Scenario,
        info: RunInfo,
        request: Value,
        side: Side,
    ) -> Result<Writer, Error> {
        let mut writer = match &self.out {
            Some(out) => Writer::create(out, info)?,
            None => run_folder::create(scenario, run_folder::OF_LIMIT, info)?,
        };
        writer.record_search(request)?;
        writer.record_origin(side.origin)?;
        Ok(writer)
    }
}

fn note_value(title: &str, Tried { outcome, budget, seen, repeats, .. }: &Tried) {
    let seen = seen.split(';').next().unwrap_or_default();
    terminal::note(&format!("{} {title}, {repeats} ×: {budget}: {seen}", mark(*outcome)));
}

fn as_text(found: &[Found]) -> String {
    let sentence = |it: &Found| {
        let at = it.at.iter().map(|(name, value)| {
            let key = SweepKey::new(name);
            format!(" at {}={}", key.short_name(), key.show(*value))
        });
        format!("{} on {}{} {}.", it.point, it.network, String::from_iter(at), it.answer)
    };
    let one = |it: &Found| {
        let table = Some(paddlebench_report::capacity_table(it)).filter(|it| !it.rows.is_empty());
        table.map(|it| terminal::table(&it) + "\n\n").unwrap_or_default()
            + &terminal::paragraphs(&[sentence(it)])
    };
    Vec::from_iter(found.iter().map(one)).join("\n")
}

/// Success if every point passes somewhere.
fn exit_of(found: &[Found]) -> Exit {
    let best = |lines: &[Found]| {
        let has = |outcome| lines.iter().flat_map(|it| &it.tried).any(|it| it.outcome == outcome);
        [Outcome::Passed, Outcome::Failed]
            .into_iter()
            .find(|it| has(*it))
            .unwrap_or(Outcome::NoVerdict)
    };
    match found.chunk_by(|a, b| (&a.point, &a.network) == (&b.point, &b.network)).map(best).max() {
        Some(Outcome::Failed) => Exit::Failed,
        Some(Outcome::NoVerdict) => Exit::NoVerdict,
        _ => Exit::Success,
    }
}
