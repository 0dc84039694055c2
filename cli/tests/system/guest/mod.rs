//! The kernel shaper, on real netem.

mod deployment;
mod netem;
