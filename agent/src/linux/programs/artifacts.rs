//! Finds the files that jobs want kept, and reads them part by part.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use paddlebench_control::{FilePart, SCRATCH_VARIABLE};
use paddlebench_model::expand_variables;
use walkdir::WalkDir;

#[derive(Default)]
pub(super) struct Artifacts {
    /// Each job's patterns, with the folders that they start from.
    patterns: Vec<(u32, PathBuf, String)>,
    /// By job and by the path to store them under.
    found: BTreeMap<(u32, PathBuf), PathBuf>,
    current: Option<(FilePart, File)>,
}

impl Artifacts {
    pub(super) fn add(
        &mut self,
        job: u32,
        pattern: &str,
        [root, working_folder, scratch]: [&Path; 3],
    ) {
        let expanded =
            expand_variables(pattern, |name, _| (name == SCRATCH_VARIABLE).then_some(""));
        let start = match pattern {
            _ if expanded != pattern => scratch,
            _ if pattern.starts_with('/') => root,
            _ => working_folder,
        };
        self.patterns.push((job, start.to_owned(), expanded.trim_start_matches('/').to_owned()));
    }

    /// A file that has not changed `since` the trial began is not the program's, and is left out.
    pub(super) fn next_part(&mut self, since: SystemTime) -> io::Result<Option<FilePart>> {
        self.find(since);
        if self.current.is_none() {
            let Some(((folder, path), source)) = self.found.pop_first() else { return Ok(None) };
            let file = File::open(&source)
                .map_err(|it| io::Error::other(format!("{}: {it}", source.display())))?;
            let is_executable = file.metadata()?.mode() & 0o100 != 0;
            self.current =
                Some((FilePart { folder, path, is_executable, offset: 0, bytes: None }, file));
        }
        let Some((part, mut file)) = self.current.take() else { return Ok(None) };
        let (offset, mut bytes) = (file.stream_position()?, Vec::new());
        if (&file).take(FilePart::BYTES).read_to_end(&mut bytes)? as u64 == FilePart::BYTES {
            self.current = Some((part.clone(), file));
        }
        Ok(Some(FilePart { offset, bytes: Some(bytes), ..part }))
    }

    fn find(&mut self, since: SystemTime) {
        let is_new = |file: &std::fs::Metadata| {
            let changed = Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
            file.is_file() && SystemTime::UNIX_EPOCH + changed >= since
        };
        for (job, start, pattern) in self.patterns.drain(..) {
            let escaped = glob::Pattern::escape(start.to_string_lossy().trim_end_matches('/'));
            // To glob, a final `**` means folders only.
            let pattern = format!("{escaped}/{}", pattern.strip_suffix("**").unwrap_or(&pattern));
            let matches = glob::glob(&pattern).into_iter().flatten().flatten();
            for entry in matches.flat_map(WalkDir::new).flatten() {
                if entry.path().metadata().is_ok_and(|it| is_new(&it)) {
                    let name = entry.path().strip_prefix(&start).unwrap_or(entry.path());
                    // The working folder and the scratch folder may each have a file of this name.
                    let (mut key, mut number) = ((job, name.to_owned()), 1);
                    while self.found.get(&key).is_some_and(|other| other != entry.path()) {
                        number += 1;
                        key.1 = format!("{}.{number}", name.display()).into();
                    }
                    self.found.insert(key, entry.path().to_owned());
                }
            }
        }
    }
}
