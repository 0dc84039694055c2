use std::collections::BTreeMap;

use paddlebench_scenario::Scenario;
use proptest::prelude::*;

use crate::{assert_says, parse, refusal, seeded};

fn crowd(network: &str, bots: &str) -> String {
    format!(
        "hosts: [hub]
networks:
  players: {{ {network} }}
workloads:
  protocol: command
  command: x
  roles:
    server: {{ hosts: hub, ready: {{ udp: 1 }} }}
    bots: {{ after: server, {bots} }}"
    )
}

#[test]
fn a_crowd_is_swept_named_by_its_role_and_stored() {
    let network = "access: [{ hosts: bots, mix: { wifi: 50%, 4g: 50% } }],
    links: [{ from: bots, to: server, delay: 7ms }], schedule: [{ at: 1s, outage: bots, for: 1s }]";
    let scenario = parse(crowd(network, "count: [2, 5], join: 3s"));
    let names = |point: usize| {
        let instances = scenario.points[point].instances(&scenario.hosts);
        Vec::from_iter(instances.iter().map(|(host, _)| scenario.hosts.name(*host))).join(" ")
    };
    assert_eq!(
        [names(0), names(1)],
        ["hub bots-1 bots-2", "hub bots-1 bots-2 bots-3 bots-4 bots-5"]
    );
    let links = (1..=5).map(|it| format!("{{ from: bots-{it}, to: hub, delay: 7ms }}"));
    let by_hand = format!("access: {{ bots-1: wifi, bots-2: 4g, bots-3: wifi, bots-4: 4g, bots-5: wifi }},
    links: [{}], schedule: [{{ at: 1s, outage: [bots-1, bots-2, bots-3, bots-4, bots-5], for: 1s }}]", Vec::from_iter(links).join(", "));
    let spelt_out = parse(crowd(&by_hand, "count: 5"));
    let spec = |it: &Scenario| it.networks[0].spec(&it.hosts);
    assert_eq!(spec(&scenario).first_difference(&spec(&spelt_out)), None);

    let stored = Scenario::from_json("run.json", &scenario.to_json()).unwrap();
    assert_eq!((stored.to_json(), &stored.networks), (scenario.to_json(), &scenario.networks));
    assert_eq!(stored.points[1].programs(), scenario.points[1].programs());
}

#[test]
fn mistakes_in_a_crowd_are_named() {
    for (network, bots, says) in [
        ("", "count: 0", "s.yaml:9:"),
        ("", "count: 2, hosts: hub", "`count`"),
        ("", "count: 2, join: soon", "`soon`"),
        ("access: [{ hosts: bots, mix: { wifi: 50%, 4g: 30% } }]", "count: 2", "add up to 80%"),
        ("access: [{ hosts: bots, mix: { wify: 100% } }]", "count: 2", "`wifi`"),
        ("access: [{ hosts: bot, mix: { wifi: 100% } }]", "count: 2", "`bots`"),
        ("access: [{ preset: dsl, mix: { wifi: 100% } }]", "count: 2", "remove `preset` or `mix`"),
    ] {
        assert_says(&refusal(crowd(network, bots)), &[says]);
    }
}

#[test]
fn no_link_or_event_goes_to_a_host_that_has_no_bot() {
    assert_says(
        &refusal(crowd("", "count: 2").replace("[hub]", "[hub, bots]")),
        &["names both a host and a role"],
    );
    let scenario = parse(crowd("schedule: [{ at: 1s, outage: bots-3 }]", "count: [2, 3]"));
    let checks = scenario.trials(&Default::default()).into_iter().map(|it| it.check().is_ok());
    assert_eq!(Vec::from_iter(checks), [false, true]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn every_count_gets_the_shares_of_a_mix(wifi in 0..=60u32, dsl in 0..=40u32, most in 1..60usize) {
        let shares = [("wifi", wifi), ("dsl", dsl), ("4g", 100 - wifi - dsl)];
        let mix = shares.map(|(preset, percent)| format!("{preset}: {percent}%")).join(", ");
        let scenario = parse(crowd(&format!("access: [{{ hosts: bots, mix: {{ {mix} }} }}]"), &format!("count: {most}")));
        let (presets, mut dealt) = (scenario.networks[0].presets(&scenario.hosts), BTreeMap::new());
        prop_assert_eq!(presets.len(), most);
        for (count, preset) in (1..).zip(presets.values()) {
            *dealt.entry(&preset[..]).or_insert(0.0) += 1.0;
            for (preset, percent) in shares {
                let due = f64::from(percent * count) / 100.0;
                prop_assert!((dealt.get(preset).unwrap_or(&0.0) - due).abs() < 1.0, "{count}: {dealt:?}");
            }
        }
    }
}
