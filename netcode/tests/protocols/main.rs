//! Whole protocols, joined in memory and run in virtual time.
#![allow(clippy::unwrap_used)]

mod arrow;
mod client_server;
mod malformed;
mod network;
mod tree;

/// Quick, and the same on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
