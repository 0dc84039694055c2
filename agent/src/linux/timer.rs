use std::io;

use paddlebench_netcode::Time;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use tokio::io::unix::AsyncFd;

use crate::clock;

/// Sleeps on a timer of the kernel's. tokio's own would be up to two milliseconds late, and serves
/// only if the process is out of file descriptors.
pub(super) async fn sleep_until(time: Time) {
    if time > clock::now() && wait_for_timer(time).await.is_err() {
        tokio::time::sleep(time.since(clock::now())).await;
    }
}

#[allow(unsafe_code)]
async fn wait_for_timer(time: Time) -> io::Result<()> {
    let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
    let it_value = Timespec::try_from(clock::as_span(time)).map_err(io::Error::other)?;
    let setting = Itimerspec { it_value, it_interval: Timespec::default() };
    timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME, &setting)?;
    // SAFETY: an `OwnedFd` stays open and the same for as long as it is registered.
    unsafe { AsyncFd::register(timer) }?.readable().await.map(drop)
}
