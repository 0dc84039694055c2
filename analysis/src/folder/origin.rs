use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Caveat;

/// Which version of the user's code a run measured.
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
    /// What the trials have run so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// In a gate, one digest of all that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    /// In a gate, the names of those files and images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checksum_of: Vec<String>,
    /// In a gate with a build, a digest of the build's command and of the source that it got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// In a gate whose sides differ: no trial has yet run anything from this side's checkout.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unreached: bool,
    /// In a gate, each folder of dependencies that no build reinstalled, with a file that lists them and
    /// differs between the sides.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outdated: BTreeMap<String, String>,
    /// In a gate's own folder, the origin of its base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Box<Origin>>,
}

/// The files and the images that trials ran.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Code {
    /// The SHA-256 of each file. The path of one in the checkout is relative to that.
    pub files: BTreeMap<String, String>,
    /// The ID of each image.
    pub images: BTreeMap<String, String>,
}

impl Origin {
    /// The subfolder of a gate's results that holds its base's.
    pub const BASE_FOLDER: &str = "base";

    /// Adds to [`Self::code`]. What is there already keeps its first digest.
    pub fn add_code(&mut self, mut more: Code) {
        self.is_unreached &= !more.files.keys().any(|path| Path::new(path).is_relative());
        let known = self.code.take().unwrap_or_default();
        more.files.extend(known.files);
        more.images.extend(known.images);
        if self.checksum.is_some() {
            let images = more.images.iter().map(|(name, id)| (format!("the image {name}"), id));
            let all =
                Vec::from_iter(more.files.iter().map(|(it, sum)| (it.clone(), sum)).chain(images));
            let listing =
                String::from_iter(all.iter().map(|(name, sum)| format!("{name}\0{sum}\0")));
            self.checksum = Some(Code::digest(listing.as_bytes()).expect("it is in memory"));
            self.checksum_of = all.into_iter().map(|(name, _)| name).collect();
        }
        self.code = Some(more);
    }

    /// Says so if the trials ran anything that is [outdated](Self::outdated).
    pub(crate) fn shared_dependencies(&self) -> Option<Caveat> {
        let files = &self.code.as_ref()?.files;
        let was_used = |folder: &str| files.keys().any(|file| Path::new(file).starts_with(folder));
        let (folder, manifest) = self.outdated.iter().find(|(folder, _)| was_used(folder))?;
        Some(Caveat::SharedDependencies(folder.clone(), manifest.clone()))
    }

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

impl Code {
    /// The SHA-256 of these bytes, as `sha256sum` prints it.
    pub fn digest(mut bytes: impl std::io::BufRead) -> std::io::Result<String> {
        let mut hasher = Sha256::new();
        while let part @ [_, ..] = bytes.fill_buf()? {
            hasher.update(part);
            let length = part.len();
            bytes.consume(length);
        }
        Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}
