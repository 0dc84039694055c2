//! Probing the links that a trial uses: first as they are, then shaped.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_agent::PROBE_PACKET_SIZE;
use paddlebench_control::{ProbeRound, ProbeSample, Reply, Request};
use paddlebench_model::{NetworkSpec, Route, Validity};
use paddlebench_netcode::HostId;
use paddlebench_results::{DelayCheck, LinkRecord};
use paddlebench_scenario::units;

use crate::error::TrialError;
use crate::testbed::Testbed;

pub(crate) type Direction = (HostId, HostId);
pub(crate) type Samples = BTreeMap<Direction, Vec<ProbeSample>>;

/// Probes per direction on links with a constant delay, and on links with jitter.
const STEADY_PROBES: u32 = 9;
const JITTERY_PROBES: u32 = 21;
const SPACING: Duration = Duration::from_millis(3);
/// The least time between any two probes of a round, so that a large mesh does not measure its own
/// load.
const GAP: Duration = Duration::from_micros(150);
/// The same where one agent serves many hosts, and so need not wake a process for each probe.
const PACKED_GAP: Duration = Duration::from_micros(50);
const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
/// A brief stall of the machine can spoil one round of probes, but only a wrong link spoils them
/// all.
const MAX_ROUNDS: usize = 3;

/// The median and the interquartile range of one direction's one-way times, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub(crate) median: f64,
    pub(crate) interquartile: f64,
}

/// Measures these edges with no shaping in place, and compares the clocks of `hosts`.
pub(crate) async fn unshaped(
    testbed: &mut Testbed,
    hosts: &[HostId],
    edges: &[Direction],
) -> Result<BTreeMap<Direction, Measured>, TrialError> {
    let for_clocks = testbed.clocks.pairs_to_probe(hosts);
    let count = if testbed.has_real_paths() { JITTERY_PROBES } else { STEADY_PROBES };
    let samples =
        round(testbed, &[edges, &for_clocks].concat(), count, SPACING, testbed.longest_path())
            .await?
            .1;
    if let Some((&(from, to), _)) = samples.iter().find(|(_, arrived)| arrived.is_empty()) {
        return Err(TrialError::Invalid(testbed.unreachable(from, to, "udp")));
    }
    let mut services = BTreeMap::new();
    if !for_clocks.is_empty() {
        let one_for_each =
            Vec::from_iter(BTreeSet::from_iter(for_clocks.iter().flat_map(|&(a, b)| [a, b])));
        for (host, reply) in testbed.hosts.ask_each(&one_for_each, Request::ReadTimeService).await?
        {
            if let Reply::TimeService(Some(service)) = reply {
                services.insert(host, service);
            }
        }
    }
    testbed.clocks.observe(&samples, &services);
    Ok(measure(testbed, &samples))
}

/// Compares the delay that shaping has added to each link with the model's. Loss must still be off.
pub(crate) async fn shaped(
    testbed: &mut Testbed,
    links: &mut [LinkRecord],
    network: &NetworkSpec,
    before: &BTreeMap<Direction, Measured>,
    validity: &Validity,
) -> Result<(), TrialError> {
    let probe_size = PROBE_PACKET_SIZE + testbed.addresses.ip.extra_header();
    let route = |record: &LinkRecord| network.route(record.from, record.to);
    let mut degrees: BTreeMap<HostId, u32> = BTreeMap::new();
    for record in links.iter() {
        *degrees.entry(record.from).or_default() += 1;
    }
    for attempt in 0..MAX_ROUNDS {
        let needs_probing = |record: &&mut LinkRecord| {
            network.needs_shaper(record.id()) && !record.delay.is_some_and(|check| check.holds())
        };
        let mut unverified: Vec<&mut LinkRecord> = links.iter_mut().filter(needs_probing).collect();
        if unverified.is_empty() {
            break;
        }
        let edges: Vec<Direction> =
            unverified.iter().map(|record| (record.from, record.to)).collect();
        // A round goes both ways along each edge, so this many streams may share an access link.
        let sharing_hosts = |record: &LinkRecord| {
            let ends = [(route(record).uplink, record.from), (route(record).downlink, record.to)];
            ends.iter()
                .filter(|(link, _)| link.is_shaped())
                .map(|(_, host)| degrees[host])
                .max()
                .unwrap_or(1)
        };
        let all = || unverified.iter().map(|record| (route(record), sharing_hosts(record)));
        let has_jitter =
            all().any(|(route, _)| !route.total(|link| link.during(None).jitter).is_zero());
        let count =
            if testbed.has_real_paths() || has_jitter { JITTERY_PROBES } else { STEADY_PROBES };
        // Slow enough that probes never queue at a bottleneck.
        let sending = all()
            .map(|(route, streams)| route.total(|link| link.sending_time(probe_size)) * streams);
        let spacing = SPACING.max(2 * sending.max().unwrap_or_default());
        // On a slow machine, the first round's own load may be what spoiled it.
        let spacing = if attempt == 0 { spacing } else { spacing.max(GAP * edges.len() as u32) };
        let transit = all()
            .map(|(route, _)| route.total(|link| link.during(None).longest_delay()))
            .max()
            .unwrap_or_default();
        let (spacing, samples) =
            round(testbed, &edges, count, spacing, transit + testbed.longest_path()).await?;
        let after = measure(testbed, &samples);

        let mut models: BTreeMap<(Route, u32), DelayCheck> = BTreeMap::new();
        for (record, direction) in unverified.iter_mut().zip(edges) {
            let (route, sharing_hosts) = (route(record), sharing_hosts(record));
            let model = || DelayCheck::of_model(&route, sharing_hosts, count, spacing, probe_size);
            let model = *models.entry((route, sharing_hosts)).or_insert_with(model);
            let path = before[&direction];
            record.delay = Some(DelayCheck {
                measured_ms: after.get(&direction).map(|shaped| shaped.median - path.median),
                tolerance_ms: model.tolerance_ms
                    + 2.0 * path.interquartile
                    + units::millis(validity.link_tolerance),
                ..model
            });
        }
    }
    Ok(())
}

/// The time between two probes on one edge: at least `least`, and longer if the probes would load
/// the machine.
pub(crate) fn spacing(testbed: &Testbed, edges: &[Direction], least: Duration) -> Duration {
    let edges = BTreeSet::from_iter(edges.iter().map(|(a, b)| (a.min(b), a.max(b))));
    let gap = if testbed.packing.largest() > crate::SMALL_RUN { PACKED_GAP } else { GAP };
    least.max(gap * 2 * edges.len() as u32)
}

/// Probes both directions of each edge. Returns the spacing that it used, and the probes that
/// arrived.
pub(crate) async fn round(
    testbed: &mut Testbed,
    edges: &[Direction],
    count: u32,
    spacing: Duration,
    transit: Duration,
) -> Result<(Duration, Samples), TrialError> {
    let mut peers: BTreeMap<HostId, BTreeSet<HostId>> = BTreeMap::new();
    for (from, to) in edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
        peers.entry(from).or_default().insert(to);
    }
    let spacing = self::spacing(testbed, edges, spacing);
    testbed.probe_rounds += 1;
    let request = |(host, peers): (HostId, BTreeSet<HostId>)| {
        let spin = testbed.spin(host, peers.len() as f64 / spacing.as_secs_f64());
        let round = ProbeRound {
            number: testbed.probe_rounds,
            peers: Vec::from_iter(peers),
            count,
            spacing,
            timeout: transit + PROBE_TIMEOUT,
            spin,
        };
        (host, Request::Probe(round))
    };
    let requests: Vec<_> = peers.into_iter().map(request).collect();
    let mut samples = Samples::new();
    for (to, reply) in testbed.hosts.ask(requests).await? {
        if let Reply::Probes(arrived) = reply {
            samples.extend(arrived.into_iter().map(|(from, probes)| ((from, to), probes)));
        }
    }
    Ok((spacing, samples))
}

fn measure(testbed: &Testbed, samples: &Samples) -> BTreeMap<Direction, Measured> {
    let measure = |(&(from, to), probes): (&Direction, &Vec<ProbeSample>)| {
        let clock = testbed.clocks.mapping(from, to)?;
        let mut times: Vec<i64> =
            probes.iter().map(|probe| probe.received.0 - clock.apply(probe.sent).0).collect();
        times.sort();
        let quartile = |quarters: usize| Some(*times.get(times.len() * quarters / 4)? as f64 / 1e6);
        Some((
            (from, to),
            Measured { median: quartile(2)?, interquartile: quartile(3)? - quartile(1)? },
        ))
    };
    samples.iter().filter_map(measure).collect()
}
