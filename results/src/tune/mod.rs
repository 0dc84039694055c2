//! The whole flush-timeout curve of every queue policy, from the arrivals of one run.

mod replay;

use std::path::PathBuf;
use std::time::Duration;

use maud::{Markup, html};
use paddlebench_netcode::{Flush, HostId, QueuePolicy};
use paddlebench_scenario::{Trial, Unit};

use self::replay::{Figures, Recording};
use crate::folder::{replace_file, sheet};
use crate::report::chart::{Plot, Stroke, Trace};
use crate::{Cell, Error, Folder, Row, Table, arrivals, figure, report};

const STEP_MS: u64 = 5;
/// The curve always reaches the first of these, and never passes the second.
const REACH_MS: [u64; 2] = [300, 3000];
const DEFAULT_MAX_ENTROPY: usize = 2;
const POLICIES: [(&str, &str, Flush); 6] = [
    ("paper", "all", Flush::All),
    ("paper", "stale", Flush::Stale),
    ("paper", "partial", Flush::Partial),
    ("tails", "all", Flush::All),
    ("tails", "stale", Flush::Stale),
    ("tails", "partial", Flush::Partial),
];

pub struct Tuning {
    /// For each point and network.
    pub tables: Vec<(String, Table)>,
    rows: Vec<Row>,
    sections: Vec<Markup>,
}

/// One policy's figures at each step of the timeout, for each repeat.
type Curves = Vec<Vec<Figures>>;

impl Tuning {
    pub fn of(folder: &Folder, max_order_error: f64) -> Result<Self, Error> {
        let mut tuning = Self { tables: Vec::new(), rows: Vec::new(), sections: Vec::new() };
        let trials = folder.scenario.trials(&folder.only);
        for cell in folder.cells().iter().filter(|cell| cell.point.protocol.has_receive_queue) {
            let mut policies: [Curves; POLICIES.len()] = Default::default();
            // Arrivals came with the latency bound, so a trial from before has neither.
            for row in cell.valid.iter().filter(|row| row.number("latency_bound_ms").is_some()) {
                let Some(trial) =
                    trials.iter().find(|trial| trial.number.to_string() == row.text("trial"))
                else {
                    continue;
                };
                let recording = Recording::new(
                    arrivals::read(&arrivals::path(&folder.path, row.text("trial")))?,
                    trial.window(),
                );
                for (curves, policy) in policies.iter_mut().zip(POLICIES) {
                    curves.push(tuning.sweep(trial, &recording, policy));
                }
            }
            if !policies[0].is_empty() {
                tuning.present(cell, &policies.map(|curves| mean_curve(&curves)), max_order_error);
            }
        }
        Ok(tuning)
    }

    /// Writes `tune.csv` and `tune.html`, and gives their paths.
    pub fn write(&self, folder: &Folder) -> Result<[PathBuf; 2], Error> {
        let columns = [
            "trial",
            "queue",
            "flush",
            "flush_timeout_ms",
            "order_error",
            "reordered",
            "latency_p99_ms",
        ];
        let [csv, page] = ["tune.csv", "tune.html"].map(|file| folder.path.join(file));
        replace_file(&csv, &sheet::whole(&columns.map(str::to_owned), &self.rows)[..])?;
        let title = format!("{}: flush timeouts", folder.scenario.name);
        let body = html! { h1 { (title) } @for section in &self.sections { (section) } };
        replace_file(&page, report::document(&title, body).as_bytes())?;
        Ok([csv, page])
    }

    fn sweep(
        &mut self,
        trial: &Trial,
        recording: &Recording,
        (queue, flush_name, flush): (&str, &str, Flush),
    ) -> Vec<Figures> {
        let layout = paddlebench_netcode::Layout {
            players: Vec::new(),
            edges: Vec::new(),
            hub: None,
            tmax: None,
        };
        let own = QueuePolicy::of(&trial.setup(HostId(0), layout));
        let max_entropy =
            if own.flush == Flush::Partial { own.max_entropy } else { DEFAULT_MAX_ENTROPY };
        let reach =
            (recording.longest_wait.as_millis() as u64 + STEP_MS).clamp(REACH_MS[0], REACH_MS[1]);
        let mut curve: Vec<Figures> = Vec::new();
        for ms in (0..=reach).step_by(STEP_MS as usize) {
            let timeout = Duration::from_millis(ms);
            let policy =
                QueuePolicy { timeout, flush, max_entropy, keeps_tails: queue == "tails", ..own };
            let is_settled = timeout > recording.longest_wait + Duration::from_millis(STEP_MS);
            let figures = curve
                .last()
                .copied()
                .filter(|_| is_settled)
                .unwrap_or_else(|| recording.replay(policy));
            let mut row = Row::default();
            row.set("trial", trial.number);
            row.set("queue", queue);
            row.set("flush", flush_name);
            row.set("flush_timeout_ms", ms);
            row.set_number("order_error", figures.order_error);
            row.set_number("reordered", figures.reordered);
            row.set_number("latency_p99_ms", figures.latency_p99_ms);
            self.rows.push(row);
            curve.push(figures);
        }
        curve
    }

    fn present(&mut self, cell: &Cell, curves: &[Vec<Figures>], max_order_error: f64) {
        const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        const MOST_BARS: usize = 32;
        let ms = |step: usize| (step as u64 * STEP_MS) as f64;
        let span = format!("order error, 0 to {} ms", ms(curves[0].len() - 1));
        let mut table =
            Table::new(&["queue", "flush", &span, "least timeout", "order error", "worst p99"], 3);
        for ((queue, flush, _), curve) in POLICIES.iter().zip(curves) {
            let bars = curve
                .iter()
                .step_by(curve.len().div_ceil(MOST_BARS))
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
        self.sections
            .push(html! { h2 { (cell.title()) } (report::charts(&plots)) (report::table(&table)) });
        self.tables.push((cell.title(), table));
    }
}

/// The mean order error over repeats, and the worst repeat's p99. A curve that ended has settled.
fn mean_curve(curves: &Curves) -> Vec<Figures> {
    let at_step = |step: usize| {
        let all = || curves.iter().filter_map(|curve| curve.get(step).or(curve.last()));
        let mean = |part: fn(&Figures) -> f64| all().map(part).sum::<f64>() / curves.len() as f64;
        let latency_p99_ms = all().filter_map(|at| at.latency_p99_ms).reduce(f64::max);
        Figures {
            order_error: mean(|at| at.order_error),
            reordered: mean(|at| at.reordered),
            latency_p99_ms,
        }
    };
    (0..curves.iter().map(Vec::len).max().unwrap_or(0)).map(at_step).collect()
}
