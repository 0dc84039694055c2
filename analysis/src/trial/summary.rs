//! The summary's columns that come from whole hosts and links, rather than from their seconds.

use std::collections::BTreeMap;

use paddlebench_control::{Distribution, HostRecord, Traffic};
use paddlebench_model::{Kind, Statistic};
use paddlebench_netcode::HostId;
use paddlebench_scenario::{Point, Trial};

use super::{TrialAggregator, TrialContext};
use crate::{EdgeKey, Row, column};

impl TrialAggregator {
    /// Sets the columns that only users' programs have, and clears those that do not apply to them.
    pub(super) fn set_program_metrics(
        &mut self,
        summary: &mut Row,
        timeline: &mut [Row],
        trial: &Trial,
    ) {
        self.count_requests(summary, timeline, trial);
        let mut by_role: BTreeMap<String, Vec<Option<[f64; 2]>>> = BTreeMap::new();
        for host in self.roles.hosts() {
            by_role
                .entry(self.roles.all(host))
                .or_default()
                .push(self.packets.kbps_of(host, trial));
        }
        for (role, hosts) in by_role {
            let Some(hosts) = hosts.into_iter().collect::<Option<Vec<_>>>() else { continue };
            self.set_traffic(
                summary,
                &role,
                [0, 1].map(|way| hosts.iter().map(|it| it[way]).sum::<f64>() / hosts.len() as f64),
            );
        }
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

    /// The summary has the highest of any role.
    fn set_traffic(&mut self, summary: &mut Row, role: &str, kbps: [f64; 2]) {
        for (column, kbps) in [column::UP_KBPS, column::DOWN_KBPS].into_iter().zip(kbps) {
            self.edges.get(EdgeKey::of_role(Kind::Traffic, role)).row.set(column, kbps);
            summary.set(column, summary.get(column).unwrap_or(0.0).max(kbps));
        }
    }

    pub(super) fn set_host_metrics(
        &mut self,
        row: &mut Row,
        trial: &Trial,
        context: &TrialContext,
    ) {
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
        row.set(
            column::PRIORITY,
            all().filter_map(|host| host.priority).min().map(|it| it.to_string()),
        );
        row.set_time(column::CLOCK_ERROR_MS, context.clock_error);
        row.set(column::NEGATIVE_LATENCIES, all().map(|host| host.negative_latencies).sum::<u64>());
        row.set(column::REJECTED, all().map(|host| host.rejected).sum::<u64>());
        if !trial.point.kind.is_programs() {
            let kbps = [kbps(|traffic| traffic.sent), kbps(|traffic| traffic.received)];
            self.set_traffic(row, Point::PLAYER, kbps);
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
