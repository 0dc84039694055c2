//! The `netns` back end: each host is a network namespace, attached to a bridge in a separate
//! namespace.
//!
//! No namespace has a name. Each lives only as long as its process, and those end with the
//! controller, so nothing can be left behind and two runs cannot collide.

mod neighbours;
pub(crate) mod wiring;

use paddlebench_orphans::remove_orphans;
use tokio::io::BufReader;

use self::wiring::{HOSTS_VARIABLE, IPV6_VARIABLE, SWITCH_READY, addresses};
use crate::agent_log::{agent_arguments, read_stderr};
use crate::backend::Backend;
use crate::error::Error;
use crate::own_program::{helper_command, reentry_flag_for};
use crate::packing::Packing;
use crate::provisioned::ProvisionedHosts;
use crate::reaper::Reaper;
use crate::spec::LabSpec;
use crate::start_options::StartOptions;
use crate::{greeting, process};

pub(crate) static BACKEND: Backend = Backend {
    name: "netns",
    start: |spec, options| Box::pin(start(spec, options)),
    address_of_host: Some(addresses),
    remove_leftovers: |_| Box::pin(async { Ok(remove_orphans()) }),
    remove_run: |_| {
        Box::pin(async {
            remove_orphans();
            Ok(())
        })
    },
    ..Backend::DEFAULTS
};

async fn start(spec: &LabSpec, options: &StartOptions) -> Result<ProvisionedHosts, Error> {
    let agent = spec.agent_binary()?;
    // The agents are killed with the controller, so a reaper has to end their programs.
    let reaper = spec.runs_programs.then(|| Reaper::spawn(BACKEND.name, "orphans")).transpose()?;
    let mut switch = process::spawn(&mut helper_command("switch")?)?;
    let stdout = BufReader::new(switch.stdout.take().expect("it was piped"));
    let Some(pid) = greeting::skip_to(stdout, SWITCH_READY).await.and(switch.id()) else {
        let stderr =
            read_stderr("switch".to_owned(), switch.stderr.take().expect("it was piped")).await;
        return Err(Error::Environment(stderr));
    };
    let Packing(packing) = options.packing.clone().unwrap_or(Packing::none(spec.hosts.len()));
    let count: usize = packing.iter().map(Vec::len).sum();
    let mut local_agents = Vec::new();
    let attach = |(hosts, name): (&Vec<usize>, &String)| {
        let (index, mut command) = (hosts[0] as u16, helper_command("host")?);
        command.env(HOSTS_VARIABLE, Vec::from_iter(hosts.iter().map(usize::to_string)).join(","));
        command.envs(options.ip.has_v6().then_some((IPV6_VARIABLE, "1")));
        command.args([pid.to_string(), index.to_string(), count.to_string()]);
        command
            .arg("--")
            .arg(&agent)
            .args(reentry_flag_for(&agent))
            .arg("agent")
            .args(agent_arguments(name));
        let child = process::spawn(&mut command)?;
        local_agents.extend(child.id().filter(|_| spec.runs_programs));
        Ok(process::as_agent(child, name, addresses(index)))
    };
    let agents = packing.iter().zip(&spec.hosts).map(attach).collect::<Result<_, Error>>()?;
    let teardown = Box::pin(async move {
        drop(switch.kill().await);
        if let Some(reaper) = reaper {
            reaper.finish().await;
        }
    });
    Ok(ProvisionedHosts { agents, local_agents, control_ports: Vec::new(), teardown })
}
