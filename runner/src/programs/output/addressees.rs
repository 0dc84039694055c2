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
        let mut awaited = self
            .programs
            .iter()
            .filter(|it| spec.awaited().any(|role| Some(&role[..]) == it.role()));
        // A role that starts after the game's server, or runs a player's command, is a player.
        let is_a_server = self.trial.point.is_server(spec)
            && !awaited.any(|it| self.is_player(it) || self.relays(it, aggregator))
            && receivers().all(|it| it.spec.command != spec.command);
        if !could_report {
            Owes::Nothing
        } else if is_a_server || own().any(|it| self.relays(it, aggregator)) {
            if spec.is_plain() { Owes::Nothing } else { Owes::Named }
        } else {
            Owes::All
        }
    }

    /// Whether its packets show it between a host that sends and another that delivers.
    fn relays(&self, program: &Program, aggregator: &TrialAggregator) -> bool {
        let (spec, here) = (program.spec, program.host);
        // Packets do not say which of a host's roles sent them.
        let mut neighbours =
            self.programs.iter().filter(|it| it.host == here && it.seat != program.seat);
        let are_its_own = spec.mode.listens()
            || neighbours.all(|it| {
                self.trial.point.is_server(spec)
                    && spec.awaited().all(|role| Some(&role[..]) != it.role())
            });
        let sources = self
            .programs
            .iter()
            .filter(|it| it.sent > 0 && aggregator.has_sent_packets(it.host, here));
        let sources = Vec::from_iter(sources.take(2).map(|it| it.host));
        let is_fed = |it: &Program| {
            it.has_delivered
                && sources.iter().any(|host| *host != it.host)
                && aggregator.has_sent_packets(here, it.host)
        };
        are_its_own && self.programs.iter().any(is_fed)
    }
}
