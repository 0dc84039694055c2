//! The answer of `explain`, in words.

use paddlebench_model::Unit;
use paddlebench_results::{
    Cause, CauseKind, Caveat, Explanation, MessageStage, RemainderPart, RoleState, Stalls,
};
use paddlebench_scenario::metric_named;

use super::Describe;
use super::stretches::describe_state;
use crate::figure;

/// A real network with less delay than this many milliseconds is not mentioned.
const NOTABLE_PATH_MS: f64 = 1.0;

/// One explanation, for a terminal or a page.
pub struct ExplanationText {
    /// The metric and its value.
    pub title: String,
    /// Each cause and then what remains: its amount, that as a figure, and a phrase.
    pub parts: Vec<(f64, String, String)>,
    /// What to know beside them.
    pub notes: Vec<String>,
}

pub(crate) fn unit_of(explanation: &Explanation) -> Unit {
    metric_named(&explanation.metric).map_or(Unit::Number, |metric| metric.unit)
}

impl ExplanationText {
    /// Words an explanation.
    pub fn of(explanation: &Explanation) -> Self {
        let Explanation { point, network, metric, edge, value, limit, causes, remainder, .. } =
            explanation;
        let unit = unit_of(explanation);
        let suffix = if unit == Unit::Number && explanation.unit != "number" {
            format!(" {}", explanation.unit)
        } else {
            String::new()
        };
        let show = |amount: f64| figure(Some(amount), unit) + &suffix;
        let edge = edge.as_ref().map(|edge| format!(", {edge}")).unwrap_or_default();
        let limit =
            limit.map(|limit| format!("; its budget is {}", show(limit))).unwrap_or_default();
        let title = format!("{metric} is {} on {network} ({point}{edge}){limit}", show(*value));
        let mut parts = Vec::from_iter(
            causes.iter().map(|it| (it.amount, show(it.amount), describe_cause(it))),
        );
        let has_program = causes.iter().any(|it| it.cause == CauseKind::Program);
        if remainder.amount != 0.0 || parts.is_empty() {
            let phrase = if has_program {
                "remains between those stalls, on a perfect network"
            } else {
                "remains on a perfect network"
            };
            parts.push((remainder.amount, show(remainder.amount), phrase.to_owned()));
        }
        Self { title, parts, notes: notes(explanation, show) }
    }

    /// Says why a metric of the cell with this title has no explanation.
    pub fn of_failure(metric: &str, subject: &str, why: &Caveat) -> String {
        format!("{metric} of {subject} cannot be explained: {}.", why.describe())
    }
}

fn describe_cause(cause: &Cause) -> String {
    let role = cause.role.as_ref().map(|role| format!("`{role}`"));
    let detail = match (cause.cause, role, cause.stalls, cause.state) {
        (CauseKind::Program, Some(role), Some(Stalls { count, ms }), state) => {
            let times = if count == 1 { "once".to_owned() } else { format!("{count} times") };
            let (what, how) = match state {
                Some(RoleState::Paused) => ("was paused", ", using no CPU".to_owned()),
                state => (
                    "fell silent",
                    state
                        .map(|it| format!(", while it was {}", describe_state(it)))
                        .unwrap_or_default(),
                ),
            };
            format!(
                ": {role} {what} {times} in a trial, for about {}{how}",
                figure(Some(ms), Unit::Millis)
            )
        }
        (CauseKind::Program, Some(role), _, Some(state)) => {
            format!(": {role} was short of CPU, and mostly {}", describe_state(state))
        }
        (CauseKind::Program, Some(role), ..) => {
            format!(": {role} takes this even on a perfect network")
        }
        (CauseKind::Program, None, ..) => {
            ": it takes this even on a perfect network, and no role was seen to stall".to_owned()
        }
        (CauseKind::Queue, ..) => ": bandwidth limits".to_owned(),
        _ => String::new(),
    };
    let remark = match cause {
        Cause { amount: f64::INFINITY, failed_share, .. } => format!(
            " ({} fail or never arrive because of it)",
            figure(Some(*failed_share), Unit::Share)
        ),
        Cause { is_within_noise: true, .. } => " (within the noise)".to_owned(),
        _ => String::new(),
    };
    format!("{}{detail}{remark}", <&str>::from(cause.cause))
}

fn notes(explanation: &Explanation, show: impl Fn(f64) -> String) -> Vec<String> {
    let Explanation { remainder, overlap, repeats, is_clear, .. } = explanation;
    let time = |ms: f64| figure(Some(ms), Unit::Millis);
    let part = |(part, ms): (&RemainderPart, &f64)| {
        let what = match part {
            RemainderPart::TickOrSnapshot => "waiting for a tick or a snapshot",
            RemainderPart::Aggregation => "being held to be sent with others",
            RemainderPart::Find => "finding the predecessor",
            RemainderPart::Flood => "being passed on",
            RemainderPart::Order => "waiting for order",
        };
        format!("{} {what}", time(*ms))
    };
    let parts = Vec::from_iter(remainder.parts.iter().filter(|(_, ms)| **ms > 0.0).map(part));
    let spent = |ms: fn(&MessageStage) -> f64| {
        let stages = explanation.stages.iter().filter(super::breakdowns::is_notable);
        Vec::from_iter(stages.map(|it| format!("{} until `{}`", time(ms(it)), it.name))).join(", ")
    };
    let notes = [
(!explanation.stages.is_empty()).then(|| format!("The mean message takes {}. The slowest 1% take {}.", spent(|it| it.mean_ms), spent(|it| it.slowest_ms))),
        (!parts.is_empty()).then(|| format!("On a perfect network, the mean input spends {}.", parts.join(", "))),
        overlap.map(|amount| match amount > 0.0 {
            true => format!("The causes overlap by {}: they hit the same operations, or make each other worse.", show(amount)),
            false => format!("A further {} goes only when several causes are taken away together.", show(-amount)),
        }),
        (remainder.real_path_ms >= NOTABLE_PATH_MS).then(|| {
            format!("The real network between the hosts takes up to {} one way, and stays in the perfect one.", time(remainder.real_path_ms))
        }),
        (!is_clear).then(|| format!("{repeats} repeats do not show which cause is the largest; use a longer `--duration`.")),
    ];
    notes.into_iter().flatten().collect()
}
