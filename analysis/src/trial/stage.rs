//! Compares one stage, as probed and as counted by its shaper, with its configuration.

use paddlebench_model::{Aqm, Burst, Link, StageCounters, StageId, Timeline, TrialCounters};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::{DelayCheck, StageFault, TrialContext};
use crate::{Row, column};

/// A count that is less likely than this makes the trial invalid.
const FALSE_ALARM: f64 = 1e-7;

/// All that is known of one stage after a trial.
#[derive(Default)]
pub(super) struct StageCheck {
    /// As its shaper applies it.
    timeline: Timeline,
    /// Whether it is the access link of a host with a NAT or a firewall.
    is_filtered: bool,
    counted: Option<TrialCounters>,
    pub(super) delay: Option<DelayCheck>,
    /// Whether it carried no packet although it had to.
    pub(super) is_bypassed: bool,
}

impl StageCheck {
    pub(super) fn of(context: &TrialContext, id: StageId) -> Self {
        let network = &context.network;
        Self {
            timeline: network.as_shaped_over_time(id),
            is_filtered: !matches!(id, StageId::Path(..)) && network.gateway(id.host()).filters(),
            counted: context.counters.get(&id).copied(),
            ..Self::default()
        }
    }

    pub(super) fn fault(&self) -> Option<StageFault> {
        if let Some(check) = self.delay.filter(|check| !check.holds()) {
            return Some(StageFault::Delay(check));
        }
        if self.is_bypassed {
            return Some(StageFault::Bypassed);
        }
        let TrialCounters { window, whole } = self.counted?;
        if whole.overflow > 0 {
            return Some(StageFault::Overflow(whole.overflow));
        }
        if let Some(mtu) = self.timeline.first.mtu.filter(|mtu| whole.largest > mtu.bytes.into()) {
            return Some(StageFault::OverMtu { bytes: whole.largest, mtu: mtu.bytes });
        }
        if self.is_filtered && passed(window) > 0 && whole.inspected == 0 {
            return Some(StageFault::Unfiltered);
        }
        self.loss_fault(window).or_else(|| self.corruption_fault(window, whole))
    }

    /// The loss has to be plausible for some mix of the links that the stage had.
    fn loss_fault(&self, window: StageCounters) -> Option<StageFault> {
        let links = self.timeline.links();
        let least = links.clone().min_by(|a, b| a.counted_loss().total_cmp(&b.counted_loss()))?;
        let most = links.clone().max_by(|a, b| a.counted_loss().total_cmp(&b.counted_loss()))?;
        let burst = links.filter_map(|link| link.burst).max();
        let (count, packets) = (window.lost, window.offered.saturating_sub(window.too_big));
        let [too_few, _] = tails(count, packets, least.counted_loss(), burst);
        let [_, too_many] = tails(count, packets, most.counted_loss(), burst);
        let configured = if too_few < too_many { least.loss } else { most.loss };
        (too_few.min(too_many) <= FALSE_ALARM).then_some(StageFault::Loss {
            count,
            packets,
            configured,
        })
    }

    /// Corruption starts at some time between the starts of the two periods.
    fn corruption_fault(&self, window: StageCounters, whole: StageCounters) -> Option<StageFault> {
        let (count, configured) =
            (whole.corrupted, self.timeline.links().map(|it| it.corrupt).max()?);
        let tails = |counters| tails(count, passed(counters), configured.fraction(), None);
        let is_plausible = tails(window)[0].min(tails(whole)[1]) > FALSE_ALARM;
        (!is_plausible).then_some(StageFault::Corruption {
            count,
            packets: passed(whole),
            configured,
        })
    }

    /// The columns that `links.csv` and `access.csv` share.
    pub(super) fn row(&self, key: &Row) -> Row {
        let Link {
            delay,
            jitter,
            loss,
            burst,
            duplicate,
            bottleneck,
            aqm,
            mtu,
            corrupt,
            distribution: _,
            dwell: _,
            follows_slots: _,
            reorder: _,
        } = self.timeline.first;
        let mut row = key.clone();
        row.set_time(column::DELAY_MS, delay);
        row.set_time(column::JITTER_MS, jitter);
        row.set(column::LOSS, loss.fraction());
        row.set(column::LOSS_BURST, burst.map(Burst::packets));
        row.set(column::DUPLICATE, duplicate.fraction());
        row.set(
            column::BANDWIDTH_KBPS,
            bottleneck.map(|it| it.bandwidth.bits_per_second() as f64 / 1e3),
        );
        row.set(column::OK, self.fault().is_none());
        if let Some(TrialCounters { window, whole }) = self.counted {
            row.set_share(column::MEASURED_LOSS, window.lost, window.offered);
            row.set(column::PACKETS, window.offered);
            row.set(column::PACKETS_LOST, window.dropped());
            row.set(column::QUEUE_DROPS, window.queue_drops);
            row.set(column::CORRUPTED, (!corrupt.is_zero()).then_some(whole.corrupted));
            row.set(column::TOO_BIG, mtu.map(|_| whole.too_big));
            row.set(column::ECN_MARKS, (aqm == Aqm::CodelWithEcn).then_some(whole.marked));
            row.set(column::FILTERED, self.is_filtered.then_some(whole.filtered));
        }
        row
    }
}

/// The packets that got to the stage's end.
fn passed(counters: StageCounters) -> u64 {
    counters.offered.saturating_sub(counters.lost + counters.queue_drops + counters.too_big)
}

/// The chances that so few of the packets or fewer are hit, and that so many or more are.
fn tails(count: u64, packets: u64, share: f64, burst: Option<Burst>) -> [f64; 2] {
    // Losses come a burst at a time, and bursts vary in length, so there are far fewer draws.
    let draw = burst.map_or(1.0, |burst| 4.0 * burst.packets());
    let [draws, hits] = [packets, count].map(|count| count as f64 / draw);
    Binomial::new(share.min(1.0), draws.ceil() as u64).map_or([0.0; 2], |model| {
        [
            model.cdf(hits.ceil() as u64),
            (hits as u64).checked_sub(1).map_or(1.0, |fewer| model.sf(fewer)),
        ]
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use paddlebench_model::{Mtu, Probability};

    use super::*;

    fn check(first: Link, counters: StageCounters) -> StageCheck {
        let (timeline, counted) = (
            Timeline { first, ..Timeline::default() },
            TrialCounters { window: counters, whole: counters },
        );
        StageCheck { timeline, counted: Some(counted), ..StageCheck::default() }
    }

    fn is_plausible(loss: f64, burst: Option<Burst>, offered: u64, lost: u64) -> bool {
        let link = Link { loss: Probability::new(loss).unwrap(), burst, ..Link::default() };
        check(link, StageCounters { offered, lost, ..StageCounters::default() }).fault().is_none()
    }

    #[test]
    fn bursts_raise_no_alarm_and_still_have_to_be_there() {
        let link = Link {
            loss: Probability::new(0.05).unwrap(),
            burst: Burst::new(8.0),
            ..Link::default()
        };
        for seed in 0..3000 {
            let arrived = link.simulate(300, Duration::from_millis(1), 0, seed).len() as u64;
            assert!(is_plausible(0.05, link.burst, 300, 300 - arrived), "seed {seed}");
        }
        assert!([0, 3000].iter().all(|lost| !is_plausible(0.05, link.burst, 20_000, *lost)));
    }

    #[test]
    fn loss_must_be_plausible_for_its_sample() {
        for (loss, lost) in [(0.1, 100), (0.1, 130), (0.001, 0), (0.0, 0), (1.0, 1000)] {
            assert!(is_plausible(loss, None, 1000, lost), "{lost} lost at {loss}");
        }
        for (loss, lost) in [(0.1, 0), (0.1, 200), (0.0, 1), (1.0, 999)] {
            assert!(!is_plausible(loss, None, 1000, lost), "{lost} lost at {loss}");
        }
    }

    #[test]
    fn bottleneck_drops_are_a_result_and_a_setting_that_the_shaper_ignored_is_a_fault() {
        let mtu = Some(Mtu { bytes: 1400, is_blackhole: false });
        let link = Link { mtu, corrupt: Probability::new(0.1).unwrap(), ..Link::default() };
        let fault = |counters| StageCheck { is_filtered: true, ..check(link, counters) }.fault();
        let good = StageCounters {
            offered: 1500,
            queue_drops: 500,
            corrupted: 110,
            largest: 1400,
            inspected: 1000,
            ..StageCounters::default()
        };
        assert!(fault(good).is_none());
        for (counters, said) in [
            (StageCounters { corrupted: 0, ..good }, "corrupted 0 of 1000"),
            (StageCounters { corrupted: 300, ..good }, "not 10%"),
            (StageCounters { largest: 1401, ..good }, "MTU"),
            (StageCounters { overflow: 1, ..good }, "overflowed"),
            (StageCounters { inspected: 0, ..good }, "NAT"),
        ] {
            assert!(fault(counters).unwrap().to_string().contains(said));
        }
    }
}
