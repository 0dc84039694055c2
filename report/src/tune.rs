//! The curves as tables, charts and files.

use std::path::PathBuf;

use maud::{Markup, html};
use paddlebench_model::{Series, Unit};
use paddlebench_results::folder::{columns, csv_file, replace_file};
use paddlebench_results::{Cell, Error, Figures, Folder, POLICIES, Row, STEP_MS, Tuning};

use crate::page::chart::{Plot, Stroke, Trace};
use crate::text::shortfall::ShortfallText;
use crate::{Table, figure, page};

/// The curves of `tune`, ready to be shown.
pub struct TuningReport {
    /// A title and a table for each point and network.
    pub tables: Vec<(String, Table)>,
    rows: Vec<Row>,
    sections: Vec<Markup>,
}

impl TuningReport {
    /// Its tables name the least timeout that keeps the order error within `max_order_error`.
    pub fn of(Tuning { curves, rows }: Tuning, max_order_error: f64) -> Self {
        let mut report = Self { tables: Vec::new(), rows, sections: Vec::new() };
        curves.iter().for_each(|(cell, curves)| report.present(cell, curves, max_order_error));
        report
    }

    /// Writes `tune.csv` and `tune.html`, and gives their paths.
    pub fn write(&self, folder: &Folder) -> Result<[PathBuf; 2], Error> {
        let [csv, page] = ["tune.csv", "tune.html"].map(|file| folder.path.join(file));
        replace_file(&csv, &csv_file::whole(&columns::names(columns::TUNE), &self.rows)[..])?;
        let title = format!("{}: flush timeouts", folder.scenario.name);
        let body = html! { h1 { (title) } @for section in &self.sections { (section) } };
        replace_file(&page, page::document(&title, body).as_bytes())?;
        Ok([csv, page])
    }

    fn present(&mut self, cell: &Cell, curves: &[Vec<Figures>], max_order_error: f64) {
        const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        const MAX_BARS: usize = 32;
        let ms = |step: usize| (step as u64 * STEP_MS) as f64;
        let span = format!("order error, 0 to {} ms", ms(curves[0].len() - 1));
        let mut table =
            Table::new(&["queue", "flush", &span, "least timeout", "order error", "worst p99"], 3);
        for ((queue, flush, _), curve) in POLICIES.iter().zip(curves) {
            let bars = curve
                .iter()
                .step_by(curve.len().div_ceil(MAX_BARS))
                .map(|at| BARS[(at.order_error * 8.0).ceil() as usize]);
            let least = curve.iter().position(|at| at.order_error <= max_order_error);
            table.rows.push(vec![
                queue.to_string(),
                flush.to_string(),
                bars.collect(),
                least.map_or("none".to_owned(), |step| format!("{} ms", ms(step))),
                figure(least.map(|step| curve[step].order_error), Unit::Share),
                figure(least.and_then(|step| curve[step].latency_p99_ms), Unit::Millis),
            ]);
        }
        let plot = |title: &str, y, value: fn(&Figures) -> Option<f64>| {
            let traces = POLICIES.iter().zip(curves).map(|((queue, flush, kind), curve)| Trace {
                name: format!("{queue}, {flush}"),
                colour: *kind as usize,
                stroke: if *queue == "paper" { Stroke::Line } else { Stroke::Dashed },
                points: curve
                    .iter()
                    .enumerate()
                    .filter_map(|(step, at)| Some((ms(step), value(at)?)))
                    .collect(),
            });
            Plot {
                title: title.to_owned(),
                x: "flush_timeout (ms)",
                y,
                steps: Vec::new(),
                traces: traces.collect(),
            }
            .render()
        };
        let plots = [
            plot("Mean order error", "order error (%)", |at| Some(100.0 * at.order_error)),
            plot("Latency of the worst repeat", "p99 latency (ms)", |at| at.latency_p99_ms),
        ];
        let plots: Vec<Markup> = plots.into_iter().flatten().collect();
        let title = cell.title() + &cell.shortfall(Series::Latency).as_suffix();
        self.sections.push(html! { h2 { (title) } (page::charts(&plots)) (page::table(&table)) });
        self.tables.push((title, table));
    }
}
