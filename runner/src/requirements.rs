use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_model::{IpVersions, Link, Timeline};
use paddlebench_netcode::{HostId, TransportKind};
use paddlebench_scenario::{Network, Point, Scenario, Trial};

/// What a run needs from its hosts.
#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// Whether any link is shaped.
    pub shaping: bool,
    /// Whether any link has a bandwidth limit or a delay that dwells, for which one netem holds another.
    pub nested_netems: bool,
    /// Whether any bandwidth limit changes over time.
    pub bandwidth_changes: bool,
    /// Whether any host has a shaped uplink.
    pub uplinks: bool,
    /// Whether any host has a shaped downlink.
    pub downlinks: bool,
    /// Whether any link duplicates packets.
    pub duplicates: bool,
    /// Whether a link with bursts of loss changes often.
    pub changes_within_bursts: bool,
    /// The versions of IP.
    pub ip: IpVersions,
    /// Whether any host has a NAT or a firewall.
    pub gateways: bool,
    /// Whether any access link has cross traffic.
    pub cross_traffic: bool,
    /// Whether any link has an MTU.
    pub mtus: bool,
    /// Whether any link has a setting that only the user-space shaper has.
    pub user_space: bool,
    /// Whether any link may be changed on request, so that every pair of hosts needs a shaper.
    pub links_may_change: bool,
    /// Roughly how long the hosts are needed. Zero means that there is no fixed end.
    pub expected_duration: Duration,
    /// The longest period over which one-way times are measured, or zero if none are.
    pub longest_measurement: Duration,
    /// Whether users' programs run.
    pub programs: bool,
    /// Whether the hosts' packets are written to files.
    pub captures: bool,
    /// Whether single messages are written to files.
    pub samples: bool,
    /// Whether any of those programs has an image to run in.
    pub images: bool,
    /// Whether any is a service, in a container of its own.
    pub services: bool,
    /// Whether a built-in protocol runs over TCP.
    pub tcp: bool,
    /// The hosts that take part; `None` if all do.
    pub hosts: Option<BTreeSet<HostId>>,
    /// The servers and the trees' hubs. `None` if the hosts are not for trials.
    pub hubs: Option<BTreeSet<HostId>>,
}

impl Requirements {
    /// How long the hosts may live. It is generous, since each trial may run twice with a long
    /// drain. With no fixed end, it is a day.
    pub fn lifetime(&self) -> Duration {
        if self.expected_duration.is_zero() {
            Duration::from_secs(24 * 3600)
        } else {
            10 * self.expected_duration + Duration::from_secs(1800)
        }
    }

    /// What these trials need.
    pub fn of_trials(scenario: &Scenario, trials: &[Trial]) -> Self {
        let networks: BTreeMap<String, &Network> =
            trials.iter().map(|it| (it.network.label(), it.network)).collect();
        let with_programs =
            || trials.iter().filter(|trial| trial.repeat == 1 && trial.point.kind.is_programs());
        let points: BTreeMap<&str, &Point> =
            trials.iter().map(|it| (&it.point.name[..], it.point)).collect();
        Self {
            tcp: points.values().any(|point| point.options.transport() == TransportKind::Tcp),
            hubs: Some(points.values().filter_map(|point| hub(scenario, point)).collect()),
            hosts: hosts_in_use(scenario, points.into_values()),
            programs: with_programs().next().is_some(),
            expected_duration: trials
                .iter()
                .map(|it| it.expected_time() + it.longest_window() - it.scenario.duration)
                .sum(),
            longest_measurement: scenario.warmup + scenario.duration,
            images: with_programs().any(|trial| {
                trial.point.has_services() || !images(scenario, Some(trial)).is_empty()
            }),
            services: with_programs().any(|trial| trial.point.has_services()),
            ..Self::of_networks(scenario, networks.into_values())
        }
    }

    /// What a lab on this network needs.
    pub fn of_lab(scenario: &Scenario, network: &Network) -> Self {
        let services = scenario.points.iter().any(Point::has_services);
        Self {
            programs: true,
            services,
            images: services || !images(scenario, None).is_empty(),
            ..Self::of_networks(scenario, [network])
        }
    }

    /// What shaping these networks needs.
    pub fn of_networks<'a>(
        scenario: &Scenario,
        networks: impl IntoIterator<Item = &'a Network>,
    ) -> Self {
        let mut requirements = Self { ip: scenario.ip(), ..Self::default() };
        for links in networks.into_iter().map(|network| network.spec(&scenario.hosts)) {
            requirements.changes_within_bursts |=
                links.timelines().any(Timeline::changes_within_bursts);
            requirements.bandwidth_changes |= links.timelines().any(Timeline::changes_bandwidth);
            requirements.shaping |= links.any_shaped();
            requirements.gateways |= links.any_filtered();
            requirements.cross_traffic |= links.any_cross_traffic();
            requirements.mtus |= links.lowest_mtu().is_some();
            requirements.user_space |=
                links.any_filtered() || links.links().any(Link::needs_user_space);
            requirements.nested_netems |=
                links.links().any(|link| link.bottleneck.is_some() || link.dwells());
            for [uplink, downlink] in links.access.values() {
                requirements.uplinks |= uplink.is_shaped();
                requirements.downlinks |= downlink.is_shaped();
            }
            requirements.duplicates |= links.links().any(|link| !link.duplicate.is_zero());
        }
        requirements
    }
}

fn hub(scenario: &Scenario, point: &Point) -> Option<HostId> {
    point.layout(&scenario.hosts, &|_, _| Duration::ZERO).hub
}

/// The hosts that these points use, or `None` if that is all. Networks affect a layout's edges, but
/// not its hosts.
fn hosts_in_use<'a>(
    scenario: &Scenario,
    points: impl Iterator<Item = &'a Point>,
) -> Option<BTreeSet<HostId>> {
    let (mut used, count) = (BTreeSet::new(), scenario.hosts.count());
    for point in points {
        used.extend(point.layout(&scenario.hosts, &|_, _| Duration::ZERO).hosts());
        if used.len() == count {
            return None;
        }
    }
    Some(used)
}

/// Each host's image: that of its programs in this trial, or else its own.
pub(crate) fn images(scenario: &Scenario, trial: Option<&Trial>) -> BTreeMap<String, String> {
    let instances = trial.map(|trial| trial.point.instances(&scenario.hosts)).unwrap_or_default();
    let image = |(id, host): (_, &paddlebench_scenario::Host)| {
        let image = instances
            .iter()
            .find_map(|(its_host, program)| program.image.as_ref().filter(|_| *its_host == id))
            .or(host.image.as_ref())?;
        Some((host.name.clone(), image.clone()))
    };
    scenario.hosts.ids().zip(scenario.hosts.all()).filter_map(image).collect()
}
