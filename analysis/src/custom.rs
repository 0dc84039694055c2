//! Programs' custom metrics. A sample can have any sign and size, so for percentiles each is
//! counted under its first four digits.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_control::{GaugeStats, Phase};
use paddlebench_netcode::Time;
use paddlebench_scenario::MAX_CUSTOM_METRICS;

use crate::edge::Samples;
use crate::{EdgeKey, Pace, Row, column};

/// The samples of one role on one host, by name.
#[derive(Default)]
pub struct CustomMetrics {
    pub(crate) by_name: BTreeMap<String, Source>,
    /// The names that have a sample since the last call ended.
    in_this_call: BTreeSet<String>,
    /// When the window starts, and the latest time within it at which the program's output was read.
    pub(crate) window: [Time; 2],
    host: Option<paddlebench_model::HostId>,
    /// Whether each sample is kept too.
    keeps_each: bool,
}

#[derive(Default)]
pub(crate) struct Source {
    in_window: Values,
    /// These are used if the window has none, such as for a final total.
    after_window: Values,
    pub(crate) pace: Pace,
    pub(crate) steps: crate::timeline::Line,
    /// The calls that failed, and those that printed no sample.
    pub(crate) failed_calls: u64,
    pub(crate) silent_calls: u64,
}

#[derive(Default)]
pub(crate) struct Values {
    stats: GaugeStats,
    /// By the bits of the rounded value.
    counts: BTreeMap<u64, u64>,
    /// Each sample with its time, if that was asked for.
    pub(crate) each: Vec<(Time, f64)>,
}

impl CustomMetrics {
    /// No samples yet, of a program on this host.
    pub fn on(host: paddlebench_model::HostId) -> Self {
        Self { host: Some(host), ..Self::default() }
    }

    /// Keeps each sample for `--samples`.
    pub fn keep_each(&mut self) {
        self.keeps_each = true;
    }

    /// Sets when the window starts.
    pub fn start(&mut self, window: Time) {
        self.window = [window; 2];
    }

    /// Notes that the program's output has been read up to this time.
    pub fn note_time(&mut self, phase: Phase, now: Time) {
        if let Phase::Window(_) = phase {
            self.window[1] = now;
        }
    }

    /// Adds a sample, or fails if there are too many names.
    pub fn add(&mut self, name: &str, value: f64, phase: Phase, at: Time) -> Result<(), String> {
        if phase == Phase::Warmup {
            return Ok(());
        }
        self.in_this_call.insert(name.to_owned());
        let source = self.by_name.entry(name.to_owned()).or_default();
        let values =
            if phase == Phase::Drain { &mut source.after_window } else { &mut source.in_window };
        values.add(value);
        values.each.extend(self.keeps_each.then_some((at, value)));
        if phase != Phase::Drain {
            source.pace.add(at);
            source.steps.add(
                paddlebench_control::Step::at(at.since(self.window[0])),
                value,
                [self.host, None],
            );
        }
        if self.by_name.len() > MAX_CUSTOM_METRICS {
            return Err(format!("is over the limit of {MAX_CUSTOM_METRICS} names for a `metric`"));
        }
        Ok(())
    }

    /// Ends a call of the window, which owed a sample of each name, unless that has a default.
    pub fn end_call<'a>(
        &mut self,
        names: impl Iterator<Item = (&'a str, Option<f64>)>,
        has_failed: bool,
        is_cut: bool,
    ) {
        let given = std::mem::take(&mut self.in_this_call);
        // Output that was cut may have held more samples of any name.
        for (name, default) in names.filter(|(name, _)| is_cut || !given.contains(*name)) {
            let source = self.by_name.entry(name.to_owned()).or_default();
            match default {
                _ if has_failed || is_cut => source.failed_calls += 1,
                Some(value) => source.in_window.add(value),
                None => source.silent_calls += 1,
            }
        }
    }
}

impl Source {
    pub(crate) fn values(&self) -> &Values {
        if self.in_window.count() > 0 { &self.in_window } else { &self.after_window }
    }
}

impl Values {
    pub(crate) fn add(&mut self, value: f64) {
        self.stats.add(value);
        let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
        *self.counts.entry(rounded.to_bits()).or_default() += 1;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        if other.count() > 0 {
            self.stats.merge(other.stats);
        }
        for (value, count) in &other.counts {
            *self.counts.entry(*value).or_default() += count;
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.stats.count
    }

    pub(crate) fn samples(&self) -> Samples {
        Samples::of_values(self.sorted(), [self.stats.min, self.stats.mean(), self.stats.max])
    }

    /// Its row of `custom.csv`, if it has samples.
    pub(crate) fn row(&self, key: &Row, name: &str, edge: &EdgeKey) -> Option<Row> {
        let mut row = key.clone();
        row.set_text(column::NAME, name);
        row.set_text(column::ROLE, &edge.from);
        row.set(column::PRESET, edge.preset.clone());
        row.set_text(
            column::SAMPLES,
            Vec::from_iter(self.sorted().iter().map(|(value, count)| format!("{value:e}:{count}")))
                .join(" "),
        );
        (self.count() > 0).then_some(row)
    }

    /// The values and counts in a row of `custom.csv`.
    pub(crate) fn counts_in(row: &Row) -> Option<Vec<(f64, u64)>> {
        let read = |pair: &str| {
            pair.split_once(':')
                .and_then(|(value, count)| value.parse().ok().zip(count.parse().ok()))
        };
        row.cell(column::SAMPLES).split(' ').map(read).collect()
    }

    fn sorted(&self) -> Vec<(f64, u64)> {
        let mut counts =
            Vec::from_iter(self.counts.iter().map(|(bits, count)| (f64::from_bits(*bits), *count)));
        counts.sort_by(|a, b| a.0.total_cmp(&b.0));
        counts
    }
}
