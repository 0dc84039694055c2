//! What `plan --json` prints.

use std::io::{self, Write};
use std::time::Duration;

use paddlebench_model::{Aqm, Gateway, Link, NatSettings, NetworkSpec, StageId, Timeline};
use paddlebench_netcode::HostId;
use paddlebench_scenario::{Hosts, Network, Scenario, Trial, units};
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

#[derive(Serialize)]
struct Plan<'a> {
    recommended: Value,
    scenario: Value,
    expected_seconds: f64,
    trials: Vec<Value>,
    /// A thousand hosts have a million links, so each is computed as it is written.
    #[serde(serialize_with = "all_links")]
    links: &'a Scenario,
    access: Vec<Value>,
}

pub(super) fn write(out: &mut dyn Write, scenario: &Scenario, trials: &[Trial]) -> io::Result<()> {
    let advice = scenario.advice(trials);
    let plan = Plan {
        recommended: json!({ "duration_seconds": advice.duration.as_secs(), "repeats": advice.repeats }),
        scenario: scenario.without_secrets().to_json(),
        expected_seconds: trials.iter().map(Trial::expected_time).sum::<Duration>().as_secs_f64(),
        trials: trials.iter().map(trial).collect(),
        links: scenario,
        access: scenario
            .networks
            .iter()
            .flat_map(|network| access(network, &scenario.hosts))
            .collect(),
    };
    Ok(serde_json::to_writer_pretty(out, &plan)?)
}

fn trial(trial: &Trial) -> Value {
    let swept = trial.network.coordinates.iter().chain(trial.point.coordinates.iter());
    let swept = swept
        .map(|(key, text)| (key.column(), key.parse(text).map_or(json!(text), |it| json!(it))));
    json!({
        "trial": trial.number,
        "point": trial.point.name,
        "workload": trial.point.workload,
        "network": trial.network.name,
        "network_point": trial.network.label(),
        "swept": swept.collect::<Value>(),
        "protocol": trial.point.kind.name(),
        "transport": trial.point.option("transport", &trial.scenario.hosts),
        "repeat": trial.repeat,
    })
}

fn all_links<S: Serializer>(scenario: &&Scenario, serializer: S) -> Result<S::Ok, S::Error> {
    let (hosts, mut list) = (&scenario.hosts, serializer.serialize_seq(None)?);
    for network in &scenario.networks {
        let links = network.spec(hosts);
        for (from, to) in hosts.directions() {
            list.serialize_element(&path(&network.label(), hosts, &links, from, to))?;
        }
    }
    list.end()
}

fn path(network: &str, hosts: &Hosts, spec: &NetworkSpec, from: HostId, to: HostId) -> Value {
    let access_delay = spec.route(from, to).delay() - spec.path(from, to).delay;
    let place = [
        ("network", json!(network)),
        ("from", json!(hosts.name(from))),
        ("to", json!(hosts.name(to))),
        ("ip", json!(<&str>::from(spec.ip))),
        ("access_delay_ms", json!(units::millis(access_delay))),
    ];
    place.into_iter().chain(settings(spec.stage(StageId::Path(from, to)))).collect()
}

/// The hosts whose access links or router do anything.
fn access(network: &Network, hosts: &Hosts) -> Vec<Value> {
    let spec = network.spec(hosts);
    let of_host = |host: HostId| {
        let ([up, down], gateway) = (&spec.access[host], spec.gateway(host));
        let Gateway { nat, rebinds, blocks_udp, cross_traffic } = gateway;
        let nat = nat.as_ref().map(|NatSettings { name, kind, timeout, tcp_timeout, hairpin }| {
            json!({
                "name": name,
                "kind": <&str>::from(kind),
                "timeout_ms": units::millis(*timeout),
                "tcp_timeout_ms": units::millis(*tcp_timeout),
                "hairpin": hairpin,
                "rebinds_ms": Vec::from_iter(rebinds.iter().copied().map(units::millis)),
            })
        });
        (up.is_shaped() || down.is_shaped() || *gateway != Gateway::default()).then(|| {
            json!({
                "network": network.label(),
                "host": hosts.name(host),
                "up": Value::from_iter(settings(up)),
                "down": Value::from_iter(settings(down)),
                "nat": nat,
                "blocks_udp": blocks_udp,
                "cross_traffic": <&str>::from(cross_traffic),
            })
        })
    };
    hosts.ids().filter_map(of_host).collect()
}

fn settings(
    Timeline { first, schedule }: &Timeline,
) -> impl Iterator<Item = (&'static str, Value)> + use<> {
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
    } = *first;
    [
        ("delay_ms", json!(units::millis(delay))),
        ("jitter_ms", json!(units::millis(jitter))),
        ("distribution", json!(distribution.name())),
        ("dwell_ms", json!(units::millis(dwell))),
        ("reorder", json!(reorder)),
        ("loss", json!(loss.fraction())),
        ("loss_burst", json!(burst.map(|burst| burst.packets()))),
        ("duplicate", json!(duplicate.fraction())),
        ("corrupt", json!(corrupt.fraction())),
        ("bandwidth_kbps", json!(bottleneck.map(|it| it.bandwidth.bits_per_second() as f64 / 1e3))),
        ("queue", json!(bottleneck.map(|it| it.queue))),
        ("slots", json!(follows_slots)),
        ("aqm", json!(if aqm == Aqm::None { "none" } else { "codel" })),
        ("ecn", json!(aqm == Aqm::CodelWithEcn)),
        ("mtu", json!(mtu.map(|mtu| mtu.bytes))),
        ("mtu_blackhole", json!(mtu.is_some_and(|mtu| mtu.is_blackhole))),
        ("changes", json!(schedule.len())),
    ]
    .into_iter()
}
