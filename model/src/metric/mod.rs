//! Metrics: the measured columns of `summary.csv`, which budgets name.

mod built_in;
mod column;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use Merge::{Max, Min, Sum, WeightedBy};
use Unit::Count;

pub use self::built_in::{METRIC_COLUMNS, METRICS, constants as metric_columns};
pub use self::column::Column;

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

/// The unit of a metric. Its name is the one in `metrics.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Unit {
    /// Milliseconds.
    #[strum(serialize = "ms")]
    Millis,
    /// A fraction from 0 to 1.
    Share,
    /// A number of things.
    Count,
    /// Kilobits per second.
    #[strum(serialize = "kbit/s")]
    Kbps,
    /// Pixels of the game's field.
    #[strum(serialize = "px")]
    Pixels,
    /// A custom metric, in whatever unit its program uses.
    Number,
}

impl Unit {
    /// Its name on an axis or in an export.
    pub fn name(self) -> &'static str {
        match self {
            Self::Millis => "ms",
            Self::Share => "fraction",
            Self::Count => "count",
            Self::Kbps => "kbit/s",
            Self::Pixels => "px",
            Self::Number => "value",
        }
    }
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
    /// This percentile, in thousandths, of a custom metric's merged samples.
    CustomPercentile(u32),
}

/// A kind of time. Each has a histogram of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumCount)]
pub enum Series {
    /// Until another player delivers an input.
    Latency,
    /// Until an input's own player delivers it.
    Own,
    /// Until an input's echo or confirmation is back at its sender.
    RoundTrip,
    /// From a TCP request to its reply.
    Response,
    /// From when a call was due until it exited.
    Call,
}

impl Series {
    /// The columns of its median and its p99.
    pub fn percentiles(self) -> [Column<f64>; 2] {
        use metric_columns::*;
        match self {
            Self::Latency => [LATENCY_P50_MS, LATENCY_P99_MS],
            Self::Own => [SELF_LATENCY_P50_MS, SELF_LATENCY_P99_MS],
            Self::RoundTrip => [ROUND_TRIP_P50_MS, ROUND_TRIP_P99_MS],
            Self::Response => [RESPONSE_P50_MS, RESPONSE_P99_MS],
            Self::Call => [CALL_P50_MS, CALL_P99_MS],
        }
    }
}

/// One figure that is taken from a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// The lowest sample.
    Min,
    /// The arithmetic mean.
    Mean,
    /// A percentile; 1000 is the maximum.
    PerMille(u32),
}

const fn metric(column: &'static str, unit: Unit, merge: Merge) -> Metric {
    Metric { column, unit, merge }
}

impl Metric {
    /// The metric in the column with this name.
    pub fn of_column(column: &str) -> Option<&'static Self> {
        let custom = Self::custom_name(column).map(Self::of_custom).into_iter().flatten();
        METRICS.iter().chain(custom).find(|metric| metric.column == column)
    }

    /// The histogram and the statistic that it comes from, if it comes from one.
    pub fn statistic(&self) -> Option<(Series, Statistic)> {
        match self.merge {
            Merge::Histogram(series, statistic) => Some((series, statistic)),
            Merge::WorstPlayer(statistic) => Some((Series::Latency, statistic)),
            _ => None,
        }
    }

    /// The series that it is a statistic of.
    pub fn series(&self) -> Option<Series> {
        self.statistic().map(|(series, _)| series)
    }

    /// The metrics of a custom value that a program reports: its count, mean, minimum and maximum,
    /// and then its percentiles.
    pub fn of_custom(name: &str) -> [&'static Self; 7] {
        static KNOWN: Mutex<BTreeMap<String, &[Metric; 7]>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let metrics = *known.entry(name.to_owned()).or_insert_with(|| {
            let column = |suffix: &str| &*format!("{CUSTOM}{name}_{suffix}").leak();
            let count = column("count");
            let mean = metric(column("mean"), Unit::Number, WeightedBy(count));
            let [p50, p90, p99] = [50, 90, 99].map(|percent| {
                metric(
                    column(&format!("p{percent}")),
                    Unit::Number,
                    Merge::CustomPercentile(10 * percent),
                )
            });
            let (min, max) = (
                metric(column("min"), Unit::Number, Min),
                metric(column("max"), Unit::Number, Max),
            );
            Box::leak(Box::new([metric(count, Count, Sum), mean, min, max, p50, p90, p99]))
        });
        metrics.each_ref()
    }

    /// For a percentile of a custom metric: that metric's name, and the percentile in thousandths.
    pub fn custom_percentile(&self) -> Option<(&'static str, u32)> {
        let Merge::CustomPercentile(share) = self.merge else { return None };
        Some((Self::custom_name(self.column)?, share))
    }

    /// The name of the custom metric that a column belongs to, if it belongs to one.
    pub fn custom_name(column: &str) -> Option<&str> {
        let (name, _) = column.strip_prefix(CUSTOM)?.rsplit_once('_')?;
        Self::is_custom_name(name).then_some(name)
    }

    /// Whether a column can hold a custom metric of this name.
    pub fn is_custom_name(name: &str) -> bool {
        (1..=60).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// The column's name without its unit suffix.
    pub fn name(&self) -> &'static str {
        self.column.trim_end_matches("_ms").trim_end_matches("_kbps").trim_end_matches("_px")
    }
}
