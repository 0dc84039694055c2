//! The network namespaces of an agent that serves several hosts. A thread is in one at a time, and
//! a socket stays in the one where it was opened.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use paddlebench_control::NAMESPACES_VARIABLE;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// By default, the agent's own.
#[derive(Clone, Default)]
pub(crate) struct Namespace(Option<Arc<File>>);

impl Namespace {
    /// The namespace that the back end made for the host at this position, if it made any.
    pub(crate) fn of_host(position: usize) -> io::Result<Self> {
        let Ok(list) = std::env::var(NAMESPACES_VARIABLE) else { return Ok(Self::default()) };
        let descriptor = list.split(',').nth(position).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self(Some(Arc::new(File::open(format!("/proc/self/fd/{descriptor}"))?))))
    }

    /// Moves the calling thread.
    pub(crate) fn enter(&self) -> io::Result<()> {
        let Some(file) = &self.0 else { return Ok(()) };
        Ok(move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network))?)
    }
}
