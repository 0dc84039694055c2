//! The CSV files that get one attempt of a trial. `summary.csv` gets every attempt, and has columns
//! that depend on the run.

use strum::VariantArray;

use super::{Folder, columns};
use crate::Row;
use crate::column::{self, Column};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Table {
    Pairs,
    Links,
    Access,
    Timeline,
    Replay,
    Flows,
    Custom,
    Edges,
    Hosts,
    /// The edges of an attempt that was retried. All other tables get the trial's last.
    Retried,
}

impl Table {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub(super) fn file(self) -> String {
        format!("{}.csv", <&str>::from(self))
    }

    pub(super) fn columns(self) -> &'static [Column] {
        match self {
            Self::Pairs => columns::PAIRS,
            Self::Links => columns::LINKS,
            Self::Access => columns::ACCESS,
            Self::Timeline => columns::TIMELINE,
            Self::Replay => columns::REPLAY,
            Self::Flows => columns::FLOWS,
            Self::Custom => columns::CUSTOM,
            Self::Edges | Self::Retried => columns::EDGES,
            Self::Hosts => columns::HOSTS,
        }
    }

    /// The columns beside `trial` without which a file is damaged.
    pub(super) fn needed(self) -> &'static [&'static str] {
        use column::{
            DONE, FAILED, FRAME, FROM, HOST, NAME, OK, SAMPLES, SECOND, SERIES, TO, UNKNOWN, WAY,
        };
        match self {
            Self::Pairs | Self::Flows => &[FROM.name, TO.name],
            Self::Links => &[FROM.name, TO.name, OK.name],
            Self::Access => &[HOST.name, WAY.name],
            Self::Timeline => &[SECOND.name],
            Self::Replay => &[FRAME.name],
            Self::Custom => &[NAME.name, SAMPLES.name],
            Self::Edges | Self::Retried => {
                &[SERIES.name, FROM.name, DONE.name, FAILED.name, UNKNOWN.name]
            }
            Self::Hosts => &[HOST.name],
        }
    }

    pub(super) fn rows(self, folder: &Folder) -> &[Row] {
        match self {
            Self::Pairs => &folder.pairs,
            Self::Links => &folder.links,
            Self::Access => &folder.access,
            Self::Timeline => &folder.timeline,
            Self::Replay => &folder.replay,
            Self::Flows => &folder.flows,
            Self::Custom => &folder.custom,
            Self::Edges => &folder.edges,
            Self::Hosts => &folder.hosts,
            Self::Retried => &folder.retried,
        }
    }
}
