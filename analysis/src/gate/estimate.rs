//! A metric of one edge: its lowest and its highest case, each with its uncertainty.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_model::{Basis, Kind, Metric, Series, Statistic, Unit};

use super::allowance::Treatment;
use super::interval::{Interval, Looks};
use super::lateness;
use super::part::{Part, Repeat, Side};
use crate::edge::{Ranked, lowest_where, statistic};
use crate::{Caveat, Cell, Row, column};

/// Even a median of times needs this many samples.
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

pub(crate) struct Estimate {
    pub(crate) low: Case,
    pub(crate) high: Case,
    /// If a percentile has too few samples: that, and the least that it can be with enough.
    pub(crate) too_few: Option<(Caveat, f64)>,
}

/// The metric with the unknown operations all at one end.
#[derive(Clone)]
pub(crate) struct Case {
    /// The value over all repeats together. A count is the mean per trial.
    pub(crate) pooled: f64,
    pub(crate) by_repeat: BTreeMap<u32, f64>,
    /// The confidence interval of `pooled`, or `None` with too few repeats.
    pub(crate) bounds: Option<[f64; 2]>,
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
    pub(crate) fn of(part: &Part, treatment: Treatment, looks: Looks) -> Result<Self, Caveat> {
        Self::over(part, &part.repeats, treatment, looks, false)
    }

    /// The estimate to compare with `other`. If repeats are paired, only those that both cells have
    /// are used.
    pub(crate) fn paired_with(
        part: &Part,
        other: &Cell,
        treatment: Treatment,
        looks: Looks,
    ) -> Result<Self, Caveat> {
        let theirs = BTreeSet::from_iter(other.valid.iter().map(|row| row.repeat()));
        let shared = Vec::from_iter(
            part.repeats.iter().filter(|it| theirs.contains(&it.trial.repeat())).cloned(),
        );
        let pairs_up = are_paired(part.cell, other, looks) && !shared.is_empty();
        Self::over(part, if pairs_up { &shared } else { &part.repeats }, treatment, looks, true)
    }

    /// The best case for a limit on this side, and then the worst.
    pub(crate) fn cases(&self, is_ceiling: bool) -> [&Case; 2] {
        if is_ceiling { [&self.low, &self.high] } else { [&self.high, &self.low] }
    }

    /// With `each_repeat`, every repeat on its own must have enough samples for the percentile.
    fn over(
        part: &Part,
        repeats: &[Repeat],
        treatment: Treatment,
        looks: Looks,
        each_repeat: bool,
    ) -> Result<Self, Caveat> {
        let case = |side| {
            Case::of(part, repeats, treatment, side, looks)
                .ok_or(Caveat::NoMetric(part.metric.name()))
        };
        let (low, is_exact) = (
            case(Side::Low)?,
            !part.is_shared()
                && part.basis != Basis::Resource
                && repeats.iter().all(|it| treatment.apply(it.tally).1 == 0),
        );
        let high = if is_exact { low.clone() } else { case(Side::High)? };
        let too_few = match (&part.basis, part.basis.statistic()) {
            // A custom metric often has one sample in a trial, which is a fair median but no tail.
            (Basis::Statistic(Kind::Custom(_), Statistic::PerMille(500)), _) => None,
            (_, Some(which @ Statistic::PerMille(share @ ..1000))) => {
                let mut ranked = part.ranked(repeats, treatment, Side::Low);
                let counts = ranked.iter().map(Ranked::count);
                let (total, needed) =
                    (counts.clone().sum::<u64>(), MIN_SAMPLES.max(1000 / u64::from(1000 - share)));
                let samples = if each_repeat { counts.min().unwrap_or(0) } else { total };
                ranked[0].at_floor += needed.saturating_sub(total);
                (samples < needed).then(|| {
                    (
                        Caveat::TooFewSamples { metric: part.metric, samples, needed },
                        statistic(&ranked, which).unwrap_or_default(),
                    )
                })
            }
            _ => None,
        };
        Ok(Self { low, high, too_few })
    }
}

impl Case {
    fn of(
        part: &Part,
        repeats: &[Repeat],
        treatment: Treatment,
        side: Side,
        looks: Looks,
    ) -> Option<Self> {
        let (metric, trials) = (part.metric, Vec::from_iter(repeats.iter().map(|it| it.trial)));
        let value = |repeats| part.value(repeats, treatment, side);
        let by_repeat = repeats.chunks(1).map(|one| Some((one[0].trial.repeat(), value(one)?)));
        let (series, statistic) = metric.statistic().unzip();
        let worst = |column| trials.iter().filter_map(|row| row.get(column)).fold(0.0, f64::max);
        let is_extreme = LONGEST_WAITS.contains(&metric.column)
            || matches!(statistic, Some(Statistic::PerMille(991..)));
        let is_one_way = matches!(series, Some(Series::Latency | Series::PacketDelay))
            || ONE_WAY_MEANS.contains(&metric.column);
        let is_mean = part.basis == Basis::PartOfLatency && !is_extreme;
        let is_timed = series.is_some() || is_mean || is_extreme;
        let when = |applies: bool, amount: f64| if applies { amount } else { 0.0 };
        let allowance =
            lateness::allowance(&trials, statistic.or(is_mean.then_some(Statistic::Mean)));
        let mut case = Self {
            pooled: value(repeats)?,
            by_repeat: by_repeat.collect::<Option<_>>()?,
            bounds: None,
            lateness: when(is_timed, allowance).max(when(is_extreme, worst(column::LATE_MAX_MS))),
            usual_lateness: when(is_timed, worst(column::TICK_LATE_MEAN_MS)),
            clock_error: when(is_one_way, worst(column::CLOCK_ERROR_MS)),
            trial_time: part.cell.trial_time(),
            looks,
            seed: part.cell.folder.scenario.seed,
            unit: metric.unit,
        };
        // Only a program's own numbers can be negative.
        let floor = Metric::custom_name(metric.column).map_or(case.pooled.min(0.0), |_| f64::MIN);
        let of_values =
            case.interval().map(|it| [floor.max(case.pooled - it.radius), case.pooled + it.radius]);
        let of_shares = match part.basis.statistic() {
            Some(Statistic::PerMille(share @ 900..1000)) => {
                tail_bounds(&part.ranked(repeats, treatment, side), share, looks)
            }
            _ => None,
        };
        case.bounds =
            of_values.into_iter().chain(of_shares).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        Some(case)
    }

    pub(crate) fn values(&self) -> Vec<f64> {
        self.by_repeat.values().copied().collect()
    }

    /// The confidence interval of the repeats' mean, or `None` with too few of them.
    pub(crate) fn interval(&self) -> Option<Interval> {
        Interval::of_mean(&self.values(), 0.0, self.looks)
    }

    /// The confidence interval of this case minus `factor` times `other`, or `None` with too few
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

/// The values that a tail percentile can have: those for which the share of operations above them
/// is not clearly on either side of the tail's. A repeat's own percentile would hide its rare events.
fn tail_bounds(repeats: &[Ranked], per_mille: u32, looks: Looks) -> Option<[f64; 2]> {
    let (count, total) =
        (repeats.len() as f64, repeats.iter().map(Ranked::count).sum::<u64>() as f64);
    let radius = looks.radius(count).filter(|_| count > 1.0 && total > 0.0)?;
    let bound = |sign: f64| {
        lowest_where(|limit| {
            let within = Vec::from_iter(repeats.iter().map(|it| it.count_up_to(limit) as f64));
            let share = within.iter().sum::<f64>() / total;
            // The deviation of a ratio of sums, as for a cluster sample.
            let squares: f64 = repeats
                .iter()
                .zip(within)
                .map(|(it, within)| ((within - share * it.count() as f64) * count / total).powi(2))
                .sum();
            share > 0.0
                && 1e3 * (share + sign * radius * (squares / (count - 1.0)).sqrt()) + 1e-9
                    >= f64::from(per_mille)
        })
    };
    Some([bound(1.0), bound(-1.0)])
}

/// Whether repeats of the same number are compared with each other. A confidence sequence needs
/// that whatever the seeds: the differences are independent either way.
fn are_paired(cell: &Cell, other: &Cell, looks: Looks) -> bool {
    cell.folder.scenario.seed == other.folder.scenario.seed || looks == Looks::Many
}

/// The repeats that `other`, called `name`, needs for a comparison with all of `cell`, and lacks.
pub(super) fn missing_repeats(
    cell: &Cell,
    other: &Cell,
    name: &str,
    looks: Looks,
) -> Option<Caveat> {
    let [ours, theirs] =
        [cell, other].map(|it| BTreeSet::from_iter(it.valid.iter().copied().map(Row::repeat)));
    // With `repeats: auto`, later repeats replace invalid ones, as long as half of all pair up.
    let are_replaced = looks == Looks::Many && 2 * (&ours & &theirs).len() >= cell.planned as usize;
    let needed = if are_paired(cell, other, looks) { ours } else { (1..=other.planned).collect() };
    let missing = Vec::from_iter(&needed - if are_replaced { &other.finished } else { &theirs });
    (!missing.is_empty()).then(|| Caveat::MissingRepeats(name.to_owned(), missing))
}
