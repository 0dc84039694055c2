//! `repeats: auto`: which points need more repeats.

use std::ops::RangeInclusive;

use paddlebench_scenario::Reference;

use super::Outcome;
use super::evaluator::BudgetEvaluator;
use crate::{Cell, Folder, column};

/// The run that `baseline` in a budget stands for.
#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    /// There is none.
    None,
    /// An earlier run. Repeats beyond its own would have nothing to be compared with.
    Stored(&'a Folder),
    /// The base of a gate, which gets every repeat that the run gets.
    Growing(&'a Folder),
}

/// For each selected point and network, the repeats to run next. All the ranges are empty when
/// no budget could be decided by more.
pub fn further_repeats(folder: &Folder, baseline: Baseline) -> Vec<RangeInclusive<u32>> {
    let cells = folder.cells();
    let baseline_cells = match baseline {
        Baseline::None => None,
        Baseline::Stored(folder) | Baseline::Growing(folder) => Some(folder.cells()),
    };
    let evaluator =
        BudgetEvaluator::new(folder, folder.budgets(), &cells, baseline_cells.as_deref());
    let lacks_trials = |cell: &Cell| cell.trials_lacking() > 0 && !is_always_invalid(cell);
    let mut is_undecided = Vec::from_iter(cells.iter().map(lacks_trials));
    let mut has_failed = Vec::from_iter(
        cells.iter().map(|cell| cell.valid.iter().any(|row| row.is_true(column::NOTHING_ARRIVED))),
    );
    let mut limits = vec![folder.scenario.max_repeats(); cells.len()];
    // Pairs of positions: a cell, and the one that it is compared with.
    let mut comparisons = Vec::new();
    for budget in folder.budgets() {
        for position in evaluator.covered_by(budget) {
            let cell = &cells[position];
            let judgement = evaluator.judge(budget, cell);
            is_undecided[position] |= judgement.needs_repeats;
            has_failed[position] |= judgement.outcome == Outcome::Failed;
            match (&budget.requirement.reference, baseline) {
                (Some(Reference::Baseline), Baseline::Stored(_)) => {
                    let stored = evaluator.in_baseline(cell).and_then(|it| it.finished.last());
                    limits[position] = limits[position].min(stored.copied().unwrap_or(u32::MAX));
                }
                (Some(Reference::Sibling { key, name }), _) => {
                    comparisons.extend(evaluator.sibling(cell, key, name).map(|it| (position, it)));
                }
                _ => {}
            }
        }
    }

    let mut targets = Vec::from_iter(cells.iter().map(|cell| cell.planned));
    let has_crashed = folder.summary.iter().any(|row| row.is_true(column::PROGRAM_FAILED));
    for (position, cell) in cells.iter().enumerate() {
        if is_undecided[position] && !has_failed[position] && !has_crashed {
            targets[position] = cell.next_repeats().min(limits[position]);
        }
    }
    // A reference needs every repeat of the cells that are compared with it.
    while let Some(&(cell, reference)) =
        comparisons.iter().find(|(cell, reference)| targets[*reference] < targets[*cell])
    {
        targets[reference] = targets[cell];
    }
    cells.iter().zip(targets).map(|(cell, target)| cell.planned + 1..=target).collect()
}

impl Cell<'_> {
    /// How many repeats an undecided cell has at the next look. Each look reads the whole folder, so
    /// looks get rarer as it grows.
    pub fn next_repeats(&self) -> u32 {
        self.planned + (self.planned / 5).max(1)
    }
}

/// Whether so many repeats were all invalid that the cause is not chance.
pub(super) fn is_always_invalid(cell: &Cell) -> bool {
    cell.valid.is_empty() && cell.finished.len() >= cell.folder.scenario.repeats() as usize
}
