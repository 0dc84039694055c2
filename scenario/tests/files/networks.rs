use std::time::Duration;

use paddlebench_model::{NetworkSpec, StageId};
use paddlebench_netcode::HostId;
use paddlebench_scenario::Scenario;

use crate::{assert_says, parse, refusal, with};

const MS: Duration = Duration::from_millis(1);
const H: [HostId; 3] = [HostId(0), HostId(1), HostId(2)];

/// Whatever is read has to come back the same from a results folder.
fn links(text: &str) -> NetworkSpec {
    let scenario = parse(text);
    let stored = Scenario::from_json("stored", &scenario.to_json()).unwrap();
    assert_eq!((&stored.networks, stored.to_json()), (&scenario.networks, scenario.to_json()));
    scenario.networks[0].spec(&scenario.hosts)
}

#[test]
fn regions_give_half_the_round_trip_delay_adds_and_links_override() {
    let links = links(
        "hosts: { a: { region: East US }, b: { region: westeurope }, c: { region: east-us } }
networks: { wan: { regions: azure, delay: 5ms, links: [{ from: c, to: b, delay: 7ms }, { from: b, loss: 1% }] } }
workloads: [{ protocol: probe }]",
    );
    let delays =
        [(0, 1), (1, 0), (0, 2), (2, 1)].map(|(from, to)| links.path(H[from], H[to]).delay);
    assert_eq!(delays, [MS * 93 / 2, MS * 95 / 2, 6 * MS, 7 * MS]);
}

#[test]
fn access_takes_a_preset_a_map_or_a_list_and_a_later_entry_wins() {
    for preset in ["wifi", "DSL", "4G", "satellite", "modem"] {
        assert!(
            links(&with(&format!("access: {preset}"), "protocol: probe")).route(H[0], H[1]).delay()
                > 5 * MS
        );
    }
    let by_host =
        links(&with("delay: 1ms, access: { h2: { preset: dsl, down: 2Mbit } }", "protocol: probe"));
    let listed = links(&with(
        "delay: 1ms, access: [{ hosts: h2, preset: dsl }, { hosts: h2, down: 2Mbit }]",
        "protocol: probe",
    ));
    let route = by_host.route(H[0], H[1]);
    assert_eq!((route, route.delay()), (listed.route(H[0], H[1]), 11 * MS));
    assert_eq!(route.downlink.bottleneck.unwrap().bandwidth.bits_per_second(), 2_000_000);
}

#[test]
fn events_overlap_end_and_heal() {
    let schedule = "delay: 10ms, loss: { rate: 5%, burst: 4 }, schedule: [
      { at: 1s, for: 3s, spike: 100ms }, { at: 2s, partition: [h1] }, { at: 3s, heal: true }, { at: 4s, outage: h3 } ]";
    let links = links(&with(schedule, "protocol: probe"));
    let schedule = |from: usize, to: usize| -> Vec<_> {
        let steps = links.stage(StageId::Path(H[from], H[to])).schedule.iter();
        steps
            .map(|(at, link)| (at.as_secs(), link.delay.as_millis(), link.loss.fraction()))
            .collect()
    };
    assert_eq!(schedule(1, 0), [(1, 110, 0.05), (2, 110, 1.0), (3, 10, 0.05)]);
    assert_eq!(schedule(1, 2), [(1, 110, 0.05), (3, 10, 0.05), (4, 10, 1.0)]);
}

#[test]
fn what_no_link_or_program_can_be_is_refused_with_a_help() {
    for (network, said) in [
        ("loss: { rate: 80%, burst: 2 }", "from 4"),
        ("loss: { burst: 2 }", "`rate` is missing"),
        ("delay: 9ms, jitter: 1ms, distribution: paretto", "`pareto`"),
        ("reorder: 5%", "jitter"),
        ("access: 5g", "`4g`"),
        ("access: { h4: dsl }", "unknown host"),
        ("access: { jitter: 1ms }", "access link"),
        ("regions: azure", "h1 has no region"),
        ("trace: gone.csv", "no file"),
        ("schedule: [{ at: 1s }]", "exactly one thing"),
        ("schedule: [{ at: 1s, partition: [[h1], [h1, h2]] }]", "two sides"),
        ("delay: 9ms, jitter: 5ms, schedule: [{ at: 1s, delay: 1ms }]", "at 1s, a jitter"),
    ] {
        assert_says(&refusal(with(network, "protocol: probe")), &["s.yaml:3:", said]);
    }
    for (workload, said) in [
        ("", "`command` is missing"),
        ("command: a | b", "sh, -c"),
        ("command: a, transport: udp", "unknown key"),
        ("command: a, files: [gone]", "no file or folder"),
        ("command: a, roles: { x: {}, y: {} }", "remaining hosts"),
        ("command: a, roles: { x: { hosts: [h1, h2, h3] }, y: {} }", "no host is left"),
    ] {
        assert_says(
            &refusal(with("", &format!("protocol: command, {workload}"))),
            &["s.yaml:5:", said],
        );
    }
}

#[test]
fn a_network_needs_a_shaper_just_if_one_of_its_directions_does() {
    for network in ["", "reorder: true", "schedule: [{ at: 1s, reorder: true }]", "delay: 1ms"] {
        let scenario = crate::parse(crate::with(network, "protocol: probe"));
        let (links, hosts) =
            (scenario.networks[0].spec(&scenario.hosts), Vec::from_iter(scenario.hosts.ids()));
        assert_eq!(
            links.any_shaped(),
            links.needs_shaper(StageId::Path(hosts[0], hosts[1])),
            "{network}"
        );
    }
}

#[test]
fn ecn_needs_codel() {
    let text = crate::with("bandwidth: 1Mbit, aqm: none, ecn: true", "protocol: probe");
    crate::assert_says(&crate::refusal(text), &["`ecn` has no effect without `aqm: codel`"]);
}
