use std::io;
use std::path::{Path, PathBuf};

/// Why a results folder cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder already holds something.
    #[error("{0} already exists, and results are never overwritten; choose another `--out`")]
    Exists(PathBuf),
    /// Another process is writing to the folder.
    #[error("another run is writing to {0}")]
    InUse(PathBuf),
    /// The folder has no `run.json`.
    #[error("{0} is not a results folder: it has no run.json")]
    NotResults(PathBuf),
    /// A later release wrote the folder.
    #[error("{path} is of format {found}, and this paddlebench reads up to {known}; upgrade it")]
    Newer {
        /// The folder.
        path: PathBuf,
        /// Its format version.
        found: u64,
        /// The newest version that this release reads.
        known: u64,
    },
    /// A file is truncated, or cannot be parsed.
    #[error("{path} is truncated or damaged: {cause}; copy the folder again, or repeat the run")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A file cannot be written.
    #[error("cannot write {path}: {source}")]
    Write {
        /// The file.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
}

impl Error {
    /// Whether the user named the wrong folder, as opposed to the machine failing.
    pub fn is_input(&self) -> bool {
        !matches!(self, Self::Write { .. })
    }

    /// For `map_err`, where `path` is written.
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }

    /// The error for a file that cannot be read.
    pub fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }
}
