//! Decides whether one point on one network meets one requirement.

use std::time::Duration;

use paddlebench_scenario::{Merge, Requirement, Statistic, Unit};

use super::Outcome;
use super::estimate::Estimate;
use super::interval::{Interval, Looks, MAX_ESTIMATED_REPEATS};
use crate::text::rough_time;
use crate::{column, figure};

/// Follows the value of a check that passed or failed with no measure of the noise.
pub(super) const ONE_REPEAT: &str = "; this rests on one repeat";
pub(super) const NEVER_RECOVERED: &str = "it never recovered";
const TOO_FEW_REPEATS: &str = "; too few repeats to tell a change from noise";

pub(crate) struct Judgement {
    pub(super) outcome: Outcome,
    /// The value seen, and the reason if there is no verdict.
    pub(crate) seen: String,
    /// Whether there is no verdict, and more repeats could give one.
    pub(super) needs_repeats: bool,
}

impl Judgement {
    /// No verdict, for a reason that more repeats would not remove.
    pub(super) fn no_verdict(why: impl Into<String>) -> Self {
        Self { outcome: Outcome::NoVerdict, seen: why.into(), needs_repeats: false }
    }

    fn for_more_repeats(why: impl Into<String>) -> Self {
        Self { needs_repeats: true, ..Self::no_verdict(why) }
    }

    fn decided(outcome: Outcome, sample: &Estimate) -> Self {
        let caveat = if sample.by_repeat.len() == 1 { ONE_REPEAT } else { "" };
        Self { outcome, seen: caveat.to_owned(), needs_repeats: false }
    }

    pub(super) fn with_prefix(self, prefix: &str) -> Self {
        Self { seen: format!("{prefix}{}", self.seen), ..self }
    }
}

pub(super) fn absolute(requirement: &Requirement, sample: &Estimate) -> Judgement {
    let metric = requirement.metric;
    let show = |value| figure(Some(value), metric.unit);
    let values = sample.values();
    let excess = |value: f64| sign(requirement) * (value - requirement.offset);
    // A count, minimum or maximum fails if it breaks its bound in any one repeat.
    let each_counts = matches!(
        metric.merge,
        Merge::Sum
            | Merge::Min
            | Merge::Max
            | Merge::Histogram(_, Statistic::Min | Statistic::PerMille(1000))
    );
    let worst = values
        .iter()
        .copied()
        .max_by(|a, b| excess(*a).total_cmp(&excess(*b)))
        .unwrap_or(sample.pooled);
    let seen = if each_counts { worst } else { sample.pooled };
    let interval = sample.interval().filter(|_| !each_counts);

    let mut range = (excess(seen), excess(seen));
    if !each_counts && seen.is_finite() {
        let best = values.iter().map(|value| excess(*value)).fold(f64::INFINITY, f64::min);
        let bounds =
            interval.map(|it| (excess(it.centre) - it.radius, excess(it.centre) + it.radius));
        let (mut low, mut high) = bounds.unwrap_or((best, excess(worst)));
        // With a fixed number of repeats, it is also enough that all are on one side of the limit.
        if sample.looks == Looks::One {
            (low, high) = (low.max(best), high.min(excess(worst)));
        }
        range = (range.0.min(low), range.1.max(high));
    }
    let awaits_interval = sample.looks == Looks::Many && !each_counts && sample.is_finite();
    let judgement = if awaits_interval && interval.is_none() {
        Judgement::for_more_repeats(TOO_FEW_REPEATS)
    } else {
        let noise = interval.map(|interval| (interval, excess(interval.centre)));
        decide(requirement, range, noise, sample, None)
    };
    let spread =
        interval.map(|interval| format!(" ± {}", show(interval.radius))).unwrap_or_default();
    let endless =
        [(column::RECOVERY_MS, NEVER_RECOVERED), (column::FAILOVER_MS, "service never came back")];
    let never = endless.iter().find(|(time, _)| time.name == metric.column && seen.is_infinite());
    let never = never.map(|(_, why)| format!("; {why}")).unwrap_or_default();
    judgement.with_prefix(&format!("{}{spread}{never}", show(seen)))
}

pub(super) fn relative(
    requirement: &Requirement,
    sample: &Estimate,
    reference: &Estimate,
    name: &str,
) -> Judgement {
    let show = |value| figure(Some(value), requirement.metric.unit);
    let (this, that) = (sample.pooled, reference.pooled);
    let interval = sample.difference_interval(requirement.factor, reference);
    let spread =
        interval.map(|interval| format!(" ± {}", show(interval.radius))).unwrap_or_default();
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
            Judgement::no_verdict("; some repeats left too much undelivered")
        }
        None => Judgement::for_more_repeats(TOO_FEW_REPEATS),
    };
    let limit = show(requirement.limit(that));
    judgement.with_prefix(&format!("{}{spread}, limit {limit} ({name} {})", show(this), show(that)))
}

/// The value exceeds the limit by between `low` and `high`. A negative excess is within the limit.
/// `noise` is the repeats' interval, and the excess at its centre.
fn decide(
    requirement: &Requirement,
    (low, high): (f64, f64),
    noise: Option<(Interval, f64)>,
    sample: &Estimate,
    reference: Option<&Estimate>,
) -> Judgement {
    let breaks = |excess: f64| excess > 0.0 || (excess == 0.0 && !requirement.allows_equal);
    let of_reference = |part: fn(&Estimate) -> f64| {
        reference.map_or(0.0, |it| requirement.factor.abs() * part(it))
    };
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

    let show = |value| figure(Some(value), requirement.metric.unit);
    let mut why = if breaks(low) {
        format!("; lateness or clock error of up to {} could explain the excess", show(over))
    } else if breaks(high) {
        "; the limit is within the noise".to_owned()
    } else {
        format!("; lateness or clock error of up to {} could hide an excess", show(under))
    };
    let smallest = noise.map_or(0.0, |(interval, _)| interval.radius) + over;
    let share = smallest / reference.unwrap_or(sample).pooled.abs();
    if share.is_finite() && smallest > 0.0 {
        let share = figure(Some(share), Unit::Share);
        why +=
            &format!("; the smallest change that this could show is {} ({share})", show(smallest));
    }
    let Some((interval, excess)) = noise else { return Judgement::no_verdict(why) };

    // How far the centre is outside the band in which lateness and clocks allow no verdict.
    let margin = (excess - over).max(-excess - under);
    let repeat_time = sample.trial_time + reference.map_or(Duration::ZERO, |it| it.trial_time);
    why += &match interval.repeats_for(margin) {
        Some(repeats) => format!(
            "; a decision would take about {repeats} repeats, or {}",
            rough_time(repeat_time * repeats)
        ),
        None if margin > 0.0 => format!(
            "; a decision would take over {MAX_ESTIMATED_REPEATS} repeats, or {}",
            rough_time(repeat_time * MAX_ESTIMATED_REPEATS)
        ),
        None => "; no number of repeats would decide a value so near the limit".to_owned(),
    };
    let may_leave_band = breaks(high - over) || !breaks(low + under);
    Judgement { needs_repeats: may_leave_band, ..Judgement::no_verdict(why) }
}

fn sign(requirement: &Requirement) -> f64 {
    if requirement.is_ceiling { 1.0 } else { -1.0 }
}
