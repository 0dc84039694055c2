use std::time::Duration;

use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2Serializer};
use paddlebench_scenario::Statistic;
use serde::de::Error as _;

/// Nanoseconds that are told apart. It gives three digits from 16 µs up.
const RESOLUTION: u64 = 16;
const DIGITS: u8 = 3;

/// An HDR histogram of durations, which grows to hold any of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribution(Histogram<u32>);

impl Default for Distribution {
    fn default() -> Self {
        let mut histogram = Histogram::new_with_bounds(RESOLUTION, 2 * RESOLUTION, DIGITS)
            .expect("the bounds are constant");
        histogram.auto(true);
        Self(histogram)
    }
}

impl Distribution {
    pub fn record(&mut self, time: Duration) {
        let nanos = time.as_nanos().min(1 << 60) as u64;
        self.0.record(nanos).expect("the histogram grows");
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the histogram grows");
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// In milliseconds; `None` with no samples.
    pub fn get(&self, statistic: Statistic) -> Option<f64> {
        match statistic {
            _ if self.0.is_empty() => None,
            Statistic::Min => Some(self.0.min() as f64 / 1e6),
            Statistic::Mean => Some(self.0.mean() / 1e6),
            Statistic::PerMille(share) => {
                self.at_rank((self.count() * u64::from(share)).div_ceil(1000))
            }
        }
    }

    /// The `rank`-th smallest sample, from 1. Ranks are found in integers, because a share times
    /// a count in floating point can land one sample too high.
    pub(crate) fn at_rank(&self, rank: u64) -> Option<f64> {
        let quantile = (rank as f64 - 0.5) / self.count() as f64;
        (1..=self.count()).contains(&rank).then(|| self.0.value_at_quantile(quantile) as f64 / 1e6)
    }

    pub(crate) fn histogram(&self) -> &Histogram<u32> {
        &self.0
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        V2Serializer::new().serialize(&self.0, &mut bytes).expect("a Vec takes any histogram");
        bytes
    }

    /// Reads HdrHistogram's plain or compressed encoding.
    pub(crate) fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut histogram: Histogram<u32> = Deserializer::new().deserialize(&mut bytes).ok()?;
        histogram.auto(true);
        (histogram.low() == RESOLUTION && histogram.sigfig() == DIGITS).then_some(Self(histogram))
    }
}

impl serde::Serialize for Distribution {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.encode())
    }
}

impl<'de> serde::Deserialize<'de> for Distribution {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::decode(<&[u8]>::deserialize(deserializer)?).ok_or(D::Error::custom("bad histogram"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn merged_percentiles_are_those_of_all_samples_to_three_digits(
            parts in prop::collection::vec(prop::collection::vec(20_000..900_000_000_000u64, 1..200), 1..4),
            share in 1..=1000u32,
        ) {
            let mut merged = Distribution::default();
            for samples in &parts {
                let mut part = Distribution::default();
                samples.iter().for_each(|nanos| part.record(Duration::from_nanos(*nanos)));
                merged.merge(&Distribution::decode(&part.encode()).unwrap());
            }
            let mut all = parts.concat();
            all.sort();
            let exact = all[(all.len() * share as usize).div_ceil(1000) - 1] as f64 / 1e6;
            let found = merged.get(Statistic::PerMille(share)).unwrap();
            prop_assert!((exact..=exact * 1.001).contains(&found), "{found} against {exact}");
        }
    }

    #[test]
    fn no_samples_give_no_figure() {
        assert_eq!(Distribution::default().get(Statistic::PerMille(500)), None);
    }
}
