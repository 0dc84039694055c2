//! Statistics of samples, together with operations that have none.

use paddlebench_control::Distribution;
use paddlebench_model::Statistic;

/// The times or values of the operations that are done.
#[derive(Clone, Debug, Default)]
pub(crate) struct Samples {
    /// Each value, lowest first, with how many samples are at most that.
    cumulative: Vec<(f64, u64)>,
    min: f64,
    mean: f64,
    /// Whether only the extremes and the mean are known.
    is_coarse: bool,
}

impl Samples {
    pub(crate) fn of_times(times: &Distribution) -> Self {
        let [min, mean] =
            [Statistic::Min, Statistic::Mean].map(|it| times.get(it).unwrap_or_default());
        Self::of_counts(times.tops_ms(), min, mean)
    }

    /// The exact extremes undo the rounding of `counts` at either end.
    pub(crate) fn of_values(mut counts: Vec<(f64, u64)>, [min, mean, max]: [f64; 3]) -> Self {
        counts.sort_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((highest, _)) = counts.last_mut() {
            *highest = max;
        }
        Self::of_counts(
            counts.into_iter().map(|(value, count)| (value.max(min).min(max), count)),
            min,
            mean,
        )
    }

    fn of_counts(counts: impl Iterator<Item = (f64, u64)>, min: f64, mean: f64) -> Self {
        let add = |total: &mut u64, (value, count): (f64, u64)| {
            *total = total.saturating_add(count).min(1 << 40);
            Some((value, *total))
        };
        Self { cumulative: counts.scan(0, add).collect(), min, mean, is_coarse: false }
    }

    pub(crate) fn of_extremes(count: u64, exact @ [.., max]: [f64; 3]) -> Self {
        Self { is_coarse: true, ..Self::of_values(vec![(max, count)], exact) }
    }

    pub(crate) fn has_percentiles(&self) -> bool {
        !self.is_coarse
    }

    pub(crate) fn count(&self) -> u64 {
        self.cumulative.last().map_or(0, |(_, count)| *count)
    }
}

/// One repeat's operations, in order: some at the lowest value that there can be, the samples, and
/// some that are infinite.
#[derive(Clone, Copy)]
pub(crate) struct Ranked<'a> {
    pub(crate) floor: f64,
    pub(crate) at_floor: u64,
    pub(crate) samples: &'a Samples,
    /// Converts the samples' unit.
    pub(crate) scale: f64,
    pub(crate) infinite: u64,
}

impl<'a> Ranked<'a> {
    pub(crate) fn of(samples: &'a Samples) -> Self {
        Self { floor: 0.0, at_floor: 0, samples, scale: 1.0, infinite: 0 }
    }

    pub(crate) fn count(&self) -> u64 {
        self.at_floor + self.samples.count() + self.infinite
    }

    pub(crate) fn count_up_to(&self, limit: f64) -> u64 {
        let all = &self.samples.cumulative;
        let within = all[..all.partition_point(|(value, _)| value * self.scale <= limit)].last();
        let ends = [(self.floor, self.at_floor), (f64::INFINITY, self.infinite)];
        within.map_or(0, |(_, count)| *count)
            + ends.iter().filter(|(value, _)| *value <= limit).map(|(_, count)| count).sum::<u64>()
    }

    /// Each part that has any operations: its lowest value, its mean and its size.
    fn parts(&self) -> impl Iterator<Item = (f64, f64, u64)> {
        let Samples { min, mean, .. } = self.samples;
        let parts = [
            (self.floor, self.floor, self.at_floor),
            (min * self.scale, mean * self.scale, self.samples.count()),
            (f64::INFINITY, f64::INFINITY, self.infinite),
        ];
        parts.into_iter().filter(|(.., count)| *count > 0)
    }
}

/// A statistic of all these repeats together. `None` if they have no operations.
pub(crate) fn statistic(repeats: &[Ranked], statistic: Statistic) -> Option<f64> {
    let total = Some(repeats.iter().map(Ranked::count).sum::<u64>()).filter(|total| *total > 0)?;
    let parts = repeats.iter().flat_map(Ranked::parts);
    Some(match statistic {
        Statistic::Min => parts.map(|(min, ..)| min).fold(f64::INFINITY, f64::min),
        Statistic::Mean => parts.map(|(_, mean, count)| mean * (count as f64 / total as f64)).sum(),
        Statistic::PerMille(share) => {
            // In integers, because a share times a count in floating point can land one rank too high.
            let rank = (total * u64::from(share)).div_ceil(1000).max(1);
            lowest_where(|limit| {
                repeats.iter().map(|it| it.count_up_to(limit)).sum::<u64>() >= rank
            })
        }
    })
}

/// The lowest number for which a rising condition holds, or else infinity. It bisects the numbers'
/// bits, so the result is exact.
pub(crate) fn lowest_where(holds: impl Fn(f64) -> bool) -> f64 {
    let number = |place: i64| f64::from_bits(place.unsigned_abs()).copysign(place as f64);
    let end = f64::INFINITY.to_bits() as i64;
    let (mut fails, mut passes) = (-end - 1, end);
    while fails + 1 < passes {
        let middle = fails.midpoint(passes);
        *(if holds(number(middle)) { &mut passes } else { &mut fails }) = middle;
    }
    number(passes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn percentiles_are_those_of_all_repeats_sorted(
            repeats in prop::collection::vec((prop::collection::vec(-1e9..1e9f64, 1..60), 0..3u64, 0..3u64), 1..4),
        ) {
            let (mut all, mut samples) = (Vec::new(), Vec::new());
            for (values, at_floor, infinite) in &repeats {
                let [min, max] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap());
                samples.push(Samples::of_values(values.iter().map(|it| (*it, 1)).collect(), [min, 0.0, max]));
                all.extend([values.clone(), vec![f64::MIN; *at_floor as usize], vec![f64::INFINITY; *infinite as usize]].concat());
            }
            all.sort_by(f64::total_cmp);
            let ranked = repeats.iter().zip(&samples).map(|(&(_, at_floor, infinite), samples)| Ranked { floor: f64::MIN, at_floor, infinite, ..Ranked::of(samples) });
            let ranked = Vec::from_iter(ranked);
            for share in [10, 500, 900, 990, 1000] {
                let exact = all[(all.len() * share).div_ceil(1000) - 1];
                prop_assert_eq!(statistic(&ranked, Statistic::PerMille(share as u32)), Some(exact));
            }
        }
    }
}
