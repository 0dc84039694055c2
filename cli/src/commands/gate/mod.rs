//! `gate`: the working tree against a base commit, on the same hosts.

mod build;
mod dependencies;
mod images;
mod inputs;
mod worktrees;

use std::path::PathBuf;
use std::time::SystemTime;

use paddlebench_lab::HostLocation;
use paddlebench_results::Origin;
use paddlebench_runner::Requirements;
use paddlebench_scenario::{Diagnostic, Point, Reference, Selector, Trial};

use self::build::Build;
use self::images::{Builder, Built};
use self::inputs::{Inputs, lacks};
use self::worktrees::{Worktree, Worktrees};
use super::exit::{Exit, Undecidable};
use super::interruption::Interruption;
use super::run_args::RunArgs;
use super::scenario_args::ScenarioArgs;
use super::terminal;
use crate::side::Side;
use crate::{Backend, Run, agent_binary};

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
        if !run.options.no_budgets && !references.any(|it| *it == Some(Reference::Baseline)) {
            terminal::warn(
                "No budget compares with the base. Add one, such as `latency_p50 < baseline + 5%`.",
            );
        }

        if let [(_, folder)] = &resumed[..] {
            let cause = format!("{} does not hold a gate", folder.path.display());
            return Err(Diagnostic::new(cause, "leave `--resume` out").into());
        }
        let worktrees = Worktrees::create(run.scenario.directory(), &self.base)?;
        let mut builder = Builder::default();
        let outcome = async {
            let Some(sides) = self.sides(&run, &worktrees, &mut builder, &mut interruption).await?
            else {
                return Ok(Exit::Interrupted);
            };
            run.hosts.agent_binary = sides[0].agent.clone().or(run.hosts.agent_binary.take());
            run.sides = sides;
            self.args.run_and_report(&run, resumed, None, interruption).await
        };
        let outcome = outcome.await;
        builder.close().await;
        outcome
    }

    /// Builds the change and the base, and checks that each would run its own code. `None` if it was
    /// interrupted.
    async fn sides(
        &self,
        run: &Run,
        worktrees: &Worktrees,
        builder: &mut Builder,
        interruption: &mut Interruption,
    ) -> anyhow::Result<Option<Vec<Side>>> {
        let trees @ [change, _] = [&worktrees.change, &worktrees.base];
        let mut trials = run.scenario.trials(&Selector::parse(&run.conditions, &run.scenario)?);
        trials.retain(|trial| trial.repeat == 1);
        trials.iter().try_for_each(Trial::check)?;
        let requirements = Requirements::of_trials(&run.scenario, &trials);
        let reach = match run.hosts.backend {
            Backend::Sim => HostLocation::ThisMachine,
            _ => run.hosts.choose_backend(&requirements, terminal::notify).await?.reach,
        };
        let mut points: Vec<&Point> = trials.iter().map(|trial| trial.point).collect();
        points.dedup_by(|a, b| a.name == b.name);
        let mut inputs = Inputs::of(&run.scenario, &points, reach, &change.checkout.root)?;

        trees.into_iter().try_for_each(|tree| inputs.add_projects(&run.scenario, &points, tree))?;
        let (mut builds, began) = ([Built::default(), Built::default()], SystemTime::now());
        if let Some(script) = &self.build {
            worktrees.check_is_committed(script)?;
            if reach == HostLocation::Cluster && requirements.images {
                let cause = "a cluster cannot be given each side's own image; use Docker, or `files` with no `--build`";
                return Err(Undecidable(cause.to_owned()).into());
            }
            let runs_here = reach == HostLocation::ThisMachine && requirements.programs;
            let build = Build::new(script, &change.checkout.root, runs_here, requirements.images)?;
            let mut of_change = None;
            for (tree, built) in trees.into_iter().zip(&mut builds) {
                let Some(outcome) =
                    builder.build(&build, tree, &inputs.images, interruption).await?
                else {
                    return Ok(None);
                };
                *built = outcome;
                if reach == HostLocation::ThisMachine && of_change.is_none() {
                    inputs.add_products(script, change);
                }
                let now = inputs.digests(change);
                let before = of_change.get_or_insert(now.clone());
                if let Some(name) =
                    before.keys().chain(now.keys()).find(|it| before.get(*it) != now.get(*it))
                {
                    let cause = format!(
                        "both builds write {name}, so the sides would share it; build inside the checkout"
                    );
                    return Err(Undecidable(cause).into());
                }
            }
        }
        for (tree, [own, other]) in
            trees.into_iter().zip([[0, 1], [1, 0]].map(|it| it.map(|at| &builds[at].made)))
        {
            let is_lacking = |name: &&String| {
                other.get(*name) == Some(&Some(true))
                    && matches!(own.get(*name), None | Some(Some(false)))
            };
            if let Some(name) = inputs.images.iter().find(is_lacking) {
                return Err(lacks(tree, &format!("the image {name}")).into());
            }
        }

        let is_made =
            |name: &&String| builds.iter().any(|it| it.made.get(*name) == Some(&Some(true)));
        if let Some(name) = inputs.base_images.iter().find(is_made) {
            let cause = format!(
                "`--build` makes {name}, but Compose would build both sides on your own; make it a service, and name that in `additional_contexts`"
            );
            return Err(Undecidable(cause).into());
        }
        if let Some(file) = inputs
            .change_not_given(worktrees)
            .filter(|_| reach == HostLocation::OneDaemon && worktrees.has_dockerfile())
            && builds.iter().all(|it| it.made.values().all(|is_made| *is_made == Some(false)))
            && let Some(image) = builder.first_local(&inputs.images).await?
        {
            let cause = format!(
                "{} has changed, but both sides would run your own build of {image}; make it with `--build`",
                file.display()
            );
            return Err(Undecidable(cause).into());
        }
        let outdated = inputs.outdated(worktrees, began)?;
        let has_peers = points.iter().any(|point| !point.kind.is_programs());
        let agent = if has_peers { agent_of_each_side(run, change)? } else { None };
        inputs.required.extend(agent.clone());
        let shared_agent = run
            .hosts
            .agent_binary
            .clone()
            .map_or_else(std::env::current_exe, std::path::absolute)?;
        let mut sides = Vec::new();
        for (tree, Built { images, made }) in trees.into_iter().zip(builds) {
            inputs.check(tree, change)?;
            if reach == HostLocation::ThisMachine {
                tree.look_for_git_elsewhere()?;
            }
            let mut side = Side {
                name: Some(tree.name),
                checkout: paddlebench_runner::Checkout { images, ..tree.checkout.clone() },
                agent: agent.as_ref().map(|path| tree.checkout.locate(path)),
                origin: Origin {
                    checksum: Some(String::new()),
                    outdated: outdated.clone(),
                    build: self
                        .build
                        .as_deref()
                        .map(|script| tree.digest_for(script))
                        .transpose()?,
                    ..tree.origin.clone()
                },
            };
            if has_peers {
                side.add_file(agent.as_ref().unwrap_or(&shared_agent));
            }
            let makes_image = made.values().any(|is_made| *is_made != Some(false));
            side.origin.is_unreached =
                requirements.programs && !makes_image && !worktrees.changed.is_empty();
            sides.push(side);
        }
        sides[0].origin.base = Some(Box::new(worktrees.base.origin.clone()));
        Ok(Some(sides))
    }
}

/// Where in the checkout the agent is, if it is there: each side then has its own.
fn agent_of_each_side(run: &Run, change: &Worktree) -> std::io::Result<Option<PathBuf>> {
    let agent = match &run.hosts.agent_binary {
        Some(named) => Some(std::path::absolute(named)?),
        None if agent_binary::has_registered_protocols() => Some(std::env::current_exe()?),
        None => {
            let mut built = BUILT_AGENTS.iter().map(|path| change.checkout.root.join(path));
            built.find(|path| change.checkout.locate(path).exists())
        }
    };
    Ok(agent.filter(|path| path.starts_with(&change.checkout.root)))
}
