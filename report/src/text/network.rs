//! Links, routers and networks as phrases.

use paddlebench_model::{Aqm, Gateway, Jitter, Link, NatSettings, Probability, StageId, Unit};
use paddlebench_results::{Difference, Setting};
use paddlebench_scenario::{Coordinates, Hosts, Network, Scenario, SweepKey, units};

/// Each key under `networks` with a phrase for it. A grid's names its swept values.
pub fn describe_networks(scenario: &Scenario) -> Vec<(&str, String)> {
    let describe = |name| {
        let grid = Vec::from_iter(scenario.networks.iter().filter(|network| network.name == name));
        if grid[0].coordinates.is_empty() {
            return (name, describe_network(grid[0], &scenario.hosts));
        }
        let axes = swept_values(grid.iter().map(|network| &network.coordinates));
        (name, format!("{} networks, with {}", grid.len(), axes.join("; ")))
    };
    scenario.network_names().into_iter().map(describe).collect()
}

/// A phrase for each swept key, such as `rtt 20ms, 80ms`.
pub fn swept_values<'a>(grid: impl Iterator<Item = &'a Coordinates>) -> Vec<String> {
    const LISTED: usize = 8;
    let mut axes: Vec<(SweepKey, Vec<&str>)> = Vec::new();
    let mut seen = std::collections::BTreeSet::new();
    for (key, value) in grid.flat_map(Coordinates::iter).filter(|it| seen.insert(*it)) {
        match axes.iter_mut().find(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => axes.push((key, vec![value])),
        }
    }
    let phrase = |(key, values): (SweepKey, Vec<&str>)| {
        if values.len() <= LISTED {
            return format!("{} {}", key.short_name(), values.join(", "));
        }
        let mut values =
            Vec::from_iter(values.into_iter().map(|it| (key.parse(it).unwrap_or_default(), it)));
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (least, most) = (values[0].1, values[values.len() - 1].1);
        format!("{} {least} to {most} ({} values)", key.short_name(), values.len())
    };
    axes.into_iter().map(phrase).collect()
}

/// A link's settings as a phrase, such as "40ms one way, loss 1%".
pub fn describe_link(link: &Link) -> String {
    let Link {
        delay,
        jitter,
        distribution,
        dwell,
        reorder,
        loss,
        burst,
        duplicate,
        bottleneck,
        follows_slots,
        aqm,
        mtu,
        corrupt,
    } = *link;
    let share = |share: Probability| (!share.is_zero()).then(|| units::show_probability(share));
    let rounded = |time| units::decimal(units::millis(time), 2) + "ms";
    let (show, shape): (&dyn Fn(_) -> String, _) = match distribution {
        Jitter::Normal => (&units::show_time, String::new()),
        Jitter::Percentiles(_) => {
            (&rounded, format!(" (percentiles, from {})", rounded(link.shortest_delay())))
        }
        named => (&units::show_time, format!(" ({})", named.name())),
    };
    let bursts =
        burst.map(|burst| format!(" in bursts of {}", burst.packets())).unwrap_or_default();
    let parts = [
        (!delay.is_zero()).then(|| format!("{} one way", show(delay))),
        (!jitter.is_zero()).then(|| format!("jitter {}{shape}", show(jitter))),
        link.dwells().then(|| format!("drawn every {}", units::show_time(dwell))),
        (reorder && !jitter.is_zero()).then(|| "reordering".to_owned()),
        share(loss).map(|loss| format!("loss {loss}{bursts}")),
        share(duplicate).map(|share| format!("{share} duplicated")),
        bottleneck.map(|it| {
            let slots = if follows_slots { " in a trace's slots" } else { "" };
            format!("{}{slots} (queue {})", units::show_bitrate(it.bandwidth), it.queue)
        }),
        (aqm != Aqm::None)
            .then(|| if aqm == Aqm::CodelWithEcn { "CoDel with ECN" } else { "CoDel" }.to_owned()),
        mtu.map(|mtu| {
            format!("MTU {}{}", mtu.bytes, if mtu.is_blackhole { " (black hole)" } else { "" })
        }),
        share(corrupt).map(|share| format!("{share} corrupted")),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "unshaped".to_owned() } else { parts.join(", ") }
}

/// Each thing that a host's router does, as a phrase.
pub fn describe_gateway(
    Gateway { nat, rebinds, blocks_udp, cross_traffic }: &Gateway,
) -> Vec<String> {
    let nat = nat.as_ref().map(|NatSettings { name, kind, timeout, tcp_timeout, hairpin }| {
        let name = name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        let hairpin = if *hairpin { ", hairpinning" } else { "" };
        let rebinds = String::from_iter(
            rebinds.iter().map(|at| format!(", rebind at {}", units::show_time(*at))),
        );
        format!(
            "{} NAT{name} (timeout {}, {} for TCP{hairpin}{rebinds})",
            <&str>::from(kind),
            units::show_time(*timeout),
            units::show_time(*tcp_timeout)
        )
    });
    let transfers = cross_traffic.ways().iter().map(|way| format!("a bulk {}load", way.name()));
    nat.into_iter().chain(blocks_udp.then(|| "UDP blocked".to_owned())).chain(transfers).collect()
}

/// A clause on how the run called `name` was set up otherwise.
pub(crate) fn describe_difference(name: &str, difference: &Difference) -> String {
    let contrast = |[ours, theirs]: [String; 2]| format!("{theirs}, not {ours}");
    let what = match difference {
        Difference::Setting(setting, values) => {
            let setting = match setting {
                Setting::Backend => "back end",
                Setting::Shaper => "shaper",
                Setting::Hosts => "number of hosts",
                Setting::TickRate => "tick rate",
                Setting::Duration => "duration",
                Setting::Machines => "kind of machine",
                Setting::Ip => "`ip`",
                Setting::Repeats => "number of repeats",
                Setting::Players => "number of players",
            };
            format!("another {setting}: {}", contrast(values.clone()))
        }
        Difference::Seed { seeds, unpairs } => {
            let effect = if *unpairs { ". Repeats are therefore not paired" } else { "" };
            format!("another seed: {}{effect}", contrast(seeds.map(|seed| seed.to_string())))
        }
        Difference::Stage { network, id, hosts, links } => {
            let place = match id {
                StageId::Path(..) => "from",
                StageId::Up(_) => "the uplink of",
                StageId::Down(_) => "the downlink of",
            };
            let how = match links.each_ref().map(describe_link) {
                [ours, theirs] if ours == theirs => {
                    "in its changes over time or its finer settings".to_owned()
                }
                both => contrast(both),
            };
            format!("other links on {network}: {place} {}, {how}", hosts.join(" to "))
        }
        Difference::Gateway { network, host, gateways } => {
            let phrase = |gateway| {
                Some(describe_gateway(gateway).join(" and "))
                    .filter(|it| !it.is_empty())
                    .unwrap_or("a plain link".to_owned())
            };
            format!(
                "other access on {network}: for {host}, {}",
                contrast(gateways.each_ref().map(phrase))
            )
        }
        Difference::RealPath { hosts: [from, to], delays_ms } => {
            let delays = delays_ms.map(|ms| super::figure(Some(ms), Unit::Millis));
            format!("another real path from {from} to {to}: {}", contrast(delays))
        }
        Difference::Faults(network) => format!("other faults in the schedule of {network}"),
        Difference::Workloads => "other workloads or commands".to_owned(),
    };
    format!("{name} has {what}")
}

/// A network's default link and further features as a phrase.
pub fn describe_network(network: &Network, hosts: &Hosts) -> String {
    let access =
        describe_access(network, hosts).map(|phrase| format!("; {phrase}")).unwrap_or_default();
    let paths = match (network.default_link(), network.features().join(", ")) {
        (link, features) if features.is_empty() => describe_link(&link),
        (link, features) if link.is_shaped() => {
            format!("{}, with {features}", describe_link(&link))
        }
        (_, features) => features,
    };
    paths + &access
}

/// The access links of the first hosts that differ, or `None` if no host has any.
fn describe_access(network: &Network, hosts: &Hosts) -> Option<String> {
    const LISTED: usize = 3;
    let spec = network.spec(hosts);
    let mut groups: Vec<([Link; 2], Vec<&str>)> = Vec::new();
    for host in hosts.ids() {
        let links = spec.access[host].each_ref().map(|it| it.first);
        match groups.iter_mut().find(|(known, _)| *known == links) {
            Some((_, names)) => names.push(hosts.name(host)),
            None if links.iter().any(Link::is_shaped) => {
                groups.push((links, vec![hosts.name(host)]))
            }
            None => {}
        }
    }
    let phrase = |([up, down], names): &([Link; 2], Vec<&str>)| {
        let names =
            if names.len() > LISTED { format!("{} hosts", names.len()) } else { names.join(", ") };
        let [up, down] = [up, down].map(describe_link);
        if up == down { format!("{names}: {up}") } else { format!("{names}: up {up}; down {down}") }
    };
    (!groups.is_empty()).then(|| Vec::from_iter(groups.iter().take(LISTED).map(phrase)).join("; "))
}
