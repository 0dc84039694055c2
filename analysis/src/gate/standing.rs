//! How single cells stand against all the budgets, for a search.

use paddlebench_scenario::Budget;

use super::evaluator::BudgetEvaluator;
use super::{Judgement, Outcome};
use crate::{Cell, Folder, Row, column};

/// The worst that is known of one cell.
#[allow(clippy::large_enum_variant, reason = "nearly every standing is the large one")]
pub enum Standing<'a> {
    /// A program failed in this trial, which is past the breaking point.
    Crashed(&'a Row),
    /// In this trial nothing got through. That is past it too.
    Silent(&'a Row),
    /// Its budgets were judged.
    Judged {
        /// The budget with the worst outcome.
        budget: &'a Budget,
        /// That outcome. It needs repeats if more of them could decide any of the budgets.
        judgement: Judgement,
        /// A trial that says why none is valid, if none is.
        invalid: Option<&'a Row>,
    },
}

impl Folder {
    /// The standing of each wanted network label and point name. `None` if it has no trials or no
    /// budget. `cells` are the folder's.
    pub fn standings<'a>(
        &'a self,
        cells: &'a [Cell<'a>],
        wanted: &[(String, String)],
    ) -> Vec<Option<(&'a Cell<'a>, Standing<'a>)>> {
        let evaluator = BudgetEvaluator::new(self, self.budgets(), cells, None);
        let standing = |(network, point): &(String, String)| {
            let cell = &cells[evaluator.position(network, point)?];
            let own = || {
                self.finished().filter(|row| {
                    row.cell(column::NETWORK_POINT) == network && row.cell(column::POINT) == point
                })
            };
            let invalid = || own().filter(|_| cell.valid.is_empty());
            let crash =
                own().find(|row| row.is_true(column::PROGRAM_FAILED)).map(Standing::Crashed);
            let silence = own().find(|row| row.is_true(column::NOTHING_ARRIVED));
            if let Some(breakdown) = crash.or(silence.map(Standing::Silent)) {
                return Some((cell, breakdown));
            }
            let covering = self
                .budgets()
                .iter()
                .filter(|it| it.covers(cell.network, cell.point, &self.scenario));
            let judged =
                Vec::from_iter(covering.map(|budget| (budget, evaluator.judge(budget, cell))));
            let needs_repeats = judged.iter().any(|(_, it)| it.needs_repeats);
            let (budget, mut judgement) =
                judged.into_iter().rev().max_by_key(|(_, it)| it.outcome)?;
            judgement.needs_repeats = needs_repeats && judgement.outcome == Outcome::NoVerdict;
            Some((cell, Standing::Judged { budget, judgement, invalid: invalid().next() }))
        };
        wanted.iter().map(standing).collect()
    }
}
