//! The controller's own facts about an attempt at a trial.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use paddlebench_model::{NetworkSpec, StageId, TrialCounters};
use paddlebench_netcode::{HostId, Layout};

use super::{InvalidReason, LinkRecord};

/// What the controller knows about an attempt, apart from the agents' records.
pub struct TrialContext {
    /// 1, or 2 for the retry.
    pub attempt: u32,
    /// When the measurement window started.
    pub started: SystemTime,
    /// The back end's name.
    pub backend: String,
    /// The shapers' names.
    pub shaper: String,
    /// Who played, and which hosts were connected.
    pub layout: Layout,
    /// Each direction that the trial used.
    pub links: Vec<LinkRecord>,
    /// The network as configured.
    pub network: NetworkSpec,
    /// The shapers' counters, once they have been read.
    pub counters: BTreeMap<StageId, TrialCounters>,
    /// The Kubernetes node that each host is on.
    pub nodes: BTreeMap<HostId, String>,
    /// The most that a one-way time can be wrong by, if it is known.
    pub clock_error: Option<Duration>,
    /// Why the attempt ended early, if it did.
    pub failure: Option<InvalidReason>,
}

impl TrialContext {
    /// A context with no links yet, and no failure.
    pub fn new(
        attempt: u32,
        started: SystemTime,
        backend: &str,
        shaper: &str,
        layout: Layout,
        network: NetworkSpec,
    ) -> Self {
        let (links, counters, nodes, clock_error, failure) = Default::default();
        let (backend, shaper) = (backend.to_owned(), shaper.to_owned());
        Self {
            attempt,
            started,
            backend,
            shaper,
            layout,
            links,
            network,
            counters,
            nodes,
            clock_error,
            failure,
        }
    }

    /// The layout, with Tmax as the probes found it.
    pub fn measured_layout(&self) -> Layout {
        let measured = |link: &LinkRecord| {
            let added = link.delay.and_then(|check| check.measured_ms);
            let ms = link.path_delay_ms
                + added.unwrap_or(paddlebench_scenario::units::millis(
                    self.network.route(link.from, link.to).delay(),
                ));
            ((link.from, link.to), Duration::from_secs_f64(ms.max(0.0) / 1e3))
        };
        let delays: BTreeMap<_, _> = self.links.iter().map(measured).collect();
        let tmax = self
            .layout
            .tmax_under(&|from, to| delays.get(&(from, to)).copied().unwrap_or_default());
        Layout { tmax, ..self.layout.clone() }
    }
}
