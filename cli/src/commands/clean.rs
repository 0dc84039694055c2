use paddlebench_lab::{Backend, Error, HostLocation, Lab, LabSpec, StartOptions};

use super::backend_args::{BackendArgs, each_machine};
use crate::commands::exit::Exit;
use crate::commands::terminal;

/// Remove what dead runs left behind; live runs are not touched
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  paddlebench clean\n  paddlebench clean --inventory vms.yaml\n  paddlebench clean --backend k8s --namespace bench"
)]
pub(crate) struct Clean {
    #[command(flatten)]
    backends: BackendArgs,
}

impl Clean {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let hosts = self.backends.access.options();
        let (mut spec, options) =
            (hosts.spec(Vec::new(), true)?, hosts.start_options(terminal::notify));
        let mut outcomes = Vec::new();
        for (backend, _) in
            self.backends.selected()?.filter(|(_, missing_flag)| missing_flag.is_none())
        {
            if let Some(text) = backend.resolve_defaults(&mut spec).await? {
                terminal::note(&text);
            }
            outcomes.push(backend.remove_leftovers(&spec).await);
            if backend.reach == HostLocation::Machines {
                for (name, spec) in each_machine(&spec) {
                    outcomes.push(clean_machine(backend, &name, spec, &options).await);
                }
            }
        }
        let (mut exit, mut removed) = (Exit::Success, Vec::new());
        for outcome in outcomes {
            match outcome {
                Ok(things) => {
                    removed.extend(things.into_iter().map(|thing| format!("Removed {thing}.")))
                }
                Err(error) => {
                    terminal::error(&error.into());
                    exit = Exit::Environment;
                }
            }
        }
        if removed.is_empty() && exit == Exit::Success {
            removed.push("Nothing was left behind.".to_owned());
        }
        terminal::print(&removed.join("\n"))?;
        Ok(exit)
    }
}

/// Cleans one machine by starting an agent on it. Root is asked for only if there is something to
/// remove.
async fn clean_machine(
    backend: &Backend,
    name: &str,
    spec: LabSpec,
    options: &StartOptions,
) -> Result<Vec<String>, Error> {
    let unshaped = LabSpec { shaped: false, ..spec.clone() };
    let lab = match Lab::open(backend, &unshaped, options).await {
        Err(Error::Refused { .. }) => Lab::open(backend, &spec, options).await?,
        opened => opened?,
    };
    let removed = lab.hosts()[0].cleaned.iter().map(|thing| format!("{thing} of {name}")).collect();
    lab.close().await;
    Ok(removed)
}
