use std::rc::Rc;
use std::time::Duration;

use crate::packing::Packing;

/// How to go about starting hosts, as opposed to which hosts.
#[derive(Clone)]
pub struct StartOptions {
    /// The text by which an agent of the same source code is known. With it, a host whose
    /// architecture the spec's agent does not fit gets another agent.
    pub agent_build_id: Option<&'static str>,
    /// How long to keep trying a machine that does not answer ssh yet.
    pub ssh_wait: Duration,
    /// Tells the user what is taking long.
    pub progress: Rc<dyn Fn(&str)>,
    /// By default each host has an agent of its own.
    pub packing: Option<Packing>,
    /// The versions of IP that the hosts need.
    pub ip: paddlebench_model::IpVersions,
}

impl Default for StartOptions {
    fn default() -> Self {
        let progress = Rc::new(|text: &str| tracing::info!("{text}"));
        Self {
            agent_build_id: None,
            ssh_wait: Duration::ZERO,
            progress,
            packing: None,
            ip: Default::default(),
        }
    }
}
