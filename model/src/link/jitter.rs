//! Jitter distributions, as the lookup tables that netem takes. Both shapers and the simulator draw
//! from them.

use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::Statistics;
use strum::{EnumString, IntoStaticStr};

use crate::DelayTable;

/// netem divides a table entry by this, and multiplies it by its jitter parameter.
pub(crate) const SCALE: i64 = 8192;
/// A table's entries reach this many times the jitter parameter.
pub(super) const REACH: u32 = 4;
pub(super) const ENTRIES: u32 = 4096;
/// The smallest whole shape parameter for which the standard deviation is finite.
const PARETO_SHAPE: f64 = 3.0;

/// The distribution of a link's delay. Each has the link's `delay` as its mean, and its `jitter` as
/// its standard deviation.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Jitter {
    /// The normal distribution.
    #[default]
    Normal,
    /// The uniform distribution.
    Uniform,
    /// A Pareto distribution, which has a long tail.
    Pareto,
    /// A distribution that is given by its percentiles.
    #[strum(disabled)]
    Percentiles(DelayTable),
}

impl Jitter {
    /// The distributions that a scenario can give by name.
    pub const NAMED: [Self; 3] = [Self::Normal, Self::Uniform, Self::Pareto];

    /// What it is called.
    pub fn name(self) -> &'static str {
        if self.percentiles().is_some() { "percentiles" } else { self.into() }
    }

    /// Its table, if it is given by its percentiles.
    pub fn percentiles(self) -> Option<DelayTable> {
        if let Self::Percentiles(table) = self { Some(table) } else { None }
    }

    /// netem's jitter parameter, in standard deviations. A long tail needs a larger one.
    fn spread(self) -> u32 {
        if self == Self::Pareto { 4 } else { 1 }
    }

    /// The highest jitter that netem can be given, since it holds nanoseconds in 31 bits.
    pub fn max_jitter(self) -> Duration {
        Duration::from_secs(2) / self.spread()
    }

    /// netem's jitter parameter for this standard deviation, and the table that it multiplies.
    pub(super) fn scaled_to(self, jitter: Duration) -> (Duration, &'static [i16]) {
        static NORMAL: LazyLock<Vec<i16>> = LazyLock::new(|| {
            entries(Jitter::Normal, quantiles(|at| Normal::standard().inverse_cdf(at)))
        });
        static UNIFORM: LazyLock<Vec<i16>> =
            LazyLock::new(|| entries(Jitter::Uniform, quantiles(|at| (at - 0.5) * 12f64.sqrt())));
        static PARETO: LazyLock<Vec<i16>> = LazyLock::new(|| entries(Jitter::Pareto, pareto()));
        let table = match self {
            Self::Normal => &NORMAL,
            Self::Uniform => &UNIFORM,
            Self::Pareto => &PARETO,
            Self::Percentiles(table) => return table.scaled_to(jitter),
        };
        (jitter * self.spread(), table)
    }
}

/// The delay that one table entry gives, with netem's jitter parameter.
pub(crate) fn shifted(delay: Duration, parameter: Duration, entry: i16) -> Duration {
    let shift = parameter.as_nanos() as i64 * i64::from(entry) / SCALE;
    Duration::from_nanos((delay.as_nanos() as u64).saturating_add_signed(shift))
}

pub(crate) fn quantiles(inverse: impl Fn(f64) -> f64) -> Vec<f64> {
    (0..ENTRIES).map(|entry| inverse((f64::from(entry) + 0.5) / f64::from(ENTRIES))).collect()
}

/// Truncating the tail changes the mean and the deviation, so the values are standardised
/// repeatedly.
fn pareto() -> Vec<f64> {
    let mut values = quantiles(|at| (1.0 - at).powf(-1.0 / PARETO_SHAPE));
    for _ in 0..8 {
        let (mean, deviation) = (values.iter().mean(), values.iter().std_dev());
        let standard = |value: &f64| {
            ((value - mean) / deviation).min((REACH * Jitter::Pareto.spread()).into())
        };
        values = values.iter().map(standard).collect();
    }
    values
}

fn entries(jitter: Jitter, deviations: Vec<f64>) -> Vec<i16> {
    let unit = SCALE as f64 / f64::from(jitter.spread());
    deviations.into_iter().map(|deviation| (deviation * unit).round() as i16).collect()
}
