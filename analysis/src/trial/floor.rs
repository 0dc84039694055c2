//! Latencies that are lower than the links allow, and so cannot be true.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use paddlebench_control::Distribution;
use paddlebench_model::{NetworkSpec, Statistic};
use paddlebench_netcode::HostId;
use paddlebench_scenario::{Trial, units};

use super::{TrialAggregator, TrialContext};
use crate::InvalidReason;

/// The low end of one sender's latencies, in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Lowest {
    least: f64,
    p10: f64,
}

impl Lowest {
    /// `None` with no samples. `least_ns` is the lowest, which may be negative.
    pub fn of(latency: &Distribution, least_ns: Option<i64>) -> Option<Self> {
        Some(Self { least: least_ns? as f64 / 1e6, p10: latency.get(Statistic::PerMille(100))? })
    }
}

impl TrialAggregator {
    /// A reason for each pair's latency, and each program's round trip, that is too low.
    pub(super) fn impossible_latencies(
        &self,
        trial: &Trial,
        context: &TrialContext,
    ) -> Vec<InvalidReason> {
        let (name, validity) = (|host| trial.scenario.hosts.name(host), &trial.validity());
        let tolerance = context.clock_error.unwrap_or_default() + validity.link_tolerance;
        let is_below = |sender: HostId, lowest: Lowest, floor: Duration| {
            // Without `due_ns`, a send is timestamped slightly late, occasionally by up to
            // `late_p99`, so its latency looks too low.
            let is_untimed = self.programs.get(&sender).is_some_and(|it| !it.gives_due_times);
            let outlier = if is_untimed { validity.late_p99 } else { Duration::ZERO };
            let limit = units::millis(floor) - units::millis(tolerance);
            lowest.least < limit - units::millis(outlier) || lowest.p10 < limit
        };
        let is_program = trial.point.kind.is_programs();
        let reason = |what, lowest: Lowest, floor| InvalidReason::TooFast {
            what,
            least_ms: lowest.least,
            floor_ms: units::millis(floor),
            is_program,
        };

        let (mut floors, mut reasons) =
            (Floors::new(&context.layout, &context.network), Vec::new());
        for (&(sender, receiver), &lowest) in &self.lowest {
            let [from, to] = [sender, receiver].map(|seat| self.roles.host(seat));
            // A way through other hosts can be quicker, and is worked out only where it matters.
            if floors.direct(from, to).is_none_or(|direct| is_below(sender, lowest, direct))
                && let Some(floor) =
                    floors.quickest(from, to).filter(|it| is_below(sender, lowest, *it))
            {
                reasons.push(reason(
                    format!("a message from {} to {}", name(from), name(to)),
                    lowest,
                    floor,
                ));
            }
        }
        // A server that also plays confirms its own messages without crossing a link, but not every
        // host can.
        let round_trips =
            self.programs.iter().filter_map(|(host, it)| Some((*host, it.lowest_round_trip?)));
        let is_below_links = |&(host, lowest): &(HostId, Lowest)| {
            is_below(host, lowest, floors.round_trip(self.roles.host(host)))
        };
        let crosses_no_link = round_trips.clone().all(|it| is_below_links(&it));
        for (host, lowest) in round_trips.filter(is_below_links) {
            if crosses_no_link || is_below(host, lowest, Duration::ZERO) {
                reasons.push(reason(
                    format!("a round trip of {}", name(self.roles.host(host))),
                    lowest,
                    floors.round_trip(self.roles.host(host)),
                ));
            }
        }
        reasons
    }
}

/// The least time that the links take between hosts.
struct Floors {
    /// By sender, then receiver.
    direct: BTreeMap<HostId, BTreeMap<HostId, Duration>>,
    /// The shortest delays by any route, cached for the most recent sender.
    quickest: Option<(HostId, BTreeMap<HostId, Duration>)>,
}

impl Floors {
    fn new(layout: &paddlebench_netcode::Layout, network: &NetworkSpec) -> Self {
        let mut direct: BTreeMap<HostId, BTreeMap<HostId, Duration>> = BTreeMap::new();
        for (from, to) in layout.directions() {
            direct.entry(from).or_default().insert(to, network.shortest_delay(from, to));
        }
        Self { direct, quickest: None }
    }

    fn direct(&self, from: HostId, to: HostId) -> Option<Duration> {
        self.direct.get(&from)?.get(&to).copied()
    }

    /// Dijkstra's algorithm.
    fn quickest(&mut self, from: HostId, to: HostId) -> Option<Duration> {
        if self.quickest.as_ref().is_none_or(|(context, _)| *context != from) {
            let mut reached = BTreeMap::new();
            let mut frontier = BinaryHeap::from([Reverse((Duration::ZERO, from))]);
            while let Some(Reverse((time, host))) = frontier.pop() {
                if reached.contains_key(&host) {
                    continue;
                }
                reached.insert(host, time);
                for (next, delay) in self.direct.get(&host).into_iter().flatten() {
                    frontier.push(Reverse((time + *delay, *next)));
                }
            }
            self.quickest = Some((from, reached));
        }
        self.quickest.as_ref()?.1.get(&to).copied()
    }

    /// Out over the quickest link, and back over the quickest.
    fn round_trip(&self, host: HostId) -> Duration {
        let out = self.direct.get(&host).and_then(|links| links.values().min());
        let back = self.direct.values().filter_map(|links| links.get(&host)).min();
        out.into_iter().chain(back).sum()
    }
}
