//! Turns a shaper's counters, read once a step, into the drops and queues of the timeline.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_control::{Reply, StageSample, Step};
use paddlebench_model::{StageCounters, StageId};
use paddlebench_netcode::Time;

pub(crate) struct StageWatch {
    window_start: Time,
    /// The latest reading, with its time.
    latest: Option<(Time, BTreeMap<StageId, StageCounters>)>,
    unsent: Vec<StageSample>,
    /// When the next reading is due.
    pub(crate) due: Time,
}

impl StageWatch {
    /// Readings are due `stagger` after the start of each step.
    pub(crate) fn new(window_start: Time, stagger: Duration) -> Self {
        Self { window_start, latest: None, unsent: Vec::new(), due: window_start + stagger }
    }

    /// Adds a reading, and returns about one record a second.
    pub(crate) fn add(
        &mut self,
        now: Time,
        reading: BTreeMap<StageId, StageCounters>,
    ) -> Option<Reply> {
        self.postpone_past(now);
        // After a longer pause, it is not known in which step a packet was dropped.
        let latest = self.latest.take().filter(|(then, _)| now.since(*then) < 2 * Step::LENGTH);
        let step = Step::at((now - Step::LENGTH / 2).since(self.window_start));
        for (&stage, counters) in &reading {
            let before = latest.as_ref().and_then(|(_, earlier)| earlier.get(&stage));
            let dropped = before.map_or(0, |before| counters.since(*before).dropped());
            if dropped > 0 || !counters.queue_wait.is_zero() {
                let queue_wait = counters.queue_wait;
                self.unsent.push(StageSample { stage, step: step.0, dropped, queue_wait });
            }
        }
        self.latest = Some((now, reading));
        if self.unsent.first()?.step / Step::PER_SECOND as u32 == step.second() {
            return None;
        }
        self.take_unsent()
    }

    pub(crate) fn postpone_past(&mut self, time: Time) {
        while self.due <= time {
            self.due = self.due + Step::LENGTH;
        }
    }

    pub(crate) fn take_unsent(&mut self) -> Option<Reply> {
        (!self.unsent.is_empty()).then(|| Reply::Stages(std::mem::take(&mut self.unsent)))
    }
}
