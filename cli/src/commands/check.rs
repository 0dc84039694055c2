use std::path::PathBuf;

use paddlebench_report::Verdict;
use paddlebench_results::Folder;
use paddlebench_scenario::{Budget, Diagnostic, Source};

use super::verdict_args::{BaselineArg, VerdictArgs, base_of};
use crate::commands::exit::Exit;

/// Judge a stored run against budgets; the folder is not changed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench check results/new --baseline results/main --junit junit.xml
  paddlebench check results/new --budgets budgets.yaml")]
pub(crate) struct Check {
    /// A results folder
    dir: PathBuf,
    /// A file with a `budgets:` list [default: the run's own budgets]
    #[arg(long, value_name = "FILE")]
    budgets: Option<PathBuf>,
    #[command(flatten)]
    baseline: BaselineArg,
    #[command(flatten)]
    verdict: VerdictArgs,
}

impl Check {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let folder = Folder::open(&self.dir)?;
        let budgets = match &self.budgets {
            Some(path) => Budget::parse_all(&Source::read(path)?, &folder.scenario)?,
            None => folder.scenario.budgets.clone(),
        };
        if budgets.is_empty() {
            return Err(Diagnostic::new(
                "there are no budgets to judge",
                "give some with `--budgets FILE`",
            )
            .into());
        }
        let baseline = match self.baseline.open()? {
            None => base_of(&folder)?,
            given => given,
        };
        self.verdict.announce(&folder, &Verdict::of(&folder, &budgets, baseline.as_ref()))
    }
}
