//! A program's log in the results folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use paddlebench_scenario::Trial;

/// The file is made only if there is something for it. A second attempt adds to it.
pub(super) struct Log {
    path: PathBuf,
    file: Option<File>,
    pub(super) written: u64,
}

impl Log {
    /// `name` must be safe for a file.
    pub(super) fn new(folder: &Path, trial: &Trial, name: &str) -> Self {
        let path = folder.join(format!("logs/trial-{}/{name}.log", trial.number));
        Self { path, file: None, written: 0 }
    }

    /// Such as `; see PATH`, to end a message with. It is empty if there is no file.
    pub(super) fn reference(&self) -> String {
        self.file.as_ref().map(|_| format!("; see {}", self.path.display())).unwrap_or_default()
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.written += bytes.len() as u64;
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                none.insert(File::options().create(true).append(true).open(&self.path)?)
            }
        };
        file.write_all(bytes)
    }
}
