//! A delay distribution that is given by its percentiles, as a lookup table like those of
//! [`Jitter`].

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;

use super::dwell;
use super::jitter::{self, SCALE};
use crate::{Jitter, Link, Probability};

/// Shares of packets from 0 to 1, each with the delay that they stay under.
pub type Percentiles = Vec<(Probability, Duration)>;

/// A distribution that is linear between its percentiles. As with netem's tables, a link's `delay`
/// shifts it and its `jitter` scales it.
///
/// Each is made once and kept for the life of the process, so that a [`Link`] can be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Percentiles", into = "Percentiles")]
pub struct DelayTable(&'static Table);

#[derive(Debug, Eq)]
struct Table {
    percentiles: Percentiles,
    mean: Duration,
    deviation: Duration,
    /// netem's jitter parameter at that deviation.
    parameter: Duration,
    entries: Vec<i16>,
    dwell: Duration,
}

// All else follows from the percentiles.
impl Ord for Table {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.percentiles.cmp(&other.percentiles)
    }
}

impl PartialOrd for Table {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl DelayTable {
    /// The longest delay that netem can draw from a table.
    pub const LONGEST: Duration = Duration::from_millis(7900);

    /// The percentiles that it was made from.
    pub fn percentiles(&self) -> &Percentiles {
        &self.0.percentiles
    }

    /// The link whose delays are those of the percentiles, at any packet rate.
    pub fn link(&self) -> Link {
        let Table { mean, deviation, dwell, .. } = *self.0;
        Link {
            delay: mean,
            jitter: deviation,
            distribution: Jitter::Percentiles(*self),
            dwell,
            ..Link::default()
        }
    }

    /// netem's jitter parameter for this standard deviation, and the table that it multiplies.
    pub(super) fn scaled_to(self, jitter: Duration) -> (Duration, &'static [i16]) {
        let scaled = self.0.parameter.as_nanos() * jitter.as_nanos();
        (Duration::from_nanos((scaled / self.0.deviation.as_nanos()) as u64), &self.0.entries)
    }
}

impl TryFrom<Percentiles> for DelayTable {
    type Error = &'static str;

    fn try_from(percentiles: Percentiles) -> Result<Self, Self::Error> {
        let [(Probability::NEVER, least), .., (Probability::CERTAIN, most)] = percentiles[..]
        else {
            return Err("the percentiles need both `min` and `max`");
        };
        if percentiles.windows(2).any(|two| two[0].0 >= two[1].0 || two[0].1 > two[1].1) {
            return Err("each percentile must be given once, and be no lower than the one before");
        }
        if most < least + Duration::from_micros(1) || most > Self::LONGEST {
            return Err("`max` must be above `min`, and at most 7.9s");
        }
        static KNOWN: Mutex<BTreeMap<Percentiles, &Table>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let table = known
            .entry(percentiles)
            .or_insert_with_key(|it| Box::leak(Table::of(it.clone()).into()));
        Ok(Self(table))
    }
}

impl Table {
    fn of(percentiles: Percentiles) -> Self {
        let (least, most) = (percentiles[0].1, percentiles[percentiles.len() - 1].1);
        let delays = jitter::quantiles(|share| {
            let above = percentiles.partition_point(|(at, _)| at.fraction() < share);
            let [(from, low), (to, high)] = [percentiles[above - 1], percentiles[above]]
                .map(|(at, delay)| (at.fraction(), delay.as_secs_f64()));
            low + (high - low) * (share - from) / (to - from)
        });
        let mean = delays.iter().mean();
        let reach = (mean - least.as_secs_f64()).max(most.as_secs_f64() - mean);
        let unit = reach / f64::from(i16::MAX);
        Self {
            mean: Duration::from_secs_f64(mean),
            deviation: Duration::from_secs_f64(delays.iter().population_std_dev().max(1e-9)),
            parameter: Duration::from_secs_f64(unit * SCALE as f64),
            dwell: dwell::shortest_faithful(&delays),
            // Rounded up, so that no draw is under the minimum.
            entries: delays.iter().map(|delay| ((delay - mean) / unit).ceil() as i16).collect(),
            percentiles,
        }
    }
}

impl From<DelayTable> for Percentiles {
    fn from(table: DelayTable) -> Self {
        table.percentiles().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_percentiles_and_never_go_under_the_minimum() {
        let given = [(0.0, 10), (0.5, 11), (0.9, 20), (0.99, 300), (1.0, 2000)];
        let percentile = |(at, ms)| (Probability::new(at).unwrap(), Duration::from_millis(ms));
        let table = DelayTable::try_from(given.map(percentile).to_vec()).unwrap();
        let link = table.link();
        let mut delays = link.simulate(100_000, Duration::from_secs(3), 0, 1);
        delays.sort();
        assert!(delays[0] >= Duration::from_millis(10) && delays[0] == link.shortest_delay());
        assert!(delays[99_999] <= link.longest_delay());
        for (share, ms) in &given[1..4] {
            let under = delays.partition_point(|delay| delay.as_secs_f64() * 1e3 < *ms as f64);
            assert!(
                (under as f64 / 1e5 - share).abs() < 0.03 * (1.0 - share) + 0.003,
                "{ms} ms: {under}"
            );
        }
    }
}
