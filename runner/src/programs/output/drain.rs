//! What a trial still waits for once its window is over.

use std::collections::BTreeSet;
use std::time::Duration;

use paddlebench_model::{Merge, Series};
use paddlebench_scenario::{Budget, Trial};

use super::{Program, ProgramRecorder};

/// How long after the window a program may still print an unexpected line about it.
const GRACE: Duration = Duration::from_millis(250);

impl ProgramRecorder<'_> {
    /// Whether the drain can end: every sender has passed the end of the window, and every delivery
    /// and confirmation of the window's messages has been read.
    pub fn has_everything(&self) -> bool {
        self.programs.iter().enumerate().filter(|(_, program)| !program.is_dead).all(
            |(instance, program)| {
                let settled =
                    program.accounts.window().end.0.saturating_add(GRACE.as_nanos() as i64);
                // A delivery whose send is not known yet may prove to be of the window.
                let is_matched = program.unmatched.front().is_none_or(|it| it.at.0 >= settled);
                program.read_until.0 >= settled
                    && is_matched
                    && !self.is_awaited(instance)
                    && (program.spec.mode.is_timed() || !self.may_write_more(program))
            },
        )
    }

    /// Whether an instance is known to have a line about the window's messages still
    /// to print.
    pub fn is_awaited(&self, instance: usize) -> bool {
        let program @ Program { accounts, progress, spec, .. } = &self.programs[instance];
        let mut reported = self.reported_series.iter().filter(|(role, _)| *role == program.role());
        // Once others have delivered, a role that is still silent is most likely their server.
        let may_deliver = self.is_player(program) || !self.has_delivered;
        (progress.has_rate()
            && !progress.has_passed(accounts.window().end)
            && !spec.mode.is_timed())
            || (accounts.awaited(Series::Latency) > 0 && may_deliver && self.expects_deliveries())
            || reported.any(|(_, series)| accounts.awaited(*series) > 0)
    }

    /// Clients that confirm their requests may have a server that reports nothing.
    pub(super) fn expects_deliveries(&self) -> bool {
        self.has_delivered
            || self.reported_series.iter().all(|(_, series)| *series != Series::RoundTrip)
    }

    /// Whether the program may still print a line about the window's messages, although none is
    /// known to be due.
    fn may_write_more(&self, program @ Program { accounts, progress, .. }: &Program) -> bool {
        // If only one host of this role has sent, a silent host is probably a server. If several
        // have, it is probably a late peer.
        let senders_like_it = self
            .programs
            .iter()
            .filter(|it| it.role() == program.role() && it.progress.gives_due_times);
        !progress.has_passed(accounts.window().end)
            || (!progress.has_sent() && senders_like_it.count() > 1)
            || (self.is_player(program)
                && self.budgeted_series.iter().any(|series| accounts.awaited(*series) > 0))
    }
}

/// Whether the drain waits for the replies to TCP requests. A program that reports in JSON lines may
/// well send over TCP with no replies, and would always use the drain up.
pub(crate) fn waits_for_responses(trial: &Trial) -> bool {
    let bounds_responses = |budget: &Budget| {
        budget.requirement.metric.column.starts_with("response_")
            && budget.selector.matches(trial.network, trial.point, trial.scenario)
    };
    trial.point.programs().iter().any(|program| program.is_plain())
        || trial.scenario.budgets.iter().any(bounds_responses)
}

pub(super) fn budgeted_series(trial: &Trial) -> BTreeSet<Series> {
    let mut series = BTreeSet::new();
    for budget in &trial.scenario.budgets {
        let metric = budget.requirement.metric;
        if let Some(bounded) = metric
            .series()
            .or(metric.basis().failed_series())
            .filter(|_| !matches!(metric.merge, Merge::WorstPlayer(_)))
            && budget.selector.matches(trial.network, trial.point, trial.scenario)
        {
            series.insert(bounded);
        }
    }
    series
}
