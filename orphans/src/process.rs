//! What `/proc` says of other processes. Other systems than Linux show none.

/// A process that has not ended.
pub struct Status {
    /// Its parent's id.
    pub parent: u32,
    /// In clock ticks since boot.
    pub start_time: u64,
}

#[cfg(target_os = "linux")]
mod system {
    use procfs::process::{Process, all_processes};

    /// Every visible process except this one.
    pub fn others() -> impl Iterator<Item = u32> {
        let all = all_processes().into_iter().flatten().flatten();
        all.map(|process| process.pid as u32).filter(|pid| *pid != std::process::id())
    }

    /// An environment variable that a process was started with.
    pub fn variable(pid: u32, name: &str) -> Option<String> {
        let mut environment = Process::new(pid as i32).ok()?.environ().ok()?;
        environment.remove(std::ffi::OsStr::new(name))?.into_string().ok()
    }

    /// `None` if the process has ended.
    pub fn status(pid: u32) -> Option<super::Status> {
        let stat = Process::new(pid as i32).ok()?.stat().ok().filter(|stat| stat.state != 'Z')?;
        Some(super::Status { parent: stat.ppid as u32, start_time: stat.starttime })
    }
}

#[cfg(not(target_os = "linux"))]
#[allow(missing_docs)]
mod system {
    pub fn others() -> impl Iterator<Item = u32> {
        std::iter::empty()
    }

    pub fn variable(_: u32, _: &str) -> Option<String> {
        None
    }

    pub fn status(_: u32) -> Option<super::Status> {
        None
    }
}

pub use system::{others, status, variable};
