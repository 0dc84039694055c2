//! Measures every path between the hosts, for `paddlebench capture`.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_agent::Simulation;
use paddlebench_control::Request;
use paddlebench_model::{Gateway, Link, Observation};
use paddlebench_netcode::{Layout, Seed, Time};
use paddlebench_results::InvalidReason;
use paddlebench_scenario::{Network, Scenario, units};

use crate::error::Error;
use crate::probing;
use crate::runner::Runner;
use crate::shaped_network::{Coverage, ShapedNetwork};
use crate::target::Notice;

/// The most probes that one host's reply can hold.
const MAX_PROBES: u32 = 1_000_000;

impl Runner {
    /// Returns the fitted links by the positions of their hosts, and the most that a one-way delay
    /// may be wrong by. Probes cannot cross NATs and firewalls, so those are left out.
    pub async fn capture(
        &mut self,
        scenario: &Scenario,
        network: &Network,
        duration: Duration,
    ) -> Result<(BTreeMap<(usize, usize), Link>, Duration), Error> {
        let notify = self.target.notify;
        let testbed = self.testbed(scenario, network).await?;
        let (layout, mut spec) =
            (Layout::mesh(scenario.hosts.ids().collect()), network.spec(&scenario.hosts));
        for gateway in spec.gateways.values_mut() {
            *gateway = Gateway { cross_traffic: gateway.cross_traffic, ..Gateway::default() };
        }
        let hosts = &layout.players;
        let mut shaped =
            ShapedNetwork::new(spec, layout.clone(), Seed(scenario.seed), Coverage::DataPorts);
        shaped.probe_unshaped(testbed, &layout.edges).await?;
        let clocks = testbed.clocks.clone();
        shaped.install(testbed).await?;
        shaped.open_gateways(testbed).await?;
        shaped.go_live(testbed).await?;
        // Cross traffic takes a while to fill a queue, and fills it with full packets.
        let has_cross_traffic = shaped.spec.any_cross_traffic();
        tokio::time::sleep(if has_cross_traffic { scenario.warmup } else { Duration::ZERO }).await;
        let queued_size = if has_cross_traffic { 1500 } else { 100 };
        shaped.hold(testbed).await?;
        let usual = probing::spacing(testbed, &layout.edges, scenario.tick_rate.period());
        let (sent, spacing) = spread_probes(duration, usual, hosts.len());
        if spacing > usual {
            notify(Notice::Info(&format!(
                "Sending probes every {:.0} ms, to stay under the limit on probes for this duration.",
                units::millis(spacing)
            )));
        }
        let transit = 3 * shaped
            .spec
            .links()
            .map(|link| link.longest_transit(queued_size))
            .max()
            .unwrap_or_default()
            + shaped.spec.longest_gap(duration);
        let (_, samples) =
            probing::round(testbed, &layout.edges, sent, spacing, transit + testbed.longest_path())
                .await?;
        // A shaper's stall is a spike like any other here.
        let (_, faults) = shaped.finish(testbed, &scenario.validity).await;
        if let Some(fault) = faults.iter().find(|it| !matches!(it, InvalidReason::ShaperStalled(_)))
        {
            return Err(Error::Environment(fault.to_string()));
        }
        testbed.hosts.ask_each(hosts, Request::Reset).await?;
        probing::unshaped(testbed, hosts, &[]).await?;

        let mut captured = BTreeMap::new();
        for (&(from, to), probes) in &samples {
            let clock = testbed.clocks.mapping(from, to).ok_or_else(|| {
                Error::Environment("the hosts' clocks could not be compared".to_owned())
            })?;
            // The hosts' own processing time is subtracted, since a replay adds it again.
            let replay =
                Duration::from_secs_f64(shaped.unshaped[&(from, to)].median.max(0.0) / 1e3)
                    .min(Simulation::HOP);
            let delay = |sent: Time, received: Time| {
                received.since(clock.apply(sent)).saturating_sub(replay)
            };
            let arrivals = probes
                .iter()
                .map(|probe| (probe.number, delay(probe.sent, probe.received)))
                .collect();
            captured
                .insert((from.index(), to.index()), Observation { sent, spacing, arrivals }.fit());
        }
        Ok((captured, testbed.clocks.bound_since(&clocks, hosts).unwrap_or_default()))
    }
}

/// How many probes to send each way over `duration`, and how far apart: at the `usual` spacing,
/// unless the answers could not hold that many.
fn spread_probes(duration: Duration, usual: Duration, hosts: usize) -> (u32, Duration) {
    let spacing = usual.max(duration / (MAX_PROBES / hosts as u32));
    ((duration.div_duration_f64(spacing) as u32).max(2), spacing)
}

#[test]
fn probes_fill_the_whole_duration_however_long() {
    let tick = Duration::from_millis(16);
    for (seconds, hosts) in [(10, 2), (86_400, 2), (86_400, 1024)] {
        let duration = Duration::from_secs(seconds);
        let (sent, spacing) = spread_probes(duration, tick, hosts);
        assert!((spacing * sent).abs_diff(duration) <= spacing, "{sent} every {spacing:?}");
        assert!(sent * hosts as u32 <= MAX_PROBES && (spacing == tick) == (seconds == 10));
    }
}
