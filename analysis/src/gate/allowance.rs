//! Which failed operations count as infinitely late. All do, unless something allows for them.

use paddlebench_model::{Basis, Counted};
use paddlebench_scenario::Budget;

use super::interval::{Interval, Looks};
use super::part::Part;
use super::rare_losses;
use crate::edge::Tally;

/// The parts of an edge's failures that are infinitely late, and that are as good as unknown. The
/// rest are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Treatment {
    pub(crate) late: f64,
    pub(crate) open: f64,
}

impl Treatment {
    /// How many operations are late, and how many could be anything.
    pub(crate) fn apply(self, Tally { failed, unknown, .. }: Tally) -> (u64, u64) {
        let [late, open] =
            [self.late, self.open].map(|part| (failed as f64 * part - 1e-6).ceil() as u64);
        (late, open + unknown)
    }

    /// The failures beyond what these budgets allow for are late.
    pub(crate) fn under(budgets: &[Budget], part: &Part) -> Self {
        let (cell, tally) = (part.cell, part.tally());
        let Some(series) = part.basis.late_series().filter(|_| tally.failed > 0) else {
            return Self::default();
        };
        let applies = |budget: &&Budget| {
            let has_edge = part.edge.as_ref().map_or(budget.edges.is_empty(), |edge| {
                [edge, &edge.whole()].iter().any(|it| it.is_covered(&budget.edges, cell.point))
            });
            budget.allows_failures_of(series)
                && has_edge
                && budget.selects(cell.network, cell.point, &cell.folder.scenario)
        };
        // The tightest limit on all failures, on error statuses and on the others.
        let mut limits = [None::<f64>; 3];
        for Budget { requirement, .. } in budgets.iter().filter(applies) {
            let (which, scale) = match requirement.metric.basis() {
                Basis::FailedShare(_) => (0, tally.known() as f64),
                Basis::Count(_, Counted::Errors) => (1, part.repeats.len() as f64),
                _ => (2, part.repeats.len() as f64),
            };
            // A relative budget is judged by itself.
            let most = if requirement.reference.is_some() {
                f64::INFINITY
            } else {
                requirement.offset * scale
            };
            limits[which] = Some(limits[which].map_or(most, |known| known.min(most)));
        }
        let [all, errors, others] = limits;
        let up_to =
            |count: u64, limit: Option<f64>| (count as f64).min(limit.or(all).unwrap_or(0.0));
        let allowed = (up_to(tally.errors, errors) + up_to(tally.failed - tally.errors, others))
            .min(all.unwrap_or(f64::INFINITY));
        Self { late: (1.0 - allowed / tally.failed as f64).clamp(0.0, 1.0), open: 0.0 }
    }

    /// Beside a reference, its share of failures is allowed for too. What is late is clearly more.
    pub(crate) fn beside(self, part: &Part, reference: &Part, looks: Looks) -> Self {
        let [ours, theirs] = [part, reference].map(Part::tally);
        let excess = ours.failed_share() - theirs.failed_share();
        if self.late == 0.0 || excess <= 0.0 {
            return Self::default();
        }
        let gap = |part: &Part, it: Tally| {
            rare_losses::chance_gap(part.cell, it.failed_share(), it.known() as f64)
        };
        let exceeds_chance = excess > gap(part, ours).hypot(gap(reference, theirs));
        let shares =
            |part: &Part| Vec::from_iter(part.repeats.iter().map(|it| it.tally.failed_share()));
        let differences = Vec::from_iter(
            shares(part).into_iter().zip(shares(reference)).map(|(ours, theirs)| ours - theirs),
        );
        let repeats_agree =
            Interval::of_mean(&differences, 0.0, looks).is_none_or(|it| it.centre > it.radius);
        let beyond = self.late.min(excess / ours.failed_share());
        match (exceeds_chance, theirs.failed) {
            (true, _) if repeats_agree || theirs.failed == 0 => Self { late: beyond, open: 0.0 },
            (true, _) | (_, 0) => Self { late: 0.0, open: beyond },
            (false, _) => Self::default(),
        }
    }
}
