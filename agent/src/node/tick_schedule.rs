use std::ops::Range;
use std::time::Duration;

use paddlebench_control::{Phase, Schedule, ScheduledEvents, Step, TickTimebase};
use paddlebench_model::Validity;
use paddlebench_netcode::{HostId, InputId, Rate, Tick, Time};

/// When every host's ticks are due, on this host's clock.
#[derive(Clone)]
pub(super) struct TickSchedule {
    pub(super) me: HostId,
    pub(super) window: Range<Tick>,
    pub(super) disturbances: ScheduledEvents,
    pub(super) limits: Option<Validity>,
    pub(super) own_window: [Time; 2],
    /// The start of the window, before any host's tick phase is added.
    pub(super) epoch: Time,
    rate: Rate,
    origins: Vec<TickTimebase>,
}

impl TickSchedule {
    pub(super) fn new(me: HostId, rate: Rate, schedule: Schedule) -> Self {
        let (disturbances, own_window) = (schedule.disturbances(rate), [Time(0); 2]);
        let tick_schedule = Self {
            me,
            rate,
            disturbances,
            own_window,
            epoch: schedule.epoch,
            limits: schedule.limits,
            window: schedule.window,
            origins: schedule.origins,
        };
        let own_window = [tick_schedule.window.start, tick_schedule.window.end]
            .map(|tick| tick_schedule.own_due(tick));
        Self { own_window, ..tick_schedule }
    }

    pub(super) fn hosts(&self) -> usize {
        self.origins.len()
    }

    pub(super) fn due(&self, id: InputId) -> Time {
        let TickTimebase { first_tick, skew } = self.origins[id.origin.index()];
        let offset = self.rate.offset(id.tick).as_nanos() as i64;
        Time(first_tick.0 + offset + (offset as f64 * skew) as i64)
    }

    pub(super) fn own_due(&self, tick: Tick) -> Time {
        self.due(InputId { origin: self.me, tick })
    }

    pub(super) fn window_ticks(&self) -> u64 {
        u64::from(self.window.end.0 - self.window.start.0)
    }

    pub(super) fn phase(&self, tick: Tick) -> Phase {
        if tick < self.window.start {
            Phase::Warmup
        } else if tick < self.window.end {
            Phase::Window(Step::at(self.rate.offset(Tick(tick.0 - self.window.start.0))))
        } else {
            Phase::Drain
        }
    }

    pub(super) fn end_of_second(&self, second: u32) -> Time {
        self.own_due(self.window.start) + Duration::from_secs(u64::from(second) + 1)
    }
}
