//! Confidence intervals. Their unit is the repeat, because the samples within one are
//! correlated: one lost packet delays dozens of them.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// Estimates of the repeats that a decision would take stop here.
pub const MAX_ESTIMATED_REPEATS: u32 = 1000;

/// How often the repeats are judged. Each look is another chance to be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Looks {
    /// Once, after a fixed number. The interval is Student's, at 95%.
    One,
    /// Again as they come in. The interval is a confidence sequence: with a probability of 99%, it
    /// holds the true mean at every look.
    Many,
}

impl Looks {
    /// The radius for so many repeats with a standard deviation of 1, or `None` if it is unbounded.
    pub(super) fn radius(self, repeats: f64) -> Option<f64> {
        match self {
            Self::One => Some(t_quantile(repeats - 1.0, 0.975)? / repeats.sqrt()),
            Self::Many => sequence_radius(repeats),
        }
    }
}

/// Lai's (1976) confidence sequence for a normal mean with unknown variance, in the form of Wang and
/// Ramdas, "Anytime-valid t-tests and confidence sequences for Gaussian means with unknown variance".
fn sequence_radius(n: f64) -> Option<f64> {
    const ERROR_RATE: f64 = 0.01;
    /// The precision of the normal prior on the effect size. This one gives a bounded interval from
    /// four repeats on.
    const PRECISION: f64 = 0.1;
    let threshold = ((n + PRECISION) / (ERROR_RATE.powi(2) * PRECISION)).powf(1.0 / n);
    let divisor = n + PRECISION - threshold * PRECISION;
    // The formula is for the variance that is divided by n, not by n - 1.
    let variance = (n - 1.0) / n;
    (divisor > 0.0).then(|| ((threshold - 1.0) * (n + PRECISION) * variance / divisor).sqrt())
}

pub(crate) fn t_quantile(freedom: f64, probability: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(probability))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub(crate) centre: f64,
    pub(crate) radius: f64,
    repeats: u32,
    /// The standard deviation of one repeat.
    deviation: f64,
    looks: Looks,
}

impl Interval {
    /// The standard deviation is taken to be at least `floor`.
    pub(crate) fn of_mean(values: &[f64], floor: f64, looks: Looks) -> Option<Self> {
        let (variance, _) = variance_of_mean(values, floor)?;
        let count = values.len() as f64;
        let deviation = (variance * count).sqrt();
        let radius = deviation * looks.radius(count)?;
        Some(Self { centre: values.mean(), radius, repeats: count as u32, deviation, looks })
    }

    /// Welch's interval, for samples that are not paired.
    pub(crate) fn of_difference(this: &[f64], other: &[f64], floor: f64) -> Option<Self> {
        let ((a, a_freedom), (b, b_freedom)) =
            (variance_of_mean(this, floor)?, variance_of_mean(other, floor)?);
        let freedom = if a + b > 0.0 {
            (a + b).powi(2) / (a * a / a_freedom + b * b / b_freedom)
        } else {
            1.0
        };
        Some(Self {
            centre: this.mean() - other.mean(),
            radius: t_quantile(freedom, 0.975)? * (a + b).sqrt(),
            repeats: this.len().min(other.len()) as u32,
            deviation: (a * this.len() as f64 + b * other.len() as f64).sqrt(),
            looks: Looks::One,
        })
    }

    /// About how many repeats in all would narrow the interval to `radius`.
    pub(super) fn repeats_for(&self, radius: f64) -> Option<u32> {
        let mut repeats = self.repeats + 1;
        while repeats <= MAX_ESTIMATED_REPEATS {
            if self.deviation * self.looks.radius(repeats.into())? < radius {
                return Some(repeats);
            }
            repeats += (repeats / 20).max(1);
        }
        None
    }
}

fn variance_of_mean(values: &[f64], floor: f64) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    let usable = values.len() >= 2 && values.iter().all(|value| value.is_finite());
    usable.then(|| (values.variance().max(floor * floor) / count, count - 1.0))
}

#[cfg(test)]
mod tests {
    use paddlebench_netcode::Seed;
    use statrs::distribution::Normal;

    use super::*;

    #[test]
    fn it_has_the_tabled_width() {
        let interval = Interval::of_mean(&[1.0, 2.0, 3.0], 0.0, Looks::One).unwrap();
        assert_eq!((interval.centre, (interval.radius * 3f64.sqrt() * 1e3).round()), (2.0, 4303.0));
        assert!(Interval::of_mean(&[1.0], 0.0, Looks::One).is_none());
    }

    #[test]
    fn only_the_sequence_keeps_its_error_rate_under_repeated_looks() {
        let ever_misses = |run: u64, looks| {
            let draw = |at| Seed(run).derive("", at).fraction();
            let values = Vec::from_iter((0..60).map(|at| Normal::standard().inverse_cdf(draw(at))));
            let mut intervals =
                (4..=60).map(|count| Interval::of_mean(&values[..count], 0.0, looks).unwrap());
            intervals.any(|interval| interval.centre.abs() > interval.radius)
        };
        let misses = |runs, looks| (0..runs).filter(|run| ever_misses(*run, looks)).count();
        assert!((5..=40).contains(&misses(4000, Looks::Many)), "{}", misses(4000, Looks::Many));
        assert!(misses(200, Looks::One) > 40);
    }

    #[test]
    fn the_repeats_for_a_radius_follow_the_textbook_formula() {
        // With a deviation of 1, (1.96 / 0.2)² is 96, and Student's t needs a few more.
        let interval = Interval::of_mean(&[1.0, 2.0, 3.0], 0.0, Looks::One).unwrap();
        assert!((97..105).contains(&interval.repeats_for(0.2).unwrap()));
        assert_eq!(interval.repeats_for(0.01), None);
    }

    #[test]
    fn it_covers_the_truth_19_times_in_20() {
        let mut draws =
            (0..).map(|draw| Normal::standard().inverse_cdf(Seed(1).derive("", draw).fraction()));
        let mut take = |count, spread: f64| {
            draws.by_ref().take(count).map(|draw| draw * spread).collect::<Vec<_>>()
        };
        let mut covered = [0; 2];
        for _ in 0..2000 {
            let intervals = [
                Interval::of_mean(&take(4, 1.0), 0.0, Looks::One),
                Interval::of_difference(&take(4, 3.0), &take(7, 1.0), 0.0),
            ];
            for (count, interval) in covered.iter_mut().zip(intervals.map(Option::unwrap)) {
                *count += usize::from(interval.centre.abs() <= interval.radius);
            }
        }
        assert!(covered.iter().all(|count| (1860..1935).contains(count)), "{covered:?}");
    }
}
