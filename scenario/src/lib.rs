//! Reads scenarios and inventories, and turns a scenario into a checked list of trials.
//!
//! It reads users' files and touches nothing else. All checking happens here, so other crates can
//! rely on a [`Scenario`] being valid.
//!
//! This crate is no public interface, and changes freely. Use the `paddlebench` crate.

mod advice;
mod budget;
mod builder;
mod captured;
mod compose;
mod directory;
mod document;
mod feasibility;
mod fields;
mod hosts;
mod inventory;
mod limits;
mod measurement;
mod metric;
mod network;

mod plan;
mod problem;
mod program;

mod repeats;
mod scenario;
pub mod schema;
mod secrets;
mod selector;
mod source;
mod sweep;
mod table;
mod timestamp;
pub mod units;
mod workload;
mod yaml;

pub use advice::{Advice, FEW_LOSSES};
pub use budget::{Budget, EdgeSelector, ROLE_SEPARATOR, Reference, Requirement};
pub use builder::{ScenarioBuilder, Workload};
pub use compose::{COMPOSE_FILES, Mount, MountSource, Project, Service};
pub use directory::Upload;
pub use hosts::{Host, Hosts};
pub use inventory::{Inventory, Machine};
pub use limits::CUSTOM_METRICS as MAX_CUSTOM_METRICS;
pub use measurement::{Figures, Measurement};
pub use metric::{check_custom_name, metric_named};
pub use network::Network;
pub use network::faults::PlannedFault;
pub use network::live::LiveEvent;
pub use network::settings::check_link;
pub use plan::Trial;
pub use problem::{Diagnostic, InputError, shorten};
pub use program::rules::{Extract, ExtractSource, HttpUrl, Ready, RunMode};
pub use program::{Program, image as image_name};
pub use repeats::Repeats;
pub use scenario::Scenario;
pub use selector::Selector;
pub use source::Source;
pub use sweep::Coordinates;
pub use sweep::quantity::SweepKey;
pub use sweep::varied::Template;
pub use workload::{Point, WorkloadKind};
