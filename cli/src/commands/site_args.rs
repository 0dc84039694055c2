use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use paddlebench_lab::{BACKENDS, Backend, ClusterOptions, Order, Reach};
use paddlebench_netem::ShaperKind;
use paddlebench_results::RunInfo;
use paddlebench_scenario::{Fault, Inventory, Scenario, Source, image_name, units};

use crate::runner::{Needs, Site};
use crate::terminal;

const AUTO: &str = "auto";

/// Where the hosts are, and how they are shaped.
#[derive(clap::Args)]
#[command(next_help_heading = "Hosts")]
pub(super) struct SiteArgs {
    /// What makes the hosts; auto takes Docker where a local daemon answers, else namespaces
    #[arg(long, default_value = AUTO, value_parser = choices(BACKENDS.iter().map(|backend| backend.name).chain([RunInfo::SIMULATED])))]
    pub(super) backend: String,
    /// What shapes the links; auto prefers the kernel's netem
    #[arg(long, default_value = AUTO, value_parser = choices(ShaperKind::ALL.map(ShaperKind::name)))]
    shaper: String,
    #[command(flatten)]
    access: AccessArgs,
}

/// How to get at the hosts.
#[derive(clap::Args)]
pub(super) struct AccessArgs {
    /// Maps the scenario's hosts to machines
    #[arg(long, value_name = "FILE")]
    inventory: Option<PathBuf>,
    /// An ssh configuration to use instead of your own
    #[arg(long, value_parser = existing_file, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// The agent to run on the hosts [default: this program]
    #[arg(long, value_parser = existing_file, value_name = "FILE")]
    agent_binary: Option<PathBuf>,
    /// Each host takes the first free one, for UDP and TCP
    #[arg(long, default_value = "24700-24707", value_parser = ports, value_name = "FIRST-LAST")]
    ports: RangeInclusive<u16>,
    /// The kubeconfig's context, for k8s [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Where pods go [default: the context's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The agent's image in the cluster [default: the name that `image` gives it]
    #[arg(long, value_parser = image_name, value_name = "NAME")]
    image: Option<String>,
    /// How long a pod may stay pending
    #[arg(long, default_value = "2min", value_parser = units::positive_time, value_name = "TIME")]
    pod_timeout: Duration,
}

/// Which back ends `doctor` and `clean` look at.
#[derive(clap::Args)]
pub(super) struct SurveyArgs {
    /// Only this one [default: all; k8s only with one of its flags]
    #[arg(long, value_parser = choices(BACKENDS.iter().map(|backend| backend.name)))]
    backend: Option<String>,
    #[command(flatten)]
    pub(super) access: AccessArgs,
}

impl SurveyArgs {
    /// Each with the flag that it lacks, if it cannot be tried.
    pub(super) fn backends(
        &self,
    ) -> impl Iterator<Item = (&'static Backend, Option<&'static str>)> {
        let named = self.backend.as_deref().filter(|name| *name != AUTO);
        let lacks = move |backend: &Backend| match backend.reach {
            Reach::Machines if self.access.inventory.is_none() => Some("--inventory FILE"),
            Reach::Cluster if named.is_none() && !self.access.names_a_cluster() => {
                Some("--backend k8s")
            }
            _ => None,
        };
        BACKENDS
            .iter()
            .filter(move |it| named.is_none_or(|name| name == it.name))
            .map(move |it| (*it, lacks(it)))
    }
}

impl SiteArgs {
    /// `None` for the simulator, which has no hosts.
    pub(super) async fn resolve(
        &self,
        scenario: &Scenario,
        needs: Needs,
    ) -> anyhow::Result<Option<Site>> {
        if self.backend == RunInfo::SIMULATED {
            return Ok(None);
        }
        let hosts = scenario.hosts.all().iter().map(|host| host.name.clone());
        let order = Order {
            lifetime: needs.lifetime(),
            runs_programs: needs.programs,
            ..self.access.order(hosts.collect(), needs.shaping)?
        };
        let backend = match Backend::named(&self.backend) {
            Some(backend) => backend,
            // Running on the laptop what was meant for the cloud would give wrong numbers.
            None if order.inventory.is_some() => {
                return Err(Fault::new(
                    "`--backend auto` takes no inventory",
                    "add `--backend ssh` or `--backend k8s`",
                )
                .into());
            }
            None if self.access.names_a_cluster() => {
                return Err(Fault::new(
                    "`--backend auto` never takes a cluster",
                    "add `--backend k8s`",
                )
                .into());
            }
            None => Backend::auto(needs.programs && !needs.images).await,
        };
        backend.announce(&order).await?.into_iter().for_each(|text| terminal::note(&text));
        if needs.images && !backend.has_images {
            terminal::warn(&format!(
                "`image` has no effect on {}: the hosts' own programs run.",
                backend.name
            ));
        }
        let is_local = !matches!(backend.reach, Reach::Machines | Reach::Cluster);
        if is_local && (order.inventory.is_some() || self.access.names_a_cluster()) {
            terminal::warn(&format!(
                "an inventory or a cluster's flags have no effect on {}.",
                backend.name
            ));
        }
        let shaper = ShaperKind::ALL.into_iter().find(|kind| kind.name() == self.shaper);
        Ok(Some(Site { backend, order, shaper, needs }))
    }
}

impl AccessArgs {
    pub(super) fn order(&self, hosts: Vec<String>, shaped: bool) -> anyhow::Result<Order> {
        let inventory =
            self.inventory.as_deref().map(|path| Inventory::parse(&Source::read(path)?));
        Ok(Order {
            hosts,
            shaped,
            runs_programs: false,
            images: Default::default(),
            ports: self.ports.clone(),
            agent_binary: self.agent_binary.clone(),
            inventory: inventory.transpose()?,
            ssh_config: self.ssh_config.clone(),
            cluster: ClusterOptions {
                context: self.context.clone(),
                namespace: self.namespace.clone(),
                image: self.image.clone(),
                patience: self.pod_timeout,
            },
            lifetime: Duration::from_secs(600),
        })
    }

    fn names_a_cluster(&self) -> bool {
        self.context.is_some() || self.namespace.is_some() || self.image.is_some()
    }
}

pub(super) fn existing_file(text: &str) -> Result<PathBuf, Fault> {
    let path = std::path::absolute(text).ok().filter(|path| path.exists() && !path.is_dir());
    path.ok_or_else(|| Fault::new("there is no such file", "check the path"))
}

fn choices(names: impl IntoIterator<Item = &'static str>) -> PossibleValuesParser {
    PossibleValuesParser::new([AUTO].into_iter().chain(names))
}

fn ports(text: &str) -> Result<RangeInclusive<u16>, Fault> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = units::count(first.trim(), 1..=65_535)?;
    Ok(first as u16..=units::count(last.trim(), first..=65_535)? as u16)
}
