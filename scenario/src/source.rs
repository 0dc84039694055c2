use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use regex::{Captures, Regex};

use crate::{Diagnostic, InputError, limits};

/// The text of a file that a user wrote, however their editor saved it.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) is_before_build: bool,
}

impl Source {
    /// Decodes a file's bytes. `name` is its path, for errors and for the files that it names.
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        // The detector takes a top-level domain as its hint. This one stands for Windows-1252.
        let (text, ..) = detector.guess(Some(b"uk"), Utf8Detection::Allow).decode(bytes);
        let text = with_plain_spaces(text.replace("\r\n", "\n").replace('\r', "\n"));
        Self { name: name.to_owned(), text, is_before_build: false }
    }

    /// Allows the scenario's `directory` and `files` to be missing, since a build may make them.
    pub fn before_build(self) -> Self {
        Self { is_before_build: true, ..self }
    }

    /// Resolves a path that this file gives, relative to this file's folder.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        Path::new(&self.name).with_file_name("").join(expand_home(name))
    }

    /// Whether the document comes from a results folder. It then has no text, and the files that it
    /// names may no longer exist.
    pub(crate) fn is_stored(&self) -> bool {
        self.text.is_empty()
    }

    pub(crate) fn file_beside(&self, name: &str) -> Result<PathBuf, Diagnostic> {
        let path = self.beside(name);
        let missing = || {
            Diagnostic::new(
                format!("there is no file {}", path.display()),
                "paths are relative to this file's folder",
            )
        };
        std::path::absolute(&path).ok().filter(|path| path.is_file()).ok_or_else(missing)
    }

    /// Reads a file, unless it is too large.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        Self::read_up_to(limits::FILE_BYTES, path)
    }

    /// Like [`Self::read`], for what a tool has logged, which can be far larger.
    pub fn read_log(path: &Path) -> Result<Self, InputError> {
        Self::read_up_to(limits::LOG_BYTES, path)
    }

    fn read_up_to(limit: u64, path: &Path) -> Result<Self, InputError> {
        let name = path.display().to_string();
        let failure = |cause, help| InputError::of_file(&name, Diagnostic::new(cause, help));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|error| failure(format!("cannot read it: {error}"), "check the path"))?;
        if bytes.len() as u64 > limit {
            let cause = format!("it is over the limit of {} MiB", limit >> 20);
            return Err(failure(cause, "check that this is the file you meant"));
        }
        if path.extension().is_some_and(|extension| extension == "gz") {
            return Err(failure("it is compressed".to_owned(), "unpack it with `gunzip`"));
        }
        Ok(Self::new(&name, &bytes))
    }
}

/// Text that is pasted from a web page is spaced with no-break spaces. Those inside quotes are meant.
fn with_plain_spaces(text: String) -> String {
    if !text.contains('\u{a0}') {
        return text;
    }
    let quoted_or_space =
        Regex::new(r#"("(?:[^"\\\n]|\\.)*"|'[^'\n]*')|\u{a0}"#).expect("it is valid");
    quoted_or_space
        .replace_all(&text, |found: &Captures| {
            found.get(1).map_or(" ", |it| it.as_str()).to_owned()
        })
        .into_owned()
}

pub(crate) fn expand_home(name: &str) -> PathBuf {
    let at_home = name.strip_prefix("~/").zip(std::env::home_dir());
    at_home.map_or(name.into(), |(rest, home)| home.join(rest))
}
