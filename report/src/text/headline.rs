//! A point's main result in one sentence, in its workload's own terms.

use paddlebench_model::{Metric, Series, Unit};
use paddlebench_results::{Cell, Row, Shortfall, column, leading_series};

use crate::figure;
use crate::text::series_name;
use crate::text::shortfall::ShortfallText;

/// A custom metric's value, with the unit that its `extract` gives.
pub(crate) fn custom_figure(cell: &Cell, name: &str, value: Option<f64>) -> String {
    let unit = cell.folder.scenario.custom_unit(name).map(|unit| format!(" {unit}"));
    figure(value, Unit::Number) + &unit.unwrap_or_default()
}

/// The flows in the window of its first valid repeat, the largest first.
pub(crate) fn flows_of<'a>(cell: &Cell<'a>) -> Vec<&'a Row> {
    let ours = cell.folder.flows.of(&cell.valid[..cell.valid.len().min(1)]).into_iter();
    let kbps = |row: &Row| row.get(column::WINDOW_KBPS).unwrap_or(0.0);
    let mut flows = Vec::from_iter(ours.filter(|row| kbps(row) > 0.0));
    flows.sort_by(|a, b| kbps(b).total_cmp(&kbps(a)));
    flows
}

/// For programs of which no time was measured.
fn describe_without_times(cell: &Cell) -> Option<String> {
    if let Some(time) = cell.merged.get(column::RUN_TIME_MS) {
        return Some(format!("{} runs for {}", cell.point.label, figure(Some(time), Unit::Millis)));
    }
    for name in &cell.folder.custom_metrics {
        if let mean @ Some(_) = cell.merged.number(Metric::of_custom(name)[1].column) {
            return Some(format!("{name} has a mean of {}", custom_figure(cell, name, mean)));
        }
    }
    let flow = *flows_of(cell).first()?;
    let rate = figure(flow.get(column::WINDOW_PACKETS_PER_S), Unit::Number);
    let bandwidth = figure(flow.get(column::WINDOW_KBPS), Unit::Kbps);
    let [from, to] = [column::FROM, column::TO].map(|column| flow.cell(column));
    Some(format!("the largest flow, from {from} to {to}, carries {rate} packets/s and {bandwidth}"))
}

pub(super) const NO_ANSWER: &str = "No trial was valid, so there is no answer.";

/// One sentence that compares a point on the first network with the slowest other one.
pub(super) fn sentence(cells: &[&Cell]) -> String {
    let Some(timing) = cells.iter().find_map(|cell| cell.leading_series()) else {
        return without_times(cells);
    };
    let mut measured = cells.iter().filter_map(|cell| {
        Some((super::percentile(cell, timing, 500).filter(|it| it.low.is_finite())?, *cell))
    });
    let Some((median, first)) = measured.next() else { return without_times(cells) };
    let what = match timing {
        _ if !first.point.kind.is_programs() => "an input reaches the other players in",
        Series::Latency | Series::Own => "a message is delivered in",
        Series::RoundTrip => "a message is confirmed in",
        Series::Response => "a request is answered in",
        Series::Call => "a call takes",
    };
    let time = |ms| super::span(ms, Unit::Millis);
    let tail = |cell: &Cell| {
        format!(
            "p99 {}{}",
            time(super::percentile(cell, timing, 990)),
            cell.shortfall(timing).as_suffix()
        )
    };
    let opening =
        format!("On {}, {what} a median of {}", first.network.label(), time(Some(median)));
    match measured.max_by(|a, b| a.0.high.total_cmp(&b.0.high)) {
        None => format!("{opening} ({}).", tail(first)),
        Some((median, slowest)) => {
            let missing = first.shortfall(timing).as_suffix();
            format!(
                "{opening}{missing}; on {}, {} ({}).",
                slowest.network.label(),
                time(Some(median)),
                tail(slowest)
            )
        }
    }
}

fn without_times(cells: &[&Cell]) -> String {
    let describe = |cell: &&Cell| {
        let missing =
            cell.leading_series().and_then(|it| cell.shortfall(it).describe_with_counts());
        let missing = missing.map(|counts| format!("most failed: {counts}"));
        let result = missing.or_else(|| describe_without_times(cell));
        format!(
            "{}, {}",
            cell.network.label(),
            result.as_deref().unwrap_or("no packet was sent in the window")
        )
    };
    let parts =
        Vec::from_iter(cells.iter().filter(|cell| !cell.valid.is_empty()).map(describe).take(2));
    if parts.is_empty() { NO_ANSWER.to_owned() } else { format!("On {}.", parts.join("; on ")) }
}

/// The main figures of a valid row of `summary.csv`, as a phrase.
pub fn trial_in_brief(row: &Row) -> String {
    let time = |column| figure(row.get(column), Unit::Millis);
    match (leading_series(row), row.get(column::RUN_TIME_MS), row.get(column::UP_KBPS)) {
        _ if row.is_true(column::NOTHING_ARRIVED) => crate::verdict::NOTHING_ARRIVED.to_owned(),
        (Some(timing), ..) => {
            let name = if timing == Series::Latency {
                String::new()
            } else {
                format!("{} ", series_name(timing))
            };
            let [p50, p99] = timing.percentiles().map(time);
            format!("{name}p50 {p50}, p99 {p99}{}", Shortfall::of(row, timing).as_suffix())
        }
        (None, Some(_), _) => format!("ran for {}", time(column::RUN_TIME_MS)),
        (None, None, sent @ Some(_)) => format!("{} sent per host", figure(sent, Unit::Kbps)),
        (None, None, None) => "valid".to_owned(),
    }
}
