use std::path::PathBuf;

use paddlebench_scenario::{Fault, Network, Scenario};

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
    pub(super) fn load(&self) -> anyhow::Result<(Scenario, Network)> {
        let scenario = Scenario::parse_for_lab(&scenario_args::source(self.scenario.as_deref())?)?;
        let names: Vec<&str> = scenario.networks.iter().map(|network| &network.name[..]).collect();
        let place = match &self.network {
            Some(name) => names
                .iter()
                .position(|it| it == name)
                .ok_or_else(|| Fault::unknown("network", name, &names))?,
            None if names.len() == 1 => 0,
            None => {
                let mend = format!("choose one of {} with `--network`", names.join(", "));
                return Err(Fault::new("this scenario has several networks", mend).into());
            }
        };
        let network = scenario.networks[place].clone();
        Ok((scenario, network))
    }
}
