//! What remains of a metric on a perfect network. A program is named only on evidence, since even a
//! healthy game waits for its ticks.

use std::collections::BTreeMap;

use paddlebench_model::{Metric, Series, Statistic};
use paddlebench_scenario::{Point, units};
use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, Median};

use super::{Cause, CauseKind, Figure, Question, unbounded};
use crate::{Cell, Coincidence, RoleState, Timeline, Track, column};

/// Stalls matter if the value is above the usual by this share of itself, and by this many milliseconds.
const STALLS_MATTER: (f64, f64) = (0.25, 10.0);
/// Waiting for ticks can explain so many tick periods: beside a role that is short of CPU, at the median,
/// and at all.
const TICKS: [f64; 3] = [2.0, 3.0, 6.0];

/// What is left with every factor of the network taken away.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remainder {
    /// In the metric's unit.
    #[serde(with = "unbounded")]
    pub amount: f64,
    /// The longest one-way delay of the real network between the hosts, which cannot be taken away.
    pub real_path_ms: f64,
    /// For a built-in protocol, the known parts of the mean latency, in milliseconds.
    pub parts: BTreeMap<RemainderPart, f64>,
}

/// Where a built-in protocol's inputs spend their time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemainderPart {
    /// Waiting for the server's tick, or for its next snapshot.
    TickOrSnapshot,
    /// Being held, to be sent with others.
    Aggregation,
    /// Finding the predecessor.
    Find,
    /// Being passed on to the players.
    Flood,
    /// Waiting for the inputs that come before it.
    Order,
}

/// How a role fell silent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stalls {
    /// How often in a trial, at the median.
    pub count: usize,
    /// For how long, at the median.
    pub ms: f64,
}

/// What the repeats' timelines show of one role.
#[derive(Default)]
struct Suspect {
    /// For each repeat that has any, its silences beside slow stretches: by their start, their length and state.
    silences: Vec<BTreeMap<u64, (f64, Option<RoleState>)>>,
    /// Its state in each repeat in which it was short of CPU.
    saturations: Vec<RoleState>,
}

impl Question {
    pub(super) fn split_remainder(&self, perfect: &Figure) -> (Option<Cause>, Remainder) {
        let cell = perfect.cell;
        let links = cell.folder.links.of(&cell.valid);
        let real_path_ms =
            links.iter().filter_map(|it| it.get(column::PATH_DELAY_MS)).fold(0.0, f64::max);
        let is_latency = self.metric.series() == Some(Series::Latency);
        let parts = if is_latency { parts_of(cell, real_path_ms) } else { BTreeMap::new() };
        let blamed = cell
            .point
            .kind
            .is_programs()
            .then(|| self.blame_program(perfect, real_path_ms))
            .flatten();
        let (program, amount) = blamed.unzip();
        (program, Remainder { amount: amount.unwrap_or(perfect.case.pooled), real_path_ms, parts })
    }

    /// The cause, and what remains beside it.
    fn blame_program(&self, perfect: &Figure, real_path_ms: f64) -> Option<(Cause, f64)> {
        let (cell, value) = (perfect.cell, perfect.case.pooled);
        let whole = self.cause(CauseKind::Program, perfect, None);
        let breaks_budget = self.limit.is_some_and(|limit| self.sign(cell) * (value - limit) > 0.0);
        let Some(to_ms) = self.to_ms(cell) else {
            let role = perfect
                .edge
                .as_ref()
                .filter(|edge| edge.to.is_empty() && self.metric.series().is_none());
            let cause = Cause {
                role: role.map(|edge| edge.from.clone()).or(only_role(cell.point)),
                ..whole
            };
            return (breaks_budget && self.sign(cell) > 0.0).then_some((cause, 0.0));
        };
        if self.metric.series() == Some(Series::PacketDelay) {
            return None;
        }
        let (suspects, usual_ms) = suspects(cell, self.metric);
        let (ms, most_repeats) = (to_ms * value, cell.valid.len().div_ceil(2));
        let is_long_enough = |repeat: &&BTreeMap<u64, (f64, _)>| {
            repeat.values().any(|it| it.0 >= crate::timeline::ACCOUNTS_FOR * (ms - usual_ms))
        };
        let silent = suspects
            .iter()
            .filter(|(_, it)| it.silences.iter().filter(is_long_enough).count() >= most_repeats);
        let total_ms = |it: &Suspect| {
            it.silences.iter().flat_map(BTreeMap::values).map(|it| it.0).sum::<f64>()
        };
        if let Some((role, suspect)) = silent.max_by(|a, b| total_ms(a.1).total_cmp(&total_ms(b.1)))
            && ms - usual_ms >= (STALLS_MATTER.0 * ms).max(STALLS_MATTER.1 + perfect.case.lateness)
        {
            let each = || suspect.silences.iter().flat_map(BTreeMap::values);
            let count = median(suspect.silences.iter().map(|it| it.len() as f64)).round() as usize;
            let cause = Cause {
                ms: Some(ms - usual_ms),
                amount: value - usual_ms / to_ms,
                role: Some(role.clone()),
                state: majority(Vec::from_iter(each().map(|it| it.1))).flatten(),
                stalls: Some(Stalls { count, ms: median(each().map(|it| it.0)) }),
                ..whole
            };
            return Some((cause, usual_ms / to_ms));
        }
        // A round trip through a server crosses the real network up to four times.
        let tick_ms = units::millis(cell.folder.scenario.tick_rate_of(cell.point).period());
        let [beside_saturation, at_median, at_all] =
            TICKS.map(|ticks| ticks * tick_ms + 4.0 * real_path_ms);
        let breaks_budget = breaks_budget && ms > 8.0 * real_path_ms;
        let saturated = suspects
            .iter()
            .filter(|(role, it)| it.saturations.len() >= most_repeats && talks(cell, role));
        let serves = |role: &str| {
            cell.point.programs().iter().any(|it| it.role_name() == role && it.mode.listens())
        };
        if let Some((role, suspect)) =
            saturated.max_by_key(|(role, it)| (serves(role), majority(it.saturations.clone())))
            && (breaks_budget || ms > beside_saturation)
        {
            let state = majority(suspect.saturations.clone());
            return Some((Cause { role: Some(role.clone()), state, ..whole }, 0.0));
        }
        let p50 = self
            .metric
            .series()
            .and_then(|it| cell.value(Metric::of_series(it, Statistic::PerMille(500))));
        let role = match (self.metric.series(), &perfect.edge) {
            (Some(Series::Response), Some(edge)) => Some(edge.to.clone()),
            (Some(Series::PacketGap), Some(edge)) => Some(edge.from.clone()),
            _ => only_role(cell.point),
        };
        (breaks_budget || ms > at_all || p50 > Some(at_median))
            .then_some((Cause { role, ..whole }, 0.0))
    }
}

/// Each role's evidence, and the highest time in a calm step.
fn suspects(cell: &Cell, metric: &Metric) -> (BTreeMap<String, Suspect>, f64) {
    let (mut suspects, mut usual) = (BTreeMap::<String, Suspect>::new(), Vec::new());
    let (track, to_ms) = cell.track_of(metric).unwrap_or((Track::Time(Series::PacketGap), 1.0));
    for timeline in cell.valid.iter().flat_map(|trial| cell.folder.timeline_of(trial)) {
        let stretches = timeline.stretches(&track, to_ms);
        usual.extend(stretches.first().map(|it| it.usual_ms));
        let mut silences: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
        // Lesser stretches do not make a tail.
        let slowest = stretches.iter().filter(|it| it.peak_ms >= stretches[0].peak_ms / 2.0);
        for coincidence in slowest.flat_map(|it| &it.coincidences) {
            if let Coincidence::Silent { role, from_ms, ms, state, .. } = coincidence {
                silences.entry(role.clone()).or_default().insert(*from_ms as u64, (*ms, *state));
            }
        }
        silences
            .into_iter()
            .for_each(|(role, own)| suspects.entry(role).or_default().silences.push(own));
        for coincidence in saturations(&timeline, &track, &stretches) {
            if let Coincidence::Saturated { role, state } = coincidence {
                suspects.entry(role).or_default().saturations.push(state);
            }
        }
    }
    (suspects, median(usual.into_iter()))
}

/// The roles that were short of CPU in the slowest stretch, or else throughout.
fn saturations(
    timeline: &Timeline,
    track: &Track,
    stretches: &[crate::Stretch],
) -> Vec<Coincidence> {
    let spans =
        stretches.first().map(|it| it.span.clone()).into_iter().chain([0.0..timeline.length_ms()]);
    spans
        .map(|span| timeline.saturated_roles(track, &span))
        .find(|roles| !roles.is_empty())
        .unwrap_or_default()
}

/// Whether a role has any packets or operations, unlike one that only burns CPU time beside the others.
fn talks(cell: &Cell, role: &str) -> bool {
    let mut edges = cell
        .valid
        .iter()
        .flat_map(|trial| cell.folder.edges_of(trial))
        .filter(|it| it.tally.known() > 0);
    edges.any(|it| it.key.starts_at(role) || it.key.to == role)
}

fn only_role(point: &Point) -> Option<String> {
    if let [only] = point.role_names()[..] { Some(only.to_owned()) } else { None }
}

fn parts_of(cell: &Cell, real_path_ms: f64) -> BTreeMap<RemainderPart, f64> {
    let of_arrow = [
        (RemainderPart::Aggregation, column::AGGREGATION_MEAN_MS),
        (RemainderPart::Find, column::FIND_MEAN_MS),
        (RemainderPart::Flood, column::FLOOD_MEAN_MS),
        (RemainderPart::Order, column::QUEUE_MEAN_MS),
    ];
    let mut parts = BTreeMap::from_iter(
        of_arrow.into_iter().filter_map(|(part, column)| Some((part, cell.merged.get(column)?))),
    );
    // These protocols do nothing else with an input between its hops.
    let waiting = |hops: f64| {
        Some((cell.merged.get(column::LATENCY_MEAN_MS)? - hops * real_path_ms).max(0.0))
    };
    if cell.point.options.get("snapshot_rate").is_some() {
        parts.extend(waiting(2.0).map(|ms| (RemainderPart::TickOrSnapshot, ms)));
    } else if cell.merged.get(column::STALL_MEAN_MS).is_some() {
        parts.extend(waiting(1.0).map(|ms| (RemainderPart::Order, ms)));
    }
    parts
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    Data::new(Vec::from_iter(values)).median()
}

/// The value that more than half of them have.
fn majority<T: Ord + Copy>(mut all: Vec<T>) -> Option<T> {
    all.sort();
    all.chunk_by(T::eq).find(|alike| 2 * alike.len() > all.len()).map(|alike| alike[0])
}
