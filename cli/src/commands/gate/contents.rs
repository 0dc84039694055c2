//! Which files a gate's trials run, and their checksum on each side.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context;
use paddlebench_scenario::{Diagnostic, Point, Program, Scenario};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::worktrees::Worktree;

/// All paths are as they are, or would be, in the user's checkout.
#[derive(Default)]
pub(super) struct Contents {
    /// Files and folders that both sides must have.
    required: BTreeSet<PathBuf>,
    /// The scripts that commands name. Each may import others of its kind from its folder.
    scripts: BTreeSet<PathBuf>,
    images: BTreeSet<String>,
}

impl Contents {
    pub(super) fn of_programs(scenario: &Scenario, points: &[&Point], change: &Worktree) -> Self {
        let mut contents = Self::default();
        for point in points.iter().filter(|point| point.kind.is_programs()) {
            for (host, program) in point.instances(&scenario.hosts) {
                let uploads = scenario.uploads(host, Some(program));
                let image =
                    program.image.as_ref().or(scenario.hosts.all()[host.index()].image.as_ref());
                if uploads.is_empty() && image.is_none() {
                    contents.add_command(program, scenario.directory(), change);
                }
                contents.images.extend(image.cloned());
                contents.required.extend(uploads.into_iter().map(|upload| upload.source));
            }
        }
        contents
    }

    pub(super) fn add_required(&mut self, path: PathBuf) {
        self.required.insert(path);
    }

    /// Adds the files that a command names, or the whole `directory` if it names none.
    fn add_command(&mut self, program: &Program, directory: &Path, change: &Worktree) {
        let mut named = Vec::new();
        for (position, argument) in program.command.iter().enumerate() {
            // An argument may be a line for `sh -c`.
            for word in argument.split_whitespace().chain([&argument[..]]) {
                let is_program_path = position == 0 && word == argument && word.contains('/');
                let path = directory.join(word);
                if Path::new(word).is_relative()
                    && (is_program_path || change.locate(&path).is_file())
                {
                    named.push(path);
                }
            }
        }
        if named.is_empty() {
            self.required.insert(directory.to_owned());
        }
        self.scripts.extend(named.iter().filter(|path| path.extension().is_some()).cloned());
        self.required.extend(named);
    }

    /// What the checksum covers, for people to read.
    pub(super) fn names(&self, tree: &Worktree) -> Vec<String> {
        let mut names =
            Vec::from_iter(self.required.iter().map(|path| relative_name(path, &tree.checkout)));
        names.extend(self.images.iter().map(|image| format!("the image {image}")));
        names
    }

    /// The SHA-256 of one side's files, with their names. It fails if a required one is missing.
    pub(super) fn checksum(&self, tree: &Worktree) -> anyhow::Result<String> {
        let mut files = BTreeSet::new();
        for required in &self.required {
            if !tree.locate(required).exists() {
                return Err(Diagnostic::new(
                    format!("{tree} lacks {}", relative_name(required, &tree.checkout)),
                    "commit it, or make it with `--build`; a commit that lacks the program cannot be compared",
                )
                .into());
            }
            files.extend(files_under(&tree.locate(required)));
        }
        for script in self.scripts.iter().map(|script| tree.locate(script)) {
            let beside = files_under(script.parent().unwrap_or(&script));
            files.extend(beside.filter(|file| file.extension() == script.extension()));
        }

        let mut hasher = Sha256::new();
        for image in &self.images {
            hasher.update(format!("{image}\0"));
        }
        for file in files {
            hasher.update(relative_name(&file, &tree.path) + "\0");
            hasher.update(
                hash_file(&file).with_context(|| format!("cannot read {}", file.display()))?,
            );
        }
        Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

fn relative_name(path: &Path, root: &Path) -> String {
    let relative = PathBuf::from_iter(path.strip_prefix(root).unwrap_or(path).components());
    if relative == Path::new("") {
        "the whole checkout".to_owned()
    } else {
        relative.display().to_string()
    }
}

fn files_under(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(path).follow_links(true).into_iter();
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git").flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

fn hash_file(path: &Path) -> io::Result<Vec<u8>> {
    let (mut reader, mut hasher) = (BufReader::new(File::open(path)?), Sha256::new());
    while !reader.fill_buf()?.is_empty() {
        hasher.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(hasher.finalize().to_vec())
}
