//! `report.html`: one file with nothing to fetch. It answers whether the run passed, how it feels, and why.

pub(crate) mod chart;
mod explanation;
mod glance;
mod harness;
mod heat_map;
mod latency;
mod replay;
mod squares;
mod sweeps;
mod timeline;
mod topology;
mod trial_detail;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use paddlebench_model::Unit;
use paddlebench_results::{Cell, Folder, Outcome};
use paddlebench_scenario::units;

use crate::sweep::{Sweep, WorstChecks};
use crate::text::answers;
use crate::{Align, Table, Verdict, describe_networks, overview};

/// Charts beyond these are folded away, so that a large sweep stays easy to scroll past.
const OPEN_CHARTS: usize = 12;
/// So is a table with more rows.
const OPEN_ROWS: usize = 30;
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub(crate) fn page(folder: &Folder, verdict: &Verdict) -> String {
    let (cells, checks) = (folder.cells(), WorstChecks::of(verdict));
    // The networks that `explain` derives are no sweep.
    let sweeps = if folder.is_of_explain() { Vec::new() } else { Sweep::all(&cells) };
    let (leading_charts, further_charts) = sweep_charts(folder, &sweeps, &checks, verdict);
    let (lead, others) = leading_charts.split_at(leading_charts.len().min(1));
    let answers = html! {
        @for (about, said) in answers::answers(folder, &sweeps, &checks) {
            p.answer { b { (about) } ": " (with_code(&said)) }
        }
    };
    let leads_with_answers =
        folder.search.is_some() || sweeps.iter().any(|it| !it.numeric.is_empty());
    let cautions = [
        overview::cautions(folder, &cells),
        overview::warnings(folder, &cells),
        verdict.notes.clone(),
    ]
    .concat();
    let body = html! {
        (heading(folder, &cells))
        // A search fails budgets on purpose, so its answer takes the verdict's place.
        @if folder.search.is_none() { (banner(verdict, !leads_with_answers)) }
        @if leads_with_answers { (answers) }
        @for it in &folder.explanations() { (explanation::section(it)) }
        div.lead { (charts(lead)) }
        (charts(others))
        @for caution in cautions { p.caution { (with_code(&caution)) } }
        (folded("Every check", table(&verdict.table())))
        h2 #feel { "How does it feel?" }
        @if !leads_with_answers { (answers) }
        (feel(&cells, &further_charts))
        (why(&cells, &checks))
        h2 #health { "Can the figures be trusted?" }
        (trust(folder))
    };
    document(&folder.scenario.name, body)
}

fn banner(verdict: &Verdict, lists_checks: bool) -> Markup {
    const LISTED: usize = 3;
    let is_judged = !verdict.checks.is_empty() || verdict.outcome != Outcome::Passed;
    let worst = Vec::from_iter(
        verdict
            .checks
            .iter()
            .filter(|it| it.outcome == verdict.outcome && it.outcome != Outcome::Passed),
    );
    let sentence = verdict.sentence();
    let (outcome, counts) = sentence.split_once("; ").unwrap_or((&sentence, ""));
    let class = if is_judged {
        crate::verdict::word(verdict.outcome).replace(' ', "-")
    } else {
        String::new()
    };
    html! {
        div class={ "verdict " (class) } {
            b { @if is_judged { (crate::mark(verdict.outcome)) " " } (outcome) }
            div.soft { (counts) }
            @for check in worst.iter().filter(|_| lists_checks && worst.len() <= LISTED) { div { code { (check.budget) } " of " (check.subject) ": " (with_code(&check.seen)) } }
        }
    }
}

fn feel(cells: &[Cell], sweep_charts: &[Markup]) -> Markup {
    let (percentiles, replays) = (latency::by_percentile(cells), replay::replays(cells));
    let networks =
        cells.first().map(|cell| describe_networks(&cell.folder.scenario)).unwrap_or_default();
    html! {
        (table(&overview::table(cells)))
        (table(&overview::presets(cells)))
        (table(&overview::extras(cells)))
        @for (name, phrase) in networks { div.soft { b { (name) } ": " (phrase) } }
        @if !percentiles.is_empty() {
            h3 { "By percentile" }
            @for meaning in latency::meanings(cells) { div.soft { (meaning) ", over all valid repeats." } }
            (charts(&percentiles))
        }
        @if !sweep_charts.is_empty() {
            h3 { "Along the sweeps" }
            div.soft { "A shaded band is the 95% interval over repeats." }
            (charts(sweep_charts))
        }
        @if !replays.is_empty() {
            details {
                summary { "A rally, as the first player saw it" }
                @for (title, screens) in &replays { b { (title) } div.screens { @for screen in screens { (screen) } } }
            }
        }
    }
}

fn why(cells: &[Cell], checks: &WorstChecks) -> Markup {
    let (trials, left_out) = trial_detail::sections(cells, checks);
    let tables = [
        ("A message's time, stage by stage", overview::stages(cells)),
        ("Each edge", overview::edges(cells)),
        ("Each role's CPU and memory", overview::resources(cells.iter())),
        ("The largest flows, as they arrived in each first repeat", overview::flows(cells.iter())),
    ];
    html! {
        @if !trials.is_empty() { h2 #why { "Why?" } }
        @for (index, (title, section)) in trials.iter().enumerate() {
            details open[index == 0] { summary { (title) } (section) }
        }
        @if left_out > 0 { p.soft { (left_out) " faster ones are in the results folder." } }
        @for (title, rows) in tables.iter().filter(|(_, it)| !it.rows.is_empty()) { h3 { (title) } (table(rows)) }
    }
}

fn trust(folder: &Folder) -> Markup {
    let links = html! {
        p.soft { "Jitter that keeps packets in order adds to the measured delay; the check allows for that." }
        (table(&harness::links_table(folder)))
        (table(&harness::access_table(folder)))
        (charts(&harness::links_charts(folder)))
    };
    let hosts = html! { (charts(harness::lateness_chart(folder).as_slice())) (table(&harness::hosts(folder))) };
    html! {
        ul { @for line in overview::health(folder) { li { (line) } } }
        (table(&harness::invalid_attempts(folder)))
        @if !folder.links.is_empty() { (folded("The links, as configured and as measured", links)) }
        (folded("The hosts, and how late they were", hosts))
    }
}

/// Nothing, if there is no content.
fn folded(title: &str, content: Markup) -> Markup {
    html! { @if !content.0.is_empty() { details { summary { (title) } (content) } } }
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
            body { (body) script { (PreEscaped(include_str!("page.js"))) } }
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
    verdict: &Verdict,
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
            leading.extend(sweeps::servers_cpu(sweep));
        }
        further.extend(by_metric.flatten());
    }
    leading.extend(glance::charts(&unswept, verdict));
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

pub(crate) fn charts(figures: &[Markup]) -> Markup {
    let (open, folded) = figures.split_at(figures.len().min(OPEN_CHARTS));
    html! {
        @if !open.is_empty() { div.charts { @for figure in open { (figure) } } }
        @if !folded.is_empty() {
            details { summary { (folded.len()) " more" } div.charts { @for figure in folded { (figure) } } }
        }
    }
}

pub(crate) fn table(table: &Table) -> Markup {
    let table = table.without_empty_columns();
    // A phone has no room for a name that is the same in every row.
    let is_alike = |at: usize| {
        let mut cells = table.rows.iter().map(|row| &row[at]).filter(|cell| !cell.is_empty());
        let first = cells.next();
        ["workload", "network"].contains(&&table.columns[at].0[..])
            && cells.all(|cell| Some(cell) == first)
    };
    let alike = Vec::from_iter((0..table.columns.len()).map(is_alike));
    let whole = html! {
        @if !table.rows.is_empty() {
            div.scroll { table {
                tr { @for ((title, align), is_alike) in table.columns.iter().zip(&alike) { th.right[*align == Align::Right].alike[*is_alike] { (title) } } }
                @for row in &table.rows {
                    tr { @for ((cell, (_, align)), is_alike) in row.iter().zip(&table.columns).zip(&alike) { td.right[*align == Align::Right].alike[*is_alike] { (cell) } } }
                }
            } }
        }
    };
    if table.rows.len() > OPEN_ROWS {
        folded(&format!("A table of {} rows", table.rows.len()), whole)
    } else {
        whole
    }
}
