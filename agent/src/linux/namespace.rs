//! The network namespaces of an agent that serves several hosts. A thread is in one at a time, and
//! a socket stays in the one where it was opened.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, FromRawFd};
use std::sync::Arc;

use paddlebench_control::NAMESPACES_VARIABLE;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// By default, the agent's own.
#[derive(Clone, Default)]
pub(crate) struct Namespace(Option<Arc<File>>);

impl Namespace {
    /// The namespace that the back end made for the host at this position, if it made any.
    #[allow(unsafe_code)]
    pub(crate) fn of_host(position: usize) -> io::Result<Self> {
        let Ok(list) = std::env::var(NAMESPACES_VARIABLE) else { return Ok(Self::default()) };
        let descriptor = list.split(',').nth(position).ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: the back end opened it for this host alone, and each host is set up once.
        let file = unsafe { File::from_raw_fd(descriptor.parse().map_err(io::Error::other)?) };
        // A program must not get a way into another host.
        rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::CLOEXEC)?;
        Ok(Self(Some(Arc::new(file))))
    }

    /// Moves the calling thread.
    pub(crate) fn enter(&self) -> io::Result<()> {
        let Some(file) = &self.0 else { return Ok(()) };
        Ok(move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network))?)
    }
}

/// `/proc` as the calling thread sees it. `/proc/self` shows the namespaces of the main thread.
pub(crate) fn this_thread() -> procfs::ProcResult<procfs::process::Process> {
    procfs::process::Process::new_with_root(
        std::fs::canonicalize("/proc/thread-self")?
            .file_name()
            .map(|id| std::path::Path::new("/proc").join(id))
            .unwrap_or_default(),
    )
}
