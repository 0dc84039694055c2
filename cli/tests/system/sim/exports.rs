//! The files for Bencher and github-action-benchmark, key by key as their manuals give them.

use serde_json::json;

use super::RUN;
use crate::rig::TestDir;

const SCENARIO: &str = "name: game
hosts: 2
networks: { wan: { delay: 40ms, jitter: 4ms }, cut: { delay: 1ms, loss: 100% } }
workloads: [{ protocol: probe, transport: udp }]
duration: 1s
repeats: 3";

#[test]
fn exports_hold_the_runs_values_and_name_those_that_are_missing() {
    let dir = TestDir::new(&[SCENARIO]);
    dir.run(&format!("{RUN} --bencher bmf.json --github-benchmark gh.json"))
        .assert_exit_code(1)
        .assert_output_contains("gh.json: latency_p50 of probe/udp on cut is not exported");
    let median = dir.rows("out/comparison.csv")[0].number("latency_p50_ms");
    let medians = Vec::from_iter(
        dir.trials("out").iter().step_by(2).map(|trial| trial.number("latency_p50_ms")),
    );
    let mean = medians.iter().sum::<f64>() / 3.0;
    let variance = medians.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 2.0;
    let radius = 4.303 * (variance / 3.0).sqrt();

    let bmf = dir.json("bmf.json");
    let measure = bmf["game: probe/udp on wan"]["latency-p50-ms"].as_object().unwrap();
    assert_eq!(measure.len(), 3);
    for (key, expected) in
        [("value", median), ("lower_value", median - radius), ("upper_value", median + radius)]
    {
        assert!((measure[key].as_f64().unwrap() - expected).abs() < 0.005, "{measure:?}");
    }
    let of_cut = bmf["game: probe/udp on cut"].as_object().unwrap();
    assert!(of_cut.keys().all(|measure| !measure.contains("-ms")), "{of_cut:?}");

    dir.run("report out --bencher one.json --bmf-version 1").assert_exit_code(0);
    let name = "game: probe/udp on wan";
    assert_eq!(dir.json("one.json")[name], json!([{ "measures": bmf[name] }]));

    let entry = &dir.json("gh.json")[0];
    let range: f64 = entry["range"].as_str().unwrap().trim_start_matches("± ").parse().unwrap();
    assert!((range - radius).abs() < 0.005);
    let expected = json!({
        "name": "game: probe/udp on wan: latency_p50",
        "unit": "ms",
        "value": measure["value"],
        "range": entry["range"],
        "extra": "valid repeats: 3",
    });
    assert_eq!(entry, &expected);
}
