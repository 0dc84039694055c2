use paddlebench_lab::{Backend, Error, Lab, Order, Reach};

use super::survey_args::SurveyArgs;
use crate::exit::Exit;
use crate::terminal;

/// Remove what dead runs left behind; live runs are not touched
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  paddlebench clean\n  paddlebench clean --inventory vms.yaml\n  paddlebench clean --backend k8s --namespace bench"
)]
pub(crate) struct Clean {
    #[command(flatten)]
    survey: SurveyArgs,
}

impl Clean {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let mut order = self.survey.access.order(Vec::new(), true)?;
        let mut outcomes = Vec::new();
        for (backend, _) in self.survey.backends()?.filter(|(_, lacks)| lacks.is_none()) {
            backend.settle(&mut order).await?.into_iter().for_each(|text| terminal::note(&text));
            outcomes.push(backend.sweep(&order).await);
            for host in order
                .inventory
                .iter()
                .filter(|_| backend.reach == Reach::Machines)
                .flat_map(|all| all.hosts())
            {
                outcomes.push(
                    clean_machine(backend, Order { hosts: vec![host], ..order.clone() }).await,
                );
            }
        }
        let (mut exit, mut removed) = (Exit::Fine, Vec::new());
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
        if removed.is_empty() && exit == Exit::Fine {
            removed.push("Nothing was left behind.".to_owned());
        }
        terminal::print(&removed.join("\n"))?;
        Ok(exit)
    }
}

/// Opening a lab cleans its hosts. Root is asked for only if there is something to remove.
async fn clean_machine(backend: &Backend, order: Order) -> Result<Vec<String>, Error> {
    let lab = match Lab::open(backend, &Order { shaped: false, ..order.clone() }).await {
        Err(Error::Refused { .. }) => Lab::open(backend, &order).await?,
        opened => opened?,
    };
    let host = &lab.hosts()[0];
    let removed = host.cleaned.iter().map(|thing| format!("{thing} of {}", host.name)).collect();
    lab.close().await;
    Ok(removed)
}
