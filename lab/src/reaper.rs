//! The reaper: a helper process that outlives the controller by a moment, to remove the hosts. It
//! waits for the end of its stdin, which comes however the controller ends.

use std::io::Write;
use std::process::Stdio;

use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use crate::error::Error;
use crate::own_program::helper_command;
use crate::provisioned::{AgentProcess, ProvisionedHosts};

/// The labels by which a run's containers, networks and pods are found.
pub(crate) const RUN: &str = "paddlebench.run";
pub(crate) const OWNER: &str = "paddlebench.owner";
/// The reaper's jobs other than removing a back end's hosts.
pub(crate) const TAGS_JOB: &str = "tags";
pub(crate) const BUILT_JOB: &str = "built";
pub(crate) const COMMAND_JOB: &str = "command";

pub(crate) fn new_run_id() -> Result<String, Error> {
    Ok(format!("{:08x}", getrandom::u32().map_err(Error::cannot("name the run"))?))
}

/// Runs all requests even if one fails, so that none is still in flight when the reaper cleans up.
pub(crate) async fn run_all<T>(
    requests: impl Iterator<Item = impl Future<Output = Result<T, Error>>>,
    concurrency: usize,
) -> Result<Vec<T>, Error> {
    let outcomes: Vec<_> = stream::iter(requests).buffered(concurrency).collect().await;
    outcomes.into_iter().collect()
}

/// Ends a command on this machine, and all that it started, if the controller dies first.
pub struct CommandGuard(Reaper);

impl CommandGuard {
    /// The command's processes are known by an environment variable, and the first also by its id.
    pub fn new(pid: u32, variable: &str, value: &str) -> Result<Self, Error> {
        Reaper::spawn(COMMAND_JOB, &serde_json::json!([pid, variable, value]).to_string()).map(Self)
    }

    /// Leaves whatever still runs alone.
    pub async fn dismiss(self) {
        self.0.finish().await;
    }
}

pub(crate) struct Reaper(Child);

impl Reaper {
    /// Starts a reaper. If `job` is a back end's name, `run` is passed to its `remove_run`.
    pub(crate) fn spawn(job: &str, run: &str) -> Result<Self, Error> {
        let mut command = helper_command("reaper")?;
        command.args([job, run]).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        command.spawn().map(Self).map_err(Error::cannot("start the cleanup process"))
    }

    /// Waits for the hosts to be created. If that fails, those that exist are removed.
    pub(crate) async fn guard(
        self,
        making: impl Future<Output = Result<Vec<AgentProcess>, Error>>,
    ) -> Result<ProvisionedHosts, Error> {
        match making.await {
            Ok(agents) => Ok(ProvisionedHosts {
                local_agents: Vec::new(),
                agents,
                control_ports: Vec::new(),
                teardown: Box::pin(self.finish()),
            }),
            Err(error) => {
                self.finish().await;
                Err(error)
            }
        }
    }

    /// Tells it to remove the run now, and waits until it has.
    pub(crate) async fn finish(mut self) {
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
}
