use clap::builder::PossibleValuesParser;
use paddlebench_lab::BACKENDS;
use paddlebench_model::ShaperKind;
use paddlebench_runner::{Requirements, Runner};
use paddlebench_scenario::Scenario;
use strum::VariantArray;

use super::access_args::AccessArgs;
use super::terminal;
use crate::{Backend, Error, HostOptions};

pub(super) const AUTO: &str = "auto";

/// Where the hosts are, and how they are shaped.
#[derive(clap::Args)]
#[command(next_help_heading = "Hosts")]
pub(super) struct HostArgs {
    /// What creates the hosts; auto uses Docker or Podman if a local one works, else namespaces
    #[arg(long, default_value = AUTO, value_parser = backend_choices())]
    backend: String,
    /// What shapes the links; auto prefers the kernel's netem
    #[arg(long, default_value = AUTO, value_parser = choices(ShaperKind::VARIANTS.iter().map(|kind| kind.name())))]
    shaper: String,
    /// The most hosts that one agent process serves; 1 gives each its own [default: by the size of the run]
    #[arg(long, value_name = "HOSTS", value_parser = clap::value_parser!(u16).range(1..))]
    pack: Option<u16>,
    #[command(flatten)]
    access: AccessArgs,
}

impl HostArgs {
    pub(super) fn options(&self) -> HostOptions {
        HostOptions {
            backend: self.backend.parse().unwrap_or_default(),
            shaper: self.shaper.parse().ok(),
            pack: self.pack.map(usize::from),
            ..self.access.options()
        }
    }

    /// For a command that the simulator cannot serve. `why_not_sim` tells the user why.
    pub(super) async fn real_runner(
        &self,
        scenario: &Scenario,
        requirements: Requirements,
        why_not_sim: &str,
    ) -> Result<Runner, Error> {
        let target = self
            .options()
            .real_target(scenario, requirements, terminal::notify, why_not_sim)
            .await?;
        Ok(Runner::new(target))
    }
}

/// `auto`, followed by `names`.
pub(super) fn choices(names: impl IntoIterator<Item = &'static str>) -> PossibleValuesParser {
    PossibleValuesParser::new([AUTO].into_iter().chain(names))
}

fn backend_choices() -> PossibleValuesParser {
    choices(BACKENDS.iter().map(|backend| backend.name).chain([Backend::Sim.name()]))
}
