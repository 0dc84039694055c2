use std::error::Error;
use std::ffi::OsString;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use paddlebench_orphans::{kill_all, process};
use rustix::process::{Pid, Signal, kill_process};

use crate::backend::Backend;
use crate::own_program::{HELPER_COMMAND, block_on};
use crate::reaper::COMMAND_JOB;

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
    /// Runs a shell script in a mount namespace of its own.
    Mounted {
        /// The script.
        script: String,
        /// Its working folder.
        folder: PathBuf,
        /// Pairs of a folder and the path to mount it on.
        mounts: Vec<PathBuf>,
    },
    /// The reaper: waits until the controller ends, and then removes what it left.
    Reaper {
        /// Mostly a back end's name.
        job: String,
        /// What identifies the run to that job.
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
            #[cfg(all(target_os = "linux", not(portable)))]
            Self::Mounted { script, folder, mounts } => {
                crate::mounts::run(&script, &folder, &mounts)
                    .map_err(|error| format!("cannot make a mount namespace: {error}").into())
            }
            #[cfg(any(not(target_os = "linux"), portable))]
            Self::Switch | Self::Host { .. } | Self::Mounted { .. } => {
                Err("namespaces need Linux".into())
            }
            Self::Reaper { job, run } => block_on(reap(&job, &run)),
        }
    }
}

async fn reap(job: &str, run: &str) -> Result<(), Box<dyn Error>> {
    // A controller that ends in order writes a byte first; one that dies only closes the pipe.
    let is_orderly = std::io::stdin().read(&mut [0]).is_ok_and(|size| size > 0);
    let remove = async || match job {
        COMMAND_JOB if is_orderly => Ok(()),
        COMMAND_JOB => end_command(run),
        #[cfg(feature = "docker")]
        crate::reaper::TAGS_JOB => Ok(crate::docker::tags::set_from_json(run).await?),
        #[cfg(feature = "docker")]
        crate::reaper::BUILT_JOB => Ok(crate::docker::service_images::remove_built(run).await?),
        backend => Ok((Backend::named(backend).ok_or("unknown back end")?.remove_run)(run).await?),
    };
    let removed = remove().await;
    if is_orderly || job == COMMAND_JOB {
        return removed;
    }
    tokio::time::sleep(RETRY_DELAY).await;
    remove().await
}

fn end_command(description: &str) -> Result<(), Box<dyn Error>> {
    let (pid, variable, value): (i32, String, String) = serde_json::from_str(description)?;
    let _ = Pid::from_raw(pid).map(|pid| kill_process(pid, Signal::KILL));
    kill_all(|other| process::variable(other, &variable).as_ref() == Some(&value));
    Ok(())
}
