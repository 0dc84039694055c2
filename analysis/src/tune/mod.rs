//! Computes order error and latency for every flush timeout and queue policy, from the arrivals of
//! one run.

mod replay;

use std::time::Duration;

use paddlebench_netcode::{Flush, HostId, QueuePolicy};
use paddlebench_scenario::Trial;

pub use self::replay::Figures;
use self::replay::Recording;
use crate::{Cell, Error, Folder, Row, arrivals, column};

/// The distance between two timeouts of a curve.
pub const STEP_MS: u64 = 5;
/// The range in which the last timeout of a curve lies.
const MIN_CURVE_MS: u64 = 300;
const MAX_CURVE_MS: u64 = 3000;
/// The queue policies to try, each with its values of the options `queue` and `flush`.
pub const POLICIES: [(&str, &str, Flush); 6] = [
    ("paper", "all", Flush::All),
    ("paper", "stale", Flush::Stale),
    ("paper", "partial", Flush::Partial),
    ("tails", "all", Flush::All),
    ("tails", "stale", Flush::Stale),
    ("tails", "partial", Flush::Partial),
];

/// The order error and latency that each flush timeout and queue policy would have given.
pub struct Tuning<'a> {
    /// Each cell with a receive queue, and its mean curve under each of [`POLICIES`].
    pub curves: Vec<(Cell<'a>, [Vec<Figures>; POLICIES.len()])>,
    /// The rows of `tune.csv`.
    pub rows: Vec<Row>,
}

/// One policy's figures at each step of the timeout, for each repeat.
type Curves = Vec<Vec<Figures>>;

impl<'a> Tuning<'a> {
    /// Replays the arrivals that the folder's trials recorded.
    pub fn of(folder: &'a Folder) -> Result<Self, Error> {
        let mut tuning = Self { curves: Vec::new(), rows: Vec::new() };
        let trials = folder.scenario.trials(&folder.only);
        for cell in folder.cells().into_iter().filter(|cell| cell.point.kind.has_receive_queue()) {
            let mut policies: [Curves; POLICIES.len()] = Default::default();
            // Trials from releases that stored no arrivals have no latency bound either.
            for row in cell.valid.iter().filter(|row| row.get(column::LATENCY_BOUND_MS).is_some()) {
                let Some(trial) =
                    trials.iter().find(|trial| trial.number.to_string() == row.cell(column::TRIAL))
                else {
                    continue;
                };
                let recording = Recording::new(
                    arrivals::read(&arrivals::path(&folder.path, row.cell(column::TRIAL)))?,
                    trial.window(),
                );
                for (curves, policy) in policies.iter_mut().zip(POLICIES) {
                    curves.push(tuning.sweep(trial, &recording, policy));
                }
            }
            if !policies[0].is_empty() {
                tuning.curves.push((cell, policies.map(|curves| mean_curve(&curves))));
            }
        }
        Ok(tuning)
    }

    fn sweep(
        &mut self,
        trial: &Trial,
        recording: &Recording,
        (queue, flush_name, flush): (&str, &str, Flush),
    ) -> Vec<Figures> {
        let own = QueuePolicy::of(&trial.setup(HostId(0), Default::default()));
        let max_entropy = if own.flush == Flush::Partial {
            own.max_entropy
        } else {
            QueuePolicy::DEFAULT_MAX_ENTROPY
        };
        let reach =
            (recording.longest_wait.as_millis() as u64 + STEP_MS).clamp(MIN_CURVE_MS, MAX_CURVE_MS);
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
            row.set(column::TRIAL, u64::from(trial.number));
            row.set_text(column::QUEUE, queue);
            row.set_text(column::FLUSH, flush_name);
            row.set(column::FLUSH_TIMEOUT_MS, ms as f64);
            row.set(column::ORDER_ERROR, figures.order_error);
            row.set(column::REORDERED, figures.reordered);
            row.set(column::LATENCY_P99_MS, figures.latency_p99_ms);
            self.rows.push(row);
            curve.push(figures);
        }
        curve
    }
}

/// The mean order error over the repeats, and the worst repeat's p99. A shorter curve stays at its
/// last value.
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
