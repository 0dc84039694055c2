//! The named pipe that a job's processes write their reports to.
//!
//! A report with no `time_ns` is timed as it is read, so each write wakes the agent. In a crowd those
//! wake-ups cost more than the bots do, so a bot that times its own reports is read in batches.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use paddlebench_control::{Chunk, FromProgram, Stream};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};
use tokio::io::unix::AsyncFd;

use super::interference::Interference;
use super::job::Reporter;
use crate::clock;

/// How many timed reports show that a program times them all.
const PROOF: usize = 12;
/// Reports wait for a batch only while one fills no more than this part of the pipe.
const ROOM: usize = 8;

pub(super) struct ReportPipe {
    pub(super) path: PathBuf,
    /// It is open for writing too, so that it does not end when a writer does.
    pipe: File,
    /// `None` while the pipe is read only in batches.
    watch: Option<AsyncFd<File>>,
    /// As large as the pipe, so that one read empties it.
    buffer: Vec<u8>,
    /// The bytes read since the last batch.
    batched: usize,
    /// `None` if the pipe must always be watched.
    timed: Option<TimedReports>,
    interference: Interference,
    reporter: Reporter,
}

impl ReportPipe {
    /// Makes it in `folder`. A program may change its user, so any user who knows the path can write.
    pub(super) fn create(
        folder: &Path,
        bytes: usize,
        interference: Interference,
        reporter: Reporter,
    ) -> io::Result<Self> {
        let path = folder.join("reports");
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
        fs::set_permissions(&path, Permissions::from_mode(0o666))?;
        fs::set_permissions(folder, Permissions::from_mode(0o711))?;
        let pipe =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(&path)?;
        // An ordinary user's pipes have a quota.
        let size = fcntl_setpipe_size(&pipe, bytes).or_else(|_| fcntl_getpipe_size(&pipe))?;
        let (watch, buffer) = (Some(watch(&pipe)?), vec![0; size]);
        let timed = (!super::children::is_main_thread()).then(TimedReports::default);
        Ok(Self { path, pipe, watch, buffer, batched: 0, timed, interference, reporter })
    }

    /// Waits for the next reports that cannot wait for a batch. With no pipe, it waits for ever.
    pub(super) async fn read(this: &mut Option<Self>) -> Chunk {
        while let Some(this) = this
            && let Some(watch) = &this.watch
            && let Ok(mut ready) = watch.readable().await
        {
            ready.clear_ready();
            if let Some(chunk) = this.take() {
                return chunk;
            }
        }
        std::future::pending().await
    }

    /// All that is in the pipe now. Later reports may wait until the next call.
    pub(super) fn take_batch(&mut self) -> Option<Chunk> {
        let chunk = self.take();
        let has_room = ROOM * std::mem::take(&mut self.batched) <= self.buffer.len();
        if has_room && self.timed.as_ref().is_some_and(|timed| timed.count >= PROOF) {
            self.watch = None;
        } else if self.watch.is_none() {
            self.watch = watch(&self.pipe).ok();
        }
        chunk
    }

    /// All that is in the pipe now.
    pub(super) fn take(&mut self) -> Option<Chunk> {
        let size = self.pipe.read(&mut self.buffer).ok()?;
        let (read, bytes) = (clock::now(), self.buffer[..size].to_vec());
        self.batched += size;
        // Lines are never split between the pipe's pages, so it can be full at half its size.
        if 2 * size >= self.buffer.len() {
            self.reporter.send(FromProgram::ReportsLost);
        }
        if self.timed.as_mut().is_some_and(|timed| !timed.add(&bytes)) {
            self.timed = None;
        }
        if self.timed.is_none() && self.watch.is_none() {
            self.interference.note_mistimed();
        }
        Some(Chunk { read, stream: Stream::Reports, bytes })
    }
}

#[allow(unsafe_code)]
fn watch(pipe: &File) -> io::Result<AsyncFd<File>> {
    // SAFETY: the file owns its descriptor, and nothing replaces the file.
    Ok(unsafe { AsyncFd::register(pipe.try_clone()?) }?)
}

#[derive(Default)]
struct TimedReports {
    count: usize,
    unfinished: Vec<u8>,
}

impl TimedReports {
    /// Returns false if a report about a message has no time of its own.
    fn add(&mut self, bytes: &[u8]) -> bool {
        self.unfinished.extend(bytes);
        let whole =
            self.unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let text = String::from_utf8_lossy(&self.unfinished[..whole]);
        let are_timed = text.lines().filter(|line| !line.trim().is_empty()).all(|line| {
            let is_timed = line.contains(r#""time_ns":"#);
            self.count += usize::from(is_timed);
            is_timed || line.contains(r#""ready":"#) || line.contains(r#""metric":"#)
        });
        self.unfinished.drain(..whole);
        are_timed && self.unfinished.len() < 1 << 16
    }
}

#[test]
fn only_an_untimed_report_of_a_message_needs_the_pipe_watched() {
    let mut timed = TimedReports::default();
    assert!(timed.add(b"{\"ready\": true}\n{\"metric\":\"a\",\"value\":1}\n\n{\"send\":1,\"time"));
    assert!(timed.add(b"_ns\": 5}\n{\"confirm\":1"));
    assert_eq!(timed.count, 1);
    assert!(!timed.add(b"}\n"));
    assert!(!TimedReports::default().add(b"{\"send\":\"time_ns\"}\n"));
}
