//! Withholds a pass that depends on missing messages, players or repeats.

use paddlebench_model::{Metric, Series};
use paddlebench_scenario::Requirement;

use super::Outcome;
use super::estimate::{self, Missing};
use super::interval::Looks;
use super::judge::Judgement;
use crate::{Caveat, Cell, column, shortfall};

/// These metrics count what is missing, so missing samples cannot make them look better.
const COUNTS: [&str; 12] = [
    column::RESPONSE_UNANSWERED.name,
    column::CALL_ERRORS.name,
    column::FAILED_CONNECTIONS.name,
    column::EXPECTED.name,
    column::DELIVERED.name,
    column::UNDELIVERED.name,
    column::UNDELIVERED_SHARE.name,
    column::SELF_UNDELIVERED.name,
    column::UNCONFIRMED.name,
    column::PACKETS_LOST.name,
    column::EXPLAINED_BY_LOSS.name,
    column::RETURNS_EXPLAINED_BY_LOSS.name,
];

/// Judges one cell, against `reference` if the requirement has one. `judge` returns the judgement
/// under one assumption about the missing samples.
pub(super) fn judge_with_missing(
    requirement: &Requirement,
    cell: &Cell,
    reference: Option<(&str, &Cell)>,
    looks: Looks,
    judge: impl Fn(Missing) -> Judgement,
) -> Judgement {
    let metric = requirement.metric;
    let Judgement { mut outcome, seen, mut caveats, mut needs_repeats } = judge(Missing::AsLost);
    let series = metric.series();
    for series in [Series::Latency].into_iter().chain(series.filter(|it| *it != Series::Latency)) {
        let (shortfall, are_late) =
            (cell.shortfall(series), shortfall::counts_as_late(cell.point, series));
        caveats
            .extend((shortfall.missing > 0.0).then_some(Caveat::Missing { shortfall, are_late }));
    }
    if let Some((never, level)) =
        caveats.iter_mut().find(|it| **it == Caveat::NeverRecovered).zip(cell.settled_level())
    {
        *never = Caveat::Settled(level);
    }
    caveats.extend(cell.failed_connections().filter(|_| series == Some(Series::Response)));
    let mut no_verdict_reasons = Vec::from_iter(source_without_samples(cell, metric));
    let is_short =
        [Series::Latency].into_iter().chain(series).any(|it| cell.shortfall(it).missing > 0.0);
    if outcome == Outcome::Passed
        && requirement.is_ceiling
        && is_short
        && no_verdict_reasons.is_empty()
    {
        let passes = |missing| judge(missing).outcome == Outcome::Passed;
        if !passes(Missing::UnexplainedAsLate) {
            no_verdict_reasons.push(Caveat::MayBeLate);
        } else if let Some((name, other)) = reference
            && looks_better_by_delivering_less(cell, other, metric)
            && !passes(Missing::AllAsLate)
        {
            no_verdict_reasons.push(Caveat::DeliversLess(name.to_owned()));
        } else if !passes(Missing::AsPairMedian) {
            no_verdict_reasons.push(Caveat::SlowPairsLostMore);
            needs_repeats = judge(Missing::AsPairMedian).needs_repeats;
        }
    }
    if outcome == Outcome::Passed && cell.trials_lacking() > 0 {
        no_verdict_reasons
            .push(Caveat::InvalidRepeats { valid: cell.valid.len(), planned: cell.planned });
    }
    if let Some(missing) =
        reference.and_then(|(name, other)| missing_repeats(cell, other, name, looks))
    {
        no_verdict_reasons.push(missing);
        needs_repeats = true;
    }
    if outcome == Outcome::Passed && !no_verdict_reasons.is_empty() {
        outcome = Outcome::NoVerdict;
    }
    // A reference that lacks its slowest samples sets too tight a limit.
    if let Some((name, other)) =
        reference.filter(|_| outcome == Outcome::Failed && no_verdict_reasons.is_empty())
        && let Some(gap) = source_without_samples(other, metric)
    {
        outcome = Outcome::NoVerdict;
        no_verdict_reasons.push(Caveat::GapInReference(name.to_owned(), gap.into()));
    }
    caveats.extend(no_verdict_reasons);
    Judgement {
        outcome,
        seen,
        caveats,
        needs_repeats: needs_repeats && outcome == Outcome::NoVerdict,
    }
}

/// Names a sender or a pair from which this metric has no samples, if there is one.
pub(crate) fn source_without_samples(cell: &Cell, metric: &Metric) -> Option<Caveat> {
    let series = metric.series().unwrap_or(Series::Latency);
    let absent = cell.absent_from(series).filter(|_| !COUNTS.contains(&metric.column));
    cell.unfinished_sender().or(absent)
}

pub(super) fn delivers_less(cell: &Cell, other: &Cell, metric: &Metric) -> bool {
    let series = metric.series().unwrap_or(Series::Latency);
    !COUNTS.contains(&metric.column)
        && cell.shortfall(series).is_clearly_more_than(other.shortfall(series))
}

/// The repeats that `other` needs for a comparison with all of `cell`, and lacks.
pub(super) fn missing_repeats(
    cell: &Cell,
    other: &Cell,
    name: &str,
    looks: Looks,
) -> Option<Caveat> {
    let repeats = |cell: &Cell| Vec::from_iter(cell.valid.iter().map(|row| row.repeat()));
    let mut needed = if estimate::are_paired(cell, other, looks) {
        repeats(cell)
    } else {
        (1..=other.planned).collect()
    };
    // With `repeats: auto`, later repeats replace invalid ones, as long as half of all pair up.
    let are_replaced = looks == Looks::Many
        && 2 * estimate::shared_repeats(cell, other).len() >= cell.planned as usize;
    let present =
        if are_replaced { other.finished.clone() } else { repeats(other).into_iter().collect() };
    needed.retain(|repeat| !present.contains(repeat));
    needed.sort();
    (!needed.is_empty()).then(|| Caveat::MissingRepeats(name.to_owned(), needed))
}

fn looks_better_by_delivering_less(cell: &Cell, other: &Cell, metric: &Metric) -> bool {
    let value = |cell: &Cell| cell.merged.number(metric.column);
    value(cell) < value(other) && delivers_less(cell, other, metric)
}
