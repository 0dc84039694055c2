use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use paddlebench_report::{rough_time, trial_in_brief};
use paddlebench_results::{Attempt, RunInfo, column};
use paddlebench_runner::Observer;
use paddlebench_scenario::{Scenario, Trial};

use super::{heading, note, print, set_up};
use crate::Error;
use crate::commands::logging;
use crate::run::RunObserver;

/// Shows a run: its set-up, and then a bar on a terminal or a line for each trial anywhere else.
pub(crate) struct Progress {
    bar: ProgressBar,
    /// In a gate, the side whose trial is running.
    side: Option<&'static str>,
    started: Instant,
    remaining: Duration,
    /// In milliseconds after `started`. The bar's own thread counts down to it.
    expected_end: Arc<AtomicU64>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            side: None,
            started: Instant::now(),
            remaining: Duration::ZERO,
            expected_end: Arc::default(),
        }
    }

    fn describe(&self, trial: &Trial) -> String {
        let side = self.side.map(|side| format!("{side}: ")).unwrap_or_default();
        format!("{side}{} on {}, repeat {}", trial.point.label, trial.network.label(), trial.repeat)
    }

    fn show_bar(&mut self) {
        let (started, expected_end) = (self.started, self.expected_end.clone());
        let time_left = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let end = Duration::from_millis(expected_end.load(Ordering::Relaxed));
            let _ = out.write_str(&rough_time(end.saturating_sub(started.elapsed())));
        };
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len}, {left} left  {wide_msg}");
        self.bar = ProgressBar::no_length();
        self.bar.set_style(style.expect("the template is constant").with_key("left", time_left));
    }
}

impl RunObserver for Progress {
    fn planned(&mut self, scenario: &Scenario, trials: &[Trial]) -> Result<(), Error> {
        print_line(&heading(scenario, trials))
    }

    fn hosts_ready(&mut self, scenario: &Scenario, info: &RunInfo) -> Result<(), Error> {
        print_line(&set_up(scenario, info))?;
        if !logging::is_on() {
            self.show_bar();
        }
        Ok(())
    }

    fn trials_queued(&mut self, trials: &[Trial]) {
        self.remaining = trials.iter().map(Trial::expected_time).sum();
        self.bar.set_length(self.bar.position() + trials.len() as u64);
    }

    fn side_selected(&mut self, name: Option<&'static str>) {
        self.side = name;
    }

    fn out_of_time(&mut self, limit: Duration) {
        let limit = rough_time(limit);
        self.bar
            .suspend(|| note(&format!("Another repeat would not fit into --max-time ({limit}).")));
    }
}

impl Observer for Progress {
    fn attempt_started(&mut self, trial: &Trial) {
        let end = self.started.elapsed() + self.remaining;
        self.expected_end.store(end.as_millis() as u64, Ordering::Relaxed);
        self.bar.set_message(self.describe(trial));
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_secs(1));
        }
    }

    fn attempt_finished(&mut self, trial: &Trial, attempt: &Attempt) {
        let title = format!(
            "[{}/{}] {}",
            self.bar.position() + 1,
            self.bar.length().unwrap_or(0),
            self.describe(trial)
        );
        let row = &attempt.summary;
        if let Some(reason) = row.get(column::INVALID_REASON) {
            let next = if attempt.is_final() { "" } else { "; trying once more" };
            let how =
                if row.get(column::PROGRAM_FAILED) == Some(true) { "failed" } else { "is invalid" };
            self.bar.suspend(|| note(&format!("{title} {how}: {reason}{next}")));
        } else if self.bar.is_hidden() {
            note(&format!("{title}: {}", trial_in_brief(trial.point, row)));
        }
        if attempt.is_final() {
            self.remaining = self.remaining.saturating_sub(trial.expected_time());
            self.bar.inc(1);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn print_line(text: &str) -> Result<(), Error> {
    print(text).map_err(|error| Error::Environment(format!("{error:#}")))
}
