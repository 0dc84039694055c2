//! What a shaper did to the packets of one stage.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What became of the packets that were given to one stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageCounters {
    /// Packets that entered it.
    pub offered: u64,
    /// The IP bytes of those that have left it.
    pub bytes: u64,
    /// Dropped as the link's `loss`.
    pub lost: u64,
    /// Dropped at the bottleneck, because its queue was full or by CoDel.
    pub queue_drops: u64,
    /// Dropped as over the MTU.
    pub too_big: u64,
    /// Left with a bit flipped, so that their receiver drops them.
    pub corrupted: u64,
    /// Marked by CoDel in place of a drop.
    pub marked: u64,
    /// The packets that an access link's NAT or firewall looked at.
    pub inspected: u64,
    /// Dropped by that NAT or firewall.
    pub filtered: u64,
    /// Dropped because the shaper could not hold or send them. This is a fault of the harness.
    pub overflow: u64,
    /// The size in bytes of the largest packet that has ever entered.
    pub largest: usize,
    /// How long packets wait at the bottleneck, at the moment of the reading.
    pub queue_wait: Duration,
}

impl StageCounters {
    /// The counts since an earlier reading.
    pub fn since(self, earlier: Self) -> Self {
        let growth = |count: fn(&Self) -> u64| count(&self).saturating_sub(count(&earlier));
        Self {
            offered: growth(|it| it.offered),
            bytes: growth(|it| it.bytes),
            lost: growth(|it| it.lost),
            queue_drops: growth(|it| it.queue_drops),
            too_big: growth(|it| it.too_big),
            corrupted: growth(|it| it.corrupted),
            marked: growth(|it| it.marked),
            inspected: growth(|it| it.inspected),
            filtered: growth(|it| it.filtered),
            overflow: growth(|it| it.overflow),
            largest: self.largest,
            queue_wait: self.queue_wait,
        }
    }

    /// The packets that the stage's settings kept from their receiver.
    pub fn dropped(self) -> u64 {
        let Self {
            lost,
            queue_drops,
            too_big,
            corrupted,
            filtered,
            offered: _,
            bytes: _,
            marked: _,
            inspected: _,
            overflow: _,
            largest: _,
            queue_wait: _,
        } = self;
        lost + queue_drops + too_big + corrupted + filtered
    }
}

/// The counters of one stage over two periods of a trial.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TrialCounters {
    /// Over the measurement window.
    pub window: StageCounters,
    /// From connecting to the end of the drain.
    pub whole: StageCounters,
}
