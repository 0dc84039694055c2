//! The summary's columns that come from whole hosts and links, rather than from their seconds.

use paddlebench_control::{Distribution, HostRecord, Traffic};
use paddlebench_model::{Series, Statistic};
use paddlebench_netcode::HostId;
use paddlebench_scenario::Trial;

use super::{TrialAggregator, TrialContext};
use crate::{Row, column};

impl TrialAggregator {
    /// Sets the columns that only users' programs have, and clears those that do not apply to them.
    pub(super) fn set_program_metrics(
        &mut self,
        summary: &mut Row,
        timeline: &mut [Row],
        trial: &Trial,
    ) {
        if self.packets.are_complete() {
            self.responses.fill(Series::Response, summary, timeline, &mut self.histograms);
            summary.set(column::FAILED_CONNECTIONS, self.failed_connections);
        } else {
            self.responses = Default::default();
        }
        self.calls.fill(Series::Call, summary, timeline, &mut self.histograms);
        summary.set(column::CALL_SPAWN_MS, self.spawn_ms.mean());
        summary.set_time(column::RUN_TIME_MS, self.run_time);
        if !self.has_deliveries(trial) {
            for row in timeline.iter_mut().chain([summary]) {
                for column in
                    [column::EXPECTED, column::DELIVERED, column::UNDELIVERED, column::ARRIVED]
                {
                    row.clear(column);
                }
            }
        }
    }

    pub(super) fn set_host_metrics(&self, row: &mut Row, trial: &Trial, context: &TrialContext) {
        let all = || self.hosts.values();
        let players = || context.layout.players.iter().filter_map(|host| self.hosts.get(host));
        let worst_p99 = |lateness: fn(&HostRecord) -> &Distribution| {
            all().filter_map(|host| lateness(host).get(Statistic::PerMille(990))).reduce(f64::max)
        };
        // The window is a whole number of ticks, which `duration` need not be.
        let window = trial.window();
        let seconds = f64::from(window.end.0 - window.start.0) / trial.tick_rate().hertz();
        let kbps = |bytes: fn(Traffic) -> u64| {
            let bits = 8 * players().map(|host| bytes(host.traffic)).sum::<u64>();
            bits as f64 / 1e3 / seconds / players().count().max(1) as f64
        };
        let (mut ticks, mut releases) = (Distribution::default(), Distribution::default());
        for host in all() {
            ticks.merge(&host.tick_lateness);
            releases.merge(&host.release_lateness);
        }

        if players().count() > 1 && self.has_deliveries(trial) {
            row.set_time(column::MAX_GAP_MS, players().map(|host| host.max_gap).max());
        }
        row.set_time(column::TMAX_MS, context.layout.tmax);
        row.set(
            column::PACKETS_LOST,
            context.counters.values().map(|it| it.window.dropped()).reduce(|a, b| a + b),
        );
        row.set(column::TICK_LATE_MEAN_MS, ticks.get(Statistic::Mean));
        row.set(column::TICK_LATE_P99_MS, worst_p99(|host| &host.tick_lateness));
        row.set(column::SHAPER_LATE_MEAN_MS, releases.get(Statistic::Mean));
        row.set(column::SHAPER_LATE_P99_MS, worst_p99(|host| &host.release_lateness));
        row.set(column::LATE_MAX_MS, all().map(HostRecord::worst_lateness_ms).reduce(f64::max));
        row.set_time(column::CLOCK_ERROR_MS, context.clock_error);
        row.set(column::NEGATIVE_LATENCIES, all().map(|host| host.negative_latencies).sum::<u64>());
        row.set(column::REJECTED, all().map(|host| host.rejected).sum::<u64>());
        if !trial.point.kind.is_programs() {
            row.set(column::UP_KBPS, kbps(|traffic| traffic.sent));
            row.set(column::DOWN_KBPS, kbps(|traffic| traffic.received));
        }
    }
}

/// Sets Arrow's bound on latency, computed from the measured links.
pub(super) fn set_bound(summary: &mut Row, trial: &Trial, context: &TrialContext) {
    let layout = context.measured_layout();
    let Some(tmax) = layout.tmax else { return };
    let timeout = trial.setup(HostId(0), layout).flush_timeout();
    summary.set_time(column::FLUSH_TIMEOUT_MS, timeout);
    summary.set_time(column::MEASURED_TMAX_MS, tmax);
    summary.set_time(column::LATENCY_BOUND_MS, 2 * tmax + timeout);
    // A histogram gives a maximum up to a thousandth too high.
    if let Some((max, bound)) =
        summary.get(column::LATENCY_MAX_MS).zip(summary.get(column::LATENCY_BOUND_MS))
    {
        summary.set(column::BOUND_HELD, max <= bound * 1.001);
    }
}
