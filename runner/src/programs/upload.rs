//! Sending a scenario's `files` to the hosts.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use paddlebench_control::{FilePart, Request, WorkFolder};
use paddlebench_lab::{Error, HostLocation};
use paddlebench_netcode::HostId;
use paddlebench_scenario::Upload;

use crate::testbed::Testbed;

impl Testbed {
    /// Uploads `files` unless the host already has them, and returns the folder that holds them.
    /// With no files, a host that sees this machine's files uses `local`.
    pub(crate) async fn work_folder(
        &mut self,
        host: HostId,
        files: Vec<Upload>,
        local: &Path,
    ) -> Result<WorkFolder, Error> {
        // A service's are mounted in its own working folder.
        if files.is_empty() || self.services.contains_key(&self.hosts.get(host).name) {
            return Ok(match self.reach {
                HostLocation::ThisMachine => WorkFolder::At(local.to_owned()),
                _ => WorkFolder::Agents,
            });
        }
        let set = (self.checkout.on_disk(&self.checkout.root), files.clone());
        let sets = self.uploaded.entry(host).or_default();
        let folder = sets.iter().position(|known| *known == set).unwrap_or(sets.len());
        if folder == sets.len() {
            sets.push(set);
            for upload in &files {
                self.upload(host, folder as u32, upload).await?;
            }
        }
        Ok(WorkFolder::Uploaded(folder as u32))
    }

    async fn upload(
        &mut self,
        host: HostId,
        folder: u32,
        Upload { source, target }: &Upload,
    ) -> Result<(), Error> {
        tracing::info!(host = self.hosts.get(host).name, ?source, "uploading");
        let unreadable = |error: io::Error| {
            Error::Environment(format!("cannot read {}: {error}", source.display()))
        };
        for (relative, file) in self.checkout.walk(source).map_err(unreadable)? {
            let (path, file) = (
                target.components().chain(relative.components()).collect(),
                self.checkout.on_disk(&file),
            );
            let metadata = file.metadata().map_err(|it| {
                unreadable(io::Error::other(format!("{}: {it}", relative.display())))
            })?;
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            let part = FilePart { folder, path, is_executable, offset: 0, bytes: None };
            if metadata.is_dir() {
                self.hosts.ask_one(host, Request::Upload(part)).await?;
            } else if metadata.is_file() {
                let file = File::open(file).map_err(unreadable)?;
                for offset in (0..).step_by(FilePart::BYTES as usize) {
                    let mut bytes = Vec::new();
                    let size = (&file)
                        .take(FilePart::BYTES)
                        .read_to_end(&mut bytes)
                        .map_err(unreadable)?;
                    let part = FilePart { offset, bytes: Some(bytes), ..part.clone() };
                    self.hosts.ask_one(host, Request::Upload(part)).await?;
                    if (size as u64) < FilePart::BYTES {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}
