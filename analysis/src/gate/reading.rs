//! A metric of a cell's worst edge, for tables, trends and exports.

use paddlebench_model::Metric;
use paddlebench_scenario::EdgeSelector;

use super::allowance::Treatment;
use super::estimate::Estimate;
use super::interval::Looks;
use super::part::{Part, Query, Side};
use crate::{Caveat, Cell};

/// What a metric can be, given the operations whose outcome is unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// With all of them at their lowest.
    pub low: f64,
    /// With all of them at their highest.
    pub high: f64,
}

/// One metric of one point on one network, in one run.
pub struct Reading {
    /// The worst case, which is what a budget has to meet.
    pub value: Option<f64>,
    /// Its 95% confidence interval.
    pub bounds: Option<[f64; 2]>,
    /// How many repeats it rests on.
    pub valid_repeats: usize,
    /// What is missing from the value, or why there is none.
    pub caveats: Vec<Caveat>,
}

impl<'a> Cell<'a> {
    pub(crate) fn query<'b>(
        &'b self,
        metric: &'static Metric,
        edges: &'b EdgeSelector,
    ) -> Query<'b> {
        Query { metric, edges, unit: self.folder.scenario.unit_of(metric), precedent: None }
    }

    /// Whether more of this metric is better.
    pub fn is_better_when_larger(&self, metric: &Metric) -> bool {
        let scenario = &self.folder.scenario;
        let has_floor = scenario
            .budgets
            .iter()
            .any(|it| it.requirement.metric == metric && !it.requirement.is_ceiling);
        has_floor
            || Metric::custom_name(metric.column)
                .is_some_and(|name| scenario.is_better_when_larger(name))
    }

    /// The metric on the worst edge, with the failures that the run's budgets do not allow for.
    pub fn span(&self, metric: &'static Metric) -> Option<Span> {
        let (parts, pick) = (
            Part::all(self, self.query(metric, &EdgeSelector::default())).ok()?,
            if self.is_better_when_larger(metric) { f64::min } else { f64::max },
        );
        let worst = |side| {
            parts.iter().filter_map(|it| it.value(&it.repeats, it.treatment(), side)).reduce(pick)
        };
        Some(Span { low: worst(Side::Low)?, high: worst(Side::High)? })
    }

    /// The same for each of these edges or roles.
    pub fn spans(
        &self,
        metric: &'static Metric,
        edges: &EdgeSelector,
    ) -> Vec<(crate::EdgeKey, Span)> {
        let span = |part: &Part| {
            let [low, high] = [Side::Low, Side::High]
                .map(|side| part.value(&part.repeats, part.treatment(), side));
            Some((part.edge.clone()?, Span { low: low?, high: high? }))
        };
        let parts = Part::all(self, self.query(metric, edges)).unwrap_or_default();
        parts.iter().filter_map(span).collect()
    }

    /// The worst case of [`Self::span`], if that is finite.
    pub fn value(&self, metric: &'static Metric) -> Option<f64> {
        self.span(metric)
            .map(|it| if self.is_better_when_larger(metric) { it.low } else { it.high })
            .filter(|it| it.is_finite())
    }

    /// What failed or is unknown on each edge of a metric.
    pub fn gaps(&self, metric: &'static Metric) -> Vec<(Option<crate::EdgeKey>, Caveat)> {
        let parts =
            Part::all(self, self.query(metric, &EdgeSelector::default())).unwrap_or_default();
        parts
            .iter()
            .flat_map(|part| part.caveats(part.treatment()).map(|it| (part.edge.clone(), it)))
            .collect()
    }

    /// The part that is worst in its worst case.
    pub(crate) fn worst_part(
        &'a self,
        metric: &'static Metric,
        unit: Option<&str>,
    ) -> Result<Part<'a>, Caveat> {
        let edges = EdgeSelector::default();
        let (side, sign) =
            if self.is_better_when_larger(metric) { (Side::Low, -1.0) } else { (Side::High, 1.0) };
        let parts = Part::all(self, Query { unit, ..self.query(metric, &edges) })?.into_iter();
        let badness = parts.map(|it| {
            (it.value(&it.repeats, it.treatment(), side).map_or(f64::INFINITY, |it| sign * it), it)
        });
        Ok(badness.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a part").1)
    }
}

impl Part<'_> {
    /// Under its own run's budgets.
    pub(crate) fn treatment(&self) -> Treatment {
        Treatment::under(&self.cell.folder.scenario.budgets, self)
    }
}

impl Reading {
    /// Reads one metric of a cell. A custom one is converted to `unit`.
    pub fn of(cell: &Cell, metric: &'static Metric, unit: Option<&str>) -> Self {
        let (valid_repeats, planned) = (cell.valid.len(), cell.planned);
        let mut caveats = Vec::from_iter(
            (valid_repeats < planned as usize)
                .then_some(Caveat::InvalidRepeats { valid: valid_repeats, planned }),
        );
        let worst = cell.worst_part(metric, unit).and_then(|part| {
            caveats.splice(..0, part.caveats(part.treatment()));
            let estimate = Estimate::of(&part, part.treatment(), Looks::One)?;
            let worst = estimate.cases(!cell.is_better_when_larger(metric))[1].clone();
            estimate.too_few.map_or(Ok(worst), |(few, _)| Err(few))
        });
        let worst = worst.map_err(|why| caveats.push(why)).ok();
        let bounds = worst
            .as_ref()
            .and_then(|it| it.bounds)
            .filter(|it| it.iter().all(|end| end.is_finite()));
        Self { value: worst.map(|it| it.pooled), bounds, valid_repeats, caveats }
    }

    /// Its value, unless that is infinite.
    pub fn finite_value(&self) -> Option<f64> {
        self.value.filter(|value| value.is_finite())
    }

    /// The distance from its value to the further end of its interval.
    pub fn radius(&self) -> Option<f64> {
        self.finite_value()
            .zip(self.bounds)
            .map(|(value, [low, high])| (value - low).max(high - value))
    }
}
