use serde::{Deserialize, Serialize};

/// Which version of the user's code a run measured. Outside a git checkout, it has only a label.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The commit that was checked out.
    pub commit: Option<String>,
    /// When it was committed, in the format of RFC 3339 and in UTC.
    pub commit_time: Option<String>,
    /// How many commits lead up to it. This orders those of one second.
    pub commit_count: Option<u64>,
    /// The branch that was checked out.
    pub branch: Option<String>,
    /// Whether tracked files differed from the commit.
    pub dirty: Option<bool>,
    /// What `--label` gave.
    pub label: Option<String>,
    /// In a gate, the SHA-256 of the files that this side ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    /// The names of those files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checksum_of: Vec<String>,
    /// In a gate's own folder, the origin of its base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Box<Origin>>,
}

impl Origin {
    /// The subfolder of a gate's results that holds its base's.
    pub const BASE_FOLDER: &str = "base";

    /// The commit as git abbreviates it.
    pub fn short_commit(&self) -> Option<String> {
        let suffix = if self.dirty == Some(true) { "-dirty" } else { "" };
        self.commit.as_ref().map(|commit| format!("{commit:.7}{suffix}"))
    }

    /// The commit and the label, as far as there are any.
    pub fn describe(&self) -> Option<String> {
        match (self.short_commit(), &self.label) {
            (Some(commit), Some(label)) => Some(format!("{commit} ({label})")),
            (commit, label) => commit.or(label.clone()),
        }
    }
}
