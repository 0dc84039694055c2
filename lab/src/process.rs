//! Runs an agent through a child process, such as `ssh` or a namespace helper.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};

use paddlebench_model::HostAddresses;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::{Child, Command};

use crate::agent_log::{exit_reason, read_stderr};
use crate::error::Error;
use crate::provisioned::AgentProcess;

/// Raises the limit on open files as far as this many hosts need, or says that it cannot.
pub(crate) fn raise_file_limit(hosts: usize) -> Result<(), Error> {
    // Three pipes and a handle on the process for each, and the results, runtime and daemons.
    let (needed, limit) = (4 * hosts as u64 + 48, getrlimit(Resource::Nofile));
    let raised =
        Rlimit { current: Some(limit.maximum.unwrap_or(u64::MAX).min(2 * needed)), ..limit };
    match (limit.current, limit.maximum) {
        (_, Some(most)) if most < needed => Err(Error::Environment(format!(
            "{hosts} hosts need {needed} open files, and the limit is {most}; raise it, as with `ulimit -n {needed}`"
        ))),
        (Some(now), _) if now < 2 * needed => {
            setrlimit(Resource::Nofile, raised).map_err(Error::cannot("allow more open files"))
        }
        _ => Ok(()),
    }
}

/// The child gets a process group of its own, so that Ctrl-C reaches only the controller, which
/// then ends things in order.
pub(crate) fn spawn(command: &mut Command) -> Result<Child, Error> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    tracing::debug!(command = ?command.as_std(), "starting a process");
    let action = format!("run {}", command.as_std().get_program().display());
    command.process_group(0).kill_on_drop(true).spawn().map_err(Error::cannot(&action))
}

pub(crate) fn attach(
    command: &mut Command,
    host: &str,
    address: HostAddresses,
) -> Result<AgentProcess, Error> {
    Ok(as_agent(spawn(command)?, host, address))
}

pub(crate) fn as_agent(
    mut child: tokio::process::Child,
    host: &str,
    address: HostAddresses,
) -> AgentProcess {
    let stdin = Box::new(child.stdin.take().expect("it was piped"));
    let stdout = Box::new(child.stdout.take().expect("it was piped"));
    let stderr =
        tokio::spawn(read_stderr(host.to_owned(), child.stderr.take().expect("it was piped")));
    let ending = Box::pin(async move {
        let status = child.wait().await.map_or_else(|error| error.to_string(), describe);
        // A master connection that ssh leaves behind keeps stderr open for good.
        let stderr = tokio::time::timeout(std::time::Duration::from_millis(500), stderr).await;
        exit_reason(stderr.ok().and_then(Result::ok).unwrap_or_default(), status)
    });
    AgentProcess { address, node: None, stdout, stdin, ending }
}

/// Kills all that these children of ours have started. Hundreds of busy programs would keep their agent
/// from doing so for seconds.
pub(crate) fn kill_programs_of(agents: &[u32]) {
    let parent = |id: &u32| Some(paddlebench_orphans::process::status(*id)?.parent);
    let agents = Vec::from_iter(agents.iter().filter(|id| parent(id) == Some(std::process::id())));
    if !agents.is_empty() {
        paddlebench_orphans::kill_all(|id| {
            std::iter::successors(parent(&id), parent).any(|it| agents.contains(&&it))
        });
    }
}

fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exit code {code}"),
        (_, signal) => format!("killed by signal {}", signal.unwrap_or(0)),
    }
}
