//! Where, along one swept number, passing turns into failing.

use paddlebench_scenario::internal::SweepKey;
use serde::{Deserialize, Serialize};

use crate::Outcome;
use paddlebench_scenario::FEW_LOSSES;

/// How the budgets were judged at one value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    /// In its column's unit.
    pub value: f64,
    /// The worst of any budget.
    pub outcome: Outcome,
    /// The budget with that outcome.
    pub budget: String,
    /// What that budget saw.
    pub seen: String,
    /// How many repeats it rests on.
    pub repeats: u32,
    /// Whether so few packets were lost that the effect of loss may not show.
    pub has_few_losses: bool,
}

/// The values on either side of the breaking point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    /// The last value that passes, if any does.
    pub passes: Option<f64>,
    /// The first value that fails, if any does.
    pub fails: Option<f64>,
    /// The budget that broke there.
    pub budget: Option<String>,
    /// The lowest and the highest value beside the boundary that had no verdict.
    pub undecided: Option<[f64; 2]>,
    /// False if passing and failing change places more than once. The other fields are then of the
    /// first change from passing to failing.
    pub monotonic: bool,
}

impl Boundary {
    /// `tried` is in order of value.
    pub(crate) fn of(key: SweepKey, tried: &[Tried]) -> Self {
        let mut decided =
            Vec::from_iter(tried.iter().filter(|it| it.outcome != Outcome::NoVerdict));
        if key.is_worse_when_lower() {
            decided.reverse();
        }
        let changes =
            Vec::from_iter(decided.windows(2).filter(|two| two[0].outcome != two[1].outcome));
        let to_failing = changes.iter().find(|two| two[0].outcome == Outcome::Passed);
        let (passes, fails) = match (to_failing, changes.first(), decided.first()) {
            (Some(two), ..) => (Some(two[0]), Some(two[1])),
            (None, Some(two), _) => (Some(two[1]), Some(two[0])),
            (None, None, Some(first)) if first.outcome == Outcome::Failed => (None, Some(*first)),
            _ => (decided.last().copied(), None),
        };
        let is_beside = |value: f64| match passes.zip(fails) {
            Some((a, b)) => (a.value.min(b.value)..a.value.max(b.value)).contains(&value),
            None => true,
        };
        let open = tried.iter().filter(|it| it.outcome == Outcome::NoVerdict).map(|it| it.value);
        let open = Vec::from_iter(open.filter(|value| is_beside(*value)));
        Self {
            passes: passes.map(|it| it.value),
            fails: fails.map(|it| it.value),
            budget: fails.map(|it| it.budget.clone()),
            undecided: open.first().zip(open.last()).map(|(low, high)| [*low, *high]),
            monotonic: changes.len() <= 1,
        }
    }

    /// A phrase such as "passes up to rtt=119ms, and fails from 120ms, on `latency_p50 < 60ms`".
    pub(crate) fn describe(&self, key: SweepKey, tried: &[Tried]) -> String {
        let (name, budget) = (key.short_name(), self.budget.as_deref().unwrap_or_default());
        let span = |low: f64, high: f64| {
            if low == high {
                format!("at {name}={}", key.show(low))
            } else {
                format!("from {name}={} to {}", key.show(low), key.show(high))
            }
        };
        let with = |outcome| Vec::from_iter(tried.iter().filter(move |it| it.outcome == outcome));
        let all_with = |outcome| {
            let found = with(outcome);
            let whole = if found.len() == tried.len() && found.len() > 1 {
                "over the whole range, "
            } else {
                ""
            };
            format!("{whole}{}", span(found[0].value, found[found.len() - 1].value))
        };
        let mut main = match (self.passes, self.fails) {
            _ if !self.monotonic => {
                let stretches = tried
                    .chunk_by(|a, b| a.outcome == b.outcome)
                    .filter(|it| it[0].outcome != Outcome::NoVerdict);
                let parts = stretches.map(|it| {
                    match (it[0].outcome, span(it[0].value, it[it.len() - 1].value)) {
                        (Outcome::Passed, span) => format!("passes {span}"),
                        (_, span) => format!("fails {span} on `{}`", it[0].budget),
                    }
                });
                format!("is not monotonic: it {}", Vec::from_iter(parts).join(", "))
            }
            (Some(passes), Some(fails)) => format!(
                "passes {} to {name}={}, and fails from {}, on `{budget}`",
                if passes < fails { "up" } else { "down" },
                key.show(passes),
                key.show(fails),
            ),
            (Some(_), None) => format!("passes {}", all_with(Outcome::Passed)),
            (None, Some(_)) => format!("fails {}, on `{budget}`", all_with(Outcome::Failed)),
            (None, None) => "is undecided".to_owned(),
        };
        if tried.iter().any(|it| Some(it.value) == self.passes && it.has_few_losses) {
            main += &format!(
                "; that pass rests on fewer than {FEW_LOSSES} lost packets, so run longer to trust it"
            );
        }
        let Some([low, high]) = self.undecided else { return main };
        let why =
            tried.iter().find(|it| it.value == low).map(|it| &it.seen[..]).unwrap_or_default();
        // The value and the reason, without the advice that follows them.
        let why = Vec::from_iter(why.split(';').take(2)).join(";");
        let place = if low == high { String::new() } else { format!("at {}: ", key.show(low)) };
        format!("{main}; there is no verdict {} ({place}{why})", span(low, high))
    }
}
