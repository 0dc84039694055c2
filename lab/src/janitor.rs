//! A process that outlives the controller by a moment, to remove what cannot remove itself.
//! It waits for the end of its input, which comes however the controller goes.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::backend::{Attached, Site, own_binary};
use crate::{Backend, Error, Helper};

/// For requests that were on their way when the controller died.
const SECOND_LOOK: Duration = Duration::from_secs(2);

pub(crate) struct Janitor(Child);

impl Janitor {
    /// `run` is whatever the back end's `remove_run` needs.
    pub(crate) fn hire(backend: &Backend, run: &str) -> Result<Self, Error> {
        let mut command = Command::new(own_binary()?);
        command.args([Helper::COMMAND, "janitor", backend.name, run]).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Self).map_err(Error::cannot("start the janitor"))
    }

    /// The site of the agents that are being made; if that fails, what there is of it is removed.
    pub(crate) async fn watch_over(
        self,
        making: impl Future<Output = Result<Vec<Attached>, Error>>,
    ) -> Result<Site, Error> {
        match making.await {
            Ok(agents) => {
                Ok(Site { agents, control_ports: Vec::new(), teardown: Box::pin(self.dismiss()) })
            }
            Err(error) => {
                self.dismiss().await;
                Err(error)
            }
        }
    }

    /// Has it remove the run now, and waits until it has.
    pub(crate) async fn dismiss(mut self) {
        if let Some(mut input) = self.0.stdin.take() {
            let _ = input.write_all(b"\n").await;
        }
        let _ = self.0.wait().await;
    }

    pub(crate) async fn work(backend: &Backend, run: &str) -> Result<(), Error> {
        let dismissed = std::io::stdin().read(&mut [0]).is_ok_and(|size| size > 0);
        let removed = (backend.remove_run)(run).await;
        if dismissed {
            return removed;
        }
        tokio::time::sleep(SECOND_LOOK).await;
        (backend.remove_run)(run).await
    }
}
