//! Commands on a stored results folder.

use crate::rig::Desk;

#[test]
fn a_folder_of_format_1_opens_whole() {
    let desk = Desk::with_fixture();
    let stored = desk.rows("old/comparison.csv");
    desk.run("report old").exits(0).says("24 of 24 trials valid").says("client-server/tcp lan");
    for (stored, derived) in stored.iter().zip(desk.rows("old/comparison.csv")) {
        for column in [
            "point",
            "network",
            "delivered",
            "latency_p99_ms",
            "worst_player_p99_ms",
            "order_error",
        ] {
            assert_eq!(stored.text(column), derived.text(column));
        }
    }
    assert!(desk.read("old/report.html").contains("On lan, an input reaches the other players"));
}

#[test]
fn a_truncated_or_newer_folder_gets_a_clear_message() {
    for file in [
        "summary.csv",
        "pairs.csv",
        "links.csv",
        "timeline.csv",
        "latency.hlog",
        "detail.hlog",
        "run.json",
    ] {
        let desk = Desk::with_fixture();
        let path = format!("old/{file}");
        let whole = desk.read(&path);
        for kept in [0, whole.len() / 2, whole.len() - 9] {
            desk.write(&path, &whole[..kept]);
            desk.run("report old").exits(2).says(&format!("{path} is truncated or damaged"));
        }
        desk.write(&path, &whole.replace('\n', "\r\n"));
        desk.run("report old").exits(0);
    }
    let desk = Desk::with_fixture();
    desk.write("old/run.json", r#"{ "format_version": 99 }"#);
    desk.run("check old").exits(2).says("is of format 99").says("upgrade");
}

#[test]
fn check_gives_a_mark_a_value_and_an_exit_code() {
    let desk = Desk::with_fixture();
    desk.run("check old").exits(2).says("no budgets");
    for (budget, code, mark, element) in [
        ("latency_p50 < 300ms", 0, "✓", r#"tests="4" failures="0" errors="0""#),
        ("latency_p50 < baseline + 1%", 0, "✓", r#"failures="0" errors="0""#),
        ("latency_p50 < lan + 5ms", 1, "✗", r#"failures="4""#),
        ("order_error <= 100%", 4, "✓", r#"errors="2""#),
    ] {
        desk.write(
            "b.yaml",
            &format!("budgets: [{{ require: {budget}, where: {{ network: wan }} }}]"),
        );
        let outcome = desk
            .run("check old --budgets b.yaml --baseline old --junit ci/j.xml --markdown ci/s.md");
        outcome.exits(code).says(&format!("{budget} {mark} arrow/quic on wan: "));
        assert!(desk.read("ci/j.xml").contains(element) && desk.read("ci/s.md").contains(mark));
    }
}

#[test]
fn compare_sets_networks_and_options_side_by_side() {
    let desk = Desk::with_fixture();
    let networks = desk.run("compare old:lan old:wan --metric latency_p50").exits(0).stdout;
    assert_eq!(networks.lines().filter(|line| line.ends_with(" A")).count(), 4, "{networks}");
    desk.run("compare old:wan --by transport")
        .exits(0)
        .says("quic against tcp")
        .says("cannot tell");
    desk.run("compare old --by flush").exits(2).says("differ in `flush` alone");
    desk.run("compare old:lan old:wam").exits(2).says("unknown network `wam`");
}
