use paddlebench_lab::{Backend, LabSpec, StartOptions};
use paddlebench_model::{IpVersions, ShaperKind};

use crate::hosts::{HostProvider, RealHosts};
use crate::requirements::Requirements;
use crate::simulator::Simulator;

/// Something that the user should hear of while a run goes on.
pub enum Notice<'a> {
    /// It needs no action.
    Info(&'a str),
    /// The results may not mean what the user expects.
    Warning(&'a str),
}

/// The warning that `--backend auto` passes Docker over.
pub fn fallback_warning(used: &str, reason: &dyn std::fmt::Display) -> String {
    format!("Using the back end {used}, because Docker does not work: {reason}")
}

/// Where trials run, and what they need there.
pub struct RunTarget {
    pub(crate) provider: Box<dyn HostProvider>,
    /// Takes over if `provider` fails to make the first hosts.
    pub(crate) fallback: Option<Box<dyn HostProvider>>,
    pub(crate) spec: LabSpec,
    /// `None` chooses the best shaper that each host has.
    pub(crate) shaper: Option<ShaperKind>,
    /// `None` chooses by the size of the run.
    pub(crate) hosts_per_agent: Option<usize>,
    pub(crate) requirements: Requirements,
    pub(crate) notify: fn(Notice),
}

impl RunTarget {
    /// Real hosts, made by `backend`.
    pub fn real(
        backend: &'static Backend,
        spec: LabSpec,
        options: StartOptions,
        shaper: Option<ShaperKind>,
        requirements: Requirements,
        notify: fn(Notice),
    ) -> Self {
        let provider = Box::new(RealHosts {
            backend,
            options: StartOptions { ip: requirements.ip, ..options },
        });
        Self { provider, fallback: None, spec, shaper, hosts_per_agent: None, requirements, notify }
    }

    /// Names a back end to use instead, if the first hosts cannot be made or shaped.
    pub fn or_else(self, backend: &'static Backend) -> Self {
        let fallback = RealHosts {
            backend,
            options: StartOptions { ip: self.requirements.ip, ..StartOptions::default() },
        };
        Self { fallback: Some(Box::new(fallback)), ..self }
    }

    /// Sets the most hosts that one agent serves. `None` chooses by the size of the run.
    pub fn with_hosts_per_agent(self, hosts_per_agent: Option<usize>) -> Self {
        Self { hosts_per_agent, ..self }
    }

    /// Makes each trial store its single messages.
    pub fn with_samples(mut self) -> Self {
        self.requirements.samples = true;
        self
    }

    /// The simulator, with the hosts that `spec` names.
    pub fn simulated(spec: LabSpec, ip: IpVersions) -> Self {
        Self {
            provider: Box::new(Simulator(ip)),
            fallback: None,
            spec,
            shaper: None,
            hosts_per_agent: Some(1),
            requirements: Requirements { ip, ..Requirements::default() },
            notify: |_| {},
        }
    }
}
