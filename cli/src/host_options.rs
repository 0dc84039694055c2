use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use paddlebench_agent::BUILD_ID;
use paddlebench_lab::{ClusterOptions, HostLocation, LabSpec, StartOptions};
use paddlebench_model::ShaperKind;
use paddlebench_runner::{Notice, Requirements, RunTarget, SMALL_RUN, fallback_warning};
use paddlebench_scenario::{Diagnostic, Inventory, Scenario, Source};

use crate::{Error, agent_binary};

/// What creates the hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// The machines of the inventory, if there is one. Otherwise containers if a local daemon
    /// works, and else network namespaces. Programs that name no image always get namespaces.
    #[default]
    Auto,
    /// Network namespaces on this machine. They need root, or user namespaces.
    Netns,
    /// Containers of Docker or Podman. It needs the feature `docker`.
    Docker,
    /// The machines of an inventory.
    Ssh,
    /// Kubernetes pods. It needs the feature `k8s`.
    K8s,
    /// The simulator, in virtual time. One seed always gives the same results.
    Sim,
}

impl Backend {
    /// The name that `--backend` takes.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Where the hosts are, and how they are reached and shaped. Each field is also a flag of `run`.
///
/// ```
/// use paddlebench::{Backend, HostOptions};
///
/// let mut hosts = HostOptions::from(Backend::Ssh);
/// hosts.inventory = Some("vms.yaml".into());
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostOptions {
    /// What creates the hosts.
    pub backend: Backend,
    /// `None` prefers netem, and falls back to the user-space shaper.
    pub shaper: Option<ShaperKind>,
    /// The most hosts that one agent process serves. `None` chooses by the size of the run.
    pub pack: Option<usize>,
    /// The file that maps the scenario's hosts to machines.
    pub inventory: Option<PathBuf>,
    /// An ssh configuration file to use instead of the user's own.
    pub ssh_config: Option<PathBuf>,
    /// How long to wait for a machine that does not answer ssh yet.
    pub ssh_wait: Duration,
    /// The program that hosts run as their agent. By default it is the small agent for their
    /// architecture beside this program, or else this program itself.
    pub agent_binary: Option<PathBuf>,
    /// Each host takes the first of these ports that is free for both UDP and TCP.
    pub ports: RangeInclusive<u16>,
    /// The kubeconfig's context. By default it is the current one.
    pub context: Option<String>,
    /// The Kubernetes namespace for the pods. By default it is the context's.
    pub namespace: Option<String>,
    /// The agent's image in the cluster.
    pub image: Option<String>,
    /// How long a pod may stay pending.
    pub pod_timeout: Duration,
}

impl Default for HostOptions {
    fn default() -> Self {
        Backend::Auto.into()
    }
}

impl From<Backend> for HostOptions {
    fn from(backend: Backend) -> Self {
        Self {
            backend,
            shaper: None,
            pack: None,
            inventory: None,
            ssh_config: None,
            ssh_wait: Duration::from_secs(120),
            agent_binary: None,
            ports: 24700..=24707,
            context: None,
            namespace: None,
            image: None,
            pod_timeout: Duration::from_secs(120),
        }
    }
}

impl HostOptions {
    /// Chooses the back end, and refuses what it would ignore.
    pub(crate) async fn target(
        &self,
        scenario: &Scenario,
        requirements: Requirements,
        notify: fn(Notice),
    ) -> Result<RunTarget, Error> {
        let hosts: Vec<String> =
            scenario.hosts.all().iter().map(|host| host.name.clone()).collect();
        if self.backend == Backend::Sim {
            self.check_flags(Backend::Sim)?;
            return Ok(RunTarget::simulated(
                Self::default().bare_spec(hosts, requirements.shaping),
                requirements.ip,
            ));
        }
        let mut spec = self.spec(hosts, requirements.shaping)?;
        (spec.lifetime, spec.runs_programs) = (requirements.lifetime(), requirements.programs);
        let backend = self.choose_backend(&requirements, notify).await?;
        if let Some(inventory) = spec.inventory.as_mut().filter(|_| backend.has_real_paths())
            && let Some(machines) =
                inventory.assign_in_order(self.hosts_to_name(&spec.hosts, inventory))
        {
            let pairs =
                spec.hosts.iter().zip(machines).map(|(host, name)| format!("{host} is {name}"));
            notify(Notice::Info(&format!(
                "The inventory's hosts are taken in order: {}.",
                pairs.collect::<Vec<_>>().join(", ")
            )));
        }
        if let Some(description) = backend.resolve_defaults(&mut spec).await? {
            notify(Notice::Info(&description));
        }

        let netns = paddlebench_lab::Backend::named(Backend::Netns.name());
        // Outside Linux, this program cannot be the agent.
        if spec.agent_binary.is_none()
            && netns.is_some()
            && backend.reach != HostLocation::ThisMachine
            && !agent_binary::has_registered_protocols()
        {
            notify(Notice::Info(
                "No matching agent binary is next to this program, so the whole program is uploaded instead.",
            ));
        }
        // Namespaces would run this machine's programs in place of those of an image.
        let may_fall_back = self.backend == Backend::Auto
            && backend.reach == HostLocation::OneDaemon
            && !requirements.images;
        let options = self.start_options(notify);
        let target = RunTarget::real(backend, spec, options, self.shaper, requirements, notify)
            .with_hosts_per_agent(self.pack);
        Ok(match netns {
            Some(netns) if may_fall_back => target.or_else(netns),
            _ => target,
        })
    }

    /// The hosts that get a machine of an imported inventory. Any others are packed beside them.
    fn hosts_to_name<'a>(&self, hosts: &'a [String], inventory: &Inventory) -> &'a [String] {
        let packs = self.pack.map_or(hosts.len() > SMALL_RUN, |most| most > 1);
        if packs { &hosts[..hosts.len().min(inventory.hosts().len())] } else { hosts }
    }

    pub(crate) fn start_options(&self, notify: fn(Notice)) -> StartOptions {
        let may_choose = self.agent_binary.is_none() && !agent_binary::has_registered_protocols();
        StartOptions {
            agent_build_id: may_choose.then_some(BUILD_ID),
            ssh_wait: self.ssh_wait,
            packing: None,
            ip: Default::default(),
            progress: Rc::new(move |text| notify(Notice::Info(text))),
        }
    }

    /// The same, for work that the simulator cannot do. `why_not_sim` tells the user why.
    pub(crate) async fn real_target(
        &self,
        scenario: &Scenario,
        requirements: Requirements,
        notify: fn(Notice),
        why_not_sim: &str,
    ) -> Result<RunTarget, Error> {
        if self.backend == Backend::Sim {
            return Err(Diagnostic::new(why_not_sim, "choose another `--backend`").into());
        }
        self.target(scenario, requirements, notify).await
    }

    /// Reads the inventory and finds the agent.
    pub(crate) fn spec(&self, hosts: Vec<String>, shaped: bool) -> Result<LabSpec, Error> {
        let mut spec = self.bare_spec(hosts, shaped);
        spec.agent_binary = self.agent_binary.clone().or_else(agent_binary::small_agent);
        if let Some(path) = &self.inventory {
            spec.inventory = Some(Inventory::parse(&Source::read(path)?)?);
        }
        Ok(spec)
    }

    pub(crate) fn names_a_cluster(&self) -> bool {
        self.context.is_some() || self.namespace.is_some() || self.image.is_some()
    }

    fn bare_spec(&self, hosts: Vec<String>, shaped: bool) -> LabSpec {
        LabSpec {
            hosts,
            shaped,
            runs_programs: false,
            images: Default::default(),
            services: Default::default(),
            ports: self.ports.clone(),
            agent_binary: None,
            inventory: None,
            ssh_config: self.ssh_config.clone(),
            cluster: ClusterOptions {
                context: self.context.clone(),
                namespace: self.namespace.clone(),
                image: self.image.clone(),
                pod_timeout: self.pod_timeout,
            },
            lifetime: Duration::from_secs(600),
        }
    }

    /// The back end for hosts with these requirements.
    pub(crate) async fn choose_backend(
        &self,
        requirements: &Requirements,
        notify: fn(Notice),
    ) -> Result<&'static paddlebench_lab::Backend, Diagnostic> {
        let backend = self.find_backend(requirements, notify).await?;
        self.check_flags(backend.name.parse().unwrap_or_default())?;
        if requirements.services && !backend.has_services() {
            let cause = format!(
                "{} cannot run a Compose project, or an `image` with no `command`",
                backend.name
            );
            return Err(Diagnostic::new(cause, "use Docker or Podman, with `--backend docker`"));
        }
        if requirements.images && !backend.has_images {
            return Err(Diagnostic::new(
                format!(
                    "{} cannot run an `image`, and would run the hosts' own programs",
                    backend.name
                ),
                "use Docker, Podman or `--backend k8s`, or remove `image`",
            ));
        }
        Ok(backend)
    }

    async fn find_backend(
        &self,
        requirements: &Requirements,
        notify: fn(Notice),
    ) -> Result<&'static paddlebench_lab::Backend, Diagnostic> {
        let named = match self.backend {
            Backend::Auto if self.names_a_cluster() => {
                let cause = "`--backend auto` never takes a cluster";
                return Err(Diagnostic::new(cause, "add `--backend k8s`"));
            }
            Backend::Auto if self.inventory.is_some() => Backend::Ssh,
            Backend::Auto => {
                let needs_this_machine = requirements.programs && !requirements.images;
                let (backend, reason) = paddlebench_lab::Backend::auto(needs_this_machine).await;
                if needs_this_machine && backend.reach != HostLocation::ThisMachine {
                    let cause =
                        "programs with no `image` run in network namespaces, which need Linux";
                    return Err(Diagnostic::new(
                        cause,
                        "give the hosts an `image`, or use an inventory",
                    ));
                }
                if let Some(reason) = reason {
                    notify(Notice::Warning(&fallback_warning(backend.name, &reason)));
                }
                return Ok(backend);
            }
            named => named,
        };
        let name = named.name();
        let help = match named {
            Backend::Netns => "run on Linux".to_owned(),
            _ => format!("enable the Cargo feature `{name}`"),
        };
        paddlebench_lab::Backend::named(name)
            .ok_or_else(|| Diagnostic::new(format!("this build has no back end {name}"), help))
    }

    fn check_flags(&self, backend: Backend) -> Result<(), Diagnostic> {
        use Backend::{Docker, K8s, Netns, Ssh};
        const REAL: &[Backend] = &[Netns, Docker, Ssh, K8s];
        let Self {
            backend: _,
            shaper,
            pack,
            inventory,
            ssh_config,
            ssh_wait,
            agent_binary,
            ports,
            context,
            namespace,
            image,
            pod_timeout,
        } = self;
        let usual = Self::default();
        let flags: [(&str, bool, &[Backend]); 11] = [
            ("shaper", shaper.is_some(), REAL),
            ("pack", pack.is_some(), REAL),
            ("agent-binary", agent_binary.is_some(), REAL),
            ("ports", *ports != usual.ports, REAL),
            ("inventory", inventory.is_some(), &[Ssh, K8s]),
            ("ssh-config", ssh_config.is_some(), &[Ssh]),
            ("ssh-wait", *ssh_wait != usual.ssh_wait, &[Ssh]),
            ("context", context.is_some(), &[K8s]),
            ("namespace", namespace.is_some(), &[K8s]),
            ("image", image.is_some(), &[K8s]),
            ("pod-timeout", *pod_timeout != usual.pod_timeout, &[K8s]),
        ];
        match flags.into_iter().find(|(_, is_given, users)| *is_given && !users.contains(&backend))
        {
            Some((flag, _, users)) => Err(Diagnostic::new(
                format!("`--{flag}` has no effect on {}", backend.name()),
                format!("remove it, or use `--backend {}`", users[0].name()),
            )),
            None => Ok(()),
        }
    }
}

/// How the library passes notices on.
pub(crate) fn log_notice(notice: Notice) {
    match notice {
        Notice::Info(text) => tracing::info!("{text}"),
        Notice::Warning(text) => tracing::warn!("{text}"),
    }
}
