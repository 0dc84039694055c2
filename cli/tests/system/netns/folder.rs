use crate::rig::TestDir;

const LATENCY: &str = "expected delivered undelivered latency_min_ms latency_mean_ms latency_p50_ms \
                       latency_p90_ms latency_p99_ms latency_p999_ms latency_max_ms";
const METRICS: &str = "worst_player_p99_ms self_latency_p50_ms self_latency_p99_ms round_trip_p50_ms \
                       round_trip_p99_ms max_gap_ms order_error discarded reordered disagreement \
                       packets_lost tick_late_mean_ms tick_late_p99_ms clock_error_ms up_kbps down_kbps";

#[test]
#[ignore = "needs network namespaces"]
fn the_default_scenario_prints_the_comparison_and_writes_every_file_and_column() {
    let lan_vs_wan = include_str!("../../../../topologies/lan-vs-wan.yaml");
    let dir = TestDir::new(&[lan_vs_wan, crate::rig::WIDE_LIMITS]);
    let outcome =
        dir.run(&format!("{} --duration 0.5s --repeats 2", super::RUN)).assert_exit_code(0);
    let outcome = outcome
        .assert_output_contains("workload network p50 p99 max p50 change undelivered order error");
    assert!(
        outcome.stdout.lines().all(|line| line.chars().count() <= 100 && !line.contains('\x1b'))
    );

    let trial = "trial point workload network protocol transport players repeat attempt backend shaper \
                 valid invalid_reason flush_timeout_ms flush";
    for (file, columns) in [
        ("summary", &[trial, LATENCY, METRICS][..]),
        ("comparison", &["point network latency_p99_ms_change", LATENCY, METRICS]),
        ("pairs", &["trial from to", LATENCY]),
        (
            "links",
            &[
                "trial network from to delay_ms path_delay_ms measured_delay_ms loss measured_loss ok",
            ],
        ),
        ("timeline", &["trial second order_error", LATENCY]),
    ] {
        let rows = dir.rows(&format!("out/{file}.csv"));
        for column in columns.iter().flat_map(|group| group.split_whitespace()) {
            let is_used = rows.iter().any(|row| !row.text(column).is_empty());
            assert!(
                is_used || column == "invalid_reason",
                "{column} of {file}.csv is always empty"
            );
        }
    }
    assert_eq!(dir.read("out/latency.hlog").matches("Tag=trial-").count(), 16);
    let run = dir.json("out/run.json");
    assert_eq!([&run["format_version"], &run["seed"], &run["scenario"]["repeats"]], [1, 1, 2]);
    assert!(run["hosts"][4]["cpus"].as_u64() > Some(0));

    let (trials, merged) = (dir.trials("out"), dir.rows("out/comparison.csv"));
    let maxima = [1, 9].map(|index| trials[index].number("latency_max_ms"));
    assert_eq!(merged[1].number("latency_max_ms"), maxima[0].max(maxima[1]));
    let change = merged[1].number("latency_p50_ms") - merged[0].number("latency_p50_ms");
    merged[1]
        .has("latency_p50_ms_change", change - 1e-5..change + 1e-5)
        .has("expected", 720.0..=720.0);
}
