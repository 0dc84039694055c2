//! The search for a breaking point, against known thresholds.

#![allow(clippy::unwrap_used)]

use paddlebench_report::describe_boundary;
use paddlebench_results::Outcome::{Failed, NoVerdict, Passed};
use paddlebench_results::{Limit, Outcome, Search, SearchRange, Tried};
use paddlebench_scenario::SweepKey;
use proptest::prelude::*;

fn range(key: &str, text: &str) -> SearchRange {
    SearchRange::parse(SweepKey::new(key), text).unwrap()
}

fn search(
    along: SearchRange,
    across: Option<SearchRange>,
    truth: impl Fn(f64, f64) -> Outcome,
) -> Vec<Limit> {
    let mut search = Search::new(along, across);
    for _ in 0..200 {
        for setting in search.next_settings() {
            let (value, outcome) =
                (setting[0].1, truth(setting[0].1, setting[setting.len() - 1].1));
            search.record(Tried {
                cpu_cores: Default::default(),
                value,
                outcome,
                budget: "b".into(),
                seen: "noise".into(),
                repeats: 4,
            });
        }
    }
    assert!(search.next_settings().is_empty());
    search.limits("p", "n", describe_boundary)
}

fn along(key: &str, text: &str, truth: impl Fn(f64) -> Outcome) -> Limit {
    search(range(key, text), None, |value, _| truth(value)).remove(0)
}

fn passes_if(holds: bool) -> Outcome {
    if holds { Passed } else { Failed }
}

#[test]
fn each_kind_of_result_is_named() {
    let rtt = |truth: fn(f64) -> Outcome| along("net_rtt", "10ms..500ms", truth);
    assert_eq!(rtt(|_| Passed).answer, "passes over the whole range, from rtt=10ms to 500ms");
    assert_eq!(
        rtt(|_| Failed).answer,
        "fails over the whole range, from rtt=10ms to 500ms, on `b`"
    );
    let window = rtt(|ms| passes_if((170.0..230.0).contains(&ms)));
    assert!(
        window.answer.starts_with("is not monotonic: it fails from rtt=10ms to 169ms"),
        "{window:?}"
    );
    assert!((228.0..230.0).contains(&window.boundary.passes.unwrap()));
    let noisy =
        rtt(|ms| if (100.0..140.0).contains(&ms) { NoVerdict } else { passes_if(ms < 100.0) })
            .boundary;
    let [low, high] = noisy.undecided.unwrap();
    assert!(
        noisy.passes > Some(94.0) && low < 106.0 && high > 134.0 && noisy.fails < Some(146.0),
        "{noisy:?}"
    );

    let players = along("players", "2..40", |count| passes_if(count <= 17.0));
    assert_eq!(players.answer, "passes up to players=17, and fails from 18, on `b`");
    let bandwidth =
        along("net_bandwidth", "10kbit..1Gbit", |kbps| passes_if(kbps >= 64.0)).boundary;
    assert!(bandwidth.fails > Some(63.3) && bandwidth.passes < Some(64.7), "{bandwidth:?}");
}

#[test]
fn two_keys_trace_a_slope_and_a_cliff_in_far_fewer_values_than_a_grid() {
    let limit_at = |loss: f64| 400.0 - 5000.0 * loss;
    let truth = |ms: f64, loss: f64| passes_if(ms < limit_at(loss) && loss < 0.033);
    let limits = search(range("net_rtt", "10ms..500ms"), Some(range("net_loss", "0%..4%")), truth);
    for Limit { at, boundary, .. } in limits.iter().filter(|it| it.at["net_loss"] < 0.033) {
        let (passes, fails) = (boundary.passes.unwrap(), boundary.fails.unwrap());
        assert!((passes..=fails).contains(&limit_at(at["net_loss"])) && fails - passes < 13.0);
    }
    let last_pass = limits.iter().rfind(|it| it.boundary.passes.is_some()).unwrap();
    assert!(last_pass.at["net_loss"] > 0.03);
    // A grid as fine has 50 × 16 values.
    assert!(limits.iter().map(|it| it.tried.len()).sum::<usize>() <= 55);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_threshold_is_bracketed_within_1_percent_in_15_values(threshold in 50.0..499.0f64) {
        let Limit { boundary, tried, .. } = along("net_rtt", "10ms..500ms", |ms| passes_if(ms < threshold));
        let (passes, fails) = (boundary.passes.unwrap(), boundary.fails.unwrap());
        prop_assert!(passes < threshold && threshold <= fails && fails <= 1.01 * passes);
        prop_assert!(tried.len() <= 15);
    }
}
