//! Metrics: the measured columns of `summary.csv`, which budgets name.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use Merge::{Max, Min, Sum, WeightedBy};
use Unit::Count;

use crate::{Diagnostic, METRICS, Series, Statistic, units};

const CUSTOM: &str = "custom_";

/// A measured column of `summary.csv`, which a budget can bound.
#[derive(Debug, PartialEq, Eq)]
pub struct Metric {
    /// The column's name.
    pub column: &'static str,
    /// The unit of its values.
    pub unit: Unit,
    /// How the values of several repeats become one.
    pub merge: Merge,
}

/// The unit of a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Milliseconds.
    Millis,
    /// A fraction from 0 to 1.
    Share,
    /// A number of things.
    Count,
    /// Kilobits per second.
    Kbps,
    /// Pixels of the game's field.
    Pixels,
    /// A custom metric, in whatever unit its program uses.
    Number,
}

/// How the values of several repeats become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Their total.
    Sum,
    /// The lowest.
    Min,
    /// The highest.
    Max,
    /// Their mean.
    Mean,
    /// A mean, weighted by another column.
    WeightedBy(&'static str),
    /// A statistic of the merged histograms.
    Histogram(Series, Statistic),
    /// The statistic of each receiver's merged histogram, and then the highest of those.
    WorstPlayer(Statistic),
}

const fn metric(column: &'static str, unit: Unit, merge: Merge) -> Metric {
    Metric { column, unit, merge }
}

impl Metric {
    /// Looks a metric up by its column's name, with or without the unit suffix.
    pub fn named(text: &str) -> Result<&'static Self, Diagnostic> {
        let is_it = |metric: &&Self| {
            units::keyword("metric", text, &[metric.column, metric.name()]).is_ok()
        };
        METRICS
            .iter()
            .find(is_it)
            .or_else(|| Self::custom(text))
            .ok_or_else(|| Diagnostic::unknown("metric", text, METRICS.iter().map(Self::name)))
    }

    /// The four metrics of a custom value that a program reports: its count, mean, minimum and
    /// maximum.
    pub fn of_custom(name: &str) -> [&'static Self; 4] {
        let [count, mean, min, max, ..] = Self::all_of_custom(name);
        [count, mean, min, max]
    }

    /// Those four, and then its percentiles.
    #[doc(hidden)]
    pub fn all_of_custom(name: &str) -> [&'static Self; 7] {
        static KNOWN: Mutex<BTreeMap<String, &[Metric; 7]>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let metrics = *known.entry(name.to_owned()).or_insert_with(|| {
            let column = |suffix: &str| &*format!("{CUSTOM}{name}_{suffix}").leak();
            let count = column("count");
            // `Merge` cannot say that a percentile comes from the samples in `custom.csv`.
            let [mean, p50, p90, p99] = ["mean", "p50", "p90", "p99"]
                .map(|it| metric(column(it), Unit::Number, WeightedBy(count)));
            let (min, max) = (
                metric(column("min"), Unit::Number, Min),
                metric(column("max"), Unit::Number, Max),
            );
            Box::leak(Box::new([metric(count, Count, Sum), mean, min, max, p50, p90, p99]))
        });
        metrics.each_ref()
    }

    /// For a percentile of a custom metric: that metric's name, and the percentile in thousandths.
    #[doc(hidden)]
    pub fn custom_percentile(&self) -> Option<(&'static str, u32)> {
        let percent: u32 = self.column.rsplit_once("_p")?.1.parse().ok()?;
        Some((Self::custom_name(self.column)?, 10 * percent))
    }

    /// The name of the custom metric that a column belongs to, if it belongs to one.
    pub fn custom_name(column: &str) -> Option<&str> {
        let (name, _) = column.strip_prefix(CUSTOM)?.rsplit_once('_')?;
        Self::check_custom_name(name).ok().map(|()| name)
    }

    /// Checks that a program's custom metric has a name that a column can hold.
    pub fn check_custom_name(name: &str) -> Result<(), Diagnostic> {
        let fits = (1..=60).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        fits.then_some(()).ok_or_else(|| {
            Diagnostic::new("this cannot name a number", "use 1 to 60 letters, digits and `_`")
        })
    }

    fn custom(column: &str) -> Option<&'static Self> {
        Self::all_of_custom(Self::custom_name(column)?)
            .into_iter()
            .find(|metric| metric.column == column)
    }

    /// The column's name without its unit suffix.
    pub fn name(&self) -> &'static str {
        self.column.trim_end_matches("_ms").trim_end_matches("_kbps").trim_end_matches("_px")
    }
}
