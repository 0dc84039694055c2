use console::style;
use futures_util::{StreamExt, stream};
use paddlebench_lab::{BACKENDS, Backend, Error, Lab, Order};

use super::site_args::AccessArgs;
use crate::exit::Exit;
use crate::terminal;

/// Say which back ends and shapers work here, and how to mend the others
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  paddlebench doctor\n  paddlebench doctor --inventory vms.yaml"
)]
pub(crate) struct Doctor {
    #[command(flatten)]
    access: AccessArgs,
}

impl Doctor {
    /// It fails if nothing works here, or if a machine of the inventory does not.
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let order = self.access.order(vec!["h1".to_owned()], true)?;
        let (mut some_work, mut all_machines_work) = (false, true);
        for backend in BACKENDS {
            let hosts = match (backend.needs_inventory, &order.inventory) {
                (false, _) => order.hosts.clone(),
                (true, Some(inventory)) => inventory.hosts(),
                (true, None) => {
                    terminal::print(&format!(
                        "- {}: give `--inventory FILE` to try its machines",
                        backend.name
                    ))?;
                    continue;
                }
            };
            let examine = |host| examine(backend, Order { hosts: vec![host], ..order.clone() });
            let mut findings = stream::iter(hosts).map(examine).buffered(8);
            while let Some((works, lines)) = findings.next().await {
                terminal::print(&terminal::paragraphs(&lines))?;
                some_work |= works;
                all_machines_work &= works || !backend.needs_inventory;
            }
        }
        terminal::print(&format!("\n`--backend auto` takes {}.", Backend::auto(false).await.name))?;
        Ok(if some_work && all_machines_work { Exit::Fine } else { Exit::Environment })
    }
}

/// Really starts an agent, since nothing less shows that a run would.
async fn examine(backend: &Backend, order: Order) -> (bool, Vec<String>) {
    let title = if backend.needs_inventory {
        format!("{} {}", backend.name, order.hosts[0])
    } else {
        backend.name.to_owned()
    };
    let cross =
        |what: &str, why: &dyn std::fmt::Display| format!("{} {what}: {why}", style("✗").red());
    let tick = |what: &str| format!("{} {what}", style("✓").green());
    let (lab, unprivileged): (Lab, Option<Error>) = match Lab::open(backend, &order).await {
        Ok(lab) => (lab, None),
        Err(error @ Error::NoRoot { .. }) => {
            match Lab::open(backend, &Order { shaped: false, ..order }).await {
                Ok(lab) => (lab, Some(error)),
                Err(error) => return (false, vec![cross(&title, &error)]),
            }
        }
        Err(error) => return (false, vec![cross(&title, &error)]),
    };
    let facts = &lab.hosts()[0].facts;
    let mut lines = vec![tick(&format!(
        "{title}: Linux {}, {}, {} CPUs",
        facts.kernel, facts.arch, facts.cpus
    ))];
    let shapers = facts.shapers.iter().map(|(kind, works)| match works {
        Ok(()) => tick(kind.name()),
        Err(why) => cross(kind.name(), why),
    });
    let details: Vec<String> =
        unprivileged.map_or_else(|| shapers.collect(), |error| vec![cross("shaping", &error)]);
    lines.extend(details.into_iter().map(|line| format!("  {line}")));
    lab.close().await;
    (true, lines)
}
