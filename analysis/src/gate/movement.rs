//! What else differs between a cell and the same cell of a baseline.

use paddlebench_model::{Metric, Series, Statistic, Unit};
use paddlebench_scenario::EdgeSelector;
use strum::VariantArray;

use super::allowance::Treatment;
use super::estimate::Estimate;
use super::interval::Looks;
use super::part::Part;
use crate::{Cell, EdgeKey, column};

/// A smaller change than this share is not worth a mention.
const NOTABLE: f64 = 0.1;

/// A metric of one edge or role that has clearly changed.
#[derive(Debug)]
pub struct Movement {
    /// The metric.
    pub metric: &'static Metric,
    /// The edge or the role.
    pub edge: EdgeKey,
    /// Its value in the baseline. `None` if that has no such edge.
    pub before: Option<f64>,
    /// Its value now.
    pub after: f64,
}

impl Movement {
    /// Each series' times, each role's resources and bytes, and each edge's packets. The largest
    /// relative change comes first.
    pub fn between(cell: &Cell, baseline: &Cell) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        let times = Series::VARIANTS.iter().flat_map(|series| {
            [500, 990].map(|it| Metric::of_series(*series, Statistic::PerMille(it)))
        });
        let others = [
            column::CPU_CORES.name,
            column::CPU_WAIT_CORES.name,
            column::MEMORY_MAX_MB.name,
            column::PACKET_COUNT.name,
            column::UP_KBPS.name,
        ];
        let any = EdgeSelector::every_edge();
        for metric in times.chain(others.into_iter().filter_map(Metric::of_column)) {
            let [ours, theirs] = [cell, baseline]
                .map(|it| Part::all(it, it.query(metric, &any)).unwrap_or_default());
            for part in ours.iter().filter(|_| !theirs.is_empty()) {
                // A tail is named only if its median has not moved.
                let is_named = metric.series().is_some()
                    && all.iter().any(|it| Some(&it.edge) == part.edge.as_ref());
                all.extend(Self::of(part, &theirs).filter(|_| !is_named));
            }
        }
        let size = |it: &Self| (it.after / it.before.unwrap_or(0.0)).ln().abs();
        all.sort_by(|a, b| size(b).total_cmp(&size(a)));
        all
    }

    fn of(part: &Part, theirs: &[Part]) -> Option<Self> {
        let (metric, edge) = (part.metric, part.edge.clone()?);
        let case = |part: &Part, other: &Cell| {
            let estimate =
                Estimate::paired_with(part, other, Treatment::default(), Looks::One).ok()?;
            (estimate.too_few.is_none() && estimate.low.pooled == estimate.high.pooled)
                .then_some(estimate.low)
        };
        let ours = case(part, theirs[0].cell)?;
        let Some(other) = theirs.iter().find(|it| it.edge == part.edge) else {
            // A port that is drawn anew in each trial is no news.
            let is_news = metric.column == column::PACKET_COUNT.name
                && part.repeats.len() == part.cell.valid.len();
            return (is_news && ours.pooled > 0.0).then_some(Self {
                metric,
                edge,
                before: None,
                after: ours.pooled,
            });
        };
        let before = case(other, part.cell)?;
        let interval = ours.difference_interval(1.0, &before)?;
        let least = match metric.unit {
            Unit::Millis => {
                1.0 + ours.lateness.max(before.lateness) + ours.clock_error + before.clock_error
            }
            Unit::Cores => 0.02,
            _ => 1.0,
        };
        let has_moved = interval.centre.abs() > interval.radius
            && (ours.pooled - before.pooled).abs() > least.max(NOTABLE * before.pooled);
        has_moved.then_some(Self { metric, edge, before: Some(before.pooled), after: ours.pooled })
    }
}
