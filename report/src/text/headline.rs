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

/// A flow's packets a second and its bandwidth, at its receiver. A broadcast has those of its sender.
pub(crate) fn arrived_rates(flow: &Row) -> [String; 2] {
    let is_broadcast = flow.get(column::LONGEST_SILENCE_MS).is_none();
    let rate = |arrived, sent| flow.get(if is_broadcast { sent } else { arrived });
    [
        figure(rate(column::ARRIVED_PACKETS_PER_S, column::WINDOW_PACKETS_PER_S), Unit::Number),
        figure(rate(column::ARRIVED_KBPS, column::WINDOW_KBPS), Unit::Kbps),
    ]
}

/// For a workload whose `headline` is not a time.
fn describe_headline(cell: &Cell) -> Option<String> {
    let metric = cell.point.headline.filter(|it| it.series().is_none())?;
    let unit =
        cell.folder.scenario.unit_of(metric).map(|unit| format!(" {unit}")).unwrap_or_default();
    Some(format!("{} is {}{unit}", metric.name(), super::span(cell.span(metric), metric.unit)))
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
    let [rate, bandwidth] = arrived_rates(flow);
    let [from, to] = [column::FROM, column::TO].map(|column| flow.cell(column));
    Some(format!("the largest flow, from {from} to {to}, carries {rate} packets/s and {bandwidth}"))
}

pub(super) const NO_ANSWER: &str = "No trial was valid, so there is no answer.";

/// One sentence that compares a point on the first network with the slowest other one.
pub(super) fn sentence(cells: &[&Cell]) -> String {
    let is_timed = cells.iter().all(|cell| describe_headline(cell).is_none());
    let Some(timing) = cells.iter().find_map(|cell| cell.leading_series()).filter(|_| is_timed)
    else {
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
        Series::PacketDelay => "a packet arrives in",
        Series::PacketGap => "one packet follows another after",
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
        let result = describe_headline(cell).or(missing).or_else(|| describe_without_times(cell));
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
pub fn trial_in_brief(point: &paddlebench_scenario::Point, row: &Row) -> String {
    let time = |column| figure(row.get(column), Unit::Millis);
    if let Some(metric) = point.headline.filter(|it| it.series().is_none()) {
        return format!("{} {}", metric.name(), figure(row.number(metric.column), metric.unit));
    }
    match (leading_series(point, row), row.get(column::RUN_TIME_MS), row.get(column::UP_KBPS)) {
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
