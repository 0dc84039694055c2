//! `gate`: the working tree against a base commit, on the same hosts.

mod build;
mod contents;
mod worktrees;

use std::path::PathBuf;

use paddlebench_results::Origin;
use paddlebench_scenario::{Diagnostic, Point, Reference, Selector};

use self::contents::Contents;
use self::worktrees::{Worktree, Worktrees};
use super::exit::Exit;
use super::interruption::Interruption;
use super::run_args::{Resumed, RunArgs};
use super::scenario_args::ScenarioArgs;
use super::terminal;
use crate::trial_queue::Side;
use crate::{Run, agent_binary};

/// Where a build of paddlebench's own source leaves a program that can be the agent.
const BUILT_AGENTS: [&str; 3] = [
    "target/release/paddlebench-agent-native",
    "target/release/paddlebench-agent",
    "target/release/paddlebench",
];

/// Measure the working tree against a base commit, and judge the budgets
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  paddlebench gate latency.yaml --base origin/main --build 'cargo build --release'
  paddlebench gate latency.yaml --base HEAD --max-time 3min

`baseline` in a budget means the base. Unless the scenario sets `repeats`, it is `auto`."
)]
pub(crate) struct Gate {
    /// The commit to compare with, as git names it
    #[arg(long, value_name = "REVISION")]
    base: String,
    /// A shell command to run first in a fresh copy of each side
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    #[command(flatten)]
    args: RunArgs,
}

impl Gate {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let mut interruption = Interruption::listen(&[])?;
        let (mut run, resumed) = self.args.prepare(ScenarioArgs::load_for_gate)?;
        if resumed.is_empty() {
            run.check_out_is_vacant()?;
        }
        let mut references = run.scenario.budgets.iter().map(|it| &it.requirement.reference);
        if !run.skips_budgets && !references.any(|it| *it == Some(Reference::Baseline)) {
            terminal::warn(
                "No budget compares with the base. Add one, such as `latency_p50 < baseline + 5%`.",
            );
        }

        let worktrees = Worktrees::create(run.scenario.directory(), &self.base)?;
        if let Some(script) = &self.build {
            for tree in [&worktrees.change, &worktrees.base] {
                match interruption.run_until_signal(build::run(script, tree)).await {
                    Some(outcome) => outcome?,
                    None => return Ok(Exit::Interrupted),
                }
            }
        }
        run.sides = sides(&run, &worktrees)?;
        run.hosts.agent_binary = run.sides[0].agent.clone().or(run.hosts.agent_binary);
        check_same_code(&resumed, &run.sides)?;
        self.args.run_and_report(&run, resumed, None, interruption).await
    }
}

/// The change and the base, each with its own programs and their checksum.
fn sides(run: &Run, worktrees: &Worktrees) -> anyhow::Result<Vec<Side>> {
    let only = Selector::parse(&run.conditions, &run.scenario)?;
    let mut points: Vec<&Point> = Vec::new();
    for trial in run.scenario.trials(&only).into_iter().filter(|trial| trial.repeat == 1) {
        if points.last().is_none_or(|last| last.name != trial.point.name) {
            points.push(trial.point);
        }
    }
    let mut contents = Contents::of_programs(&run.scenario, &points, &worktrees.change);
    let mut agent = None;
    if points.iter().any(|point| !point.kind.is_programs()) {
        agent = agent_of_each_side(run, &worktrees.change)?;
        let shared = run
            .hosts
            .agent_binary
            .clone()
            .map_or_else(std::env::current_exe, std::path::absolute)?;
        contents.add_required(agent.clone().unwrap_or(shared));
    }

    let side = |tree: &Worktree| -> anyhow::Result<Side> {
        let mut scenario = run.scenario.clone();
        scenario.set_directory(tree.locate(run.scenario.directory()));
        let checksum = Some(contents.checksum(tree)?);
        let origin = Origin { checksum, checksum_of: contents.names(tree), ..tree.origin.clone() };
        let agent = agent.as_ref().map(|path| tree.locate(path));
        Ok(Side { name: Some(tree.name), scenario, agent, origin })
    };
    let (mut change, base) = (side(&worktrees.change)?, side(&worktrees.base)?);
    change.origin.base = Some(Box::new(base.origin.clone()));
    Ok(vec![change, base])
}

/// Where in the checkout the agent is, if it is there: each side then has its own.
fn agent_of_each_side(run: &Run, change: &Worktree) -> std::io::Result<Option<PathBuf>> {
    let agent = match &run.hosts.agent_binary {
        Some(named) => Some(std::path::absolute(named)?),
        None if agent_binary::has_registered_protocols() => Some(std::env::current_exe()?),
        None => {
            let mut built = BUILT_AGENTS.iter().map(|path| change.checkout.join(path));
            built.find(|path| change.locate(path).exists())
        }
    };
    Ok(agent.filter(|path| path.starts_with(&change.checkout)))
}

/// New trials are merged with the earlier ones, so both must measure the same code.
fn check_same_code(resumed: &Resumed, sides: &[Side]) -> Result<(), Diagnostic> {
    let Some((_, folder)) = resumed.first() else { return Ok(()) };
    // Two builds of one commit need not be the same bytes.
    let is_same = |old: &Origin, new: &Origin| {
        old.checksum == new.checksum
            || (old.commit == new.commit && [old.dirty, new.dirty] == [Some(false); 2])
    };
    let mut pairs = resumed.iter().zip(sides);
    if resumed.len() == sides.len()
        && pairs.all(|((_, old), new)| is_same(&old.origin, &new.origin))
    {
        return Ok(());
    }
    let cause = format!("{} does not hold a gate of this change and base", folder.path.display());
    Err(Diagnostic::new(cause, "leave `--resume` out"))
}
