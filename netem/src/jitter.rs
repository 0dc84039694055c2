//! The jitter distribution, as the table that netem takes. Both shapers draw from it.

use std::sync::LazyLock;

use statrs::distribution::{ContinuousCDF, Normal};

/// Entries are in units of the standard deviation over this, so tails stop at four.
pub(crate) const SCALE: i64 = 8192;
const ENTRIES: u32 = 4096;

pub(crate) static NORMAL: LazyLock<Vec<i16>> = LazyLock::new(|| {
    let quantile = |entry| (f64::from(entry) + 0.5) / f64::from(ENTRIES);
    let deviations = (0..ENTRIES).map(|entry| Normal::standard().inverse_cdf(quantile(entry)));
    deviations.map(|deviation| (deviation * SCALE as f64).round() as i16).collect()
});
