//! The product, through its real binary. Tests that need more than Rust are ignored by default,
//! and sit in a module named for the part that `scripts/provide` gives them.
#![allow(clippy::unwrap_used)]

mod browser;
mod conformance;
mod docker;
mod guest;
mod input;
mod java;
mod k8s;
mod netns;
mod programs;
mod rig;
mod sim;
mod ssh;
mod stored;
mod terminal;
