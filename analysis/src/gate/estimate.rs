//! The values of one metric for one point and network, repeat by repeat.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_control::Distribution;
use paddlebench_model::{Merge, Metric, Series, Statistic, Unit};

use super::interval::{Interval, Looks};
use super::lateness;
use crate::histograms::HistogramId;
use crate::shortfall::{self, Shortfall};
use crate::{Caveat, Cell, Row, column};

/// Even a median needs this many samples.
const MIN_SAMPLES: u64 = 10;
/// Histograms keep three digits, so equal repeats do not prove that there is no noise.
const RESOLUTION: f64 = 5e-4;

/// The times, other than those from histograms, that the harness's lateness can lengthen.
const LONGEST_WAITS: [&str; 4] = [
    column::MAX_GAP_MS.name,
    column::STALL_MAX_MS.name,
    column::RECOVERY_MS.name,
    column::FAILOVER_MS.name,
];
const ONE_WAY_MEANS: [&str; 2] = [column::FIND_MEAN_MS.name, column::FLOOD_MEAN_MS.name];
const LOCAL_MEANS: [&str; 4] = [
    column::STALL_MEAN_MS.name,
    column::OWN_PADDLE_DELAY_MS.name,
    column::QUEUE_MEAN_MS.name,
    column::AGGREGATION_MEAN_MS.name,
];

/// An assumption about the samples that never arrived over an unreliable transport. Over a reliable
/// one, they always count as infinitely late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Missing {
    AsLost,
    /// Each missing sample has its pair's median latency. This removes the bias from losing more of
    /// a slow pair.
    AsPairMedian,
    /// Those beyond what the links' own drops account for are infinitely late.
    UnexplainedAsLate,
    AllAsLate,
}

pub(crate) struct Estimate {
    /// The value over all repeats together. A count is the mean per trial.
    pub(crate) pooled: f64,
    pub(crate) by_repeat: BTreeMap<u32, f64>,
    /// How much the harness's lateness could have added to it at worst, and how much it probably
    /// did.
    pub(crate) lateness: f64,
    pub(crate) usual_lateness: f64,
    /// How far off, either way, the clocks could have put it.
    pub(crate) clock_error: f64,
    /// Roughly how long one more repeat takes.
    pub(crate) trial_time: Duration,
    pub(crate) looks: Looks,
    seed: u64,
    unit: Unit,
}

impl Estimate {
    pub(crate) fn of(
        cell: &Cell,
        metric: &'static Metric,
        missing: Missing,
        looks: Looks,
    ) -> Result<Self, Caveat> {
        Self::over(cell, &cell.valid, metric, missing, looks, false)
    }

    /// The sample to compare with `other`. If repeats are paired, only those that both cells have
    /// are used.
    pub(crate) fn paired_with(
        cell: &Cell,
        other: &Cell,
        metric: &'static Metric,
        missing: Missing,
        looks: Looks,
    ) -> Result<Self, Caveat> {
        let shared = shared_repeats(cell, other);
        let pairs_up = are_paired(cell, other, looks) && !shared.is_empty();
        Self::over(cell, if pairs_up { &shared } else { &cell.valid }, metric, missing, looks, true)
    }

    /// With `each_repeat`, every repeat on its own must have enough samples for the percentile.
    fn over(
        cell: &Cell,
        trials: &[&Row],
        metric: &'static Metric,
        missing: Missing,
        looks: Looks,
        each_repeat: bool,
    ) -> Result<Self, Caveat> {
        if trials.is_empty() {
            return Err(Caveat::NoValidTrial);
        }
        let absent = || Caveat::NoMetric(metric.name());
        let (pooled, mut fewest) = value(cell, metric, trials, missing).ok_or_else(absent)?;
        let mut by_repeat = BTreeMap::new();
        for row in trials {
            let (value, samples) = value(cell, metric, &[row], missing).ok_or_else(absent)?;
            by_repeat.insert(row.repeat(), value);
            fewest = if each_repeat { fewest.min(samples) } else { fewest };
        }
        let (series, statistic) = metric.statistic().unzip();
        // A custom metric often has one sample in a trial, which is a fair median but no tail.
        let custom_tail = metric.custom_percentile().filter(|(_, share)| *share > 500);
        let percentile = statistic.or(custom_tail.map(|(_, share)| Statistic::PerMille(share)));
        if let Some(Statistic::PerMille(share @ ..1000)) = percentile {
            let needed = MIN_SAMPLES.max(1000 / u64::from(1000 - share));
            if fewest < needed {
                return Err(Caveat::TooFewSamples { metric, samples: fewest, needed });
            }
        }

        let worst = |column| trials.iter().filter_map(|row| row.get(column)).fold(0.0, f64::max);
        let is_extreme = LONGEST_WAITS.contains(&metric.column)
            || matches!(statistic, Some(Statistic::PerMille(991..)));
        let is_one_way = series == Some(Series::Latency) || ONE_WAY_MEANS.contains(&metric.column);
        let is_timed =
            series.is_some() || is_one_way || is_extreme || LOCAL_MEANS.contains(&metric.column);
        let when = |applies: bool, amount: f64| if applies { amount } else { 0.0 };
        let is_mean =
            ONE_WAY_MEANS.contains(&metric.column) || LOCAL_MEANS.contains(&metric.column);
        let allowance =
            lateness::allowance(trials, statistic.or(is_mean.then_some(Statistic::Mean)));
        Ok(Self {
            pooled: if metric.merge == Merge::Sum { pooled / trials.len() as f64 } else { pooled },
            by_repeat,
            lateness: when(is_timed, allowance).max(when(is_extreme, worst(column::LATE_MAX_MS))),
            usual_lateness: when(is_timed, worst(column::TICK_LATE_MEAN_MS)),
            clock_error: when(is_one_way, worst(column::CLOCK_ERROR_MS)),
            trial_time: cell.trial_time(),
            looks,
            seed: cell.folder.scenario.seed,
            unit: metric.unit,
        })
    }

    pub(crate) fn values(&self) -> Vec<f64> {
        self.by_repeat.values().copied().collect()
    }

    /// The confidence interval of the repeats' mean, or `None` with too few of them.
    pub(crate) fn interval(&self) -> Option<Interval> {
        Interval::of_mean(&self.values(), 0.0, self.looks)
    }

    /// The confidence interval of this sample minus `factor` times `other`, or `None` with too few
    /// repeats. Runs with the same seed have the same tick phases, so their repeats are paired,
    /// which removes the variation between phases.
    pub(crate) fn difference_interval(&self, factor: f64, other: &Self) -> Option<Interval> {
        let floor = if self.unit == Unit::Millis { RESOLUTION * self.pooled.abs() } else { 0.0 };
        if self.seed != other.seed && self.looks == Looks::One {
            let scaled: Vec<f64> = other.values().iter().map(|value| factor * value).collect();
            return Interval::of_difference(&self.values(), &scaled, floor);
        }
        let pairs = self
            .by_repeat
            .iter()
            .filter_map(|(repeat, this)| Some(this - factor * other.by_repeat.get(repeat)?));
        Interval::of_mean(&pairs.collect::<Vec<_>>(), floor, self.looks)
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.by_repeat.values().all(|value| value.is_finite())
    }
}

/// Whether repeats of the same number are compared with each other. A confidence sequence needs
/// that whatever the seeds: the differences are independent either way.
pub(super) fn are_paired(cell: &Cell, other: &Cell, looks: Looks) -> bool {
    cell.folder.scenario.seed == other.folder.scenario.seed || looks == Looks::Many
}

/// The valid repeats of `cell` that are valid in `other` too.
pub(super) fn shared_repeats<'a>(cell: &Cell<'a>, other: &Cell) -> Vec<&'a Row> {
    let theirs: BTreeSet<u32> = other.valid.iter().map(|row| row.repeat()).collect();
    cell.valid.iter().copied().filter(|row| theirs.contains(&row.repeat())).collect()
}

/// The metric over these trials, and how many samples it rests on.
fn value(cell: &Cell, metric: &Metric, trials: &[&Row], missing: Missing) -> Option<(f64, u64)> {
    if metric.custom_percentile().is_some() {
        return cell.folder.custom_percentile(metric, trials);
    }
    let Some((series, statistic)) = metric.statistic() else {
        let value = crate::cell::merge_column(metric, trials)?;
        // These metrics cover only the inputs that arrived. Inputs that a queue discarded are lost,
        // not late.
        let is_part_of_latency = [&ONE_WAY_MEANS[..], &LOCAL_MEANS, &[column::STALL_MAX_MS.name]]
            .concat()
            .contains(&metric.column);
        let lacks_inputs = |row: &&Row| {
            row.float(column::UNDELIVERED) > row.float(column::DISCARDED).or(Some(0.0))
        };
        let is_unbounded = ![Missing::AsLost, Missing::AsPairMedian].contains(&missing)
            && is_part_of_latency
            && trials.iter().any(lacks_inputs);
        return Some((if is_unbounded { f64::INFINITY } else { value }, u64::MAX));
    };
    let is_by_player = matches!(metric.merge, Merge::WorstPlayer(_));
    let histograms =
        cell.folder.histograms_where(trials, |id| is_by_player || id == HistogramId::All(series));
    let late: u64 = trials.iter().map(|row| count_late(cell, row, series, missing)).sum();
    let pairs = cell.folder.pairs.of(trials);
    if is_by_player {
        let mut undelivered_at: BTreeMap<&str, u64> = BTreeMap::new();
        for pair in pairs.iter().filter(|_| late > 0) {
            *undelivered_at.entry(pair.cell(column::TO)).or_default() +=
                pair.float(column::UNDELIVERED).unwrap_or(0.0) as u64;
        }
        let each = histograms.players().filter_map(|(host, seen)| {
            let name = &cell.folder.scenario.hosts.all().get(host)?.name;
            let late = undelivered_at.get(&name[..]).map_or(0, |count| late.min(*count));
            with_missing(seen, seen.count() + late, statistic)
        });
        return each.reduce(|a, b| (a.0.max(b.0), a.1.min(b.1)));
    }
    let mut seen = histograms.series(series)?.clone();
    if missing == Missing::AsPairMedian && series == Series::Latency && late == 0 {
        for pair in pairs {
            if let Some((ms, count)) =
                pair.get(column::LATENCY_P50_MS).zip(pair.float(column::UNDELIVERED))
            {
                seen.record_many(
                    Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default(),
                    count as u32,
                );
            }
        }
    }
    with_missing(&seen, seen.count() + late, statistic)
}

/// How many of one trial's missing samples are to be taken as infinitely late.
fn count_late(cell: &Cell, trial: &Row, series: Series, missing: Missing) -> u64 {
    let count = Shortfall::of(trial, series).missing as u64;
    match missing {
        _ if shortfall::counts_as_late(cell.point, series) => count,
        Missing::AsLost | Missing::AsPairMedian => 0,
        Missing::UnexplainedAsLate => trial
            .get(shortfall::columns(series).explained)
            .map_or(0, |lost| count.saturating_sub(lost)),
        Missing::AllAsLate => count,
    }
}

fn with_missing(seen: &Distribution, due: u64, statistic: Statistic) -> Option<(f64, u64)> {
    let total = due.max(seen.count());
    let value = match statistic {
        _ if total == seen.count() => seen.get(statistic)?,
        Statistic::Min => seen.get(statistic).unwrap_or(f64::INFINITY),
        Statistic::Mean => f64::INFINITY,
        Statistic::PerMille(share) => {
            seen.at_rank((total * u64::from(share)).div_ceil(1000)).unwrap_or(f64::INFINITY)
        }
    };
    Some((value, total))
}
