//! How a trial came through its scheduled events: when service was back, and when latency was normal
//! again.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_control::{Failover, Outcomes, Recovery, ScheduledEvents};
use paddlebench_model::{Kind, Series};
use paddlebench_netcode::{HostId, Time};
use paddlebench_scenario::{EdgeSelector, Trial, units};
use statrs::statistics::{Data, Median};

use super::TrialAggregator;
use crate::{EdgeKey, Row, column};

const LAST_STRETCH: Duration = Duration::from_millis(250);
/// Latency has settled if its medians over the last seconds differ by no more than this share.
const STEADY_WITHIN: f64 = 0.1;
const STEADY_SECONDS: std::ops::RangeInclusive<usize> = 2..=3;

/// How one client or one pair came through the events.
struct Passage {
    /// By the start of its event.
    failovers: Vec<(Duration, Failover)>,
    /// With its number of samples.
    recovery: (Recovery, u64),
}

impl TrialAggregator {
    /// Judges each edge of calls and of deliveries, and the responses of the roles that have neither.
    pub(super) fn set_event_metrics(
        &mut self,
        summary: &mut Row,
        timeline: &mut [Row],
        trial: &Trial,
    ) {
        if trial.disturbances().is_empty() {
            return;
        }
        // Nobody waits for a host that stays dead.
        let instances = trial.point.instances(&trial.scenario.hosts);
        let is_dead = |host: HostId, key: &EdgeKey| {
            let mut own = instances
                .iter()
                .filter(|(its_host, it)| {
                    *its_host == host && (key.starts_at(it.role_name()) || key.to == it.role_name())
                })
                .peekable();
            own.peek().is_some()
                && own.all(|(_, it)| trial.is_killed_for_good(host, it.role.as_deref()))
        };
        let mut passages: BTreeMap<EdgeKey, Vec<Passage>> = BTreeMap::new();
        let starts = Vec::from_iter(trial.disturbances().iter().map(|span| span.start));
        for (&(from, to), (recovery, failovers)) in &self.recoveries {
            let key = self.latency_edge(from, to);
            if [from, to].iter().all(|seat| !is_dead(self.roles.host(*seat), &key)) {
                let failovers = starts.iter().copied().zip(failovers.iter().copied()).collect();
                passages
                    .entry(key)
                    .or_default()
                    .push(Passage { failovers, recovery: (*recovery, self.expected(from, to)) });
            }
        }
        let mut starts = trial.network.event_starts();
        starts.retain(|start| *start < trial.scenario.duration);
        for ((key, host), outcomes) in &self.requests.clients {
            let counts = || {
                key.is_covered(&EdgeSelector::default(), trial.point)
                    && !key.has_better_series(trial.point)
                    && !is_dead(*host, key)
            };
            if key.kind == Kind::Time(Series::Call) || counts() {
                let failovers =
                    outcomes.failovers(&Vec::from_iter(starts.iter().map(|it| Time(0) + *it)));
                passages.entry(key.clone()).or_default().push(Passage {
                    failovers: starts.iter().copied().zip(failovers).collect(),
                    recovery: recovery_of(outcomes, trial),
                });
            }
        }
        for (key, edge) in &mut self.edges.0 {
            let Some(passages) = passages.get(key) else { continue };
            // Such an edge is still judged, and cannot pass.
            edge.row.set(column::FAILOVERS_UNFINISHED, (edge.tally.unknown > 0).then_some(0));
            set_passage(&mut edge.row, &mut [], passages.iter(), trial);
        }
        set_passage(summary, timeline, passages.values().flatten(), trial);
        let timing = [Series::Call, Series::Latency, Series::Response]
            .into_iter()
            .find(|it| passages.keys().any(|key| key.kind == Kind::Time(*it)));
        if summary.get(column::FAILOVERS_UNFINISHED) == Some(0)
            && summary.get(column::UNRECOVERED) > Some(0)
        {
            summary.set(
                column::SETTLED_LATENCY_MS,
                timing.and_then(|timing| settled_level(timeline, timing, trial)),
            );
        }
    }
}

/// Sets the figures of the slowest of these.
fn set_passage<'a>(
    row: &mut Row,
    timeline: &mut [Row],
    passages: impl Iterator<Item = &'a Passage> + Clone,
    trial: &Trial,
) {
    let mut worst: BTreeMap<Duration, Failover> = BTreeMap::new();
    for &(start, failover) in
        passages.clone().flat_map(|it| &it.failovers).filter(|it| it.0 < trial.scenario.duration)
    {
        worst.entry(start).and_modify(|it| *it = failover.max(*it)).or_insert(failover);
    }
    set_failover(row, timeline, &worst);
    set_recovery(row, trial, &Vec::from_iter(passages.map(|it| it.recovery)));
}

fn set_failover(summary: &mut Row, timeline: &mut [Row], failovers: &BTreeMap<Duration, Failover>) {
    let Some(worst) = failovers.values().max().filter(|it| **it != Failover::NotJudged) else {
        return;
    };
    let unfinished = failovers.values().filter(|it| **it == Failover::Never).count();
    summary.set(column::FAILOVERS_UNFINISHED, unfinished as u64);
    if let Failover::After(time) = worst {
        summary.set_time(column::FAILOVER_MS, *time);
    }
    for (start, failover) in failovers {
        if let (Some(row), Failover::After(time)) =
            (timeline.get_mut(start.as_secs() as usize), failover)
        {
            let longest = row.get(column::FAILOVER_MS).unwrap_or(0.0).max(units::millis(*time));
            row.set(column::FAILOVER_MS, longest);
        }
    }
}

/// A client's recovery, and how many successes it had in the window.
fn recovery_of(outcomes: &Outcomes, trial: &Trial) -> (Recovery, u64) {
    let spans = trial.disturbances().into_iter().map(|it| Time(0) + it.start..Time(0) + it.end);
    let events = ScheduledEvents { spans: spans.collect(), slack: trial.tick_rate().period() };
    let (mut recovery, mut in_window) = (Recovery::default(), 0);
    for &(due, ended) in outcomes.successes() {
        recovery.note(&events, due, ended);
        in_window += u64::from(due >= Time(0));
    }
    (recovery, in_window)
}

/// Each recovery comes with its number of samples. The time is left empty if any never ended.
fn set_recovery(row: &mut Row, trial: &Trial, recoveries: &[(Recovery, u64)]) {
    let (events, window) = (trial.disturbances(), trial.scenario.duration);
    let mut judged = Vec::new();
    for (recovery, samples) in recoveries {
        // The end of the window means its last few samples, but none from before the last change.
        let last_stretch = LAST_STRETCH.max(window.div_f64((*samples).max(1) as f64) * 3);
        let end_from = last_change(trial).max(window.saturating_sub(last_stretch));
        judged.extend(recovery.is_complete(&events, window, end_from));
    }
    if !judged.is_empty() {
        let unrecovered = judged.iter().filter(|complete| !**complete).count();
        row.set(column::UNRECOVERED, unrecovered as u64);
        let longest = recoveries.iter().filter_map(|(recovery, _)| recovery.longest).max();
        row.set_time(column::RECOVERY_MS, longest.filter(|_| unrecovered == 0));
    }
}

fn last_change(trial: &Trial) -> Duration {
    let changes = trial.network.event_labels().into_iter().map(|(at, _)| at);
    changes.filter(|at| *at < trial.scenario.duration).max().unwrap_or_default()
}

/// The median of the window's last whole seconds, if it is steady and above the one before the first
/// event.
fn settled_level(timeline: &[Row], timing: Series, trial: &Trial) -> Option<f64> {
    let [median, _] = timing.percentiles();
    let after_changes = last_change(trial).as_secs_f64().ceil() as usize;
    let seconds = timeline.get(after_changes..trial.scenario.duration.as_secs() as usize)?;
    let last = seconds.iter().rev().take(*STEADY_SECONDS.end());
    let medians: Vec<f64> = last.map(|row| row.get(median)).collect::<Option<_>>()?;
    let (count, level) = (medians.len(), Data::new(medians.clone()).median());
    let is_steady = medians.iter().all(|it| (it - level).abs() <= STEADY_WITHIN * level);

    let before = timeline.iter().take(trial.disturbances().first()?.start.as_secs() as usize);
    let earlier = Vec::from_iter(before.filter_map(|row| row.get(median)));
    let is_higher =
        earlier.is_empty() || level > (1.0 + STEADY_WITHIN) * Data::new(earlier).median();
    (STEADY_SECONDS.contains(&count) && is_steady && is_higher).then_some(level)
}
