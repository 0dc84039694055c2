//! The named pipe that a job's processes write their reports to.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use paddlebench_control::{Chunk, Stream};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};
use tokio::io::unix::AsyncFd;

use super::interference::Interference;
use crate::clock;

pub(super) struct ReportPipe {
    pub(super) path: PathBuf,
    /// It is open for writing too, so that it does not end when a writer does.
    pipe: AsyncFd<File>,
    /// As large as the pipe, so that one read empties it.
    buffer: Vec<u8>,
    interference: Interference,
}

impl ReportPipe {
    /// Makes it in `folder`. A program may change its user, so any user who knows the path can write.
    #[allow(unsafe_code)]
    pub(super) fn create(
        folder: &Path,
        bytes: usize,
        interference: Interference,
    ) -> io::Result<Self> {
        let path = folder.join("reports");
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
        fs::set_permissions(&path, Permissions::from_mode(0o666))?;
        fs::set_permissions(folder, Permissions::from_mode(0o711))?;
        let pipe =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(&path)?;
        // An ordinary user's pipes have a quota.
        let size = fcntl_setpipe_size(&pipe, bytes).or_else(|_| fcntl_getpipe_size(&pipe))?;
        // SAFETY: the file owns its descriptor, and nothing replaces the file.
        let pipe = unsafe { AsyncFd::register(pipe) }?;
        Ok(Self { path, pipe, buffer: vec![0; size], interference })
    }

    /// Waits for the next reports. With no pipe, it waits for ever.
    pub(super) async fn read(this: &mut Option<Self>) -> Chunk {
        while let Some(this) = this
            && let Ok(mut ready) = this.pipe.readable().await
        {
            ready.clear_ready();
            if let Some(chunk) = this.take() {
                return chunk;
            }
        }
        std::future::pending().await
    }

    /// All that is in the pipe now.
    pub(super) fn take(&mut self) -> Option<Chunk> {
        let size = self.pipe.get_ref().read(&mut self.buffer).ok()?;
        // Lines are never split between the pipe's pages, so it can be full at half its size.
        if 2 * size >= self.buffer.len() {
            self.interference
                .note_blocked("its reports came faster than they could be read".to_owned());
        }
        Some(Chunk {
            read: clock::now(),
            stream: Stream::Reports,
            bytes: self.buffer[..size].to_vec(),
        })
    }
}
