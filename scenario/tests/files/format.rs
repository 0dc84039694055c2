use std::time::Duration;

use paddlebench_netcode::HostId;
use paddlebench_scenario::{Scenario, Selector};

use crate::{assert_says, parse, with};

pub(crate) const EXAMPLE: &str = "\
version: 1
name: example
hosts: 5
networks:
  lan: { delay: 0.2ms }
  bare: {}
  wan:
    delay: 40ms
    jitter: 4ms
    loss: 1%
    bandwidth: 20Mbit
    links:
      - { between: [h1, h4], rtt: 160ms }
      - { from: h2, to: h1, loss: 5% }
      - { from: h4, loss: 2% }
workloads:
  - protocol: arrow
    name: ordered
    transport: [quic, tcp]
    flush_timeout: [50ms, 150ms]
    tree: line
  - protocol: client-server
    players: [2, 4]
repeats: 2
";

#[test]
fn a_later_exception_wins_key_by_key_and_only_in_its_direction() {
    let scenario = parse(EXAMPLE);
    let links = scenario.networks[2].spec(&scenario.hosts);
    let link = |from: u16, to: u16| {
        let link = links.path(HostId(from - 1), HostId(to - 1));
        (link.delay.as_millis(), link.jitter.as_millis(), link.loss.fraction())
    };
    assert_eq!([link(1, 4), link(4, 1)], [(80, 4, 0.01), (80, 4, 0.02)]);
    assert_eq!([link(1, 2), link(2, 1)], [(40, 4, 0.01), (40, 4, 0.05)]);
    assert!(!scenario.networks[1].default_link().is_shaped());
}

#[test]
fn sweeps_multiply_and_repeats_are_outermost() {
    let scenario = parse(EXAMPLE);
    let trials = scenario.trials(&Selector::default());
    assert_eq!(trials.len(), 3 * 6 * 2);
    assert!(trials.is_sorted_by_key(|trial| trial.repeat));
    assert_eq!(trials[0].point.name, "ordered/quic flush_timeout=50ms tree=line");
    assert_eq!(trials[3].point.label, "ordered/quic flush_timeout=150ms");
}

#[test]
fn a_point_has_one_name_however_it_was_reached() {
    let swept = parse(with("", "protocol: arrow, flush_timeout: [0.05s, 150ms], flush: all"));
    assert_eq!(
        swept.points[0].name,
        parse(with("", "protocol: arrow, flush_timeout: 50ms")).points[0].name
    );
    assert_eq!(swept.points[1].name, parse(with("", "protocol: arrow")).points[0].name);
}

#[test]
fn phases_depend_on_the_seed_and_the_repeat_alone() {
    let scenario = parse(EXAMPLE);
    let trials = scenario.trials(&Selector::default());
    assert!(trials.iter().any(|it| it.repeat == 2));
    for trial in &trials {
        let same = trial.phase(HostId(1)) == trials[0].phase(HostId(1));
        assert_eq!(same, trial.repeat == 1);
        assert!(trial.phase(HostId(1)) < Duration::from_secs(1) / 60);
    }
}

#[test]
fn edges_are_one_tree_and_a_list_of_trees_is_a_sweep() {
    let count = |tree| parse(with("", &format!("protocol: arrow, tree: {tree}"))).points.len();
    assert_eq!(count("[[h1, h2], [h1, h3]]"), 1);
    assert_eq!(count("[line, star, [[h3, h2], [h3, h1]]]"), 3);
}

#[test]
fn congestion_sweeps_only_the_quic_points() {
    let scenario =
        parse(with("", "protocol: probe, transport: [quic, tcp], congestion: [cubic, bbr]"));
    let names: Vec<&str> = scenario.points.iter().map(|point| point.name.as_str()).collect();
    assert_eq!(names, ["probe/quic", "probe/quic congestion=bbr", "probe/tcp"]);
}

#[test]
fn a_selector_compares_values_not_spellings() {
    let scenario = parse(EXAMPLE);
    let select = |conditions: &[&str]| {
        let conditions: Vec<String> = conditions.iter().map(|&text| text.into()).collect();
        Selector::parse(&conditions, &scenario).map(|only| scenario.trials(&only).len())
    };
    assert_eq!(select(&["Flush-Timeout=0.05s", "network=lan", "network=wan"]), Ok(8));
    assert_says(&select(&["network=wam"]).unwrap_err().to_string(), &["`wam`", "`wan`"]);
    assert!(select(&["players=2", "transport=tcp"]).is_err());
}

#[test]
fn the_resolved_form_reads_back_as_the_same_scenario() {
    let scenario = parse(EXAMPLE);
    let again = Scenario::from_json("run.json", &scenario.to_json()).unwrap();
    // The folder is stored only where programs need it.
    let shown = |it: &Scenario| format!("{it:?}").split(" directory: ").next().unwrap().to_owned();
    assert_eq!(shown(&again), shown(&scenario));
    assert_eq!(parse(scenario.to_json().to_string()).to_json(), scenario.to_json());
}
