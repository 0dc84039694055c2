//! The kinds of time that have histograms, and what each is called.

use paddlebench_scenario::{Column, Merge, Metric, Series, Statistic};

use crate::{Row, column};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timing {
    Latency,
    Own,
    RoundTrip,
    /// From a TCP request to its reply.
    Response,
    /// From when a call was due until it exited.
    Call,
}

impl From<Series> for Timing {
    fn from(series: Series) -> Self {
        match series {
            Series::Latency => Self::Latency,
            Series::Own => Self::Own,
            Series::RoundTrip => Self::RoundTrip,
        }
    }
}

impl Timing {
    /// The histogram and the statistic that a metric comes from. [`Series`] cannot gain variants, so
    /// responses and calls are declared as round trips, and told apart by their names.
    pub(crate) fn of(metric: &Metric) -> Option<(Self, Statistic)> {
        match metric.merge {
            Merge::Histogram(_, it) if metric.column.starts_with("response_") => {
                Some((Self::Response, it))
            }
            Merge::Histogram(_, it) if metric.column.starts_with("call_") => Some((Self::Call, it)),
            Merge::Histogram(series, statistic) => Some((series.into(), statistic)),
            Merge::WorstPlayer(statistic) => Some((Self::Latency, statistic)),
            _ => None,
        }
    }

    /// The time that says most about a trial, or about several merged. What a program reports or is
    /// called for comes before what its packets show.
    pub(crate) fn leading(row: &Row) -> Option<Self> {
        let all = [Self::Latency, Self::Call, Self::RoundTrip, Self::Response, Self::Own];
        all.into_iter()
            .find(|timing| row.float(crate::shortfall::columns(*timing).expected) > Some(0.0))
    }

    /// The columns of its median and its p99.
    pub(crate) fn percentiles(self) -> [Column<f64>; 2] {
        match self {
            Self::Latency => [column::LATENCY_P50_MS, column::LATENCY_P99_MS],
            Self::Own => [column::SELF_LATENCY_P50_MS, column::SELF_LATENCY_P99_MS],
            Self::RoundTrip => [column::ROUND_TRIP_P50_MS, column::ROUND_TRIP_P99_MS],
            Self::Response => [column::RESPONSE_P50_MS, column::RESPONSE_P99_MS],
            Self::Call => [column::CALL_P50_MS, column::CALL_P99_MS],
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Latency => "latency",
            Self::Own => "own latency",
            Self::RoundTrip => "round trip",
            Self::Response => "response time",
            Self::Call => "call time",
        }
    }
}
