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
    pub(super) is_timed: bool,
    pub(super) own_window: [Time; 2],
    /// The start of the window, before any host's tick phase is added.
    pub(super) epoch: Time,
    rate: Rate,
    origins: Vec<TickTimebase>,
    /// Recent ticks, with their phases and offsets. Each is asked for once for every player.
    recent: [Option<(Tick, Phase, Duration)>; 16],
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
            is_timed: schedule.times_ticks,
            window: schedule.window,
            origins: schedule.origins,
            recent: [None; _],
        };
        let own_window = [tick_schedule.window.start, tick_schedule.window.end]
            .map(|tick| tick_schedule.own_due(tick));
        Self { own_window, ..tick_schedule }
    }

    pub(super) fn hosts(&self) -> usize {
        self.origins.len()
    }

    pub(super) fn due(&self, id: InputId) -> Time {
        self.after_first_tick(id.origin, self.rate.offset(id.tick))
    }

    pub(super) fn phase_and_due(&mut self, origin: HostId, tick: Tick) -> (Phase, Time) {
        let place = tick.0 as usize % self.recent.len();
        let known = self.recent[place].filter(|(known, ..)| *known == tick);
        let entry @ (_, phase, offset) =
            known.unwrap_or_else(|| (tick, self.phase(tick), self.rate.offset(tick)));
        self.recent[place] = Some(entry);
        (phase, self.after_first_tick(origin, offset))
    }

    fn after_first_tick(&self, origin: HostId, offset: Duration) -> Time {
        let (TickTimebase { first_tick, skew }, offset) =
            (self.origins[origin.index()], offset.as_nanos() as i64);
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
