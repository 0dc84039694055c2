use paddlebench_orphans::{kill_all, process};
use rustix::process::{WaitId, WaitIdOptions, waitid};

/// The children that the agent had before it started any, such as a job that a login script left
/// running. They are never killed.
pub(super) struct PreexistingChildren(pub(super) Vec<u32>);

impl PreexistingChildren {
    pub(super) fn find() -> Self {
        // Reading every process is slow when a hundred agents start, and mostly there is no child.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        if matches!(waitid(WaitId::All, peek), Err(rustix::io::Errno::CHILD)) {
            return Self(Vec::new());
        }
        Self(process::others().filter(|it| parent(*it) == Some(std::process::id())).collect())
    }

    /// Call it when a process ends, because its id may be used again.
    pub(super) fn forget(&mut self, ended: u32) {
        self.0.retain(|process| *process != ended);
    }

    /// Kills all other descendants. The agent is a subreaper, so even a daemon remains one.
    pub(super) fn end_other_descendants(&self) {
        kill_all(|process| {
            std::iter::successors(Some(process), |it| parent(*it))
                .take_while(|it| !self.0.contains(it))
                .any(|it| it == std::process::id())
        });
    }
}

/// `None` for a process that has ended.
fn parent(pid: u32) -> Option<u32> {
    Some(process::status(pid)?.parent)
}
