//! Which programs a message was for. Only the end of the trial shows that, since a server reports no
//! delivery and owes none, while a player that hears nothing reports none and owes them all.

use paddlebench_control::{Phase, Sample};
use paddlebench_results::TrialAggregator;

use super::{Program, ProgramRecorder};

/// What a program owes a delivery of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owes {
    Nothing,
    /// The messages whose `to` names it.
    Named,
    All,
}

impl ProgramRecorder<'_> {
    /// Counts each of the window's messages as due at its addressees.
    pub(super) fn address_messages(&mut self, aggregator: &TrialAggregator) {
        let owes = Vec::from_iter(self.programs.iter().map(|it| self.owes(it, aggregator)));
        let seats = Vec::from_iter(self.programs.iter().map(|it| it.seat));
        for sequence in &self.messages.sequences {
            for message in
                sequence.messages.iter().filter(|it| matches!(it.phase, Phase::Window(_)))
            {
                let is_addressee = |to: &usize| {
                    owes[*to] == Owes::All || (owes[*to] == Owes::Named && message.is_to_given)
                };
                let addressees = || message.to.iter().copied().filter(is_addressee);
                for to in addressees() {
                    *self.programs[to]
                        .accounts
                        .pair(seats[sequence.from])
                        .expected
                        .get_or_insert(0) += 1;
                }
                let accounts = &mut self.programs[sequence.from].accounts;
                let due_ns = message.due.0 - accounts.window().start.0;
                accounts.address(message.phase, addressees().count() as u64);
                accounts.log_sample(message.phase, || Sample::Sent {
                    tick: message.number,
                    due_ns,
                    addressed: Some((
                        message.id.to_string(),
                        addressees().map(|to| seats[to]).collect(),
                    )),
                });
            }
        }
    }

    /// Whether any program of this one's role has sent or delivered a message.
    pub(super) fn is_player(&self, program: &Program) -> bool {
        self.players.contains(&program.role())
    }

    fn owes(&self, program: &Program, aggregator: &TrialAggregator) -> Owes {
        if self.is_player(program) {
            return Owes::All;
        }
        let (own, spec) =
            (|| self.programs.iter().filter(|it| it.role() == program.role()), program.spec);
        let receivers = || self.programs.iter().filter(|it| it.has_delivered);
        let could_report = !spec.is_plain()
            || own().any(|it| it.has_written)
            || receivers().any(|it| it.spec.command == spec.command);
        let feeds_others = || {
            own().any(|own| receivers().any(|it| aggregator.has_sent_packets(own.host, it.host)))
        };
        if !could_report {
            Owes::Nothing
        } else if self.trial.point.is_server(spec)
            || own().any(|it| it.has_marked)
            || feeds_others()
        {
            if spec.is_plain() { Owes::Nothing } else { Owes::Named }
        } else {
            Owes::All
        }
    }
}
