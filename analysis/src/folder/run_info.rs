use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Origin;
use crate::Error;

pub(super) const FILE: &str = "run.json";
const FORMAT: u64 = 1;

/// What was run, where and with what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunInfo {
    /// The version of paddlebench.
    pub tool_version: String,
    /// When the run started, in the format of RFC 3339.
    pub started: String,
    /// The back end's name.
    pub backend: String,
    /// The shapers' names joined by `+`, or `none`.
    pub shaper: String,
    /// The scenario's seed.
    pub seed: u64,
    /// The `--only` conditions that selected the trials.
    pub only: Vec<String>,
    /// The hosts, in the scenario's order.
    pub hosts: Vec<HostInfo>,
    /// The QUIC transport's settings.
    pub quic: serde_json::Value,
    /// The resolved scenario, in the scenario format.
    pub scenario: serde_json::Value,
}

impl RunInfo {
    /// The back end, and the shaper, of a run in virtual time.
    pub const SIMULATED: &str = "sim";

    /// Whether it ran in virtual time.
    pub fn is_simulated(&self) -> bool {
        self.backend == Self::SIMULATED
    }
}

/// One host of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostInfo {
    /// Its name in the scenario.
    pub name: String,
    /// Its address and data port. Empty in the simulator.
    pub address: String,
    /// The Kubernetes node that its first pod was on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The cluster's context and the node labels that were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<String>,
    /// The kernel's release.
    pub kernel: String,
    /// The CPU architecture, as `uname -m` prints it.
    pub arch: String,
    /// How many CPUs the agent could use.
    pub cpus: u32,
    /// The name of its shaper, or `none`.
    pub shaper: String,
    /// The kernel's TCP congestion control algorithm.
    pub tcp_congestion: String,
}

/// The flags that a resumed run keeps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// Whether it only measures.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_budgets: bool,
    /// Whether each single operation is written to the folder.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub samples: bool,
    /// Whether each host's packets are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pcap: bool,
    /// The scenario's file, if it has `env` values that the folder does not hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scenario_file: Option<String>,
}

/// The contents of `run.json`. Replacing that file commits a trial: the other files are only
/// appended to, and only as many of their rows count as `rows` says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    format_version: u64,
    #[serde(flatten)]
    pub(super) run: RunInfo,
    #[serde(flatten)]
    pub(super) origin: Origin,
    pub(super) rows: BTreeMap<String, usize>,
    #[serde(flatten)]
    pub(super) options: RunOptions,
    /// What `limit` was asked for, if it made the folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) search: Option<serde_json::Value>,
}

impl Manifest {
    pub(super) fn new(run: RunInfo) -> Self {
        Self {
            format_version: FORMAT,
            run,
            origin: Origin::default(),
            rows: BTreeMap::new(),
            options: RunOptions::default(),
            search: None,
        }
    }

    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let bytes = std::fs::read(&path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory => {
                Error::NotResults(folder.to_owned())
            }
            _ => Error::damaged(&path, error),
        })?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let json: serde_json::Value =
            serde_json::from_slice(json).map_err(|e| Error::damaged(&path, e))?;
        if let Some(found) = json["format_version"].as_u64().filter(|found| *found > FORMAT) {
            return Err(Error::Newer { path: folder.to_owned(), found, known: FORMAT });
        }
        let mut manifest =
            serde_json::from_value(json).map_err(|error| Error::damaged(&path, error))?;
        super::upgrade::manifest(&mut manifest, folder);
        Ok(manifest)
    }

    pub(super) fn write(&self, folder: &Path) -> Result<(), Error> {
        let json = serde_json::to_string_pretty(self).expect("the keys are strings") + "\n";
        super::replace_file(&folder.join(FILE), json.as_bytes())
    }
}
