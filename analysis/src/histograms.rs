use std::collections::BTreeMap;

use paddlebench_control::Distribution;
use paddlebench_model::{METRICS, Merge, Series, Statistic};

use crate::Row;

/// Which of a trial's distributions one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HistogramId {
    All(Series),
    /// The latency that one receiver saw. The number is its position in the scenario.
    Player(usize),
    /// The times of the edge with this number.
    Edge(u64),
}

/// The distributions of one trial, or of several merged.
#[derive(Clone, Debug, Default)]
pub struct Histograms(pub(crate) BTreeMap<HistogramId, Distribution>);

impl Histograms {
    pub(crate) fn add(&mut self, of: HistogramId, distribution: &Distribution) {
        self.0.entry(of).or_default().merge(distribution);
    }

    /// `None` if the series has no samples.
    pub fn series(&self, series: Series) -> Option<&Distribution> {
        self.0.get(&HistogramId::All(series))
    }

    /// Each with its host's position.
    pub(crate) fn players(&self) -> impl Iterator<Item = (usize, &Distribution)> {
        self.0.iter().filter_map(|(of, distribution)| match of {
            HistogramId::Player(host) => Some((*host, distribution)),
            _ => None,
        })
    }

    pub(crate) fn set_worst_player(&self, row: &mut Row) {
        let tails = self.players().filter_map(|(_, player)| player.get(Statistic::PerMille(990)));
        row.set(crate::column::WORST_PLAYER_P99_MS, tails.reduce(f64::max));
    }
}

/// Sets the columns that are statistics of one histogram.
pub(crate) fn set_statistics(row: &mut Row, timing: Series, times: &Distribution) {
    for metric in METRICS {
        if let Merge::Histogram(_, statistic) = metric.merge
            && metric.statistic() == Some((timing, statistic))
        {
            row.set_by_name(metric.column, times.get(statistic));
        }
    }
}
