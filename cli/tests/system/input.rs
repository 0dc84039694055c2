//! What happens before anything starts.

use crate::rig::{ASYMMETRIC, ROOT, TestDir};

const PROBE: &str = "workloads: [{ protocol: probe }]";

#[test]
fn a_bad_scenario_gets_file_line_cause_and_help() {
    let dir = TestDir::new(&["hosts: 2", "networks:", "  wan: { delay: 40 }", PROBE]);
    for command in ["run s.yaml", "plan s.yaml"] {
        let outcome = dir.run(command).assert_exit_code(2);
        assert_eq!(
            outcome.stderr,
            "error: s.yaml:3:17: `40` can be read in two ways\n     3 |   wan: { delay: 40 }\n  \
             help: write `40ms` or `40s`\n"
        );
    }
    assert!(!dir.path("results").exists());
}

#[test]
fn bad_arguments_exit_2() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE]);
    for (arguments, message) in [
        ("run missing.yaml", "missing.yaml: cannot read it"),
        ("run lan-vs-wam", "`lan-vs-wan`"),
        ("run s.yaml --duration 5", "`5ms` or `5s`"),
        ("run s.yaml --only network=lan", "no trial has network `lan`"),
        ("run s.yaml --repeats 999999999", "limit"),
        ("run s.yaml --resume", "no run of s"),
        ("clean --backend ssh", "add `--inventory FILE`"),
        ("doctor --backend ssh", "add `--inventory FILE`"),
        ("report .", "not a results folder"),
    ] {
        dir.run(arguments).assert_exit_code(2).assert_output_contains(message);
    }
}

#[test]
fn an_existing_results_folder_is_never_overwritten() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE]);
    dir.write("out/summary.csv", "mine");
    dir.run("run s.yaml --out out").assert_exit_code(2).assert_output_contains("never overwritten");
    assert_eq!(dir.read("out/summary.csv"), "mine");
}

#[test]
fn plan_lists_the_links_the_trials_and_the_time() {
    let dir = TestDir::new(&[ASYMMETRIC, PROBE]);
    dir.run("plan s.yaml --repeats 2")
        .assert_exit_code(0)
        .assert_output_contains("s: 2 hosts at 60Hz, 2 trials of 1s, seed 1, about 4 s")
        .assert_output_contains("wan h1 -> h2 30ms one way wan h2 -> h1 10ms one way")
        .assert_output_contains("1 probe/quic wan 1 2 probe/quic wan 2");
}

#[test]
fn plan_streams_the_million_links_of_a_thousand_hosts() {
    let dir = TestDir::new(&["hosts: 1024\nnetworks: { wan: { delay: 5ms } }", PROBE]);
    let outcome =
        dir.shell("ulimit -d 200000; $PB plan s.yaml --json | grep -m 1 -w delay_ms").finish();
    let outcome = outcome.assert_exit_code(0);
    assert_eq!(outcome.stdout.trim(), r#""delay_ms": 5.0,"#);
    assert!(!outcome.stderr.contains("error") && !outcome.stderr.contains("panic"));
}

/// Going through every direction would take a billion steps, and minutes.
#[test]
fn plan_counts_the_directions_of_a_thousand_large_networks_by_group() {
    let network = |number| {
        format!("  n{number}: {{ loss: 0.00001%, links: [{{ from: h1, to: h2, delay: 1ms }}] }}")
    };
    let networks: Vec<String> = (0..1000).map(network).collect();
    let dir = TestDir::new(&["hosts: 1024\nnetworks:", &networks.join("\n"), PROBE]);
    // 30 losses, at 1,047,552 directions and 60 ticks a second.
    dir.run("plan s.yaml")
        .assert_exit_code(0)
        .assert_output_contains(
            "n999 h1 -> h2 1ms one way, loss 0.00001% n999 the other 1047551 loss 0.00001%",
        )
        .assert_output_contains("at least 5s, for 30 lost packets on n0");
}

#[test]
fn the_default_scenario_has_24_trials_in_under_two_minutes() {
    let plan = TestDir::new(&[]).run("plan --json").assert_exit_code(0).stdout;
    let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
    assert_eq!(plan["trials"].as_array().unwrap().len(), 24);
    assert!(plan["expected_seconds"].as_f64().unwrap() < 120.0);
}

#[test]
fn every_scenario_in_the_docs_topologies_and_examples_plans() {
    let dir = TestDir::new(&[]);
    dir.write("udp_game.py", "");
    dir.write("hole_punch.py", "");
    let mut scenarios = crate::rig::shipped_yaml();
    scenarios.retain(|text| text.contains("workloads:"));
    assert!(scenarios.len() >= 20, "{}", scenarios.len());
    for scenario in scenarios {
        dir.write("s.yaml", &scenario);
        dir.run("plan s.yaml").assert_exit_code(0);
    }
    let files = std::fs::read_dir(format!("{ROOT}/topologies")).unwrap();
    let files = Vec::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()));
    let names = Vec::from_iter(files.iter().filter_map(|file| file.strip_suffix(".yaml")));
    assert!(names.len() >= 10, "{files:?}");
    for name in names {
        dir.run(&format!("plan {name}")).assert_exit_code(0);
    }
}

#[test]
fn init_writes_a_scenario_that_passes_and_never_overwrites_one() {
    let dir = TestDir::new(&[]);
    dir.run("init").assert_exit_code(0);
    dir.run("run paddlebench.yaml --backend sim")
        .assert_exit_code(0)
        .assert_output_contains("checks passed");
    dir.run("init s.yaml").assert_exit_code(2).assert_output_contains("already exists");
}

#[test]
fn every_command_has_examples_in_its_help_and_is_completed() {
    let dir = TestDir::new(&[]);
    let help = dir.run("--help").assert_exit_code(0).stdout;
    let listed =
        help.lines().take_while(|line| *line != "Options:").filter(|line| line.starts_with("  "));
    let commands: Vec<&str> = listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|it| *it != "help")
        .collect();
    assert!(commands.len() >= 16);
    let complete = "source <($PB completions bash); COMP_WORDS=(paddlebench ''); COMP_CWORD=1
_paddlebench paddlebench '' paddlebench; echo \"${COMPREPLY[@]}\"";
    dir.write("complete", complete);
    let offered = dir.sh("bash complete");
    assert!(!offered.contains("agent"));
    dir.run("completions PowerShell").assert_exit_code(0);
    for command in commands {
        let help = dir.run(&format!("{command} --help")).assert_exit_code(0).stdout;
        assert!(
            help.split_once("Examples:").unwrap().1.contains(&format!("paddlebench {command}")),
            "{help}"
        );
        assert!(offered.split_whitespace().any(|word| word == command), "{offered}");
    }
}
