//! The `ssh` back end: machines that the user already has, reached with the system's own client.

mod login;
mod shell;
mod upload;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use paddlebench_model::HostAddresses;
use paddlebench_scenario::Machine;

use self::login::{Login, log_in};
use self::shell::Shell;
use crate::agent_search::find_agent;
use crate::backend::{Backend, HostLocation};
use crate::bundle::Bundle;
use crate::error::Error;
use crate::provisioned::{AgentProcess, ProvisionedHosts};
use crate::reaper::run_all;
use crate::spec::LabSpec;
use crate::start_options::StartOptions;

pub(crate) static BACKEND: Backend = Backend {
    name: "ssh",
    reach: HostLocation::Machines,
    start: |spec, options| Box::pin(start(spec, options)),
    ..Backend::DEFAULTS
};

/// sshd, on a jump host say, starts to refuse at ten logins in progress.
const CONCURRENCY: usize = 8;

struct Target<'a> {
    host: &'a String,
    destination: &'a str,
    /// ssh's other arguments.
    arguments: Vec<OsString>,
    address: HostAddresses,
    own_agent: Option<&'a Path>,
}

async fn start(spec: &LabSpec, options: &StartOptions) -> Result<ProvisionedHosts, Error> {
    let mut targets: Vec<Target> = Vec::new();
    for host in &spec.hosts {
        let target = Target::find(host, spec).await?;
        if spec.hosts.len() > 1 {
            target.address.check(options.ip).map_err(|cause| target.failed(cause.to_owned()))?;
        }
        if let Some(other_host) =
            targets.iter().find(|other| spec.shaped && other.address == target.address)
        {
            return Err(Error::Usage(format!(
                "{} and {host} share one machine, so their links cannot be shaped; give each its own, or \
                 keep to unshaped networks with `--only network=NAME`",
                other_host.host
            )));
        }
        targets.push(target);
    }
    let started = tokio::time::Instant::now();
    let logins = stream::iter(&targets).map(|target| log_in(target, started, options));
    let logins: Vec<Login> = logins.buffered(CONCURRENCY).try_collect().await?;

    let (mut bundles, mut kinds) = (BTreeMap::new(), Vec::new());
    for (target, login) in targets.iter().zip(&logins) {
        let kind = (target.own_agent, login.arch.clone());
        if !bundles.contains_key(&kind) {
            let binary = match target.own_agent {
                Some(own) => own.to_owned(),
                None => find_agent(spec.agent_binary.as_deref(), &login.arch, options)
                    .await
                    .map_err(|error| target.failed(error.to_string()))?,
            };
            bundles.insert(kind.clone(), Bundle::of(&binary)?);
        }
        kinds.push(kind);
    }
    let deployments = targets.iter().zip(logins).zip(&kinds);
    let deployments =
        deployments.map(|((target, login), kind)| target.deploy(login, &bundles[kind], spec));
    let shells = run_all(deployments, CONCURRENCY).await?;

    // No agent is started until every machine has been checked.
    let mut agents: Vec<AgentProcess> = Vec::new();
    // A jump host is mostly reached on the usual port.
    let mut control_ports = BTreeSet::from([22]);
    for (target, (mut shell, command)) in targets.iter().zip(shells) {
        let port = shell
            .ask(r#"say "${SSH_CONNECTION##* }""#)
            .await
            .map_err(|cause| target.failed(cause))?;
        control_ports.extend(port.parse::<u16>());
        agents.push(
            shell.exec(&command, target.address).await.map_err(|cause| target.failed(cause))?,
        );
    }
    Ok(ProvisionedHosts {
        local_agents: Vec::new(),
        agents,
        control_ports: Vec::from_iter(control_ports),
        teardown: Box::pin(async {}),
    })
}

impl<'a> Target<'a> {
    async fn find(host: &'a String, spec: &'a LabSpec) -> Result<Self, Error> {
        let inventory = spec
            .inventory
            .as_ref()
            .ok_or(Error::Usage("`--backend ssh` needs `--inventory FILE`".into()))?;
        let Machine { ssh, address, agent_binary, .. } =
            inventory.machine(host).map_err(|fault| Error::Usage(fault.to_string()))?;
        let no_ssh = || {
            Error::Usage(format!(
                "{host} has no `ssh` in the inventory; add one such as `ssh: user@vm.example.com`, or use `--backend k8s`"
            ))
        };
        let destination = ssh.as_deref().ok_or_else(no_ssh)?;
        let mut arguments = Vec::new();
        if let Some(config) = &spec.ssh_config {
            arguments.extend(["-F".into(), config.into()]);
        }
        arguments.extend(inventory.ssh_arguments(host).iter().map(OsString::from));
        let name = match address {
            Some(address) => address.clone(),
            None => configured_name(destination, &arguments).await?,
        };
        let found = tokio::net::lookup_host((name.as_str(), 0)).await.into_iter().flatten();
        let address = HostAddresses::among(found.map(|found| found.ip()));
        if address == HostAddresses::default() {
            let cause = format!(
                "`{name}` has no IP address; check the name, or give this host's `address` in the inventory"
            );
            return Err(Error::Start { host: host.clone(), cause });
        }
        Ok(Self { host, destination, arguments, address, own_agent: agent_binary.as_deref() })
    }

    /// Checks the machine and uploads the agent. Returns the shell, and the command that starts the
    /// agent.
    async fn deploy(
        &self,
        Login { mut shell, arch, is_root }: Login,
        bundle: &Bundle,
        spec: &LabSpec,
    ) -> Result<(Shell, String), Error> {
        let failed = |cause| self.failed(cause);
        bundle.check_arch(&arch).map_err(failed)?;
        let mut words = Vec::new();
        // Programs can run without root, but their packets and their hosts' names need it.
        if (spec.shaped || spec.runs_programs) && !is_root {
            let try_sudo =
                "if said=$(sudo -n true 2>&1 </dev/null); then say; else say ${said:-no}; fi";
            let sudo_error = shell.ask(try_sudo).await.map_err(failed)?;
            if sudo_error.is_empty() {
                words.extend(["sudo", "-n"].map(str::to_owned));
            } else if spec.shaped {
                return Err(Error::NoRoot(format!(
                    "shaping needs root on {}, and `sudo -n` was refused ({sudo_error}). Log in as root, allow sudo \
                     with no password, or keep to unshaped networks",
                    self.host
                )));
            }
        }
        words.extend(bundle.command(&upload::provide(&mut shell, bundle).await.map_err(failed)?));
        words.extend(crate::agent_log::agent_arguments(self.host));
        tracing::info!(
            host = self.host,
            destination = self.destination,
            arch,
            is_root,
            "deployed the agent"
        );
        Ok((shell, words.iter().map(|word| upload::quote(word)).collect::<Vec<_>>().join(" ")))
    }

    fn failed(&self, cause: String) -> Error {
        Error::Start { host: format!("{} ({})", self.host, self.destination), cause }
    }
}

/// The name that ssh itself would connect to, after the user's configuration.
async fn configured_name(destination: &str, arguments: &[OsString]) -> Result<String, Error> {
    let mut command = shell::ssh(arguments);
    let output =
        command.args(["-G", "--", destination]).output().await.map_err(Error::cannot("run ssh"))?;
    let settings = String::from_utf8_lossy(&output.stdout);
    let name = settings.lines().find_map(|line| line.strip_prefix("hostname "));
    name.map(str::to_owned).ok_or_else(|| {
        Error::cannot("read ssh's settings")(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        )
    })
}
