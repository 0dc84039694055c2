//! Programs' custom metrics. A sample can have any sign and size, so for percentiles each is
//! counted under its first four digits.

use std::collections::BTreeMap;

use paddlebench_control::{GaugeStats, Phase};
use paddlebench_model::Metric;
use paddlebench_scenario::MAX_CUSTOM_METRICS;

use crate::{Folder, Row, column};

/// The samples of one trial, by name.
#[derive(Default)]
pub struct CustomMetrics {
    in_window: BTreeMap<String, Samples>,
    /// These are used for a name that has none in the window, such as a final total.
    after_window: BTreeMap<String, Samples>,
}

#[derive(Default)]
struct Samples {
    stats: GaugeStats,
    /// By the bits of the rounded value.
    counts: BTreeMap<u64, u64>,
}

impl CustomMetrics {
    /// Adds a sample, or fails if there are too many names.
    pub fn add(&mut self, name: String, value: f64, phase: Phase) -> Result<(), String> {
        let by_name = match phase {
            Phase::Warmup => return Ok(()),
            Phase::Window(_) => &mut self.in_window,
            Phase::Drain => &mut self.after_window,
        };
        let samples = by_name.entry(name).or_default();
        samples.stats.add(value);
        let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
        *samples.counts.entry(rounded.to_bits()).or_default() += 1;
        if by_name.len() > MAX_CUSTOM_METRICS {
            return Err(format!("is over the limit of {MAX_CUSTOM_METRICS} names for a `metric`"));
        }
        Ok(())
    }

    /// Makes `name` appear with a count of 0 if it gets no sample.
    pub fn expect(&mut self, name: &str) {
        self.after_window.entry(name.to_owned()).or_default();
    }

    /// Adds the samples of another program.
    pub fn merge(&mut self, other: Self) {
        let periods =
            [(&mut self.in_window, other.in_window), (&mut self.after_window, other.after_window)];
        for (ours, theirs) in periods {
            for (name, Samples { stats, counts }) in theirs {
                let samples = ours.entry(name).or_default();
                if stats.count > 0 {
                    samples.stats.merge(stats);
                }
                for (value, count) in counts {
                    *samples.counts.entry(value).or_default() += count;
                }
            }
        }
    }

    /// Sets the summary's columns, and returns the rows of `custom.csv`: one for each name that has
    /// samples.
    pub(crate) fn finish(self, key: &Row, summary: &mut Row) -> Vec<Row> {
        let all: BTreeMap<String, Samples> =
            self.after_window.into_iter().chain(self.in_window).collect();
        let mut rows = Vec::new();
        for (name, Samples { stats, counts }) in all {
            let [count, mean, min, max, percentiles @ ..] = Metric::of_custom(&name);
            summary.set_by_name(count.column, Some(stats.count));
            if stats.count == 0 {
                continue;
            }
            for (metric, value) in [(mean, stats.mean()), (min, stats.min), (max, stats.max)] {
                summary.set_by_name(metric.column, Some(value));
            }
            let mut counts =
                Vec::from_iter(counts.into_iter().map(|(bits, n)| (f64::from_bits(bits), n)));
            counts.sort_by(|a, b| a.0.total_cmp(&b.0));
            for metric in percentiles {
                let value = percentile(metric, &counts, [stats.min, stats.max]);
                summary.set_by_name(metric.column, value.map(|(value, _)| value));
            }
            let mut row = key.clone();
            row.set_text(column::NAME, name);
            let pairs = counts.iter().map(|(value, count)| format!("{value:e}:{count}"));
            row.set_text(column::SAMPLES, Vec::from_iter(pairs).join(" "));
            rows.push(row);
        }
        rows
    }
}

impl Folder {
    /// A custom metric's percentile over these trials, and how many samples it rests on. `None` for
    /// any other metric.
    pub(crate) fn custom_percentile(&self, metric: &Metric, trials: &[&Row]) -> Option<(f64, u64)> {
        let (name, _) = metric.custom_percentile()?;
        let is_wanted = |row: &&Row| row.cell(column::NAME) == name;
        let mut counts: Vec<(f64, u64)> = Vec::new();
        for pair in self
            .custom
            .of(trials)
            .into_iter()
            .filter(is_wanted)
            .flat_map(|it| it.cell(column::SAMPLES).split(' '))
        {
            let (value, count) = pair.split_once(':')?;
            counts.push((value.parse().ok()?, count.parse().ok()?));
        }
        counts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [_, _, min, max, ..] =
            Metric::of_custom(name).map(|it| crate::cell::merge_column(it, trials));
        percentile(metric, &counts, [min?, max?])
    }
}

/// `counts` are sorted by value. The exact extremes undo the rounding at either end.
fn percentile(metric: &Metric, counts: &[(f64, u64)], [min, max]: [f64; 2]) -> Option<(f64, u64)> {
    let (_, per_mille) = metric.custom_percentile()?;
    let total = counts.iter().fold(0u64, |total, (_, count)| total.saturating_add(*count));
    let (rank, mut passed) = (total.saturating_mul(per_mille.into()).div_ceil(1000), 0u64);
    for (value, count) in counts {
        passed = passed.saturating_add(*count);
        if passed >= rank {
            return Some((value.max(min).min(max), total));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn percentiles_are_those_of_the_sorted_samples(mut values in prop::collection::vec(-1e9..1e9f64, 1..300)) {
            let (mut metrics, mut summary) = (CustomMetrics::default(), Row::default());
            for value in &values {
                metrics.add("x".to_owned(), *value, Phase::Window(0)).unwrap();
            }
            metrics.finish(&Row::default(), &mut summary);
            values.sort_by(f64::total_cmp);
            for percent in [50, 90, 99] {
                let exact = values[(values.len() * percent).div_ceil(100) - 1];
                let found = summary.number(&format!("custom_x_p{percent}")).unwrap();
                prop_assert!((found - exact).abs() <= 5e-4 * exact.abs(), "{found} for {exact}");
            }
        }
    }
}
