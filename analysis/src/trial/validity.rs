//! Decides when a trial is invalid, because its figures say more about the harness than about the
//! protocol.

use paddlebench_netcode::HostId;
use paddlebench_scenario::Trial;

use super::{TrialAggregator, TrialContext};
use crate::InvalidReason;

/// How many reasons of each kind are listed. An overloaded run would otherwise list every host.
const SHOWN: usize = 2;

impl TrialAggregator {
    /// Why the trial is invalid. It is empty for a valid one.
    pub(super) fn invalid_reasons(
        &self,
        trial: &Trial,
        context: &TrialContext,
        link_faults: Vec<InvalidReason>,
        has_samples: bool,
    ) -> Vec<InvalidReason> {
        let mut reasons = Vec::from_iter(context.failure.clone());
        // An overloaded machine spoils the other checks too.
        if reasons.iter().any(InvalidReason::is_hopeless) {
            return reasons;
        }
        reasons.extend(self.harness_faults(trial));
        reasons.extend(first_few(link_faults.into_iter()));
        // The faults above can make a latency too low, and are then its cause.
        if reasons.is_empty() {
            reasons.extend(self.impossible_latencies(trial, context).into_iter().take(1));
        }
        reasons.extend(self.unreported_sends(trial, context));
        if !has_samples
            && context.failure.is_none()
            && trial.point.is_plain()
            && !self.packets.are_complete()
        {
            reasons.push(InvalidReason::PacketsMissed);
        }
        reasons
    }

    /// A protocol that does not report its sends would seem never to lose an input.
    fn unreported_sends(&self, trial: &Trial, context: &TrialContext) -> Option<InvalidReason> {
        if context.failure.is_some() || trial.point.kind.is_programs() {
            return None;
        }
        let (from, to) = self.overdelivered?;
        let [from, to] = [from, to].map(|host| trial.scenario.hosts.name(host).to_owned());
        Some(InvalidReason::Overdelivered { from, to })
    }

    /// What went wrong in the agents themselves.
    pub(super) fn harness_faults(&self, trial: &Trial) -> Vec<InvalidReason> {
        let (name, limits) = (
            |host: &HostId| trial.scenario.hosts.name(self.roles.host(*host)).to_owned(),
            trial.validity(),
        );
        let failures = self.hosts.iter().filter_map(|(host, record)| {
            Some(InvalidReason::HostFailed { host: name(host), cause: record.failure.clone()? })
        });
        let mut late: Vec<_> = self.hosts.iter().collect();
        late.sort_by(|a, b| b.1.worst_lateness_ms().total_cmp(&a.1.worst_lateness_ms()));
        let late = first_few(late.into_iter().filter_map(|(host, record)| {
            Some(InvalidReason::Late {
                host: name(host),
                lateness: record.lateness(limits)?,
                limits,
            })
        }));

        let mut reasons = first_few(failures.chain(self.other_faults.iter().cloned()));
        reasons.extend(first_few(self.throttled_hosts(trial).into_iter()));
        if !late.is_empty() {
            reasons.extend(
                late.into_iter()
                    .chain([InvalidReason::Overloaded { has_ticks: !trial.point.is_plain() }]),
            );
        }
        reasons
    }
}

fn first_few(reasons: impl Iterator<Item = InvalidReason>) -> Vec<InvalidReason> {
    let mut reasons = Vec::from_iter(reasons);
    if reasons.len() > SHOWN {
        let more = reasons.split_off(SHOWN).len();
        reasons.push(InvalidReason::More(more));
    }
    reasons
}
