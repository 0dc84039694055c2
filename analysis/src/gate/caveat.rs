//! What a judgement or a reading has to be read with.

use std::time::Duration;

use paddlebench_model::{Doubt, Metric, Series, Unit};

use crate::{Difference, EdgeKey, SlowLink, Tally};

/// One thing to know beside a value, or one reason why there is no value or no verdict.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's own documentation names its fields")]
pub enum Caveat {
    /// The cell has no valid trial.
    NoValidTrial,
    /// Its trials do not have this metric.
    NoMetric(&'static str),
    /// A percentile needs more samples.
    TooFewSamples { metric: &'static Metric, samples: u64, needed: u64 },
    /// `--only` selected none of the budget's trials.
    LeftOut,
    /// The budget names a baseline, and none was given.
    NoBaseline,
    /// The reference with this name has no trials like the cell's.
    NoReference(String),
    /// The reference with this name has no value, for this reason.
    OfReference(String, Box<Caveat>),
    /// The reference with this name has no edge like this one.
    NoSuchEdge(String),
    /// This host got the edge's packets, and never answered them, or stopped.
    Unanswered { edge: Box<EdgeKey>, host: String },
    /// These roles share a host, so their requests cannot be told apart.
    SharedHost(String),
    /// A custom metric is in the first unit, which does not convert to the second.
    OtherUnit([String; 2]),
    /// The baseline has this point in place of the cell's.
    BaselineRan(String),
    /// The baseline was set up otherwise, in a way that changes the figures.
    NotComparable(Box<Difference>),
    /// This event was due `at` a time after the `window` had ended.
    EventMissed { name: String, at: Duration, window: Duration },
    /// The network is slower than configured.
    SlowLink(SlowLink),
    /// A gate's programs ran nothing from the checkout, so both sides ran the same.
    Unreached,
    /// A gate's programs used this folder of installed dependencies on both sides, although this file that
    /// lists them differs.
    SharedDependencies(String, String),
    /// The check was decided with no measure of the noise.
    OneRepeat,
    /// There is no confidence interval yet.
    TooFewRepeats,
    /// Some repeats have an infinite value.
    InfiniteRepeats,
    /// Latency never returned to normal after an event.
    NeverRecovered,
    /// It did not, but held steady at this many milliseconds.
    Settled(f64),
    /// Service was not back when the window ended.
    NeverCameBack,
    /// Lateness or clock error of up to this much could explain the excess.
    ExcessMayBeOurs(f64, Unit),
    /// Lateness or clock error of up to this much could hide an excess.
    ExcessMayBeHidden(f64, Unit),
    /// The limit lies inside the confidence interval.
    WithinNoise,
    /// The smallest change that the data could show, also as a share of the value.
    SmallestChange { change: f64, unit: Unit, share: f64 },
    /// A decision would take about so many repeats and so long. `None` is more than
    /// [`super::MAX_ESTIMATED_REPEATS`].
    DecisionNeeds(Option<u32>, Duration),
    /// No number of repeats would decide a value so near the limit.
    Undecidable,
    /// Operations failed, and perhaps count as infinitely late.
    Failed { series: Series, tally: Tally, are_late: bool },
    /// About so many operations have an unknown outcome, some of them of this host or role.
    Unknown { count: u64, doubt: Doubt, host: String },
    /// With the unknown operations at their worst, the value is this.
    AtWorst(f64, Unit),
    /// Clearly more operations failed than in the reference with this name, where this share did.
    FailsMore(String, f64),
    /// The repeats have seen too few of the network's losses, or bursts of them, to vouch for a tail.
    TooFewLosses { seen: f64, needed: f64, are_bursts: bool },
    /// A link draws its delay once in each `dwell`, and the repeats were too short for a tail.
    TooFewDraws { dwell: Duration, needed: Duration },
    /// Only some of the planned repeats are valid.
    InvalidRepeats { valid: usize, planned: u32 },
    /// An invalid attempt at this repeat had a figure, or lacked one, for which lateness does not account.
    /// With no edge, it is the attempt's own figure in `summary.csv`.
    SetAside {
        repeat: u32,
        edge: Option<Box<EdgeKey>>,
        metric: &'static Metric,
        value: Option<f64>,
    },
    /// The reference with this name lacks these repeats.
    MissingRepeats(String, Vec<u32>),
}

impl Caveat {
    /// Whether more trials could remove this reason for having no value.
    pub fn may_pass_with_more_trials(&self) -> bool {
        match self {
            Self::OfReference(_, why) => why.may_pass_with_more_trials(),
            _ => matches!(self, Self::NoValidTrial | Self::TooFewSamples { .. }),
        }
    }
}
