//! Each cell's median and p99 side by side. The axis is logarithmic, so that a LAN shows beside a WAN.

use maud::{Markup, html};
use paddlebench_model::Unit;
use paddlebench_results::Cell;
use paddlebench_scenario::{shorten, units};

use super::chart;
use crate::figure;
use crate::text::series_name;
use crate::text::shortfall::ShortfallText;

const LEFT: f64 = 190.0;
const WIDTH: f64 = 245.0;
const ROW_HEIGHT: f64 = 26.0;
const ROWS_PER_CHART: usize = 12;
/// The axis starts no lower than this many milliseconds.
const LOWEST: f64 = 0.001;

pub(super) fn charts(cells: &[&Cell]) -> Vec<Markup> {
    fn row<'a>(cell: &&'a Cell<'a>) -> Option<(&'a Cell<'a>, [f64; 2])> {
        let [p50, p99] = cell
            .leading_series()?
            .percentiles()
            .map(|column| cell.value(paddlebench_model::Metric::of_column(column.name)?));
        Some((cell, [p50?, p99?]))
    }
    let rows = Vec::from_iter(cells.iter().filter_map(row));
    let exponents = || rows.iter().flat_map(|(_, times)| times.map(|ms| ms.max(LOWEST).log10()));
    let low = exponents().fold(f64::MAX, f64::min).floor();
    let high = exponents().fold(low + 1.0, f64::max).ceil();
    let x = |ms: f64| (LEFT + WIDTH * (ms.max(LOWEST).log10() - low) / (high - low)).round();
    let chart = |rows: &[(&Cell, [f64; 2])]| {
        let bottom = ROW_HEIGHT * rows.len() as f64;
        let picture = html! {
            svg role="img" viewBox={ "0 0 520 " (bottom + 46.0) } font-size="15" fill="var(--ink)" {
                @for ms in (low as i32..=high as i32).map(|exponent| 10f64.powi(exponent)) {
                    line x1=(x(ms)) x2=(x(ms)) y2=(bottom) stroke="var(--rule)" {}
                    text x=(x(ms)) y=(bottom + 18.0) text-anchor="middle" { (units::decimal(ms, 3)) }
                }
                text x=(LEFT + WIDTH / 2.0) y=(bottom + 40.0) text-anchor="middle" { "time (ms), logarithmic" }
                @for (index, (cell, times)) in rows.iter().enumerate() {
                    (bar(cell, *times, times.map(x), ROW_HEIGHT * (index as f64 + 0.5)))
                }
            }
        };
        chart::figure(
            "At a glance",
            html! { "The dot and the figure are the median. The line ends at p99." },
            picture,
        )
    };
    rows.chunks(ROWS_PER_CHART).map(chart).collect()
}

fn bar(cell: &Cell, times: [f64; 2], [from, to]: [f64; 2], y: f64) -> Markup {
    let [p50, p99] = times.map(|ms| figure(Some(ms), Unit::Millis));
    let colour = chart::SERIES
        .get(cell.network_index())
        .map_or("var(--ink)".to_owned(), |it| format!("var(--c{it})"));
    let (timing, network) = (cell.leading_series(), shorten(&cell.network.label(), 12));
    let label = shorten(&cell.point.label, 23usize.saturating_sub(network.chars().count()));
    html! {
        g {
            title {
                (cell.title()) ": " (timing.map_or("", series_name)) " p50 " (p50) ", p99 " (p99)
                (timing.map(|it| cell.shortfall(it).as_suffix()).unwrap_or_default())
            }
            rect y=(y - ROW_HEIGHT / 2.0) width="520" height=(ROW_HEIGHT) fill="transparent" {}
            text x=(LEFT - 12.0) y=(y + 5.0) text-anchor="end" font-size="14" { (label) " " tspan fill=(colour) { (network) } }
            line x1=(from) x2=(to) y1=(y) y2=(y) stroke=(colour) stroke-width="4" {}
            circle cx=(from) cy=(y) r="6" fill=(colour) {}
            text x="518" y=(y + 5.0) text-anchor="end" { (p50) }
        }
    }
}
