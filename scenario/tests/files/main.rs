//! Files as users write them.
#![allow(clippy::unwrap_used)]

mod budgets;
mod crowds;
mod errors;
mod format;
mod imported_inventories;
mod inventory;
mod limits;
mod networks;
mod ping;
mod ping_formats;
mod programs;
mod spellings;
mod sweeps;
mod tables;
mod traces;

use paddlebench_scenario::{Scenario, Source};

fn parse(text: impl AsRef<[u8]>) -> Scenario {
    Scenario::parse(&Source::new("s.yaml", text.as_ref())).unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    Scenario::parse(&Source::new("s.yaml", text.as_ref())).unwrap_err().to_string()
}

/// Three hosts, with the network on line 3 and the workload on line 5.
fn with(network: &str, workload: &str) -> String {
    format!("hosts: 3\nnetworks:\n  wan: {{ {network} }}\nworkloads:\n  - {{ {workload} }}\n")
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} not all in:\n{message}");
}

/// Quick, and the same on every run.
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
