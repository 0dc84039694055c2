//! A run's assessment in words, as `verdict.json` stores it.

mod compare;
mod export;

use paddlebench_results::folder::VERDICT;
use paddlebench_results::{
    Assessment, BudgetCheck, Caveat, Difference, Error, Folder, Movement, Origin, Outcome, column,
};
use paddlebench_scenario::Budget;
use serde::{Deserialize, Serialize};

pub use self::compare::{Comparison, ComparisonSide};
use crate::text::Describe;
use crate::text::network::describe_difference;

/// The budget that every scenario has.
pub(crate) const NO_CRASH: &str = "every program runs to its end";

/// Its second, and what is said of a trial that breaks it.
pub(crate) const NO_SILENCE: &str = "something gets through";
pub(crate) const NOTHING_ARRIVED: &str = "nothing arrived in the window";

/// The symbol that stands for an outcome: ✓, ? or ✗.
pub fn mark(outcome: Outcome) -> &'static str {
    ["✓", "?", "✗"][outcome as usize]
}

pub(crate) fn word(outcome: Outcome) -> &'static str {
    ["passed", "no verdict", "failed"][outcome as usize]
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
    /// The same in numbers, for charts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) figures: Option<Figures>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Figures {
    column: String,
    /// `None` if it is infinite.
    pub(crate) value: Option<f64>,
    pub(crate) limit: Option<f64>,
}

impl Check {
    pub(crate) fn metric(&self) -> Option<&'static paddlebench_model::Metric> {
        paddlebench_model::Metric::of_column(&self.figures.as_ref()?.column)
    }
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
    /// The folder's stored verdict, which may have used a baseline. If there is none, the folder is
    /// judged on its own.
    pub fn stored_in(folder: &Folder) -> Result<Self, Error> {
        let path = folder.path.join(VERDICT);
        match std::fs::read(&path) {
            Ok(bytes) => {
                serde_json::from_slice(&bytes).map_err(|error| Error::damaged(&path, error))
            }
            Err(_) => Ok(Self::of(folder, folder.budgets(), None)),
        }
    }

    /// Judges `folder` against `budgets`. `baseline` is the run that the word `baseline` stands for.
    pub fn of(folder: &Folder, budgets: &[Budget], baseline: Option<&Folder>) -> Self {
        let Assessment { outcome, crashes, checks, trials_lacking, trials_replaced } =
            Assessment::of(folder, budgets, baseline);
        let mut notes =
            baseline.map(|baseline| baseline_notes(folder, baseline)).unwrap_or_default();
        notes.extend(
            baseline.map(|baseline| what_moved(folder, baseline, &checks)).unwrap_or_default(),
        );
        if checks.iter().any(|check| check.judgement.caveats.contains(&Caveat::OneRepeat)) {
            notes.push("One repeat does not show the noise, so another run may give the opposite verdict. Use `repeats: auto`.".to_owned());
        }
        let crashes = crashes.into_iter().map(|row| {
            let [point, network, why] =
                [column::POINT, column::NETWORK_POINT, column::INVALID_REASON]
                    .map(|it| row.cell(it));
            let subject = format!("trial {} ({point} on {network})", row.cell(column::TRIAL));
            let (budget, why) = if row.is_true(column::NOTHING_ARRIVED) {
                (NO_SILENCE, NOTHING_ARRIVED)
            } else {
                (NO_CRASH, why)
            };
            Check {
                budget: budget.to_owned(),
                subject,
                outcome: Outcome::Failed,
                seen: why.to_owned(),
                figures: None,
            }
        });
        let checks =
            checks.into_iter().map(|BudgetCheck { budget, subject, judgement, .. }| Check {
                figures: judgement.seen.as_ref().map(|seen| Figures {
                    column: budget.requirement.metric.column.to_owned(),
                    value: Some(seen.value).filter(|it| it.is_finite()),
                    limit: Some(seen.limit(&budget.requirement)).filter(|it| it.is_finite()),
                }),
                budget: budget.text.clone(),
                subject,
                outcome: judgement.outcome,
                seen: judgement.describe(),
            });
        let (scenario, checks) = (folder.scenario.name.clone(), crashes.chain(checks).collect());
        Self { scenario, outcome, checks, trials_lacking, trials_replaced, notes }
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
        format!("Verdict: {}; {}.", word(self.outcome), parts.join(", "))
    }
}

fn baseline_notes(folder: &Folder, baseline: &Folder) -> Vec<String> {
    let differences = Difference::between(folder, baseline);
    let mut notes =
        Vec::from_iter(differences.iter().map(|it| describe_difference("The baseline", it) + "."));
    notes.extend(sides_of_a_gate(&folder.origin, &baseline.origin));
    let mut invalid = baseline.finished().filter(|row| !row.is_true(column::VALID));
    if let Some(first) = invalid.next() {
        // Notes reach a pull request, where a program's output must not.
        let why = match first.cell(column::INVALID_REASON) {
            _ if first.is_true(column::PROGRAM_FAILED) => "a program failed; see its summary.csv",
            reason => reason,
        };
        let count = 1 + invalid.count();
        notes.push(format!("Of the baseline's trials, {count} stayed invalid. The first: {why}."));
    }
    notes
}

/// For the first cells that fail a budget, what else differs from the baseline.
fn what_moved(folder: &Folder, baseline: &Folder, checks: &[BudgetCheck]) -> Vec<String> {
    const LISTED: (usize, usize) = (3, 8);
    let failed = Vec::from_iter(checks.iter().filter(|it| it.judgement.outcome == Outcome::Failed));
    let [ours, theirs] =
        [folder, baseline].map(|it| if failed.is_empty() { Vec::new() } else { it.cells() });
    let note = |cell: &paddlebench_results::Cell| {
        let own = Vec::from_iter(failed.iter().filter(|it| it.subject == cell.title()));
        let before = cell
            .matching_cell(theirs.iter().filter(|it| !own.is_empty() && it.has_network_of(cell)))?;
        let is_told = |it: &Movement| {
            own.iter().any(|check| {
                let metric = check.budget.requirement.metric;
                let is_alike = metric == it.metric
                    || metric.series().is_some_and(|series| it.metric.series() == Some(series));
                is_alike && check.judgement.edge.as_ref().is_none_or(|edge| *edge == it.edge)
            })
        };
        let phrase = |Movement { metric, edge, before, after }: Movement| {
            let show = |value| crate::figure(Some(value), metric.unit);
            let change = before
                .map_or("is new, at".to_owned(), |before| format!("went from {} to", show(before)));
            format!("{} of {edge} {change} {}", metric.column.trim_end_matches("_ms"), show(after))
        };
        let moved = Movement::between(cell, before).into_iter().filter(|it| !is_told(it));
        let phrases = Vec::from_iter(moved.take(LISTED.1).map(phrase));
        (!phrases.is_empty())
            .then(|| format!("What else moved in {}: {}.", cell.title(), phrases.join("; ")))
    };
    ours.iter().filter_map(note).take(LISTED.0).collect()
}

/// Sentences on what the two sides of a gate ran. There are none for other runs.
fn sides_of_a_gate(change: &Origin, base: &Origin) -> Vec<String> {
    let (Some(ours), Some(theirs)) = (&change.checksum, &base.checksum) else { return Vec::new() };
    let [commit, base_commit] = [change, base].map(|it| it.short_commit().unwrap_or_default());
    let mut notes = vec![format!(
        "The change is {commit}, with the checksum {ours:.12}; the base is {base_commit}, with {theirs:.12}."
    )];
    if ours == theirs {
        const LISTED: usize = 5;
        // The machine's own programs say least.
        let (own, others): (Vec<&str>, _) =
            change.checksum_of.iter().map(String::as_str).partition(|it| !it.starts_with('/'));
        let names = if own.is_empty() { others } else { own };
        let more = if names.len() > LISTED {
            format!(" and {} more", names.len() - LISTED)
        } else {
            String::new()
        };
        notes.push(format!(
            "Both sides ran the same bytes ({}{more}), so this says nothing about a change elsewhere.",
            names[..names.len().min(LISTED)].join(", ")
        ));
    }
    notes
}
