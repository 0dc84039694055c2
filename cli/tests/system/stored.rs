//! Commands on a stored results folder.

use crate::rig::{ROOT, TestDir, zip};

#[test]
fn a_folder_of_format_1_opens_whole() {
    let dir = TestDir::with_fixture();
    let stored = dir.n_rows::<8>("old/comparison.csv");
    std::fs::remove_file(dir.path("old/comparison.csv")).unwrap();
    dir.run("report old")
        .assert_exit_code(0)
        .assert_output_contains("24 of 24 trials valid")
        .assert_output_contains("client-server/tcp lan");
    for (stored, derived) in zip(stored, dir.n_rows("old/comparison.csv")) {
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
    assert!(dir.read("old/report.html").contains("On lan, an input reaches the other players"));
}

/// `format-1-events` is as commit 5d5d4d4 writes a folder, and `format-1-programs` is from 4d733af.
#[test]
fn folders_of_earlier_releases_keep_every_figure() {
    for fixture in ["format-1-events", "format-1-programs"] {
        let dir = TestDir::new(&[]);
        dir.sh(&format!(
            "cp -r {ROOT}/cli/tests/fixtures/{fixture} old; cp -r old stored; $PB report old"
        ));
        let (trials, exported) = (dir.trials("stored"), dir.rows("old/metrics.csv"));
        for row in &exported {
            let trial = trials.iter().find(|it| it.text("trial") == row.text("trial")).unwrap();
            // Some counts are worked out for the oldest folders.
            assert!(trial.cells().all(|(column, cell)| column != row.text("metric") || cell == row.text("value")), "{row:?}");
        }
        let times = trials
            .iter()
            .flat_map(|it| it.cells())
            .filter(|(column, cell)| column.ends_with("_p50_ms") && !cell.is_empty());
        assert_eq!(
            times.count(),
            exported.iter().filter(|it| it.text("metric").ends_with("_p50_ms")).count()
        );
        if fixture == "format-1-programs" {
            for (stored, derived) in
                zip(dir.n_rows::<2>("stored/comparison.csv"), dir.n_rows("old/comparison.csv"))
            {
                stored
                    .cells()
                    .for_each(|(column, cell)| assert_eq!(derived.text(column), cell, "{column}"));
            }
            dir.run("check old").assert_exit_code(0);
        }
    }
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
        let dir = TestDir::with_fixture();
        let path = format!("old/{file}");
        let whole = dir.read(&path);
        for kept in [0, whole.len() / 2, whole.len() - 9] {
            dir.write(&path, &whole[..kept]);
            dir.run("report old")
                .assert_exit_code(2)
                .assert_output_contains(&format!("{path} is truncated or damaged"));
        }
        dir.write(&path, &whole.replace('\n', "\r\n"));
        dir.run("report old").assert_exit_code(0);
    }
    let dir = TestDir::with_fixture();
    dir.write("old/run.json", r#"{ "format_version": 99 }"#);
    dir.run("check old")
        .assert_exit_code(2)
        .assert_output_contains("is of format 99")
        .assert_output_contains("upgrade");
}

#[test]
fn check_gives_a_mark_a_value_and_an_exit_code() {
    let dir = TestDir::with_fixture();
    dir.run("check old").assert_exit_code(2).assert_output_contains("no budgets");
    for (budget, code, mark, element) in [
        ("latency_p50 < 300ms", 0, "✓", r#"tests="4" failures="0" errors="0""#),
        ("latency_p50 < baseline + 1%", 0, "✓", r#"failures="0" errors="0""#),
        ("latency_p50 < lan + 5ms", 1, "✗", r#"failures="4""#),
        ("order_error <= 100%", 4, "✓", r#"errors="2""#),
    ] {
        dir.write(
            "b.yaml",
            &format!("budgets: [{{ require: {budget}, where: {{ network: wan }} }}]"),
        );
        let outcome = dir
            .run("check old --budgets b.yaml --baseline old --junit ci/j.xml --markdown ci/s.md");
        outcome
            .assert_exit_code(code)
            .assert_output_contains(&format!("{budget} {mark} arrow/quic on wan: "));
        assert!(dir.read("ci/j.xml").contains(element) && dir.read("ci/s.md").contains(mark));
    }
}

#[test]
fn compare_sets_networks_and_options_side_by_side() {
    let dir = TestDir::with_fixture();
    let networks =
        dir.run("compare old:lan old:wan --metric latency_p50").assert_exit_code(0).stdout;
    assert_eq!(networks.lines().filter(|line| line.ends_with(" A")).count(), 4, "{networks}");
    dir.run("compare old:wan --by transport")
        .assert_exit_code(0)
        .assert_output_contains("quic against tcp")
        .assert_output_contains("cannot tell");
    dir.run("compare old --by flush")
        .assert_exit_code(2)
        .assert_output_contains("differ in `flush` alone");
    dir.run("compare old:lan old:wam")
        .assert_exit_code(2)
        .assert_output_contains("unknown network `wam`");
}
