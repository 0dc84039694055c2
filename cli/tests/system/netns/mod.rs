//! Real runs in network namespaces, with whichever shaper this kernel allows.

mod crowds;
mod faults;
mod folder;
mod gate;
mod isolation;
pub(crate) mod library;
mod links;
mod logging;
pub(crate) mod priority;
mod protocols;
mod settings;
mod shortages;

const RUN: &str = "run s.yaml --backend netns --out out";
