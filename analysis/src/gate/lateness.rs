//! How much the harness's own lateness can have added to a statistic.

use paddlebench_model::Statistic;
use statrs::statistics::Statistics;

use crate::{Row, column};

/// The allowance in milliseconds. A time that is no statistic of many samples gets that of p99.
pub(super) fn allowance(trials: &[&Row], statistic: Option<Statistic>) -> f64 {
    // The sender can be late, and then on each of two hops a shaper and a receiver.
    let along_path = |tick: f64, shaper: f64| 3.0 * tick + 2.0 * shaper;
    let worst = |column| trials.iter().filter_map(|row| row.get(column)).fold(0.0, f64::max);
    // Where a mean is not known, the p99 stands in for it.
    let mean =
        |mean, p99| trials.iter().map(|row| row.get(mean).or(row.get(p99)).unwrap_or(0.0)).mean();
    let at_p99 = along_path(worst(column::TICK_LATE_P99_MS), worst(column::SHAPER_LATE_P99_MS));
    let on_average = along_path(
        mean(column::TICK_LATE_MEAN_MS, column::TICK_LATE_P99_MS),
        mean(column::SHAPER_LATE_MEAN_MS, column::SHAPER_LATE_P99_MS),
    );
    match statistic {
        Some(Statistic::Mean | Statistic::Min) => on_average,
        // By Markov's inequality, at most one sample in k is later than k times the mean.
        Some(Statistic::PerMille(share @ ..990)) => {
            at_p99.min(on_average * 1000.0 / f64::from(1000 - share))
        }
        _ => at_p99,
    }
}

#[test]
fn rare_lateness_is_allowed_for_in_a_tail_but_not_in_a_median() {
    let mut row = Row::default();
    row.set(column::TICK_LATE_MEAN_MS, 0.125);
    row.set(column::TICK_LATE_P99_MS, 4.0);
    row.set(column::SHAPER_LATE_P99_MS, 2.0);
    let of = |row: &Row, share| allowance(&[row], Some(Statistic::PerMille(share)));
    assert_eq!(of(&row, 500), 8.75, "with no mean of the shaper's, its p99 stands in");
    row.set(column::SHAPER_LATE_MEAN_MS, 0.0625);
    assert_eq!([500, 900, 990].map(|share| of(&row, share)), [1.0, 5.0, 16.0]);
    assert_eq!(allowance(&[&row], Some(Statistic::Mean)), 0.5);
}
