//! From measured delays to the percentiles of a [`crate::DelayTable`].

use std::time::Duration;

use statrs::distribution::{Beta, ContinuousCDF};

use crate::{DelayTable, Link, Probability};

/// A distribution is handled as this many equally likely values.
const VALUES: usize = 400;
const DECONVOLUTION_STEPS: usize = 20;
/// A table's percentiles are chosen among this many, and follow the samples to within this share.
const STEPS: u32 = 1000;
const LINE_TOLERANCE: f64 = 0.02;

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
        // The first guess is right for spikes, where a round trip is as slow as its slower half.
        let guess = |at| self.seconds_at(share(at, count).powi(2)) - self.seconds_at(0.25) / 2.0;
        let mut values = Vec::from_iter((0..count).map(|at| floor.max(guess(at))));
        let mut pairs = Vec::from_iter((0..count).flat_map(|a| (0..=a).map(move |b| (0.0, a, b))));
        // Gradient descent on the distance between the quantiles of all sums and the measured ones. It is
        // relative, or the errors of high spikes would move the usual delays.
        for _ in 0..DECONVOLUTION_STEPS {
            for (sum, a, b) in &mut pairs {
                *sum = values[*a] + values[*b];
            }
            pairs.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
            let mut errors = vec![(0.0, 0.0); count];
            for (rank, &(sum, a, b)) in pairs.iter().enumerate() {
                let measured = self.seconds_at(share(rank, pairs.len()));
                let weight = (measured.max(sum) + 1e-4).powi(-2);
                for at in [a, b] {
                    errors[at] = (errors[at].0 + weight * (measured - sum), errors[at].1 + weight);
                }
            }
            for (value, (error, weight)) in values.iter_mut().zip(errors) {
                *value = (*value + error / weight / 2.0).max(floor);
            }
        }
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    /// These round trips, less a way back that always takes half of the fastest.
    pub fn without_way_back(&self) -> Self {
        Self(self.0.iter().map(|time| time - self.0[0] / 2.0).collect())
    }

    /// `link` with these delays in place of its own.
    pub fn applied_to(&self, link: Link) -> Link {
        let steady = Link { delay: self.quantile(0.5), ..Link::default() };
        let Link { delay, jitter, distribution, dwell, .. } =
            self.table().as_ref().map_or(steady, DelayTable::link);
        Link { delay, jitter, distribution, dwell, ..link }
    }

    /// Their distribution to the microsecond, or `None` if they do not vary. It has percentiles wherever
    /// a straight line would miss, so that it does not fill the gap between usual delays and spikes.
    fn table(&self) -> Option<DelayTable> {
        let at = |step: u32| self.smoothed_at(f64::from(step) / f64::from(STEPS));
        let (mut steps, mut open) =
            (vec![0, STEPS / 2, STEPS], vec![(0, STEPS / 2), (STEPS / 2, STEPS)]);
        while let Some((from, to)) = open.pop() {
            let error = |step: &u32| {
                let line =
                    at(from) + (at(to) - at(from)) * f64::from(step - from) / f64::from(to - from);
                (line - at(*step)).abs() / (at(*step) + 1e-3)
            };
            let worst = (from + 1..to).max_by(|a, b| error(a).total_cmp(&error(b)));
            if let Some(step) = worst.filter(|step| error(step) > LINE_TOLERANCE) {
                steps.push(step);
                open.extend([(from, step), (step, to)]);
            }
        }
        steps.sort();
        let percentile = |step: u32| {
            let delay = Duration::from_micros((at(step) * 1e6 - 1e-3).ceil() as u64);
            Some((
                Probability::new(f64::from(step) / f64::from(STEPS))?,
                delay.min(DelayTable::LONGEST),
            ))
        };
        steps.into_iter().map(percentile).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// Like [`Self::seconds_at`], with a slope in place of each small step between two samples.
    fn smoothed_at(&self, share: f64) -> f64 {
        let (count, last) = (self.0.len() as f64, self.0.len() - 1);
        let rank = (share * count - 0.5).max(0.0);
        let [low, high] = [0, 1].map(|next| self.0[(rank as usize + next).min(last)]);
        if high > 1.25 * low { self.seconds_at(share) } else { low + (high - low) * rank.fract() }
    }

    fn seconds_at(&self, share: f64) -> f64 {
        self.0[((share * self.0.len() as f64) as usize).min(self.0.len() - 1)]
    }
}
