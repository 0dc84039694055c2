//! The controller's own facts about an attempt at a trial.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use paddlebench_model::{NetworkSpec, StageId, TrialCounters};
use paddlebench_netcode::{HostId, Layout, Time};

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
    /// How each host's clock relates to the window, once that has started.
    pub clocks: BTreeMap<HostId, WindowClock>,
    /// Why the attempt ended early, if it did.
    pub failure: Option<InvalidReason>,
    /// Whether it ended before any of the user's programs was started.
    pub ended_before_launch: bool,
}

/// The window on one host's clock.
#[derive(Clone, Copy, Debug)]
pub struct WindowClock {
    /// When it starts.
    pub start: Time,
    /// How much faster the host's clock runs than the first host's, as a fraction.
    pub skew: f64,
}

impl WindowClock {
    /// A time of this host, counted from the start of the window as the first host would.
    pub(crate) fn offset(self, time: Time) -> Time {
        Time(((time.0 - self.start.0) as f64 / (1.0 + self.skew)) as i64)
    }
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
        let (links, counters, nodes, clock_error, clocks, failure) = Default::default();
        let (backend, shaper) = (backend.to_owned(), shaper.to_owned());
        Self {
            ended_before_launch: false,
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
            clocks,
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
