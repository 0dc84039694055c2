use std::time::Duration;

use paddlebench_netcode::Time;
use rustix::time::{ClockId, clock_gettime};

pub(crate) fn now() -> Time {
    read(ClockId::Monotonic)
}

/// The wall clock minus the monotonic clock, in nanoseconds.
pub(crate) fn wall_offset() -> i64 {
    // Being preempted between the two readings can only lower the result.
    let reading = || read(ClockId::Realtime).0 - now().0;
    reading().max(reading()).max(reading())
}

/// A time as the link model takes it: a duration since a fixed moment.
pub(crate) fn as_span(time: Time) -> Duration {
    time.since(Time(0))
}

fn read(clock: ClockId) -> Time {
    let time = clock_gettime(clock);
    Time(time.tv_sec * 1_000_000_000 + time.tv_nsec)
}
