//! `report.html`: one file with no script and nothing to fetch. It starts with the main result.

pub(crate) mod chart;
mod harness;
mod heat_map;
mod latency;
mod ranges;
mod replay;
mod sweeps;
mod topology;
mod trial_detail;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use paddlebench_model::Unit;
use paddlebench_results::{Cell, Folder};
use paddlebench_scenario::units;

use crate::sweep::{Sweep, WorstChecks};
use crate::text::answers;
use crate::{Align, Table, Verdict, describe_networks, overview};

/// Charts beyond these are folded away, so that a large sweep stays easy to scroll past.
const OPEN_CHARTS: usize = 12;
const OPEN_TRIAL_DETAILS: usize = 2;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub(crate) fn page(folder: &Folder, verdict: &Verdict) -> String {
    let cells = folder.cells();
    let replays = replay::replays(&cells);
    let (sweeps, checks) = (Sweep::all(&cells), WorstChecks::of(verdict));
    let (leading_charts, further_charts) = sweep_charts(folder, &sweeps, &checks);
    let percentiles = latency::by_percentile(&cells);
    let flows = overview::flows(cells.iter());
    let has_pairs = !folder.pairs.is_empty();
    let (trial_details, left_out) = trial_detail::sections(&cells);
    let body = html! {
        (heading(folder, &cells))
        @for (about, said) in answers::answers(folder, &sweeps, &checks) {
            p.answer { b { (about) } ": " (with_code(&said)) }
        }
        (charts(&leading_charts))
        (results(folder, &cells, verdict))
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
        @if !further_charts.is_empty() {
            h2 #options { "Along the sweeps" }
            p.soft { "A shaded band is the 95% interval over repeats." }
            (charts(&further_charts))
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
        h2 #links { "NetworkSpec, as configured and as measured" }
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

/// Shows what stands between backticks as code.
fn with_code(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// The charts for the first screen, and the other charts of sweeps.
fn sweep_charts(
    folder: &Folder,
    sweeps: &[Sweep],
    checks: &WorstChecks,
) -> (Vec<Markup>, Vec<Markup>) {
    let limits = folder.limits();
    let searches = limits.chunk_by(|a, b| (&a.point, &a.network) == (&b.point, &b.network));
    let (mut leading, mut further) =
        (Vec::from_iter(searches.filter_map(sweeps::boundary)), Vec::new());
    let mut unswept = Vec::new();
    // A search along two keys leaves most of a heat map empty.
    for sweep in sweeps.iter().filter(|it| folder.search.is_none() || it.numeric.len() < 2) {
        let mut by_metric = sweeps::charts(sweep, sweeps, checks).into_iter();
        if sweep.numeric.is_empty() {
            unswept.extend(&sweep.cells);
        } else {
            leading.extend(by_metric.next().unwrap_or_default());
        }
        further.extend(by_metric.flatten());
    }
    leading.extend(ranges::charts(&unswept));
    (leading, further)
}

fn heading(folder: &Folder, cells: &[Cell]) -> Markup {
    let (scenario, run) = (&folder.scenario, &folder.run);
    let rates = cells
        .iter()
        .filter(|cell| !cell.point.is_plain())
        .map(|it| scenario.tick_rate_of(it.point));
    let rates = Vec::from_iter(std::collections::BTreeSet::from_iter(rates));
    let runs_until_exit = cells.iter().all(|cell| cell.point.runs_until_exit());

    html! {
    h1 { (scenario.name) }
    div.soft {
        (scenario.hosts.count()) " hosts" @if let [rate] = rates[..] { " at " (units::show_rate(rate)) } " · " (crate::text::range(cells.iter().map(|cell| f64::from(cell.planned)), Unit::Count))
        " × " (if runs_until_exit { "until exit".to_owned() } else { units::show_time(scenario.duration) }) " · " (run.backend) ", shaper " (run.shaper) " · seed " (run.seed)
        " · " (run.started) " · paddlebench " (run.tool_version)
        @if let Some(version) = folder.origin.describe() { " · " (version) }
    }
    }
}

fn results(folder: &Folder, cells: &[Cell], verdict: &Verdict) -> Markup {
    let cautions = [
        overview::cautions(folder, cells),
        overview::warnings(folder, cells),
        verdict.notes.clone(),
    ]
    .concat();
    html! {
        // A search fails budgets on purpose.
        @if folder.search.is_none() {
            p class={ "verdict " (crate::verdict::word(verdict.outcome)) } { (crate::verdict::mark(verdict.outcome)) " " (verdict.sentence()) }
        }
        (table(&overview::table(cells)))
        (table(&overview::extras(cells)))
        div.soft {
            @for (name, phrase) in describe_networks(&folder.scenario) { span.key { b { (name) } ": " (phrase) } }
        }
        (table(&verdict.table()))
        @for caution in cautions { p.caution { (caution) } }
        nav {
            @if cells.iter().any(|cell| cell.leading_series().is_some()) { a href="#percentiles" { "Percentiles" } }
            @if !folder.flows.is_empty() { a href="#flows" { "Flows" } }
            a href="#trials" { (if folder.pairs.is_empty() { "Timelines" } else { "Pairs and timelines" }) }
            a href="#links" { "NetworkSpec" }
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
