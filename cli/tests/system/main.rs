//! The product, through its real binary. Tests that need more than Rust are ignored by default,
//! and sit in a module named for the part that `scripts/provide` gives them. Those that measure time
//! have names that start with `timed_`, and need cargo-nextest to be kept apart from the others.
#![allow(clippy::unwrap_used)]

mod action;
mod arm;
mod browser;
mod clean_start;
mod cloud;
mod compose;
mod conformance;
mod daemons;
mod docker;
mod escapes;
mod games;
mod gate_sides;
mod guest;
mod home_networks;
mod input;
mod ipv6;
mod java;
mod k8s;
mod mahimahi;
mod netns;
mod packing;
mod plain;
mod portable;
mod programs;
mod replays;
mod rig;
#[path = "../../../examples/library/tests/shaped_lab.rs"]
mod shaped_lab;
mod sim;
mod ssh;
mod stored;
mod terminal;
