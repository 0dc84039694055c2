//! The set-up that an agent must do itself in a pod, because the back end cannot do it beforehand.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use paddlebench_control::POD_VARIABLE;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};
/// The first pods of a large lab wait this long for the last to start.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(1800);

pub(crate) fn is_inside() -> bool {
    std::env::var_os(POD_VARIABLE).is_some()
}

/// Returns whether the agent should go on to serve a controller.
pub(crate) fn prepare() -> io::Result<bool> {
    let Some(job) = std::env::var_os(POD_VARIABLE) else { return Ok(true) };
    if job != "serve" {
        for file in fs::read_dir(std::env::current_exe()?.with_file_name(""))? {
            file.and_then(|file| fs::copy(file.path(), Path::new(&job).join(file.file_name())))?;
        }
        return Ok(false);
    }
    // Without the privilege this fails, and the shaper says so if it is needed.
    let _ = fs::create_dir("/dev/net");
    let _ = mknodat(
        CWD,
        "/dev/net/tun",
        FileType::CharacterDevice,
        Mode::RUSR | Mode::WUSR,
        makedev(10, 200),
    );

    // The controller sends one byte once it has attached. It is read unbuffered, because what
    // follows belongs to the control channel.
    let (stdin, timeout) =
        (io::stdin(), Timespec { tv_sec: ATTACH_TIMEOUT.as_secs() as i64, tv_nsec: 0 });
    let is_ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&timeout))? > 0;
    Ok(is_ready && rustix::io::read(&stdin, &mut [0])? > 0)
}
