//! Computes how many missing samples the shapers' drops can explain. Any others may only be late.

use std::collections::BTreeMap;

use paddlebench_model::{StageId, TrialCounters};
use paddlebench_netcode::{HostId, TransportKind};
use paddlebench_scenario::{Trial, units};

use super::TrialContext;

/// The packets that one or more stages were offered, and dropped, of the window's messages.
#[derive(Clone, Copy, Default)]
struct Packets {
    offered: u64,
    dropped: u64,
}

pub(super) struct Drops {
    /// Whether everything missing must be lost, even if no shaper dropped it. That holds for a
    /// built-in protocol over UDP with the default drain, which outlasts every link.
    all_missing_are_lost: bool,
    paths: BTreeMap<(HostId, HostId), Packets>,
    /// By host, the packets on all paths from it.
    sent: BTreeMap<HostId, Packets>,
    /// By host, the packets on all paths to it.
    received: BTreeMap<HostId, Packets>,
    /// By host, the packets that its uplink dropped, and below those of its downlink.
    uplinks: BTreeMap<HostId, u64>,
    downlinks: BTreeMap<HostId, u64>,
}

impl Drops {
    /// `longest_ms` is the highest latency that was measured.
    pub(super) fn of(trial: &Trial, context: &TrialContext, longest_ms: f64) -> Self {
        let (paths, sent, received, uplinks, downlinks) = Default::default();
        let all_missing_are_lost = all_missing_are_lost(trial, context);
        let mut drops = Self { all_missing_are_lost, paths, sent, received, uplinks, downlinks };
        // The window's last messages, and their answers, meet the links after its end.
        let tail_share = 2.0 * longest_ms / units::millis(trial.scenario.duration);
        for (&id, &counted) in &context.counters {
            let packets = of_window(counted, tail_share);
            match id {
                StageId::Up(host) => _ = drops.uplinks.insert(host, packets.dropped),
                StageId::Down(host) => _ = drops.downlinks.insert(host, packets.dropped),
                StageId::Path(from, to) => {
                    drops.paths.insert((from, to), packets);
                    for total in
                        [drops.sent.entry(from).or_default(), drops.received.entry(to).or_default()]
                    {
                        total.offered += packets.offered;
                        total.dropped += packets.dropped;
                    }
                }
            }
        }
        drops
    }

    /// The most of a pair's `expected` deliveries that can have been lost.
    pub(super) fn between(&self, from: HostId, to: HostId, expected: u64) -> u64 {
        let on = |links: &BTreeMap<HostId, u64>, host| links.get(&host).copied().unwrap_or(0);
        let at_the_ends = on(&self.uplinks, from) + on(&self.downlinks, to);
        let packets = match self.paths.get(&(from, to)).filter(|direct| direct.offered > 0) {
            Some(direct) => Packets { dropped: direct.dropped + at_the_ends, ..*direct },
            // They go through a relay, which can be any other host.
            None => {
                let sent = self.sent.get(&from).copied().unwrap_or_default();
                let received = self.received.get(&to).copied().unwrap_or_default();
                let access =
                    self.on_access_links() - on(&self.downlinks, from) - on(&self.uplinks, to);
                Packets { dropped: sent.dropped + received.dropped + access, ..sent }
            }
        };
        self.most_lost(packets, expected)
    }

    /// Like [`Self::between`], for samples that return to their senders by any route.
    pub(super) fn on_any_way(&self, expected: u64) -> u64 {
        let offered = self.paths.values().map(|path| path.offered).sum();
        let dropped: u64 = self.paths.values().map(|path| path.dropped).sum();
        // Such a sample takes at least a packet each way.
        self.most_lost(
            Packets {
                offered: u64::div_ceil(offered, 2),
                dropped: dropped + self.on_access_links(),
            },
            expected,
        )
    }

    fn on_access_links(&self) -> u64 {
        self.uplinks.values().chain(self.downlinks.values()).sum()
    }

    fn most_lost(&self, Packets { offered, dropped }: Packets, expected: u64) -> u64 {
        if self.all_missing_are_lost {
            return expected;
        }
        let messages_per_packet = (expected as f64 / offered.max(1) as f64).max(1.0);
        (dropped as f64 * messages_per_packet).ceil() as u64
    }
}

/// The packets that count for the window. `tail_share` is how long its messages stay in flight
/// after it ends, as a share of its length.
fn of_window(TrialCounters { window, whole }: TrialCounters, tail_share: f64) -> Packets {
    const SAFETY_FACTOR: f64 = 3.0;
    let inside = window.dropped();
    let outside = whole.dropped().saturating_sub(inside);
    let after = SAFETY_FACTOR * (1.0 + inside as f64 * tail_share);
    Packets { offered: window.offered, dropped: inside + outside.min(after as u64) }
}

fn all_missing_are_lost(trial: &Trial, context: &TrialContext) -> bool {
    let is_long_enough =
        |drain| drain >= trial.default_drain(&context.layout, &context.network, Default::default());
    !trial.point.kind.is_programs()
        && trial.point.options.transport() == TransportKind::Udp
        && trial.scenario.drain.is_none_or(is_long_enough)
}
