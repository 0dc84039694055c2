//! A process that outlives the controller by a moment, to remove what cannot remove itself.
//! It waits for the end of its input, which comes however the controller goes.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::backend::{Attached, Site, own_binary};
use crate::{Backend, Error, Helper};

/// The labels by which a run's things are found.
pub(crate) const RUN: &str = "paddlebench.run";
pub(crate) const OWNER: &str = "paddlebench.owner";
/// For requests that were on their way when the controller died.
const SECOND_LOOK: Duration = Duration::from_secs(2);

/// Goes on past a failure, so that no request is still on its way when the janitor looks.
pub(crate) async fn see_through<T>(
    requests: impl Iterator<Item = impl Future<Output = Result<T, Error>>>,
    at_once: usize,
) -> Result<Vec<T>, Error> {
    let outcomes: Vec<_> = stream::iter(requests).buffered(at_once).collect().await;
    outcomes.into_iter().collect()
}

pub(crate) struct Janitor(Child);

impl Janitor {
    /// `run` is whatever the back end's `remove_run` needs.
    pub(crate) fn hire(backend: &Backend, run: &str) -> Result<Self, Error> {
        let mut command = Command::new(own_binary()?);
        command.args([Helper::COMMAND, "janitor", backend.name, run]).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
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
        let failure = self
            .0
            .wait_with_output()
            .await
            .ok()
            .filter(|it| it.status.code().is_some_and(|code| code != 0));
        if let Some(failure) = failure {
            let cause = String::from_utf8_lossy(&failure.stderr);
            let _ = writeln!(
                std::io::stderr(),
                "warning: {}. Run `paddlebench clean`.",
                cause.trim_end()
            );
        }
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
