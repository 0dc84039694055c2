use paddlebench_report::{Comparison, ComparisonSide, Verdict, overview};
use paddlebench_scenario::metric_named;

use crate::synthetic::{Run, Seen, ms};

#[test]
fn names_stay_text_in_every_output() {
    let run = Run::of(
        r#"name: <b>x</b>
hosts: [<b>x</b>, "=1+1"]
networks: { "=1+1": {}, <b>x</b>: {} }
workloads: [{ protocol: arrow, name: "<b>x</b>|*y*]]>", tree: [line, star] }]"#,
        |_| ms(10.0),
    );
    let verdict = run.judge("latency_p50 < 1ms", None);
    let page = std::fs::read_to_string(paddlebench_report::publish(&run.folder, &verdict).unwrap())
        .unwrap();
    let markdown = verdict.markdown(&overview::table(&run.folder.cells()));
    assert!(markdown.contains(r"\|\*y\*\]\]"));
    for text in [page, markdown, String::from_utf8(verdict.junit().unwrap()).unwrap()] {
        assert!(text.contains("&lt;b&gt;x&lt;") && !text.contains("<b>x") && !text.contains("]]>"));
    }
    for file in ["summary", "comparison", "pairs", "links", "timeline"] {
        let text = std::fs::read_to_string(run.folder.path.join(format!("{file}.csv"))).unwrap();
        assert!(text.contains(",'=1+1") && !text.contains(",=1+1"), "{file}");
    }
}

#[test]
fn a_winner_is_named_only_where_the_data_can() {
    let lower = |tcp: &'static [f64]| {
        let scenario = "hosts: 2\nnetworks: { wan: {} }\nworkloads: [{ protocol: probe, transport: [quic, tcp] }]";
        let seen = |trial: &paddlebench_scenario::Trial| match &trial.point.label[..] {
            "probe/tcp" => ms(tcp[trial.repeat as usize - 1]),
            _ => ms(50.0),
        };
        let run = Run::of(&format!("{scenario}\nrepeats: {}", tcp.len()), seen);
        let comparison =
            Comparison::along(&run.folder, "transport", &[metric_named("latency_p50").unwrap()]);
        comparison.unwrap().table.rows[0].pop().unwrap()
    };
    let found =
        [&[60.0, 61.0, 62.0][..], &[40.0, 41.0, 42.0], &[51.0, 90.0, 60.0], &[99.0]].map(lower);
    assert_eq!(found, ["quic", "tcp", "cannot tell", "too few repeats"]);
}

#[test]
fn a_lan_across_an_ocean_and_loose_clocks_are_warned_of() {
    let scenario = "hosts: 2\nnetworks: { lan: {}, real: {}, wan: { delay: 900ms } }\nworkloads: [{ protocol: probe }]";
    let warnings_of = |run: Run| overview::warnings(&run.folder, &run.folder.cells());
    let warnings = warnings_of(Run::of(scenario, |_| Seen { clock_error_ms: 40.0, ..ms(41.0) }));
    assert!(
        warnings.len() == 2
            && warnings[0].contains("`lan` is slower than configured")
            && warnings[1].contains("40.0 ms")
    );
    assert_eq!(warnings_of(Run::of(scenario, |_| ms(41.0))), [""; 0]);
}

#[test]
fn the_report_stays_small_at_500_trials_and_at_64_hosts() {
    let timeouts: Vec<String> = (1..=250).map(|ms| format!("{ms}ms")).collect();
    for (hosts, timeouts) in [(3, &timeouts[..]), (64, &timeouts[..6])] {
        let scenario = format!(
            "hosts: {hosts}\nnetworks: {{ lan: {{}}, wan: {{}} }}\nworkloads: [{{ protocol: arrow, flush_timeout: {timeouts:?} }}]"
        );
        let run =
            Run::of(&scenario, |trial| Seen { sent: 10, ..ms(f64::from(trial.number) / 1e3) });
        let page = std::fs::read_to_string(
            paddlebench_report::publish(&run.folder, &Verdict::of(&run.folder, &[], None)).unwrap(),
        )
        .unwrap();
        assert!(page.len() < 6_000_000, "{} bytes", page.len());
        assert!(
            page.contains("latency p99 by flush_timeout") && page.contains("faster ones are in")
        );
    }
}

#[test]
fn compare_says_when_the_two_sides_ran_other_options() {
    let runs = ["50ms", "300ms"].map(|it| {
        Run::repeats(
            &format!("workloads: [{{ protocol: arrow, flush_timeout: {it} }}]"),
            &[ms(1.0)],
        )
    });
    let [a, b] = runs.each_ref().map(|run| ComparisonSide {
        name: String::new(),
        folder: &run.folder,
        network: None,
    });
    let notes = Comparison::of_runs(&a, &b, &[metric_named("latency_p50").unwrap()]).unwrap().notes;
    assert!(
        notes.iter().any(|note| note.ends_with("B ran arrow/quic flush_timeout=300ms.")),
        "{notes:?}"
    );
}
