//! Decides whether one point on one network meets one requirement.

use std::time::Duration;

use paddlebench_model::{Merge, Statistic, Unit};
use paddlebench_scenario::Requirement;

use super::Outcome;
use super::estimate::Case;
use super::interval::{Interval, Looks, MAX_ESTIMATED_REPEATS};
use crate::{Caveat, column};

/// Whether one cell meets one requirement.
#[derive(Debug)]
pub struct Judgement {
    /// What the data shows.
    pub outcome: Outcome,
    /// The value that was judged, if there is one.
    pub seen: Option<Seen>,
    /// The edge that it is of, if there could be others.
    pub edge: Option<crate::EdgeKey>,
    /// What to know beside it, and the reasons if there is no verdict.
    pub caveats: Vec<Caveat>,
    /// Whether there is no verdict, and more repeats could give one.
    pub needs_repeats: bool,
}

/// A value that was judged.
#[derive(Debug)]
pub struct Seen {
    /// Over all repeats, or in the worst one.
    pub value: f64,
    /// The metric's unit.
    pub unit: Unit,
    /// Its confidence interval.
    pub bounds: Option<[f64; 2]>,
    /// By how much the repeats exceed a relative limit on average, and the radius of that interval.
    pub excess: Option<(f64, f64)>,
    /// The reference's name and value, and the limit that follows from that.
    pub reference: Option<(String, f64, f64)>,
}

impl Seen {
    /// The limit that it was held against.
    pub fn limit(&self, requirement: &Requirement) -> f64 {
        self.reference.as_ref().map_or(requirement.offset, |(.., limit)| *limit)
    }
}

impl Judgement {
    /// No verdict, for a reason that more repeats would not remove.
    pub(super) fn no_verdict(why: Caveat) -> Self {
        Self {
            outcome: Outcome::NoVerdict,
            seen: None,
            edge: None,
            caveats: vec![why],
            needs_repeats: false,
        }
    }

    pub(super) fn for_more_repeats(why: Caveat) -> Self {
        Self { needs_repeats: true, ..Self::no_verdict(why) }
    }

    fn decided(outcome: Outcome, sample: &Case) -> Self {
        let caveats = Vec::from_iter((sample.by_repeat.len() == 1).then_some(Caveat::OneRepeat));
        Self { outcome, seen: None, edge: None, caveats, needs_repeats: false }
    }
}

pub(super) fn absolute(requirement: &Requirement, sample: &Case) -> Judgement {
    let metric = requirement.metric;
    let values = sample.values();
    let excess = |value: f64| sign(requirement) * (value - requirement.offset);
    // A count, minimum or maximum fails if it breaks its bound in any one repeat.
    let each_counts = matches!(
        metric.merge,
        Merge::Sum
            | Merge::Min
            | Merge::Max
            | Merge::Histogram(_, Statistic::Min | Statistic::PerMille(1000))
            | Merge::Custom(Statistic::Min | Statistic::PerMille(1000))
    );
    let worst = values
        .iter()
        .copied()
        .max_by(|a, b| excess(*a).total_cmp(&excess(*b)))
        .unwrap_or(sample.pooled);
    let seen = if each_counts { worst } else { sample.pooled };
    let (interval, bounds) = (
        sample.interval().filter(|_| !each_counts),
        sample.bounds.filter(|_| !each_counts && seen.is_finite()),
    );

    let mut range = (excess(seen), excess(seen));
    if !each_counts && seen.is_finite() {
        let best = values.iter().map(|value| excess(*value)).fold(f64::INFINITY, f64::min);
        let ends = bounds.map(|it| it.map(excess)).map(|[a, b]| (a.min(b), a.max(b)));
        let (mut low, mut high) = ends.unwrap_or((best, excess(worst)));
        // With a fixed number of repeats, it is also enough that all are on one side of the limit.
        if sample.looks == Looks::One {
            (low, high) = (low.max(best), high.min(excess(worst)));
        }
        range = (range.0.min(low), range.1.max(high));
    }
    let awaits_interval = sample.looks == Looks::Many && !each_counts && seen.is_finite();
    let mut judgement = if awaits_interval && bounds.is_none() {
        Judgement::for_more_repeats(Caveat::TooFewRepeats)
    } else {
        let noise = interval.map(|interval| (interval, excess(seen)));
        let judgement = decide(requirement, range, noise, sample, None);
        // A tail with infinite repeats has only the interval of its shares, which narrows too.
        let may_narrow =
            judgement.outcome == Outcome::NoVerdict && interval.is_none() && bounds.is_some();
        Judgement { needs_repeats: judgement.needs_repeats || may_narrow, ..judgement }
    };
    let endless = [
        (column::RECOVERY_MS, Caveat::NeverRecovered),
        (column::FAILOVER_MS, Caveat::NeverCameBack),
    ];
    let never =
        endless.into_iter().filter(|(time, _)| time.name == metric.column && seen.is_infinite());
    judgement.caveats.splice(..0, never.map(|(_, why)| why));
    let seen = Seen { value: seen, unit: metric.unit, bounds, excess: None, reference: None };
    Judgement { seen: Some(seen), ..judgement }
}

pub(super) fn relative(
    requirement: &Requirement,
    sample: &Case,
    reference: &Case,
    name: &str,
) -> Judgement {
    let unit = requirement.metric.unit;
    let (this, that) = (sample.pooled, reference.pooled);
    let interval = sample.difference_interval(requirement.factor, reference);
    let judgement = match interval {
        Some(interval @ Interval { centre, radius, .. }) => {
            let excess = sign(requirement) * (centre - requirement.offset);
            // The merged values are what is printed, so they must agree with the repeats.
            let merged = sign(requirement) * (this - requirement.limit(that));
            let range = (merged.min(excess - radius), merged.max(excess + radius));
            decide(requirement, range, Some((interval, excess)), sample, Some(reference))
        }
        None if sample.pooled.is_infinite() && reference.is_finite() && requirement.is_ceiling => {
            Judgement::decided(Outcome::Failed, sample)
        }
        None if !sample.is_finite() || !reference.is_finite() => {
            Judgement::no_verdict(Caveat::InfiniteRepeats)
        }
        None => Judgement::for_more_repeats(Caveat::TooFewRepeats),
    };
    let reference = Some((name.to_owned(), that, requirement.limit(that)));
    Judgement {
        seen: Some(Seen {
            value: this,
            unit,
            bounds: None,
            excess: interval.map(|it| (it.centre - requirement.offset, it.radius)),
            reference,
        }),
        ..judgement
    }
}

/// The value exceeds the limit by between `low` and `high`. A negative excess is within the limit.
/// `noise` is the repeats' interval, and the excess at its centre.
fn decide(
    requirement: &Requirement,
    (low, high): (f64, f64),
    noise: Option<(Interval, f64)>,
    sample: &Case,
    reference: Option<&Case>,
) -> Judgement {
    let breaks = |excess: f64| excess > 0.0 || (excess == 0.0 && !requirement.allows_equal);
    let of_reference =
        |part: fn(&Case) -> f64| reference.map_or(0.0, |it| requirement.factor.abs() * part(it));
    let clocks = sample.clock_error + of_reference(|it| it.clock_error);
    // Lateness only increases times. It can inflate the measured value, or the reference and
    // therefore the limit.
    let (possible_overstatement, possible_understatement) = if requirement.is_ceiling {
        (sample.lateness, of_reference(|it| it.usual_lateness))
    } else {
        (of_reference(|it| it.lateness), sample.usual_lateness)
    };
    let (over, under) = (possible_overstatement + clocks, possible_understatement + clocks);
    if breaks(low - over) {
        return Judgement::decided(Outcome::Failed, sample);
    }
    if !breaks(high + under) {
        return Judgement::decided(Outcome::Passed, sample);
    }

    let unit = requirement.metric.unit;
    let mut judgement = Judgement::no_verdict(if breaks(low) {
        Caveat::ExcessMayBeOurs(over, unit)
    } else if breaks(high) {
        Caveat::WithinNoise
    } else {
        Caveat::ExcessMayBeHidden(under, unit)
    });
    let smallest = noise.map_or(0.0, |(interval, _)| interval.radius) + over;
    let share = smallest / reference.unwrap_or(sample).pooled.abs();
    if share.is_finite() && smallest > 0.0 {
        judgement.caveats.push(Caveat::SmallestChange { change: smallest, unit, share });
    }
    let Some((interval, excess)) = noise else { return judgement };

    // How far the centre is outside the band in which lateness and clocks allow no verdict.
    let margin = (excess - over).max(-excess - under);
    let repeat_time = sample.trial_time + reference.map_or(Duration::ZERO, |it| it.trial_time);
    judgement.caveats.push(match interval.repeats_for(margin) {
        None if margin <= 0.0 => Caveat::Undecidable,
        repeats => {
            Caveat::DecisionNeeds(repeats, repeat_time * repeats.unwrap_or(MAX_ESTIMATED_REPEATS))
        }
    });
    let may_leave_band = breaks(high - over) || !breaks(low + under);
    Judgement { needs_repeats: may_leave_band, ..judgement }
}

pub(super) fn sign(requirement: &Requirement) -> f64 {
    if requirement.is_ceiling { 1.0 } else { -1.0 }
}
