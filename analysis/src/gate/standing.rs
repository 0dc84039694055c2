//! How single cells stand against all the budgets, for a search.

use super::Outcome;
use super::evaluator::BudgetEvaluator;
use crate::limit::Tried;
use crate::{Cell, Folder, column};

impl Folder {
    /// For each network label and point name: its worst outcome with `value` left at 0, and whether more
    /// repeats could decide it. `None` if it has no trials or no budget.
    #[doc(hidden)]
    pub fn standings(&self, wanted: &[(String, String)]) -> Vec<Option<(Tried, bool)>> {
        let cells = self.cells();
        let evaluator = BudgetEvaluator::new(self, &cells, None);
        let standing = |(network, point): &(String, String)| {
            let cell = &cells[evaluator.position(network, point)?];
            let tried = |outcome, budget: &str, seen| Tried {
                value: 0.0,
                outcome,
                budget: budget.to_owned(),
                seen,
                repeats: cell.planned,
                has_few_losses: crate::overview::has_few_losses(cell),
            };
            if let Some((budget, seen)) = self.breakdown(cell) {
                return Some((tried(Outcome::Failed, budget, seen), false));
            }
            let covering = self
                .budgets()
                .iter()
                .filter(|it| it.covers(cell.network, cell.point, &self.scenario));
            let judged =
                Vec::from_iter(covering.map(|budget| (budget, evaluator.judge(budget, cell))));
            let needs_repeats = judged.iter().any(|(_, it)| it.needs_repeats);
            let (budget, worst) = judged.into_iter().rev().max_by_key(|(_, it)| it.outcome)?;
            let reason = self.reason_of(cell, |_| true).filter(|_| cell.valid.is_empty());
            let needs_repeats = needs_repeats && worst.outcome == Outcome::NoVerdict;
            Some((tried(worst.outcome, &budget.text, reason.unwrap_or(worst.seen)), needs_repeats))
        };
        wanted.iter().map(standing).collect()
    }

    /// A program that fails, or a network that lets nothing through, is past the breaking point.
    fn breakdown(&self, cell: &Cell) -> Option<(&'static str, String)> {
        let crash = self.reason_of(cell, |row| row.is_true(column::PROGRAM_FAILED));
        let is_empty =
            |row: &crate::Row| row.cell(column::INVALID_REASON).starts_with("no samples");
        let silence = self.reason_of(cell, is_empty).filter(|_| cell.valid.is_empty());
        crash
            .map(|why| (super::NO_CRASH, why))
            .or(silence.map(|why| ("something gets through", why)))
    }

    fn reason_of(&self, cell: &Cell, is_wanted: impl Fn(&crate::Row) -> bool) -> Option<String> {
        let label = cell.network.label();
        let mut own = self.finished().filter(|row| {
            row.network_label() == label && row.cell(column::POINT) == cell.point.name
        });
        own.find(|row| is_wanted(row))?.get(column::INVALID_REASON)
    }
}
