//! Metrics: the measured columns of `summary.csv`, which budgets name.

mod basis;
mod built_in;
mod column;
mod series;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

pub use self::basis::{Basis, Counted, Kind};
pub use self::built_in::{METRIC_COLUMNS, METRICS, constants as metric_columns};
pub use self::column::Column;
pub use self::series::{Counts, Doubt, Series};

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
    /// CPU seconds per second.
    Cores,
    /// Millions of bytes.
    #[strum(serialize = "MB")]
    Megabytes,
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
            Self::Cores => "cores",
            Self::Megabytes => "MB",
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
    /// A statistic of a custom metric's merged samples.
    Custom(Statistic),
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

impl Statistic {
    /// Those that every series and custom metric has, each with the end of its columns' names.
    pub const ALL: [(&str, Self); 8] = [
        ("mean", Self::Mean),
        ("min", Self::Min),
        ("max", Self::PerMille(1000)),
        ("p50", Self::PerMille(500)),
        ("p90", Self::PerMille(900)),
        ("p99", Self::PerMille(990)),
        ("p95", Self::PerMille(950)),
        ("p999", Self::PerMille(999)),
    ];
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

    /// The metric that is this statistic of a series.
    pub fn of_series(series: Series, statistic: Statistic) -> &'static Self {
        METRICS
            .iter()
            .find(|it| it.merge == Merge::Histogram(series, statistic))
            .expect("a series has every statistic")
    }

    /// The metrics of a custom value that a program reports: its count, and then [`Statistic::ALL`].
    pub fn of_custom(name: &str) -> [&'static Self; 9] {
        static KNOWN: Mutex<BTreeMap<String, &[Metric]>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let metrics = *known.entry(name.to_owned()).or_insert_with(|| {
            let metric = |suffix: &str, unit, merge| Self {
                column: format!("{CUSTOM}{name}_{suffix}").leak(),
                unit,
                merge,
            };
            let statistics =
                Statistic::ALL.map(|(suffix, it)| metric(suffix, Unit::Number, Merge::Custom(it)));
            Vec::from_iter([metric("count", Unit::Count, Merge::Sum)].into_iter().chain(statistics))
                .leak()
        });
        std::array::from_fn(|at| &metrics[at])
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
        let suffixes = ["_ms", "_kbps", "_px", "_mb"];
        suffixes.into_iter().find_map(|it| self.column.strip_suffix(it)).unwrap_or(self.column)
    }
}
