//! A rough estimate of the cores that a trial needs if all its hosts are on one machine.

use paddlebench_netcode::TransportKind;
use paddlebench_scenario::Trial;

/// Seconds of CPU time, as measured on `netns`: for a packet that is sent alone, for one between a server
/// and a client that keep a connection, for one that carries aggregated messages, and for a delivery with
/// and without a receive queue.
const PACKET: f64 = 25e-6;
const CONNECTED_PACKET: f64 = 65e-6;
const AGGREGATED_PACKET: f64 = 10e-6;
const QUEUED_DELIVERY: f64 = 3e-6;
const DELIVERY: f64 = 0.08e-6;
/// For a tick of the smallest bot, with a packet each way.
const BOT_TICK: f64 = 240e-6;
/// Above this share of the cores, ticks are late.
const USABLE: f64 = 0.8;
/// Bots have no priority, so they wait for cores sooner.
const USABLE_BY_BOTS: f64 = 0.4;

/// Names the heaviest of the trials if this machine is unlikely to carry it.
pub(super) fn warning(trials: &[Trial], cores: usize) -> Option<String> {
    let (needed, trial) = trials
        .iter()
        .filter(|it| it.repeat == 1)
        .map(|it| (cores_needed(it), it))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    (needed > cores as f64).then(|| format!(
        "{} needs about {} cores, and this machine has {cores}, so here its trials are likely to be invalid. \
         Use fewer hosts{}.", trial.point.label, needed.ceil(),
if trial.point.kind.is_programs() { " or more machines" } else { ", a lower `tick_rate`, more machines, or `--backend sim`" }
    ))
}

fn cores_needed(trial: &Trial) -> f64 {
    let (options, hertz) = (&trial.point.options, trial.tick_rate().hertz());
    if trial.point.kind.is_programs() {
        let instances = trial.point.instances(&trial.scenario.hosts);
        let bots = instances.iter().filter(|(_, program)| trial.point.is_bots(program)).count();
        return BOT_TICK * bots as f64 * hertz / USABLE_BY_BOTS;
    }
    let packet = if options.transport() == TransportKind::Udp { PACKET } else { CONNECTED_PACKET };
    let players = options.count("players") as f64;
    let deliveries = players * (players - 1.0) * hertz;
    let hold = options.time("aggregate").as_secs_f64();
    let packets = match options.rate("snapshot_rate") {
        Some(snapshots) => packet * players * (hertz + snapshots.hertz()),
        None if hold > 0.0 => (AGGREGATED_PACKET * 2.0 * players / hold).min(PACKET * deliveries),
        None => PACKET * deliveries,
    };
    let delivery = if trial.point.kind.has_receive_queue() { QUEUED_DELIVERY } else { DELIVERY };
    (packets + delivery * deliveries) / USABLE
}

#[test]
fn it_warns_of_what_two_cores_were_seen_not_to_carry() {
    for (hosts, workload, warns) in [
        (385, "protocol: client-server, transport: udp", false),
        (449, "protocol: client-server, transport: udp", true),
        (193, "protocol: client-server, transport: quic", false),
        (257, "protocol: client-server, transport: quic", true),
        (
            1,
            "protocol: command, roles: { server: { hosts: h1, command: a }, bots: { count: 48, after: server, command: b } }",
            false,
        ),
        (
            1,
            "protocol: command, roles: { server: { hosts: h1, command: a }, bots: { count: 64, after: server, command: b } }",
            true,
        ),
        (48, "protocol: arrow, aggregate: 1ms", false),
        (64, "protocol: arrow, aggregate: 1ms", true),
        (24, "protocol: arrow", false),
        (48, "protocol: arrow", true),
    ] {
        let text =
            format!("hosts: {hosts}\nnetworks: {{ n: {{}} }}\nworkloads: [{{ {workload} }}]");
        let scenario = paddlebench_scenario::Scenario::from_yaml(&text).expect("it is valid");
        assert_eq!(warning(&scenario.trials(&Default::default()), 2).is_some(), warns, "{text}");
    }
}
