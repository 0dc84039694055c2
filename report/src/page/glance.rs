//! The page's large chart: a bar for each cell, with its budget.

use maud::{Markup, html};
use paddlebench_model::{Metric, Statistic, Unit};
use paddlebench_results::{Cell, Outcome};

use super::chart::{self, Axis, percent};
use super::sweeps::metric_title;
use crate::text::shortfall::ShortfallText;
use crate::verdict::word;
use crate::{Check, Verdict, figure};

/// The rest of a longer chart is left to the tables.
const MAX_BARS: usize = 24;

pub(super) struct Bar {
    pub(super) label: Markup,
    pub(super) value: f64,
    /// What stands beside it.
    pub(super) text: String,
    pub(super) hint: String,
    /// A class of the style sheet.
    pub(super) class: String,
    pub(super) median: Option<f64>,
    pub(super) limit: Option<f64>,
}

/// A chart for each budget that does not pass, the worst first, or else for the first budget. With no
/// budget, there is one for each headline.
pub(super) fn charts(cells: &[&Cell], verdict: &Verdict) -> Vec<Markup> {
    let mut budgets = Vec::from_iter(verdict.checks.chunk_by(|a, b| a.budget == b.budget));
    budgets.sort_by_key(|checks| std::cmp::Reverse(checks.iter().map(|it| it.outcome).max()));
    let mut judged = Vec::new();
    for checks in budgets {
        if judged.is_empty() || checks.iter().any(|it| it.outcome != Outcome::Passed) {
            judged.extend(of_budget(cells, checks));
        }
    }
    if !judged.is_empty() {
        return judged;
    }
    let mut headlines = Vec::new();
    for metric in cells.iter().filter_map(|cell| cell.headline()) {
        if !headlines.contains(&metric) {
            headlines.push(metric);
        }
    }
    let of_headline = |metric| {
        let own = cells.iter().filter(|cell| cell.headline() == Some(metric));
        draw(&metric_title(metric), metric.unit, own.filter_map(|cell| bar(cell, metric)).collect())
    };
    headlines.into_iter().filter_map(of_headline).collect()
}

fn of_budget(cells: &[&Cell], checks: &[Check]) -> Option<Markup> {
    let metric = checks.iter().find_map(Check::metric)?;
    let of_check = |check: &Check| {
        let (cell, judged) =
            (cells.iter().find(|it| it.title() == check.subject)?, check.figures.as_ref()?);
        let (value, own) = (judged.value.unwrap_or(f64::INFINITY), bar(cell, metric)?);
        Some(Bar {
            value,
            text: format!("{} {}", crate::mark(check.outcome), figure(Some(value), metric.unit)),
            hint: format!("{}: {}", check.subject, check.seen),
            class: word(check.outcome).replace(' ', "-"),
            // A budget may be of other edges than the median is.
            median: own.median.filter(|_| (own.value / value - 1.0).abs() < 0.01),
            limit: judged.limit,
            ..own
        })
    };
    let mut checks = Vec::from_iter(checks);
    if checks.len() > MAX_BARS {
        checks.sort_by_key(|check| check.outcome == Outcome::Passed);
    }
    draw(&checks[0].budget, metric.unit, checks.iter().copied().filter_map(of_check).collect())
}

fn bar(cell: &Cell, metric: &'static Metric) -> Option<Bar> {
    let span = cell.span(metric)?;
    let (text, series) = (crate::text::span(Some(span), metric.unit), metric.series());
    let median =
        series.map(|it| Metric::of_series(it, Statistic::PerMille(500))).filter(|it| *it != metric);
    let median = median.and_then(|it| cell.value(it));
    let missing = series.map(|it| cell.shortfall(it).as_suffix()).unwrap_or_default();
    let of_median =
        median.map(|ms| format!(", median {}", figure(Some(ms), Unit::Millis))).unwrap_or_default();
    Some(Bar {
        label: html! { (cell.point.label) " " span.soft { "on " (cell.network.label()) } },
        value: cell.value(metric).unwrap_or(span.low),
        hint: format!("{}: {text}{of_median}{missing}", cell.title()),
        text,
        class: String::new(),
        median,
        limit: None,
    })
}

/// `None` if there is nothing to draw.
pub(super) fn draw(title: &str, unit: Unit, mut bars: Vec<Bar>) -> Option<Markup> {
    bars.iter().find(|bar| bar.value != 0.0)?;
    let left_out = bars.split_off(bars.len().min(MAX_BARS)).len();
    let scale = if unit == Unit::Share { 100.0 } else { 1.0 };
    let marks = |bar: &Bar| {
        // An infinite bar has to be plainly longer than the others.
        let room = if bars.iter().any(|it| it.value.is_infinite()) { 1.5 } else { 1.0 };
        [Some(bar.value), bar.limit, bar.median]
            .into_iter()
            .flatten()
            .map(move |it| scale * room * it)
    };
    let axis = Axis::linear(bars.iter().flat_map(marks));
    let at = |value: f64| format!("--at:{}", percent(axis.share(scale * value)));
    let note = html! {
        @if bars.iter().any(|it| it.limit.is_some()) { span.key { b.limit {} "budget" } }
        @if bars.iter().any(|it| it.median.is_some()) { span.key { b.median {} "median" } }
        @if left_out > 0 { (left_out) " more are in the tables." }
    };
    let picture = html! {
        div.bars {
            @for bar in &bars {
                div.label { (bar.label) }
                div class={ "track " (bar.class) } title=(bar.hint) {
                    b.bar.endless[bar.value.is_infinite()] style=(at(bar.value)) {}
                    @if let Some(median) = bar.median { b.median style=(at(median)) {} }
                    @if let Some(limit) = bar.limit { b.limit style=(at(limit)) {} }
                }
                div class={ "value " (bar.class) } { (bar.text) }
            }
            div.scale { @for (share, label) in &axis.ticks { span style={ "--at:" (percent(*share)) } { (label) } } }
        }
    };
    Some(chart::figure(title, note, picture))
}
