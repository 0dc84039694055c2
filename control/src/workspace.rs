//! The files that one trial's programs see. What they write goes to layers that are thrown away.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::WorkFolder;

/// It lasts until the host is reset.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Workspace {
    /// Outer folders come first.
    pub layers: Vec<Layer>,
    /// Where to note which files the programs open.
    pub watch: Option<Watch>,
}

/// A throw-away layer over a folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    /// The folder, as programs know it.
    pub over: WorkFolder,
    /// The folder whose files appear there, if not its own.
    pub shows: Option<PathBuf>,
}

/// A tree in which opened files are noted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    /// Its top.
    pub root: PathBuf,
    /// Each folder takes time to watch, so only this many are, from the top down.
    pub most_folders: usize,
}

/// The files that programs opened under a [`Watch`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenedFiles {
    /// Their absolute paths.
    pub paths: BTreeSet<String>,
    /// Whether there may be others.
    pub is_partial: bool,
}

/// What the kernel remembers about other hosts after traffic with them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caches {
    /// The MTUs that ICMP errors have taught it.
    pub path_mtus: bool,
    /// The round trips and the reordering that TCP has seen.
    pub tcp_metrics: bool,
}

impl Caches {
    /// Both of them.
    pub const ALL: Self = Self { path_mtus: true, tcp_metrics: true };
}
