//! Judging budgets. A budget passes or fails only where the data can tell; else it has no verdict.

mod allowance;
mod auto_repeats;
mod caveat;
mod contrast;
mod differences;
pub(crate) mod estimate;
mod evaluator;
pub(crate) mod evidence;
pub(crate) mod interval;
mod judge;
mod lateness;
mod movement;
pub(crate) mod part;
mod rare_losses;
mod reading;
mod set_aside;
mod set_up;
mod standing;
mod unanswered;

use paddlebench_scenario::Budget;
use serde::{Deserialize, Serialize};

pub use self::auto_repeats::{Baseline, further_repeats};
pub use self::caveat::Caveat;
pub use self::contrast::{Contrast, Lower, missing_repeats};
pub use self::differences::{Difference, Setting};
use self::evaluator::BudgetEvaluator;
pub use self::interval::MAX_ESTIMATED_REPEATS;
pub use self::judge::{Judgement, Seen};
pub use self::movement::Movement;
pub use self::reading::{Reading, Span};
pub use self::set_up::SlowLink;
pub use self::standing::Standing;
use crate::{Cell, Folder, Row, column};

/// The result of judging a budget, ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The data shows that the budget holds.
    Passed,
    /// The data cannot decide.
    NoVerdict,
    /// The data shows that the budget is broken.
    Failed,
}

/// One budget on one point and network.
pub struct BudgetCheck<'a> {
    /// The budget.
    pub budget: &'a Budget,
    /// The cell's title, or the budget's selector if it covers none.
    pub subject: String,
    /// The network's label and the point's name.
    pub cell: Option<(String, String)>,
    /// Whether it holds there.
    pub judgement: Judgement,
}

/// How a run stands against its budgets.
pub struct Assessment<'a> {
    /// The worst outcome of any check. It is never `Passed` if a trial is invalid or missing.
    pub outcome: Outcome,
    /// The trials in which a program failed or nothing arrived, which fails any run.
    pub crashes: Vec<&'a Row>,
    /// One entry for each budget, point and network.
    pub checks: Vec<BudgetCheck<'a>>,
    /// Trials that stayed invalid or were never run.
    pub trials_lacking: usize,
    /// Invalid trials that `repeats: auto` made up for.
    pub trials_replaced: usize,
}

impl<'a> Assessment<'a> {
    /// Judges `folder` against `budgets`. `baseline` is the run that the word `baseline` stands for.
    pub fn of(folder: &'a Folder, budgets: &'a [Budget], baseline: Option<&Folder>) -> Self {
        let (cells, baseline_cells) = (folder.cells(), baseline.map(Folder::cells));
        let evaluator = BudgetEvaluator::new(folder, budgets, &cells, baseline_cells.as_deref());
        let crashes = Vec::from_iter(folder.summary.iter().filter(|row| {
            row.is_true(column::PROGRAM_FAILED) || row.is_true(column::NOTHING_ARRIVED)
        }));
        let checks =
            Vec::from_iter(budgets.iter().flat_map(|budget| evaluator.check_budget(budget)));
        let valid: usize = cells.iter().map(|cell| cell.valid.len()).sum();
        let trials_lacking = cells.iter().map(Cell::trials_lacking).sum();
        let of_trials = match trials_lacking {
            _ if !crashes.is_empty() => Outcome::Failed,
            0 => Outcome::Passed,
            _ => Outcome::NoVerdict,
        };
        Self {
            outcome: checks
                .iter()
                .map(|check| check.judgement.outcome)
                .fold(of_trials, Outcome::max),
            crashes,
            checks,
            trials_lacking,
            trials_replaced: folder.planned_trials().saturating_sub(valid + trials_lacking),
        }
    }
}
