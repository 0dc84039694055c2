use std::error::Error;
use std::ffi::OsString;
use std::io::Read;
use std::time::Duration;

use crate::backend::Backend;
use crate::own_program::{HELPER_COMMAND, block_on};

/// How long the reaper waits for requests that were in flight when the controller died.
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// Jobs that need a process of their own. A program that opens a [`Lab`](crate::Lab) must offer
/// them as its subcommand [`Helper::COMMAND`].
#[derive(Clone, Debug, clap::Subcommand)]
pub enum Helper {
    /// Creates the namespace and the bridge that join the hosts of the `netns` back end.
    Switch,
    /// Creates one host's namespace, attaches it to the bridge, and becomes its agent.
    Host {
        /// The process id of the `Switch` helper.
        switch: u32,
        /// This host's position, from 0.
        index: u16,
        /// The number of hosts.
        hosts: u16,
        /// The agent's program.
        program: OsString,
        /// The agent's arguments.
        arguments: Vec<OsString>,
    },
    /// The reaper: waits until the controller ends, and then removes the run's hosts.
    Reaper {
        /// The back end's name.
        backend: String,
        /// What identifies the run to that back end.
        run: String,
    },
}

impl Helper {
    /// The name of the subcommand.
    pub const COMMAND: &str = HELPER_COMMAND;

    /// Does the job. Call it before any thread is started.
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        match self {
            #[cfg(all(target_os = "linux", not(portable)))]
            Self::Switch => crate::netns::wiring::run_switch(),
            #[cfg(all(target_os = "linux", not(portable)))]
            Self::Host { switch, index, hosts, program, arguments } => {
                let namespaces = crate::netns::wiring::enter_host_namespace(switch, index, hosts)?;
                let mut agent = std::process::Command::new(&program);
                agent.env_remove(crate::netns::wiring::HOSTS_VARIABLE);
                agent.env_remove(crate::netns::wiring::IPV6_VARIABLE);
                agent.envs(namespaces.map(|list| (paddlebench_control::NAMESPACES_VARIABLE, list)));
                let error = std::os::unix::process::CommandExt::exec(agent.args(arguments));
                Err(format!("cannot run {}: {error}", program.display()).into())
            }
            #[cfg(any(not(target_os = "linux"), portable))]
            Self::Switch | Self::Host { .. } => Err("network namespaces need Linux".into()),
            Self::Reaper { backend, run } => {
                block_on(reap(Backend::named(&backend).ok_or("unknown back end")?, &run))
            }
        }
    }
}

async fn reap(backend: &Backend, run: &str) -> Result<(), Box<dyn Error>> {
    // A controller that ends in order writes a byte first; one that dies only closes the pipe.
    let is_orderly = std::io::stdin().read(&mut [0]).is_ok_and(|size| size > 0);
    let removed = (backend.remove_run)(run).await;
    if is_orderly {
        return Ok(removed?);
    }
    tokio::time::sleep(RETRY_DELAY).await;
    Ok((backend.remove_run)(run).await?)
}
