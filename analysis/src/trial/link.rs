//! The rows of `links.csv` and `access.csv`, and the faults that they show.

use paddlebench_model::{HostId, StageId};
use paddlebench_scenario::Hosts;

use super::stage::StageCheck;
use super::{DelayCheck, InvalidReason, TrialContext};
use crate::{Row, column};

/// What the probes found of one direction that a trial used.
#[derive(Clone, Debug)]
pub struct LinkRecord {
    /// The sender.
    pub from: HostId,
    /// The receiver.
    pub to: HostId,
    /// The probes' median one-way time before any shaping.
    pub path_delay_ms: f64,
    /// What they found after shaping. `None` if it was not probed again.
    pub delay: Option<DelayCheck>,
}

impl LinkRecord {
    /// Its path.
    pub fn id(&self) -> StageId {
        StageId::Path(self.from, self.to)
    }
}

/// Such as `h1 → h2` or `downlink of h2`.
pub fn stage_name(id: StageId, hosts: &Hosts) -> String {
    match id {
        StageId::Path(from, to) => format!("{} → {}", hosts.name(from), hosts.name(to)),
        StageId::Up(host) => format!("uplink of {}", hosts.name(host)),
        StageId::Down(host) => format!("downlink of {}", hosts.name(host)),
    }
}

#[derive(Default)]
pub(super) struct CheckedLinks {
    pub(super) paths: Vec<Row>,
    pub(super) access: Vec<Row>,
    pub(super) faults: Vec<InvalidReason>,
}

impl TrialContext {
    /// Whether a path's shaper saw no packet, although its sender's uplink lets some through.
    pub(super) fn is_unused(&self, link: &LinkRecord) -> bool {
        self.counters.get(&link.id()).is_some_and(|it| it.whole.offered == 0)
            && !self.network.stage(StageId::Up(link.from)).first.is_cut()
    }

    pub(super) fn check_links(&self, key: &Row, hosts: &Hosts, must_be_used: bool) -> CheckedLinks {
        let (mut checked, name) = (CheckedLinks::default(), |host| hosts.name(host).to_owned());
        for link @ &LinkRecord { from, to, path_delay_ms, delay } in &self.links {
            let mut check = StageCheck::of(self, link.id());
            (check.delay, check.is_bypassed) = (delay, must_be_used && self.is_unused(link));
            let mut row = check.row(key);
            for (host, of_host, of_node) in
                [(from, column::FROM, column::FROM_NODE), (to, column::TO, column::TO_NODE)]
            {
                row.set(of_host, name(host));
                row.set(of_node, self.nodes.get(&host).cloned());
            }
            row.set_time(column::DELAY_MS, self.network.route(from, to).delay());
            row.set(column::CHANGES, self.network.stage(link.id()).schedule.len() as u64);
            row.set(column::PATH_DELAY_MS, path_delay_ms);
            row.set(column::MEASURED_DELAY_MS, delay.and_then(|it| it.measured_ms));
            row.set(column::EXPECTED_DELAY_MS, delay.map(|it| it.expected_ms));
            row.set(column::TOLERANCE_MS, delay.map(|it| it.tolerance_ms));
            checked.paths.push(row);
            checked.faults.extend(check.fault().map(|fault| InvalidReason::Path {
                from: name(from),
                to: name(to),
                fault,
            }));
        }
        // An attempt that ended before its probes has shown nothing of its access links either.
        let probed = if self.links.is_empty() { Vec::new() } else { self.layout.hosts() };
        for (host, way) in self.network.shaped_access(&probed) {
            let (check, way) = (StageCheck::of(self, way.of(host)), way.name());
            let mut row = check.row(key);
            row.set(column::HOST, name(host));
            row.set_text(column::WAY, way);
            checked.access.push(row);
            checked.faults.extend(check.fault().map(|fault| InvalidReason::Access {
                host: name(host),
                way,
                fault,
            }));
        }
        checked
    }
}
