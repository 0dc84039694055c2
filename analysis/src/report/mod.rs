//! `report.html`: one file with no script and nothing to fetch. It starts with the main result.

pub(crate) mod chart;
mod harness;
mod latency;
mod replay;
mod topology;
mod trial_detail;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use paddlebench_scenario::{Unit, units};

use crate::{Align, Cell, Folder, Table, Verdict, describe_network, overview};

/// Charts beyond these are folded away, so that a large sweep stays easy to scroll past.
const OPEN_CHARTS: usize = 12;
const OPEN_TRIAL_DETAILS: usize = 2;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub(crate) fn page(folder: &Folder, verdict: &Verdict) -> String {
    let cells = folder.cells();
    let replays = replay::replays(&cells);
    let (percentiles, sweeps) = (latency::by_percentile(&cells), latency::by_option(&cells));
    let flows = overview::flows(cells.iter());
    let has_pairs = !folder.pairs.is_empty();
    let (trial_details, left_out) = trial_detail::sections(&cells);
    let body = html! {
        (answer(folder, &cells, verdict))
        @if !percentiles.is_empty() {
            h2 #percentiles { (if has_pairs { "Latency" } else { "Times" }) " by percentile" }
            @for meaning in latency::meanings(&cells) { p.soft { (meaning) ", over all valid repeats." } }
            (charts(&percentiles))
        }
        @if !flows.rows.is_empty() {
            h2 #flows { "Flows" }
            p.soft { "The largest in the window of each first repeat. All are in flows.csv." }
            (table(&flows))
        }
        @if !sweeps.is_empty() {
            h2 #options { "Swept options" }
            (charts(&sweeps))
        }
        @if !replays.is_empty() {
            h2 #replay { "A rally, as the first player saw it" }
            @for (title, screens) in &replays { b { (title) } div.screens { @for screen in screens { (screen) } } }
        }
        h2 #trials { (if has_pairs { "Pairs, topology and timeline" } else { "Topology and timeline" }) }
        @if left_out > 0 {
            p.soft { "These have the highest p99. The other " (left_out) " are in pairs.csv, links.csv and timeline.csv." }
        }
        @for (index, (title, figures)) in trial_details.iter().enumerate() {
            details open[index < OPEN_TRIAL_DETAILS] { summary { (title) } (charts(figures)) }
        }
        h2 #links { "Links, as configured and as measured" }
        p.soft { "Jitter that keeps packets in order adds to the measured delay; the check allows for that." }
        (table(&harness::links_table(folder)))
        (table(&harness::access_table(folder)))
        (charts(&harness::links_charts(folder)))
        h2 #health { "The harness's health" }
        ul { @for line in overview::health(folder) { li { (line) } } }
        (charts(harness::lateness_chart(folder).as_slice()))
        (table(&harness::invalid_attempts(folder)))
        (table(&harness::hosts(folder)))
    };
    document(&folder.scenario.name, body)
}

pub(crate) fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) " · paddlebench" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

fn answer(folder: &Folder, cells: &[Cell], verdict: &Verdict) -> Markup {
    let (scenario, run) = (&folder.scenario, &folder.run);
    let has_ticks = !cells.iter().all(|cell| cell.point.is_plain());
    let runs_until_exit = cells.iter().all(|cell| cell.point.runs_until_exit());
    let cautions =
        [overview::cautions(folder, cells), overview::warnings(folder), verdict.notes.clone()]
            .concat();
    html! {
        h1 { (scenario.name) }
        div.soft {
            (scenario.hosts.count()) " hosts" @if has_ticks { " at " (units::show_rate(scenario.tick_rate)) } " · " (crate::text::range(cells.iter().map(|cell| f64::from(cell.planned)), Unit::Count))
            " × " (if runs_until_exit { "until exit".to_owned() } else { units::show_time(scenario.duration) }) " · " (run.backend) ", shaper " (run.shaper) " · seed " (run.seed)
            " · " (run.started) " · paddlebench " (run.tool_version)
            @if let Some(version) = folder.origin.describe() { " · " (version) }
        }
        p.answer { (crate::text::headline::sentence(cells)) }
        (table(&overview::table(cells)))
        (table(&overview::extras(cells)))
        div.soft {
            @for network in &scenario.networks {
                span.key {
                    b { (network.name) } ": " (describe_network(network))
                }
            }
        }
        p class={ "verdict " (verdict.outcome.word()) } { (verdict.outcome.mark()) " " (verdict.sentence()) }
        (table(&verdict.table()))
        @for caution in cautions { p.caution { (caution) } }
        nav {
            @if cells.iter().any(|cell| cell.leading_timing().is_some()) { a href="#percentiles" { "Percentiles" } }
            @if !folder.flows.is_empty() { a href="#flows" { "Flows" } }
            a href="#trials" { (if folder.pairs.is_empty() { "Timelines" } else { "Pairs and timelines" }) }
            a href="#links" { "Links" }
            a href="#health" { "Health" }
        }
    }
}

pub(crate) fn charts(figures: &[Markup]) -> Markup {
    let (open, folded) = figures.split_at(figures.len().min(OPEN_CHARTS));
    html! {
        div.charts { @for figure in open { (figure) } }
        @if !folded.is_empty() {
            details { summary { (folded.len()) " more" } div.charts { @for figure in folded { (figure) } } }
        }
    }
}

pub(crate) fn table(table: &Table) -> Markup {
    html! {
        @if !table.rows.is_empty() {
            div.scroll { table {
                tr { @for (title, align) in &table.columns { th.right[*align == Align::Right] { (title) } } }
                @for row in &table.rows {
                    tr { @for (cell, (_, align)) in row.iter().zip(&table.columns) { td.right[*align == Align::Right] { (cell) } } }
                }
            } }
        }
    }
}
