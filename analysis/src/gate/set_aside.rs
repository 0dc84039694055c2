//! A retry must not hide what a user's program did. An invalid attempt counts for nothing, but it
//! prevents a pass if it was worse than the valid repeats by more than the machine can explain.

use paddlebench_model::{Basis, Metric, Scale, Series, Unit};
use paddlebench_scenario::{Requirement, units};

use super::{judge, rare_losses};
use crate::cell::merge_column;
use crate::{Caveat, Cell, Row, Shortfall, column};

/// One stall of the machine can hold up the sender, a server and the receiver.
const STALLS_ON_THE_WAY: f64 = 3.0;

/// The first invalid attempt that speaks against this requirement, whose limit is `limit`.
pub(super) fn doubt(cell: &Cell, requirement: &Requirement, limit: f64) -> Option<Caveat> {
    let (metric, basis) = (requirement.metric, requirement.metric.basis());
    let series = basis.late_series().or(basis.failed_series());
    // A built-in protocol is seeded, so its retry does the same again.
    cell.invalid.iter().filter(|_| cell.point.kind.is_programs()).find_map(|attempt| {
        let (metric, value) =
            series.and_then(|it| lacks_more(cell, attempt, it)).or_else(|| {
                let is_count = matches!(basis, Basis::Count(..) | Basis::FailedShare(_));
                let value = figure(attempt, metric).filter(|_| !is_count)?;
                is_beyond(cell, attempt, requirement, limit, value).then_some((metric, value))
            })?;
        Some(Caveat::SetAside { repeat: attempt.repeat(), metric, value })
    })
}

fn figure(attempt: &Row, metric: &Metric) -> Option<f64> {
    merge_column(metric, &[attempt]).or(attempt.number(metric.column))
}

fn stall_ms(attempt: &Row) -> f64 {
    attempt.get(column::LATE_MAX_MS).unwrap_or(0.0)
}

/// The figure that shows it, if clearly more of its operations failed, or half never began.
fn lacks_more(cell: &Cell, attempt: &Row, series: Series) -> Option<(&'static Metric, f64)> {
    let (counts, own) = (series.counts(), Shortfall::of(attempt, series));
    let valid = cell.valid.iter().map(|row| Shortfall::of(row, series));
    let fewest = valid.clone().map(|it| it.expected).reduce(f64::min)?;
    let usual = valid.map(Shortfall::share).fold(0.0, f64::max);
    let stalled = stall_ms(attempt) / rare_losses::window_ms(cell);
    if own.expected < (0.5 - stalled) * fewest {
        return Some((Metric::of_column(counts.expected.name)?, own.expected));
    }
    let chance = if usual > 0.0 || rare_losses::has_losses(cell) {
        let pooled = own.share().midpoint(usual);
        rare_losses::chance_gap(cell, pooled, own.expected)
            .hypot(rare_losses::chance_gap(cell, pooled, fewest))
    } else {
        0.0
    };
    (own.share() > usual + chance + stalled)
        .then_some((Metric::of_column(counts.failed_share.name)?, own.share()))
}

/// Whether `value` breaks the limit and stands out from the valid repeats, even without the time
/// for which the machine stalled or kept the programs waiting for a core.
fn is_beyond(
    cell: &Cell,
    attempt: &Row,
    requirement: &Requirement,
    limit: f64,
    value: f64,
) -> bool {
    let (scenario, metric, sign) =
        (&cell.folder.scenario, requirement.metric, judge::sign(requirement));
    let waited = attempt.get(column::CPU_WAIT_CORES).unwrap_or(0.0) * rare_losses::window_ms(cell);
    let longest_wait = STALLS_ON_THE_WAY * units::millis(scenario.validity.late_max);
    let unit = if metric.unit == Unit::Millis { Some("ms") } else { scenario.unit_of(metric) };
    let per_ms = unit.and_then(|unit| Scale::factor("ms", unit)).unwrap_or(0.0);
    let ours = per_ms * (STALLS_ON_THE_WAY * stall_ms(attempt) + waited.min(longest_wait));

    let valid = cell.valid.iter().filter_map(|row| Some(sign * figure(row, metric)?));
    let (best, worst) = (valid.clone().fold(f64::MAX, f64::min), valid.fold(f64::MIN, f64::max));
    sign * value - ours > (sign * limit).max(worst + (worst - best))
}
