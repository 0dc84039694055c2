//! Judging budgets. A budget passes or fails only where the data can tell; else it has no verdict.

pub(crate) mod auto_repeats;
mod compare;
pub(crate) mod differences;
pub(crate) mod estimate;
mod evaluator;
mod export;
pub(crate) mod interval;
mod judge;
mod lateness;
pub(crate) mod missing_data;
mod standing;

use paddlebench_scenario::Budget;
use serde::{Deserialize, Serialize};

pub use self::compare::{Comparison, ComparisonSide};
use self::evaluator::BudgetEvaluator;
use crate::{Cell, Folder, column};

/// The budget that every scenario has.
const NO_CRASH: &str = "every program runs to its end";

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

impl Outcome {
    /// The symbol that stands for it: ✓, ? or ✗.
    pub fn mark(self) -> &'static str {
        ["✓", "?", "✗"][self as usize]
    }

    pub(crate) fn word(self) -> &'static str {
        ["passed", "no verdict", "failed"][self as usize]
    }
}

/// One budget on one point and network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The budget, as the user wrote it.
    pub budget: String,
    /// The point and the network.
    pub subject: String,
    /// Whether the budget holds there.
    pub outcome: Outcome,
    /// The measured value, and the reason if there is no verdict.
    pub seen: String,
}

/// The outcome of all budgets of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// The scenario's name.
    pub scenario: String,
    /// The worst outcome of any check. It is never `Passed` if a trial is invalid or missing.
    pub outcome: Outcome,
    /// One entry for each budget, point and network.
    pub checks: Vec<Check>,
    /// Trials that stayed invalid or were never run.
    pub(crate) trials_lacking: usize,
    /// Invalid trials that `repeats: auto` made up for.
    #[serde(default)]
    pub(crate) trials_replaced: usize,
    /// What to know beside the checks, such as how the baseline differs in its set-up.
    pub notes: Vec<String>,
}

impl Verdict {
    /// Judges `folder` against `budgets`. `baseline` is the run that the word `baseline` stands
    /// for.
    pub fn of(folder: &Folder, budgets: &[Budget], baseline: Option<&Folder>) -> Self {
        let (cells, baseline_cells) = (folder.cells(), baseline.map(Folder::cells));
        let evaluator = BudgetEvaluator::new(folder, &cells, baseline_cells.as_deref());
        let crashes =
            folder.summary.iter().filter(|row| row.is_true(column::PROGRAM_FAILED)).map(|row| {
                Check {
                    budget: NO_CRASH.to_owned(),
                    subject: format!(
                        "trial {} ({} on {})",
                        row.cell(column::TRIAL),
                        row.cell(column::POINT),
                        row.network_label()
                    ),
                    outcome: Outcome::Failed,
                    seen: row.cell(column::INVALID_REASON).to_owned(),
                }
            });
        let checks: Vec<Check> = crashes
            .chain(budgets.iter().flat_map(|budget| evaluator.check_budget(budget)))
            .collect();
        let valid: usize = cells.iter().map(|cell| cell.valid.len()).sum();
        let trials_lacking = cells.iter().map(Cell::trials_lacking).sum();
        let mut notes =
            baseline.map(|baseline| baseline_notes(folder, baseline)).unwrap_or_default();
        if checks.iter().any(|check| check.seen.contains(judge::ONE_REPEAT)) {
            notes.push("One repeat does not show the noise, so another run may give the opposite verdict. Use `repeats: auto`.".to_owned());
        }
        let of_trials = if trials_lacking > 0 { Outcome::NoVerdict } else { Outcome::Passed };
        Self {
            scenario: folder.scenario.name.clone(),
            outcome: checks.iter().map(|check| check.outcome).fold(of_trials, Outcome::max),
            checks,
            trials_lacking,
            trials_replaced: folder.planned_trials().saturating_sub(valid + trials_lacking),
            notes,
        }
    }

    /// A one-line summary.
    pub fn sentence(&self) -> String {
        if self.checks.is_empty() && self.trials_lacking + self.trials_replaced == 0 {
            return "Every trial is valid. No budgets were set.".to_owned();
        }
        let count = |outcome| self.checks.iter().filter(|check| check.outcome == outcome).count();
        let parts = [
            (count(Outcome::Passed), "passed"),
            (count(Outcome::Failed), "failed"),
            (count(Outcome::NoVerdict), "with no verdict"),
        ];
        let parts = parts.iter().filter(|(count, _)| *count > 0);
        let mut parts: Vec<String> = parts
            .map(|(count, what)| format!("{count} of {} checks {what}", self.checks.len()))
            .collect();
        if parts.is_empty() {
            parts.push("no budgets were set".to_owned());
        }
        parts.push(match (self.trials_lacking, self.trials_replaced) {
            (0, 0) => "every trial is valid".to_owned(),
            (0, 1) => "1 invalid trial was replaced".to_owned(),
            (0, count) => format!("{count} invalid trials were replaced"),
            (1, 0) => "1 trial is invalid or was not run".to_owned(),
            (lacking, replaced) => {
                format!("{} trials are invalid or were not run", lacking + replaced)
            }
        });
        format!("Verdict: {}; {}.", self.outcome.word(), parts.join(", "))
    }
}

fn baseline_notes(folder: &Folder, baseline: &Folder) -> Vec<String> {
    let mut notes = differences::between(folder, baseline, "The baseline");
    notes.extend(folder.origin.compare_with_base(&baseline.origin));
    let mut invalid = baseline.finished().filter(|row| !row.is_true(column::VALID));
    if let Some(first) = invalid.next() {
        notes.push(format!(
            "Of the baseline's trials, {} stayed invalid. The first: {}.",
            1 + invalid.count(),
            first.cell(column::INVALID_REASON)
        ));
    }
    notes
}
