//! Measures what happens to a real-time protocol between a LAN and a WAN.
//!
//! | To | Use |
//! |---|---|
//! | Run a [`Scenario`] and read its results | [`Run`], [`Results`] and [`mod@column`] |
//! | Test your own code on a shaped network | [`Lab`] |
//! | Benchmark a protocol of your own | [`protocol`], [`register`] and [`main`] |
//!
//! ```
//! use paddlebench::{Backend, Run, Scenario, column};
//!
//! let scenario = Scenario::from_yaml(
//!     "
//!     hosts: 2
//!     networks: { wan: { delay: 40ms } }
//!     workloads: [{ protocol: probe }]
//!     ",
//! )?;
//! let folder = tempfile::tempdir()?;
//! let results = Run::new(scenario).on(Backend::Sim).out(folder.path()).execute()?;
//! let median_ms = results.trials().next().unwrap().get(column::LATENCY_P50_MS).unwrap();
//! assert!((40.0..41.0).contains(&median_ms));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call blocks, and needs no async runtime. Real hosts run the small agent beside this
//! program, or else a copy of this program, as their agent, so nothing has to be installed.
//! Progress and warnings are logged with `tracing`.
//!
//! The features `docker`, `k8s` and `play` are on by default. The first two are back ends, and the
//! third is the `play` command.

mod agent_binary;
mod cell_trials;
mod commands;
mod explain;
mod git;
mod host_options;
mod lab;
mod limit;
pub mod protocol;
mod reentry;
mod results;
mod run;
mod run_folder;
mod runtime;
mod side;
mod trial_queue;

pub use commands::main;
pub use host_options::{Backend, HostOptions};
pub use lab::{Child, Host, Lab};
pub use paddlebench_model::{
    Aqm, Bitrate, Bottleneck, Burst, Jitter, Link, Mtu, Probability, ShaperKind,
};
pub use paddlebench_report::{Check, Verdict};
pub use paddlebench_results::{Outcome, Row, column};
pub use paddlebench_runner::Error;
pub use paddlebench_scenario::{Scenario, ScenarioBuilder, Workload};
pub use protocol::register;
pub use results::Results;
pub use run::Run;
