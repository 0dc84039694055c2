//! Holding a link, as probed and as read back, against the link that was asked for.

use std::time::Duration;

use paddlebench_netcode::HostId;
use paddlebench_netem::{Counters, Link};
use paddlebench_scenario::{Hosts, units};
use statrs::distribution::{Binomial, DiscreteCDF};
use statrs::statistics::{Data, Median, Statistics};

use crate::Row;

/// Standard deviations of sampling noise that are allowed: one false alarm in a million links.
const DEVIATIONS: f64 = 5.0;
/// The same, as the chance of a loss count at least as odd.
const FALSE_ALARM: f64 = 1e-7;
const MODEL_RUNS: u64 = 200;

/// The delay that shaping added to a stream of probes, beside what the model gives that stream.
#[derive(Clone, Copy, Debug)]
pub struct DelayCheck {
    /// `None` if no probe arrived.
    pub measured_ms: Option<f64>,
    pub expected_ms: f64,
    pub tolerance_ms: f64,
}

impl DelayCheck {
    /// What to expect of the median of `count` probes. Kept order and a bottleneck both make it
    /// depend on the probes' rate, so the model is run rather than the delay taken as it is.
    pub fn of_model(link: &Link, count: u32, spacing: Duration, size: usize) -> Self {
        let median = |seed| {
            let delays = link.lossless().simulate(count, spacing, size, seed);
            Data::new(delays.into_iter().map(units::millis).collect::<Vec<_>>()).median()
        };
        let medians: Vec<f64> = (0..MODEL_RUNS).map(median).collect();
        let (expected_ms, deviation) = (medians.iter().mean(), medians.iter().std_dev());
        Self { measured_ms: None, expected_ms, tolerance_ms: DEVIATIONS * deviation }
    }

    pub fn holds(&self) -> bool {
        self.measured_ms.is_some_and(|ms| (ms - self.expected_ms).abs() <= self.tolerance_ms)
    }
}

/// One direction that a trial used.
#[derive(Clone, Debug)]
pub struct LinkRecord {
    pub from: HostId,
    pub to: HostId,
    pub link: Link,
    /// The median with no shaping.
    pub path_delay_ms: f64,
    pub delay: Option<DelayCheck>,
    /// The shaper's counts over the window, and from connecting to the end of the drain.
    pub window: Option<Counters>,
    pub whole: Option<Counters>,
}

impl LinkRecord {
    /// How this link is not what was asked for.
    pub(super) fn fault(&self) -> Option<String> {
        if let Some(check) = self.delay.filter(|check| !check.holds()) {
            let DelayCheck { measured_ms, expected_ms, tolerance_ms } = check;
            let found =
                measured_ms.map_or("passed no probe".into(), |ms| format!("added {ms:.2} ms"));
            return Some(format!("{found}, not {expected_ms:.2} ± {tolerance_ms:.2} ms"));
        }
        let (window, whole) = self.window.zip(self.whole)?;
        if whole.overflow > 0 {
            return Some(format!("overflowed its delay line by {} packets", whole.overflow));
        }
        if whole.offered == 0 {
            return Some("was bypassed: its shaper saw none of the trial's packets".to_owned());
        }
        (!is_plausible(window, self.link.loss.fraction())).then(|| {
            let asked = units::show_probability(self.link.loss);
            format!("lost {} of {} packets, not {asked}", window.lost, window.offered)
        })
    }

    pub(super) fn row(&self, key: &Row, hosts: &Hosts) -> Row {
        let mut row = key.clone();
        row.set("from", hosts.name(self.from));
        row.set("to", hosts.name(self.to));
        row.set_time("delay_ms", self.link.delay);
        row.set_time("jitter_ms", self.link.jitter);
        row.set_number("loss", self.link.loss.fraction());
        let bandwidth = self.link.bottleneck.map(|neck| neck.bandwidth.bits_per_second());
        row.set_number("bandwidth_kbps", bandwidth.map(|bits| bits as f64 / 1e3));
        row.set_number("path_delay_ms", self.path_delay_ms);
        if let Some(check) = self.delay {
            row.set_number("measured_delay_ms", check.measured_ms);
            row.set_number("expected_delay_ms", check.expected_ms);
            row.set_number("tolerance_ms", check.tolerance_ms);
        }
        if let Some(window) = self.window {
            row.set_share("measured_loss", window.lost, window.offered);
            row.set("packets", window.offered);
            row.set("packets_lost", window.lost + window.queue_drops);
            row.set("queue_drops", window.queue_drops);
        }
        row.set("ok", self.fault().is_none());
        row
    }
}

fn is_plausible(counted: Counters, loss: f64) -> bool {
    Binomial::new(loss, counted.offered).is_ok_and(|model| {
        let at_least = counted.lost.checked_sub(1).map_or(1.0, |fewer| model.sf(fewer));
        model.cdf(counted.lost).min(at_least) > FALSE_ALARM
    })
}

#[cfg(test)]
mod tests {
    use paddlebench_netem::Probability;

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn fault(loss: f64, counters: Counters) -> Option<String> {
        let link = Link { loss: Probability::new(loss).unwrap(), ..Link::default() };
        let (window, whole) = (Some(counters), Some(counters));
        let (from, to) = (HostId(0), HostId(1));
        LinkRecord { from, to, link, path_delay_ms: 0.0, delay: None, window, whole }.fault()
    }

    #[test]
    fn loss_must_be_plausible_for_its_sample() {
        for (loss, lost, ok) in [
            (0.1, 100, true),
            (0.1, 130, true),
            (0.1, 0, false),
            (0.1, 200, false),
            (0.001, 0, true),
            (0.0, 0, true),
            (0.0, 1, false),
            (1.0, 1000, true),
            (1.0, 999, false),
        ] {
            let counters = Counters { offered: 1000, lost, ..Counters::default() };
            assert_eq!(fault(loss, counters).is_none(), ok, "{lost} lost at {loss}");
        }
    }

    #[test]
    fn bottleneck_drops_are_a_result_but_overflow_and_bypass_are_faults() {
        let some = Counters { offered: 100, ..Counters::default() };
        assert_eq!(fault(0.0, Counters { queue_drops: 50, ..some }), None);
        assert!(fault(0.0, Counters { overflow: 1, ..some }).unwrap().contains("overflowed"));
        assert!(fault(0.0, Counters::default()).unwrap().contains("bypassed"));
    }

    #[test]
    fn a_true_link_raises_no_alarm_and_a_wrong_one_does() {
        let link = Link { delay: 40 * MS, jitter: 4 * MS, ..Link::default() };
        let model = DelayCheck::of_model(&link, 21, 4 * MS, 51);
        let holds = |link: Link, seed| {
            let mut delays = link.simulate(21, 4 * MS, 51, seed);
            delays.sort();
            DelayCheck { measured_ms: Some(units::millis(delays[10])), ..model }.holds()
        };
        assert!((1000..21_000).all(|seed| holds(link, seed)));
        assert!((0..1000).all(|seed| !holds(Link { delay: 30 * MS, ..link }, seed)));
    }
}
