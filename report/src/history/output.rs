//! A trend as sentences, tables, a CSV file and a page.

use std::path::{Path, PathBuf};

use maud::{Markup, html};
use paddlebench_model::Unit;
use paddlebench_results::folder::{csv_file, replace_file};
use paddlebench_results::{Difference, Entry, Error, Row, Step, Trend, TrendSeries};

use crate::page::chart::{Plot, Stroke, Trace};
use crate::text::network::describe_difference;
use crate::{Table, figure, page};

const COLUMNS: [&str; 20] = [
    "scenario",
    "point",
    "network",
    "metric",
    "commit",
    "commit_time",
    "branch",
    "dirty",
    "label",
    "started",
    "folder",
    "value",
    "ci95",
    "valid_repeats",
    "budgets",
    "limit",
    "step_from",
    "step_to",
    "comparable",
    "notes",
];

/// A trend, ready to be shown.
pub struct TrendReport(pub Trend);

impl std::ops::Deref for TrendReport {
    type Target = Trend;

    fn deref(&self) -> &Trend {
        &self.0
    }
}

use crate::text::Describe;
fn sentences(differences: &[Difference]) -> impl Iterator<Item = String> {
    differences.iter().map(|it| describe_difference("The run before it", it) + ".")
}

impl TrendReport {
    /// Whether no run has a value of any metric.
    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    /// One sentence for each step, for each series whose last value is missing, and for each run
    /// that is not comparable.
    pub fn findings(&self) -> Vec<String> {
        let mut findings = Vec::new();
        for series in &self.series {
            for entry in &series.entries {
                let (Some(step), run) = (entry.step, &self.runs[entry.run]) else { continue };
                let caveat =
                    if run.differences.is_empty() { "" } else { ", where the set-up changed too" };
                let change = describe_step(step, series.metric.unit);
                findings.push(format!(
                    "{} stepped {change} at {}{caveat}.",
                    series.title(),
                    run.name()
                ));
            }
        }
        if findings.is_empty() {
            findings.push(format!("No step was found in {} runs.", self.runs.len()));
        }
        for series in &self.series {
            if let Some(last) =
                series.entries.last().filter(|it| it.reading.finite_value().is_none())
            {
                let (run, why) = (self.runs[last.run].name(), last.reading.caveats.describe());
                findings.push(format!("{} has no finite value at {run}: {why}.", series.title()));
            }
        }
        for run in self.runs.iter().filter(|run| !run.differences.is_empty()) {
            findings.push(format!(
                "{} is not comparable. {}",
                run.name(),
                Vec::from_iter(sentences(&run.differences)).join(" ")
            ));
        }
        findings
    }

    /// A title and a table for each series, with its `latest` runs and all its steps.
    pub fn tables(&self, latest: usize) -> Vec<(String, Table)> {
        self.series.iter().map(|series| (series.title(), self.table(series, latest))).collect()
    }

    /// Writes `trend.csv` and `trend.html` into `folder`, and returns their paths.
    pub fn publish(&self, folder: &Path) -> Result<[PathBuf; 2], Error> {
        std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
        let [csv, page] = ["trend.csv", "trend.html"].map(|name| folder.join(name));
        let mut rows = Vec::new();
        for series in &self.series {
            rows.extend(series.entries.iter().map(|entry| self.row(series, entry)));
        }
        replace_file(&csv, &csv_file::whole(&COLUMNS.map(String::from), &rows)[..])?;
        replace_file(&page, self.page().as_bytes())?;
        Ok([csv, page])
    }

    fn table(&self, series: &TrendSeries, latest: usize) -> Table {
        let mut table = Table::new(&["run", "value", "95% interval", "budget", "notes"], 5);
        let show = |value| figure(value, series.metric.unit);
        let first_shown = series.entries.len().saturating_sub(latest);
        for (position, entry) in series.entries.iter().enumerate() {
            if position < first_shown && entry.step.is_none() {
                continue;
            }
            let run = &self.runs[entry.run];
            let mut notes = Vec::from_iter(
                entry.step.map(|step| format!("step {}", describe_step(step, series.metric.unit))),
            );
            notes.extend((!run.differences.is_empty()).then(|| "not comparable".to_owned()));
            notes.extend(entry.reading.caveats.iter().map(Describe::describe));
            let bounds = entry
                .budgets
                .iter()
                .map(|text| &text[text.find(['<', '>', '≤', '≥']).unwrap_or(0)..]);
            table.rows.push(vec![
                run.name(),
                show(entry.reading.value),
                entry
                    .reading
                    .radius()
                    .map_or(show(None), |radius| format!("± {}", show(Some(radius)))),
                bounds.collect::<Vec<_>>().join(", "),
                notes.join("; "),
            ]);
        }
        table
    }

    fn row(&self, series: &TrendSeries, entry: &Entry) -> Row {
        let (run, reading, mut row) = (&self.runs[entry.run], &entry.reading, Row::default());
        for (name, text) in [
            ("scenario", Some(series.scenario.clone())),
            ("point", Some(series.point.clone())),
            ("network", Some(series.network.clone())),
            ("metric", Some(series.metric.column.to_owned())),
            ("commit", run.origin.commit.clone()),
            ("commit_time", run.origin.commit_time.clone()),
            ("branch", run.origin.branch.clone()),
            ("label", run.origin.label.clone()),
            ("started", Some(run.started.clone())),
            ("folder", Some(run.path.display().to_string())),
            ("budgets", Some(entry.budgets.join("; "))),
            (
                "notes",
                Some(
                    Vec::from_iter(
                        reading
                            .caveats
                            .iter()
                            .map(Describe::describe)
                            .chain(sentences(&run.differences)),
                    )
                    .join("; "),
                ),
            ),
        ] {
            row.set_by_name(name, text);
        }
        for (name, number) in [
            ("value", reading.value),
            ("ci95", reading.radius()),
            ("valid_repeats", Some(reading.valid_repeats as f64)),
            ("limit", entry.limit),
            ("step_from", entry.step.map(|step| step.from)),
            ("step_to", entry.step.map(|step| step.to)),
        ] {
            row.set_by_name(name, number);
        }
        row.set_by_name("dirty", run.origin.dirty);
        row.set_by_name("comparable", Some(run.differences.is_empty()));
        row
    }

    fn page(&self) -> String {
        let charts = Vec::from_iter(self.series.iter().filter_map(|series| self.chart(series)));
        let body = html! {
            h1 { "Trend over " (self.runs.len()) " runs" }
            ul { @for finding in self.findings() { li { (finding) } } }
            (page::charts(&charts))
            @for (title, table) in self.tables(usize::MAX) {
                details { summary { (title) } (page::table(&table)) }
            }
        };
        page::document("Trend", body)
    }

    fn chart(&self, series: &TrendSeries) -> Option<Markup> {
        let trace = |name: &str, colour, stroke, y: &dyn Fn(&Entry) -> Option<f64>| {
            let points =
                (0..).zip(&series.entries).filter_map(|(x, it)| Some((f64::from(x), y(it)?)));
            Trace { name: name.to_owned(), colour, stroke, points: points.collect() }
        };
        let end = |entry: &Entry, sign: f64| {
            Some(entry.reading.finite_value()? + sign * entry.reading.radius()?)
        };
        let is_comparable = |entry: &Entry| self.runs[entry.run].differences.is_empty();
        let commit = |entry: &Entry| match &self.runs[entry.run].origin.commit {
            Some(commit) => format!("{commit:.5}"),
            None => format!("run {}", entry.run + 1),
        };
        Plot {
            title: series.title(),
            x: "commit",
            y: series.metric.column,
            steps: series.entries.iter().map(commit).collect(),
            traces: vec![
                trace("value", 0, Stroke::Line, &|entry| entry.reading.finite_value()),
                trace("95% interval, low", 2, Stroke::Dashed, &|entry| end(entry, -1.0)),
                trace("high", 2, Stroke::Dashed, &|entry| end(entry, 1.0)),
                trace("budget", 3, Stroke::Limit, &|entry| entry.limit),
                trace("not comparable", 4, Stroke::Marks, &|entry| {
                    (!is_comparable(entry)).then_some(0.0)
                }),
                trace("step", 1, Stroke::Marks, &|entry| entry.step.map(|_| 0.0)),
            ],
        }
        .render()
    }
}

fn describe_step(Step { from, to, .. }: Step, unit: Unit) -> String {
    let share = (to - from) / from.abs();
    let share =
        if share.is_finite() { format!(" ({:+.1}%)", 100.0 * share) } else { String::new() };
    format!("from {} to {}{share}", figure(Some(from), unit), figure(Some(to), unit))
}
