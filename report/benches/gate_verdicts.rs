//! Counts the verdicts of `repeats: auto` over many gates, whose trials are drawn at random from two
//! large results folders of one point on one network. `scripts/bench-gate` runs it.
//!
//! Usage: gate_verdicts RUNS BASE_POOL CHANGE_POOL

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use paddlebench_netcode::Seed;
use paddlebench_report::Verdict;
use paddlebench_results::{Baseline, Folder, Row, column, further_repeats};
use paddlebench_scenario::Repeats;

/// The default of `--max-time`, which a gate on real hosts would be held to.
const MAX_TIME: Duration = Duration::from_secs(600);

/// One side of a gate. Its folder shows only the trials that have been drawn.
struct Side {
    folder: Folder,
    pool: Vec<Row>,
    drawn: BTreeSet<usize>,
}

impl Side {
    fn open(path: &str) -> Result<Self, Box<dyn Error>> {
        let mut folder = Folder::open(Path::new(path))?;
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
    let [runs, base, change] = &arguments[..] else {
        return Err("usage: gate_verdicts RUNS BASE_POOL CHANGE_POOL".into());
    };
    let (mut base, mut change) = (Side::open(base)?, Side::open(change)?);
    let scenario = change.folder.scenario.clone();
    let repeat_time = 2 * scenario.trials(&change.folder.only)[0].expected_time();
    let max_repeats = MAX_TIME.div_duration_f64(repeat_time) as u32;

    let (mut counts, mut repeats_used) = ([0; 3], Vec::new());
    for run in 0..runs.parse()? {
        for side in [&mut base, &mut change] {
            side.drawn.clear();
            side.folder.summary.clear();
        }
        let mut repeats = scenario.repeats();
        loop {
            base.draw(repeats, Seed(run).derive("base", 0));
            change.draw(repeats, Seed(run).derive("change", 0));
            let further = further_repeats(&change.folder, Baseline::Growing(&base.folder));
            if further[0].is_empty() || repeats >= max_repeats {
                break;
            }
            repeats = max_repeats.min(*further[0].end());
        }
        counts[Verdict::of(&change.folder, &scenario.budgets, Some(&base.folder)).outcome
            as usize] += 1;
        repeats_used.push(repeats);
    }
    repeats_used.sort();
    let [passed, no_verdict, failed] = counts;
    println!("{passed} | {failed} | {no_verdict} | {}", repeats_used[repeats_used.len() / 2]);
    Ok(())
}
