//! Counts the verdicts of `repeats: auto` over many runs, whose trials are drawn at random from large
//! results folders of one point on one network. `scripts/bench-gate` runs it.
//!
//! Usage: gate_verdicts RUNS BASE_POOL CHANGE_POOL, for the pools' relative budget, or
//! gate_verdicts RUNS p99 FACTOR POOL, for a limit of FACTOR times the whole pool's p99.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use paddlebench_model::{Metric, Series, Statistic};
use paddlebench_netcode::Seed;
use paddlebench_report::Verdict;
use paddlebench_results::{Baseline, Folder, Row, column, further_repeats};
use paddlebench_scenario::{Budget, Repeats, Source};

/// The default of `--max-time`, which a run on real hosts would be held to.
const MAX_TIME: Duration = Duration::from_secs(600);

/// One side of a gate. Its folder shows only the trials that have been drawn.
struct Side {
    folder: Folder,
    pool: Vec<Row>,
    drawn: BTreeSet<usize>,
}

impl Side {
    /// With `factor`, its budget is that multiple of the pool's p99.
    fn open(path: &str, factor: Option<f64>) -> Result<Self, Box<dyn Error>> {
        let mut folder = Folder::open(Path::new(path))?;
        if let Some(factor) = factor {
            let truth = folder.cells()[0]
                .value(Metric::of_series(Series::Latency, Statistic::PerMille(990)));
            let budget = format!(
                "- latency_p99 < {:.3}ms",
                factor * truth.ok_or("the pool's p99 is infinite")?
            );
            folder.scenario.budgets =
                Budget::parse_all(&Source::new("budget", budget.as_bytes()), &folder.scenario)?;
        }
        folder.scenario.override_repeats(Some(Repeats::Auto))?;
        let pool = std::mem::take(&mut folder.summary);
        Ok(Self { folder, pool, drawn: BTreeSet::new() })
    }

    /// Draws trials, none of them twice, until there are so many repeats.
    fn draw(&mut self, repeats: u32, seed: Seed) {
        let mut draws =
            (0..).map(|draw| seed.derive("draw", draw).fraction() * self.pool.len() as f64);
        while self.drawn.len() < repeats as usize {
            let position = draws.next().unwrap_or_default() as usize;
            if self.drawn.insert(position) {
                let mut row = self.pool[position].clone();
                row.set(column::REPEAT, self.drawn.len() as u64);
                self.folder.summary.push(row);
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    let (runs, mut sides) = match &arguments[..] {
        [runs, base, change] => (runs, vec![Side::open(change, None)?, Side::open(base, None)?]),
        [runs, p99, factor, pool] if p99 == "p99" => {
            (runs, vec![Side::open(pool, Some(factor.parse()?))?])
        }
        _ => {
            return Err(
                "usage: gate_verdicts RUNS (BASE_POOL CHANGE_POOL | p99 FACTOR POOL)".into()
            );
        }
    };
    let scenario = sides[0].folder.scenario.clone();
    let repeat_time =
        sides.len() as u32 * scenario.trials(&sides[0].folder.only)[0].expected_time();
    let max_repeats = MAX_TIME.div_duration_f64(repeat_time) as u32;

    let (mut counts, mut repeats_used) = ([0; 3], Vec::new());
    for run in 0..runs.parse()? {
        for side in &mut sides {
            side.drawn.clear();
            side.folder.summary.clear();
        }
        let mut repeats = scenario.repeats();
        loop {
            for (side, name) in sides.iter_mut().zip(["change", "base"]) {
                side.draw(repeats, Seed(run).derive(name, 0));
            }
            let baseline =
                sides.get(1).map_or(Baseline::None, |base| Baseline::Growing(&base.folder));
            let further = further_repeats(&sides[0].folder, baseline);
            if further[0].is_empty() || repeats >= max_repeats {
                break;
            }
            repeats = max_repeats.min(*further[0].end());
        }
        counts[Verdict::of(
            &sides[0].folder,
            &scenario.budgets,
            sides.get(1).map(|base| &base.folder),
        )
        .outcome as usize] += 1;
        repeats_used.push(repeats);
    }
    repeats_used.sort();
    let [passed, no_verdict, failed] = counts;
    println!("{passed} | {failed} | {no_verdict} | {}", repeats_used[repeats_used.len() / 2]);
    Ok(())
}
