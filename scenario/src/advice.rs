use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_model::{Merge, NetworkSpec, Statistic};
use paddlebench_netcode::{Layout, Value};

use crate::{Scenario, Trial};

/// With fewer lost packets than this, tail latency varies a lot from run to run.
pub const FEW_LOSSES: f64 = 30.0;
/// How many inputs of each repeat should lie beyond a percentile for it to be stable.
const BEYOND_PERCENTILE: f64 = 10.0;

/// With more hosts than this, computing each network's layout is slow. One rough layout is then used,
/// and of a grid only the network that loses least.
const OWN_LAYOUT_UP_TO: usize = 32;

/// How long and how often to run for stable figures.
#[derive(Debug)]
pub struct Advice {
    /// The shortest window that is recommended.
    pub duration: Duration,
    /// What that window is needed for.
    pub duration_reason: String,
    /// The fewest repeats that are recommended.
    pub repeats: u32,
    /// What they are needed for.
    pub repeats_reason: &'static str,
}

impl Scenario {
    /// Recommends a duration and a number of repeats for these trials.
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
        // One input reaches many players, but those latencies are correlated, so only inputs count
        // as samples.
        let players =
            trials.iter().map(|trial| trial.point.options.count("players")).min().unwrap_or(1);
        let inputs = BEYOND_PERCENTILE * 1000.0 / f64::from(1000 - highest);
        let reason = format!("{BEYOND_PERCENTILE} inputs beyond p{}", f64::from(highest) / 10.0);
        let slowest = trials.iter().map(|trial| trial.tick_rate().hertz()).reduce(f64::min);
        let mut longest =
            (inputs / players as f64 / slowest.unwrap_or(self.tick_rate.hertz()), reason);

        let (mut least_lossy, mut seen, mut lossy) = (BTreeMap::new(), BTreeSet::new(), false);
        let is_small = self.hosts.count() <= OWN_LAYOUT_UP_TO;
        for trial in
            trials.iter().filter(|it| seen.insert((it.network.label(), &it.point.workload)))
        {
            let loss: f64 =
                trial.network.spec(&self.hosts).links().map(|it| it.loss.fraction()).sum();
            let network = if is_small { trial.network.label() } else { trial.network.name.clone() };
            if loss > 0.0 {
                let least =
                    least_lossy.entry((network, &trial.point.workload)).or_insert((loss, trial));
                *least = if loss < least.0 { (loss, trial) } else { *least };
            }
        }
        let mut chosen = Vec::from_iter(least_lossy.into_values().map(|(_, trial)| trial));
        chosen.sort_by_key(|trial| trial.number);
        let mut layouts: BTreeMap<&str, Layout> = BTreeMap::new();
        for trial in chosen {
            let links = trial.network.spec(&self.hosts);
            let own;
            let layout = if is_small {
                own = trial.layout(&links, |_, _| Duration::ZERO);
                &own
            } else {
                layouts.entry(&trial.point.workload).or_insert_with(|| rough_layout(trial, &links))
            };
            let per_tick = total_loss(&links, layout);
            let seconds = FEW_LOSSES / per_tick / trial.tick_rate().hertz();
            lossy |= per_tick > 0.0;
            if per_tick > 0.0 && seconds > longest.0 {
                longest =
                    (seconds, format!("{FEW_LOSSES} lost packets on {}", trial.network.label()));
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

/// A layout with as many edges as the real one. A line stands in for `tree: auto`, to avoid the
/// search.
fn rough_layout(trial: &Trial, links: &NetworkSpec) -> Layout {
    let mut point = trial.point.clone();
    if point.options.get("tree") == Some(&Value::word("auto")) {
        point.options.set("tree", Value::word("line"));
    }
    Trial { point: &point, ..*trial }.layout(links, |_, _| Duration::ZERO)
}

/// The packets lost, on average, if one is sent along each direction of the layout.
fn total_loss(links: &NetworkSpec, layout: &Layout) -> f64 {
    let players = layout.players.len();
    let is_mesh = layout.hub.is_none() && layout.edges.len() == players * (players - 1) / 2;
    if !is_mesh {
        let stages = layout.directions().flat_map(|(from, to)| links.route(from, to).stages());
        return stages.map(|link| link.loss.fraction()).sum();
    }
    let access = layout.players.iter().flat_map(|host| &links.access[*host]).map(|it| it.first);
    let mut total = access.map(|link| link.loss.fraction()).sum::<f64>() * (players - 1) as f64;
    let groups = links.paths.groups(layout.players.iter().copied());
    for senders in &groups {
        for receivers in &groups {
            let directions =
                senders.len() * (receivers.len() - usize::from(senders[0] == receivers[0]));
            let loss =
                links.paths.between(senders, receivers).map_or(0.0, |link| link.loss.fraction());
            total += loss * directions as f64;
        }
    }
    total
}
