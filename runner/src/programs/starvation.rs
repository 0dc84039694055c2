//! Ends a trial as soon as its bots have waited for cores for longer than its whole window allows.
//! Their backlog would otherwise use up the drain too.

use paddlebench_control::{Owner, UsageSample};
use paddlebench_results::InvalidReason;

use super::supervisor::ProgramSupervisor;
use crate::error::TrialError;
use crate::records::Records;

/// A role's sums over the window so far, in seconds.
#[derive(Default)]
pub(super) struct BotTimes {
    observed: f64,
    running: f64,
    waiting: f64,
}

impl ProgramSupervisor<'_> {
    pub(crate) fn check_for_starvation(
        &mut self,
        samples: &[UsageSample],
        records: &Records,
    ) -> Result<(), TrialError> {
        for UsageSample { owner, span, usage } in samples {
            let Owner::Group(number) = *owner else { continue };
            let Ok(index) = self.instances.binary_search_by_key(&number, |it| it.number) else {
                continue;
            };
            let (program, window) =
                (self.instances[index].program, records.window(self.instances[index].host));
            let in_window = span.end.min(window.end).since(span.start.max(window.start));
            if self.trial.point.is_bots(program) && !in_window.is_zero() {
                let share = in_window.div_duration_f64(span.end.since(span.start));
                let times = self.bot_times.entry(program.role_name()).or_default();
                times.observed += in_window.as_secs_f64();
                times.running += share * usage.cpu.as_secs_f64();
                times.waiting += share * usage.wait.as_secs_f64();
            }
        }
        for (role, BotTimes { observed, running, waiting }) in &self.bot_times {
            let bots = self.instances.iter().filter(|it| it.program.role_name() == *role).count();
            let whole = bots as f64 * self.trial.longest_window().as_secs_f64();
            if *waiting > InvalidReason::MOST_BOT_WAITING * whole {
                let (role, cores, waiting) =
                    (role.to_string(), running / observed, waiting / observed);
                return Err(TrialError::Overloaded(InvalidReason::BotsOutOfCpu {
                    role,
                    cores,
                    waiting,
                }));
            }
        }
        Ok(())
    }
}
