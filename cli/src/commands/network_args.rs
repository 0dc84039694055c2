use std::path::PathBuf;

use paddlebench_scenario::{Diagnostic, Network, Scenario};

use super::scenario_args;

/// A scenario's hosts on one of its networks.
#[derive(clap::Args)]
pub(super) struct NetworkArgs {
    /// A scenario file, which needs no workloads, or the name of a built-in one
    pub(super) scenario: Option<PathBuf>,
    /// Which of its networks; needed if it has several
    #[arg(long, value_name = "NAME")]
    pub(super) network: Option<String>,
}

impl NetworkArgs {
    /// `guest` is a host to add, unless the scenario has it.
    pub(super) fn load(&self, guest: Option<&str>) -> anyhow::Result<(Scenario, Network)> {
        let source = scenario_args::source(self.scenario.as_deref())?;
        let scenario = guest.map_or_else(
            || Scenario::parse_for_lab(&source),
            |name| Scenario::parse_for_lab_with(&source, name),
        )?;
        scenario.notes().iter().for_each(|note| super::terminal::note(note));
        let network = scenario.network(choose(&scenario, self.network.as_deref())?)?.clone();
        Ok((scenario, network))
    }
}

/// The name that `--network` gives, or that of the only network.
pub(super) fn choose<'a>(
    scenario: &'a Scenario,
    given: Option<&'a str>,
) -> Result<&'a str, Diagnostic> {
    match (given, &scenario.network_names()[..]) {
        (Some(name), _) | (None, &[name]) => Ok(name),
        (None, names) => {
            let help = format!("choose one of {} with `--network`", names.join(", "));
            Err(Diagnostic::new("this scenario has several networks", help))
        }
    }
}
