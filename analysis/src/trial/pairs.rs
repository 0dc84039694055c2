//! The rows of `pairs.csv`.

use paddlebench_control::PairRecord;
use paddlebench_model::{Series, Statistic};
use paddlebench_scenario::Trial;

use super::{TrialAggregator, set_counts};
use crate::histograms::set_statistics;
use crate::{Row, column};

impl TrialAggregator {
    pub(super) fn pair_rows(&mut self, key: &Row, trial: &Trial) -> Vec<Row> {
        let finish =
            |((from, to), (expected, delivered, mut row)): (_, (Option<u64>, u64, Row))| {
                row.set(column::TRIAL, key.get(column::TRIAL));
                row.set(column::ATTEMPT, key.get(column::ATTEMPT));
                row.set(column::NETWORK, key.get(column::NETWORK));
                row.set_text(column::FROM, trial.scenario.hosts.name(self.roles.host(from)));
                row.set_text(column::TO, trial.scenario.hosts.name(self.roles.host(to)));
                let expected = expected.or(self.sent.get(&from).copied()).unwrap_or(0);
                set_counts(&mut row, expected, delivered);
                // A player who sends only changes skips ticks with nothing lost.
                if expected != u64::from(trial.window().end.0 - trial.window().start.0) {
                    row.clear(column::UNDELIVERED_BURST);
                }
                row
            };
        std::mem::take(&mut self.pairs).into_iter().map(finish).collect()
    }
}

pub(super) fn pair_row(pair: &PairRecord) -> Row {
    let mut row = Row::default();
    set_statistics(&mut row, Series::Latency, &pair.latency);
    row.set_share(column::REORDERED, pair.reordered, pair.latency.count());
    // Inputs that were overtaken, or never sent to this host, were skipped without being lost.
    let ((stretches, skipped), is_whole) =
        (pair.skipped, pair.reordered == 0 && pair.expected.is_none());
    row.set(
        column::UNDELIVERED_BURST,
        (stretches > 0 && is_whole).then(|| skipped as f64 / stretches as f64),
    );
    let (total, steps) = pair.variation;
    row.set_time(column::IPDV_MEAN_MS, (steps > 0).then(|| total.div_f64(steps as f64)));
    let spread = pair.latency.get(Statistic::PerMille(990)).zip(pair.latency.get(Statistic::Min));
    row.set(column::PDV_P99_MS, spread.map(|(p99, least)| p99 - least));
    row
}
