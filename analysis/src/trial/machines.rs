//! The rows of `hosts.csv`, and whether a cloud held a machine back.

use paddlebench_control::Throttling;
use paddlebench_scenario::Trial;

use super::TrialAggregator;
use crate::{InvalidReason, Row, column};

/// Healthy VMs lose a few percent to their neighbours.
const MOST_STEAL: f64 = 0.1;

impl TrialAggregator {
    pub(super) fn host_rows(&self, key: &Row, trial: &Trial) -> Vec<Row> {
        let row = |(host, throttling): (&str, &Throttling)| {
            let mut row = key.clone();
            row.set_text(column::HOST, host);
            row.set(column::STEAL_SHARE, throttling.steal_share());
            let counts = throttling.exceeded.iter().map(|(_, packets)| *packets);
            row.set(column::ALLOWANCE_EXCEEDED, counts.reduce(u64::saturating_add));
            row
        };
        self.throttling(trial).map(row).collect()
    }

    pub(super) fn throttled_hosts(&self, trial: &Trial) -> Vec<InvalidReason> {
        let mut reasons = Vec::new();
        for (host, throttling) in self.throttling(trial) {
            // In a short trial, one stall that is allowed can be a large share.
            let is_long = throttling.stolen > trial.validity().late_max;
            if let Some(share) =
                throttling.steal_share().filter(|share| is_long && *share > MOST_STEAL)
            {
                reasons.push(InvalidReason::Stolen { host: host.to_owned(), share });
            }
            for (counter, packets) in
                throttling.exceeded.iter().filter(|(_, packets)| *packets > 0).cloned()
            {
                reasons.push(InvalidReason::OverAllowance {
                    host: host.to_owned(),
                    counter,
                    packets,
                });
            }
        }
        reasons
    }

    fn throttling<'a>(
        &'a self,
        trial: &'a Trial,
    ) -> impl Iterator<Item = (&'a str, &'a Throttling)> {
        let hosts = self.hosts.iter();
        hosts.filter_map(|(host, record)| {
            Some((trial.scenario.hosts.name(self.roles.host(*host)), record.throttling.as_ref()?))
        })
    }
}
