use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use paddlebench_lab::{BACKENDS, Backend, Order};
use paddlebench_netem::ShaperKind;
use paddlebench_scenario::{Fault, Scenario, units};

use crate::runner::Site;

const AUTO: &str = "auto";

/// Where the hosts are, and how they are shaped.
#[derive(clap::Args)]
#[command(next_help_heading = "Hosts")]
pub(super) struct SiteArgs {
    /// What makes the hosts
    #[arg(long, default_value = AUTO, value_parser = choices(BACKENDS.iter().map(|backend| backend.name)))]
    pub(super) backend: String,
    /// What shapes the links; auto prefers the kernel's netem
    #[arg(long, default_value = AUTO, value_parser = choices(ShaperKind::ALL.map(ShaperKind::name)))]
    shaper: String,
    /// The agent to run on the hosts [default: this program]
    #[arg(long, value_name = "FILE")]
    agent_binary: Option<PathBuf>,
    /// Each host takes the first free one, for UDP and TCP
    #[arg(long, default_value = "24700-24707", value_parser = ports, value_name = "FIRST-LAST")]
    ports: RangeInclusive<u16>,
}

impl SiteArgs {
    pub(super) async fn resolve(&self, scenario: &Scenario, shaped: bool) -> anyhow::Result<Site> {
        if let Some(path) = self.agent_binary.as_ref().filter(|path| !path.is_file()) {
            return Err(Fault::new(
                format!("{} is not a file", path.display()),
                "check `--agent-binary`",
            )
            .into());
        }
        let order = Order {
            hosts: scenario.hosts.all().iter().map(|host| host.name.clone()).collect(),
            shaped,
            ports: self.ports.clone(),
            agent_binary: self.agent_binary.as_deref().map(std::path::absolute).transpose()?,
        };
        let backend = Backend::named(&self.backend).unwrap_or(BACKENDS[0]);
        let shaper = ShaperKind::ALL.into_iter().find(|kind| kind.name() == self.shaper);
        Ok(Site { backend, order, shaper })
    }
}

fn choices(names: impl IntoIterator<Item = &'static str>) -> PossibleValuesParser {
    PossibleValuesParser::new([AUTO].into_iter().chain(names))
}

fn ports(text: &str) -> Result<RangeInclusive<u16>, Fault> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = units::count(first.trim(), 1..=65_535)?;
    Ok(first as u16..=units::count(last.trim(), first..=65_535)? as u16)
}
