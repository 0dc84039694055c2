//! From measured delays to the percentiles of a [`crate::DelayTable`].

use std::time::Duration;

use statrs::distribution::{Beta, ContinuousCDF};

use crate::{DelayTable, Link, Probability};

/// A distribution is handled as this many equally likely values.
const VALUES: usize = 200;
const DECONVOLUTION_STEPS: usize = 40;

/// Measured delays in seconds, in ascending order.
#[derive(Clone, Debug)]
pub struct DelaySamples(Vec<f64>);

impl DelaySamples {
    /// `None` if there are no delays.
    pub fn new(delays: &[Duration]) -> Option<Self> {
        let mut seconds = Vec::from_iter(delays.iter().map(Duration::as_secs_f64));
        seconds.sort_by(f64::total_cmp);
        (!seconds.is_empty()).then_some(Self(seconds))
    }

    /// Delays that have these statistics, from the beta distribution: it has exactly these four
    /// parameters.
    pub fn of_statistics([least, mean, most, deviation]: [Duration; 4]) -> Self {
        let [least, mean, most, deviation] =
            [least, mean, most, deviation].map(|time| time.as_secs_f64());
        let (at, variance) =
            ((mean - least) / (most - least), (deviation / (most - least)).powi(2));
        // Rounded figures can have more variance than their range allows.
        let weight = (at * (1.0 - at) / variance - 1.0).clamp(0.5, 1e4);
        let Ok(beta) = Beta::new(at * weight, (1.0 - at) * weight) else { return Self(vec![mean]) };
        let mut values = vec![least];
        for value in 1..VALUES {
            let (share, mut low, mut high) = (value as f64 / VALUES as f64, 0.0, 1.0);
            // statrs's own inverse panics or hangs for extreme parameters.
            for _ in 0..24 {
                let middle = (low + high) / 2.0;
                *(if beta.cdf(middle) < share { &mut low } else { &mut high }) = middle;
            }
            values.push(least + (most - least) * low);
        }
        values.push(most);
        Self(values)
    }

    /// The delay that this share of the samples is under.
    pub fn quantile(&self, share: f64) -> Duration {
        Duration::from_secs_f64(self.seconds_at(share))
    }

    /// The delays of one direction, such that two independent draws add up to these round trips.
    /// Halving each round trip would not do: a spike would come twice as often, at half its height.
    pub fn one_way(&self) -> Self {
        let count = VALUES.min(4 * self.0.len());
        let floor = self.0[0] / 2.0;
        let share = |rank: usize, of: usize| (rank as f64 + 0.5) / of as f64;
        let mut values =
            Vec::from_iter((0..count).map(|at| self.seconds_at(share(at, count)) / 2.0));
        let mut pairs = Vec::from_iter((0..count).flat_map(|a| (0..=a).map(move |b| (0.0, a, b))));
        // Gradient descent on the distance between the quantiles of all sums and the measured ones.
        for _ in 0..DECONVOLUTION_STEPS {
            for (sum, a, b) in &mut pairs {
                *sum = values[*a] + values[*b];
            }
            pairs.sort_by(|one, other| one.0.total_cmp(&other.0));
            for (rank, &(sum, a, b)) in pairs.iter().enumerate() {
                let step = (self.seconds_at(share(rank, pairs.len())) - sum) / (2 * count) as f64;
                values[a] += step;
                values[b] += step;
            }
            for value in &mut values {
                *value = value.max(floor);
            }
        }
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    /// `link` with these delays in place of its own.
    pub fn applied_to(&self, link: Link) -> Link {
        let steady = Link { delay: self.quantile(0.5), ..Link::default() };
        let Link { delay, jitter, distribution, .. } =
            self.table().as_ref().map_or(steady, DelayTable::link);
        Link { delay, jitter, distribution, ..link }
    }

    /// Their distribution to the microsecond, or `None` if they do not vary.
    fn table(&self) -> Option<DelayTable> {
        let per_mille =
            [0, 10].into_iter().chain((50..=950).step_by(50)).chain([980, 990, 995, 1000]);
        let mut percentiles = Vec::new();
        for share in per_mille.map(|it| f64::from(it) / 1e3) {
            let delay = Duration::from_micros((self.seconds_at(share) * 1e6 - 1e-3).ceil() as u64);
            percentiles.push((Probability::new(share)?, delay.min(DelayTable::LONGEST)));
        }
        percentiles.try_into().ok()
    }

    fn seconds_at(&self, share: f64) -> f64 {
        self.0[((share * self.0.len() as f64) as usize).min(self.0.len() - 1)]
    }
}
