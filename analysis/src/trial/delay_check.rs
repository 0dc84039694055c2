use std::time::Duration;

use paddlebench_model::Route;
use paddlebench_scenario::units;
use statrs::statistics::{Data, Median, Statistics};

/// Standard deviations of sampling noise that are allowed: one false alarm in a million links.
const DEVIATIONS: f64 = 5.0;
const MODEL_RUNS: u64 = 200;

/// The delay that shaping added to a stream of probes, beside what the model gives that stream.
#[derive(Clone, Copy, Debug)]
pub struct DelayCheck {
    /// What shaping added to the probes' median. `None` if no probe arrived.
    pub measured_ms: Option<f64>,
    /// What the link model predicts.
    pub expected_ms: f64,
    /// How far apart the two may be.
    pub tolerance_ms: f64,
}

impl DelayCheck {
    /// Predicts the median of `count` probes by running the link model, since in-order delivery and
    /// a bottleneck make it depend on the probes' rate. `sharers` such streams cross each access
    /// link.
    pub fn of_model(
        route: &Route,
        sharers: u32,
        count: u32,
        spacing: Duration,
        size: usize,
    ) -> Self {
        let stages = route
            .stages()
            .map(|link| link.lossless().during(None))
            .into_iter()
            .zip([sharers, 1, sharers]);
        let stages = Vec::from_iter(stages.filter(|(link, _)| link.is_shaped()));
        let median = |seed: u64| {
            let mut totals = vec![0.0; count as usize];
            for (salt, (link, streams)) in (0..).zip(&stages) {
                let seed = seed + salt * MODEL_RUNS;
                let delays = link.simulate(count * streams, spacing / *streams, size, seed);
                let ours = delays.into_iter().step_by(*streams as usize);
                for (total, delay) in totals.iter_mut().zip(ours) {
                    *total += units::millis(delay);
                }
            }
            Data::new(totals).median()
        };
        let is_steady = stages.iter().all(|(link, _)| link.jitter.is_zero());
        let medians: Vec<f64> = (0..if is_steady { 2 } else { MODEL_RUNS }).map(median).collect();
        // The stages are modelled separately, and other streams' packets may arrive together.
        let bunching =
            stages.iter().filter(|_| route.uplink.is_shaped() || route.downlink.is_shaped());
        let bunching =
            bunching.map(|(link, streams)| link.jitter + link.sending_time(size) * (streams - 1));
        Self {
            measured_ms: None,
            expected_ms: medians.iter().mean(),
            tolerance_ms: DEVIATIONS * medians.iter().std_dev() + units::millis(bunching.sum()),
        }
    }

    /// Whether the measured delay is within the tolerance.
    pub fn holds(&self) -> bool {
        self.measured_ms.is_some_and(|ms| (ms - self.expected_ms).abs() <= self.tolerance_ms)
    }
}

#[cfg(test)]
mod tests {
    use paddlebench_model::Link;

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn a_true_link_raises_no_alarm_and_a_wrong_one_does() {
        let link = Link { delay: 40 * MS, jitter: 4 * MS, ..Link::default() };
        let model =
            DelayCheck::of_model(&Route { path: link, ..Route::default() }, 1, 21, 4 * MS, 51);
        let holds = |link: Link, seed| {
            let mut delays = link.simulate(21, 4 * MS, 51, seed);
            delays.sort();
            DelayCheck { measured_ms: Some(units::millis(delays[10])), ..model }.holds()
        };
        assert!((1000..21_000).all(|seed| holds(link, seed)));
        assert!((0..1000).all(|seed| !holds(Link { delay: 30 * MS, ..link }, seed)));
    }
}
