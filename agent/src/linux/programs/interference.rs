//! Records when the harness itself delayed a program, so that the trial can be marked invalid.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use paddlebench_control::HostRecord;
use paddlebench_netcode::Time;

use crate::clock;

/// Pauses are detected with coarse timers, so a shorter one may be only their rounding.
const MIN_PAUSE: Duration = Duration::from_millis(25);

/// Clones share one record.
#[derive(Clone, Default)]
pub(crate) struct Interference(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    window_start: Time,
    longest_pause: Duration,
    failure: Option<String>,
}

impl Interference {
    pub(crate) fn reset(&self, window_start: Time) {
        *self.state() = State { window_start, ..State::default() };
    }

    /// No later delay can change a figure.
    pub(crate) fn end_trial(&self) {
        self.state().window_start = Time(i64::MAX);
    }

    /// The agent read no output for this long, so its time stamps were late and a pipe may have
    /// filled.
    pub(super) fn note_pause(&self, pause: Duration) {
        let mut state = self.state();
        if pause >= MIN_PAUSE && clock::now() >= state.window_start {
            state.longest_pause = state.longest_pause.max(pause);
        }
    }

    /// A program's writes had to wait, for this reason.
    pub(super) fn note_blocked(&self, cause: String) {
        self.state().failure.get_or_insert(format!("the harness blocked the program: {cause}"));
    }

    /// A report with no time of its own has just been read late.
    pub(super) fn note_mistimed(&self) {
        const CAUSE: &str = "a report with no `time_ns` followed many with one, and was read late: give it one too, or pass `--pack 1`";
        let mut state = self.state();
        if clock::now() >= state.window_start {
            state.failure.get_or_insert(CAUSE.to_owned());
        }
    }

    pub(crate) fn add_to(&self, record: &mut HostRecord) {
        let state = self.state();
        record.stall = record.stall.max(state.longest_pause);
        record.failure = record.failure.take().or(state.failure.clone());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
