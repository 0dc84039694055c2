//! A retry must not hide what a user's program did. An invalid attempt counts for nothing, but it
//! prevents a pass if it was worse than the valid repeats by more than the machine can explain.

use paddlebench_model::{Basis, Counted, Doubt, Metric, Scale, Series, Statistic, Unit};
use paddlebench_scenario::{Budget, Requirement, units};

use super::{judge, lateness, rare_losses};
use crate::cell::merge_column;
use crate::edge::Edge;
use crate::{Caveat, Cell, EdgeKey, Row, Shortfall, column};

/// Beside its longest stall, a late machine may cost a program this share of its throughput.
const SLOWDOWN: f64 = 0.1;

/// The first invalid attempt that speaks against a budget whose limit is `limit`. It is compared on
/// `edge`, and on any edge of that kind that no valid repeat has.
pub(super) fn doubt(
    cell: &Cell,
    budget: &Budget,
    edge: Option<&EdgeKey>,
    limit: f64,
) -> Option<Caveat> {
    let Budget { requirement, edges: selector, .. } = budget;
    let valid_edges = || cell.valid.iter().map(|it| cell.folder.edges_for(it, selector));
    cell.invalid.iter().find_map(|&row| {
        let own_edges = cell.folder.edges_of_invalid(row);
        // An attempt that ended early has no edges, and older folders kept none of a retried one.
        let Some(edge) = edge.filter(|_| !own_edges.is_empty()) else {
            let whole = InvalidAttempt { cell, row, edge: None, own: row, valid: &cell.valid };
            return whole.doubt(requirement, limit);
        };
        let new = own_edges.iter().map(|it| &it.key).filter(|key| {
            key.kind == edge.kind
                && key.is_covered(selector, cell.point)
                && valid_edges().flatten().all(|it| it.key != **key)
        });
        new.chain([edge]).find_map(|key| {
            let figures = |edges: &[Edge]| figures_of(edges, key, requirement.metric);
            let (own, valid) = (figures(&own_edges), Vec::from_iter(valid_edges().map(figures)));
            InvalidAttempt { cell, row, edge: Some(key), own: &own, valid: &Vec::from_iter(&valid) }
                .doubt(requirement, limit)
        })
    })
}

/// One edge's counts, and its value of `metric`, under the names that `summary.csv` has for them.
fn figures_of(edges: &[Edge], key: &EdgeKey, metric: &Metric) -> Row {
    let Some(Edge { row: own, tally, .. }) = edges.iter().find(|it| it.key == *key) else {
        return Row::default();
    };
    let (mut row, basis) = (own.clone(), metric.basis());
    if let Some(series) = basis.late_series().or(basis.failed_series()) {
        row.set(series.counts().expected, tally.known());
        row.set(series.counts().missing, tally.failed);
    }
    let value = match basis {
        Basis::Statistic(_, which) => {
            Statistic::ALL.iter().find(|it| it.1 == which).and_then(|(name, _)| own.number(name))
        }
        Basis::Count(_, Counted::Expected) => Some(tally.known() as f64),
        Basis::Count(_, Counted::Done) => Some(tally.done as f64),
        _ => return row,
    };
    row.set_by_name(metric.column, value);
    row
}

fn figure(row: &Row, metric: &Metric) -> Option<f64> {
    merge_column(metric, &[row]).or(row.number(metric.column))
}

/// The highest of these values, plus the distance from the lowest.
fn highest_by_chance(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    Some(2.0 * values.clone().reduce(f64::max)? - values.reduce(f64::min)?)
}

/// An invalid attempt beside the valid repeats, on one edge or as a whole.
#[derive(Clone, Copy)]
struct InvalidAttempt<'a> {
    cell: &'a Cell<'a>,
    /// Its row of `summary.csv`.
    row: &'a Row,
    edge: Option<&'a EdgeKey>,
    /// Its figures, and those of each valid repeat.
    own: &'a Row,
    valid: &'a [&'a Row],
}

impl InvalidAttempt<'_> {
    fn doubt(&self, requirement: &Requirement, limit: f64) -> Option<Caveat> {
        let (metric, basis) = (requirement.metric, requirement.metric.basis());
        let series = basis.late_series().or(basis.failed_series());
        let value = figure(self.own, metric);
        let is_worse = match value {
            Some(value) => {
                basis.failed_series().is_none() && self.is_beyond(requirement, limit, value)
            }
            None => self.valid.iter().all(|it| figure(it, metric).is_some()),
        };
        let (metric, value) = series
            .and_then(|it| self.lacks_more(it))
            .or(is_worse.then_some((metric, value)))
            .or(self.has_more_unknown().then_some((metric, None)))?;
        let edge = self.edge.cloned().map(Box::new);
        Some(Caveat::SetAside { repeat: self.row.repeat(), edge, metric, value })
    }

    fn stall_ms(&self) -> f64 {
        self.row.get(column::LATE_MAX_MS).unwrap_or(0.0)
    }

    /// The share of a throughput that the machine may have cost. Some is always left.
    fn lost_throughput(&self) -> f64 {
        (self.stall_ms() / rare_losses::window_ms(self.cell) + SLOWDOWN).min(1.0 - SLOWDOWN)
    }

    /// The figure that shows it, if clearly fewer of its operations began, or clearly more failed. A
    /// stall delays operations, and does not make them fail.
    fn lacks_more(&self, series: Series) -> Option<(&'static Metric, Option<f64>)> {
        let Self { cell, own: row, valid, .. } = *self;
        let (counts, own) = (series.counts(), Shortfall::of(row, series));
        let valid = valid.iter().map(|it| Shortfall::of(it, series));
        let fewest = -highest_by_chance(valid.clone().map(|it| -it.expected))?;
        if own.expected < (1.0 - self.lost_throughput()) * fewest
            || !self.row.cell(column::UNFINISHED_SENDERS).is_empty()
        {
            return Some((Metric::of_column(counts.expected.name)?, row.float(counts.expected)));
        }
        let usual = valid.map(Shortfall::share).fold(0.0, f64::max);
        let gap = rare_losses::chance_gap(cell, own.share().midpoint(usual), own.expected);
        let chance =
            if usual > 0.0 || rare_losses::has_losses(cell) { gap.hypot(gap) } else { 0.0 };
        (own.share() > usual + chance)
            .then_some((Metric::of_column(counts.failed_share.name)?, Some(own.share())))
    }

    /// Whether more of its outcomes are unknown. A stall can hide some, but makes no program fail or stop.
    fn has_more_unknown(&self) -> bool {
        let share = |row: &Row| {
            let [done, failed, unknown] = [column::DONE, column::FAILED, column::UNKNOWN]
                .map(|it| row.float(it).unwrap_or(0.0));
            unknown / (done + failed + unknown).max(1.0)
        };
        let excused = match self.own.cell(column::UNKNOWN_REASON).parse() {
            Ok(Doubt::Silent | Doubt::StoppedEarly | Doubt::CallFailed) => 0.0,
            _ => self.lost_throughput(),
        };
        share(self.own) > self.valid.iter().map(|it| share(it)).fold(0.0, f64::max) + excused
    }

    /// Whether `value` breaks the limit and stands out from the valid repeats, even without what the
    /// machine may have added to a time or taken from a throughput.
    fn is_beyond(&self, requirement: &Requirement, limit: f64, value: f64) -> bool {
        let (metric, sign) = (requirement.metric, judge::sign(requirement));
        let valid = self.valid.iter().filter_map(|row| Some(sign * figure(row, metric)?));
        let usual = highest_by_chance(valid).unwrap_or(f64::MIN);
        let unit = if metric.unit == Unit::Millis {
            Some("ms")
        } else {
            self.cell.folder.scenario.unit_of(metric)
        };
        let best = match unit.and_then(|unit| Scale::factor("ms", unit)) {
            _ if !requirement.is_ceiling => -value - self.lost_throughput() * usual.abs(),
            per_ms => self.without_stalls(metric, value, per_ms.unwrap_or(0.0)),
        };
        best > usual.max(sign * limit)
    }

    /// The least that a time of `value` would have been on a punctual machine. It is no lower than a
    /// lower statistic, which a stall may not have reached.
    fn without_stalls(&self, metric: &Metric, value: f64, per_ms: f64) -> f64 {
        let own = metric.basis().statistic();
        let is_lower = |which: &Statistic| match (which, own) {
            (Statistic::PerMille(lower), Some(Statistic::PerMille(own))) => *lower < own,
            _ => *which == Statistic::Min && own.is_some(),
        };
        let lower = Statistic::ALL.into_iter().filter(|(_, which)| is_lower(which));
        let lower = lower.filter_map(|(name, which)| Some((self.own.number(name)?, Some(which))));
        let least = |(value, which)| value - per_ms * self.added_ms(metric, which);
        lower.map(least).fold(least((value, own)), f64::max)
    }

    /// The most that stalls and waiting for a core can have added to this statistic of a time.
    fn added_ms(&self, metric: &Metric, statistic: Option<Statistic>) -> f64 {
        let window = rare_losses::window_ms(self.cell);
        let longest_wait = units::millis(self.cell.folder.scenario.validity.late_max);
        let waited = self.row.get(column::CPU_WAIT_CORES).unwrap_or(0.0) * window;
        let held_up = self.stall_ms() + waited.min(longest_wait);
        // Only the operations that fall due meanwhile are late. A program's own sample may sum up many,
        // so one more of those may be late, and that may be the only one.
        let samples = self.own.float(column::DONE).unwrap_or(1.0);
        let one_more = Metric::custom_name(metric.column).map_or(0.0, |_| 1.0 / samples);
        let untouched = 1.0 - (held_up / window + one_more).min(1.0);
        let weight = match statistic {
            Some(Statistic::Mean) => 1.0 - untouched,
            Some(Statistic::Min) if untouched > 0.0 => 0.0,
            Some(Statistic::PerMille(share)) if f64::from(share) < 1e3 * untouched => 0.0,
            _ => 1.0,
        };
        weight * held_up + lateness::allowance(&[self.row], Some(Statistic::Mean))
    }
}
