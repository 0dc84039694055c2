use std::path::Path;

use paddlebench_model::Metric;
use paddlebench_report::{Comparison, ComparisonSide};
use paddlebench_results::Folder;
use paddlebench_scenario::{Diagnostic, metric_named};

use crate::commands::exit::Exit;
use crate::commands::terminal;

/// Compare two runs, or the values of one option
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench compare results/laptop:lan results/cloud:real
  paddlebench compare results/laptop --by transport")]
pub(crate) struct Compare {
    /// A results folder, or one network of it
    #[arg(value_name = "DIR[:NETWORK]")]
    first: String,
    /// The results to compare it with
    #[arg(value_name = "DIR[:NETWORK]", required_unless_present = "by", conflicts_with = "by")]
    second: Option<String>,
    /// Compare along this option, or along network, workload or protocol
    #[arg(long, value_name = "KEY")]
    by: Option<String>,
    /// What to compare; may be repeated [default: what each workload's table leads with]
    #[arg(long, value_parser = metric_named)]
    metric: Vec<&'static Metric>,
}

impl Compare {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let (mut folder, network) = open(&self.first)?;
        let comparison = match (&self.second, &self.by) {
            (Some(second), _) => {
                let (other, other_network) = open(second)?;
                let a = ComparisonSide { name: self.first.clone(), folder: &folder, network };
                Comparison::of_runs(
                    &a,
                    &ComparisonSide {
                        name: second.clone(),
                        folder: &other,
                        network: other_network,
                    },
                    &self.metric,
                )?
            }
            (None, by) => {
                network.map_or(Ok::<_, Diagnostic>(()), |network| {
                    folder.only.narrow("network", network, &folder.scenario)
                })?;
                Comparison::along(&folder, by.as_deref().unwrap_or_default(), &self.metric)?
            }
        };
        terminal::print(&format!(
            "{}\n\n{}",
            terminal::table(&comparison.table),
            terminal::paragraphs(&comparison.notes)
        ))?;
        Ok(Exit::Success)
    }
}

/// Opens `DIR[:NETWORK]`. Both parts may contain a colon, so the argument is split after an
/// existing folder.
fn open(argument: &str) -> anyhow::Result<(Folder, Option<&str>)> {
    let splits =
        argument.rmatch_indices(':').map(|(at, _)| (&argument[..at], Some(&argument[at + 1..])));
    let found =
        [(argument, None)].into_iter().chain(splits).find(|(path, _)| Path::new(path).is_dir());
    let (path, network) = found.unwrap_or((argument, None));
    Ok((Folder::open(Path::new(path))?, network))
}
