//! What a program that reports its messages should have reported, judged by its like, and did not.

use paddlebench_model::{Doubt, Series};
use paddlebench_results::Pace;

use super::{Program, ProgramRecorder};

/// A program that sent this many messages before the window was not just saying hello.
const A_STREAM: u64 = 10;

impl ProgramRecorder<'_> {
    /// About how many of the window's messages it never sent.
    pub(super) fn owed_by(&self, program: &Program) -> Option<(Doubt, u64)> {
        let Program { spec, pace, progress, accounts, sent, is_dead, .. } = program;
        let busiest = Pace::busiest(
            self.programs.iter().filter(|it| it.role() == program.role()).map(|it| &it.pace),
        );
        let (window, period) = (accounts.window(), self.trial.tick_rate().period());
        match pace.owed(&busiest, (!spec.mode.is_timed()).then_some(window.end)) {
            _ if *is_dead => None,
            // It starts and ends when it likes.
            None if spec.mode.is_timed() => None,
            Some((Doubt::Silent, _)) if *sent >= A_STREAM => Some((
                Doubt::StoppedEarly,
                window.end.since(window.start).div_duration_f64(period) as u64 + 1,
            )),
            Some((Doubt::Silent, _)) if busiest.count() == 0 => None,
            // Those that are behind are the slowest, and how many there are is not known.
            None if progress.is_unfinished(window.end) => Some((Doubt::StoppedEarly, pace.count())),
            // A scheduled event may rightly silence it for a while.
            None if self.trial.network.event_starts().is_empty() => pace.owed_earlier(&busiest),
            owed => owed,
        }
    }

    /// The series that another role has, and that this one's messages lack for no plain reason: it runs
    /// the same command, or nothing else accounts for its messages.
    pub(super) fn unreported_by(&self, program: &Program) -> Vec<Series> {
        let command = |role: Option<&str>| {
            self.trial
                .point
                .programs()
                .iter()
                .find(|it| it.role.as_deref() == role)
                .map(|it| &it.command)
        };
        let is_heard = self.programs.iter().any(|it| it.role() == program.role() && it.is_heard);
        let is_owed = |&&(role, series): &&(Option<&str>, Series)| {
            let is_alike = command(role) == command(program.role())
                || (series == Series::RoundTrip && !is_heard);
            is_alike && !self.reported_series.contains(&(program.role(), series))
        };
        let mut series =
            Vec::from_iter(self.reported_series.iter().filter(is_owed).map(|(_, series)| *series));
        series.sort();
        series.dedup();
        series
    }
}
