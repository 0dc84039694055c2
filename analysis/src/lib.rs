//! Turns agents' records into metrics, stores them in a results folder, and judges budgets.
//!
//! [`TrialAggregator`] turns one trial's records into rows, and [`Writer`] stores them. Estimates and
//! judgements are made from a [`Folder`] alone, and are typed: `paddlebench-report` words them. The
//! crate touches no files outside that folder.
//!
//! It is no public interface, and changes freely. Use the `paddlebench` crate.

mod arrivals;
mod capture;
mod cell;
pub mod column;
mod custom;
mod edge;
mod error;
mod explain;
pub mod folder;
mod gate;
mod histograms;
mod history;
mod limit;
mod order;
mod row;
mod shortfall;
mod stages;
mod timeline;
mod trial;
mod tune;

pub use capture::CaptureFile;
pub use cell::{Cell, leading_series};
pub use custom::CustomMetrics;
pub use edge::{Edge, EdgeKey, Tally};
pub use error::Error;
pub use explain::{Cause, CauseKind, Explanation, Question, Remainder, RemainderPart, Stalls};
pub use folder::{Code, Folder, HostInfo, Origin, RunInfo, RunOptions, Writer, file_name};
pub use gate::{
    Assessment, Baseline, BudgetCheck, Caveat, Contrast, Difference, Judgement, Lower,
    MAX_ESTIMATED_REPEATS, Movement, Outcome, Reading, Seen, Setting, SlowLink, Span, Standing,
    further_repeats, missing_repeats,
};
pub use histograms::Histograms;
pub use history::{Entry, Step, Trend, TrendSeries, followed_metrics};
pub use limit::{Boundary, Limit, Search, SearchRange, Tried};
pub use row::{CellValue, Row};
pub use shortfall::Shortfall;
pub use stages::MessageStage;
pub use timeline::{Coincidence, LogLines, RoleState, Stretch, Timeline, TimelineEntry, Track};
pub use trial::{
    Attempt, DelayCheck, InvalidReason, LinkRecord, Lowest, Pace, PacketRecords, ProgramFacts,
    Roles, StageFault, StagedDeliveries, TrialAggregator, TrialContext, Window, WindowClock,
    stage_name,
};
pub use tune::{Figures, POLICIES, STEP_MS, Tuning};

/// Property tests that are quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
