//! Gives a job its scratch folder.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{fs, io};

use paddlebench_control::{Job, ReadyProbe, SCRATCH_VARIABLE, Scratch};
use paddlebench_model::expand_variables;

use super::files::Files;

/// Makes the job's scratch folder, and tells it the path. If it is to start in a folder of its own too,
/// `working_folder` is replaced, and relative paths keep leading to what they did.
pub(super) fn assign(
    job: &mut Job,
    number: u32,
    files: &Files,
    working_folder: &mut Option<PathBuf>,
) -> io::Result<()> {
    let mut original = None;
    if job.scratch == Scratch::WorkingFolder {
        let folder = std::path::absolute(working_folder.take().unwrap_or(".".into()))?;
        let own = files.create_scratch_folder(&format!("{number}-work"))?;
        for entry in fs::read_dir(&folder)? {
            let name = entry?.file_name();
            symlink(folder.join(&name), own.join(name))?;
        }
        (original, *working_folder) = (Some(folder), Some(own));
    }

    let scratch = files.create_scratch_folder(&number.to_string())?;
    let path = scratch.to_string_lossy();
    let expand = |text: &str| {
        expand_variables(text, |name, _| (name == SCRATCH_VARIABLE).then_some(&path[..]))
    };
    let probe: &mut [OsString] = match &mut job.ready {
        Some(ReadyProbe::Command(command)) => command,
        _ => &mut [],
    };
    for word in job.command.iter_mut().chain(probe) {
        match (word.to_str(), &original) {
            (Some(text), Some(folder)) if text.starts_with("../") => {
                *word = folder.join(text).into()
            }
            (Some(text), _) => *word = expand(text).into(),
            (None, _) => {}
        }
    }
    for (_, value) in &mut job.env {
        *value = expand(value);
    }
    job.env.push((SCRATCH_VARIABLE.to_owned(), path.into_owned()));
    Ok(())
}
