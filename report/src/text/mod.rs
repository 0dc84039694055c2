//! Results as sentences and tables, for the terminal, the report and Markdown.

pub(crate) mod answers;
mod breakdowns;
pub(crate) mod explanation;
pub(crate) mod headline;
mod judgement;
pub(crate) mod network;
pub mod overview;
pub(crate) mod shortfall;
pub(crate) mod stretches;
mod warnings;

use paddlebench_model::{Metric, Series, Statistic, Unit};
use paddlebench_results::{Cell, Span};
use paddlebench_scenario::units;

/// What can be said as a phrase.
pub(crate) trait Describe {
    fn describe(&self) -> String;
}

/// How a column is aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// For text.
    Left,
    /// For numbers.
    Right,
}

/// Text in rows and columns, for a terminal, a page or Markdown.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Each column's title and alignment.
    pub columns: Vec<(String, Align)>,
    /// The cells, row by row.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// An empty table. Its first `labels` columns hold text, and the rest numbers.
    pub fn new(titles: &[&str], labels: usize) -> Self {
        let align = |index| if index < labels { Align::Left } else { Align::Right };
        let columns =
            titles.iter().enumerate().map(|(index, title)| (title.to_string(), align(index)));
        Self { columns: columns.collect(), rows: Vec::new() }
    }

    /// The same table with only the columns that hold something.
    pub fn without_empty_columns(&self) -> Self {
        let holds_something =
            |at: usize| at == 0 || self.rows.iter().any(|row| !["", "-"].contains(&&row[at][..]));
        let kept = Vec::from_iter((0..self.columns.len()).filter(|at| holds_something(*at)));
        Self {
            columns: kept.iter().map(|at| self.columns[*at].clone()).collect(),
            rows: self
                .rows
                .iter()
                .map(|row| kept.iter().map(|at| row[*at].clone()).collect())
                .collect(),
        }
    }
}

/// Formats a value with its unit, to the three significant digits that histograms keep.
pub fn figure(value: Option<f64>, unit: Unit) -> String {
    // The factor keeps 9.999 from being shown as 10.00.
    let digits = |value: f64| {
        let places = if value == 0.0 { 0.0 } else { 2.0 - (value.abs() * 1.0005).log10().floor() };
        format!("{value:.*}", places.clamp(0.0, 4.0) as usize)
    };
    match (value, unit) {
        (None, _) => "-".to_owned(),
        (Some(value), _) if value.is_infinite() => if value < 0.0 { "-∞" } else { "∞" }.to_owned(),
        (Some(value), Unit::Millis) => digits(value) + " ms",
        (Some(value), Unit::Share) => digits(value * 100.0) + "%",
        (Some(value), Unit::Count) => units::decimal(value, 1),
        (Some(value), Unit::Number) => digits(value),
        (Some(value), Unit::Cores) => format!("{:.3} cores", (value * 1e3).round() / 1e3 + 0.0),
        (Some(value), Unit::Megabytes) => digits(value) + " MB",
        (Some(value), Unit::Pixels) => digits(value) + " px",
        (Some(value), Unit::Kbps) => digits(value) + " kbit/s",
    }
}

/// A value that may be known only within bounds, or not at all.
pub(crate) fn span(span: Option<Span>, unit: Unit) -> String {
    match span {
        Some(Span { low, high }) if low == high || high.is_finite() => {
            range([low, high].into_iter(), unit)
        }
        Some(Span { low, .. }) if low > 0.0 => format!("≥ {}", figure(Some(low), unit)),
        Some(_) => "?".to_owned(),
        None => figure(None, unit),
    }
}

/// A percentile of a cell's series, on its worst edge.
pub(crate) fn percentile(cell: &Cell, series: Series, per_mille: u32) -> Option<Span> {
    cell.span(Metric::of_series(series, Statistic::PerMille(per_mille)))
}

pub(crate) fn series_name(series: Series) -> &'static str {
    match series {
        Series::Latency => "latency",
        Series::Own => "own latency",
        Series::RoundTrip => "round trip",
        Series::Response => "response time",
        Series::Call => "call time",
        Series::PacketDelay => "packet delay",
        Series::PacketGap => "packet gap",
    }
}

/// An expected time, rounded up.
pub fn rough_time(time: std::time::Duration) -> String {
    match time.as_secs_f64().ceil() as u64 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds.div_ceil(60)),
        seconds => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}

/// A signed difference, with its uncertainty where there is one.
pub(crate) fn change(by: f64, radius: Option<f64>, unit: Unit) -> String {
    if by.is_nan() {
        return figure(None, unit);
    }
    // An interval is shown with two significant digits.
    let rough = |radius: f64| {
        let radius = if unit == Unit::Share { radius * 100.0 } else { radius };
        units::decimal(radius, (1.0 - radius.max(1e-3).log10().floor()).max(0.0) as usize)
    };
    let spread = radius.map(|radius| format!(" ± {}", rough(radius))).unwrap_or_default();
    format!("{}{}{spread}", if by >= 0.0 { "+" } else { "" }, figure(Some(by), unit))
}

/// The least to the greatest, or one figure if they read the same.
pub(crate) fn range(values: impl Iterator<Item = f64> + Clone, unit: Unit) -> String {
    match [f64::min, f64::max].map(|pick| figure(values.clone().reduce(pick), unit)) {
        [least, greatest] if least == greatest => least,
        [least, greatest] => format!("{least} to {greatest}"),
    }
}
