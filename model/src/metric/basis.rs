//! How each metric follows from operations.

use strum::VariantArray;

use super::metric_columns::*;
use super::{Merge, Metric, Series, Statistic, Unit};

/// What an edge's operations are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Things that take a time.
    Time(Series),
    /// The samples of the custom metric with this name.
    Custom(String),
    /// The part of each message's latency that ends at the stage with this name.
    Stage(String),
    /// A role's packets.
    Traffic,
    /// A role's CPU time and memory.
    Resources,
}

/// What a metric is worked out from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A statistic of each edge's operations.
    Statistic(Kind, Statistic),
    /// A statistic of the latency at each receiver.
    WorstPlayer(Statistic),
    /// How many of each edge's operations ended in one way.
    Count(Kind, Counted),
    /// The share of each edge's operations that failed.
    FailedShare(Series),
    /// A figure that `edges.csv` has for each edge.
    OfEdges,
    /// The same, and it needs the outcome of every operation.
    OfOutcomes,
    /// What each role's processes used.
    Resource,
    /// A share of the messages that arrived.
    ShareOfDelivered,
    /// A part of the latency of the messages that arrived.
    PartOfLatency,
    /// How long the work took. It was not all done if requests got an error status.
    RunTime,
    /// A figure of the whole trial.
    Trial,
}

/// Which operations a count is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counted {
    /// All that were due.
    Expected,
    /// Those that ended well.
    Done,
    /// Those that failed, other than with an error status.
    Missing,
    /// Those that got an error status.
    Errors,
}

impl Metric {
    /// What it is worked out from.
    pub fn basis(&self) -> Basis {
        let is = |columns: &[&str]| columns.contains(&self.column);
        if let Some(name) = Self::custom_name(self.column) {
            let kind = Kind::Custom(name.to_owned());
            return match self.merge {
                Merge::Custom(statistic) => Basis::Statistic(kind, statistic),
                _ => Basis::Count(kind, Counted::Done),
            };
        }
        for &series in Series::VARIANTS {
            match series.counts() {
                it if is(&[it.expected.name]) => {
                    return Basis::Count(Kind::Time(series), Counted::Expected);
                }
                it if is(&[it.missing.name]) => {
                    return Basis::Count(Kind::Time(series), Counted::Missing);
                }
                it if is(&[it.failed_share.name]) => return Basis::FailedShare(series),
                _ => {}
            }
        }
        match self.merge {
            Merge::Histogram(series, statistic) => Basis::Statistic(Kind::Time(series), statistic),
            Merge::WorstPlayer(statistic) => Basis::WorstPlayer(statistic),
            _ if is(&[DELIVERED.name]) => Basis::Count(Kind::Time(Series::Latency), Counted::Done),
            _ if is(&[RESPONSE_ERRORS.name]) => {
                Basis::Count(Kind::Time(Series::Response), Counted::Errors)
            }
            _ if is(&[MAX_GAP_MS.name, UP_KBPS.name, DOWN_KBPS.name]) => Basis::OfEdges,
            _ if is(&[
                FAILOVER_MS.name,
                FAILOVERS_UNFINISHED.name,
                RECOVERY_MS.name,
                UNRECOVERED.name,
            ]) =>
            {
                Basis::OfOutcomes
            }
            _ if is(&[REORDERED.name, DISAGREEMENT.name, ORDER_ERROR.name]) => {
                Basis::ShareOfDelivered
            }
            _ if is(&[
                FIND_MEAN_MS.name,
                FLOOD_MEAN_MS.name,
                QUEUE_MEAN_MS.name,
                AGGREGATION_MEAN_MS.name,
                STALL_MEAN_MS.name,
                STALL_MAX_MS.name,
                OWN_PADDLE_DELAY_MS.name,
            ]) =>
            {
                Basis::PartOfLatency
            }
            _ if is(&[RUN_TIME_MS.name]) => Basis::RunTime,
            _ if matches!(self.unit, Unit::Cores | Unit::Megabytes) => Basis::Resource,
            _ => Basis::Trial,
        }
    }
}

impl Basis {
    /// Whether it has a value for each edge.
    pub fn is_by_edge(&self) -> bool {
        !matches!(
            self,
            Self::WorstPlayer(_)
                | Self::ShareOfDelivered
                | Self::PartOfLatency
                | Self::RunTime
                | Self::Trial
        )
    }

    /// The series whose failures it counts as late, unless they are allowed for.
    pub fn late_series(&self) -> Option<Series> {
        match self {
            Self::Statistic(Kind::Time(series), _) => Some(*series),
            Self::RunTime => Some(Series::Response),
            Self::WorstPlayer(_) | Self::ShareOfDelivered | Self::PartOfLatency => {
                Some(Series::Latency)
            }
            _ => None,
        }
    }

    /// The series whose failures it counts.
    pub fn failed_series(&self) -> Option<Series> {
        match self {
            Self::FailedShare(series)
            | Self::Count(Kind::Time(series), Counted::Missing | Counted::Errors) => Some(*series),
            _ => None,
        }
    }

    /// The statistic that it is, if it is one.
    pub fn statistic(&self) -> Option<Statistic> {
        match self {
            Self::Statistic(_, statistic) | Self::WorstPlayer(statistic) => Some(*statistic),
            _ => None,
        }
    }
}
