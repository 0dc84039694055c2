use paddlebench_netcode::Seed;
use paddlebench_report::Verdict;
use paddlebench_results::Outcome::{self, Failed, NoVerdict, Passed};
use paddlebench_results::{InvalidReason, Standing, column};

use crate::synthetic::{Run, Seen, ms};

const WITHIN_5: &str = "latency_p50 < baseline + 5%";

fn run(medians: &[f64]) -> Run {
    Run::repeats("", &medians.iter().copied().map(ms).collect::<Vec<_>>())
}

#[track_caller]
fn assert_is(verdict: Verdict, outcome: Outcome, part: &str) {
    assert!(verdict.outcome == outcome && verdict.checks[0].seen.contains(part), "{verdict:?}");
}

#[test]
fn an_absolute_budget_needs_its_repeats_to_agree() {
    for (medians, outcome) in [
        (&[90.0][..], Passed),
        (&[110.0], Failed),
        (&[90.0, 60.0], Passed),
        (&[300.0, 900.0], Failed),
        (&[90.0, 95.0, 120.0], NoVerdict),
        (&[90.0, 110.0, 120.0], NoVerdict),
    ] {
        assert_is(run(medians).judge("latency_p50 < 100ms", None), outcome, " ms");
    }
    assert_is(run(&[90.0, 90.0, 120.0]).judge("latency_max < 100ms", None), Failed, "120 ms");
    assert_is(run(&[90.0]).judge("latency_p50 > 100ms", None), Failed, "90.0 ms");
    assert_is(run(&[90.0]).judge("undelivered <= 0", None), Passed, "0");
    assert_is(run(&[90.0]).judge("undelivered < 0", None), Failed, "0");
}

#[test]
fn a_regression_must_be_beyond_both_the_allowance_and_the_noise() {
    let baseline = run(&[80.0, 100.0, 120.0]);
    let against = |medians: &[f64]| run(medians).judge(WITHIN_5, Some(&baseline));
    assert_is(against(&[82.0, 102.0, 123.0]), Passed, "limit 105 ms (baseline 100 ms)");
    assert_is(
        against(&[92.0, 115.0, 138.0]),
        Failed,
        "115 ms, limit 105 ms (baseline 100 ms), +9.98 ms ±",
    );
    assert_is(against(&[120.0, 90.0, 135.0]), NoVerdict, "within the noise");
    assert_is(against(&[500.0]), NoVerdict, "too few repeats");
    // With another seed the same figures are not paired, and the spread between repeats hides them.
    let unpaired =
        Run::repeats("seed: 2", &[92.0, 115.0, 138.0].map(ms)).judge(WITHIN_5, Some(&baseline));
    assert!(unpaired.notes[0].contains("not paired"));
    assert_is(unpaired, NoVerdict, "within the noise");
}

#[test]
fn noise_alone_never_fails_a_budget() {
    let noisy = |seed: u64| {
        run(&[0, 1, 2].map(|repeat| 100.0 + 10.0 * Seed(seed).derive("", repeat).fraction()))
    };
    let baseline = noisy(0);
    assert!((1..60).all(|seed| noisy(seed).judge(WITHIN_5, Some(&baseline)).outcome != Failed));
}

#[test]
fn lateness_or_clock_error_that_could_explain_it_gives_no_verdict() {
    let judge = |seen: Seen| Run::repeats("", &[seen]).judge("latency_p50 < 100ms", None);
    assert_is(judge(Seen { late_ms: 3.0, ..ms(103.0) }), NoVerdict, "could explain the excess");
    assert_is(judge(Seen { late_ms: 3.0, ..ms(130.0) }), Failed, "");
    assert_is(
        judge(Seen { clock_error_ms: 20.0, ..ms(110.0) }),
        NoVerdict,
        "could explain the excess",
    );
    assert_is(judge(Seen { clock_error_ms: 20.0, ..ms(90.0) }), NoVerdict, "could hide an excess");
}

#[test]
fn nothing_passes_without_data() {
    let invalid = Seen { late_ms: 500.0, ..ms(1.0) };
    let judge = |seen: &[Seen], budget| Run::repeats("", seen).judge(budget, None);
    assert_is(judge(&[invalid], "latency_p50 < 1s"), NoVerdict, "no valid trial");
    assert_is(judge(&[ms(1.0), invalid], "latency_p50 < 1s"), NoVerdict, "only 1 of 2 repeats");
    assert_is(judge(&[ms(2000.0), invalid], "latency_p50 < 1s"), Failed, "");
    assert_is(judge(&[ms(1.0)], "latency_p999 < 1s"), NoVerdict, "200 samples are too few");
    assert_is(judge(&[ms(1.0)], "order_error < 1%"), NoVerdict, "it has no order_error");
    assert_is(judge(&[ms(1.0)], "self_latency_p50 < 1s"), NoVerdict, "it has no self_latency");
    assert_is(judge(&[ms(1.0); 2], WITHIN_5), NoVerdict, "no baseline");
}

#[test]
fn the_undelivered_are_infinitely_late_beyond_what_a_budget_allows() {
    let judge = |transport, budget| {
        let workloads = format!("workloads: [{{ protocol: probe, transport: {transport} }}]");
        Run::repeats(&workloads, &[Seen { undelivered: 2, ..ms(10.0) }]).judge(budget, None)
    };
    for budget in ["latency_p99 < 1s", "latency_mean < 1s", "latency_max < 1s"] {
        for transport in ["tcp", "udp"] {
            assert_is(judge(transport, budget), Failed, "add the budget `undelivered_share < 3%`");
        }
    }
    assert_is(judge("udp", "latency_max < 1s\n- undelivered_share < 3%"), Passed, "10.0 ms");
    assert_is(judge("udp", "latency_max < 1s\n- undelivered <= 4"), Passed, "10.0 ms");
    assert_is(judge("udp", "latency_max < 1s\n- undelivered_share < 1%"), Failed, "∞");
    assert_is(judge("udp", "latency_max < 1s\n- unconfirmed_share < 100%"), Failed, "∞");
    assert_is(judge("tcp", "worst_player_p99 < 1s"), Failed, "∞");
    assert_is(judge("tcp", "latency_p90 < 1s"), Passed, "10.0 ms");
}

#[test]
fn beside_a_reference_its_failures_are_allowed_for_and_clearly_more_fail() {
    let losing = |undelivered| Run::repeats("", &[Seen { sent: 1000, undelivered, ..ms(10.0) }; 3]);
    let judge =
        |ours, theirs| losing(ours).judge("latency_max < baseline + 5%", Some(&losing(theirs)));
    assert_is(judge(52, 50), Passed, "10.0 ms");
    assert_is(judge(90, 50), Failed, "clearly more failed than in baseline");
    assert_is(judge(1, 0), NoVerdict, "∞ at worst");
}

#[test]
fn a_workload_is_held_against_its_matching_point_of_another() {
    let run = Run::of(
        "hosts: 2\nnetworks: { wan: {} }\nrepeats: 2\nworkloads:
  - { protocol: probe, name: main, transport: [tcp, udp] }
  - { protocol: probe, name: change, transport: [udp, tcp] }",
        |trial| ms(if trial.point.label == "main/udp" { 10.0 } else { 20.0 }),
    );
    let checks = run.judge("latency_p50 < main + 5%", None).checks;
    let outcomes: Vec<_> = checks.iter().map(|check| (&check.subject[..], check.outcome)).collect();
    assert_eq!(outcomes, [("change/udp on wan", Failed), ("change/tcp on wan", Passed)]);
}

#[test]
fn what_is_printed_is_merged_over_the_repeats_that_were_compared() {
    let baseline = run(&[100.0, 100.0, 400.0, 900.0]);
    let verdict =
        run(&[100.0, 100.0, 400.0]).judge("latency_p99 <= baseline + 10ms", Some(&baseline));
    assert!(verdict.notes[0].contains("number of repeats"));
    assert_is(verdict, Passed, "limit 410 ms (baseline 400 ms)");
}

#[test]
fn lateness_and_clock_error_are_allowed_for_in_every_time_that_they_can_lengthen() {
    let judge = |seen: Seen, budget| Run::repeats("", &[seen]).judge(budget, None);
    for budget in ["stall_max < 100ms", "stall_mean < 100ms", "find_mean < 100ms"] {
        assert_is(judge(ms(103.0), budget), Failed, "103 ms");
        assert_is(judge(Seen { late_ms: 4.0, ..ms(103.0) }, budget), NoVerdict, "could explain");
    }
    assert_is(
        judge(Seen { clock_error_ms: 9.0, ..ms(103.0) }, "find_mean < 100ms"),
        NoVerdict,
        "could explain",
    );
}

#[test]
fn only_silence_and_not_a_gap_in_the_measurement_is_a_breaking_point() {
    let text = "hosts: 2\nnetworks: { n: {} }\nworkloads: { protocol: probe }\nbudgets: [latency_p50 < 9ms]";
    let silent = Run::of(text, |_| Seen { undelivered: 100, ..ms(1.0) });
    let unmeasured = Run::of_attempts(text, |trial, scratch| {
        let mut attempt = crate::synthetic::attempt(trial, ms(1.0), scratch);
        attempt.summary.set(column::VALID, false);
        attempt.summary.set(column::INVALID_REASON, InvalidReason::PacketsMissed.to_string());
        attempt
    });
    for (run, is_breakdown) in [(silent, true), (unmeasured, false)] {
        let cells = run.folder.cells();
        let (_, standing) = run
            .folder
            .standings(&cells, &[("n".to_owned(), cells[0].point.name.clone())])
            .remove(0)
            .unwrap();
        assert_eq!(matches!(standing, Standing::Silent(_)), is_breakdown);
    }
}
