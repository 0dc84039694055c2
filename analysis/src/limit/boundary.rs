//! Where, along one swept number, passing turns into failing.

use std::collections::BTreeMap;

use paddlebench_scenario::SweepKey;
use serde::{Deserialize, Serialize};

use crate::Outcome;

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
    /// Where a crowd is varied, the cores that each of the other roles used.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cpu_cores: BTreeMap<String, f64>,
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
    pub fn of(key: SweepKey, tried: &[Tried]) -> Self {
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
}
