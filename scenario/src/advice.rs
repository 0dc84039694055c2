use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Merge, Scenario, Statistic, Trial};

/// A tail that rests on fewer lost packets than this moves a lot from run to run.
pub const FEW_LOSSES: f64 = 30.0;
/// Inputs that should lie beyond a percentile in each repeat.
const BEYOND_PERCENTILE: f64 = 10.0;

/// How long and how often to run, for figures that hold still.
#[derive(Debug)]
pub struct Advice {
    pub duration: Duration,
    pub duration_reason: String,
    pub repeats: u32,
    pub repeats_reason: &'static str,
}

impl Scenario {
    pub fn advice(&self, trials: &[Trial]) -> Advice {
        let percentile = |merge| match merge {
            Merge::Histogram(_, Statistic::PerMille(share))
            | Merge::WorstPlayer(Statistic::PerMille(share)) => {
                Some(share).filter(|share| *share < 1000)
            }
            _ => None,
        };
        let budgeted =
            self.budgets.iter().filter_map(|budget| percentile(budget.requirement.metric.merge));
        let highest = budgeted.max().unwrap_or(990);
        // One input reaches many players, but their latencies are one sample of the sender's luck.
        let players =
            trials.iter().map(|trial| trial.point.options.count("players")).min().unwrap_or(1);
        let inputs = BEYOND_PERCENTILE * 1000.0 / f64::from(1000 - highest);
        let reason = format!("{BEYOND_PERCENTILE} inputs beyond p{}", f64::from(highest) / 10.0);
        let mut longest = (inputs / players as f64 / self.tick_rate.hertz(), reason);

        let (mut seen, mut lossy) = (BTreeSet::new(), false);
        for trial in
            trials.iter().filter(|trial| seen.insert((&trial.network.name, &trial.point.workload)))
        {
            let links = trial.network.links(&self.hosts);
            let layout = trial.layout(&links, |_, _| Duration::ZERO);
            let per_tick: f64 = layout
                .directions()
                .map(|(from, to)| {
                    links
                        .route(from, to)
                        .stages()
                        .iter()
                        .map(|link| link.loss.fraction())
                        .sum::<f64>()
                })
                .sum();
            let seconds = FEW_LOSSES / per_tick / self.tick_rate.hertz();
            lossy |= per_tick > 0.0;
            if per_tick > 0.0 && seconds > longest.0 {
                longest = (seconds, format!("{FEW_LOSSES} lost packets on {}", trial.network.name));
            }
        }
        let relative = self
            .budgets
            .iter()
            .map(|budget| &budget.requirement)
            .filter(|it| it.reference.is_some());
        let (repeats, repeats_reason) = match relative.map(|it| percentile(it.metric.merge)).max() {
            Some(Some(900..)) if lossy => (10, "to compare tails under loss"),
            Some(_) => (5, "to tell a regression from noise"),
            None => (3, "to see the spread between tick phases"),
        };
        Advice {
            duration: Duration::from_secs(longest.0.ceil() as u64),
            duration_reason: longest.1,
            repeats,
            repeats_reason,
        }
    }
}
