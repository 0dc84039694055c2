use paddlebench_scenario::{Scenario, Selector};

use crate::{assert_says, parse, refusal, with};

const PROBE: &str = "protocol: probe";

fn labels(network: &str) -> Vec<String> {
    parse(with(network, PROBE)).networks.iter().map(|network| network.label()).collect()
}

fn selected(scenario: &Scenario, condition: &str) -> usize {
    scenario.trials(&Selector::parse(&[condition.to_owned()], scenario).unwrap()).len()
}

#[test]
fn each_network_of_a_grid_equals_the_one_written_out() {
    let grid = parse(with("rtt: [20ms, 0.08s], loss: { from: 0%, to: 0.3%, step: 0.1% }", PROBE));
    let mut networks = grid.networks.iter();
    for rtt in ["20ms", "80ms"] {
        for loss in ["0%", "0.1%", "0.2%", "0.3%"] {
            let network = networks.next().unwrap();
            assert_eq!(network.label(), format!("wan rtt={rtt} loss={loss}"));
            let single = parse(with(&format!("rtt: {rtt}, loss: {loss}"), PROBE));
            let mut stored = grid.to_json()["networks"][network.label()].take();
            stored.as_object_mut().unwrap().remove("swept");
            assert_eq!(stored, single.to_json()["networks"]["wan"]);
        }
    }
    assert!(networks.next().is_none());
}

#[test]
fn a_setting_can_be_swept_wherever_it_stands() {
    assert_eq!(labels("access: [wifi, 4g]"), ["wan access=wifi", "wan access=4g"]);
    assert_eq!(labels("access: { h2: [wifi, 4g] }")[1], "wan access_h2=4g");
    assert_eq!(labels("loss: { rate: 1%, burst: [2, 8] }")[1], "wan loss_burst=8");
    assert_eq!(
        labels("links: [{ between: [h1, h2], delay: [1ms, 9ms] }]")[1],
        "wan links_1_delay=9ms"
    );
    assert_eq!(labels("rtt: { from: 30ms, to: 5ms, step: 10ms }").len(), 3);
}

#[test]
fn every_swept_value_selects_and_survives_being_stored() {
    let workload = "protocol: command, command: 'srv ${batch}', params: { batch: [1, 8] }, env: { MODE: [a, b, c] }";
    let scenario =
        parse(with("rtt: [20ms, 80ms], loss: [0%, 1%]", workload) + "tick_rate: [30Hz, 60Hz]");
    let stored = parse(scenario.to_json().to_string());
    assert_eq!(stored.to_json(), scenario.to_json());
    for (condition, trials) in [
        ("network=wan", 48),
        ("rtt=80ms", 24),
        ("net_rtt=0.08s", 24),
        ("net_rtt_ms=80", 24),
        ("net_loss=1%", 24),
        ("param_batch=8", 24),
        ("env_MODE=b", 16),
        ("tick_rate=30Hz", 24),
    ] {
        assert_eq!(
            [&scenario, &stored].map(|it| selected(it, condition)),
            [trials; 2],
            "{condition}"
        );
    }
}

#[test]
fn a_bad_sweep_is_refused_with_its_line() {
    for (network, cause) in [
        ("rtt: []", "has no value"),
        ("rtt: [20ms, 0.02s]", "twice"),
        ("rtt: [20ms, 80]", "80"),
        ("rtt: { from: 0ms, to: 1s }", "step"),
        ("rtt: { from: 0ms, to: 1s, step: 0ms }", "step"),
        ("rtt: { from: 0ms, to: 1s, stop: 1ms }", "stop"),
        ("rtt: { from: 0ms, to: 1s, step: 1ms }, loss: { from: 0%, to: 99%, step: 1% }", "limit"),
    ] {
        assert_says(&refusal(with(network, PROBE)), &["s.yaml:3", cause]);
    }
}
