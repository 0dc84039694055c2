//! Finds the places at which a series moves to another level: binary segmentation proposes them,
//! and t-tests remove those that noise explains.

use statrs::statistics::{Data, Median, Statistics};

use crate::gate::interval::t_quantile;

/// The chance of a false step in one flat series with normal noise.
const ERROR_RATE: f64 = 0.001;
/// A value this many robust standard deviations beyond both its neighbours is an outlier.
const OUTLIER: f64 = 6.0;
/// Smaller steps are not reported, however steady the series is.
const MIN_CHANGE: f64 = 0.02;

/// A lasting change of level in a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The position of the first value on the new level.
    pub at: usize,
    /// The level before it.
    pub from: f64,
    /// The level after it.
    pub to: f64,
}

/// A level must hold for two values, so that one outlier is no step. The last value may be a level
/// by itself if its own interval, of `last_radius`, leaves out the value before it.
pub(super) fn find(values: &[f64], last_radius: Option<f64>) -> Vec<Step> {
    let count = values.len();
    let [.., before_last, last] = values else { return Vec::new() };
    let last_may_step = last_radius.is_some_and(|radius| radius < (last - before_last).abs());

    let values = &without_outliers(values, last_may_step)[..];
    // Level k covers the positions from bounds[k] up to bounds[k + 1].
    let mut bounds = vec![0, count];
    for _ in 0..count / 3 {
        let Some(at) = best_split(values, &bounds, last_may_step) else { break };
        bounds.insert(bounds.partition_point(|bound| *bound < at), at);
    }

    loop {
        let levels = Vec::from_iter(bounds.windows(2).map(|ends| &values[ends[0]..ends[1]]));
        let freedom = (count - levels.len()) as f64;
        let deviation =
            (levels.iter().map(|level| squared_error(level)).sum::<f64>() / freedom).sqrt();
        // Every position, and every width of a level, was a chance to be wrong.
        let tries = (count * count) as f64 / 2.0;
        let critical = t_quantile(freedom, 1.0 - ERROR_RATE / tries).unwrap_or(f64::INFINITY);

        // Each step, with its size as a multiple of the size that it needs.
        let mut steps = Vec::new();
        for (pair, &at) in levels.windows(2).zip(&bounds[1..]) {
            let (from, to) = (pair[0].mean(), pair[1].mean());
            let error =
                deviation * (1.0 / pair[0].len() as f64 + 1.0 / pair[1].len() as f64).sqrt();
            let needed = (critical * error).max(MIN_CHANGE * from.abs()).max(f64::EPSILON);
            steps.push((Step { at, from, to }, (to - from).abs() / needed));
        }
        match steps.iter().min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((weakest, size)) if *size <= 1.0 => bounds.retain(|bound| *bound != weakest.at),
            _ => return steps.into_iter().map(|(step, _)| step).collect(),
        }
    }
}

/// Puts each lone outlier at the median of three, so that it cannot inflate the noise. The scale is the
/// median change between runs, which neither outliers nor steps move.
fn without_outliers(values: &[f64], keeps_last: bool) -> Vec<f64> {
    /// That median, for normal noise with a standard deviation of 1.
    const MEDIAN_CHANGE: f64 = 0.954;
    let deviation = Data::new(Vec::from_iter(values.windows(2).map(|it| (it[1] - it[0]).abs())))
        .median()
        / MEDIAN_CHANGE;
    let mut values = values.to_vec();
    // The worst goes first, since beside it a good value can look like an outlier too.
    for _ in 0..values.len() {
        let usual = |at: usize| {
            let first = at.saturating_sub(1).min(values.len().saturating_sub(3));
            values
                .get(first..first + 3)
                .map_or(values[at], |three| Data::new(three.to_vec()).median())
        };
        let distances = (0..values.len() - usize::from(keeps_last))
            .map(|at| (at, (values[at] - usual(at)).abs()));
        match distances.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((at, distance)) if distance > OUTLIER * deviation => values[at] = usual(at),
            _ => break,
        }
    }
    values
}

/// The further bound that removes the most squared error.
fn best_split(values: &[f64], bounds: &[usize], last_may_step: bool) -> Option<usize> {
    let (mut best, mut best_gain) = (None, 0.0);
    for ends in bounds.windows(2) {
        let level = &values[ends[0]..ends[1]];
        let shortest_end = if last_may_step && ends[1] == values.len() { 1 } else { 2 };
        let (mean, mut excess) = (level.mean(), 0.0);
        for (before, value) in (1..).zip(level) {
            excess += value - mean;
            let after = level.len() - before;
            if before >= 2 && after >= shortest_end {
                let gain = excess * excess * level.len() as f64 / (before * after) as f64;
                if gain > best_gain {
                    (best, best_gain) = (Some(ends[0] + before), gain);
                }
            }
        }
    }
    best
}

fn squared_error(level: &[f64]) -> f64 {
    level.population_variance() * level.len() as f64
}

#[cfg(test)]
mod tests {
    use paddlebench_netcode::Seed;
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    /// Twenty values, with a standard deviation of 1.
    fn noisy(seed: u64, level: impl Fn(usize) -> f64) -> Vec<f64> {
        let noise = |at| Normal::standard().inverse_cdf(Seed(seed).derive("", at).fraction());
        (0..20).map(|at| level(at) + noise(at as u64)).collect()
    }

    fn positions(values: &[f64], last_radius: Option<f64>) -> Vec<usize> {
        find(values, last_radius).iter().map(|step| step.at).collect()
    }

    #[test]
    fn flat_series_have_almost_no_steps() {
        let false_steps =
            (0..2000).filter(|seed| !find(&noisy(*seed, |_| 20.0), Some(1.0)).is_empty());
        assert!(false_steps.clone().count() <= 4, "{}", false_steps.count());
        assert_eq!(positions(&[0.0; 20], Some(0.0)), [0; 0]);
    }

    #[test]
    fn a_step_of_ten_percent_is_found_at_its_place() {
        let is_found = |seed: &u64| {
            let at = 2 + *seed as usize % 18;
            positions(&noisy(*seed, |it| if it < at { 100.0 } else { 110.0 }), Some(2.0)) == [at]
        };
        let found = (0..900).filter(is_found).count();
        assert!(found >= 890, "{found}");
    }

    #[test]
    fn an_outlier_hides_no_step() {
        for outlier in [0, 4, 8, 15] {
            let values = noisy(2, |at| {
                if at == outlier {
                    190.0
                } else if at < 10 {
                    100.0
                } else {
                    120.0
                }
            });
            assert_eq!(positions(&values, None), [10], "{outlier}");
        }
    }

    #[test]
    fn a_regression_and_its_fix_are_two_steps_and_an_outlier_is_none() {
        let level = |at| if (6..13).contains(&at) { 110.0 } else { 100.0 };
        assert_eq!(positions(&noisy(1, level), None), [6, 13]);
        for outlier in [0, 9, 19] {
            let values = noisy(1, |at| if at == outlier { 150.0 } else { 100.0 });
            assert_eq!(positions(&values, Some(80.0)), [0; 0]);
        }
    }
}
